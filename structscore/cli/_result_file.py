"""The file of ``--output``, which a later run can finish.

A hidden journal lies beside it. Its first line has the settings, and each other line describes one
chunk of pairs: digests of what was read, and the length and digest of what was written. A run
skips the chunks whose digests still match. Whatever the file has after them must be the start of
what the run would write there, so no finished row is ever overwritten.
"""

from __future__ import annotations

import copy
import hashlib
import json
import os
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, NoReturn

import numpy as np
import pandas as pd
from filelock import FileLock, Timeout
from PIL import Image

from ..datasets._api import PackedImage, Pair
from ..samples import make_pairs
from ..samples._api import StoredImage
from ._output import TableWriter

# The options that may differ when a run is resumed. Those that name the data are not
# compared, since the rows themselves are.
_MAY_DIFFER = (
    "output report cache device on_error data images fit "
    "judge_key_env judge_max_concurrent judge_trust_remote_code"
)
# Their scores on a fixed picture tell a model apart from another that has the same name.
_PROBES = ("two red cats to the left of a blue dog", "A grey wall. There is no hat.")


@contextmanager
def open_results(args: Namespace, estimator: Any) -> Iterator[ResultFile]:
    """Begin the file of ``--output``, or resume it."""
    settings = {
        name: value for name, value in vars(args).items() if name not in _MAY_DIFFER.split()
    }
    header = json.dumps({"settings": settings, "probe": _probe(estimator)}).encode() + b"\n"
    target = Path(os.path.realpath(args.output))
    journal = target.with_name(f".{target.name}.progress")
    try:
        lock = FileLock(f"{journal}.lock").acquire(timeout=0)
    except Timeout:
        raise ValueError(
            f"Another run is writing {args.output}. Wait, or name another file."
        ) from None
    with lock:
        if target.exists() and target.stat().st_size:
            _check_header(args, journal, json.loads(header))
        else:
            journal.write_bytes(header)
            target.touch()
        with target.open("r+b") as file, journal.open("r+b") as journal_file:
            yield ResultFile(args, file, journal_file)


class ResultFile(TableWriter):
    """An open file of results. Go through ``finished`` before the first ``append``."""

    def __init__(self, args: Namespace, file: BinaryIO, journal: BinaryIO) -> None:
        super().__init__(args.format)
        self._path, self._file, self._journal = args.output, file, journal
        self._has_server = bool(args.judge_url)
        # Whether the rows after the finished chunks may be replaced by rows with other scores.
        self._may_rescore = True

    def finished(self, pairs: Iterator[Pair], source: str) -> Iterator[tuple[list[Pair], Any]]:
        """Take the chunks that the file holds from ``pairs``, and yield each with its summary."""
        self._journal.readline()
        while (line := self._journal.readline()).endswith(b"\n"):
            record = json.loads(line)
            if _digest(data := self._peek(record["size"])) != record["output"]:
                self._may_rescore = self._has_server and len(data) < record["size"]
                break
            self._file.seek(len(data), os.SEEK_CUR)
            chunk, self.columns = list(islice(pairs, record["pairs"])), record["columns"]
            now = describe_chunk(chunk)
            if not now.items() <= _upgrade(record, chunk, now, self._journal).items():
                _refuse(self._path, f"holds the results of other rows than {source} has")
            if chunk := [pair for i, pair in enumerate(chunk) if i not in record["unread"]]:
                yield chunk, record["note"]
        self._journal.seek(-len(line), os.SEEK_CUR)

    def append(self, table: pd.DataFrame, record: dict[str, Any]) -> None:
        """Write a chunk's results, and then its line in the journal."""
        if self._ends_here() or (self._may_rescore and self._goes_on_with(table)):
            self._file.truncate()
        data = self.lines(table).encode()
        if not data.startswith(self._peek(len(data))):
            _refuse(self._path, "was changed after it was written")
        self._file.write(data)
        self._file.flush()
        written = {"columns": self.columns, "size": len(data), "output": _digest(data)}
        self._journal.truncate()
        self._journal.write(f"{json.dumps(record | written)}\n".encode())
        self._journal.flush()

    def close(self) -> None:
        """Make the file a whole one of its format, unless it goes on with something else."""
        if self._ends_here():
            self._file.write(self.ending().encode())

    def _ends_here(self) -> bool:
        """Tell whether the rest of the file is at most what an earlier run closed it with."""
        ending = self.ending().encode()
        return ending.startswith(self._peek(len(ending) + 1))

    def _goes_on_with(self, table: pd.DataFrame) -> bool:
        """Tell whether the rest of the file begins as these rows do, up to their first result."""
        masked = table.assign(**dict.fromkeys(table.columns[3:4], "?"))
        versions = [copy.copy(self).lines(rows).encode() for rows in (table, masked)]
        first_pair = os.path.commonprefix(versions)  # noqa: RUF071
        return bool(first_pair) and self._peek(len(first_pair)) == first_pair

    def _peek(self, size: int) -> bytes:
        """Return the next bytes of the file, without moving on."""
        data = self._file.read(size)
        self._file.seek(-len(data), os.SEEK_CUR)
        return data


