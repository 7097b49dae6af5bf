"""``ImageIndex``."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._validation import check_number, check_option
from ..samples import make_pairs
from ..samples._api import Carrier, as_rows, is_image
from ..scoring._api import BaseScorer, Comparison, open_fitted, open_unfitted
from ._building import read_id
from ._catalogue import Id
from ._contents import Contents
from ._keeping import BaseIndex
from ._queries import read_among, read_pictures, read_texts
from ._ranking import (
    Results,
    best_first,
    find_copies,
    first_kept,
    score_stored,
    score_wholes,
    shortlist,
)
from ._scorers import rebuild
from ._storage import Storage
from ._verdicts import first_to_judge, judged, stored_probabilities

_MOST_QUERIES = 1024  # In memory at once.


class ImageIndex(BaseIndex):
    """Search a collection of images by text, or by another image.

    A query's caption and objects are compared with each image's whole vector, and the best
    images are then scored in full. ``len(index)`` is the number of images.

    Parameters
    ----------
    scorer : scorer, or Pipeline of text steps and a scorer, optional
        Used as it is: the index does not fit it. By default, ``CropSegmentScorer()``.
    path : path, optional
        A folder that gets each batch as it is finished, so that indexing resumes after any
        interruption. By default the index is in a temporary folder until ``save``.
    shortlist : int, default=80
        How many images a query scores in full, or ``k`` if that is more.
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
    """

    def __init__(
        self,
        scorer: Any = None,
        *,
        path: str | os.PathLike[str] | None = None,
        shortlist: int = 80,
        compress: bool = True,
        on_error: str = "raise",
        n_jobs: int | None = None,
    ) -> None:
        self.scorer = scorer
        self.path = path
        self.shortlist = shortlist
        self.compress = compress
        self.on_error = on_error
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, *, ids: Any = None) -> ImageIndex:
        """Make the index hold these images and no others. With `path`, known ones are not encoded.

        Images that could not be looked for stay: those that are skipped, and those of a subfolder
        that is now empty, as an unmounted drive is.

        Parameters
        ----------
        X : sequence of images, or a folder
        y : ignored
        ids : sequence of str or int, optional
            By default an image's id is its path as it is given, or else its position. A relative
            path that is already another file's id is made absolute.

        Returns
        -------
        self
        """
        state = dict(vars(self))  # This also keeps the earlier temporary folder until the end.
        try:
            self._add(X, ids, restart=True)
        except BaseException:
            if self.path is None and "_storage" in state:
                self.__dict__.update({"_scratch": None} | state)
            raise
        return self

    def partial_fit(self, X: Any, y: Any = None, *, ids: Any = None) -> ImageIndex:
        """Add images, and update those whose id is known. Positions go on from the last call.

        A file that the index has under another spelling of its path keeps that id. The parameters
        are those of ``fit``.
        """
        self._add(X, ids, restart=False)
        return self

    def remove(self, ids: Any) -> ImageIndex:
        """Take images out. ``save`` frees their space.

        Parameters
        ----------
        ids : sequence of str, path or int

        Returns
        -------
        self
        """
        keys = [read_id(key) for key in as_rows(ids, "ids")]
        check_is_fitted(self)
        found = self._storage.entries(keys := self._own_ids(keys, self._storage.entries(keys)))
        if unknown := set(keys) - found.keys():
            raise KeyError(
                f"The index has no id {unknown.pop()!r}, so nothing was removed. See ids_."
            )
        self._writable(restart=False).remove(found)
        self._drop(found)
        return self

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
    ) -> Results:
        """Find the best images for each text.

        Parameters
        ----------
        texts : str or Segments, or a sequence of them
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
        check_number("shortlist", self.shortlist, 1, integer=True)
        rows, is_single = read_texts(texts)
        allowed = self._check_search(k, among, min_score, distinct)
        comparison, captions = self._queries(rows)
        needs_verdicts = min_probability is not None or return_probability
        check_number("min_probability", least := min_probability or 0, 0, 1)
        if (needs_verdicts or judge is not None) and comparison.regions is None:
            raise ValueError(
                "An index of a GlobalScorer has no probabilities, and takes no judge. Use "
                "min_score, or index with a CropSegmentScorer."
            )
        starts = range(0, len(captions), _MOST_QUERIES)
        blocks = (comparison.embed(captions[i : i + _MOST_QUERIES]) for i in starts)
        found = [self._search(comparison, block, k, allowed, distinct) for block in blocks]
        comparison.embeddings.warn_of_long_texts()
        results = tuple(map(np.concatenate, zip(*found, strict=True)))
        if judge is not None:
            ids, scorer = first_to_judge(k, results)[0], self._scorer(self._read().settings)[0]
            entries = self._storage.entries(ids.ravel().tolist())
            results = judged(
                scorer, judge, entries, captions, ids, least if needs_verdicts else None
            )
        elif needs_verdicts:
            results = stored_probabilities(self._read(), comparison, captions, results, k, least)
        return _results(k, min_score, is_single, *results)[: 3 if return_probability else 2]

    def search_images(
        self,
        images: Any,
        k: int = 10,
        *,
        among: Any = None,
        min_score: float | None = None,
        distinct: bool = False,
    ) -> Results:
        """Find the images most like each of these, by the cosine of their whole vectors.

        An image that is in the index finds itself first.

        Parameters
        ----------
        images : image, or sequence of images
        k, among, min_score, distinct
            As in ``search``.

        Returns
        -------
        ids, scores : ndarray of shape (images, k), or (k,) for an image that is in no sequence
            Best first.
        """
        allowed = self._check_search(k, among, min_score, distinct)
        pictures, is_single = read_pictures(images)
        scorer, _ = self._reading_scorer()
        vectors = open_unfitted(scorer).embeddings.images(pictures)
        contents, leads = self._read(), list(vectors[:, None])
        found = self._best(
            leads, lambda slots: score_wholes(contents, vectors, slots), k, k, allowed, distinct
        )
        return _results(k, min_score, is_single, *found)

    def rerank(self, texts: Any, candidates: Any, k: int | None = None) -> Results:
        """Order candidates that come from elsewhere, such as a vector database.

        Parameters
        ----------
        texts : sequence of str or Segments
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
        comparison, captions = self._queries(read_texts(as_rows(texts, "texts"))[0])
        rows = [
            [read_id(c) for c in as_rows(row, "A row of candidates")]
            for row in as_rows(candidates, "candidates")
        ]
        if len(rows) != len(captions) or len(set(map(len, rows))) > 1:
            raise ValueError("candidates needs one row for each text, and all of one length.")
        contents = self._read() if self.__sklearn_is_fitted__() else None
        known = contents.positions if contents else {}
        ids = np.array(rows, dtype=object)
        positions = np.array([[known.get(key, -1) for key in row] for row in rows])
        scores, is_new = np.empty(ids.shape, dtype=np.float32), positions < 0
        if is_new.any():
            if unknown := [key for key in ids[is_new] if not is_image(key)]:
                raise KeyError(
                    f"The candidate {unknown[0]!r} is no id of this index and no image's path."
                )
            pairs = make_pairs(ids[is_new], [captions[row] for row in np.nonzero(is_new)[0]])
            scores[is_new] = self._scorer(contents.settings if contents else None)[
                0
            ].decision_function(pairs)
        if contents is not None and not is_new.all():
            stored = [contents.slots[row[row >= 0]] for row in positions]
            scores[~is_new] = np.concatenate(
                score_stored(contents, comparison, comparison.embed(captions), stored)
            )
            comparison.embeddings.warn_of_long_texts()
        return best_first(ids, scores, k)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the index to a folder, whole or not at all.

        The space of removed images is freed, also when the folder is the index's own.

        Parameters
        ----------
        path : path
        overwrite : bool, default=False
            Replace any index there. By default it is an error if that one records another scorer,
            or holds images that this one lacks and has not itself taken out.
        """
        check_is_fitted(self)
        check_option("overwrite", overwrite, (True, False))
        self._save(Storage(Path(path).expanduser().resolve()), overwrite)

    @classmethod
    def load(cls, path: str | os.PathLike[str], scorer: Any = None) -> ImageIndex:
        """Open a saved index. The folder does not change until you ``save`` to it.

        Parameters
        ----------
        path : path
        scorer : scorer or Pipeline, optional
            In place of the recorded one, with the same model and crop settings. It is needed
            if that had an encoder, a parser or a step of your own.

        Returns
        -------
        ImageIndex
        """
        storage = Storage(Path(path).expanduser().resolve())
        settings = storage.contents.settings
        self = cls(
            rebuild(storage.folder, settings, storage.fitted()) if scorer is None else scorer,
            shortlist=settings["shortlist"],
            compress=settings["vectors"].get("compress", True),
        )
        self._storage, self._named, self.skipped_ = storage, (os.fspath(path), storage.folder), {}
        self._reading_scorer()
        return self

    @property
    def ids_(self) -> np.ndarray:
        return self._read().ids

    @property
    def paths_(self) -> np.ndarray:
        return np.array(self._paths(self.ids_.tolist()), dtype=object)

    @property
    def vectors_(self) -> np.ndarray:
        contents = self._read()
        return contents.vectors(contents.slots)

    def __len__(self) -> int:
        return len(self.ids_)

    def __bool__(self) -> bool:
        """An index is true as any estimator is, also when it is empty or not fitted."""
        return True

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
        keys = self._own_ids(read_among(among), positions)
        if unknown := [key for key in keys if key not in positions]:
            raise KeyError(f"among holds {unknown[0]!r}, which is no id of this index. See ids_.")
        return np.unique(np.array([positions[key] for key in keys], np.intp))

    def _search(
        self,
        comparison: Comparison,
        queries: Any,
        k: int,
        among: np.ndarray | None = None,
        distinct: bool = False,
    ) -> Results:
        def score(slots: Sequence[np.ndarray]) -> list[np.ndarray]:
            return score_stored(self._read(), comparison, queries, slots)

        return self._best(
            comparison.leads(queries), score, k, max(k, self.shortlist), among, distinct
        )

    def _best(
        self,
        leads: list[np.ndarray],
        score: Callable[..., Any],
        k: int,
        size: int,
        among: Any,
        distinct: bool,
    ) -> Results:
        """Return each query's shortlist of this size, best first, with the scores.

        With ``distinct`` the copies are left out, and a row may end in scores of NaN.
        """
        contents, wanted = self._read(), min(size, len(self) if among is None else len(among))
        while True:
            if is_part := size < len(contents.ids if among is None else among):
                chosen = shortlist(self._storage.finder, leads, size, among)
            else:
                everything = np.arange(len(contents.ids)) if among is None else among
                chosen = np.tile(everything, (len(leads), 1))
            chosen, scores = best_first(chosen, np.array(score(list(contents.slots[chosen]))))
            for row, own in zip(chosen, scores, strict=True) if distinct else ():
                thumbnails = self._storage.thumbnails(contents.ids[row].tolist())
                own[find_copies(contents.slots[row], thumbnails)] = np.nan
            if not (distinct and is_part) or (~np.isnan(scores)).sum(axis=1).min() >= k:
                chosen, scores = best_first(chosen, scores, wanted)
                return contents.ids[chosen], scores
            size *= 4

    def _queries(self, captions: list[Any]) -> tuple[Comparison, list[Any]]:
        scorer, carrier = self._reading_scorer()
        return open_fitted(scorer), carrier.apply(captions)

    def _reading_scorer(self) -> tuple[BaseScorer, Carrier]:
        """Return the scorer and its text steps, if they still give the vectors that are stored."""
        if not self.__sklearn_is_fitted__():
            return self._scorer(None)
        return self._scorer(self._checked(self._storage, self._read().settings))

    def _paths(self, ids: list[Id]) -> list[str | None]:
        entries = self._storage.entries(ids)
        return [entries[key].path if key in entries else None for key in ids]

    def _read(self) -> Contents:
        check_is_fitted(self)
        return self._storage.contents


def _results(k: int, least: float | None, is_single: bool, *found: np.ndarray) -> Results:
    """Return the ``k`` best ids and their values, of those that score at least so much."""
    ids, scores, *more = found
    scores = scores if least is None else np.where(scores >= least, scores, np.float32("nan"))
    return tuple(rows[0] if is_single else rows for rows in first_kept(k, ids, scores, *more))
