"""Metrics before any edit, and again after each, scoring only the captions that changed."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ...samples._api import check_array_fits, text_of
from .._names import check_layout, get_metric
from .._ranking import rank_relevant
from .task import Task

_BY_CAPTION = ("t2i", "tpos2i", "tneg2i")


class Outcome(NamedTuple):
    """The results of one list of captions."""

    values: dict[str, NDArray]  # by metric, for each query or instance
    ranks: NDArray  # for each caption
    true_scores: NDArray  # each caption's mean score with its true items; NaN if it has none


class Effect(NamedTuple):
    """The outcomes without and with an edit."""

    before: Outcome
    after: Outcome
    changed: NDArray  # the positions of the captions that the edit changed
    counts: NDArray  # the words that it changed in each caption

    def figures(self, metric: str, weights: NDArray | None = None) -> tuple[float, float, int]:
        """Return the metric before and after the edit, and the number of changed words."""
        before, after = (
            float(np.average(outcome.values[metric], weights=weights))
            for outcome in (self.before, self.after)
        )
        return before, after, int(self.counts.sum())

    def unmoved(self) -> NDArray:
        """Return the positions of the changed captions whose rank stayed the same."""
        ranks = self.after.ranks[self.changed]
        return self.changed[(ranks == self.before.ranks[self.changed]) & np.isfinite(ranks)]


class Trial(ABC):
    """The unedited outcome of some metrics, and what is needed to update it.

    Attributes
    ----------
    before : Outcome
    units : ndarray
        The resampling unit of each query or instance. The queries of one item share a unit.
    false_score : float
        The mean score of the false pairs, before any edit.
    """

    before: Outcome
    units: NDArray
    false_score: float

    def __init__(self, task: Task, names: Sequence[str]) -> None:
        self._task = task
        self._functions = {name: get_metric(name).function for name in names}
        self._start()

    def effect(self, captions: list[Any], counts: NDArray) -> Effect:
        """Measure the task's captions as edited, with so many words changed in each."""
        pairs = zip(captions, self._task.captions, strict=True)
        changed = np.flatnonzero([text_of(new) != text_of(old) for new, old in pairs])
        after = self._after(captions, changed) if changed.size else self.before
        return Effect(self.before, after, changed, counts)

    def by_unit(self, amounts: NDArray) -> NDArray:
        """Sum an amount for each query or instance over each unit."""
        return np.bincount(self.units, amounts)

    def by_sample(self, amounts: NDArray) -> NDArray:
        """Turn an amount for each caption into one for each query or instance."""
        return amounts.reshape(len(self.units), -1).sum(axis=1)

    @abstractmethod
    def _start(self) -> None:
        """Set ``before``, ``units`` and ``false_score``."""

    @abstractmethod
    def _after(self, captions: list[Any], changed: NDArray) -> Outcome:
        """Return the outcome of captions that are edited at these positions."""

    def _values(self, *arrays: Any, **options: str) -> dict[str, NDArray]:
        return {name: f(*arrays, average=False, **options) for name, f in self._functions.items()}


def start_trial(task: Task, names: Sequence[str]) -> Trial:
    """Score the unedited captions, for metrics of one direction."""
    for name in names:
        check_layout(name, task.samples.layout)
    kinds: dict[str | None, Any] = {"t2i": _TextQueries, "i2t": _ImageQueries, None: _Instances}
    return kinds[get_metric(names[0]).direction](task, names)


class _TextQueries(Trial):
    """A caption's rank is that of its best true item. It needs no other caption's scores."""

    def _start(self) -> None:
        relevant, n_captions, false = self._task.relevant, len(self._task.captions), np.zeros(2)
        first_items = np.minimum.reduceat(relevant.indices, relevant.indptr[:-1])
        self.units = np.unique(first_items, return_inverse=True)[1]
        values = {name: np.empty(n_captions) for name in self._functions}
        self.before = Outcome(values, np.empty(n_captions), np.empty(n_captions))
        for span, scores in self._task.score_blocks(self._task.captions):
            self._fill(self.before, span, scores)
            false += _false_total(scores, relevant[:, span])
        self.false_score = _ratio(*false)

    def _after(self, captions: list[Any], changed: NDArray) -> Outcome:
        after = deepcopy(self.before)
        for span, scores in self._task.score_blocks([captions[i] for i in changed]):
            self._fill(after, changed[span], scores)
        return after

    def _fill(self, outcome: Outcome, captions: slice | NDArray, scores: NDArray) -> None:
        relevant = self._task.relevant[:, captions]
        for name, values in self._values(scores, relevant, direction="t2i").items():
            outcome.values[name][captions] = values
        outcome.ranks[captions] = rank_relevant(scores, relevant, "t2i", depth=1).ranks
        outcome.true_scores[captions] = _true_scores(scores, relevant)


