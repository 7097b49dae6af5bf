"""Naming images by their pixels, which also proves that they can be read."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from PIL import Image

from .._progress import progress
from ._images import out_of_memory, read_image
from ._pixels import ImageError

_CHUNK = 256
DECODING_THREADS = min(8, os.cpu_count() or 1)


@dataclass(frozen=True, eq=False, slots=True)
class Picture:
    """An image that was read once without error, and a digest of its pixels."""

    source: Any
    key: str

    def read(self, least_side: int | None = None) -> Image.Image:
        """Decode the image, as ``read_image`` does."""
        return read_image(self.source, least_side)


def identify_images(sources: Sequence[Any]) -> Iterator[Picture | ImageError]:
    """Yield each source as a ``Picture``, or as the error that reading it gave.

    Only as many images as there are threads are decoded at any time.
    """
    pool = ThreadPoolExecutor(DECODING_THREADS)
    with pool, progress(len(sources), "Checking", "image") as bar:
        for start in range(0, len(sources), _CHUNK):
            chunk = sources[start : start + _CHUNK]
            labels = [s if isinstance(s, (str, bytes)) else id(s) for s in chunk]
            distinct = dict(zip(labels, chunk, strict=True))
            results = dict(zip(distinct, pool.map(_identify, distinct.values()), strict=True))
            yield from (results[label] for label in labels)
            bar.update(len(chunk))


def is_file(source: Any) -> bool:
    """Tell whether ``source`` is the path of a file that exists."""
    return isinstance(source, (str, os.PathLike)) and os.path.isfile(source)


def locatable(source: Any) -> Any:
    """Make a file's path absolute, since a worker process has its own working folder."""
    return os.path.abspath(source) if is_file(source) else source


def _identify(source: Any) -> Picture | ImageError:
    try:
        if is_file(source):
            stat = os.stat(source)
            version = (stat.st_dev, stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
            return Picture(locatable(source), _file_digest(os.fspath(source), version))
        return Picture(source, _digest(read_image(source)))
    except ImageError as error:
        # A fresh error holds no traceback, and so no half-decoded image.
        return type(error)(*error.args)
    except MemoryError:
        raise out_of_memory(source) from None


@lru_cache(maxsize=2**16)
def _file_digest(path: str, version: tuple[int, ...]) -> str:
    return _digest(read_image(path))


def _digest(image: Image.Image) -> str:
    digest = hashlib.sha256(f"{image.width}x{image.height}:".encode())
    digest.update(image.tobytes())
    return digest.hexdigest()[:32]
