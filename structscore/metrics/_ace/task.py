"""The items and captions that edits are measured on, and their scores for new captions."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ...samples import HardNegative
from ...samples._api import Samples, compare, text_of
from .._measure import first_positions, relevance
from .._validation import check_similarity

# Similarities asked for at once. Each call reads the whole corpus, so few calls are best.
_BLOCK_CELLS = 2**26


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


def _in_pairs(items: list[Any]) -> list[tuple[Any, Any]]:
    return list(zip(items[::2], items[1::2], strict=True))
