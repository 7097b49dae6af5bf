"""Decoding an image file as a viewer does, with none of Pillow's process-wide settings changed."""

from __future__ import annotations

import re
import struct
from contextlib import suppress
from typing import IO

from PIL import Image, UnidentifiedImageError

from ._pixels import ImageError, as_viewed

_HEIF = re.compile(rb"....ftyp(hei[cxms]|hev[cx]|m[is]f1)", re.DOTALL)


def decode(file: IO[bytes], least_side: int | None) -> Image.Image:
    """Return the picture in a file."""
    image = _open(file)
    if least_side and image.format in ("JPEG", "MPO"):
        image.draft(None, (least_side, least_side))
    return as_viewed(image)


def _open(file: IO[bytes]) -> Image.Image:
    """Call the format's own opener. ``Image.open`` adds a pixel limit that panoramas pass."""
    head = file.read(16)
    Image.preinit()
    Image.init()
    if image := _open_registered(file, head):
        return image
    if _HEIF.match(head):
        try:
            import pillow_heif
        except ImportError:
            raise ImageError("It is a HEIC image. Run `pip install 'structscore[heic]'`.") from None
        pillow_heif.register_heif_opener()
        if image := _open_registered(file, head):
            return image
    raise UnidentifiedImageError


def _open_registered(file: IO[bytes], head: bytes) -> Image.Image | None:
    for opener, accepts in list(Image.OPEN.values()):
        with suppress(SyntaxError, IndexError, TypeError, struct.error):  # It is another format.
            # A string says why this build of Pillow cannot read the format.
            if accepts is None or ((verdict := accepts(head)) and not isinstance(verdict, str)):
                file.seek(0)
                return opener(file, "")
    return None
