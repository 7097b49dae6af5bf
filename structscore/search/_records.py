"""One image as bytes: its whole vector, and a record of its regions and its edges."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import eigh

from ..regions._api import Regions, View, find_discs
from ..samples._identity import Picture
from ..scoring._matching import SegmentComparison

RANK = 24
SIDE = 56


@dataclass(frozen=True)
class Layout:
    """The sizes that fix a record's bytes. A rank of 0 keeps the regions as they are."""

    width: int
    boxes: int
    rank: int

    @cached_property
    def dtype(self) -> np.dtype:
        """The fields of a record, packed and little-endian. With no boxes there are none."""
        if not self.boxes:
            return np.dtype([])
        edges = ("edges", "u1", (SIDE, SIDE))
        if not self.rank:
            return np.dtype([("regions", "<f4", (self.boxes, self.width)), edges])
        basis, mix = (
            ("basis", "i1", (self.rank, self.width)),
            ("mix", "i1", (self.rank, self.boxes)),
        )
        return np.dtype([("scales", "<f4", (self.rank,)), basis, mix, edges])

    def pack(self, view: View, edges: np.ndarray) -> bytes:
        """Return an image's record."""
        record = np.zeros((), self.dtype)
        record["edges"] = edges
        if self.rank:
            record["scales"], record["basis"], record["mix"] = factorise(
                view.vectors - view.whole, self.rank
            )
        else:
            record["regions"] = view.vectors
        return record.tobytes()

    def unpack(self, whole: np.ndarray, data: Any, regions: Regions) -> View:
        """Return the view that the scorer reads."""
        record = np.frombuffer(data, self.dtype)[0]
        vectors = _Factors(whole, record) if self.rank else record["regions"]
        return regions.stored(vectors, whole, lambda: find_discs(record["edges"]))


@dataclass(frozen=True, eq=False)
class _Factors:
    """Stands for the array of region vectors in a product, without ever being multiplied out."""

    whole: np.ndarray
    record: Any

    def __len__(self) -> int:
        return int(self.record["mix"].shape[1])

    def __matmul__(self, columns: np.ndarray) -> np.ndarray:
        along = self.record["basis"].astype(np.float32) @ columns * self.record["scales"][:, None]
        return self.record["mix"].T.astype(np.float32) @ along + self.whole @ columns


def factorise(rows: np.ndarray, rank: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return scales and two int8 arrays, such that ``rows`` is near ``mix.T * scales @ basis``.

    Neighbouring boxes are nearly alike, so a few directions hold most of what differs.
    """
    if len(rows) > rows.shape[1]:
        scales, mix, basis = factorise(rows.T, rank)
        return scales, basis, mix
    mix = eigh(rows @ rows.T, subset_by_index=(len(rows) - rank, len(rows) - 1))[1].T
    (basis, basis_steps), (mix, mix_steps) = _quantise(mix @ rows), _quantise(mix)
    return basis_steps * mix_steps, basis, mix


def _quantise(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    steps = np.abs(rows).max(axis=1) / 127
    return np.rint(rows / np.where(steps > 0, steps, 1)[:, None]).astype(np.int8), steps


def encode(
    comparison: Any, pictures: Sequence[Picture], compress: bool
) -> tuple[Layout, list[tuple[bytes, bytes]]]:
    """Return the layout, and the whole vector and the record of each of these distinct pictures."""
    if not isinstance(comparison, SegmentComparison):
        wholes = comparison.embedder.images(pictures).astype("<f4")
        return Layout(wholes.shape[1], 0, 0), [(whole.tobytes(), b"") for whole in wholes]
    entries = []
    for [position], view in comparison.regions.each(pictures):
        boxes, width = view.vectors.shape
        layout = Layout(width, boxes, min(RANK, boxes, width) if compress else 0)
        record = layout.pack(view, comparison.regions.edges(pictures[position]))
        entries.append((view.whole.astype("<f4").tobytes(), record))
    return layout, entries
