"""Metrics before any edit, and again after each, scoring only the captions that changed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ...samples._api import check_array_fits, text_of
from .._measure import check_layout
from .._names import get_metric
from .._ranks import rank_relevant
from .formula import ace_score, normalized_ace_score
from .task import Task, score_blocks, score_instances

_BY_CAPTION = ("t2i", "tpos2i", "tneg2i")


class Outcome(NamedTuple):
    """What one list of captions achieves."""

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

    def ace(self, metric: str, weights: NDArray | None = None) -> float:
        """Return the edit's ACE."""
        return ace_score(*self.figures(metric, weights))

    def normalized_ace(self, metric: str, weights: NDArray | None = None) -> float:
        """Return the edit's normalized ACE."""
        return normalized_ace_score(*self.figures(metric, weights), len(self.counts))

    def unmoved(self) -> NDArray:
        """Return the positions of the changed captions whose rank stayed the same."""
        ranks = self.after.ranks[self.changed]
        return self.changed[(ranks == self.before.ranks[self.changed]) & np.isfinite(ranks)]


class Trial:
    """The unedited outcome of some metrics, and what is needed to update it.

    Attributes
    ----------
    before : Outcome
    false_score : float
        The mean score of the false pairs, before any edit.
    """

    before: Outcome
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

    def by_sample(self, amounts: NDArray) -> NDArray:
        """Share an amount for each caption among the queries or the instances."""
        raise NotImplementedError

    def _start(self) -> None:
        raise NotImplementedError

    def _after(self, captions: list[Any], changed: NDArray) -> Outcome:
        raise NotImplementedError

    def _values(self, *arrays: Any, **options: str) -> dict[str, NDArray]:
        return {name: f(*arrays, average=False, **options) for name, f in self._functions.items()}


def start_trial(task: Task, names: Sequence[str]) -> Trial:
    """Score the unedited captions, for metrics of one direction."""
    for name in names:
        check_layout(name, task.samples.layout)
    kinds = {"t2i": _TextQueries, "i2t": _ImageQueries, None: _Instances}
    return kinds[get_metric(names[0]).direction](task, names)


class _TextQueries(Trial):
    """A caption's rank is that of its best true item. It needs no other caption's scores."""

    def by_sample(self, amounts: NDArray) -> NDArray:
        return amounts

    def _start(self) -> None:
        blank = np.empty(len(self._task.captions))
        self.before = Outcome(dict.fromkeys(self._functions, blank), blank, blank)
        false_pairs: list[NDArray] = []
        self.before = self._after(self._task.captions, np.arange(len(blank)), false_pairs)
        self.false_score = _ratio(*np.sum(false_pairs, axis=0))

    def _after(
        self, captions: list[Any], changed: NDArray, false_pairs: list[NDArray] | None = None
    ) -> Outcome:
        assert self._task.relevant is not None
        values = {name: column.copy() for name, column in self.before.values.items()}
        ranks, true_scores = self.before.ranks.copy(), self.before.true_scores.copy()
        for span, scores in score_blocks(self._task, [captions[i] for i in changed]):
            own = changed[span]
            relevant = self._task.relevant[:, own]
            for name, column in self._values(scores, relevant, direction="t2i").items():
                values[name][own] = column
            ranks[own] = rank_relevant(scores, relevant, "t2i", depth=1).ranks
            true_scores[own] = _true_scores(scores, relevant)
            if false_pairs is not None:
                false_pairs.append(_false_total(scores, relevant))
        return Outcome(values, ranks, true_scores)


