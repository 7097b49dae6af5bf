"""The audit command, for images with captions and for documents with queries."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path
from typing import Any

import pandas as pd

from .. import inspection
from ..datasets._api import Table, read_table
from ..inspection._api import findings, summary_table
from ._inputs import load_data, make_estimator
from ._output import print_findings, print_table, say


def audit(args: Namespace) -> None:
    scorer, X, y, distractors = _read(args)
    model = make_estimator(args, scorer)
    table = inspection.audit(model, X, y, args.edits, scoring=args.metric, distractors=distractors)
    if args.report:
        inspection.audit_report(table, args.report)
    if args.format != "table":
        print_table(table.reset_index(), args.format)
    else:
        print(summary_table(table), end="\n\n")
        print_findings(findings(table))


def _read(args: Namespace) -> tuple[str, list[Any], list[Any], list[str] | None]:
    """Return the scorer's name, ``X``, ``y`` and the distractors."""
    names = args.document_column or "document", args.query_column or "query"
    if args.document_column or args.query_column:
        table = read_table(args.data, args.encoding, names, args.split)
    elif args.images or args.image_column or args.text_column or not Path(args.data).is_file():
        return args.scorer, *load_data(args), None
    else:
        try:
            table = read_table(args.data, args.encoding, names, args.split)
            if any(table.find(name) is None for name in names):
                return args.scorer, *load_data(args), None
        except ValueError as error:
            raise ValueError(
                f"{error} If it holds texts to search, pass --document-column and --query-column."
            ) from error
    if args.scorer == "published" or args.set:
        raise ValueError("Documents are scored whole. Drop --scorer and --set.")
    if not args.model:
        raise ValueError(
            f"{args.data} holds documents and queries. Name the model to audit, as in "
            "--model sentence-transformers/all-MiniLM-L6-v2."
        )
    documents, queries, distractors = _split(table, names, args.on_error)
    return "global", documents, queries, distractors or None


def _split(table: Table, names: tuple[str, str], on_error: str) -> tuple[list[str], ...]:
    """Return the documents, the query of each, and the documents that have no query."""
    documents, queries, distractors = [], [], []
    columns = list(map(table.require, names))
    for place, row in table:
        own, asked = ([] if isinstance(row, str) else _texts(row.get(key)) for key in columns)
        problem = row if isinstance(row, str) else _problem(own, asked)
        if not problem:
            documents += [document for document in own for _ in asked]
            queries += asked * len(own)
            distractors += [] if asked else own
        elif on_error == "skip":
            say("skipped", f"{table.where(place)} {problem}")
        else:
            raise ValueError(f"{table.where(place)} {problem} Or pass --on-error skip.")
    if not queries:
        raise ValueError(f"No row of {table.name} has both a document and a query.")
    return documents, queries, distractors


def _texts(cell: Any) -> list[Any]:
    items = cell if isinstance(cell, list) else [cell]
    return [i for i in items if (i.strip() if isinstance(i, str) else pd.notna(i) is not False)]


def _problem(documents: list[Any], queries: list[Any]) -> str | None:
    if not documents:
        return "has no document. Fill it in."
    if not all(isinstance(text, str) for text in documents + queries):
        return "has a document or a query that is not text. Put it in quotes."
    return None
