"""Decoding an image file as a viewer does, with none of Pillow's process-wide settings changed."""

from __future__ import annotations

import io
import re
import struct
from contextlib import suppress
from typing import IO

from PIL import Image, UnidentifiedImageError

from ._pixels import ImageError, as_viewed

_HEIF = re.compile(rb"....ftyp(hei[cxms]|hev[cx]|m[is]f1)", re.DOTALL)
_PNG = b"\x89PNG\r\n\x1a\n"
_PNG_PICTURE = (b"IHDR", b"PLTE", b"tRNS", b"eXIf", b"IDAT", b"IEND")
_JPEG_START, _JPEG_END = b"\xff\xd8", b"\xff\xd9"
# Arbitrary picture data, between each of the eight restart markers.
_JPEG_FILLER = b"".join(bytes([*range(90, 255), 0xFF, 0xD0 + n]) for n in range(8)) + b"\x5a" * 99


def decode(file: IO[bytes], least_side: int | None) -> Image.Image:
    """Return the picture in a file, also if what surrounds its pixels is faulty."""
    try:
        return _decode(file, least_side)
    except ImageError:
        raise
    except (OSError, SyntaxError, ValueError):
        file.seek(0)
        head = file.read(len(_PNG))
        with suppress(OSError, SyntaxError, ValueError):
            if head == _PNG:
                return _decode(_without_metadata(file), least_side)
            if head.startswith(_JPEG_START) and (image := _ended(head + file.read(), least_side)):
                return image
        raise


def _decode(file: IO[bytes], least_side: int | None) -> Image.Image:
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


def _without_metadata(file: IO[bytes]) -> IO[bytes]:
    """Copy the chunks of a PNG that make its picture. Pillow refuses large or damaged others."""
    kept, data, start = [_PNG], file.read(), 0
    while start < len(data):
        end = start + 12 + int.from_bytes(data[start : start + 4], "big")
        if data[start + 4 : start + 8] in _PNG_PICTURE:
            kept.append(data[start:end])
        start = end
    return io.BytesIO(b"".join(kept))


def _ended(data: bytes, least_side: int | None) -> Image.Image | None:
    """Decode a JPEG that lacks its end marker, unless it lacks picture data as well.

    The decoder makes up whatever is missing before an end marker. If nothing is missing, it
    ignores what is put there.
    """
    data = data.removesuffix(b"\xff")
    bare, filled = (
        _decode(io.BytesIO(data + filler + _JPEG_END), None) for filler in (b"", _JPEG_FILLER)
    )
    if bare != filled or (_open(io.BytesIO(data)).info.get("progressive") and _lacks_scans(data)):
        return None
    return _decode(io.BytesIO(data + _JPEG_END), least_side) if least_side else bare


def _lacks_scans(data: bytes) -> bool:
    """Tell whether a progressive JPEG stops before the last bit of some coefficient is sent."""
    frame = data[data.rfind(b"\xff\xc2") :]
    finished = 0
    for scan in re.findall(rb"\xff\xda(\x00.{15})", frame + bytes(16), re.DOTALL):
        components = scan[2]
        first, last, bits = scan[3 + 2 * components :].ljust(3, b"\xff")[:3]
        finished += components * (last - first + 1) if bits & 0x0F == 0 else 0
    return len(frame) < 10 or finished < 64 * frame[9]