class _ImageQueries(Trial):
    """A caption's rank is its best place among the false captions of a true item."""

    def by_sample(self, amounts: NDArray) -> NDArray:
        return self._relevant @ (amounts / self._relevant.sum(axis=0))

    def _start(self) -> None:
        task = self._task
        assert task.relevant is not None
        self._queries = np.unique(task.relevant.indices)
        self._relevant = task.relevant.tocsr()[self._queries]
        check_array_fits(*self._relevant.shape)
        self._columns = {text_of(caption): column for column, caption in enumerate(task.captions)}
        self._scores = self._score(task.captions)
        self.before = self._measure(self._scores)
        self.false_score = _ratio(*_false_total(self._scores, self._relevant))

    def _after(self, captions: list[Any], changed: NDArray) -> Outcome:
        # Captions that an edit makes equal share one column of scores, and so tie exactly.
        new = {text_of(c): c for c in captions if text_of(c) not in self._columns}
        columns = self._columns | {text: len(captions) + i for i, text in enumerate(new)}
        sources = np.array([columns[text_of(caption)] for caption in captions])
        is_new = sources >= len(captions)
        scores = self._scores.take(np.where(is_new, 0, sources), axis=1)
        if new:
            fresh = self._score(list(new.values()))
            scores[:, is_new] = fresh.take(sources[is_new] - len(captions), axis=1)
        return self._measure(scores)

    def _score(self, captions: list[Any]) -> NDArray:
        everyone = len(self._queries) == len(self._task.items)
        blocks = [
            block if everyone else block[self._queries]
            for _, block in score_blocks(self._task, captions)
        ]
        return blocks[0] if len(blocks) == 1 else np.hstack(blocks)

    def _measure(self, scores: NDArray) -> Outcome:
        values = self._values(scores, self._relevant, direction="i2t")
        ranks = np.full(scores.shape[1], np.inf)
        found = rank_relevant(scores, self._relevant, "i2t")
        np.minimum.at(ranks, found.candidates, found.ranks - found.ideal_ranks + 1)
        return Outcome(values, ranks, _true_scores(scores, self._relevant))


class _Instances(Trial):
    """A caption's rank is 1 if its pair beats the other caption, or the other image, else 2."""

    def by_sample(self, amounts: NDArray) -> NDArray:
        return amounts.reshape(-1, 2).sum(axis=1)

    def _start(self) -> None:
        task = self._task
        self._scores = scores = score_instances(task, np.arange(task.samples.n_rows), task.captions)
        self.before = self._measure(scores)
        false = scores[:, np.eye(scores.shape[1], 2) == 0]
        self.false_score = _ratio(false[np.isfinite(false)].sum(), np.isfinite(false).sum())

    def _after(self, captions: list[Any], changed: NDArray) -> Outcome:
        rows, scores = np.unique(changed // 2), self._scores.copy()
        texts = [captions[2 * row + side] for row in rows for side in (0, 1)]
        scores[rows] = score_instances(self._task, rows, texts)
        return self._measure(scores)

    def _measure(self, scores: NDArray) -> Outcome:
        if self._task.samples.layout == "choice":
            scores = own = scores[:, 0]
            rivals, true_scores = own[:, ::-1], np.where([True, False], own, np.nan)
        else:
            true_scores = own = scores[:, [0, 1], [0, 1]]
            by_caption = next(iter(self._functions)) in _BY_CAPTION
            rivals = scores[:, [1, 0], [0, 1]] if by_caption else scores[:, [0, 1], [1, 0]]
        ranks = np.where(np.isnan(own), np.inf, 1 + (rivals >= own))
        return Outcome(self._values(scores), ranks.ravel(), true_scores.ravel().astype(float))


def _true_scores(scores: NDArray, relevant: sparse.sparray) -> NDArray:
    items, captions = relevant.nonzero()
    return np.bincount(captions, scores[items, captions]) / np.bincount(captions)


def _false_total(scores: NDArray, relevant: sparse.sparray) -> NDArray:
    """Return the sum and the number of the false pairs' finite scores."""
    counted = np.isfinite(scores)
    counted[relevant.nonzero()] = False
    return np.array([scores.sum(where=counted, dtype=np.float64), np.count_nonzero(counted)])


def _ratio(total: float, count: float) -> float:
    return float(total / count) if count else np.nan
