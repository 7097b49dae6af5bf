"""The audit command, for images with captions and for documents with queries."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path
from typing import Any

from .. import inspection
from ..datasets._api import Skip, Table, is_blank, read_table, reject
from ..inspection._api import findings, summary_table
from ..samples._api import items_in
from ._inputs import load_data, make_estimator, skip_of
from ._output import print_findings, print_table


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
    is_named = args.document_column or args.query_column
    has_images = args.images or args.image_column or args.text_column
    if not is_named and (has_images or not Path(args.data).is_file()):
        return args.scorer, *load_data(args), None
    try:
        table = read_table(args.data, args.encoding, names, args.split)
        if not is_named and not all(map(table.find, names)):
            return args.scorer, *load_data(args), None
    except ValueError as error:
        hint = " If it holds texts to search, pass --document-column and --query-column."
        raise ValueError(f"{error}{'' if is_named else hint}") from error
    if args.scorer == "published" or args.set:
        raise ValueError("Documents are scored whole. Drop --scorer and --set.")
    if not args.model:
        raise ValueError(
            f"{args.data} holds documents and queries. Name the model to audit, as in "
            "--model sentence-transformers/all-MiniLM-L6-v2."
        )
    documents, queries, distractors = _split(table, names, skip_of(args))
    return "global", documents, queries, distractors or None


def _split(table: Table, names: tuple[str, str], skip: Skip) -> tuple[list[str], ...]:
    """Return the documents, the query of each, and the documents that have no query."""
    documents, queries, distractors = [], [], []
    columns = list(map(table.require, names))
    for place, row in table:
        if isinstance(row, str):
            reject(f"{table.where(place)} {row}", skip)
            continue
        own, asked = ([x for x in items_in(row.get(key)) if not is_blank(x)] for key in columns)
        if not own:
            reject(f"{table.where(place)} has no document. Fill it in.", skip)
        elif not all(isinstance(text, str) for text in own + asked):
            reject(f"{table.where(place)} has a cell that is not text. Put it in quotes.", skip)
        else:
            documents += [document for document in own for _ in asked]
            queries += asked * len(own)
            distractors += [] if asked else own
    if not queries:
        raise ValueError(f"No row of {table.name} has both a document and a query.")
    return documents, queries, distractors
