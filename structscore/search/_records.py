"""One image as bytes: its whole vector, and a record of its regions and its separate things."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import eigh

from ..regions._api import View, find_discs
from ..samples._identity import Picture

# These belong to the formats, and never follow a change elsewhere.
_RANK = 24
_FACTOR_BYTES = 20_000
_DISCS = 48
_EDGE_SIDE = 56

Encoded = tuple[bytes, bytes]
"""An image's whole vector and its record."""


@dataclass(frozen=True)
class Layout:
    """The numbers that fix a record's bytes. Format 1 has only the first three.

    The regions are kept as signs, or as factors of some rank, or with neither as they are.
    """

    width: int
    boxes: int
    rank: int
    signs: int = 0
    version: int = 1

    @classmethod
    def choose(cls, width: int, boxes: int, is_grid: bool, compress: bool, version: int) -> Layout:
        """Return the layout of a new index."""
        rank = min(_RANK, boxes, width) if compress else 0
        if version == 1 or not rank:
            return cls(width, boxes, rank, 0, version)
        rank = min(rank, _FACTOR_BYTES // (width + boxes + 4))
        # Patches differ more than overlapping boxes do, so a few directions cannot hold them.
        if not rank or (is_grid and rank < min(boxes, width)):
            return cls(width, boxes, 0, 1, version)
        return cls(width, boxes, rank, 0, version)

    @cached_property
    def dtype(self) -> np.dtype:
        """The fields of a record, packed and little-endian. With no boxes there are none."""
        width, boxes, rank = self.width, self.boxes, self.rank
        if not boxes:
            return np.dtype([])
        fields: list[Any] = [("regions", "<f4", (boxes, width))]
        if self.signs:
            fields = [("steps", "<f4", (2,)), ("centre", "i1", (width,)), ("sizes", "i1", (boxes,))]
            fields += [("signs", "u1", (boxes, -(-width // 8)))]
        elif rank:
            fields = [("scales", "<f4", (rank,)), ("basis", "i1", (rank, width))]
            fields += [("mix", "i1", (rank, boxes))]
        if self.version == 1:
            return np.dtype([*fields, ("edges", "u1", (_EDGE_SIDE, _EDGE_SIDE))])
        return np.dtype([*fields, ("places", "u1", (_DISCS, 2)), ("radii", "<f2", (_DISCS,))])

    def pack(self, whole: np.ndarray, vectors: np.ndarray, edges: np.ndarray) -> bytes:
        """Return an image's record."""
        record = np.zeros((), self.dtype)
        if self.version == 1:
            record["edges"] = edges
        else:
            discs = find_discs(edges)[:_DISCS]
            record["places"][: len(discs)] = discs[:, :2].round()
            record["radii"][: len(discs)] = discs[:, 2]
        if self.signs:
            record["steps"], record["centre"], record["sizes"], record["signs"] = to_signs(vectors)
        elif self.rank:
            record["scales"], record["basis"], record["mix"] = factorise(vectors - whole, self.rank)
        else:
            record["regions"] = vectors
        return record.tobytes()

    def unpack(self, whole: np.ndarray, data: Any, regions: Any) -> View:
        """Return the view that the scorer reads."""
        record = np.frombuffer(data, self.dtype)[0]

        def discs() -> np.ndarray:
            if self.version == 1:
                return find_discs(record["edges"])
            rows = np.column_stack([record["places"], record["radii"]]).astype(float)
            return rows[rows[:, 2] > 0]

        return regions.stored(self._vectors(whole, record), whole, discs)

    def upgraded(self) -> Layout:
        """Return the layout in which format 2 holds the same regions."""
        if self.version > 1:
            return self
        return Layout.choose(self.width, self.boxes, False, self.rank > 0, 2)

    def upgrade(self, whole: np.ndarray, data: Any) -> bytes:
        """Return a record in the ``upgraded`` layout."""
        if self.version > 1 or not self.boxes:
            return bytes(data)
        record = np.frombuffer(data, self.dtype)[0]
        vectors = self._vectors(whole, record) @ np.eye(self.width, dtype=np.float32)
        return self.upgraded().pack(whole, vectors, record["edges"])

    def _vectors(self, whole: np.ndarray, record: Any) -> Any:
        if self.signs:
            return _Signs(record)
        return _Factors(whole, record) if self.rank else record["regions"]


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


class _Signs:
    """The same for patches of which only the signs were kept."""

    def __init__(self, record: Any) -> None:
        self.centre = record["centre"] * record["steps"][0]
        self.sizes = record["sizes"][:, None] * record["steps"][1]
        bits = np.unpackbits(record["signs"], axis=1, count=len(self.centre))
        self.bits = bits.astype(np.float32)

    def __len__(self) -> int:
        return len(self.bits)

    def __matmul__(self, columns: np.ndarray) -> np.ndarray:
        signed = 2 * (self.bits @ columns) - columns.sum(axis=0)
        return self.sizes * signed + self.centre @ columns


def to_signs(rows: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the two steps, the rows' mean, each row's size, and its signs about that mean.

    The size keeps a row's product with itself. The size of least squared error is smaller, and
    would flatten the peaks by which a word's map is judged.
    """
    [centre], [centre_step] = _quantise(rows.mean(axis=0, keepdims=True))
    rows = rows - centre * centre_step
    [sizes], [size_step] = _quantise([(rows**2).sum(axis=1) / (np.abs(rows).sum(axis=1) + 1e-30)])
    return np.array([centre_step, size_step]), centre, sizes, np.packbits(rows > 0, axis=1)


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


def _quantise(rows: Any) -> tuple[np.ndarray, np.ndarray]:
    steps = np.abs(rows).max(axis=1) / 127
    return np.rint(rows / np.where(steps > 0, steps, 1)[:, None]).astype(np.int8), steps


def encode(
    comparison: Any, pictures: Sequence[Picture], compress: bool, version: int
) -> tuple[Layout, list[Encoded]]:
    """Return the layout, and the whole vector and the record of each of these distinct pictures."""
    if (regions := getattr(comparison, "regions", None)) is None:
        wholes = comparison.embedder.images(pictures).astype("<f4")
        return Layout(wholes.shape[1], 0, 0, 0, version), [(w.tobytes(), b"") for w in wholes]
    entries = []
    for [position], view in regions.each(pictures):
        boxes, width = view.vectors.shape
        layout = Layout.choose(width, boxes, regions.is_grid, compress, version)
        record = layout.pack(view.whole, view.vectors, regions.edges(pictures[position]))
        entries.append((view.whole.astype("<f4").tobytes(), record))
    return layout, entries
