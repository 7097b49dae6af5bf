"""One image as bytes: its whole vector, and a record of its regions and its separate things."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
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
    restore_patches,
)
from ..samples._api import Picture
from ..scoring._api import Comparison

# These belong to the formats, and never follow a change elsewhere.
_RANK = 24
_FACTOR_BYTES = 20_000
_DISCS = 48
THUMBNAIL_SIDE = 8


class Encoded(NamedTuple):
    """An image's whole vector, its record, and the few pixels by which its copies are known."""

    whole: bytes
    record: bytes
    thumbnail: bytes | None = None


@dataclass(frozen=True)
class RecordLayout:
    """The numbers that fix a record's bytes.

    The regions are kept as factors of some rank, in bytes or in ``nibbles`` of four bits. A rank of
    0 keeps them as they are.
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
        return np.dtype([*fields, ("places", "u1", (_DISCS, 2)), ("radii", "<f2", (_DISCS,))])

    @one_blas_thread()
    def pack(self, whole: np.ndarray, vectors: np.ndarray, edges: np.ndarray) -> bytes:
        """Return an image's record."""
        record = np.zeros((), self.dtype)
        discs = find_discs(edges)[:_DISCS]
        record["places"][: len(discs)] = discs[:, :2].round()
        record["radii"][: len(discs)] = discs[:, 2]
        if self.nibbles:
            for name, value in factorise_patches(vectors, self.rank).items():
                record[name] = value
        elif self.rank:
            record["scales"], record["basis"], record["mix"] = factorise(vectors - whole, self.rank)
        else:
            record["regions"] = vectors
        return record.tobytes()

    def unpack(self, whole: np.ndarray, data: Any, regions: Any) -> View:
        """Return the view that the scorer reads."""
        record = np.frombuffer(data, self.dtype)[0]
        return regions.stored(self._vectors(whole, record), whole, lambda: self._discs(record))

    def _discs(self, record: Any) -> np.ndarray:
        rows = np.column_stack([record["places"], record["radii"]]).astype(float)
        return rows[rows[:, 2] > 0]

    def _vectors(self, whole: np.ndarray, record: Any) -> np.ndarray:
        if self.nibbles:
            return restore_patches(record, self.boxes, self.width)
        if self.rank:
            return record["mix"].T * record["scales"] @ record["basis"].astype("f4") + whole
        return record["regions"]


def encode(
    comparison: Comparison, pictures: Sequence[Picture], compress: bool
) -> tuple[RecordLayout, dict[str, Encoded]]:
    """Return the layout, and what is stored of each of these distinct pictures, by its digest."""
    if (regions := comparison.regions) is None:
        wholes = comparison.embeddings.images(pictures)
        encoded = {p.key: _as_bytes(p, w, b"") for p, w in zip(pictures, wholes, strict=True)}
        return RecordLayout(wholes.shape[1], 0, 0), encoded
    encoded = {}
    for [position], view in regions.each(pictures):
        picture, (boxes, width) = pictures[position], view.vectors.shape
        layout = RecordLayout.choose(width, boxes, regions.is_grid, compress)
        record = layout.pack(view.whole, view.vectors, regions.edges(picture))
        encoded[picture.key] = _as_bytes(picture, view.whole, record)
    return layout, encoded


def _as_bytes(picture: Picture, whole: np.ndarray, record: bytes) -> Encoded:
    thumbnail = picture.read(reduced=True).resize((THUMBNAIL_SIDE,) * 2, Image.Resampling.BOX)
    return Encoded(whole.astype("<f4").tobytes(), record, thumbnail.tobytes())
