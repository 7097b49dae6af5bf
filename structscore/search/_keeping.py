"""The half of ``ImageIndex`` that decides where its images are stored, and changes them."""

from __future__ import annotations

import logging
import os
import warnings
from pathlib import Path
from typing import Any

from PIL import Image
from sklearn.base import BaseEstimator

from .._validation import check_number, check_option
from ..samples._api import Carrier, as_rows, final_step
from ..scoring import CropSegmentScorer
from ..scoring._api import BaseScorer, Calibration, bank_of, needs_pixels, open_unfitted
from . import _changes, _settings
from ._building import add_images, default_id, read_id, read_images
from ._contents import Id
from ._drafts import drafting, rewrite, sweep
from ._scratch import Scratch
from ._storage import Storage

Settings = dict[str, Any]

logger = logging.getLogger("structscore")


class BaseIndex(BaseEstimator):
    """Keeps an index's folder in step with its parameters and its images."""

    scorer: Any
    path: Any
    shortlist: int
    compress: bool
    on_error: str
    n_jobs: int | None
    _storage: Storage
    _settings: Settings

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
        first, positions = 0 if restart else storage.given(), set()
        if keys is None:
            keys = [default_id(image, position) for position, image in enumerate(images, first)]
            positions = {key for key in keys if isinstance(key, int)}
        before = (earlier or storage).entries(None if restart or prune else keys)
        wanted: dict[Id, Any] = dict(zip(keys, images, strict=True))
        options = (self.compress, self.on_error, self.n_jobs)

        def fill(target: Storage, stored: Settings | None) -> tuple[dict[Id, str], Any, set[Id]]:
            """Encode the images, and return those skipped, those read and those that are gone."""
            scorer, fixed = self._scorer(stored)[0], () if restart else positions
            unread = skipped | add_images(target, scorer, wanted, fixed, *options)
            given, gone = target.entries(key for key in wanted if key not in unread), set()
            if restart:
                # A position now stands for another image, so its old one is not kept for it.
                gone = _changes.gone_after_fit(before, given, set(unread) - positions, folder)
            elif prune and folder:
                gone = _changes.gone_from_folder(before, given, unread, folder)
            return unread, given, gone

        upgrades = restart or prune
        outcome = self._encode_anew(storage, before, fill) if upgrades else None
        skipped, given, gone = outcome or fill(storage, self._settings)
        if earlier and (kept := before.keys() - given.keys() - gone) and not outcome:
            earlier.copy_to(storage, only=kept)
        storage.remove(gone)
        # Only now, so that a call that was cut short gives the same positions when it is repeated.
        storage.set_given(first + len(images))
        if upgrades and self._settings["version"] == 1 and not self._has_better_regions():
            rewrite(storage, storage, self._settings, self._calibration())
        self._settings = storage.settings()
        sweep(storage)
        storage.update_codes()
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

    def _has_better_regions(self) -> bool:
        """Tell whether a new index of this scorer would hold other regions than this one."""
        return self._describe(None)["vectors"] != self._settings["vectors"]

    def _encode_anew(self, storage: Storage, before: _changes.Entries, fill: Any) -> Any:
        """Replace pooled regions by the scorer's own choice, if no image is lost by that."""
        if not self._has_better_regions():
            return None
        logger.warning("Upgrading the index in %s, which encodes each image again.", storage.folder)
        with drafting(storage, self._describe(None), self._calibration()) as draft:
            expected = storage.entries()
            skipped, given, gone = fill(draft, None)
            kept = before.keys() - given.keys() - gone
            paths = (key for key in before if key in kept and before[key].stamp)
            files: dict[Id, Any] = {key: key for key in paths if os.path.isfile(str(key))}
            add_images(draft, self._scorer(None)[0], files, (), self.compress, "skip", self.n_jobs)
            if lacking := list(kept - draft.entries(kept).keys()):
                warnings.warn(
                    f"The index keeps its pooled regions, because {len(lacking):,} of its images "
                    f"cannot be encoded again, such as {lacking[0]!r}. To finish the upgrade, "
                    "make them readable or remove them, and run again.",
                    stacklevel=4,
                )
                return None
            draft.remove(set(draft.ids()) - given.keys() - kept)
            draft.set_given(storage.given())
            storage.adopt(draft, expected)
            self._settings = storage.settings()
        return skipped, given, gone

    def _save(self, folder: Path) -> None:
        settings, bank, target = self._checked_settings(), self._calibration(), Storage(folder)
        if target.exists() and self._outdates(target.settings(), settings):
            others = set(target.ids()) - set(self._storage.ids())
            rewrite(target, self._storage, settings, bank)
        else:
            target.create(settings, bank)
            others = self._storage.copy_to(target) if target != self._storage else set()
            target.remove(others)
            if target.settings()["version"] > 1 and target.has_spare_slots():
                rewrite(target, target, settings, bank)
        sweep(target)
        target.update_codes()
        if target == self._storage:
            self._storage.forget()
        if unknown := others - vars(self).get("_removed", set()):
            warnings.warn(
                f"{folder} held {len(unknown)} image(s) that this index does not, and now lacks "
                "them. To add to a shared index, use ImageIndex(path=...).partial_fit.",
                stacklevel=3,
            )

    def _outdates(self, stored: Settings, settings: Settings) -> bool:
        """Tell whether this index is an upgrade of one with the ``stored`` settings."""
        if self._describe(stored)["vectors"] != stored["vectors"]:
            return False
        return settings["version"] > stored["version"] or settings["vectors"] != stored["vectors"]

    def _earlier(self) -> Storage | None:
        """Return the index that a ``fit`` with no path replaces, if it has the same vectors."""
        if self.path is not None or "_storage" not in vars(self):
            return None
        is_same = self._settings["vectors"] == self._describe(self._settings)["vectors"]
        return self._storage if is_same and self._storage.folder.is_dir() else None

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
        return _settings.as_stored(scorer, stored), carrier

    @property
    def _estimator(self) -> Any:
        return CropSegmentScorer() if self.scorer is None else self.scorer

    def _describe(self, stored: Settings | None) -> Settings:
        """Return the settings with which this scorer goes on from ``stored``, or begins anew."""
        check_option("compress", self.compress, (True, False))
        comparison = open_unfitted(self._scorer(stored)[0])
        version = stored["version"] if stored else _settings.VERSION
        settings = _settings.describe(self._estimator, comparison, self.compress, version)
        return settings | {"shortlist": int(self.shortlist)}

    def _checked_settings(self) -> Settings:
        """Return the settings of the fitted index, if the parameters still give its vectors."""
        if "contents" not in vars(self._storage):  # Another process may have upgraded it.
            self._settings = self._storage.settings()
        settings = self._describe(self._settings)
        _settings.check_same(self._storage.folder, self._settings, settings)
        return settings

    def _writable(self, restart: bool, earlier: Storage | None = None) -> Storage:
        """Return the folder that changes go to. That of ``load`` is copied first."""
        old = None if restart else vars(self).get("_storage")
        scratch = vars(self).get("_scratch")
        if self.path is not None:
            storage = Storage(Path(self.path).expanduser().resolve())
        else:
            is_current = scratch and scratch.is_own and scratch.storage == old
            scratch = scratch if scratch and is_current else Scratch()
            storage = scratch.storage
        if old is not None:
            old.forget()
            settings = self._checked_settings()
        else:
            source = earlier or storage
            settings = self._describe(source.settings() if source.exists() else None)
        if storage.create(settings, self._calibration()) and old is None:
            warnings.warn(
                f"The index in {storage.folder} recorded another scorer, and now records this one. "
                "To keep an index's scorer, use ImageIndex.load(path).set_params(path=path).",
                stacklevel=4,
            )
        if old is not None and old != storage:
            old.copy_to(storage)
        self._storage, self._settings, self._scratch = storage, storage.settings(), scratch
        storage.forget()
        return storage

    def _calibration(self) -> Calibration | None:
        return bank_of(self._scorer(None)[0])

    def __sklearn_is_fitted__(self) -> bool:
        return "_storage" in vars(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if state.get("_scratch") and self.path is None:
            self._storage = state["_scratch"].storage
