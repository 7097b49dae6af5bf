"""Giving each image a key from its content, which also shows that it can be read."""

from __future__ import annotations

import hashlib
import math
import os
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import Any

from cachetools import LRUCache
from PIL import Image

from .._parallel import batched
from .._progress import progress
from ._images import IS_REDUCED, StoredImage, original_size, out_of_memory, read_image
from ._pixels import ImageError

DECODING_THREADS = min(8, os.cpu_count() or 1)
HELD_IMAGES = 128
"""The most images of one call of ``identify_images`` that stay decoded."""
_HELD_BYTES = 400 * 2**20

# A JPEG is large if it can be halved and keep this many pixels a side, twice the default model's.
_REDUCED_SIDE = 448


@dataclass(eq=False, slots=True)
class _Identity:
    """The digests and the size of an image, which are found by decoding it once.

    Attributes
    ----------
    key : str
        A digest of the pixels, or of the encoded bytes.
    area : int
        The number of pixels at full size.
    reduced : str or None
        For a large JPEG, a digest of the reduced pixels.
    pixels : str or None
        A digest of all the pixels, if that is the key or has been needed.
    written : tuple or None
        For a file, its size and modification time.
    """

    key: str
    area: int
    reduced: str | None = None
    pixels: str | None = None
    written: tuple[int, ...] | None = None


class _DecodedImages:
    """The images that were decoded last, so that the model need not decode them again."""

    def __init__(self) -> None:
        self.lock = Lock()
        self.images: LRUCache[tuple[str, bool], Image.Image] = LRUCache(_HELD_BYTES, _bytes_held)

    def keep(self, key: str, image: Image.Image) -> None:
        with self.lock, suppress(ValueError):  # One that is larger than the whole cache.
            self.images[key, image.info.get(IS_REDUCED, False)] = image


@dataclass(frozen=True, eq=False, slots=True)
class Picture:
    """An image that was read once without error."""

    source: Any
    identity: _Identity
    _held: _DecodedImages = field(default_factory=_DecodedImages, repr=False)

    @property
    def key(self) -> str:
        """A digest. If two pictures have the same, ``read`` gives the same pixels for both."""
        return self.identity.key

    @property
    def pixel_key(self) -> str:
        """A digest of the pixels at full size. Computing it may decode the image again."""
        self.identity.pixels = self.identity.pixels or _digest(self.read())
        return self.identity.pixels

    def read(self, reduced: bool = False) -> Image.Image:
        """Return the image, as ``read_image`` does. Only a large JPEG is ever ``reduced``."""
        reduced = reduced and self.identity.reduced is not None
        with self._held.lock:
            image = self._held.images.get((self.key, reduced))
        if image is None:
            image = read_image(self.source, _REDUCED_SIDE if reduced else None)
            # Other pixels must never be scored, or cached, under this key.
            if self.identity.written not in (None, file_version(self.source)[:2]):
                raise ImageError(f"{self.source} changed while it was being scored. Try again.")
            self._held.keep(self.key, image)
        # The user's own encoder or detector may draw on what it is given.
        return image.copy()

    def __reduce__(self) -> tuple[Any, ...]:
        return Picture, (self.source, self.identity)


def identify_images(
    sources: Sequence[Any], by_pixels: bool = True
) -> Iterator[Picture | ImageError]:
    """Yield each source as a ``Picture``, or as the error that reading it gave.

    The key of a large JPEG is a digest of its bytes, which are quicker to hash than its pixels.
    Without ``by_pixels``, this holds for every encoded image, whose key then differs from that of
    a decoded copy.
    """
    held = _DecodedImages()

    def identify(source: Any) -> Picture | ImageError:
        try:
            return Picture(locatable(source), _identify(source, by_pixels, held), held)
        except ImageError as error:
            # A fresh error holds no traceback, and so no half-decoded image.
            return type(error)(*error.args)
        except MemoryError:
            raise out_of_memory(source) from None

    pool = ThreadPoolExecutor(DECODING_THREADS)
    with pool, progress(len(sources), "Checking", "image") as bar:
        for chunk in batched(sources, HELD_IMAGES):
            distinct = {label_of(source): source for source in chunk}
            results = dict(zip(distinct, pool.map(identify, distinct.values()), strict=True))
            yield from (results[label_of(source)] for source in chunk)
            bar.update(len(chunk))


def label_of(source: Any) -> Hashable:
    """Return a dictionary key that is equal for the same path, bytes, picture or object."""
    if isinstance(source, Picture):
        return source.key
    return source if isinstance(source, (str, bytes, Path)) else id(source)


def pixel_labels(pictures: Sequence[Picture | ImageError]) -> list[Hashable]:
    """Return a value for each picture, which is equal for pictures with equal pixels.

    A large JPEG is decoded in full only if another picture could be its copy.
    """
    keys = defaultdict(set)
    for picture in pictures:
        if isinstance(picture, Picture):
            keys[picture.identity.area, picture.identity.reduced].add(picture.key)

    def label(picture: Picture) -> str:
        area, reduced = picture.identity.area, picture.identity.reduced
        may_have_copy = (area, None) in keys or len(keys[area, reduced]) > 1
        return picture.pixel_key if may_have_copy else picture.key

    return [label(p) if isinstance(p, Picture) else p.args for p in pictures]


def is_file(source: Any) -> bool:
    """Tell whether ``source`` is the path of a file that exists."""
    return isinstance(source, (str, os.PathLike)) and os.path.isfile(source)


def locatable(source: Any) -> Any:
    """Make a file's path absolute, since a worker process has its own working folder."""
    return os.path.abspath(source) if is_file(source) else source


def _identify(source: Any, by_pixels: bool, held: _DecodedImages) -> _Identity:
    version = file_version(source)
    known = _identity_of_file(os.fspath(source), version, by_pixels) if version else []
    if not known:
        is_encoded = version or isinstance(source, (bytes, bytearray, StoredImage))
        image = read_image(source, _REDUCED_SIDE if is_encoded else None)
        reduced = _digest(image) if image.info.get(IS_REDUCED) else None
        of_bytes = _digest_bytes(source) if reduced or not by_pixels else None
        key = of_bytes or _digest(image)
        pixels = None if of_bytes or reduced else key
        area = math.prod(original_size(image))
        known.append(_Identity(key, area, reduced, pixels, version[:2] or None))
        held.keep(key, image)
    return known[0]


def file_version(source: Any) -> tuple[int, ...]:
    """Return numbers that change when a file is written, or () if ``source`` is not a file."""
    with suppress(OSError):  # It has just vanished, as read_image will say.
        if stat := is_file(source) and os.stat(source):
            return stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_dev, stat.st_ino
    return ()


@lru_cache(maxsize=2**16)
def _identity_of_file(path: str, version: tuple[int, ...], by_pixels: bool) -> list[_Identity]:
    """Return the list that caches this file's identity. It is empty until the file is read."""
    return []


def _digest_bytes(source: Any) -> str | None:
    """Return a digest of an encoded image, or None if there are no bytes to read."""
    with suppress(OSError):  # It has just vanished.
        data = source.load() if isinstance(source, StoredImage) else source
        data = Path(data).read_bytes() if is_file(data) else data
        if isinstance(data, (bytes, bytearray)):
            return hashlib.sha256(data).hexdigest()[:32]
    return None


def _bytes_held(image: Image.Image) -> int:
    return max(4 * image.width * image.height, _HELD_BYTES // HELD_IMAGES)


def _digest(image: Image.Image) -> str:
    digest = hashlib.sha256(f"{image.width}x{image.height}:".encode())
    digest.update(image.tobytes())
    return digest.hexdigest()[:32]
