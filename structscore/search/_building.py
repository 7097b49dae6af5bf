"""Adding images to an index: checking them, and encoding those that it does not have."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from .._parallel import count_workers, run, share_out
from .._progress import progress
from .._wording import worded
from ..samples._api import ImageError, Picture, identify_images, locatable
from ..scoring._api import for_encoding
from ._catalogue import Entry, Id
from ._files import Disk, stamp_of
from ._records import Encoded, RecordLayout, encode
from ._storage import Storage

BATCH = 16
"""How many images are encoded between two commits."""

# This many batches for each worker are checked before any of them is encoded.
_WAVE = 64

ByPixels = dict[str, dict[Id, Entry]]


@dataclass
class Builder:
    """Brings the images of an index up to date, one committed batch at a time.

    The ids in ``protected`` may not replace another image. ``skipped`` gets the reason for each
    image that is left out.
    """

    storage: Storage
    scorer: Any
    compress: bool
    on_error: str
    n_jobs: int | None
    protected: Container[Id] = ()
    skipped: dict[Id, str] = field(default_factory=dict)

    def add(self, images: dict[Id, Any]) -> None:
        """Enter these images under their ids."""
        ids, size = list(images), _WAVE * BATCH * count_workers(self.n_jobs)
        with progress(len(ids), "Indexing", "image") as bar:
            for wave in (ids[start : start + size] for start in range(0, len(ids), size)):
                new, pictures = self._check({key: images[key] for key in wave})
                bar.update(len(wave) - len(new))
                for layout, results in self._encode_all(pictures):
                    self._store(new, layout, results)
                    bar.update(len(results))

    def _check(self, images: dict[Id, Any]) -> tuple[ByPixels, list[Picture]]:
        """Enter the images whose pixels are known. Return the others, and a picture for each."""
        disk, old = Disk(), self.storage.entries(images)
        files = {key: disk.describe(image) for key, image in images.items()}
        untouched = {
            key: files[key]._replace(pixels=entry.pixels)
            for key, entry in old.items()
            if entry.stamp and entry.stamp == files[key].stamp
        }
        self.storage.add({key: entry for key, entry in untouched.items() if entry != old[key]})

        unknown = [key for key in images if key not in untouched]
        tasks = share_out([locatable(images[key]) for key in unknown], self.n_jobs, len(images))
        # A local process that loaded the model after a light task would be taken for a leak.
        found = run(_identify, ((task,) for task in tasks), self.n_jobs, prefer="threads")
        entries: ByPixels = {}
        pictures: dict[str, Picture] = {}
        for key, picture in zip(unknown, (p for task in found for p in task), strict=True):
            if isinstance(picture, Picture):
                entries.setdefault(picture.key, {})[key] = files[key]._replace(pixels=picture.key)
                pictures.setdefault(picture.key, picture)
            else:
                self._skip(key, picture)
        new = {digest: entries.pop(digest) for digest in self.storage.lacking(entries)}
        self.storage.add(_joined(entries.values()), protected=self.protected)
        return new, [pictures[digest] for digest in new]

    def _encode_all(self, pictures: list[Picture]) -> Iterator[Any]:
        scorer, identity = for_encoding(self.scorer), self.storage.settings()["vectors"]["identity"]
        batches = share_out(pictures, self.n_jobs, BATCH)
        return run(_encode, ((scorer, identity, b, self.compress) for b in batches), self.n_jobs)

    def _store(self, entries: ByPixels, layout: RecordLayout, results: dict[str, Any]) -> None:
        """Commit one batch, but for the files that have changed or gone since their check."""
        encoded = {}
        for digest, result in results.items():
            file = next(iter(entries[digest].values()))
            if isinstance(result, Encoded) and stamp_of(file.path) not in (file.stamp, None):
                result = ImageError(f"{file.path!r} changed while it was read. Run again.")
            if isinstance(result, Encoded):
                encoded[digest] = result
            else:
                for key in entries[digest]:
                    self._skip(key, result)
        self.storage.add(_joined(entries[d] for d in encoded), layout, encoded, self.protected)

    def _skip(self, key: Id, error: ImageError) -> None:
        if self.on_error != "skip":
            option = worded("on_error='skip'")
            raise type(error)(f"Image {key!r}: {error} Or pass {option}.")
        self.skipped[key] = str(error)


def _joined(parts: Iterable[dict[Id, Entry]]) -> dict[Id, Entry]:
    return {key: entry for part in parts for key, entry in part.items()}


def _identify(images: Sequence[Any]) -> list[Picture | ImageError]:
    return list(identify_images(images))


def _encode(
    scorer: Any, identity: str, pictures: list[Picture], compress: bool
) -> tuple[RecordLayout | None, dict[str, Any]]:
    """Return what is stored of each picture, by its digest, or the error if its file has gone."""
    comparison = scorer._open()
    model = comparison.embeddings.model
    if (found := model.identity or model.name) != identity:
        raise ValueError(
            f"The index is of the model {identity}, and a batch was about to be encoded with "
            f"{found}. Keep the model unchanged, and the same on every worker, and run again."
        )
    try:
        return encode(comparison, pictures, compress)
    except ImageError as error:
        if len(pictures) == 1:
            return None, {pictures[0].key: type(error)(*error.args)}
    each = [_encode(scorer, identity, [picture], compress) for picture in pictures]
    layout = next((layout for layout, _ in each if layout), None)
    return layout, {digest: result for _, one in each for digest, result in one.items()}
