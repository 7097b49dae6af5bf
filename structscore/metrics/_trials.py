"""Metrics before any edit, and again after each, scoring only the captions that changed.

This is the engine behind both ``get_scorer("ace")`` and ``inspection.audit``. A ``Task`` holds the
items and the captions. Its ``Trial`` scores them once, and then gives an ``Effect`` for each list
of edited captions.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ..samples import HardNegative
from ..samples._api import Samples, check_array_fits, compare, text_of
from ._measure import first_positions, relevance
from ._names import get_metric
from ._ranking import rank_relevant
from ._validation import check_similarity

# Similarities asked for at once. Each call reads the whole corpus, so few calls are best.
_BLOCK_CELLS = 2**26
# The two-by-two metrics in which a caption chooses between the images.
_BY_CAPTION = ("t2i", "tpos2i", "tneg2i")


class Task:
    """A scorer with its items and its unedited captions.

    Parameters
    ----------
    scorer : scorer or function
    samples : Samples
    prepare : callable
        Turns a list of captions into what the scorer takes, as a Segmenter does.
    pairs : tuple of two arrays, optional
        The positions of the items and the captions of the true pairs, if not those of each row.

    Attributes
    ----------
    items, positions : ndarray
        The indices into ``samples.items`` and ``samples.texts`` that are scored. In retrieval,
        equal items and equal captions are scored once.
    captions : list
        The captions at those positions.
    relevant : sparse array of shape (items, captions), or None
        The true pairs of retrieval.
    """

    def __init__(
        self,
        scorer: Any,
        samples: Samples,
        prepare: Callable[[list[Any]], list[Any]] = list,
        pairs: tuple[NDArray, NDArray] | None = None,
    ) -> None:
        self.scorer, self.samples, self.prepare = scorer, samples, prepare
        self._is_function = not hasattr(scorer, "similarity")
        self.items, self.positions = np.arange(len(samples.items)), np.arange(len(samples.texts))
        self.relevant: Any = None
        if samples.layout == "retrieval":
            self.items, self.positions = map(first_positions, (samples.item_ids, samples.text_ids))
            self.relevant = relevance(samples, pairs)
        self.captions: list[Any] = [samples.texts[i] for i in self.positions]

    def start(self, names: Sequence[str]) -> Trial:
        """Score the unedited captions, for metrics of one direction."""
        kinds: dict[str | None, Any] = {"t2i": _TextQueries, "i2t": _ImageQueries, None: _Instances}
        metrics = {name: get_metric(name, self.samples.layout) for name in names}
        functions = {name: metric.function for name, metric in metrics.items()}
        return kinds[metrics[names[0]].direction](self, functions)

    def score_blocks(self, captions: list[Any]) -> Iterator[tuple[slice, NDArray]]:
        """Yield a span of the captions, and its scores with shape (items, span)."""
        documents, start = [self.samples.items[i] for i in self.items], 0
        while start < len(captions):
            size = min(len(captions) - start, max(1, _BLOCK_CELLS // len(documents)))
            # A square answer from a function would hide that it is transposed.
            if self._is_function and size == len(documents) > 1:
                size -= 1
            span = slice(start, start + size)
            yield span, self._score(documents, self.prepare(captions[span]))
            start += size

    def score_instances(self, rows: NDArray, captions: list[Any]) -> NDArray:
        """Score the instances in ``rows``, given two captions for each: (rows, items, 2)."""
        width = 2 if self.samples.layout == "two_by_two" else 1
        items = rows[:, None] * width + np.arange(width)
        if self._is_function:
            wanted, result = items.repeat(2, axis=0), np.empty((len(captions), width))
            for span, block in self.score_blocks(captions):
                result[span] = block[wanted[span], np.arange(block.shape[1])[:, None]]
            return result.reshape(-1, 2, width).transpose(0, 2, 1)

        samples = self.samples.subset(items.ravel(), self.prepare(captions))
        shape = (len(rows), 2, 2) if width == 2 else (len(rows), 2)
        X, y = samples.items, _in_pairs(samples.texts)
        if width == 2:
            scores = compare(self.scorer, samples, _in_pairs(X), y)
        else:
            scores = compare(self.scorer, samples, X, [HardNegative(*pair) for pair in y])
        return check_similarity(scores, shape, f"{shape} for these rows").reshape(-1, width, 2)

    def _score(self, documents: list[Any], texts: list[Any]) -> NDArray:
        """Score every pair. A user's function may return a sparse matrix or a tensor."""
        scores: Any
        if not self._is_function:
            scores = compare(self.scorer, self.samples.subset(self.items, texts), documents, texts)
        elif sparse.issparse(scores := self.scorer(documents, [str(text_of(t)) for t in texts])):
            scores = scores.toarray()
        elif hasattr(scores, "detach"):
            scores = scores.detach().cpu().double().numpy()
        shape = len(documents), len(texts)
        described = f"(documents, queries), here {shape}"
        return check_similarity(scores, shape, described, "The estimator must return")


