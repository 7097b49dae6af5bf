"""Named metrics, applied to samples and their similarity array."""

from __future__ import annotations

import traceback
import warnings

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.utils import gen_batches

from ..samples._api import Samples
from ._names import DEFAULT_METRICS, get_metric
from ._validation import check_similarity, check_weights

_BATCH_CELLS = 2**20
# In a smaller gallery nearly every candidate ranks every query first.
_SMALL_GALLERY = 20


class Measurement:
    """One metric on some samples. It raises what would stop the metric before the model is run.

    The metric has a value for each *query*: an instance, or in retrieval a distinct text or item.

    Parameters
    ----------
    name : str or None
        The metric. None stands for the one that ``score`` reports.
    samples : Samples
    sample_weight : array-like of shape (n_rows,), optional

    Attributes
    ----------
    positions : ndarray
        Each query's first row of the similarity array, or for t2i its first column.
    rows : ndarray
        Each query's first row of ``X``.
    weights : ndarray
        The mean weight of the rows in which each query stands.
    """

    def __init__(
        self, name: str | None, samples: Samples, sample_weight: ArrayLike | None = None
    ) -> None:
        self.name, self._samples = name or DEFAULT_METRICS[samples.layout], samples
        self._function, _, self.direction = get_metric(self.name, samples.layout)
        weights = check_weights(sample_weight, samples.n_rows, "row of X")
        ids = rows = np.arange(samples.n_rows)
        if self.direction is not None:
            _warn_of_small_gallery(self.name, samples)
            self._relevant = relevance(samples)
            ids = samples.item_ids
        if self.direction == "t2i":
            ids, rows = samples.text_ids, np.asarray(samples.text_rows)
        self.positions = first_positions(ids)
        self.rows = rows[self.positions]
        query, row = np.unique([ids, rows], axis=1)
        self.weights = np.bincount(query, weights[row]) / np.bincount(query)

    def values(self, similarity: ArrayLike) -> NDArray:
        """Return the metric's value for each query. Equal items or texts count once."""
        samples, direction = self._samples, self.direction
        shape = {
            "retrieval": (samples.n_rows, len(samples.texts)),
            "choice": (samples.n_rows, 2),
            "two_by_two": (samples.n_rows, 2, 2),
        }[samples.layout]
        scores = check_similarity(similarity, shape, f"{shape} for these X and y")
        if direction is None:
            return self._function(scores, average=False)
        if self._relevant.shape == shape:
            return self._function(scores, self._relevant, direction=direction, average=False)
        # Leaving out the repeats makes a copy, so it is done for a few queries at a time.
        items, texts = first_positions(samples.item_ids), first_positions(samples.text_ids)
        n_candidates = len(items if direction == "t2i" else texts)
        values = []
        for batch in gen_batches(len(self.rows), max(1, _BATCH_CELLS // n_candidates)):
            rows, columns = (slice(None), batch) if direction == "t2i" else (batch, slice(None))
            block = scores[np.ix_(items[rows], texts[columns])], self._relevant[rows, columns]
            values.append(self._function(*block, direction=direction, average=False))
        return np.concatenate(values)

    def mean(self, similarity: ArrayLike) -> float:
        """Return the metric of all the samples."""
        return float(np.average(self.values(similarity), weights=self.weights))


def first_positions(ids: NDArray) -> NDArray:
    """Return where each distinct item, or each distinct text, first appears."""
    return np.unique(ids, return_index=True)[1]


def relevance(samples: Samples, pairs: tuple[NDArray, NDArray] | None = None) -> sparse.csc_array:
    """Mark the true pairs of retrieval, with shape (distinct items, distinct texts).

    They are those of each row, unless ``pairs`` has the positions of their items and texts.
    """
    items, texts = pairs or (samples.text_rows, np.arange(len(samples.texts)))
    cells = samples.item_ids[items], samples.text_ids[texts]
    n_items, n_texts = samples.item_ids.max() + 1, samples.text_ids.max() + 1
    relevant = sparse.csc_array((np.ones(len(texts), dtype=bool), cells), (n_items, n_texts))
    if relevant.nnz == n_items * n_texts:
        raise ValueError(
            f"Retrieval has nothing to rank: with {n_items} distinct "
            f"{'image' if samples.has_images else 'document'}(s) and {n_texts} distinct "
            "text(s), every pair is a true one. Add rows to serve as distractors, or call "
            "structscore.similarity(estimator, X, y) for the similarities themselves."
        )
    return relevant


def _warn_of_small_gallery(name: str, samples: Samples) -> None:
    """Warn if a halving search has subsampled the data until a retrieval metric says little."""
    size = min(samples.item_ids.max(), samples.text_ids.max()) + 1
    if size < _SMALL_GALLERY and _is_subsampled():
        warnings.warn(
            f"{name} is measured on a subsample whose gallery holds {size} item(s). Most "
            "candidates tie on so few, and then their order decides. In a halving search, set "
            f"min_resources to at least {_SMALL_GALLERY} times the number of folds, or use "
            "GridSearchCV.",
            stacklevel=2,
        )


def _is_subsampled() -> bool:
    """Tell whether scikit-learn is scoring a split that leaves out some rows.

    A scorer is given only its fold, so the split is read from the calling frame, which a
    search's worker processes have too.
    """
    return any(
        len(scope["train"]) + len(scope["test"]) < len(scope["X"])
        for frame, _ in traceback.walk_stack(None)
        if frame.f_globals.get("__name__", "").startswith("sklearn.model_selection")
        and {"X", "train", "test"} <= set(scope := frame.f_locals)
    )
