"""Comparing images' regions with captions' segments and claims, one image at a time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from itertools import chain, islice, pairwise
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from sklearn.exceptions import NotFittedError

from .._parallel import one_blas_thread
from ..encoders._api import Embeddings
from ..evidence._api import (
    Columns,
    Evidence,
    JudgeSource,
    Queries,
    WordMaps,
    read_captions,
    shortlist_terms,
)
from ..heads._api import Head
from ..regions._api import Regions, View
from ..samples._api import Picture, Samples
from ._aggregation import Aggregation, aggregate
from ._breakdown import ScoreBreakdown, take_apart
from ._calibration import Calibration

_FEW_CAPTIONS = 256
# For more captions numpy takes several threads, which spin for a while after a product and slow
# the model's. So the two seldom take turns.
_VIEWS_AT_ONCE = 40


class Match(NamedTuple):
    """One image's similarities to some captions, before any claim is checked.

    Attributes
    ----------
    whole, segments : ndarray of shape (captions,)
        Weighted, so that they add up to the scores.
    similarities : ndarray of shape (distinct segments, crop boxes)
    offsets : ndarray of shape (captions,)
        To be added to the similarities of each caption's segments.
    leads : ndarray of shape (captions,)
        The part of ``segments`` by which the boxes of a grid beat the whole image.
    """

    whole: np.ndarray
    segments: np.ndarray
    similarities: np.ndarray
    offsets: np.ndarray
    leads: np.ndarray

    def columns(self) -> Columns:
        """Return what a head that is being fitted needs of this."""
        return {"match": self.whole + self.segments, "segments": self.leads}


@dataclass
class SegmentComparison:
    """The largest array that this holds is one image's regions by the distinct words."""

    regions: Regions
    head: Head
    aggregation: Aggregation
    temperature: float
    global_weight: float
    foil_weight: float
    judge: JudgeSource | None = None
    calibration: Calibration | None = None
    _hubness: WeakKeyDictionary[Queries, Any] = field(default_factory=WeakKeyDictionary)

    @property
    def embeddings(self) -> Embeddings:
        return self.regions.embeddings

    @property
    def sources(self) -> tuple[str, str | None]:
        """The source of regions, and the judge. Fitted weights hold only for the same two."""
        judge = self.judge.answers if self.judge else None
        return self.regions.method, (judge.identity or judge.known_as) if judge else None

    def expect_verdicts(self, advice: str) -> None:
        """Refuse to give probabilities that nobody has calibrated."""
        if self.head.reference is None:
            raise NotFittedError(
                f"There are no weights for {self.embeddings.model.known_as} with "
                f"regions={self.regions.method!r} that give probabilities. {advice}"
            )

    def expect(self, samples: Samples) -> None:
        self.regions.expect(samples)

    def embed(self, texts: Sequence[Any], by_sentence: bool = False) -> Queries:
        """Turn captions into arrays. Those for ``log_odds`` must be read ``by_sentence``."""
        with_claims = self.foil_weight > 0 or by_sentence
        each = read_captions(
            texts, self.regions.is_grid, with_claims, by_sentence or bool(self.judge)
        )
        return Queries.embed(self.embeddings, self.head.reference, each)

    def leads(self, queries: Queries) -> list[np.ndarray]:
        return [shortlist_terms(queries, query) for query in queries.each]

    def matrix(self, items: Sequence[Picture], queries: Queries) -> np.ndarray:
        result = np.empty((len(items), len(queries.each)), dtype=np.float32)
        self._ask_judge(items, [queries] * len(items))
        views, many = self.regions.each(items), len(queries.each) > _FEW_CAPTIONS
        while some := list(islice(views, _VIEWS_AT_ONCE if many else 1)):
            for positions, view in some:
                result[positions] = self.scores(view, queries)
        return result

    def paired(self, items: Sequence[Picture], texts: Sequence[Sequence[Any]]) -> np.ndarray:
        result = np.empty((len(items), len(texts[0])), dtype=np.float32)
        for position, view, own in self.each(items, texts):
            result[position] = self.scores(view, own)
        return result

    def each(
        self, items: Sequence[Picture], texts: Sequence[Sequence[Any]], by_sentence: bool = False
    ) -> Iterator[tuple[int, View, Queries]]:
        """Yield each picture's position, its view and its own texts, in any order."""
        views = self.regions.each(items)
        # Once the first view is there, the model works on the next ones while the texts are parsed.
        first = next(views)
        queries = self.embed([text for row in texts for text in row], by_sentence)
        starts = np.cumsum([0, *map(len, texts)])
        own = [queries.take(range(start, end)) for start, end in pairwise(starts)]
        self._ask_judge(items, own)
        for positions, view in chain([first], views):
            for position in positions:
                yield position, view, own[position]

    def _ask_judge(self, items: Sequence[Picture], own: Sequence[Queries]) -> None:
        if self.judge and own[0].each[0].claims:
            self.judge.ask_ahead(zip(items, (queries.each for queries in own), strict=True))

    def scores(self, view: View, queries: Queries) -> np.ndarray:
        """Score one image against the captions."""
        with one_blas_thread() if len(queries.each) <= _FEW_CAPTIONS else nullcontext():
            match = self.match(view, queries)
            evidence = self.evidence(view, queries) if self.foil_weight else None
            return match.whole + match.segments + sum(self.losses(view, evidence))

    def losses(self, view: View, evidence: Evidence | None) -> tuple[Any, Any]:
        """Return what the doubt about the claims, and what hubness, add to the scores."""
        doubt, hubness = self.head.costs(evidence) if evidence else (0.0, 0.0)
        # A calibration measures hubness on the user's own data, and replaces the head's.
        if self.calibration is not None:
            return -self.foil_weight * doubt, -self.calibration.of_images(view.whole[None])
        return -self.foil_weight * doubt, -self.foil_weight * hubness

    def log_odds(self, view: View, queries: Queries) -> np.ndarray:
        """Return the log odds that each caption is true, as an unfitted verifier gives them."""
        self.expect_verdicts("Use CropSegmentScorer(learn=True), fitted to some true pairs.")
        if not queries.each[0].sentences:
            raise ValueError("A verdict needs captions that were embedded with by_sentence=True.")
        with one_blas_thread():
            return self.head.verdicts(self.evidence(view, queries))

    def breakdown(self, picture: Picture, text: Any, size: tuple[int, int]) -> ScoreBreakdown:
        [(_, view, queries)] = self.each([picture], [[text]])
        return take_apart(self, view, queries, size)

    def evidence(self, view: View, queries: Queries) -> Evidence:
        """Ask every source about one image."""
        assert queries.reference is not None
        unit = queries.reference.unit(view.vectors)
        maps = WordMaps(view, queries, queries.reference, self.embeddings, unit)
        return Evidence.gather(maps, [self.judge] if self.judge else [])

    def match(self, view: View, queries: Queries) -> Match:
        """Compare one image with the whole captions, and match their segments to its boxes."""
        table, members, starts = queries.segments
        similarities = view.over_crops(table.maps(view.vectors))
        plain, offsets = np.zeros((2, len(queries.each)))
        of_wholes, of_segments = self._hubness_of(queries)
        if self.global_weight > 0 or self.regions.is_grid:
            vectors, rows = queries.wholes
            plain += (vectors @ view.whole - of_wholes)[rows]
        if self.regions.is_grid:
            # Some words run high in every picture, so only a box's lead over the whole counts.
            similarities = self.head.lead * (similarities - table.maps(view.whole[None]))
            offsets = plain
        elif self.calibration is not None:
            similarities -= of_segments[:, None]
        how, share = (self.aggregation, self.temperature), 1 - self.global_weight
        matched = aggregate(similarities, members, starts, *how, offsets)
        leads = share * (matched - offsets) * self.regions.is_grid
        return Match(self.global_weight * plain, share * matched, similarities, offsets, leads)

    def _hubness_of(self, queries: Queries) -> tuple[np.ndarray, np.ndarray]:
        """Return what the calibration takes from each whole caption, and from each segment."""
        if queries not in self._hubness:
            wholes = segments = np.zeros(1, dtype=np.float32)
            if self.calibration is not None:
                wholes = self.calibration.of_texts(queries.wholes[0])
                if not self.regions.is_grid:
                    table = queries.segments.table
                    segments = self.calibration.of_texts(table.mix @ table.vectors)
            self._hubness[queries] = wholes, segments
        return self._hubness[queries]
