"""From bytes to text, in the encodings that the manual names."""

from __future__ import annotations

import io
import json
import logging
from collections.abc import Iterator
from itertools import chain, takewhile
from pathlib import Path
from typing import IO

from bs4 import UnicodeDammit

_BLOCK = 2**20

logger = logging.getLogger("structscore")


class TextFile:
    """A file, or an archive's member whose ``data`` is given. Iterating gives its lines anew."""

    def __init__(self, path: Path, encoding: str | None = None, data: bytes | None = None) -> None:
        self.path, self._data = path, data
        with self._open() as file:
            self._encoding = encoding or self._detect(_sample(file))

    def __iter__(self) -> Iterator[str]:
        try:
            with self._open() as file, io.TextIOWrapper(file, self._encoding) as text:
                for n, line in enumerate(chain([text.readline().removeprefix("\ufeff")], text), 1):
                    if "\0" in line:
                        raise self._refusal(f"{self._encoding}: line {n} has a NUL character")
                    yield line
        except LookupError:
            raise ValueError(f"encoding={self._encoding!r} is unknown. Try 'utf-8'.") from None
        except UnicodeError:
            raise self._refusal(self._encoding) from None

    def _open(self) -> IO[bytes]:
        return self.path.open("rb") if self._data is None else io.BytesIO(self._data)

    def _detect(self, data: bytes) -> str:
        # Any bytes are Latin-1, so the library stops there and never guesses at another encoding.
        allowed = [json.detect_encoding(data), "cp1252", "latin-1"]
        # The padding is valid in each of them. The library takes an empty text for a failure.
        found = UnicodeDammit(data + bytes(4), user_encodings=allowed).original_encoding
        if found == "latin-1" or (found == "cp1252" and b"\0" in data):
            raise self._refusal("UTF-8, UTF-16 or Windows-1252")
        if found == "cp1252":
            logger.warning("%s is not UTF-8, and is read as Windows-1252.", self.path)
        return str(found)

    def _refusal(self, tried: str) -> ValueError:
        return ValueError(
            f"{self.path} is not text in {tried}. Save it in UTF-8, or name its encoding."
        )


def _sample(file: IO[bytes]) -> bytes:
    """Return the first block that is not plain ASCII, up to the end of a character."""
    blocks, words = iter(lambda: file.read(_BLOCK), b""), iter(lambda: file.read(4), b"")
    block = next((block for block in blocks if not block.isascii() or b"\0" in block), b"")
    rest = list(takewhile(lambda word: not word.isascii(), words))
    return block + b"".join(rest)
