"""One image's map of each word that some captions need. Every source reads from these."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..encoders._api import Embeddings
from ..regions._api import View
from ._queries import ClaimQuery, Queries
from ._reference import Reference

_PEAK_SHARE = 0.02  # Of the regions: four patches of 196.
_PLACE_TEMPERATURE = 0.75
EXCLUSION = 0.33
"""How much of the other object's map is taken off an object's own."""

Columns = dict[str, np.ndarray | float]
"""Named evidence, with one number for each check of a test, or the same for all."""
Found = Iterator[tuple[str, Columns]]
"""What a source yields: the name of a test, or ``WHOLE``, with columns for it."""
WHOLE = "whole"
"""In place of a test, for columns that have one number for each caption."""


@dataclass(frozen=True, eq=False)
class WordMaps:
    """Similarities are in units of the spread of many nouns' maps, about 0.02 for SigLIP 2.

    Nothing here knows where the regions came from, and no constant depends on the model.
    """

    view: View
    queries: Queries
    reference: Reference
    embeddings: Embeddings
    unit: float

    def asked(self, *tests: str) -> Iterator[tuple[str, ClaimQuery]]:
        """Yield those of these tests that the captions need, with their checks."""
        asked = self.queries.claims.asked
        return ((test, asked[test]) for test in tests if test in asked)

    @cached_property
    def maps(self) -> np.ndarray:
        """Of shape (rows, regions)."""
        return self.queries.claims.table.maps(self.view.vectors) / self.unit

    @cached_property
    def smooth(self) -> np.ndarray:
        return self.view.smooth(self.maps)

    @cached_property
    def whole(self) -> np.ndarray:
        """Each row's similarity to the whole image."""
        return self.queries.claims.table.maps(self.view.whole[None])[:, 0] / self.unit

    @cached_property
    def places(self) -> np.ndarray:
        """For each row, weights that sum to 1 over the regions and say where it is."""
        return softmax(self.smooth / _PLACE_TEMPERATURE)

    @cached_property
    def close(self) -> WordMaps:
        """The same for the close-ups, if the scorer zooms and there are any."""
        return replace(self, view=self.view.close_ups) if self.view.close_ups else self

    def read(self, vectors: np.ndarray) -> np.ndarray:
        """Return the maps of other vectors."""
        return (self.view.vectors @ vectors.T).T / self.unit

    def vectors(self, rows: np.ndarray) -> np.ndarray:
        """Return the vectors of some rows, with a length of 1."""
        table = self.queries.claims.table
        return unit_length(table.mix[rows] @ table.vectors)

    def apart(self, thing: np.ndarray, other: np.ndarray) -> np.ndarray:
        """Return smooth maps of each thing that leave out the other."""
        return self.smooth[thing] - EXCLUSION * self.smooth[other]


def peak(maps: np.ndarray, share: float = _PEAK_SHARE) -> np.ndarray:
    """Return the mean of each map's highest regions."""
    count = max(1, round(share * maps.shape[1]))
    return np.partition(maps, -count, axis=1)[:, -count:].mean(axis=1)


def softmax(logits: np.ndarray) -> np.ndarray:
    weights = np.exp(logits - logits.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


def dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", first, second)


def unit_length(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-12)


def nearness(found: np.ndarray, stated: np.ndarray) -> np.ndarray:
    """From 1 for the same count, through 0 for a half more or less, towards -1."""
    return 2 / (1 + 2 * np.abs(found - stated)) - 1
