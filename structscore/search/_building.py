"""Adding images to an index: reading them, and encoding those that it does not have."""

from __future__ import annotations

import os
from collections.abc import Container, Iterable, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any

from .._parallel import count_workers, run, share_out
from .._progress import progress
from .._wording import worded
from ..samples._api import (
    ImageError,
    Picture,
    StoredImage,
    as_rows,
    identify_images,
    list_images,
    locatable,
)
from ..scoring._api import for_encoding, open_unfitted
from ._catalogue import Entry, Id
from ._files import Disk, stamp_of
from ._records import Encoded, RecordLayout, encode
from ._storage import Storage

BATCH = 16
"""How many images are encoded between two commits."""

# This many batches for each worker are checked before any of them is encoded.
_WAVE = 64


def read_images(X: Any, on_error: str) -> tuple[list[Any], Path | None, dict[Id, str]]:
    """Return the images of ``X``, the folder if it is one, and the subfolders that were skipped."""
    if not isinstance(X, (str, os.PathLike)) or os.path.isfile(folder := os.path.expanduser(X)):
        return as_rows(X, "X"), None, {}
    skipped: dict[Id, str] = {}
    found = list_images(folder, skipped.__setitem__ if on_error == "skip" else None)
    if not found and not skipped:
        raise ValueError(f"{X} holds no images. Pass a folder of JPEG, PNG or other image files.")
    return found, Path(folder), skipped


def read_id(key: Any) -> Id:
    """Return an id as the str or the int that is stored."""
    if isinstance(key, (str, os.PathLike)):
        return str(os.fspath(key))
    if isinstance(key, Integral) and not isinstance(key, bool) and abs(int(key)) < 2**63:
        return int(key)
    raise TypeError(f"An id must be a str, a path or a 64-bit integer; got {key!r:.60}.")


def default_id(image: Any, position: int) -> Id:
    """Return the image's path if it has one, and else its position."""
    return str(image) if isinstance(image, (str, os.PathLike, StoredImage)) else position


def add_images(
    storage: Storage,
    scorer: Any,
    images: dict[Id, Any],
    unchosen: Container[Id],
    compress: bool,
    on_error: str,
    n_jobs: int | None,
) -> dict[Id, str]:
    """Bring these ids up to date, and return the reason for each that was skipped."""
    scorer, skipped, disk = for_encoding(scorer), {}, Disk()
    identity = storage.settings()["vectors"]["identity"]

    def skip(key: Id, error: ImageError) -> None:
        if on_error != "skip":
            option = worded("on_error='skip'")
            raise type(error)(f"Image {key!r}: {error} Or pass {option}.")
        skipped[key] = str(error)

    ids, size = list(images), _WAVE * BATCH * count_workers(n_jobs)
    with progress(len(ids), "Indexing", "image") as bar:
        for wave in (ids[start : start + size] for start in range(0, len(ids), size)):
            files, old = {key: disk.describe(images[key]) for key in wave}, storage.entries(wave)
            same = {k: e for k, e in old.items() if e.stamp and e.stamp == files[k].stamp}
            placed = {k: files[k]._replace(pixels=entry.pixels) for k, entry in same.items()}
            storage.add({key: entry for key, entry in placed.items() if entry != old[key]})
            stale = [key for key in wave if key not in same]
            tasks = share_out([locatable(images[key]) for key in stale], n_jobs, size)
            # A local process that loaded the model after a light task would be taken for a leak.
            found = run(_identify, ((task,) for task in tasks), n_jobs, prefer="threads")
            pictures = dict(zip(stale, (p for task in found for p in task), strict=True))

            rows: dict[str, dict[Id, Entry]] = {}
            for key, picture in pictures.items():
                if isinstance(picture, Picture):
                    rows.setdefault(picture.key, {})[key] = files[key]._replace(pixels=picture.key)
                else:
                    skip(key, picture)
            missing = {digest: rows.pop(digest) for digest in storage.lacking(rows)}
            storage.add(_joined(rows.values()), unchosen=unchosen)
            bar.update(len(wave) - len(missing))

            batches = share_out(list(missing), n_jobs, BATCH)
            sources = {digest: next(iter(own)) for digest, own in missing.items()}
            work = (
                (scorer, identity, [pictures[sources[digest]] for digest in batch], compress)
                for batch in batches
            )
            for batch, (layout, results) in zip(batches, run(_encode, work, n_jobs), strict=True):
                new = {}
                for digest, result in zip(batch, results, strict=True):
                    file = files[sources[digest]]
                    if isinstance(result, Encoded) and stamp_of(file.path) not in (
                        file.stamp,
                        None,
                    ):
                        result = ImageError(f"{file.path!r} changed while it was read. Run again.")
                    if isinstance(result, ImageError):
                        for key in missing[digest]:
                            skip(key, result)
                    else:
                        new[digest] = result
                storage.add(_joined(missing[digest] for digest in new), layout, new, unchosen)
                bar.update(len(batch))
    return skipped


def _joined(parts: Iterable[dict[Id, Entry]]) -> dict[Id, Entry]:
    return {key: entry for part in parts for key, entry in part.items()}


def _identify(images: Sequence[Any]) -> list[Picture | ImageError]:
    return list(identify_images(images))


def _encode(
    scorer: Any, identity: str, pictures: list[Picture], compress: bool
) -> tuple[RecordLayout | None, Sequence[Encoded | ImageError]]:
    """Return the error in place of a picture whose file has gone since it was checked."""
    model = (comparison := open_unfitted(scorer)).embeddings.model
    if (found := model.identity or model.name) != identity:
        raise ValueError(
            f"The index is of the model {identity}, and a batch was about to be encoded with "
            f"{found}. Keep the model unchanged, and the same on every worker, and run again."
        )
    try:
        return encode(comparison, pictures, compress)
    except ImageError as error:
        if len(pictures) == 1:
            return None, [type(error)(*error.args)]
    each = [_encode(scorer, identity, [picture], compress) for picture in pictures]
    return next((layout for layout, _ in each if layout), None), [result for _, [result] in each]