class Outcome(NamedTuple):
    """The results of one list of captions."""

    values: dict[str, NDArray]  # by metric, for each query or instance
    ranks: NDArray  # for each caption
    true_scores: NDArray  # each caption's mean score with its true items; NaN if it has none


class Effect(NamedTuple):
    """The outcomes without and with an edit."""

    before: Outcome
    after: Outcome
    captions: list[Any]  # all of them, as edited
    changed: NDArray  # the positions of those that the edit changed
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
    """The unedited outcome of some metrics. There is a subclass for each kind of query.

    Attributes
    ----------
    before : Outcome
    units : ndarray
        The resampling unit of each query or instance. The queries of one item share a unit.
    """

    before: Outcome
    units: NDArray

    def __init__(self, task: Task, functions: dict[str, Callable[..., Any]]) -> None:
        self.task, self._functions = task, functions
        self._false_sum, self._n_false = 0.0, 0
        self._start()

    def effect(self, captions: list[Any], counts: NDArray) -> Effect:
        """Measure the task's captions as edited, with so many words changed in each."""
        pairs = zip(captions, self.task.captions, strict=True)
        changed = np.flatnonzero([text_of(new) != text_of(old) for new, old in pairs])
        after = self._after(captions, changed) if changed.size else self.before
        return Effect(self.before, after, captions, changed, counts)

    def margin(self) -> float:
        """Return how far the true pairs score above the false ones on average, before any edit."""
        true_scores = self.before.true_scores[np.isfinite(self.before.true_scores)]
        is_defined = true_scores.size and self._n_false
        return true_scores.mean() - self._false_sum / self._n_false if is_defined else np.nan

    def by_unit(self, amounts: NDArray) -> NDArray:
        """Sum an amount for each query or instance over each unit."""
        return np.bincount(self.units, amounts)

    def captions_by_unit(self, amounts: NDArray) -> NDArray:
        """Sum an amount for each caption over each unit."""
        return self.by_unit(amounts.reshape(len(self.units), -1).sum(axis=1))

    @abstractmethod
    def _start(self) -> None:
        """Set ``before`` and ``units``, and count the false pairs."""

    @abstractmethod
    def _after(self, captions: list[Any], changed: NDArray) -> Outcome:
        """Return the outcome of captions that are edited at these positions."""

    def _values(self, *arrays: Any, **options: str) -> dict[str, NDArray]:
        return {name: f(*arrays, average=False, **options) for name, f in self._functions.items()}

    def _count_false(self, scores: NDArray, relevant: NDArray | sparse.sparray) -> None:
        is_counted = np.isfinite(scores)
        is_counted[relevant.nonzero()] = False
        self._false_sum += scores.sum(where=is_counted, dtype=np.float64)
        self._n_false += int(np.count_nonzero(is_counted))


