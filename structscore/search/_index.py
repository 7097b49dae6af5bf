"""``ImageIndex``."""

from __future__ import annotations

import logging
import os
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from .._validation import check_number, check_option
from ..samples import make_pairs
from ..samples._captions import flatten_captions
from ..samples._carrier import Carrier
from ..samples._images import is_image
from ..samples._rows import as_rows
from ..samples._similarity import final_step
from ..scoring import CropSegmentScorer
from ..scoring._base import BaseScorer
from . import _changes, _settings
from ._building import add_images, default_id, read_id, read_images
from ._ranking import best_first, score_stored, shortlist
from ._scratch import Scratch
from ._storage import Contents, Id, Storage

# The most plain similarities, and the most queries, that are in memory at once.
_MOST_CELLS = 2**24
_MOST_QUERIES = 1024

logger = logging.getLogger("structscore")


class ImageIndex(BaseEstimator):
    """Search a collection of images by text.

    A query is compared with every image's whole vector, and the best are then scored in full.

    Parameters
    ----------
    scorer : scorer, or Pipeline of text steps and a scorer, optional
        Used as it is: the index does not fit it. By default, ``CropSegmentScorer()``.
    path : path, optional
        A folder that gets each batch as it is finished, so that indexing resumes after any
        interruption. By default the index is in a temporary folder until ``save``.
    shortlist : int, default=32
        How many images a query scores in full, or ``k`` if that is more.
    compress : bool, default=True
        Store 24 directions in 8 bits in place of the region vectors: 31 kB an image in place of
        836 kB, with the default scorer.
    on_error : {"raise", "skip"}, default="raise"
        With "skip", an image or a subfolder that cannot be read is listed in ``skipped_``, with one
        warning. What the index already holds of it stays.
    n_jobs : int, optional
        How many of joblib's workers read and encode the images.

    Attributes
    ----------
    ids_ : ndarray
        The id of each image.
    skipped_ : dict
        The reason for each id or subfolder that the last ``fit`` or ``partial_fit`` skipped.
    changes_ : dict
        How many images that call "added", "changed" and "removed".
    """

    _storage: Storage
    _settings: dict[str, Any]

    def __init__(
        self,
        scorer: Any = None,
        *,
        path: str | os.PathLike[str] | None = None,
        shortlist: int = 32,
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
            By default an image's id is its path, as a str, or else its position.

        Returns
        -------
        self
        """
        state = dict(vars(self))  # This also keeps the earlier temporary folder until the end.
        try:
            return self._add(X, ids, restart=True)
        except BaseException:
            if self.path is None and "_storage" in state:
                self.__dict__.update({"_scratch": None} | state)
            raise

    def partial_fit(self, X: Any, y: Any = None, *, ids: Any = None) -> ImageIndex:
        """Add images, and update those whose id is known. Positions go on from the last call.

        The parameters are those of ``fit``.
        """
        return self._add(X, ids, restart=False)

    def remove(self, ids: Any) -> ImageIndex:
        """Take images out. Their space is freed by saving to a new folder.

        Parameters
        ----------
        ids : sequence of str, path or int

        Returns
        -------
        self
        """
        keys = [read_id(key) for key in as_rows(ids, "ids")]
        check_is_fitted(self)
        if unknown := set(keys) - set(self._storage.ids()):
            raise KeyError(
                f"The index has no id {unknown.pop()!r}, so nothing was removed. See ids_."
            )
        self._writable(restart=False).remove(keys)
        self._removed = {*vars(self).get("_removed", ()), *keys}
        return self

    def search(self, texts: Any, k: int = 10) -> tuple[np.ndarray, np.ndarray]:
        """Find the best images for each text.

        Parameters
        ----------
        texts : sequence of str or Segments
        k : int, default=10
            Fewer are returned only if the index holds fewer.

        Returns
        -------
        ids, scores : ndarray of shape (texts, k)
            Best first.
        """
        check_number("k", k, 1, integer=True)
        check_number("shortlist", self.shortlist, 1, integer=True)
        contents, (comparison, captions) = self._read(), self._queries(texts)
        if not len(contents.ids):
            raise ValueError("The index holds no images. Add some with partial_fit.")
        step = min(_MOST_QUERIES, max(1, _MOST_CELLS // len(contents.wholes)))
        blocks = (comparison.embed(captions[i : i + step]) for i in range(0, len(captions), step))
        ids, scores = zip(*(self._search(comparison, block, k) for block in blocks), strict=True)
        comparison.embedder.warn_of_long_texts()
        return np.concatenate(ids), np.concatenate(scores)

    def rerank(
        self, texts: Any, candidates: Any, k: int | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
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
        comparison, captions = self._queries(texts)
        rows = [
            [read_id(c) for c in as_rows(row, "A row of candidates")]
            for row in as_rows(candidates, "candidates")
        ]
        if len(rows) != len(captions) or len(set(map(len, rows))) > 1:
            raise ValueError("candidates needs one row for each text, and all of one length.")
        contents = self._read() if self.__sklearn_is_fitted__() else None
        known = dict(zip(contents.ids.tolist(), contents.slots, strict=True)) if contents else {}
        ids, slots = (
            np.array(rows, dtype=object),
            np.array([[known.get(c, -1) for c in r] for r in rows]),
        )
        scores, is_new = np.empty(ids.shape, dtype=np.float32), slots < 0
        if is_new.any():
            if unknown := [key for key in ids[is_new] if not is_image(key)]:
                raise KeyError(
                    f"The candidate {unknown[0]!r} is no id of this index and no image's path."
                )
            pairs = make_pairs(ids[is_new], [captions[row] for row in np.nonzero(is_new)[0]])
            scores[is_new] = self._scorer()[0].decision_function(pairs)
        if contents is not None and not is_new.all():
            stored = [row[row >= 0] for row in slots]
            scores[~is_new] = np.concatenate(
                score_stored(contents, comparison, comparison.embed(captions), stored)
            )
            comparison.embedder.warn_of_long_texts()
        return best_first(ids, scores, k or ids.shape[1])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the index to a folder, in place of any index of the same vectors there.

        Parameters
        ----------
        path : path
        """
        check_is_fitted(self)
        settings = self._describe()
        _settings.check_same(self._storage.folder, self._settings, settings)
        target = Storage(Path(path).expanduser().resolve())
        self._create(target, settings)
        if target != self._storage:
            others = self._storage.copy_to(target)
            target.remove(others)
            if unknown := others - vars(self).get("_removed", set()):
                warnings.warn(
                    f"{path} held {len(unknown)} image(s) that this index does not, and now lacks "
                    "them. To add to a shared index, use ImageIndex(path=...).partial_fit.",
                    stacklevel=2,
                )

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
        folder = Path(path).expanduser().resolve()
        settings = _settings.read(folder)
        scorer = _settings.rebuild(folder, settings) if scorer is None else scorer
        self = cls(
            scorer,
            shortlist=settings["shortlist"],
            compress=settings["vectors"].get("compress", True),
        )
        self._storage, self._settings, self.skipped_ = Storage(folder), settings, {}
        self._read()
        _settings.check_same(folder, settings, self._describe())
        return self

    @property
    def ids_(self) -> np.ndarray:
        return self._read().ids

    def _add(self, X: Any, ids: Any, restart: bool, prune: bool = False) -> ImageIndex:
        """Add images. With ``prune``, take out those that have left the folder ``X``."""
        check_option("on_error", self.on_error, ("raise", "skip"))
        check_number("shortlist", self.shortlist, 1, integer=True)
        images, folder, skipped = read_images(X, self.on_error)
        keys = None if ids is None else [read_id(key) for key in as_rows(ids, "ids")]
        if keys is not None and not len(images) == len(keys) == len(set(keys)):
            raise ValueError(
                f"ids has {len(set(keys))} distinct values in {len(keys)} rows, and X has "
                f"{len(images)} images. Give each image an id of its own."
            )
        earlier = self._earlier() if restart else None
        storage, scorer = self._writable(restart), self._scorer()[0]
        first, positions = 0 if restart else storage.given(), set()
        if keys is None:
            keys = [default_id(image, position) for position, image in enumerate(images, first)]
            positions = {key for key in keys if isinstance(key, int)}
        before = (earlier or storage).entries(None if restart or prune else keys)
        wanted: dict[Id, Any] = dict(zip(keys, images, strict=True))
        options = (self.compress, self.on_error, self.n_jobs)
        skipped |= add_images(storage, scorer, wanted, () if restart else positions, *options)

        given, gone = storage.entries(key for key in wanted if key not in skipped), set()
        if restart:
            # A position now stands for another image, so its old one is not kept for it.
            gone = _changes.gone_after_fit(before, given, set(skipped) - positions, folder)
        elif prune and folder:
            gone = _changes.gone_from_folder(before, given, skipped, folder)
        if earlier and (kept := before.keys() - given.keys() - gone):
            earlier.copy_to(storage, only=kept)
        storage.remove(gone)
        # Only now, so that a call that was cut short gives the same positions when it is repeated.
        storage.set_given(first + len(images))
        storage.forget()

        self.skipped_, self.changes_ = skipped, _changes.count_changes(before, given, gone)
        level = logging.WARNING if gone and not prune else logging.INFO
        logger.log(level, "Index: %d added, %d changed, %d removed.", *self.changes_.values())
        new = {key for key in given if key not in before and isinstance(key, str)}
        if new and ids is None and not restart:
            _changes.warn_of_second_names(storage.same_files(), new)
        if skipped:
            warnings.warn(
                f"Skipped {len(skipped)} image(s) or folder(s), which skipped_ lists. "
                f"{next(iter(skipped.values()))}",
                stacklevel=3,
            )
        return self

    def _earlier(self) -> Storage | None:
        """Return the index that a ``fit`` with no path replaces, if it has the same vectors."""
        if self.path is not None or "_storage" not in vars(self):
            return None
        is_same = self._settings["vectors"] == self._describe()["vectors"]
        return self._storage if is_same and self._storage.folder.is_dir() else None

    def _search(self, comparison: Any, queries: Any, k: int) -> tuple[np.ndarray, np.ndarray]:
        contents = self._read()
        chosen = shortlist(contents, queries, max(k, self.shortlist))
        scores = score_stored(contents, comparison, queries, list(contents.slots[chosen]))
        return best_first(contents.ids[chosen], np.array(scores), k)

    def _scorer(self) -> tuple[BaseScorer, Carrier]:
        """Return the scorer at the end of the Pipeline, and the text steps before it."""
        images = [Image.new("RGB", (1, 1))]
        scorer, carrier = final_step(self._estimator, images)
        carrier = carrier if isinstance(carrier, Carrier) else Carrier(carrier)
        if not isinstance(scorer, BaseScorer) or carrier.items is not images:
            raise TypeError(
                "scorer must be a GlobalScorer or a CropSegmentScorer, after text steps only. "
                "Apply any image step before you index."
            )
        if getattr(scorer, "zoom", False) or getattr(scorer, "detector", None) is not None:
            raise ValueError(
                "An index keeps no pixels to zoom on or to show to a detector. Use a scorer with "
                "zoom=False and detector=None."
            )
        stored = vars(self).get("_settings")
        if stored is None and self.path is not None:
            folder = Path(self.path).expanduser()
            stored = _settings.read(folder) if (folder / _settings.SETTINGS).exists() else None
        return _settings.as_stored(scorer, stored), carrier

    @property
    def _estimator(self) -> Any:
        return CropSegmentScorer() if self.scorer is None else self.scorer

    def _describe(self) -> dict[str, Any]:
        check_option("compress", self.compress, (True, False))
        settings = _settings.describe(self._estimator, self._scorer()[0]._open(), self.compress)
        return settings | {"shortlist": int(self.shortlist)}

    def _queries(self, texts: Any) -> tuple[Any, list[Any]]:
        scorer, carrier = self._scorer()
        rows = as_rows(texts, "texts")
        if len(captions := flatten_captions(rows, "texts")) != len(rows):
            raise ValueError("texts holds a list of captions in one row. Give each its own row.")
        if self.__sklearn_is_fitted__():
            _settings.check_same(self._storage.folder, self._settings, self._describe())
        return scorer._open_fitted(), carrier.apply(captions)

    def _read(self) -> Contents:
        check_is_fitted(self)
        return self._storage.contents

    def _writable(self, restart: bool) -> Storage:
        """Return the folder that changes go to. That of ``load`` is copied first."""
        old = None if restart else vars(self).get("_storage")
        settings = self._describe()
        if old is not None:
            _settings.check_same(old.folder, self._settings, settings)
        scratch = vars(self).get("_scratch")
        if self.path is not None:
            storage = Storage(Path(self.path).expanduser().resolve())
        else:
            is_current = scratch and scratch.is_own and scratch.storage == old
            scratch = scratch if scratch and is_current else Scratch()
            storage = scratch.storage
        if self._create(storage, settings) and old is None:
            warnings.warn(
                f"The index in {storage.folder} recorded another scorer, and now records this one. "
                "To keep an index's scorer, use ImageIndex.load(path).set_params(path=path).",
                stacklevel=4,
            )
        if old is not None and old != storage:
            old.copy_to(storage)
        self._storage, self._settings, self._scratch = storage, settings, scratch
        storage.forget()
        return storage

    def _create(self, storage: Storage, settings: dict[str, Any]) -> bool:
        scorer = self._scorer()[0]
        bank = (
            getattr(scorer, "calibration_", None) if getattr(scorer, "calibrate", False) else None
        )
        return storage.create(settings, bank)

    def __sklearn_is_fitted__(self) -> bool:
        return "_storage" in vars(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if state.get("_scratch") and self.path is None:
            self._storage = state["_scratch"].storage