def describe_chunk(chunk: list[Pair]) -> dict[str, Any]:
    """Return digests of the rows, which change also if one of their images does."""
    rows = [(pair.place, _version(pair.image), pair.text, pair.others) for pair in chunk]
    stored = dict.fromkeys(pair.image for pair in chunk if isinstance(pair.image, StoredImage))
    digests = [_digest(ascii(values).encode()) for values in (rows, list(map(_content, stored)))]
    return {"pairs": len(chunk), "input": digests[0], "stored": digests[1]}


def _upgrade(
    record: dict[str, Any], chunk: list[Pair], now: dict[str, Any], journal: BinaryIO
) -> dict[str, Any]:
    """Add ``stored`` to a record of an earlier release. It matches unless an archive is newer."""
    changed = [max(p.image.version[1:3]) for p in chunk if isinstance(p.image, PackedImage)]
    is_older = max(changed, default=0) <= os.fstat(journal.fileno()).st_mtime_ns
    return {"stored": now["stored"] if is_older else None} | record


def _content(image: StoredImage) -> str | None:
    try:
        data = image.load()  # A Dataset gives a decoded image.
        return _digest(data.tobytes() if isinstance(data, Image.Image) else data)
    except Exception:  # Scoring says what is wrong with the image.
        return None


def _version(image: Any) -> Any:
    if isinstance(image, (str, os.PathLike)) and os.path.isfile(image):
        return os.path.realpath(image), os.path.getsize(image), os.path.getmtime(image)
    return _digest(image) if isinstance(image, bytes) else str(image)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def _probe(estimator: Any) -> list[float]:
    colours = np.random.RandomState(0).randint(256, size=(4, 4, 3)).astype(np.uint8)
    image = Image.fromarray(colours).resize((64, 64), Image.Resampling.NEAREST)
    return estimator.decision_function(make_pairs([image] * len(_PROBES), _PROBES)).tolist()


def _check_header(args: Namespace, journal: Path, header: dict[str, Any]) -> None:
    path = args.output
    try:
        with journal.open("rb") as file:
            stored = json.loads(file.readline())
    except (FileNotFoundError, ValueError):
        _refuse(path, f"exists, and there is no record {journal.name} of a run that began it")
    if args.command == "verify" and "sentences" not in stored["settings"]:
        _refuse(path, "was begun by an earlier release, whose verifier gives other scores")
    for name, new in header["settings"].items():
        if (old := stored["settings"].get(name, new)) != new:
            _refuse(path, f"was begun with other settings: {name} was {old!r}, and is now {new!r}")
    # A server's log odds vary with what else it is asked at the time.
    rtol, atol = (0.1, 0.05 if args.command == "score" else 0.5) if args.judge_url else (1e-4, 1e-5)
    if not np.allclose(stored["probe"], header["probe"], rtol, atol):
        _refuse(path, "was begun with a model, a precision or a fit that gives other scores")


def _refuse(path: str, reason: str) -> NoReturn:
    raise ValueError(f"--output {path} {reason}. Name another file, or delete it to start again.")