class _ImageQueries(Trial):
    """A caption's rank is its best place among the false captions of a true item."""

    def by_sample(self, amounts: NDArray) -> NDArray:
        return self._relevant @ (amounts / self._relevant.sum(axis=0))

    def _start(self) -> None:
        self._queries = np.unique(self._task.relevant.indices)
        self._relevant = self._task.relevant.tocsr()[self._queries]
        self.units = np.arange(len(self._queries))
        check_array_fits(*self._relevant.shape)
        self._scores = np.hstack(self._blocks(self._task.captions))
        self.before = self._measure(self._scores)
        self.false_score = _ratio(*_false_total(self._scores, self._relevant))

    def _after(self, captions: list[Any], changed: NDArray) -> Outcome:
        # Captions that an edit makes equal share one column of scores, and so tie exactly.
        columns = {text_of(caption): i for i, caption in enumerate(self._task.captions)}
        new = {text_of(c): c for c in captions if text_of(c) not in columns}
        columns |= {text: i for i, text in enumerate(new, len(captions))}
        scores = np.hstack([self._scores, *self._blocks(list(new.values()))])
        return self._measure(scores.take([columns[text_of(c)] for c in captions], axis=1))

    def _blocks(self, captions: list[Any]) -> list[NDArray]:
        return [block[self._queries] for _, block in self._task.score_blocks(captions)]

    def _measure(self, scores: NDArray) -> Outcome:
        values = self._values(scores, self._relevant, direction="i2t")
        ranks = np.full(scores.shape[1], np.inf)
        found = rank_relevant(scores, self._relevant, "i2t")
        np.minimum.at(ranks, found.candidates, found.ranks - found.ideal_ranks + 1)
        return Outcome(values, ranks, _true_scores(scores, self._relevant))


class _Instances(Trial):
    """A caption's rank is 1 if its pair beats the other caption, or the other image, else 2."""

    def _start(self) -> None:
        self.units = np.arange(self._task.samples.n_rows)
        self._scores = self._task.score_instances(self.units, self._task.captions)
        self.before = self._measure(self._scores)
        relevant = np.broadcast_to(np.eye(*self._scores.shape[1:]), self._scores.shape)
        self.false_score = _ratio(*_false_total(self._scores, relevant))

    def _after(self, captions: list[Any], changed: NDArray) -> Outcome:
        rows, scores = np.unique(changed // 2), self._scores.copy()
        texts = [captions[2 * row + side] for row in rows for side in (0, 1)]
        scores[rows] = self._task.score_instances(rows, texts)
        return self._measure(scores)

    def _measure(self, scores: NDArray) -> Outcome:
        if self._task.samples.layout == "choice":
            scores = own = scores[:, 0]
            false_scores, true_scores = own[:, ::-1], np.where([True, False], own, np.nan)
        else:
            true_scores = own = scores[:, [0, 1], [0, 1]]
            by_caption = next(iter(self._functions)) in _BY_CAPTION
            false_scores = scores[:, [1, 0], [0, 1]] if by_caption else scores[:, [0, 1], [1, 0]]
        ranks = np.where(np.isnan(own), np.inf, 1 + (false_scores >= own))
        return Outcome(self._values(scores), ranks.ravel(), true_scores.ravel().astype(float))


def _true_scores(scores: NDArray, relevant: sparse.sparray) -> NDArray:
    items, captions = relevant.nonzero()
    return np.bincount(captions, scores[items, captions]) / np.bincount(captions)


def _false_total(scores: NDArray, relevant: NDArray | sparse.sparray) -> NDArray:
    """Return the sum and the number of the false pairs' finite scores."""
    counted = np.isfinite(scores)
    counted[relevant.nonzero()] = False
    return np.array([scores.sum(where=counted, dtype=np.float64), np.count_nonzero(counted)])


def _ratio(total: float, count: float) -> float:
    return float(total / count) if count else np.nan
