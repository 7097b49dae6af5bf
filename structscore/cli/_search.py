"""The commands ``index`` and ``search``."""

from __future__ import annotations

import sys
import warnings
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from ..datasets._api import SkippedRowsWarning
from ..encoders import Encoder
from ..evidence import Judge
from ..inspection._api import read_hits, render_results, save_contact_sheet, save_page
from ..samples._api import printable, steps_of
from ..search import ImageIndex
from ..search._api import files_of, holds_index, recorded_scorer, stored_scorer, update_folder
from ._inputs import make_estimator
from ._output import print_table, print_tables, say


def index(args: Namespace) -> None:
    if not (folder := Path(args.folder).expanduser().resolve()).is_dir():
        raise ValueError(f"{args.folder} is no folder. Pass the folder that holds the images.")
    result = _open_index(args).set_params(path=args.index, on_error=args.on_error, n_jobs=args.jobs)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Skipped ")
        update_folder(result, folder)
    if args.compact:
        result.save(args.index)
    if result.skipped_:
        warnings.warn(SkippedRowsWarning("Skipped", list(result.skipped_.values())), stacklevel=1)
    changes = ", ".join(f"{count:,} {kind}" for kind, count in result.changes_.items())
    print(f"structscore: {changes}.", file=sys.stderr)
    print(f"{printable(args.index)} holds {len(result):,} images.")


def search(args: Namespace) -> None:
    tables = _answers(ImageIndex.load(args.index), args)
    if args.format != "table":
        print_tables(tables, args.format)
        return
    for table in tables:
        if "query" in table and not sys.stdin.isatty():
            print(f"> {printable(table.attrs['query'])}")
        shown = table.drop(columns="query", errors="ignore")
        shown["image"] = [printable(str(key)) for key in table["image"]]
        if len(shown):
            print_table(shown, "table")
        else:
            print("No image scores that high.")
        sys.stdout.flush()


def _answers(index: ImageIndex, args: Namespace) -> Iterator[pd.DataFrame]:
    """Yield the results of each query, and then draw them. One bad line does not end the run."""
    is_single, refused = args.text is not None or args.like is not None, 0
    sections: list[str] = []
    find = index.search if args.like is None else index.search_images
    options = {"min_score": args.min_score, "distinct": args.distinct}
    if args.min_probability is not None or args.judge:
        if args.like is not None:
            raise ValueError("--min-probability and --judge are for a text. Leave out --like.")
        options |= {"min_probability": args.min_probability, "return_probability": True}
    if not is_single:
        # This loads the model, and stops at a bad option before any query is typed.
        index.search("a red ball", args.k, **options)
    options |= {"judge": Judge() if args.judge is True else args.judge} if args.judge else {}
    for query in [args.text if args.like is None else args.like] if is_single else _lines():
        try:
            ids, scores, *chances = find(query, args.k, **options)
        except (ValueError, TypeError) as error:
            if is_single:
                raise
            say("error", error)
            refused += 1
            continue
        columns = {
            "rank": range(1, len(ids) + 1),
            # pandas' own type for text cannot hold a file name that is not UTF-8.
            "image": pd.Series(ids, dtype=object),
            "similarity": scores.astype(float).round(6),
            **({"probability": chances[0].astype(float).round(6)} if chances else {}),
        }
        asked = {} if is_single else {"query": pd.Series([query] * len(ids), dtype=object)}
        table = pd.DataFrame(asked | columns)
        table.attrs["query"] = query
        yield table
        if args.sheet or args.html:
            files = files_of(index, ids.tolist())
            hits = read_hits(stored_scorer(index), None if args.like else query, files, scores)
            title = f"Like {query}" if args.like else query
            if args.sheet:
                save_contact_sheet(title, hits, args.sheet)
            if args.html:
                sections.insert(0, render_results(title, hits))
                save_page(sections, args.html)
    if refused and not sys.stdin.isatty():
        raise ValueError(f"{refused} line(s) were refused, as said above. The others are answered.")


def _lines() -> Iterator[str]:
    """Yield each query as soon as it has been typed or piped in."""
    if is_terminal := sys.stdin.isatty():
        print("Type a query and press Enter. Ctrl-C ends.", file=sys.stderr)
    while True:
        if is_terminal:
            print("> ", end="", file=sys.stderr, flush=True)
        if not (line := sys.stdin.readline()):
            return
        if line := line.strip():
            yield line


def _open_index(args: Namespace) -> ImageIndex:
    """Return the index with the model and scorer that it records, but for what the options name."""
    chosen = make_estimator(args, args.scorer)
    if not holds_index(args.index):
        return ImageIndex(chosen)
    recorded = recorded_scorer(args.index)
    encoder = steps_of(chosen if args.model else recorded)[-1].encoder
    encoder = encoder if isinstance(encoder, Encoder) else Encoder(encoder)
    encoder.set_params(device=args.device, cache=args.cache or True)
    if args.precision != "auto":
        encoder.set_params(precision=args.precision)
    is_named = args.scorer != "default" or args.parser or args.set or args.replace_scorer
    steps_of(scorer := chosen if is_named else recorded)[-1].set_params(encoder=encoder)
    index = ImageIndex.load(args.index, scorer)
    if args.replace_scorer:
        index.save(args.index, overwrite=True)
    return index
