"""Going through the pairs of a source a few at a time, and printing the results as they come."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import pandas as pd

from .._progress import progress
from ..datasets._api import stream_pairs
from ..samples import make_pairs
from ..samples._api import ImageError
from ._inputs import open_table, unreadable
from ._output import print_tables, say

# An interrupted run loses at most this many rows.
CHUNK_ROWS = 64

# Given a pair table, returns rows of results whose index is the position of the pair they are for.
# The table's column `place` says where each pair is from.
Judge = Callable[[pd.DataFrame], pd.DataFrame]


def print_results(args: Namespace, judge: Judge) -> None:
    """Print what ``judge`` says of each pair of ``args.data``, after its row, image and caption."""
    print_tables(results(args, judge), args.format)


def results(args: Namespace, judge: Judge) -> Iterator[pd.DataFrame]:
    """Yield the results of each chunk of pairs. A pair may have any number of rows."""
    table, done = open_table(args), 0
    skip = (lambda reason: say("skipped", reason)) if args.on_error == "skip" else None
    pairs = stream_pairs(table, args.images, skip, args.image_column, args.text_column)
    with progress(0, "Reading", "row") as bar:
        while chunk := list(islice(pairs, CHUNK_ROWS)):
            bar.update(len(chunk))
            # Images are checked only when one fails, since any of them can vanish after a check.
            while chunk:
                try:
                    labelled = _judged(chunk, judge, table.where)
                except ImageError:
                    places = [table.where(place) for place, _, _ in chunk]
                    if not (bad := unreadable([row[1] for row in chunk], places, args.on_error)):
                        raise
                    chunk = [row for i, row in enumerate(chunk) if i not in bad]
                else:
                    done += len(chunk)
                    yield labelled
                    break
    if not done:
        raise ValueError(f"No row of {table.name} can be used. Correct them, or pass --images.")


def _judged(
    chunk: list[tuple[Any, Any, str]], judge: Judge, where: Callable[[Any], str]
) -> pd.DataFrame:
    places, images, captions = zip(*chunk, strict=True)
    names = [f"{len(i)} bytes" if isinstance(i, bytes) else str(i) for i in images]
    named = [f"{where(place)}: {name}" for place, name in zip(places, names, strict=True)]
    found = judge(make_pairs(images, captions).assign(place=named))
    labels = pd.DataFrame({"row": places, "image": names, "caption": captions}, dtype=object)
    parts = (labels.iloc[found.index], found)
    return pd.concat([part.reset_index(drop=True) for part in parts], axis=1)
