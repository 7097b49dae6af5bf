"""WebDataset's shards: tar files in which the members of one sample share a name."""

from __future__ import annotations

import io
import json
import re
import tarfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...samples._api import SUFFIXES
from .columns import TEXT_NAMES
from .stored import MAX_UNPACKED_BYTES, TarImage
from .table import Record, plain
from .text_files import TextFile

TAR_SUFFIXES = (".tar", ".tar.gz", ".tgz")

# A sample's key ends at the first dot of the file's name.
_NAME = re.compile(r"(?:\./)?((?:.*/)?[^./]+)\.([^/]+)")
_TEXTS = ("txt", "text", "caption")

# A sample's members, as what follows the key in each name, and the image or the bytes.
Members = list[tuple[str, Any]]


def tar_records(path: Path, encoding: str | None) -> Iterator[Record]:
    """Yield each sample under its key. Its members need not be next to each other."""
    waiting: dict[str, Members] = {}
    last, damage = None, None
    try:
        for key, member in _members(path):
            if last is not None and key != last:
                row = _sample(path / last, waiting[last], encoding)
                if isinstance(row, dict) and any(plain(name) in TEXT_NAMES for name in row):
                    del waiting[last]
                    yield last, row
            waiting.setdefault(last := key, []).append(member)
    except (tarfile.TarError, EOFError, OSError, zlib.error) as error:
        damage = f"cannot be read to its end ({' '.join(str(error).split())}). Replace it."
    for key, members in waiting.items():
        if not all(ending.endswith("json") for ending, _ in members):
            yield key, _sample(path / key, members, encoding)
    if damage:
        yield path.name, damage


def _members(path: Path) -> Iterator[tuple[str, tuple[str, Any]]]:
    with tarfile.open(path) as tar:
        file: Any = tar.fileobj
        is_plain = isinstance(file, io.BufferedReader)
        while info := tar.next():
            tar.members.clear()  # type: ignore[attr-defined]  # It would keep every header.
            if not info.isfile() or not (match := _NAME.fullmatch(info.name)):
                continue
            if info.size > MAX_UNPACKED_BYTES:
                raise tarfile.TarError(f"{info.name} has more than {MAX_UNPACKED_BYTES:,} bytes")
            key, ending = match[1], match[2].lower()
            file.seek(info.offset_data)
            if f".{ending}".endswith(SUFFIXES):
                data = None if is_plain else file.read(info.size)
                yield key, (ending, TarImage(path, info.name, info.offset_data, info.size, data))
            elif ending.rpartition(".")[2] in (*_TEXTS, "json"):
                yield key, (ending, file.read(info.size))
        # The tarfile module takes a cut or damaged header for the end of the archive.
        file.seek(tar.offset)
        if file.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise tarfile.TarError("it is cut short or damaged")


def _sample(name: Path, members: Members, encoding: str | None) -> dict[str, Any] | str:
    images: Members = [(ending, value) for ending, value in members if isinstance(value, TarImage)]
    texts = [(ending, value) for ending, value in members if ending.endswith(_TEXTS)]
    # Beside "jpg", a member such as "mask.png" is not the sample's image.
    images, texts = ([m for m in found if "." not in m[0]] or found for found in (images, texts))
    if len(images) != 1 or len(texts) > 1:
        found = ", ".join(f"{name.name}.{ending}" for ending, _ in members)
        return f"has the files {found}. Give it one image and one caption."
    row: dict[str, Any] = {}
    try:
        for ending, data in members:
            if ending == "json" and isinstance(fields := json.loads(data), dict):
                row |= fields
        for ending, data in texts:
            row["caption"] = "".join(TextFile(Path(f"{name}.{ending}"), encoding, data))
    except (ValueError, RecursionError) as error:
        return f"has a file that cannot be read ({error}). Correct it."
    return row | {"image": images[0][1]}
