"""``ImageIndex`` and its queries. Its base class, ``ImageCollection``, stores the images."""

from __future__ import annotations

import copy
import math
from typing import Any

import numpy as np

from .._parallel import batched
from .._validation import check_number, check_option
from ..samples import make_pairs
from ..samples._api import as_rows, is_image
from ..scoring import GlobalScorer
from ..scoring._api import BaseScorer
from . import _ranking
from ._arguments import read_among, read_ids, read_pictures, read_texts
from ._collection import ImageCollection

_MAX_QUERIES = 1024  # In memory at once.
_EXTRA_JUDGED = 10  # A judge takes seconds for each image, so it sees only these beyond ``k``.


class ImageIndex(ImageCollection):
    """Search a collection of images by text, or by another image.

    A query is first compared with each image's whole vector. The nearest images get a quick
    estimate from their regions, and the best of those, the shortlist, are scored in full.
    ``len(index)`` is the number of images.

    Parameters
    ----------
    scorer : scorer, or Pipeline of text steps and a scorer, optional
        Used as it is: the index does not fit it. By default, ``CropSegmentScorer()``.
    path : path, optional
        A folder that gets each batch as it is finished, so that indexing resumes after any
        interruption. By default the index is in a temporary folder until ``save``.
    shortlist : int, optional
        How many images a query scores in full, or ``k`` if that is more. Ten times as many get the
        quick estimate. A longer shortlist misses less and takes longer. By default it grows with
        the collection, from 48 for up to 10,000 images to 96 for 100,000 or more.
    compress : bool, default=True
        Store the regions in few bits: under 24 kB an image in place of 606 kB, with the default
        scorer.
    on_error : {"raise", "skip"}, default="raise"
        With "skip", an image or a subfolder that cannot be read is listed in ``skipped_``, with one
        warning. What the index already holds of it stays.
    n_jobs : int, optional
        How many of joblib's workers read and encode the images.

    Attributes
    ----------
    ids_ : ndarray
        The id of each image.
    paths_ : ndarray
        The absolute path that each image was read from, or None.
    vectors_ : ndarray of shape (images, width)
        The whole images' vectors, in the order of ``ids_``. Each use reads them into a new array.
    skipped_ : dict
        The reason for each id or subfolder that the last ``fit`` or ``partial_fit`` skipped.
    changes_ : dict
        How many images that call "added", "changed" and "removed".

    Examples
    --------
    >>> from sklearn.datasets import load_sample_images
    >>> index = ImageIndex().fit(load_sample_images().images, ids=["temple", "flower"])
    >>> ids, scores = index.search("an orange flower", k=1)
    >>> ids.tolist()
    ['flower']
    """

    def search(
        self,
        texts: Any,
        k: int = 10,
        *,
        among: Any = None,
        min_score: float | None = None,
        distinct: bool = False,
        min_probability: float | None = None,
        return_probability: bool = False,
        judge: Any = None,
    ) -> _ranking.Results:
        """Find the best images for each text.

        Parameters
        ----------
        texts : str or Segments, or a sequence of them
            One query, or several.
        k : int, default=10
            Fewer are returned only if there are fewer to choose from.
        among : sequence of ids, optional
            Choose from these images alone.
        min_score : float, optional
            Leave out the images that score less. A row that is then shorter than the longest ends
            in ids of None and scores of NaN.
        distinct : bool, default=False
            Return only the best of the copies of a picture, also of resized ones.
        min_probability : float, optional
            Leave out the images of which the text is less likely to be true, as an unfitted
            ``CaptionVerifier`` sees it. So a search may find nothing.
        return_probability : bool, default=False
            Also return those probabilities.
        judge : Judge, str or callable, optional
            Show it the files of the first ``k + 10`` results, and score those again.

        Returns
        -------
        ids, scores : ndarray of shape (texts, k), or (k,) for a text that is in no sequence
            Best first.
        probabilities : ndarray of the same shape
            Only with ``return_probability``.
        """
        check_number("min_probability", min_probability or 0, 0, 1)
        rows, is_single = read_texts(texts)
        positions = self._check_search(k, among, min_score, distinct)
        scorer, captions = self._searching_scorer(), self._final_step()[1].apply(rows)
        comparison: Any = scorer._open_fitted()
        needs_verdicts = min_probability is not None or return_probability
        if (needs_verdicts or judge is not None) and comparison.regions is None:
            raise ValueError(
                "An index of a GlobalScorer has no probabilities, and takes no judge. Use "
                "min_score, or index with a CropSegmentScorer."
            )
        if needs_verdicts:
            comparison.expect_verdicts("Use CropSegmentScorer(learn=True), fitted to true pairs.")
        size = self._checked_shortlist() or _ranking.default_shortlist(len(self))
        blocks = [
            _ranking.rank(self._storage, comparison, queries, k, max(k, size), positions, distinct)
            for queries in map(comparison.embed, batched(captions, _MAX_QUERIES))
        ]
        comparison.embeddings.warn_of_long_texts()
        found = tuple(map(np.concatenate, zip(*blocks, strict=True)))
        if judge is not None:
            ids = _ranking.top(k + _EXTRA_JUDGED, found)[0]
            comparison = copy.copy(scorer).set_params(judge=judge)._open_fitted()
            found = _ranking.judge_results(self._storage, comparison, captions, ids)
        elif needs_verdicts:
            found += (_ranking.stored_probabilities(self._read(), comparison, captions, *found),)
        found = _ranking.top(k, found, min_score, min_probability)[: 3 if return_probability else 2]
        return tuple(rows[0] for rows in found) if is_single else found

    def search_images(
        self,
        images: Any,
        k: int = 10,
        *,
        among: Any = None,
        min_score: float | None = None,
        distinct: bool = False,
    ) -> _ranking.Results:
        """Find the images most like each of these, by the cosine of their whole vectors.

        An image that is in the index finds itself first.

        Parameters
        ----------
        images : image, or sequence of images
            One image to search with, or several.
        k : int, default=10
            The number of results for each.
        among : sequence of ids, optional
            Choose from these images alone.
        min_score : float, optional
            Leave out the images whose cosine is lower.
        distinct : bool, default=False
            Return only the best of the copies of a picture.

        Returns
        -------
        ids, scores : ndarray of shape (images, k), or (k,) for an image that is in no sequence
            Best first.
        """
        positions = self._check_search(k, among, min_score, distinct)
        pictures, is_single = read_pictures(images)
        comparison = GlobalScorer(self._searching_scorer().encoder)._open()
        vectors = comparison.embeddings.images(pictures)
        found = _ranking.rank(self._storage, comparison, vectors, k, k, positions, distinct)
        found = _ranking.top(k, found, min_score)
        return tuple(rows[0] for rows in found) if is_single else found

    def rerank(self, texts: Any, candidates: Any, k: int | None = None) -> _ranking.Results:
        """Order candidates that come from elsewhere, such as a vector database.

        Parameters
        ----------
        texts : sequence of str or Segments
            The queries.
        candidates : sequence of sequences, of shape (texts, candidates)
            Each is an id in this index, or else an image's path, which is then encoded. With
            paths alone, the index needs no ``fit``.
        k : int, optional
            By default, all of them.

        Returns
        -------
        ids, scores : ndarray of shape (texts, k)
            Best first.
        """
        if k is not None:
            check_number("k", k, 1, integer=True)
        captions = self._final_step()[1].apply(read_texts(as_rows(texts, "texts"))[0])
        scorer = self._searching_scorer()
        rows = [read_ids(row, "A row of candidates") for row in as_rows(candidates, "candidates")]
        if len(rows) != len(captions) or len(set(map(len, rows))) > 1:
            raise ValueError("candidates needs one row for each text, and all of one length.")
        known = self._read().positions if self.__sklearn_is_fitted__() else {}
        ids = np.array(rows, dtype=object)
        is_known = np.array([[key in known for key in row] for row in rows])
        scores = np.empty(ids.shape, dtype=np.float32)
        if paths := ids[~is_known].tolist():
            if unknown := [key for key in paths if not is_image(key)]:
                raise KeyError(
                    f"The candidate {unknown[0]!r} is no id of this index and no image's path."
                )
            pairs = make_pairs(paths, [captions[row] for row in np.nonzero(~is_known)[0]])
            scores[~is_known] = scorer.decision_function(pairs)
        if is_known.any():
            contents, comparison = self._read(), scorer._open_fitted()
            slots = [contents.slots_of(key for key in row if key in known) for row in rows]
            stored = _ranking.score_stored(contents, comparison, comparison.embed(captions), slots)
            scores[is_known] = np.concatenate(stored)
            comparison.embeddings.warn_of_long_texts()
        return _ranking.best_first(k, ids, scores)

    def _check_search(
        self, k: int, among: Any, min_score: float | None, distinct: bool
    ) -> np.ndarray | None:
        """Return the positions that ``among`` names."""
        check_number("k", k, 1, integer=True)
        check_option("distinct", distinct, (True, False))
        if min_score is not None:
            check_number("min_score", min_score, -math.inf)
        if not len(self):
            raise ValueError("The index holds no images. Add some with partial_fit.")
        if among is None:
            return None
        positions = self._read().positions
        keys = self._stored_ids(read_among(among), positions)
        if unknown := [key for key in keys if key not in positions]:
            raise KeyError(f"among holds {unknown[0]!r}, which is no id of this index. See ids_.")
        return np.unique(np.array([positions[key] for key in keys], np.intp))

    def _searching_scorer(self) -> BaseScorer:
        """Return the scorer, if it still gives the vectors that are stored."""
        if not self.__sklearn_is_fitted__():
            return self._scorer(None)
        return self._scorer(self._check_vectors(self._storage, self._read().settings))
