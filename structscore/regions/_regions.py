"""The scorer's region settings, and the view that they give of each picture."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from .._progress import progress
from .._validation import check_option
from ..encoders._api import WHOLE, Embeddings, center_frame, to_pixels
from ..samples._api import Picture, Samples
from ._detector import check_detector, detect
from ._outline import edge_map, find_discs
from ._sources import SOURCES, Found, Request
from ._view import FoundBoxes, View, patch_boxes

_LONG_RUN_CROPS = 500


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
        self, pictures: Sequence[Picture], on_device: bool = False
    ) -> Iterator[tuple[list[int], View]]:
        """Yield, for each distinct picture, its positions and its view.

        With ``on_device`` the views are for the head alone, and their vectors stay on a GPU.
        """
        positions: dict[str, list[int]] = {}
        for position, picture in enumerate(pictures):
            positions.setdefault(picture.key, []).append(position)
        distinct = [pictures[first] for first, *_ in positions.values()]
        request = Request(self.embeddings, distinct, self.boxes, self.center_crop, on_device)
        views = map(self._view, distinct, SOURCES[self.method].read(request))
        with progress(len(distinct), "Matching regions", "image") as bar:
            for pair in zip(positions.values(), views, strict=True):
                yield pair
                bar.update()

    def in_pixels(self, box: np.ndarray, size: tuple[int, int]) -> tuple[int, ...]:
        """Return where a box of the frame lies in an image of this size."""
        if not self.center_crop:
            return to_pixels(box, size)
        side = min(size)
        edges = to_pixels(box, (side, side))
        return tuple(edge + (size[i % 2] - side) // 2 for i, edge in enumerate(edges))

    def seen(self, size: tuple[int, int]) -> tuple[int, ...]:
        """Return the pixels that the whole frame covers."""
        return self.in_pixels(WHOLE[0], size)

    def edges(self, picture: Picture) -> np.ndarray:
        """Return the edge map of the part of the picture that the frame covers."""
        if self.center_crop:
            return self.embeddings.from_pixels(
                "center-edges", picture, lambda p: edge_map(center_frame(p.read()))
            )
        reduced = self.embeddings.model.reads_reduced
        return self.embeddings.from_pixels("edges", picture, lambda p: edge_map(p.read(reduced)))

    def stored(
        self, vectors: np.ndarray, whole: np.ndarray, discs: Callable[[], np.ndarray]
    ) -> View:
        """Return the view of an image of which only these were kept."""
        if self.is_grid:
            return View(patch_boxes(len(vectors)), vectors, self.boxes, whole.copy, discs)
        return View(self.boxes, vectors, None, whole.copy, discs)

    def _view(self, picture: Picture, found: Found) -> View:
        boxes, vectors, whole = found
        return View(
            boxes,
            vectors,
            self.boxes if self.is_grid else None,
            whole,
            lambda: find_discs(self.edges(picture)),
            None if self.detector is None else partial(self._detect, picture),
            picture,
        )

    def _detect(self, picture: Picture) -> FoundBoxes:
        return detect(self.detector, self.embeddings, picture, self.center_crop)
