"""Naming images by their content, which also proves that they can be read."""

from __future__ import annotations

import hashlib
import io
import math
import os
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from PIL import Image, JpegImagePlugin

from .._progress import progress
from ._held import HeldImages, Recall
from ._images import StoredImage, original_size, out_of_memory, read_image
from ._pixels import ImageError, check_size

_CHUNK = 256
DECODING_THREADS = min(8, os.cpu_count() or 1)

# A JPEG is large if it can be halved and keep this many pixels a side, twice the default model's.
_REDUCED_SIDE = 448


@dataclass(eq=False, slots=True)
class _Name:
    """What one decoding tells of an image.

    Attributes
    ----------
    key : str
        A digest of the pixels, or of the bytes of a large JPEG.
    area : int
        The number of pixels at full size.
    reduced : str or None
        For a large JPEG, a digest of the reduced pixels.
    pixels : str or None
        For a large JPEG, a digest of all the pixels, once that was needed.
    written : tuple or None
        For a file, its size and date.
    """

    key: str
    area: int
    reduced: str | None = None
    pixels: str | None = None
    written: tuple[int, ...] | None = None


@dataclass(frozen=True, eq=False, slots=True)
class Picture:
    """An image that was read once without error."""

    source: Any
    name: _Name
    _recall: Recall | None = field(default=None, repr=False)

    @property
    def key(self) -> str:
        """A digest that only pictures share for which ``read`` gives the same, reduced or not."""
        return self.name.key

    @property
    def pixel_key(self) -> str:
        """A digest of the pixels at full size. For a large JPEG it costs a decoding."""
        if self.name.reduced and not self.name.pixels:
            self.name.pixels = _digest(self.read())
        return self.name.pixels or self.key

    def read(self, reduced: bool = False) -> Image.Image:
        """Return the image, as ``read_image`` does. Only a large JPEG is ever ``reduced``."""
        is_large = self.name.reduced is not None
        if self._recall and (reduced or not is_large) and (image := self._recall()):
            return image
        image = read_image(self.source, _REDUCED_SIDE if reduced and is_large else None)
        # Other pixels must never be scored, or cached, under this name.
        if self.name.written not in (None, file_version(self.source)[:2]):
            raise ImageError(f"{self.source} changed while it was being scored. Try again.")
        return image

    def __reduce__(self) -> tuple[Any, ...]:
        return Picture, (self.source, self.name)


def identify_images(sources: Sequence[Any]) -> Iterator[Picture | ImageError]:
    """Yield each source as a ``Picture``, or as the error that reading it gave."""
    held = HeldImages()

    def identify(source: Any) -> Picture | ImageError:
        try:
            return _identify(source, held)
        except ImageError as error:
            # A fresh error holds no traceback, and so no half-decoded image.
            return type(error)(*error.args)
        except MemoryError:
            raise out_of_memory(source) from None

    pool = ThreadPoolExecutor(DECODING_THREADS)
    with pool, progress(len(sources), "Checking", "image") as bar:
        for start in range(0, len(sources), _CHUNK):
            chunk = sources[start : start + _CHUNK]
            labels = [s if isinstance(s, (str, bytes)) else id(s) for s in chunk]
            distinct = dict(zip(labels, chunk, strict=True))
            results = dict(zip(distinct, pool.map(identify, distinct.values()), strict=True))
            yield from (results[label] for label in labels)
            bar.update(len(chunk))


def pixel_labels(pictures: Sequence[Picture | ImageError]) -> list[Hashable]:
    """Return a label for each picture, which those with equal pixels share.

    A large JPEG is decoded in full only if another picture could be its copy.
    """
    keys = defaultdict(set)
    for picture in pictures:
        if isinstance(picture, Picture):
            keys[picture.name.area, picture.name.reduced].add(picture.key)

    def label(picture: Picture) -> str:
        area, reduced = picture.name.area, picture.name.reduced
        may_have_copy = (area, None) in keys or len(keys[area, reduced]) > 1
        return picture.pixel_key if may_have_copy else picture.key

    return [label(p) if isinstance(p, Picture) else p.args for p in pictures]


def is_file(source: Any) -> bool:
    """Tell whether ``source`` is the path of a file that exists."""
    return isinstance(source, (str, os.PathLike)) and os.path.isfile(source)


def locatable(source: Any) -> Any:
    """Make a file's path absolute, since a worker process has its own working folder."""
    return os.path.abspath(source) if is_file(source) else source


def _identify(source: Any, held: HeldImages) -> Picture:
    version = file_version(source)
    known = _name_of_file(os.fspath(source), version) if version else []
    if known:
        return Picture(locatable(source), known[0])
    if name := _name_large_jpeg(source):
        image = read_image(source, _REDUCED_SIDE)
        name.reduced = _digest(image)
    else:
        image = read_image(source)
        name = _Name(_digest(image), math.prod(original_size(image)))
    name.written = version[:2] or None
    known.append(name)
    is_encoded = isinstance(source, (str, os.PathLike, bytes, bytearray, StoredImage))
    return Picture(locatable(source), name, held.keep(image) if is_encoded else None)


def file_version(source: Any) -> tuple[int, ...]:
    """Return what changes when a file is written, or nothing if ``source`` is no file."""
    try:
        stat = os.stat(source) if is_file(source) else None
    except OSError:  # It has just vanished, as read_image will say.
        return ()
    return (
        (stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_dev, stat.st_ino) if stat else ()
    )


@lru_cache(maxsize=2**16)
def _name_of_file(path: str, version: tuple[int, ...]) -> list[_Name]:
    """Return the list in which this file's name is remembered."""
    return []


def _name_large_jpeg(source: Any) -> _Name | None:
    try:
        data = source.load() if isinstance(source, StoredImage) else source
        is_bytes = isinstance(data, (bytes, bytearray))
        if not (is_bytes or is_file(data)):
            return None
        with io.BytesIO(data) if is_bytes else open(data, "rb") as file:
            width, height = JpegImagePlugin.JpegImageFile(file).size
            if min(width, height) < 2 * _REDUCED_SIDE:
                return None
            check_size(width, height)
            file.seek(0)
            return _Name(hashlib.sha256(file.read()).hexdigest()[:32], width * height)
    except Exception:  # It is another format, or read_image will say what is wrong with it.
        return None


def _digest(image: Image.Image) -> str:
    digest = hashlib.sha256(f"{image.width}x{image.height}:".encode())
    digest.update(image.tobytes())
    return digest.hexdigest()[:32]
