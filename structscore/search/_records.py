"""One image as bytes: its whole vector, and a record of its regions and its separate things."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from .._parallel import one_blas_thread
from ..regions._api import (
    PATCH_RANK,
    View,
    factorise,
    factorise_patches,
    find_discs,
    patch_factors,
)
from ..samples._api import Picture
from ..scoring._api import Comparison

# These belong to the formats, and never follow a change elsewhere.
_RANK = 24
_FACTOR_BYTES = 20_000
_DISCS = 48
DISCS_DTYPE = np.dtype([("places", "u1", (_DISCS, 2)), ("radii", "<f2", (_DISCS,))])
THUMBNAIL_SIDE = 8


@dataclass(frozen=True)
class RecordLayout:
    """The numbers that fix a record's bytes.

    The regions are stored as factors of some rank, in bytes or in ``nibbles`` of four bits. With a
    rank of 0 they are not compressed.
    """

    width: int
    boxes: int
    rank: int
    nibbles: int = 0

    @classmethod
    def choose(cls, width: int, boxes: int, is_grid: bool, compress: bool) -> RecordLayout:
        """Return the layout of a new index."""
        if not compress:
            return cls(width, boxes, 0)
        rank = min(_RANK, boxes, width, max(1, _FACTOR_BYTES // (width + boxes + 4)))
        # Patches differ more than overlapping boxes do, and gain more from rank than from bits.
        if is_grid and rank < min(boxes, width):
            return cls(width, boxes, min(PATCH_RANK, boxes, width), 1)
        return cls(width, boxes, rank)

    @cached_property
    def dtype(self) -> np.dtype:
        """The fields of a record, packed and little-endian. With no boxes there are none."""
        width, boxes, rank = self.width, self.boxes, self.rank
        if not boxes:
            return np.dtype([])
        fields: list[Any] = [("regions", "<f4", (boxes, width))]
        if self.nibbles:
            fields = [("step", "<f4"), ("centre", "i1", (width,)), ("scales", "<f4", (rank,))]
            fields += [("zeros", "u1", (rank,)), ("basis", "u1", (rank, (width + 1) // 2))]
            fields += [("mix", "u1", (rank, (boxes + 1) // 2))]
        elif rank:
            fields = [("scales", "<f4", (rank,)), ("basis", "i1", (rank, width))]
            fields += [("mix", "i1", (rank, boxes))]
        return np.dtype(fields + DISCS_DTYPE.descr)

    @one_blas_thread()
    def pack(self, whole: np.ndarray, vectors: np.ndarray, edges: np.ndarray) -> bytes:
        """Return an image's record."""
        record = np.zeros((), self.dtype)
        if self.nibbles:
            for name, value in factorise_patches(vectors, self.rank).items():
                record[name] = value
        elif self.rank:
            record["scales"], record["basis"], record["mix"] = factorise(vectors - whole, self.rank)
        else:
            record["regions"] = vectors
        return record.tobytes()[: -DISCS_DTYPE.itemsize] + pack_discs(edges)

    def unpack(self, whole: np.ndarray, data: Any, regions: Any) -> View:
        """Return the view that the scorer reads."""
        record = np.frombuffer(data, self.dtype)[0]
        return regions.view(self._regions(whole, record), whole, lambda: _unpack_discs(record))

    def similarities(self, whole: np.ndarray, data: Any, vectors: np.ndarray) -> np.ndarray:
        """Return the product of each region with each vector, without restoring the regions."""
        record = np.frombuffer(data, self.dtype)[0]
        return self._regions(whole, record, lambda rows: rows @ vectors.T)

    def _regions(
        self, whole: np.ndarray, record: Any, project: Callable[..., np.ndarray] = np.asarray
    ) -> np.ndarray:
        """Return the regions' vectors, after a linear map that is applied to their factors."""
        if not self.rank:
            return project(record["regions"])
        if self.nibbles:
            mix, basis, centre = patch_factors(record, self.boxes, self.width)
        else:
            mix, basis, centre = record["mix"].T * record["scales"], record["basis"], whole
        return mix @ project(basis) + project(centre)


class Encoded(NamedTuple):
    """What is stored of an image. The thumbnail is a few pixels, by which copies are found."""

    layout: RecordLayout
    whole: bytes
    record: bytes
    thumbnail: bytes | None = None


def encode(
    comparison: Comparison, pictures: Sequence[Picture], compress: bool, rank: int | None
) -> dict[str, Encoded]:
    """Return what is stored of each of these distinct pictures, by its digest.

    ``rank`` is that of the records that the index already has, if it has any.
    """
    if (regions := comparison.regions) is None:
        pairs = zip(pictures, comparison.embeddings.images(pictures), strict=True)
        return {p.key: _as_bytes(RecordLayout(len(w), 0, 0), p, w, b"") for p, w in pairs}
    encoded = {}
    for [position], view in regions.each(pictures):
        picture, (boxes, width) = pictures[position], view.vectors.shape
        layout = RecordLayout.choose(width, boxes, regions.is_grid, compress)
        layout = replace(layout, rank=rank or layout.rank)
        record = layout.pack(view.whole, view.vectors, regions.edges(picture))
        encoded[picture.key] = _as_bytes(layout, picture, view.whole, record)
    return encoded


def pack_discs(edges: np.ndarray) -> bytes:
    """Return the end of a record: the discs around the separate things of an edge map."""
    packed, discs = np.zeros((), DISCS_DTYPE), find_discs(edges)[:_DISCS]
    packed["places"][: len(discs)] = discs[:, :2].round()
    packed["radii"][: len(discs)] = discs[:, 2]
    return packed.tobytes()


def _unpack_discs(record: Any) -> np.ndarray:
    rows = np.column_stack([record["places"], record["radii"]]).astype(float)
    return rows[rows[:, 2] > 0]


def _as_bytes(layout: RecordLayout, picture: Picture, whole: np.ndarray, record: bytes) -> Encoded:
    thumbnail = picture.read(reduced=True).resize((THUMBNAIL_SIDE,) * 2, Image.Resampling.BOX)
    return Encoded(layout, whole.astype("<f4").tobytes(), record, thumbnail.tobytes())
