"""Adding images to an index: checking them, and encoding those that it does not have."""

from __future__ import annotations

import math
from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from .._parallel import count_workers, run, share_out
from .._progress import progress
from .._wording import worded
from ..samples._api import HELD_IMAGES, ImageError, Picture, identify_images, locatable
from ._catalogue import Entry, Id
from ._files import Disk, stamp_of
from ._records import Encoded, encode
from ._storage import Storage

MIN_BATCH = 16
"""The fewest images that are encoded between two commits."""


@dataclass
class Builder:
    """Brings the images of an index up to date, one committed batch at a time.

    ``rank`` is that of the records that the index already has. The ids in ``protected`` may not
    replace another image. ``skipped`` gets the reason for each image that is left out.
    """

    storage: Storage
    scorer: Any
    compress: bool
    on_error: str
    n_jobs: int | None
    rank: int | None = None
    protected: Container[Id] = ()
    skipped: dict[Id, str] = field(default_factory=dict)

    def add(self, images: dict[Id, Any]) -> None:
        """Enter these images under their ids."""
        scorer = self.scorer._for_encoding()
        identity = self.storage.settings()["vectors"]["identity"]
        # A commit holds a whole number of the encoder's batches.
        batch_size = self.scorer._open().embeddings.model.image_batch
        batch_size *= math.ceil(MIN_BATCH / batch_size)
        # A chunk is checked before any of it is encoded, and its images stay decoded meanwhile.
        chunk_size = max(1, HELD_IMAGES // batch_size) * batch_size * count_workers(self.n_jobs)
        with progress(len(images), "Indexing", "image") as bar:
            for ids in share_out(list(images), 1, chunk_size):
                new, pictures = self._check({key: images[key] for key in ids})
                bar.update(len(ids) - len(pictures))
                batches = share_out(pictures, self.n_jobs, batch_size)
                tasks = ((scorer, identity, batch, self.compress, self.rank) for batch in batches)
                for results in run(_encode, tasks, self.n_jobs):
                    self._store(new, results)
                    bar.update(len(results))

    def _check(self, images: dict[Id, Any]) -> tuple[dict[Id, Entry], list[Picture]]:
        """Enter the images whose pixels are known. Return the others, and their pictures."""
        disk, old = Disk(), self.storage.entries(images)
        entries = {key: disk.describe(image) for key, image in images.items()}
        unchanged = {key for key in old if old[key].stamp and old[key].stamp == entries[key].stamp}
        entries |= {key: entries[key]._replace(pixels=old[key].pixels) for key in unchanged}

        unread = [key for key in images if key not in unchanged]
        tasks = share_out([locatable(images[key]) for key in unread], self.n_jobs, len(images))
        # Use threads: joblib would restart a process whose memory grew when it loaded the model.
        found = run(_identify, ((task,) for task in tasks), self.n_jobs, prefer="threads")
        pictures: dict[str, Picture] = {}
        for key, picture in zip(unread, chain.from_iterable(found), strict=True):
            if isinstance(picture, Picture):
                entries[key] = entries[key]._replace(pixels=picture.key)
                pictures.setdefault(picture.key, picture)
            else:
                self._skip(key, picture)
        new = {digest: pictures[digest] for digest in self.storage.missing(pictures)}
        changed = {key: e for key, e in entries.items() if e.pixels and e != old.get(key)}
        known = {key: changed.pop(key) for key in list(changed) if changed[key].pixels not in new}
        self.storage.add(known, protected=self.protected)
        return changed, list(new.values())

    def _store(self, entries: dict[Id, Entry], results: dict[str, Any]) -> None:
        """Commit one batch, leaving out the files that have changed or gone since their check."""
        batch = {key: entry for key, entry in entries.items() if entry.pixels in results}
        for digest, stamp, path, _ in batch.values():
            if isinstance(results[digest], Encoded) and stamp_of(path) not in (stamp, None):
                results[digest] = ImageError(f"{path!r} changed while it was read. Run again.")
        encoded = {digest: r for digest, r in results.items() if isinstance(r, Encoded)}
        for key in [key for key in batch if batch[key].pixels not in encoded]:
            self._skip(key, results[batch.pop(key).pixels])
        self.storage.add(batch, encoded, self.protected)

    def _skip(self, key: Id, error: ImageError) -> None:
        if self.on_error != "skip":
            option = worded("on_error='skip'")
            raise type(error)(f"Image {key!r}: {error} Or pass {option}.")
        self.skipped[key] = str(error)


def _identify(images: Sequence[Any]) -> list[Picture | ImageError]:
    return list(identify_images(images))


def _encode(
    scorer: Any, identity: str, pictures: list[Picture], compress: bool, rank: int | None
) -> dict[str, Any]:
    """Return what is stored of each picture, by its digest, or the error if its file has gone."""
    comparison = scorer._open()
    model = comparison.embeddings.model
    if (found := model.identity or model.name) != identity:
        raise ValueError(
            f"The index is of the model {identity}, and a batch was about to be encoded with "
            f"{found}. Keep the model unchanged, and the same on every worker, and run again."
        )
    try:
        return encode(comparison, pictures, compress, rank)
    except ImageError as error:
        if len(pictures) == 1:
            return {pictures[0].key: type(error)(*error.args)}
    return {p.key: _encode(scorer, identity, [p], compress, rank)[p.key] for p in pictures}
