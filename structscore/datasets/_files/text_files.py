"""From bytes to lines of text."""

from __future__ import annotations

import codecs
import io
import re
from collections.abc import Iterator
from pathlib import Path

from ..._wording import worded

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
# NUL, and what "surrogateescape" makes of a byte that the encoding lacks.
_NO_TEXT = re.compile("[\0\udc80-\udcff]")


def read_lines(path: Path, encoding: str | None = None, data: bytes | None = None) -> Iterator[str]:
    """Yield the lines of a file, or of its ``data``. A byte-order mark overrules ``encoding``."""
    with path.open("rb") if data is None else io.BytesIO(data) as file:
        head, done = file.read(4), 0
        file.seek(0)
        codec = next((_MARKS[m] for m in _MARKS if head.startswith(m)), encoding or "utf-8")
        try:
            with io.TextIOWrapper(file, codec, "surrogateescape") as lines:
                for line in lines:
                    if _NO_TEXT.search(line):
                        raise UnicodeError
                    done += 1
                    yield line.removeprefix("\ufeff")
        except LookupError:
            raise ValueError(f"{worded('encoding=')}{codec!r} is unknown. Try 'utf-8'.") from None
        except UnicodeError:
            raise ValueError(
                f"Line {done + 1} of {path} is not text in {codec}. Save the file as UTF-8, or "
                f"name its encoding, as in {worded('encoding=')}'cp1252' for Western Windows."
            ) from None


def read_text(path: Path, encoding: str | None = None, data: bytes | None = None) -> str:
    """Return what ``read_lines`` yields, as one text."""
    return "".join(read_lines(path, encoding, data))
