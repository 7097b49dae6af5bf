"""``structscore grade``."""

from __future__ import annotations

import os
from argparse import Namespace
from contextlib import nullcontext
from pathlib import Path

import pandas as pd

from .. import inspection
from .._atomic import replacing
from ..samples._api import beside, printable
from ._inputs import make_verifier, no_usable_row, open_table, pair_table, read_rows, readable_pairs
from ._output import TableWriter, print_findings, print_json, print_table


def grade(args: Namespace) -> None:
    by = args.by or "system"
    tables = [_read(args, path, name, by) for name, path in _names(args.data).items()]
    table = pd.concat(tables)
    if missing := [name for name in args.breakdown or () if name not in table]:
        raise ValueError(f"--breakdown must name some of {list(table)}; got {missing[0]!r}.")
    # With --fit, the labels may be in that file alone.
    has_labels = not args.fit or args.labels in table
    labels = {"labels": args.labels or None, "pos_label": args.pos_label} if has_labels else {}
    grades = inspection.grade(make_verifier(args), table, by=by, pair_by=args.pair_by, **labels)
    parts = {"skills": grades.skills} | {n: grades.breakdown(n) for n in args.breakdown or ()}
    # If either file cannot be written, neither is put in place.
    with replacing(args.rows) if args.rows else nullcontext() as file:
        if file:
            rows = beside(pd.DataFrame({"row": table.index}), grades.rows.reset_index(drop=True))
            file.write_text(TableWriter("csv").lines(rows), encoding="utf-8")
        if args.report:
            grades.to_html(args.report, breakdown=args.breakdown)
    if args.format == "json":
        results = {
            k: part.reset_index() for k, part in ({"summary": grades.summary} | parts).items()
        }
        print_json(results | {"findings": grades.findings()})
    elif args.format == "csv":
        print_table(grades.summary.reset_index(), "csv")
    else:
        print(grades, end="\n\n")
        for part in parts.values():
            scores = part["score"].unstack(0).rename(index=printable, columns=printable)
            print_table(scores.reset_index(), "table")
            print()
        print_findings(grades.findings())


def _names(paths: list[str]) -> dict[str, str]:
    """Name each source by the last part of its path that tells it from all the others."""
    whole = [Path(os.path.abspath(os.path.expanduser(path))) for path in paths]
    stems = [path.name if path.is_dir() else path.stem for path in whole]
    parents = (
        [p.parts[-depth] for p in whole] for depth in range(1, min(len(p.parts) for p in whole))
    )
    if len(set(map(os.path.realpath, whole))) < len(paths):
        raise ValueError("One source is named twice. Name each once.")
    names = next((n for n in (stems, *parents) if len(set(n)) == len(paths)), paths)
    return dict(zip(names, paths, strict=True))


def _read(args: Namespace, path: str, name: str, by: str) -> pd.DataFrame:
    """Return a source's pairs, indexed by their places, once each image has been checked."""
    pairs = readable_pairs(list(read_rows(open_table(args, path, args.split), args)), args)
    if not pairs:
        raise no_usable_row(path)
    table = beside(pair_table(pairs), pd.DataFrame([pair.others for pair in pairs], dtype=object))
    if by not in table and by != "system":
        raise ValueError(f"--by must be one of the columns {list(table)}; got {by!r}.")
    # Beside other sources, a column "system" more likely holds a system prompt than a name.
    if by not in table or not (args.by or len(args.data) == 1):
        table = beside(pd.DataFrame({by: name}, table.index), table)
    return table.set_axis([pair.place for pair in pairs])
