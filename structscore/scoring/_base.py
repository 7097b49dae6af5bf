"""The scikit-learn interface that both scorers share."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np
from sklearn.base import TransformerMixin

from .._parallel import batched, count_workers, share_out
from .._pickles import MigratingEstimator
from .._validation import check_option, takes_raw_rows
from ..encoders._api import is_own_encoder, without_process_cache
from ..metrics._api import Measurement
from ..samples._api import (
    ImageError,
    Samples,
    as_pair_table,
    is_pair_table,
    read_pairs,
    read_samples,
)
from ._comparison import Comparison
from ._stream import check_items, run_tasks, stream, warn_of

# How many captions have their vectors in memory at once.
_TEXT_BLOCK = 16_384


class SharesEncoder:
    """A mixin for an estimator with the parameter ``encoder``."""

    encoder: Any

    def __sklearn_clone__(self) -> Any:
        """Share the user's own encoder with the clone, where scikit-learn would copy it."""
        if not is_own_encoder(self.encoder):
            return super().__sklearn_clone__()  # type: ignore[misc]
        bare = copy.copy(self)
        bare.encoder = None
        clone = bare.__sklearn_clone__()
        clone.encoder = self.encoder
        return clone


class BaseScorer(SharesEncoder, TransformerMixin, MigratingEstimator):
    """Handles every layout of ``X`` and ``y``. A subclass's ``_open`` returns its comparison."""

    on_error: str
    n_jobs: int | None

    def fit(self, X: Any, y: Any = None) -> BaseScorer:
        """Check the parameters and the samples, and learn or calibrate if asked. This is optional.

        Parameters
        ----------
        X : images, image pairs, texts or a pair table
            One row for each sample: an image, the two images of a swap, or a document. A table
            of pairs, as ``make_pairs`` returns it, holds the captions too.
        y : captions, optional
            Ignored when ``X`` is a pair table, so it may hold a later classifier's labels.

        Returns
        -------
        self
        """
        self._check_params()
        comparison, samples = self._open(), None
        if is_pair_table(X := as_pair_table(X)) or y is not None:
            # A calibration's images and captions are no pairs, and may differ in number.
            paired = getattr(self, "learn", False) or not getattr(self, "calibrate", False)
            samples = read_samples(X, None if is_pair_table(X) else y, paired=paired, dense=False)
            if comparison.regions:
                comparison.regions.expect(samples)
            check_items(samples.item_rows, samples.pictures, self.on_error)
        self._fit(comparison, samples)
        return self

    def similarity(self, X: Any, y: Any = None) -> np.ndarray:
        """Compute the similarities of images and captions.

        Parameters
        ----------
        X : images, image pairs, texts or a pair table
            One row for each sample: an image, the two images of a swap, or a document. A table
            of pairs, as ``make_pairs`` returns it, holds the captions too.
        y : captions, lists of captions, HardNegative rows or caption pairs
            The texts for each row of ``X``. Leave it out if ``X`` is a table of pairs.

        Returns
        -------
        ndarray of float32
            For single images, the shape is (images, captions), and the two numbers may differ. For
            ``HardNegative`` rows it is (n, 2), with the true caption first. For rows of two images
            and two captions it is (n, 2, 2), indexed by row, image and caption.
        """
        return self._similarity(read_samples(X, y, paired=False))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Measure how well the true pairs are told from the others.

        Parameters
        ----------
        X : images, image pairs, texts or a pair table
            One row for each sample: an image, the two images of a swap, or a document. A table
            of pairs, as ``make_pairs`` returns it, holds the captions too.
        y : captions, lists of captions, HardNegative rows or caption pairs
            The texts for each row of ``X``. Leave it out if ``X`` is a table of pairs.
        sample_weight : array-like of shape (n,), optional
            The weight of each row.

        Returns
        -------
        float
            A value from 0 to 1. For single images, it is the text-to-image recall@1. For
            ``HardNegative`` rows, it is the accuracy. For rows of two images and two captions, it
            is the group score. A tie counts as a miss.
        """
        samples = read_samples(X, y)
        metric = Measurement(None, samples, sample_weight)
        return metric.mean(self._similarity(samples))

    def decision_function(self, X: Any) -> np.ndarray:
        """Compute one similarity for each pair, holding few vectors at a time.

        Parameters
        ----------
        X : DataFrame with the columns ``image`` and ``text``
            See ``make_pairs``.

        Returns
        -------
        ndarray of float32, shape (n,)
        """
        samples = read_pairs(X)
        return self._paired(samples, [[text] for text in samples.texts])[:, 0]

    def score_samples(self, X: Any) -> np.ndarray:
        """Return the same as ``decision_function``.

        Parameters
        ----------
        X : table of pairs
            The images and their captions, such as the result of ``make_pairs``.

        Returns
        -------
        ndarray of float32, shape (n,)
            The similarity of each pair.
        """
        return self.decision_function(X)

    def transform(self, X: Any) -> np.ndarray:
        """Return ``decision_function`` as one column.

        Parameters
        ----------
        X : table of pairs
            The images and their captions, such as the result of ``make_pairs``.

        Returns
        -------
        ndarray of float32, shape (n, 1)
            The similarity of each pair.
        """
        return self.decision_function(X)[:, None]

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the name of the one column that ``transform`` makes.

        Parameters
        ----------
        input_features : None
            Ignored. It exists for compatibility with scikit-learn.

        Returns
        -------
        ndarray of str
            The single name "similarity".
        """
        return np.array(["similarity"], dtype=object)

    def _open(self) -> Comparison:
        raise NotImplementedError

    def _fit(self, comparison: Any, samples: Samples | None) -> None:
        """Learn nothing."""

    def _open_fitted(self) -> Comparison:
        """Return ``_open()`` with whatever ``fit`` learnt."""
        return self._open()

    def _fitted_arrays(self) -> dict[str, np.ndarray]:
        """Return what ``fit`` learnt and the scores use, to be stored."""
        return {}

    def _restore(self, arrays: dict[str, np.ndarray], model: str) -> None:
        """Take up what ``_fitted_arrays`` gave for the model of this name or identity."""

    def _for_encoding(self) -> BaseScorer:
        """Return a copy that is light to send to workers, and keeps no vectors in the process."""
        light = copy.copy(self)
        light.calibration_ = light.head_ = None
        light.encoder = without_process_cache(self.encoder)
        return light

    def _needs_pixels(self) -> bool:
        """Tell whether a score needs more of an image than its vectors and its edge map."""
        return False

    def _preferring(self, source: str) -> BaseScorer:
        """Return this scorer, set to a source of regions if it leaves that choice open."""
        return self

    def _check_params(self) -> None:
        count_workers(self.n_jobs)
        check_option("on_error", self.on_error, ("raise", "nan"))

    def _similarity(self, samples: Samples) -> np.ndarray:
        if samples.layout == "retrieval":
            return self._matrix(samples)
        rows = list(batched(samples.texts, 2))
        if samples.layout == "choice":
            return self._paired(samples, rows)
        # Each of a row's two images is scored against both of its captions.
        return self._paired(samples, [row for row in rows for _ in range(2)]).reshape(-1, 2, 2)

    def _matrix(self, samples: Samples) -> np.ndarray:
        """Score every item against every text."""
        comparison = self._open_fitted()
        self._begin(comparison, samples)
        # Equal images must tie in a ranking, so each gets its key first, and each is scored once.
        items, first = samples.pictures, dict[Any, int]()
        warn_of(check_items(samples.item_rows, items, self.on_error))
        readable = [i for i in samples.scored if not isinstance(items[i], ImageError)]
        originals = [first.setdefault(getattr(items[i], "key", i), i) for i in readable]
        # A chunk's scores are held beside the result, so a large result is filled in parts.
        most = max(2**20 // len(samples.texts), len(first) // 16, 256)
        chunks = share_out(list(first.values()), self.n_jobs, most)
        result = np.full((len(items), len(samples.texts)), np.nan, dtype=np.float32)
        for start in range(0, len(samples.texts) if readable else 0, _TEXT_BLOCK):
            block = slice(start, start + _TEXT_BLOCK)
            comparison.embeddings.is_last_use = block.stop >= len(samples.texts)
            queries = comparison.embed(samples.texts[block])
            tasks = (([items[i] for i in chunk], queries) for chunk in chunks)
            results = run_tasks(self, comparison, type(comparison).matrix, tasks)
            for chunk, scores in zip(chunks, results, strict=True):
                result[chunk, block] = scores
        for row, original in zip(readable, originals, strict=True):
            result[row] = result[original]
        comparison.embeddings.warn_of_long_texts()
        return result

    def _paired(self, samples: Samples, texts: list[list[Any]]) -> np.ndarray:
        """Score each item against its row of texts. An unreadable image's scores are NaN."""
        result = np.full((len(texts), len(texts[0])), np.nan, dtype=np.float32)
        comparison = self._open_fitted()
        for position, scores in stream(self, comparison, samples, texts, type(comparison).paired):
            result[position] = scores
        return result

    def _begin(self, comparison: Comparison, samples: Samples) -> None:
        """Make the checks that read no image, and start to load the model."""
        self._check_params()
        if comparison.regions:
            comparison.regions.expect(samples)
        if samples.has_images and count_workers(self.n_jobs) == 1:
            comparison.embeddings.load_ahead()

    def __sklearn_tags__(self) -> Any:
        return takes_raw_rows(super().__sklearn_tags__())
