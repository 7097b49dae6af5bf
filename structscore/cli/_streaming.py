"""Going through the pairs of a source a few at a time, and writing the results as they come."""

from __future__ import annotations

import os
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from PIL import Image

from .._progress import progress
from ..datasets._api import Table, iter_pairs
from ..inspection._api import beside
from ..samples import make_pairs
from ..samples._api import ImageError
from ._inputs import open_table, unreadable
from ._output import TableText, say
from ._result_file import ResultFile, digest, open_results, refuse

# An interrupted run loses at most this many rows, and the progress bar moves by them.
CHUNK_ROWS = 64
_JUDGED_ROWS = 8
# A server's log odds vary with what else it is asked at the time.
_SERVER_TOLERANCE = 0.05

# The options that may differ when a run is taken up again. Those that name the data are not
# compared, since the rows themselves are.
_FREE = {
    "output",
    "report",
    "cache",
    "device",
    "on_error",
    "data",
    "images",
    "fit",
    "judge_key_env",
}
_PROBES = ("two red cats to the left of a blue dog", "A grey wall. There is no hat.")


class Pair(NamedTuple):
    """An image and a caption, with their place in the source and the other cells of their row."""

    place: Any
    where: str
    image: Any
    caption: str
    others: dict[str, Any]

    @property
    def name(self) -> str:
        """The image's path, or what stands for it."""
        return f"{len(self.image)} bytes" if isinstance(self.image, bytes) else str(self.image)


def read_rows(table: Table, args: Namespace) -> Iterator[Pair]:
    """Yield the pairs of a table as it is read."""
    skip = (lambda reason: say("skipped", reason)) if args.on_error == "skip" else None
    columns = args.image_column, args.text_column
    for pair in iter_pairs(table, args.images, skip, *columns, args.caption_per_line):
        yield Pair(pair.place, table.where(pair.place), pair.image, pair.text, pair.others)


def pair_table(chunk: list[Pair]) -> pd.DataFrame:
    return make_pairs([pair.image for pair in chunk], [pair.caption for pair in chunk])


def write_results(
    args: Namespace,
    estimator: Any,
    results: Callable[[list[Pair]], tuple[pd.DataFrame, Any]],
    recall: Callable[[list[Pair], Any], None] = lambda chunk, note: None,
) -> None:
    """Write the results of each pair of ``args.data``, between its place and its other columns.

    ``results`` returns any number of rows for each pair of a chunk, indexed by the pair's position,
    and a note that JSON can hold. For a chunk that an earlier run finished, ``recall`` gets that
    note instead.
    """
    suffix = Path(args.output or "").suffix.lower()[1:]
    args.format = args.format or (suffix if suffix in ("json", "jsonl") else "csv")
    table, text, done, file = open_table(args), TableText(args.format), 0, None
    pairs = read_rows(table, args)
    with ExitStack() as stack:
        if args.output:
            settings = {name: value for name, value in vars(args).items() if name not in _FREE}
            probe, tolerance = _probe(estimator), _SERVER_TOLERANCE if args.judge_url else 1e-5
            file = stack.enter_context(open_results(args.output, settings, probe, tolerance))
            for record in file.finished_chunks():
                chunk = list(islice(pairs, record["pairs"]))
                if _identify(chunk) != record["input"]:
                    refuse(args.output, f"holds the results of other rows than {table.name} has")
                if chunk := [pair for i, pair in enumerate(chunk) if i not in record["unread"]]:
                    recall(chunk, record["note"])
                done, text.columns = done + len(chunk), record["columns"]
            if done:
                say("note", f"{args.output} already holds the first {done:,} pairs.")
        stack.callback(_close, file, text)
        bar = stack.enter_context(progress(0, "Judging" if args.judge else "Reading", "row"))
        while chunk := list(islice(pairs, _JUDGED_ROWS if args.judge else CHUNK_ROWS)):
            record = {"pairs": len(chunk), "input": file and _identify(chunk)}
            rows, note, unread = _results_of(chunk, results, args.on_error)
            ending, lines = text.ending(), text.lines(rows)
            if file:
                record |= {"unread": unread, "note": note, "columns": text.columns}
                file.append(lines, record, ending)
            else:
                print(lines, end="", flush=True)
            done += len(chunk) - len(unread)
            bar.update(len(chunk))
    if not done:
        raise ValueError(f"No row of {table.name} can be used. Correct them, or pass --images.")


def _close(file: ResultFile | None, text: TableText) -> None:
    if file:
        file.close(text.ending())
    else:
        print(text.ending(), end="", flush=True)


def _results_of(
    chunk: list[Pair], results: Callable[[list[Pair]], tuple[pd.DataFrame, Any]], on_error: str
) -> tuple[pd.DataFrame, Any, list[int]]:
    """Return a chunk's rows, its note, and the positions of the images that cannot be read."""
    kept = dict(enumerate(chunk))
    rows, note = pd.DataFrame(), None
    # Images are checked only when one fails, since any of them can vanish after a check.
    while pairs := list(kept.values()):
        try:
            found, note = results(pairs)
        except ImageError:
            if not (
                bad := unreadable([p.image for p in pairs], [p.where for p in pairs], on_error)
            ):
                raise
            kept = {key: kept[key] for i, key in enumerate(kept) if i not in bad}
            continue
        pairs = [pairs[position] for position in found.index]
        cells = [(pair.place, pair.name, pair.caption) for pair in pairs]
        labels = pd.DataFrame(cells, columns=["row", "image", "caption"], dtype=object)
        others = pd.DataFrame([pair.others for pair in pairs], dtype=object)
        rows = beside(pd.concat([labels, found.reset_index(drop=True)], axis=1), others)
        break
    return rows, note, [i for i in range(len(chunk)) if i not in kept]


def _identify(chunk: list[Pair]) -> str:
    """Return a digest of the rows, which changes also if one of their image files does."""

    def version(image: Any) -> Any:
        if isinstance(image, (str, os.PathLike)) and os.path.isfile(image):
            return os.path.realpath(image), os.path.getsize(image), os.path.getmtime(image)
        return digest(image) if isinstance(image, bytes) else str(image)

    return digest(ascii([(p.place, version(p.image), p.caption, p.others) for p in chunk]).encode())


def _probe(estimator: Any) -> list[float]:
    colours = np.random.RandomState(0).randint(256, size=(4, 4, 3)).astype(np.uint8)
    image = Image.fromarray(colours).resize((64, 64), Image.Resampling.NEAREST)
    return estimator.decision_function(make_pairs([image] * len(_PROBES), _PROBES)).tolist()
