"""How an image is divided into regions, and where their vectors come from."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._parallel import batched
from .._progress import progress
from .._validation import check_option
from ..encoders._api import WHOLE, Embeddings, center_frame, to_host, to_pixels
from ..samples._api import Picture, Samples
from ._detector import check_detector, detect
from ._outline import edge_map, find_discs
from ._view import FoundBoxes, View, patch_boxes

_LONG_RUN_CROPS = 500
# Exact crops of so many pictures share their batches. The pictures are held at their full size.
_ENOUGH_CROPS = 256
_MOST_PICTURES = 16

Vectors = tuple[Any, np.ndarray]
"""The vectors of one image's regions, and that of the whole image."""


@dataclass(frozen=True, eq=False)
class Regions:
    """The crop boxes, and the way that an image's vectors are made."""

    embeddings: Embeddings
    boxes: np.ndarray
    method: str
    center_crop: bool
    detector: Any

    @classmethod
    def choose(
        cls,
        embeddings: Embeddings,
        boxes: np.ndarray,
        regions: str,
        best: str,
        *,
        center_crop: bool,
        detector: Any,
    ) -> Regions:
        """Check the settings. "auto" is the ``best`` source if the model can give it."""
        check_option("regions", regions, ("auto", *SOURCES))
        check_option("center_crop", center_crop, (True, False))
        check_detector(detector)
        if regions == "auto":
            other = "patches" if embeddings.model.prefers_patches else "exact"
            regions = best if SOURCES[best].suits(embeddings) else other
        if not SOURCES[regions].suits(embeddings):
            others = ", a CLIP model or an encoder with encode_patches" * (regions == "patches")
            raise ValueError(
                f"regions={regions!r} needs a SigLIP or SigLIP 2 model{others}, and "
                f"{embeddings.model.name} is not one. Use regions='exact' or 'auto'."
            )
        if regions != "exact":
            center_crop = embeddings.model.sees_center
        return cls(embeddings, boxes, regions, center_crop, detector)

    @property
    def is_grid(self) -> bool:
        """Whether the regions are patches, from which the crops are pooled."""
        return SOURCES[self.method].is_grid

    def expect(self, samples: Samples) -> None:
        """Refuse a text corpus, and have the cost of a long exact run told before it starts."""
        if not samples.has_images:
            raise TypeError(
                f"Row 0 of X is the text {samples.items[0]!r:.60}, but regions need images. Pass "
                "the images first, as paths that exist; to compare texts, use GlobalScorer."
            )
        images, crops = len(samples.items), len(self.boxes)
        if self.method == "exact" and crops > 1 and images * crops >= _LONG_RUN_CROPS:
            cheaper = "regions='pooled', " if self.embeddings.can_pool else ""
            maps = (
                " regions='patches' takes one pass; its accuracy with this model is unmeasured."
                if self.embeddings.has_patches and not cheaper
                else ""
            )
            self.embeddings.notice_before_crops = (
                f"regions='exact' will encode up to {images * crops:,} crops ({crops} for each of "
                f"{images:,} images) with {self.embeddings.model.name}: {crops} times the cost of "
                f"whole images. For less, use {cheaper}overlap=False or fewer crop_sizes.{maps}"
            )

    def each(
        self, pictures: Sequence[Picture], on_device: bool = False, with_whole: bool = True
    ) -> Iterator[tuple[list[int], View]]:
        """Yield, for each distinct picture, its positions and its view.

        With ``on_device`` the views are for the head alone, and their vectors stay on a GPU.
        Without ``with_whole`` the whole image's vector may be blank, to save exact crops a pass.
        """
        positions: dict[str, list[int]] = {}
        for position, picture in enumerate(pictures):
            positions.setdefault(picture.key, []).append(position)
        distinct = [pictures[first] for first, *_ in positions.values()]
        vectors = SOURCES[self.method].read(self, distinct, on_device, with_whole)
        views = map(self._view_of_picture, distinct, vectors)
        with progress(len(distinct), "Matching regions", "image") as bar:
            for positions_and_view in zip(positions.values(), views, strict=True):
                yield positions_and_view
                bar.update()

    def in_pixels(self, box: np.ndarray, size: tuple[int, int]) -> tuple[int, ...]:
        """Return where a box of the frame lies in an image of this size."""
        if not self.center_crop:
            return to_pixels(box, size)
        side = min(size)
        edges = to_pixels(box, (side, side))
        return tuple(edge + (size[i % 2] - side) // 2 for i, edge in enumerate(edges))

    def edges(self, picture: Picture) -> np.ndarray:
        """Return the edge map of the part of the picture that the frame covers."""
        if self.center_crop:
            return self.embeddings.from_pixels(
                "center-edges", picture, lambda p: edge_map(center_frame(p.read()))
            )
        reduced = self.embeddings.model.reads_reduced
        return self.embeddings.from_pixels("edges", picture, lambda p: edge_map(p.read(reduced)))

    def view(
        self,
        vectors: np.ndarray,
        whole: np.ndarray,
        get_discs: Callable[[], np.ndarray],
        get_detections: Callable[[], FoundBoxes] | None = None,
    ) -> View:
        """Give an image's vectors their boxes. See ``View`` for the parameters."""
        boxes, crops = (
            (patch_boxes(len(vectors)), self.boxes) if self.is_grid else (self.boxes, None)
        )
        return View(boxes, vectors, crops, whole, get_discs, get_detections)

    def _view_of_picture(self, picture: Picture, vectors: Vectors) -> View:
        run_detector = partial(detect, self.detector, self.embeddings, picture, self.center_crop)
        return self.view(
            *vectors,
            get_discs=lambda: find_discs(self.edges(picture)),
            get_detections=None if self.detector is None else run_detector,
        )


class Source(NamedTuple):
    """A value of the scorer's ``regions``.

    Attributes
    ----------
    read : callable
        ``read(regions, pictures, on_device, with_whole)`` yields the ``Vectors`` of each picture.
        The last two are those of ``Regions.each``, and may be ignored.
    suits : callable
        Tells whether a model can give such regions.
    is_grid : bool
        Whether the regions are a square grid of patches, row by row. If not, they are the crops.
    """

    read: Callable[[Regions, Sequence[Picture], bool, bool], Iterator[Vectors]]
    suits: Callable[[Embeddings], bool]
    is_grid: bool = False


def _patches(
    regions: Regions, pictures: Sequence[Picture], on_device: bool, with_whole: bool
) -> Iterator[Vectors]:
    return _split_off_wholes(regions, regions.embeddings.patch_regions(pictures), on_device)


def _pooled(
    regions: Regions, pictures: Sequence[Picture], on_device: bool, with_whole: bool
) -> Iterator[Vectors]:
    rows = regions.embeddings.pooled_regions(pictures, np.vstack([regions.boxes, WHOLE]))
    return _split_off_wholes(regions, rows, on_device)


def _split_off_wholes(regions: Regions, rows: Iterator[Any], on_device: bool) -> Iterator[Vectors]:
    """Part each picture's regions from its last row, the whole, which is needed on the host."""
    for batch in batched(rows, regions.embeddings.model.image_batch):
        placed = batch if on_device else to_host(batch)
        wholes = to_host([vectors[-1] for vectors in placed])
        yield from zip((vectors[:-1] for vectors in placed), wholes, strict=True)


def _exact(
    regions: Regions, pictures: Sequence[Picture], on_device: bool, with_whole: bool
) -> Iterator[Vectors]:
    embeddings, boxes = regions.embeddings, regions.boxes
    for some in batched(pictures, min(_MOST_PICTURES, math.ceil(_ENOUGH_CROPS / len(boxes)))):
        crops = embeddings.exact_regions(some, boxes, regions.center_crop)
        wholes = embeddings.images(some) if with_whole else np.zeros_like(crops[:, 0])
        yield from zip(crops, wholes, strict=True)


SOURCES = {
    "patches": Source(_patches, lambda embeddings: embeddings.has_patches, is_grid=True),
    "pooled": Source(_pooled, lambda embeddings: embeddings.can_pool),
    "exact": Source(_exact, lambda embeddings: True),
}
