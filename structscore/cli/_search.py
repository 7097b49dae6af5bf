"""``structscore search``."""

from __future__ import annotations

import os
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import pandas as pd
from sklearn.pipeline import make_pipeline

from ..samples._api import printable, steps_of
from ..search import ImageIndex
from ._destinations import check_outputs
from ._output import TableWriter, print_table, say


def search(args: Namespace) -> None:
    index, gallery = ImageIndex.load(args.index), None
    if args.sheet and os.path.exists(args.sheet):
        check_outputs(args, index._files(index.ids_.tolist()))
    if args.sheet or args.html:
        from ..inspection._api import Gallery

        scorer = make_pipeline(*steps_of(index._estimator)[:-1], index._searching_scorer())
        gallery = Gallery(scorer, args.html, args.sheet)
    is_single = args.text is not None or args.like is not None
    with closing(TableWriter(args.format)) as writer:
        for query, (ids, *scores) in _answers(index, args):
            # pandas' own type for text cannot hold a file name that is not UTF-8.
            table = pd.DataFrame(
                {"rank": range(1, len(ids) + 1), "image": pd.Series(ids, dtype=object)}
            )
            for name, values in zip(("similarity", "probability"), scores, strict=False):
                table[name] = values.astype(float).round(6)
            if args.format == "table":
                _print_for_people(table, None if is_single or sys.stdin.isatty() else query)
            else:
                if not is_single:
                    table.insert(0, "query", pd.Series([query] * len(ids), dtype=object))
                writer.write(table)
            if gallery:
                results = zip(index._files(ids.tolist()), scores[0], strict=True)
                title, caption = (f"Like {query}", None) if args.like else (query, query)
                gallery.show(title, caption, results)


def _answers(index: ImageIndex, args: Namespace) -> Iterator[tuple[str, Any]]:
    """Yield each query with its results. One bad line does not end the run."""
    options = {"min_score": args.min_score, "distinct": args.distinct}
    if args.min_probability is not None or args.judge:
        if args.like is not None:
            raise ValueError("--min-probability and --judge are for a text. Leave out --like.")
        options |= {"min_probability": args.min_probability, "return_probability": True}
    judge, refused = None, 0
    if any(value for name, value in vars(args).items() if name.startswith("judge")):
        from ._inputs import make_judge  # A search without a judge does not wait for this.

        judge = make_judge(args)
    if args.like is not None:
        yield args.like, index.search_images(args.like, args.k, **options)
    elif args.text is not None:
        yield args.text, index.search(args.text, args.k, judge=judge, **options)
    else:
        # This loads the model, and stops at a bad option before any query is typed.
        index.search("a red ball", args.k, **options)
        for query in _lines():
            try:
                yield query, index.search(query, args.k, judge=judge, **options)
            except (ValueError, TypeError) as error:
                say("error", error)
                refused += 1
    if refused and not sys.stdin.isatty():
        raise ValueError(f"{refused} line(s) were refused, as said above. The others are answered.")


def _print_for_people(table: pd.DataFrame, heading: str | None) -> None:
    if heading:
        print(f"> {printable(heading)}")
    if len(table):
        print_table(table.assign(image=[printable(key) for key in table["image"]]), "table")
    else:
        print("No image scores that high.", flush=True)


def _lines() -> Iterator[str]:
    """Yield each query as soon as it has been typed or piped in."""
    if is_terminal := sys.stdin.isatty():
        print("Type a query and press Enter. Ctrl-C ends.\n> ", end="", file=sys.stderr, flush=True)
    for line in sys.stdin:
        if query := line.strip():
            yield query
        if is_terminal:
            print("> ", end="", file=sys.stderr, flush=True)
