"""The half of ``ImageIndex`` that decides where its images are stored, and changes them."""

from __future__ import annotations

import logging
import os
import warnings
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from PIL import Image

from .._pickles import MigratingEstimator
from .._validation import check_number, check_option
from ..samples._api import Carrier, ImageError, as_rows, final_step
from ..scoring import CropSegmentScorer
from ..scoring._api import BaseScorer, fitted_arrays, needs_pixels, open_unfitted, preferring
from . import _migration
from ._building import add_images, default_id, read_id, read_images
from ._catalogue import Entry, Id
from ._changes import Update, check_nothing_lost, ids_by_place
from ._files import Disk, path_of, stamp_of
from ._scorers import Fitted, can_rebuild, check_same_scorer, describe_scorer
from ._scratch import Scratch
from ._settings import Settings, check_same_vectors, describe_vectors
from ._storage import Storage

logger = logging.getLogger("structscore")


class BaseIndex(MigratingEstimator):
    """Keeps an index's folder in step with its parameters and its images."""

    scorer: Any
    path: Any
    shortlist: int
    compress: bool
    on_error: str
    n_jobs: int | None
    _storage: Storage

    def _add(self, X: Any, ids: Any, restart: bool, prune: bool = False) -> None:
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
        storage = self._writable(restart, earlier)
        first = 0 if restart else storage.given()
        keys = keys or [default_id(image, place) for place, image in enumerate(images, first)]
        wanted: dict[Id, Any] = dict(zip(keys, images, strict=True))
        unchosen = {key for key in keys if ids is None and path_of(wanted[key]) is None}
        names_files = ids is None and len(unchosen) < len(wanted)
        if restart or prune:
            before = (earlier or storage).entries()
        else:
            before = storage.namesakes(keys) if names_files else storage.entries(keys)
        update = Update(before, folder, skipped, restart)
        wanted = update.name_files(wanted) if names_files else wanted

        scorer = self._scorer(stored := storage.settings())[0]
        options = (self.compress, self.on_error, self.n_jobs)
        writer = Storage(storage.folder, stored["vectors"])
        skipped |= add_images(writer, scorer, wanted, () if restart else unchosen, *options)
        given = storage.entries(key for key in wanted if key not in skipped)
        # A position now stands for another image, so its old one is not kept for it.
        unread = {k: wanted[k] for k in skipped if k in wanted and not _is_position(k, unchosen)}
        gone = update.gone(given, unread) if restart or prune else {}
        if earlier:
            earlier.copy_to(writer, only=before.keys() - given.keys() - gone.keys())
        storage.remove(gone)
        known = {key: before[key] for key in given if key in before}
        changed = {key: old for key, old in known.items() if not old.is_same_image(given[key])}
        self._drop(gone | changed)
        # Only now, so that a call that was cut short gives the same positions when it is repeated.
        storage.set_given(first + len(images))
        if restart or prune:
            self._replace_pooled_regions(storage, wanted)
        storage.tidy()
        storage.update_codes()
        storage.forget()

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

    def _drop(self, images: Mapping[Id, Entry]) -> None:
        """Remember what was taken out on purpose, which ``save`` may take out of a folder too."""
        dropped = {(key, entry.pixels) for key, entry in images.items()}
        self._dropped = dropped.union(vars(self).get("_dropped", ()))

    def _own_ids(self, keys: list[Id], known: Mapping[Id, Any]) -> list[Id]:
        """Return the ids, with each other spelling of a file's path changed to that file's id."""
        if all(key in known or isinstance(key, int) for key in keys):
            return keys
        ids = ids_by_place(self._storage.namesakes(keys), disk := Disk())
        return [k if k in known else ids.get(disk.place(os.path.abspath(str(k))), k) for k in keys]

    def _replace_pooled_regions(self, storage: Storage, images: Mapping[Id, Any]) -> None:
        """Encode each image again if the scorer would choose other regions, and none is lost."""
        stored = storage.settings()
        if not _is_pooled(stored) or _is_pooled(settings := self._describe(None)):
            return
        state = storage.state()
        assert state is not None
        held, scorer = state.entries, self._scorer(None)[0]
        sources = {key: images.get(key, entry.path or str(key)) for key, entry in held.items()}
        lacking = [
            k for k in held if k not in images and not (held[k].stamp and stamp_of(sources[k]))
        ]
        if not lacking:
            logger.warning(
                "Upgrading the index in %s: each image is encoded again.", storage.folder
            )
            with (
                suppress(ImageError),
                storage.drafting(settings, self._fitted, state, True) as draft,
            ):
                add_images(draft, scorer, sources, (), self.compress, "skip", self.n_jobs)
                new = draft.entries()
                if lacking := [
                    k for k in held if k not in new or not held[k].is_same_image(new[k])
                ]:
                    raise ImageError
                draft.remove({key: entry for key, entry in new.items() if key not in held})
                draft.set_given(storage.given())
        if lacking:
            warnings.warn(
                f"The index keeps its pooled regions, because {len(lacking):,} of its images "
                f"cannot be encoded again, such as {lacking[0]!r}. To finish the upgrade, "
                "make them readable or remove them, and run again.",
                stacklevel=4,
            )

    def _save(self, target: Storage, overwrite: bool) -> None:
        source, state = self._storage, target.state()
        settings = self._checked(source, source.settings())
        _migration.check_sample(source, self._scorer(settings)[0])
        if state and not overwrite:
            settings |= {"scorer": self._agreed(target, state.settings)["scorer"]}
        if target == source:
            _migration.migrate(source, settings)
            source.record(settings, self._fitted)
            if source.has_spare_slots():
                source.rewrite(source, settings, self._fitted, source.state())
            source.tidy()
            source.forget()
        else:
            if state and not overwrite:
                dropped = vars(self).get("_dropped", ())
                check_nothing_lost(target.folder, state.entries, source.entries(), dropped)
            target.rewrite(source, settings, self._fitted, state)
        target.update_codes()

    def _writable(self, restart: bool, earlier: Storage | None = None) -> Storage:
        """Return the folder that changes go to. That of ``load`` is copied first."""
        old = None if restart else vars(self).get("_storage")
        scratch = vars(self).get("_scratch")
        if self.path is not None:
            storage = Storage(self._folder(self.path))
        else:
            is_current = scratch and scratch.is_own and scratch.storage == old
            scratch = scratch if scratch and is_current else Scratch()
            storage = scratch.storage
        if old is not None and old != storage:
            self._save(storage, overwrite=False)
        else:
            if old is None and not storage.exists():
                storage.create(
                    self._describe(earlier.settings() if earlier else None), self._fitted
                )
            stored = storage.settings()
            settings = (self._checked if self.path is None else self._agreed)(storage, stored)
            _migration.check_sample(storage, self._scorer(stored)[0])
            _migration.migrate(storage, settings)
            storage.record(settings, self._fitted)
        if old is not None:
            old.forget()
        self._storage, self._scratch = storage, scratch
        storage.forget()
        return storage

    def _folder(self, path: Any) -> Path:
        """Return the index's folder. A relative path keeps the meaning that it first had."""
        name, folder = vars(self).get("_named", (None, None))
        if name != os.fspath(path) or not folder.is_dir():
            self._named = os.fspath(path), Path(path).expanduser().resolve()
        return self._named[1]

    def _earlier(self) -> Storage | None:
        """Return the index that a ``fit`` with no path replaces, if it has the same vectors."""
        if self.path is None and self.__sklearn_is_fitted__():
            with suppress(ValueError, FileNotFoundError):
                settings = self._checked(self._storage, self._storage.settings())
                _migration.check_sample(self._storage, self._scorer(settings)[0])
                return self._storage
        return None

    def _scorer(self, stored: Settings | None) -> tuple[BaseScorer, Carrier]:
        """Return the scorer that reads an index of these settings, and the text steps before it."""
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
        return preferring(scorer, "pooled") if stored and _is_pooled(stored) else scorer, carrier

    @property
    def _estimator(self) -> Any:
        return CropSegmentScorer() if self.scorer is None else self.scorer

    @property
    def _fitted(self) -> Fitted:
        return fitted_arrays(self._scorer(None)[0])

    def _describe(self, stored: Settings | None) -> Settings:
        """Return the settings with which this scorer goes on from ``stored``, or begins anew."""
        check_option("compress", self.compress, (True, False))
        vectors = describe_vectors(open_unfitted(self._scorer(stored)[0]), self.compress)
        own = {"scorer": describe_scorer(self._estimator), "shortlist": int(self.shortlist)}
        return vectors | own

    def _checked(self, storage: Storage, stored: Settings) -> Settings:
        """Return ``_describe(stored)``, if the parameters give the vectors that are stored."""
        settings = self._describe(stored)
        stored = _migration.with_identity(stored, self._scorer(stored)[0])
        check_same_vectors(storage.folder, stored, settings)
        # The first probe stays, so that small changes to a model cannot add up unseen.
        return settings | {"probe": stored["probe"] or settings["probe"]}

    def _agreed(self, storage: Storage, stored: Settings) -> Settings:
        """Return ``_checked``, if recording it loses nothing of the scorer that is recorded."""
        settings, old = self._checked(storage, stored), stored["scorer"]
        check_same_scorer(storage.folder, old, settings["scorer"], storage.fitted(), self._fitted)
        says_more = can_rebuild(old) and not can_rebuild(settings["scorer"])
        return settings | {"scorer": old} if says_more else settings

    def __sklearn_is_fitted__(self) -> bool:
        return "_storage" in vars(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if state.get("_scratch") and self.path is None:
            self._storage = state["_scratch"].storage


def _is_pooled(settings: Settings) -> bool:
    return bool(settings["vectors"].get("regions") == "pooled")


def _is_position(key: Id, unchosen: set[Id]) -> bool:
    return isinstance(key, int) and key in unchosen
