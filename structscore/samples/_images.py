"""Telling an image from a text, and reading one image."""

from __future__ import annotations

import io
import math
import os
import re
import struct
from abc import ABC, abstractmethod
from contextlib import suppress
from typing import IO, Any

from PIL import Image, UnidentifiedImageError

from ._pixels import ImageError, as_viewed, check_size, from_array, is_array, lies_sideways

SUFFIXES = (
    *(".avif", ".bmp", ".gif", ".heic", ".heif", ".jfif", ".jp2", ".jpe", ".jpeg", ".jpg"),
    *(".pbm", ".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp"),
)
_URL = re.compile(r"[a-z][a-z0-9+.-]+://\S+|data:image/.*", re.IGNORECASE | re.DOTALL)
_HEIF = re.compile(rb"....ftyp(hei[cxms]|hev[cx]|m[is]f1)", re.DOTALL)

# Larger images are scaled down once they are decoded, to below the size at which Pillow warns.
_WORKING_PIXELS = 80_000_000
_ORIGINAL_SIZE = "structscore_original_size"
IS_REDUCED = "structscore_is_reduced"
"""The key in an image's ``info`` that says whether a JPEG was decoded at a reduced size."""


class MissingImageError(ImageError, FileNotFoundError):
    """An image's file does not exist."""


class StoredImage(ABC):
    """An image inside an archive or a table, which stays there until it is read."""

    __slots__ = ()

    @abstractmethod
    def load(self) -> Any:
        """Return encoded bytes, or any other form of image."""


def is_image(value: Any) -> bool:
    """Tell whether ``value`` is meant as an image. It may still fail to be read."""
    if isinstance(value, str):
        text = value.strip()
        return (
            text.lower().endswith(SUFFIXES) or bool(_URL.fullmatch(text)) or os.path.isfile(value)
        )
    kinds = (os.PathLike, Image.Image, bytes, bytearray, StoredImage)
    return isinstance(value, kinds) or is_array(value)


def is_present(source: Any) -> bool:
    """Tell, without reading it, whether ``source`` is an image or the path of something."""
    is_path = isinstance(source, (str, os.PathLike))
    return os.path.exists(os.path.expanduser(source)) if is_path else is_image(source)


def read_image(source: Any, least_side: int | None = None) -> Image.Image:
    """Return a path, PIL image, encoded bytes, array or tensor as an upright RGB image.

    With ``least_side``, a JPEG file is decoded at a half, a quarter or an eighth of its size, as
    long as both sides keep that many pixels.

    Raises
    ------
    ImageError
        With the cause and the next step.
    MemoryError
        If the image may be sound, and does not fit in memory.
    """
    if isinstance(source, str) and _URL.fullmatch(source.strip()):
        raise ImageError(f"{source[:200]!r} is a URL. Download the image and pass its path.")
    if is_array(source):
        return _workable(as_viewed(from_array(source)))
    label = _label(source)
    try:
        loaded = source.load() if isinstance(source, StoredImage) else source
        return _workable(_read(loaded, least_side))
    except (FileNotFoundError, NotADirectoryError):
        raise MissingImageError(
            f"{label} does not exist. Correct the path (relative ones start at {os.getcwd()!r})."
        ) from None
    except UnidentifiedImageError as error:
        raise ImageError(f"{label} is in no known image format. Replace or drop it.") from error
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise ImageError(
            f"{label} passes Pillow's limit on the pixels of its format. Scale it down first."
        ) from None
    except ImageError as error:
        raise ImageError(f"{label} cannot be used. {error}") from None
    except Exception as error:  # Pillow's decoders raise many unrelated types on damaged files.
        if isinstance(error, MemoryError) or "out of memory" in str(error):
            raise out_of_memory(source) from None
        raise ImageError(f"{label} cannot be read ({error}). Replace or drop it.") from error


def out_of_memory(source: Any) -> MemoryError:
    """Return the error for an image that does not fit, which is no reason to skip it."""
    return MemoryError(
        f"{'The array' if is_array(source) else _label(source)} does not fit in the memory that "
        "is free. The image may be sound: free some memory, or scale it down."
    )


def original_size(image: Image.Image) -> tuple[int, int]:
    """Return the upright size, before any scaling, of an image that ``read_image`` gave."""
    return image.info.get(_ORIGINAL_SIZE, image.size)


def _label(source: Any) -> str:
    if isinstance(source, (str, os.PathLike)):
        return repr(os.fspath(source))
    if isinstance(source, (bytes, bytearray)):
        return f"The image of {len(source)} bytes"
    if isinstance(source, (Image.Image, StoredImage)):
        return "The PIL image" if isinstance(source, Image.Image) else str(source)
    raise ImageError(
        f"Got {source!r:.60} where an image belongs. "
        "Pass a path, a PIL image, encoded bytes, an array or a tensor."
    )


def _read(source: Any, least_side: int | None) -> Image.Image:
    if isinstance(source, Image.Image):
        return as_viewed(source)
    is_encoded = isinstance(source, (bytes, bytearray))
    with io.BytesIO(source) if is_encoded else open(os.path.expanduser(source), "rb") as file:
        return decode(file if file.seekable() else io.BytesIO(file.read()), least_side)


def decode(file: IO[bytes], least_side: int | None) -> Image.Image:
    """Return the picture in a file, with none of Pillow's process-wide settings changed."""
    image = _open(file)
    if not (least_side and image.format in ("JPEG", "MPO")):
        return as_viewed(image)
    check_size(*(size := image.size))
    image.draft(None, (least_side, least_side))
    reduced = as_viewed(image)
    reduced.info[IS_REDUCED] = image.size != size
    reduced.info[_ORIGINAL_SIZE] = size[::-1] if lies_sideways(image) else size
    return reduced


def _open(file: IO[bytes]) -> Image.Image:
    """Call the format's own opener. ``Image.open`` adds a pixel limit that panoramas pass."""
    head = file.read(16)
    Image.preinit()
    Image.init()
    for opener, accepts in list(Image.OPEN.values()):
        with suppress(SyntaxError, IndexError, TypeError, struct.error):  # It is another format.
            # A string says why this build of Pillow cannot read the format.
            if accepts is None or ((verdict := accepts(head)) and not isinstance(verdict, str)):
                file.seek(0)
                return opener(file, "")
    if not _HEIF.match(head):
        raise UnidentifiedImageError
    try:
        from pillow_heif import HeifImageFile
    except ImportError:
        raise ImageError("It is a HEIC image. Run `pip install 'structscore[heic]'`.") from None
    file.seek(0)
    return HeifImageFile(file)


def _workable(image: Image.Image) -> Image.Image:
    factor = math.ceil(math.sqrt(image.width * image.height / _WORKING_PIXELS))
    if factor == 1:
        return image
    smaller = image.reduce(factor)
    smaller.info[_ORIGINAL_SIZE] = original_size(image)
    return smaller
