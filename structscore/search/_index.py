"""``ImageIndex``."""

from __future__ import annotations

import copy
import logging
import math
import os
import warnings
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from sklearn.utils.validation import check_is_fitted

from .._pickles import MigratingEstimator
from .._validation import check_number, check_option
from ..samples import make_pairs
from ..samples._api import Carrier, ImageError, as_rows, final_step, is_image
from ..scoring import CropSegmentScorer
from ..scoring._api import (
    BaseScorer,
    fitted_arrays,
    needs_pixels,
    open_fitted,
    open_unfitted,
    preferring,
)
from . import _migration, _ranking, _settings
from ._arguments import default_id, read_among, read_ids, read_images, read_pictures, read_texts
from ._building import Builder
from ._catalogue import Entry, Id
from ._changes import Update, check_nothing_lost, ids_by_place
from ._contents import Contents
from ._files import Disk, path_of, stamp_of
from ._ranking import Results
from ._scratch import Scratch
from ._settings import Fitted, Settings
from ._storage import Storage

_MOST_QUERIES = 1024  # In memory at once.
_MORE_JUDGED = 10  # A judge takes seconds for each image, so it sees only these beyond ``k``.

logger = logging.getLogger("structscore")


class ImageIndex(MigratingEstimator):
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

    Examples
    --------
    >>> from sklearn.datasets import load_sample_images
    >>> index = ImageIndex().fit(load_sample_images().images, ids=["temple", "flower"])
    >>> ids, scores = index.search("an orange flower", k=1)
    >>> ids.tolist()
    ['flower']
    """

    _storage: Storage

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
        keys = read_ids(ids, "ids")
        check_is_fitted(self)
        keys = self._own_ids(keys, self._storage.entries(keys))
        found = self._storage.entries(keys)
        if unknown := set(keys) - found.keys():
            raise KeyError(
                f"The index has no id {unknown.pop()!r}, so nothing was removed. See ids_."
            )
        self._writable(restart=False).remove(found)
        self._note_dropped(found)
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
        check_number("min_probability", least := min_probability or 0, 0, 1)
        rows, is_single = read_texts(texts)
        positions = self._check_search(k, among, min_score, distinct)
        scorer, captions = self._searching_scorer(), self._split()[1].apply(rows)
        comparison, storage = open_fitted(scorer), self._storage
        needs_verdicts = min_probability is not None or return_probability
        if (needs_verdicts or judge is not None) and comparison.regions is None:
            raise ValueError(
                "An index of a GlobalScorer has no probabilities, and takes no judge. Use "
                "min_score, or index with a CropSegmentScorer."
            )
        options, blocks = (k, max(k, self.shortlist), positions, distinct), []
        for start in range(0, len(captions), _MOST_QUERIES):
            queries = comparison.embed(captions[start : start + _MOST_QUERIES])
            blocks.append(_ranking.rank_texts(storage, comparison, queries, *options))
        comparison.embeddings.warn_of_long_texts()
        found = tuple(map(np.concatenate, zip(*blocks, strict=True)))
        if judge is not None:
            ids = _ranking.top(k + _MORE_JUDGED, found)[0]
            comparison = open_fitted(copy.copy(scorer).set_params(judge=judge))
            found = _ranking.judged(
                storage, comparison, captions, ids, least if needs_verdicts else None
            )
        elif needs_verdicts:
            found = _ranking.stored_probabilities(
                storage.contents, comparison, captions, found, k, least
            )
        found = _ranking.top(k, found, min_score)[: 3 if return_probability else 2]
        return tuple(rows[0] for rows in found) if is_single else found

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
        positions = self._check_search(k, among, min_score, distinct)
        pictures, is_single = read_pictures(images)
        vectors = open_unfitted(self._searching_scorer()).embeddings.images(pictures)
        score = partial(_ranking.score_wholes, self._read(), vectors)
        found = _ranking.rank(
            self._storage, list(vectors[:, None]), score, k, k, positions, distinct
        )
        found = _ranking.top(k, found, min_score)
        return tuple(rows[0] for rows in found) if is_single else found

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
        captions = self._split()[1].apply(read_texts(as_rows(texts, "texts"))[0])
        scorer = self._searching_scorer()
        rows = [read_ids(row, "A row of candidates") for row in as_rows(candidates, "candidates")]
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
            scores[is_new] = scorer.decision_function(pairs)
        if contents is not None and not is_new.all():
            comparison = open_fitted(scorer)
            slots = [contents.slots[row[row >= 0]] for row in positions]
            stored = _ranking.score_stored(contents, comparison, comparison.embed(captions), slots)
            scores[~is_new] = np.concatenate(stored)
            comparison.embeddings.warn_of_long_texts()
        return _ranking.best_first(k, ids, scores)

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
        if (target := storage_at(path)) == self._storage:
            self._record_scorer(self._storage, overwrite)
            self._storage.compact()
            self._storage.finish()
        else:
            self._copy_to(target, overwrite)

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
        storage = storage_at(path)
        settings = storage.contents.settings
        if scorer is None:
            scorer = _settings.rebuild_scorer(storage.folder, settings, storage.fitted())
        compress = settings["vectors"].get("compress", True)
        self = cls(scorer, shortlist=settings["shortlist"], compress=compress)
        self._storage, self._named, self.skipped_ = storage, (os.fspath(path), storage.folder), {}
        self._check_vectors(storage, settings)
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

    def __sklearn_is_fitted__(self) -> bool:
        return "_storage" in vars(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if state.get("_scratch") and self.path is None:
            self._storage = state["_scratch"].storage

    # Reading the images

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

    def _own_ids(self, keys: list[Id], known: Mapping[Id, Any]) -> list[Id]:
        """Return the ids, with each other spelling of a file's path changed to that file's id."""
        if all(key in known or isinstance(key, int) for key in keys):
            return keys
        disk = Disk()
        ids = ids_by_place(self._storage.namesakes(keys), disk)
        return [k if k in known else ids.get(disk.place(os.path.abspath(str(k))), k) for k in keys]

    def _paths(self, ids: list[Id]) -> list[str | None]:
        entries = self._storage.entries(ids)
        return [entries[key].path if key in entries else None for key in ids]

    def _read(self) -> Contents:
        check_is_fitted(self)
        return self._storage.contents

    # Changing the images

    def _add(self, X: Any, ids: Any, restart: bool, prune: bool = False) -> None:
        """Add images. ``restart`` takes out all others, and ``prune`` those that left ``X``."""
        check_option("on_error", self.on_error, ("raise", "skip"))
        check_number("shortlist", self.shortlist, 1, integer=True)
        images, folder, skipped = read_images(X, self.on_error)
        keys = None if ids is None else read_ids(ids, "ids")
        if keys is not None and not len(images) == len(keys) == len(set(keys)):
            raise ValueError(
                f"ids has {len(set(keys))} distinct values in {len(keys)} rows, and X has "
                f"{len(images)} images. Give each image an id of its own."
            )
        earlier = self._earlier() if restart else None
        storage = self._writable(restart, earlier)
        first = 0 if restart else storage.next_position()
        keys = keys or [default_id(image, place) for place, image in enumerate(images, first)]
        wanted: dict[Id, Any] = dict(zip(keys, images, strict=True))
        # Positions, and names within an archive, which another call may give to other images.
        generic = {key for key in keys if ids is None and path_of(wanted[key]) is None}
        has_paths = ids is None and len(generic) < len(wanted)
        if restart or prune:
            before = (earlier or storage).entries()
        else:
            before = storage.namesakes(keys) if has_paths else storage.entries(keys)
        update = Update(before, folder, skipped, restart)
        wanted = update.name_files(wanted) if has_paths else wanted

        stored = storage.settings()
        writer = Storage(storage.folder, stored["vectors"])
        options = self.compress, self.on_error, self.n_jobs, () if restart else generic, skipped
        Builder(writer, self._scorer(stored), *options).add(wanted)
        given = storage.entries(key for key in wanted if key not in skipped)
        # A position now stands for another image, so its old one is not kept for it.
        unread = {
            key: wanted[key]
            for key in skipped
            if key in wanted and not (isinstance(key, int) and key in generic)
        }
        gone = update.gone(given, unread) if restart or prune else {}
        if earlier:
            earlier.copy_to(writer, only=before.keys() - given.keys() - gone.keys())
        storage.remove(gone)
        known = {key: before[key] for key in given if key in before}
        changed = {key: old for key, old in known.items() if not old.is_same_image(given[key])}
        self._note_dropped(gone | changed)
        # Only now, so that a call that was cut short gives the same positions when it is repeated.
        storage.set_next_position(first + len(images))
        if (restart or prune) and _is_pooled(stored) and not _is_pooled(self._describe(None)):
            self._replace_pooled_regions(storage, wanted)
        storage.finish()

        self.skipped_ = skipped
        counts = len(given) - len(known), len(changed), len(gone)
        self.changes_ = dict(zip(("added", "changed", "removed"), counts, strict=True))
        level = logging.WARNING if gone and not prune else logging.INFO
        logger.log(level, "Index: %d added, %d changed, %d removed.", *counts)
        if skipped:
            warnings.warn(
                f"Skipped {len(skipped)} image(s) or folder(s), which skipped_ lists. "
                f"{next(iter(skipped.values()))}",
                stacklevel=3,
            )

    def _note_dropped(self, images: Mapping[Id, Entry]) -> None:
        """Remember what was taken out on purpose, which ``save`` may take out of a folder too."""
        dropped = {(key, entry.pixels) for key, entry in images.items()}
        self._dropped = dropped.union(vars(self).get("_dropped", ()))

    def _replace_pooled_regions(self, storage: Storage, images: Mapping[Id, Any]) -> None:
        """Encode each image again, with the regions that the scorer chooses, if none is lost."""
        state = storage.state()
        assert state is not None
        held = state.entries
        sources = {key: images.get(key, entry.path or str(key)) for key, entry in held.items()}
        lost = [k for k in held if k not in images and not (held[k].stamp and stamp_of(sources[k]))]
        if not lost:
            logger.warning("Upgrading %s: each image is encoded again.", storage.folder)
            drafting = storage.drafting(self._describe(None), self._fitted, state, resume=True)
            with suppress(ImageError), drafting as draft:
                Builder(draft, self._scorer(None), self.compress, "skip", self.n_jobs).add(sources)
                new = draft.entries()
                if lost := [k for k in held if k not in new or not held[k].is_same_image(new[k])]:
                    raise ImageError  # The draft is kept for the next call.
                draft.remove({key: entry for key, entry in new.items() if key not in held})
                draft.set_next_position(storage.next_position())
        if lost:
            warnings.warn(
                f"The index keeps its pooled regions, because {len(lost):,} of its images "
                f"cannot be encoded again, such as {lost[0]!r}. To finish the upgrade, "
                "make them readable or remove them, and run again.",
                stacklevel=4,
            )

    # The folder

    def _writable(self, restart: bool, earlier: Storage | None = None) -> Storage:
        """Return the folder that changes go to. That of ``load`` is copied first."""
        old = None if restart else vars(self).get("_storage")
        scratch = vars(self).get("_scratch")
        if self.path is not None:
            storage = Storage(self._folder(self.path))
        else:
            if not (scratch and scratch.is_own and scratch.storage == old):
                scratch = Scratch()
            storage = scratch.storage
        if old is None and not storage.exists():
            storage.create(self._describe(earlier.settings() if earlier else None), self._fitted)
        if old is None or old == storage:
            self._record_scorer(storage, overwrite=self.path is None)
        else:
            self._copy_to(storage, overwrite=False)
        if old is not None:
            old.refresh()
        self._storage, self._scratch = storage, scratch
        return storage

    def _folder(self, path: Any) -> Path:
        """Return the index's folder. A relative path keeps the meaning that it first had."""
        name, folder = vars(self).get("_named", (None, None))
        if name != os.fspath(path) or not folder.is_dir():
            self._named = os.fspath(path), storage_at(path).folder
        return self._named[1]

    def _earlier(self) -> Storage | None:
        """Return the index that a ``fit`` with no path replaces, if it has the same vectors."""
        if self.path is None and self.__sklearn_is_fitted__():
            with suppress(ValueError, FileNotFoundError):
                self._settings_to_write(self._storage)
                return self._storage
        return None

    def _record_scorer(self, storage: Storage, overwrite: bool) -> None:
        """Bring a folder to today's format, and record this index's scorer in it."""
        settings = self._settings_to_write(storage)
        if not overwrite:
            settings["scorer"] = self._check_scorer(storage, settings["scorer"])
        _migration.migrate(storage, settings)
        storage.record(settings, self._fitted)

    def _copy_to(self, target: Storage, overwrite: bool) -> None:
        state, settings = target.state(), self._settings_to_write(self._storage)
        if state and not overwrite:
            self._check_vectors(target, state.settings)
            settings["scorer"] = self._check_scorer(target, settings["scorer"])
            dropped = vars(self).get("_dropped", ())
            check_nothing_lost(target.folder, state.entries, self._storage.entries(), dropped)
        target.rewrite(self._storage, settings, self._fitted, state)
        target.finish()

    # The scorer, and what a folder records of it

    @property
    def _estimator(self) -> Any:
        return CropSegmentScorer() if self.scorer is None else self.scorer

    @property
    def _fitted(self) -> Fitted:
        return fitted_arrays(self._scorer(None))

    def _split(self) -> tuple[BaseScorer, Carrier]:
        """Return the scorer, and the text steps before it."""
        images = [Image.new("RGB", (1, 1))]
        scorer, carrier = final_step(self._estimator, images)
        carrier = carrier if isinstance(carrier, Carrier) else Carrier(carrier)
        if not isinstance(scorer, BaseScorer) or carrier.items is not images:
            raise TypeError(
                "scorer must be a GlobalScorer or a CropSegmentScorer, after text steps only. "
                "Apply any image step before you index."
            )
        if needs_pixels(scorer):
            raise ValueError(
                "An index keeps no pixels to zoom on or to show to a detector. Use a scorer with "
                "zoom=False and detector=None."
            )
        return scorer, carrier

    def _scorer(self, stored: Settings | None) -> BaseScorer:
        """Return the scorer that reads an index of these settings."""
        scorer = self._split()[0]
        return preferring(scorer, "pooled") if stored and _is_pooled(stored) else scorer

    def _searching_scorer(self) -> BaseScorer:
        """Return the scorer, if it still gives the vectors that are stored."""
        if not self.__sklearn_is_fitted__():
            return self._scorer(None)
        return self._scorer(self._check_vectors(self._storage, self._read().settings))

    def _describe(self, stored: Settings | None) -> Settings:
        """Return the settings with which this index goes on from ``stored``, or begins anew."""
        check_option("compress", self.compress, (True, False))
        vectors = _settings.describe_vectors(open_unfitted(self._scorer(stored)), self.compress)
        scorer = _settings.describe_scorer(self._estimator)
        return vectors | {"scorer": scorer, "shortlist": int(self.shortlist)}

    def _check_vectors(self, storage: Storage, stored: Settings) -> Settings:
        """Return ``_describe(stored)``, if the parameters give the vectors that are stored."""
        settings = self._describe(stored)
        stored = _migration.with_identity(stored, self._scorer(stored))
        _settings.check_same_vectors(storage.folder, stored, settings)
        # The first probe stays, so that small changes to a model cannot add up unseen.
        return settings | {"probe": stored["probe"] or settings["probe"]}

    def _settings_to_write(self, storage: Storage) -> Settings:
        """Return ``_check_vectors``, once an index of an earlier format has passed its sample."""
        settings = self._check_vectors(storage, storage.settings())
        _migration.check_sample(storage, self._scorer(settings))
        return settings

    def _check_scorer(self, storage: Storage, new: list[Any]) -> list[Any]:
        """Return the fuller of a folder's record of its scorer and this one, if they agree."""
        old = storage.settings()["scorer"]
        _settings.check_same_scorer(storage.folder, old, new, storage.fitted(), self._fitted)
        return old if _settings.can_rebuild(old) and not _settings.can_rebuild(new) else new


def storage_at(path: str | os.PathLike[str]) -> Storage:
    """Return the storage of a folder as a user names it."""
    return Storage(Path(path).expanduser().resolve())


def _is_pooled(settings: Settings) -> bool:
    return bool(settings["vectors"].get("regions") == "pooled")