class _TextQueries(Trial):
    """A caption's rank is that of its best true item. It needs no other caption's scores."""

    def _start(self) -> None:
        relevant, n_captions = self.task.relevant, len(self.task.captions)
        first_items = np.minimum.reduceat(relevant.indices, relevant.indptr[:-1])
        self.units = np.unique(first_items, return_inverse=True)[1]
        values = {name: np.empty(n_captions) for name in self._functions}
        self.before = Outcome(values, np.empty(n_captions), np.empty(n_captions))
        for span, scores in self.task.score_blocks(self.task.captions):
            self._fill(self.before, span, scores)
            self._count_false(scores, relevant[:, span])

    def _after(self, captions: list[Any], changed: NDArray) -> Outcome:
        after = deepcopy(self.before)
        for span, scores in self.task.score_blocks([captions[i] for i in changed]):
            self._fill(after, changed[span], scores)
        return after

    def _fill(self, outcome: Outcome, captions: slice | NDArray, scores: NDArray) -> None:
        relevant = self.task.relevant[:, captions]
        for name, values in self._values(scores, relevant, direction="t2i").items():
            outcome.values[name][captions] = values
        outcome.ranks[captions] = rank_relevant(scores, relevant, "t2i", depth=1).ranks
        outcome.true_scores[captions] = _true_scores(scores, relevant)


class _ImageQueries(Trial):
    """A caption's rank is its best place among the false captions of a true item."""

    def captions_by_unit(self, amounts: NDArray) -> NDArray:
        return self._relevant @ (amounts / self._relevant.sum(axis=0))

    def _start(self) -> None:
        self._queries = np.unique(self.task.relevant.indices)
        self._relevant = self.task.relevant.tocsr()[self._queries]
        self.units = np.arange(len(self._queries))
        check_array_fits(*self._relevant.shape)
        self._scores = np.hstack(self._blocks(self.task.captions))
        self.before = self._measure(self._scores)
        self._count_false(self._scores, self._relevant)

    def _after(self, captions: list[Any], changed: NDArray) -> Outcome:
        # Captions that an edit makes equal share one column of scores, and so tie exactly.
        columns = {text_of(caption): i for i, caption in enumerate(self.task.captions)}
        new = {text_of(c): c for c in captions if text_of(c) not in columns}
        columns |= {text: i for i, text in enumerate(new, len(captions))}
        scores = np.hstack([self._scores, *self._blocks(list(new.values()))])
        return self._measure(scores.take([columns[text_of(c)] for c in captions], axis=1))

    def _blocks(self, captions: list[Any]) -> list[NDArray]:
        return [block[self._queries] for _, block in self.task.score_blocks(captions)]

    def _measure(self, scores: NDArray) -> Outcome:
        values = self._values(scores, self._relevant, direction="i2t")
        ranks = np.full(scores.shape[1], np.inf)
        found = rank_relevant(scores, self._relevant, "i2t")
        np.minimum.at(ranks, found.candidates, found.ranks - found.ideal_ranks + 1)
        return Outcome(values, ranks, _true_scores(scores, self._relevant))


class _Instances(Trial):
    """A caption's rank is 1 if its pair beats the other caption, or the other image, else 2."""

    def _start(self) -> None:
        self.units = np.arange(self.task.samples.n_rows)
        self._scores = scores = self.task.score_instances(self.units, self.task.captions)
        self.before = self._measure(scores)
        self._count_false(scores, np.broadcast_to(np.eye(*scores.shape[1:]), scores.shape))

    def _after(self, captions: list[Any], changed: NDArray) -> Outcome:
        rows, scores = np.unique(changed // 2), self._scores.copy()
        texts = [captions[2 * row + side] for row in rows for side in (0, 1)]
        scores[rows] = self.task.score_instances(rows, texts)
        return self._measure(scores)

    def _measure(self, scores: NDArray) -> Outcome:
        if self.task.samples.layout == "choice":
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


def _in_pairs(items: list[Any]) -> list[tuple[Any, Any]]:
    return list(zip(items[::2], items[1::2], strict=True))
