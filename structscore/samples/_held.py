"""Keeping the images that a call has checked, so that the model need not decode them again."""

from __future__ import annotations

import weakref
import zlib
from collections.abc import Callable
from tempfile import SpooledTemporaryFile
from threading import Lock

from PIL import Image

_MEMORY_BYTES = 64 * 2**20
_MOST_BYTES = 3 * 2**30

Recall = Callable[[], Image.Image | None]


class HeldImages:
    """RGB pixels in memory, and then in a temporary file. What is lost can be decoded again."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(_MEMORY_BYTES, buffering=0)  # noqa: SIM115
        self._lock, self._end, self._room = Lock(), 0, _MOST_BYTES
        weakref.finalize(self, self._file.close)

    def keep(self, image: Image.Image) -> Recall | None:
        """Return a function that gives the image back, unless there is no room for it."""
        size, info, length = image.size, image.info, 3 * image.width * image.height
        if self._end + length > self._room:
            return None
        checksum = zlib.crc32(pixels := image.tobytes())
        with self._lock:
            start, self._end = self._end, self._end + length
            try:
                self._file.seek(start)
                self._file.write(pixels)
            except OSError:  # The disk is full, and others need it more.
                self._room = 0
                self._file.close()

        def recall() -> Image.Image | None:
            with self._lock:
                if self._file.closed:
                    return None
                self._file.seek(start)
                data = self._file.read(length)
            if zlib.crc32(data) != checksum:
                return None
            image = Image.frombytes("RGB", size, data)
            image.info.update(info)
            return image

        return recall
