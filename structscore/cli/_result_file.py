"""The file of ``--output``, which a later run can finish.

A hidden journal lies beside it. Its first line has the settings, and each other line describes one
chunk of pairs: a digest of what was read, and the length and digest of what was written. A run
passes over the chunks for which both still hold. Whatever the file has after them must be the
start of what the run would write there, so no row is ever overwritten.
"""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO, NoReturn

import numpy as np
from filelock import FileLock, Timeout


@contextmanager
def open_results(
    path: str, settings: dict[str, Any], probe: list[float], tolerance: float
) -> Iterator[ResultFile]:
    """Begin the file, or take it up again.

    ``probe`` holds the scores of some fixed pairs, which tell a model apart from another that has
    the same name. They may differ by ``tolerance``.
    """
    target = Path(os.path.realpath(path))
    journal = target.with_name(f".{target.name}.progress")
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(f"{journal}.lock", timeout=0))
        except Timeout:
            raise ValueError(
                f"Another run is writing {path}. Wait, or name another file."
            ) from None
        header = json.dumps({"settings": settings, "probe": probe}).encode() + b"\n"
        if target.exists() and target.stat().st_size:
            _check_header(path, journal, json.loads(header), tolerance)
        else:
            journal.write_bytes(header)
            target.touch()
        files = (stack.enter_context(file.open("r+b")) for file in (target, journal))
        yield ResultFile(path, *files)


class ResultFile:
    """An open file of results. Go through ``finished_chunks`` before the first ``append``."""

    def __init__(self, path: str, file: BinaryIO, journal: BinaryIO) -> None:
        self._path, self._file, self._journal = path, file, journal

    def finished_chunks(self) -> Iterator[dict[str, Any]]:
        """Yield what ``append`` recorded of each chunk that the file still holds, whole."""
        self._journal.readline()
        while True:
            line_start, start = self._journal.tell(), self._file.tell()
            line = self._journal.readline()
            record = json.loads(line) if line.endswith(b"\n") else None
            if not record or digest(self._file.read(record["size"])) != record["output"]:
                self._journal.seek(line_start)
                self._file.seek(start)
                return
            yield record

    def append(self, text: str, record: dict[str, Any], ending: str) -> None:
        """Write a chunk. ``ending`` is what an earlier run may have closed the file with."""
        start, data = self._file.tell(), text.encode()
        if self._holds_only(ending):
            self._file.truncate(start)
        if not data.startswith(self._file.read(len(data))):
            refuse(self._path, "was changed after it was written")
        self._file.seek(start)
        self._file.write(data)
        self._file.flush()
        line = json.dumps(record | {"size": len(data), "output": digest(data)})
        self._journal.truncate()
        self._journal.write(f"{line}\n".encode())
        self._journal.flush()

    def close(self, ending: str) -> None:
        """Make the file a whole one of its format, unless it goes on with something else."""
        if self._holds_only(ending):
            self._file.write(ending.encode())

    def _holds_only(self, ending: str) -> bool:
        """Tell whether the rest of the file is at most this."""
        start, rest = self._file.tell(), self._file.read(len(ending) + 1)
        self._file.seek(start)
        return ending.encode().startswith(rest)


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def refuse(path: str, reason: str) -> NoReturn:
    raise ValueError(f"--output {path} {reason}. Name another file, or delete it to start again.")


def _check_header(path: str, journal: Path, header: dict[str, Any], tolerance: float) -> None:
    try:
        with journal.open("rb") as file:
            stored = json.loads(file.readline())
    except (FileNotFoundError, ValueError):
        refuse(path, f"exists, and there is no record {journal.name} of a run that began it")
    for name, value in header["settings"].items():
        if (old := stored["settings"].get(name)) != value:
            refuse(path, f"was begun with other settings: {name} was {old!r}, and is now {value!r}")
    if not np.allclose(stored["probe"], header["probe"], rtol=1e-4, atol=tolerance):
        refuse(path, "was begun with a model, a precision or a fit that gives other scores")
