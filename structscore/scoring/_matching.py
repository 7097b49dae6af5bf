"""Comparing images' regions with captions' segments and claims, one image at a time."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from scipy.special import expit, log_expit

from .._parallel import one_blas_thread
from ..encoders._api import Embeddings
from ..regions._api import Regions, View
from ..samples._api import Picture, Samples
from ._account import Account, take_apart
from ._calibration import Calibration
from ._evidence import Sight, features
from ._kernel import Aggregation, aggregate
from ._queries import ClaimPlan, Queries, find_leads
from ._scales import UNFITTED, Scales
from ._verdicts import Reading, read

PRIOR_DOUBT = -1.0
"""The doubt about a caption whose claims are all as likely true as false."""
LEAST_DOUBT = -2.0
"""No claim may be borne out so well that it hides a false one."""

_MOST_LOG_ODDS = 15.0
_LEAD_WEIGHT = 2 / 3
_FEW_CAPTIONS = 256


class Terms(NamedTuple):
    """The parts of one image's scores. The first four have one number for each caption.

    Attributes
    ----------
    whole, segments, claims, hubness : ndarray
        Weighted, so that they add up to the scores.
    similarities : ndarray of shape (distinct segments, crop boxes)
    offsets : ndarray of shape (captions,)
        To be added to the similarities of each caption's segments.
    log_odds, doubts : ndarray of shape (claims,)
        Of each claim of each caption in turn. A claim that is borne out has a negative doubt.
    """

    whole: np.ndarray
    segments: np.ndarray
    claims: np.ndarray
    hubness: np.ndarray
    similarities: np.ndarray
    offsets: np.ndarray
    log_odds: np.ndarray
    doubts: np.ndarray

    @property
    def scores(self) -> np.ndarray:
        return self.whole + self.segments + self.claims + self.hubness


class _Constants(NamedTuple):
    """What the scores of some captions need, whatever the image."""

    whole_hubness: np.ndarray
    segment_hubness: np.ndarray
    weights: np.ndarray
    shifts: np.ndarray


@dataclass
class SegmentComparison:
    """The largest array that this holds is one image's regions by the distinct words."""

    regions: Regions
    scales: Scales
    aggregation: Aggregation
    temperature: float
    global_weight: float
    foil_weight: float
    calibration: Calibration | None = None
    _constants: WeakKeyDictionary[Queries, _Constants] = field(default_factory=WeakKeyDictionary)

    @property
    def embeddings(self) -> Embeddings:
        return self.regions.embeddings

    def expect(self, samples: Samples) -> None:
        self.regions.expect(samples)

    def matrix(self, items: Sequence[Picture], queries: Queries) -> np.ndarray:
        result = np.empty((len(items), len(queries.each)), dtype=np.float32)
        for positions, view in self.regions.each(items):
            result[positions] = self.scores(view, queries)
        return result

    def scores(self, view: View, queries: Queries) -> np.ndarray:
        with one_blas_thread() if len(queries.each) <= _FEW_CAPTIONS else nullcontext():
            return self.terms(view, queries).scores

    def listed(self, items: Sequence[Picture], texts: Sequence[Sequence[Any]]) -> np.ndarray:
        result = np.empty((len(items), len(texts[0])), dtype=np.float32)
        for position, view, own in self.each(items, texts):
            result[position] = self.scores(view, own)
        return result

    def each(
        self, items: Sequence[Picture], texts: Sequence[Sequence[Any]]
    ) -> Iterator[tuple[int, View, Queries]]:
        """Yield each picture's position, its view and its own texts, in any order."""
        queries = self.embed([text for row in texts for text in row])
        starts = np.cumsum([0, *map(len, texts)])
        for positions, view in self.regions.each(items):
            for position in positions:
                yield position, view, queries.take(range(*starts[position : position + 2]))

    def embed(self, texts: Sequence[Any]) -> Queries:
        """Turn captions into arrays."""
        by_word, claims = self.regions.is_grid, self.foil_weight > 0
        return Queries.embed(self.embeddings, self.scales, texts, by_word, claims)

    def leads(self, queries: Queries) -> list[np.ndarray]:
        return [find_leads(queries, query) for query in queries.each]

    def terms(self, view: View, queries: Queries) -> Terms:
        """Score one image against the captions."""
        constants, (table, members, starts) = self._constants_of(queries), queries.segments
        similarities = view.over_crops(table.maps(view.vectors))
        plain, offsets, lost, hubness = np.zeros((4, len(queries.each)))
        log_odds = doubts = np.empty(0)
        if plan := queries.claims:
            log_odds = combine(plan, self.check(view, queries))
            doubts = -constants.weights * (log_expit(log_odds + constants.shifts) + math.log(2))
            counts = np.bincount(plan.owners, minlength=len(lost))
            log_odds = log_odds[plan.members]
            doubts = doubts.clip(LEAST_DOUBT)[plan.members] / np.sqrt(counts[plan.owners])
            lost += (counts > 0) * expit(np.bincount(plan.owners, doubts, len(lost)) + PRIOR_DOUBT)
        if self.global_weight > 0 or self.regions.is_grid:
            vectors, rows = queries.wholes
            plain += (vectors @ view.whole - constants.whole_hubness)[rows]
        if self.regions.is_grid:
            # Some words run high in every picture, so only a box's lead over the whole counts.
            similarities = _LEAD_WEIGHT * (similarities - table.maps(view.whole[None]))
            offsets = plain
        elif self.calibration is not None:
            similarities -= constants.segment_hubness[:, None]
        if self.calibration is not None:
            hubness -= self.calibration.of_images(view.whole[None])
        how = (self.aggregation, self.temperature)
        matched = aggregate(similarities, members, starts, *how, offsets)
        return Terms(
            self.global_weight * plain,
            (1 - self.global_weight) * matched,
            -self.foil_weight * lost,
            hubness,
            similarities,
            offsets,
            log_odds,
            doubts,
        )

    @one_blas_thread()
    def log_odds(self, view: View, queries: Queries) -> np.ndarray:
        """Return ``terms(view, queries).log_odds``, without matching the segments."""
        plan = queries.claims
        return combine(plan, self.check(view, queries))[plan.members] if plan else np.empty(0)

    def account(self, picture: Picture, text: Any, size: tuple[int, int]) -> Account:
        [(_, view, queries)] = self.each([picture], [[text]])
        return take_apart(self, view, queries, size)

    def read(self, items: Sequence[Picture], texts: Sequence[Any], boxes: bool) -> list[Reading]:
        """Return what the verifier needs to know of each pair."""
        readings = dict(read(self, items, texts, boxes))
        # The claims reach past the token limit, so a long caption needs no warning.
        self.embeddings.too_long.clear()
        return [readings[position] for position in range(len(items))]

    def evidence(self, view: View, queries: Queries) -> dict[str, np.ndarray]:
        """Return, for each test, the features of its checks."""
        plan, reference = queries.claims, queries.reference
        if plan is None or reference is None:
            return {}

        def spread(view: View) -> float:
            if reference.nouns is None or self.scales.spread:
                return self.scales.spread or 1
            return max(float(np.std(view.vectors @ reference.nouns.T)), 1e-4)

        words = partial(reference.words, self.embeddings)
        sight = Sight(view, plan.table, reference.number, spread, words)
        return {test: features(sight, test, asked) for test, asked in plan.asked.items()}

    def check(self, view: View, queries: Queries) -> np.ndarray:
        """Return the log odds that each distinct check passes."""
        found = self.evidence(view, queries).items()
        return np.concatenate([rows @ self.scales.weights(test) for test, rows in found])

    def _constants_of(self, queries: Queries) -> _Constants:
        if queries not in self._constants:
            whole = segments = np.zeros(1, dtype=np.float32)
            if self.calibration is not None:
                whole = self.calibration.of_texts(queries.wholes[0])
                if not self.regions.is_grid:
                    table = queries.segments.table
                    segments = self.calibration.of_texts(table.mix @ table.vectors)
            groups = queries.claims.groups if queries.claims else []
            doubts = [self.scales.doubts.get(group, UNFITTED) for group in groups]
            weights, shifts = np.reshape(doubts, (-1, 2)).T
            self._constants[queries] = _Constants(whole, segments, weights, shifts)
        return self._constants[queries]


def combine(plan: ClaimPlan, checks: np.ndarray) -> np.ndarray:
    """Turn the log odds of the checks into those of the distinct claims."""
    passed = plan.parts @ log_expit(checks.clip(-_MOST_LOG_ODDS, _MOST_LOG_ODDS))
    log_odds = passed - np.log(-np.expm1(passed))
    return np.where(plan.denied, -log_odds, log_odds)
