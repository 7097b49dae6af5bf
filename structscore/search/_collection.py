"""The images of an index: adding, removing, saving and loading them."""

from __future__ import annotations

import logging
import os
import warnings
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np
from PIL import Image
from sklearn.utils.validation import check_is_fitted

from .._pickles import MigratingEstimator
from .._validation import check_number, check_option
from ..samples._api import Carrier, final_step
from ..scoring import CropSegmentScorer
from ..scoring._api import BaseScorer
from ._arguments import default_id, read_ids, read_images
from ._building import Builder
from ._catalogue import Entry, Id
from ._changes import Update, check_nothing_lost, ids_by_file
from ._contents import Contents
from ._files import Disk, path_of
from ._migration import encode_again, open_storage, upgrade, with_identity, with_paths
from ._scratch import Scratch
from ._settings import Fitted, Settings, check_same_vectors, describe, merge_scorers
from ._storage import Storage

Self = TypeVar("Self", bound="ImageCollection")

logger = logging.getLogger("structscore")


class ImageCollection(MigratingEstimator):
    """The base of `ImageIndex`, which keeps a folder in step with the images that it is given."""

    _storage: Storage
    _dropped: frozenset[tuple[Id, str]] = frozenset()

    def __init__(
        self,
        scorer: Any = None,
        *,
        path: str | os.PathLike[str] | None = None,
        shortlist: int | None = None,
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

    def fit(self: Self, X: Any, y: Any = None, *, ids: Any = None) -> Self:
        """Make the index hold these images and no others. With `path`, known ones are not encoded.

        Images that could not be looked for stay: those that are skipped, and those of a subfolder
        that is now empty, as an unmounted drive is.

        Parameters
        ----------
        X : sequence of images, or a folder
            The images. A folder is searched with all its subfolders.
        y : None
            Ignored.
        ids : sequence of str or int, optional
            By default an image's id is its path as it is given, or else its position. A relative
            path that is already another file's id is made absolute.

        Returns
        -------
        self
        """
        state = dict(vars(self))  # This also keeps the earlier temporary folder until the end.
        try:
            self._add(X, ids, replace=True)
        except BaseException:
            if self.path is None and "_storage" in state:
                self.__dict__.update(state)
            raise
        return self

    def partial_fit(self: Self, X: Any, y: Any = None, *, ids: Any = None) -> Self:
        """Add images, and update those whose id is known.

        If the index already has a file under another spelling of its path, it keeps that id.

        Parameters
        ----------
        X : sequence of images, or a folder
            The images. A folder is searched with all its subfolders.
        y : None
            Ignored.
        ids : sequence of str or int, optional
            By default an image's id is its path, or else its position. Positions continue from
            the previous call.

        Returns
        -------
        self
        """
        self._add(X, ids)
        return self

    def remove(self: Self, ids: Any) -> Self:
        """Take images out. ``save`` frees their space.

        Parameters
        ----------
        ids : sequence of str, path or int
            The ids of the images to remove.

        Returns
        -------
        self
        """
        keys = read_ids(ids, "ids")
        check_is_fitted(self)
        keys = self._stored_ids(keys, self._storage.entries(keys))
        found = self._storage.entries(keys)
        if unknown := set(keys) - found.keys():
            raise KeyError(
                f"The index has no id {unknown.pop()!r}, so nothing was removed. See ids_."
            )
        self._writable(replace=False).remove(found)
        self._note_removed(found)
        return self

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the index to a folder, whole or not at all.

        The space of removed images is freed, also when the folder is the index's own.

        Parameters
        ----------
        path : path
            The folder to write to.
        overwrite : bool, default=False
            Replace any index there. By default it is an error if that one records another scorer,
            or holds images that this one lacks and has not itself taken out.
        """
        check_is_fitted(self)
        check_option("overwrite", overwrite, (True, False))
        if (target := open_storage(path)).folder == self._storage.folder:
            self._record_scorer(self._storage, overwrite)
            self._storage.compact()
            self._storage.finish()
        else:
            self._copy_to(target, overwrite)

    @classmethod
    def load(cls: type[Self], path: str | os.PathLike[str], scorer: Any = None) -> Self:
        """Open a saved index. The folder does not change until you ``save`` to it.

        Parameters
        ----------
        path : path
            The index's folder.
        scorer : scorer or Pipeline, optional
            In place of the recorded one, with the same model and crop settings. It is needed
            if that had an encoder, a parser or a step of your own.

        Returns
        -------
        ImageIndex
        """
        storage = open_storage(path)
        settings = storage.contents.settings
        scorer = storage.recorded_scorer() if scorer is None else scorer
        compress = settings["vectors"].get("compress", True)
        self = cls(scorer, shortlist=settings["shortlist"], compress=compress)
        self._storage, self._named, self.skipped_ = storage, (os.fspath(path), storage.folder), {}
        self._check_vectors(storage, settings)
        return self

    @staticmethod
    def _recorded_scorer(path: str) -> Any:
        """Return the scorer of the index in a folder, without opening its model; or None."""
        return storage.recorded_scorer() if (storage := open_storage(path)).exists() else None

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
        # Earlier releases pickled the temporary folder apart from the storage.
        if (scratch := self.__dict__.pop("_scratch", None)) and self.path is None:
            self._storage = scratch
        elif "_storage" in state and not isinstance(self._storage, Scratch):
            self._storage = open_storage(self._storage.folder)

    # Reading the images

    def _stored_ids(self, keys: list[Id], known: Mapping[Id, Any]) -> list[Id]:
        """Return the ids, with any other path that leads to an indexed file changed to its id."""
        if all(key in known or isinstance(key, int) for key in keys):
            return keys
        disk = Disk()
        ids = ids_by_file(self._storage.entries_named_like(keys), disk)
        return [
            k if k in known else ids.get(disk.file_key(os.path.abspath(str(k))), k) for k in keys
        ]

    def _paths(self, ids: list[Id]) -> list[str | None]:
        entries = self._storage.entries(ids)
        return [entries[key].path if key in entries else None for key in ids]

    def _files(self, ids: list[Id]) -> list[str]:
        """Return the path of each id. Where none was recorded, that is the id itself."""
        return [path or str(key) for key, path in zip(ids, self._paths(ids), strict=True)]

    def _read(self) -> Contents:
        check_is_fitted(self)
        return self._storage.contents

    # Changing the images

    def _add(self, X: Any, ids: Any = None, replace: bool = False, prune: bool = False) -> None:
        """Add images.

        ``replace`` takes out all others. ``prune`` takes out those that have left the folder ``X``.
        """
        check_option("on_error", self.on_error, ("raise", "skip"))
        images, folder, skipped = read_images(X, self.on_error)
        keys = None if ids is None else read_ids(ids, "ids")
        if keys is not None and not len(images) == len(keys) == len(set(keys)):
            raise ValueError(
                f"ids has {len(set(keys))} distinct values in {len(keys)} rows, and X has "
                f"{len(images)} images. Give each image an id of its own."
            )

        # Open the folder, and give each image its id.
        earlier = self._replaced() if replace else None
        storage = self._writable(replace, earlier)
        first = 0 if replace else storage.next_position()
        keys = keys or [default_id(image, place) for place, image in enumerate(images, first)]
        wanted: dict[Id, Any] = dict(zip(keys, images, strict=True))
        # Another call may give the same position, or name within an archive, to another image.
        ambiguous = {key for key in keys if ids is None and path_of(wanted[key]) is None}
        has_paths = ids is None and len(ambiguous) < len(wanted)
        if replace or prune:
            before = (earlier or storage).entries()
        else:
            before = storage.entries_named_like(keys) if has_paths else storage.entries(keys)
        update = Update(with_paths(before, images, replace), folder, skipped, replace)
        wanted = update.name_files(wanted) if has_paths else wanted

        # Encode and enter the images.
        stored = storage.settings()
        writer = Storage(storage.folder, stored["vectors"])
        Builder(
            writer,
            self._scorer(stored),
            self.compress,
            self.on_error,
            self.n_jobs,
            rank=(earlier or storage).rank(),
            protected=() if replace else ambiguous,
            skipped=skipped,
        ).add(wanted)

        # Take out those that are gone.
        given = storage.entries(key for key in wanted if key not in skipped)
        # A skipped image keeps its old entry, unless its id is a position, which may have shifted.
        unread = {
            key: wanted[key]
            for key in skipped
            if key in wanted and not (isinstance(key, int) and key in ambiguous)
        }
        gone = update.gone(given, unread) if replace or prune else {}
        if earlier:
            earlier.copy_to(writer, only=before.keys() - given.keys() - gone.keys())
        storage.remove(gone)
        known = {key: before[key] for key in given if key in before}
        changed = {key: old for key, old in known.items() if not old.is_same_image(given[key])}
        self._note_removed(gone | changed)
        # This comes last, so that an interrupted call gives the same positions when it is repeated.
        storage.set_next_position(first + len(images))
        if (replace or prune) and _is_pooled(stored) and not _is_pooled(self._describe(None)):
            builder = Builder(storage, self._scorer(None), self.compress, "skip", self.n_jobs)
            encode_again(builder, self._describe(None), wanted)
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

    def _note_removed(self, images: Mapping[Id, Entry]) -> None:
        """Remember what was taken out on purpose, which ``save`` may take out of a folder too."""
        self._dropped = self._dropped | {(key, entry.pixels) for key, entry in images.items()}

    # The folder

    def _writable(self, replace: bool, earlier: Storage | None = None) -> Storage:
        """Return the storage that changes go to: that of ``path``, or else a temporary one.

        An index that is held elsewhere, as after ``load``, is copied there first.
        """
        old = None if replace else vars(self).get("_storage")
        if self.path is not None:
            storage = self._named_storage(self.path)
        else:
            storage = old if isinstance(old, Scratch) and old.process == os.getpid() else Scratch()
        if old is None and not storage.exists():
            storage.create(self._describe(earlier.settings() if earlier else None), self._fitted)
        if old is None or old.folder == storage.folder:
            self._record_scorer(storage, overwrite=self.path is None)
        else:
            self._copy_to(storage, overwrite=False)
        if old is not None:
            old.refresh()
        self._storage = storage
        return storage

    def _named_storage(self, path: Any) -> Storage:
        """Open the folder of ``path``. A relative path keeps the meaning that it first had."""
        name, folder = vars(self).get("_named", (None, None))
        storage = open_storage(folder if name == os.fspath(path) and folder.is_dir() else path)
        self._named = os.fspath(path), storage.folder
        return storage

    def _replaced(self) -> Storage | None:
        """Return the index that a ``fit`` with no path replaces, if it has the same vectors."""
        if self.path is None and self.__sklearn_is_fitted__():
            with suppress(ValueError, FileNotFoundError):
                self._check_vectors(self._storage, self._storage.settings(), to_write=True)
                return self._storage
        return None

    def _record_scorer(self, storage: Storage, overwrite: bool) -> None:
        """Bring a folder to the current format, and record this index's scorer in it."""
        settings = self._check_vectors(storage, storage.settings(), to_write=True)
        if not overwrite:
            settings["scorer"] = self._check_scorer(storage, settings["scorer"])
        upgrade(storage, settings)
        storage.record(settings, self._fitted)

    def _copy_to(self, target: Storage, overwrite: bool) -> None:
        state = target.state()
        settings = self._check_vectors(self._storage, self._storage.settings(), to_write=True)
        if state and not overwrite:
            self._check_vectors(target, state.settings)
            settings["scorer"] = self._check_scorer(target, settings["scorer"])
            check_nothing_lost(target.folder, state.entries, self._storage.entries(), self._dropped)
        target.rewrite(self._storage, settings, self._fitted, state)
        target.finish()

    # The scorer, and what a folder records of it

    @property
    def _estimator(self) -> Any:
        return CropSegmentScorer() if self.scorer is None else self.scorer

    @property
    def _fitted(self) -> Fitted:
        return self._scorer(None)._fitted_arrays()

    def _final_step(self) -> tuple[BaseScorer, Carrier]:
        """Return the scorer, and the text steps before it."""
        images = [Image.new("RGB", (1, 1))]
        scorer, carrier = final_step(self._estimator, images)
        carrier = carrier if isinstance(carrier, Carrier) else Carrier(carrier)
        if not isinstance(scorer, BaseScorer) or carrier.items is not images:
            raise TypeError(
                "scorer must be a GlobalScorer or a CropSegmentScorer, after text steps only. "
                "Apply any image step before you index."
            )
        if scorer._needs_pixels():
            raise ValueError(
                "An index keeps no pixels to show to a detector or a judge. Use a scorer with "
                "detector=None and judge=None."
            )
        return scorer, carrier

    def _scorer(self, stored: Settings | None) -> BaseScorer:
        """Return the scorer that reads an index of these settings."""
        scorer = self._final_step()[0]
        return scorer._preferring("pooled") if stored and _is_pooled(stored) else scorer

    def _checked_shortlist(self) -> int | None:
        if self.shortlist is not None:
            check_number("shortlist", self.shortlist, 1, integer=True)
        return self.shortlist and int(self.shortlist)

    def _describe(self, stored: Settings | None) -> Settings:
        """Return the settings with which this index goes on from ``stored``, or begins anew."""
        check_option("compress", self.compress, (True, False))
        comparison = self._scorer(stored)._open()
        return describe(self._estimator, comparison, self.compress, self._checked_shortlist())

    def _check_vectors(
        self, storage: Storage, stored: Settings, to_write: bool = False
    ) -> Settings:
        """Return ``_describe(stored)``, if the parameters give the vectors that are stored."""
        settings = self._describe(stored)
        stored = with_identity(storage, stored, self._scorer(stored), to_write)
        check_same_vectors(storage.folder, stored, settings)
        # The first probe stays, so that small changes to a model cannot add up unseen.
        return settings | {"probe": stored["probe"] or settings["probe"]}

    def _check_scorer(self, storage: Storage, new: list[Any]) -> list[Any]:
        return merge_scorers(
            storage.folder, storage.settings()["scorer"], new, storage.fitted(), self._fitted
        )


def _is_pooled(settings: Settings) -> bool:
    return bool(settings["vectors"].get("regions") == "pooled")
