"""Named metrics, applied to samples and their similarity array."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from ..samples._api import Samples, compare
from ._names import get_metric, names_for
from ._validation import check_similarity, check_weights

_DEFAULTS = {"retrieval": "t2i_recall@1", "choice": "accuracy", "two_by_two": "group"}
_ROWS = {
    "retrieval": "true pairs (one image with a caption or a list of captions)",
    "choice": "choices (one image with a HardNegative)",
    "two_by_two": "two-by-two instances (two images with two captions)",
}


class Gallery:
    """Retrieval samples in which equal images, and equal texts, are one item.

    Attributes
    ----------
    rows, columns : ndarray
        Where each distinct image and each distinct text first appears in the similarity array.
    relevant : sparse array of shape (len(rows), len(columns))
        The true pairs.
    """

    def __init__(self, samples: Samples) -> None:
        if samples.text_rows is None:
            raise ValueError("X and y differ in length. Pass one row of each for every sample.")
        item_ids, text_ids = samples.item_ids, samples.text_ids
        self.rows = np.unique(item_ids, return_index=True)[1]
        self.columns = np.unique(text_ids, return_index=True)[1]
        # Which rows of X hold each distinct item, and each distinct text.
        self._item_rows = _incidence(item_ids, np.arange(samples.n_rows), samples.n_rows)
        self._text_rows = _incidence(text_ids, samples.text_rows, samples.n_rows)
        self.relevant = self._item_rows @ self._text_rows.T

    def queries(self, direction: str) -> NDArray:
        """Return each distinct query's first column (t2i) or row (i2t) in the array."""
        return self.columns if direction == "t2i" else self.rows

    def query_weights(self, direction: str, row_weights: NDArray) -> NDArray:
        """Give each distinct query the mean weight of the rows that hold it."""
        holders = self._text_rows if direction == "t2i" else self._item_rows
        return (holders @ row_weights) / (holders @ np.ones(len(row_weights)))

    def select(self, similarity: NDArray) -> NDArray:
        """Drop the rows and columns of repeats, copying at most once."""
        if len(self.rows) < len(similarity):
            return similarity[np.ix_(self.rows, self.columns)]
        if len(self.columns) < similarity.shape[1]:
            return similarity.take(self.columns, axis=1)
        return similarity


def _incidence(ids: NDArray, rows: NDArray, n_rows: int) -> sparse.csr_array:
    marks = np.ones(len(ids), dtype=bool)
    return sparse.csr_array((marks, (ids, rows)), shape=(ids.max() + 1, n_rows))


class Measurement(NamedTuple):
    """One metric's value and weight for each instance, or for each distinct query."""

    values: NDArray
    weights: NDArray | None
    positions: NDArray  # each sample's first row of the similarity array; for t2i, its column

    def mean(self) -> float:
        """Return the metric's value for the whole set."""
        return float(np.average(self.values, weights=self.weights))


def default_metric(layout: str) -> str:
    """Name the metric that ``score`` reports for a layout."""
    return _DEFAULTS[layout]


def check_layout(name: str, layout: str) -> None:
    """Raise unless this metric measures rows of this layout."""
    metric = get_metric(name)
    if metric.layout != layout:
        raise ValueError(
            f"The metric {name!r} measures {_ROWS[metric.layout]}, but the rows of X and y are "
            f"{_ROWS[layout]}. For those, use: {', '.join(names_for(layout))}."
        )


def check_measurable(name: str, samples: Samples, sample_weight: ArrayLike | None = None) -> None:
    """Raise whatever would stop this metric on these samples; no similarity is needed."""
    check_layout(name, samples.layout)
    check_weights(sample_weight, samples.n_rows, "row of X")
    if get_metric(name).direction is None:
        return
    relevant = Gallery(samples).relevant
    n_items, n_texts = relevant.shape
    if relevant.nnz == n_items * n_texts:
        item = "image" if samples.has_images else "document"
        raise ValueError(
            f"{name} has nothing to rank: with {n_items} distinct {item}(s) and {n_texts} "
            "distinct text(s), every pair is a true one. Add rows to serve as distractors, or "
            "call structscore.similarity(estimator, X, y) for the similarities themselves."
        )


def sample_weights(
    samples: Samples, direction: str | None, sample_weight: ArrayLike | None
) -> NDArray | None:
    """Turn a weight for each row of ``X`` into one for each instance or distinct query."""
    weights = check_weights(sample_weight, samples.n_rows, "row of X")
    if weights is None or direction is None:
        return weights
    return Gallery(samples).query_weights(direction, weights)


def measure(
    name: str, samples: Samples, similarity: ArrayLike, sample_weight: ArrayLike | None = None
) -> float:
    """Return one metric's value, given one weight for each row of ``X``."""
    return measure_each([name], samples, similarity, sample_weight)[name].mean()


def measure_estimator(
    names: Sequence[str], estimator: Any, X: Any, y: Any, sample_weight: ArrayLike | None = None
) -> dict[str, float]:
    """Return several metrics' values from one run of the model."""

    def check(samples: Samples) -> None:
        for name in names:
            check_measurable(name, samples, sample_weight)

    samples, similarity = compare(estimator, X, y, check=check)
    results = measure_each(names, samples, similarity, sample_weight)
    return {name: result.mean() for name, result in results.items()}


def measure_each(
    names: Sequence[str],
    samples: Samples,
    similarity: ArrayLike,
    sample_weight: ArrayLike | None = None,
) -> dict[str, Measurement]:
    """Return the per-sample values of several metrics."""
    for name in names:
        check_measurable(name, samples, sample_weight)
    weights = check_weights(sample_weight, samples.n_rows, "row of X")
    shape = {
        "retrieval": (samples.n_rows, len(samples.texts)),
        "choice": (samples.n_rows, 2),
        "two_by_two": (samples.n_rows, 2, 2),
    }[samples.layout]
    scores = check_similarity(similarity, shape, f"{shape} for these X and y")
    if samples.layout == "retrieval":
        return _measure_queries(names, Gallery(samples), scores, weights)
    rows = np.arange(samples.n_rows)
    return {
        name: Measurement(get_metric(name).function(scores, average=False), weights, rows)
        for name in names
    }


def _measure_queries(
    names: Sequence[str], gallery: Gallery, similarity: NDArray, row_weights: NDArray | None
) -> dict[str, Measurement]:
    distinct = gallery.select(similarity)
    results = {}
    for name in names:
        function, _, direction = get_metric(name)
        assert direction is not None
        results[name] = Measurement(
            function(distinct, gallery.relevant, direction=direction, average=False),
            None if row_weights is None else gallery.query_weights(direction, row_weights),
            gallery.queries(direction),
        )
    return results
