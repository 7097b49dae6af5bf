"""Going through the pairs of a source a few at a time, and writing the results as they come."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pandas as pd

from .._parallel import batched
from .._progress import progress
from ..datasets._api import Pair
from ..samples._api import ImageError, beside
from ._inputs import no_usable_row, open_table, read_rows, readable_pairs
from ._output import TableWriter, say
from ._result_file import describe_chunk, open_results

# An interrupted run loses at most this many rows, and the progress bar moves by them.
CHUNK_ROWS = 64
_JUDGED_ROWS = 8

Results = Callable[[list[Pair]], tuple[pd.DataFrame, Any]]


def write_results(
    args: Namespace,
    estimator: Any,
    results: Results,
    restore: Callable[[list[Pair], Any], None] = lambda chunk, summary: None,
    caption_column: str = "caption",
) -> None:
    """Write the results of each pair of ``args.data``, between its place and its other columns.

    ``results`` returns any number of rows for each pair of a chunk, indexed by the pair's position,
    and a summary that JSON can hold. For a chunk that an earlier run finished, ``restore`` gets
    that summary instead. The source's caption is written as ``caption_column``.
    """
    suffix = Path(args.output or "").suffix.lower()[1:]
    args.format = args.format or (suffix if suffix in ("json", "jsonl") else "csv")
    table, done = open_table(args, args.data, args.split), 0
    pairs = read_rows(table, args)
    with ExitStack() as stack:
        writer: Any = TableWriter(args.format)
        if args.output:
            writer = stack.enter_context(open_results(args, estimator))
            for chunk, summary in writer.finished(pairs, table.name):
                restore(chunk, summary)
                done += len(chunk)
            if done:
                say("note", f"{args.output} already holds the first {done:,} pairs.")
        stack.callback(writer.close)
        bar = stack.enter_context(progress(0, "Judging" if args.judge else "Reading", "row"))
        for chunk in batched(pairs, _JUDGED_ROWS if args.judge else CHUNK_ROWS):
            record = describe_chunk(chunk) if args.output else {}
            rows, summary, scored = _results_of(chunk, results, args, caption_column)
            if args.output:
                unread = [position for position, pair in enumerate(chunk) if pair not in scored]
                writer.append(rows, record | {"unread": unread, "note": summary})
            else:
                writer.write(rows)
            done += len(scored)
            bar.update(len(chunk))
    if not done:
        raise no_usable_row(table.name)


def _results_of(
    chunk: list[Pair], results: Results, args: Namespace, caption_column: str
) -> tuple[pd.DataFrame, Any, list[Pair]]:
    """Return a chunk's rows, its summary, and the pairs whose images could be read."""
    if not chunk:
        return pd.DataFrame(), None, []
    # Images are checked only when one fails, since any of them can vanish after a check.
    try:
        found, summary = results(chunk)
    except ImageError:
        if len(readable := readable_pairs(chunk, args)) == len(chunk):
            raise
        return _results_of(readable, results, args, caption_column)
    pairs = [chunk[position] for position in found.index]
    cells = [(pair.place, pair.image_name, pair.text) for pair in pairs]
    labels = pd.DataFrame(cells, columns=["row", "image", caption_column], dtype=object)
    others = pd.DataFrame([pair.others for pair in pairs], dtype=object)
    return beside(pd.concat([labels, found.reset_index(drop=True)], axis=1), others), summary, chunk
