"""WebDataset's shards: tar files in which the members of one sample share a name."""

from __future__ import annotations

import io
import json
import lzma
import posixpath
import tarfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...samples._api import SUFFIXES, file_version, is_hidden
from .stored import MAX_UNPACKED_BYTES, PackedImage, check_unchanged
from .table import Record
from .text_files import read_text

TAR_SUFFIXES = (".tar", ".tgz", *(f".tar.{x}" for x in ("gz", "bz2", "xz", "zst", "lz4")))

_TEXTS = (".txt", ".text", ".caption")
_READ_ERRORS = (tarfile.TarError, EOFError, OSError, zlib.error, lzma.LZMAError)

# Where a member's archive starts, in a file of several that were joined, and the member's name.
Name = tuple[int, str]
# The offset and size of a member's bytes, or None for a link that leads nowhere.
Span = tuple[int, int] | None


def tar_records(path: Path, encoding: str | None) -> Iterator[Record]:
    """Yield each sample under its key. Its members need not be next to each other."""
    version, pending = file_version(path), defaultdict(list)
    members, damage = _list_members(path)
    counts = Counter(keys := _keys([name for name, _ in members]))
    try:
        with tarfile.open(path) as tar:
            file: Any = tar.fileobj
            for key, ((_, name), span) in zip(keys, members, strict=True):
                is_image, content = name.lower().endswith(SUFFIXES), None
                # A compressed shard has no random access, so its images are kept in memory.
                if span and not (is_image and isinstance(file, io.BufferedReader)):
                    file.seek(span[0])
                    content = file.read(span[1])
                if span and is_image:
                    content = PackedImage(path, name, version, _read_member, (*span, content))
                pending[key].append((name, content))
                if len(pending[key]) == counts[key]:
                    check_unchanged(path, version)
                    yield key[1], _sample(path, key[1], pending.pop(key), encoding)
    except _READ_ERRORS as error:
        damage = str(error)
    if damage:
        yield path.name, f"cannot be read to its end ({' '.join(damage.split())}). Replace it."


def _read_member(path: Path, offset: int, size: int, content: bytes | None) -> bytes:
    with path.open("rb") as file:
        file.seek(offset)
        return file.read(size) if content is None else content


def _list_members(path: Path) -> tuple[list[tuple[Name, Span]], str]:
    """Return the images, texts and JSON files, with links followed, and what cut the list short."""
    found: list[tuple[Name, Span]] = []
    tar: Any
    links, start, damage = {}, 0, ""
    try:
        with tarfile.open(path) as tar:
            while not damage:
                while info := tar.next():
                    tar.members.clear()  # It would keep every header.
                    name = posixpath.normpath(info.name)
                    if info.linkname:
                        target = posixpath.join(
                            posixpath.dirname(name) * info.issym(), info.linkname
                        )
                        links[start, name] = start, posixpath.normpath(target)
                    is_whole = info.isfile() and not info.sparse and info.size <= MAX_UNPACKED_BYTES
                    found.append(
                        ((start, name), (info.offset_data, info.size) if is_whole else None)
                    )
                # The tarfile module takes any zeros, and a damaged header, for the end. A true end
                # is two blocks of zeros, alone or filled up to a record. An archive may follow.
                tar.fileobj.seek(tar.offset)
                padded = 1024 + -(tar.offset + 1024 - start) % tarfile.RECORDSIZE
                rest = tar.fileobj.read(padded + tarfile.BLOCKSIZE)
                if (zeros := len(rest) - len(rest.lstrip(b"\0"))) not in (1024, padded):
                    damage = f"it is cut short, damaged or blank from byte {tar.offset:,}"
                elif zeros == len(rest):
                    break
                start = tar.offset = tar.offset + zeros
    except _READ_ERRORS as error:
        found, damage = found[:-1], str(error)  # The last member may be cut.
    spans, wanted = dict(found), (*SUFFIXES, *_TEXTS, ".json")
    return [
        (name, span or spans.get(links.get(name, name)))
        for name, span in found
        if name[1].lower().endswith(wanted) and not is_hidden(posixpath.basename(name[1]))
    ], damage


def _keys(names: list[Name]) -> list[Name]:
    """Return each member's sample. Its key may have dots, as in "cat.1.png" and "cat.1.txt".

    A further word that no other member shares, as in "a.mask.png" or "a.jpg.txt", names a field of
    the sample "a", if there is one.
    """
    stems = [(start, posixpath.splitext(name)[0]) for start, name in names]
    counts, keys = Counter(stems), []
    for start, stem in stems:
        base, _, word = stem.rpartition(".")
        is_field = word.isalpha() and counts[start, stem] == 1 and (start, base) in counts
        keys.append((start, base if is_field else stem))
    return keys


def _sample(
    path: Path, key: str, members: list[tuple[str, Any]], encoding: str | None
) -> dict[str, Any] | str:
    def pick(suffixes: tuple[str, ...]) -> list[tuple[str, Any]]:
        found = [member for member in members if member[0].lower().endswith(suffixes)]
        return [member for member in found if posixpath.splitext(member[0])[0] == key] or found

    images, texts, row = pick(SUFFIXES), pick(_TEXTS), dict[str, Any]()
    if unread := [name for name, content in members if content is None]:
        return f"has {unread[0]}, which is a broken link, sparse or above 1 GiB. Replace it."
    if len(images) != 1 or len(texts) > 1:
        names = ", ".join(name for name, _ in members)
        return f"has the files {names}. Give it one image and one caption."
    try:
        for _, data in pick((".json",)):
            row |= fields if isinstance(fields := json.loads(data), dict) else {}
        for name, data in texts:
            row["caption"] = read_text(path / name, encoding, data)
    except (ValueError, RecursionError) as error:
        return f"has a file that cannot be read ({error}). Correct it."
    return row | {"image": images[0][1]}
