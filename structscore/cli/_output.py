"""Tables on standard output, and messages on standard error."""

from __future__ import annotations

import csv
import io
import json
import logging
import re
import sys
from collections.abc import Iterable
from typing import Any

import pandas as pd

from ..samples._api import printable

# A spreadsheet runs a cell that begins with one of these.
_FORMULA_STARTS = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")


def say(kind: str, message: object) -> None:
    """Print a message as one line on standard error."""
    line = " ".join(str(message).split())
    print(f"structscore: {kind}: {printable(line)}", file=sys.stderr)


def show_warning(message: Any, *args: Any, **kwargs: Any) -> None:
    """Stand in for ``warnings.showwarning``, with a line for each row that was skipped."""
    for reason in getattr(message, "reasons", ()):
        say("skipped", reason)
    if not hasattr(message, "reasons"):
        say("warning", message)


class Notices(logging.Handler):
    """Prints what the library logs."""

    def emit(self, record: logging.LogRecord) -> None:
        print(printable(record.getMessage(), keep="\n"), file=sys.stderr)


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Return the rows as plain values, with None for what is missing."""
    return table.astype(object).where(table.notna(), None).to_dict("records")


def print_json(value: Any) -> None:
    print(_json(value, indent=1))


def print_table(table: pd.DataFrame, form: str) -> None:
    """Print a table as "csv", "json" or "jsonl", or as a "table" for people."""
    if form == "table":
        text = table.to_string(index=False, float_format="{:.3f}".format, na_rep="")
        print(printable(text, keep="\n"))
    else:
        print_tables([table], form)


def print_tables(tables: Iterable[pd.DataFrame], form: str) -> None:
    """Print tables with the same columns as one, each as soon as it comes.

    What has been printed is a whole file of its format also if an error or Ctrl-C ends the run.
    """
    started = False
    try:
        for table in tables:
            rows = records(table)
            if form == "csv":
                text = ("" if started else ",".join(table.columns) + "\n") + _csv(rows)
            elif form == "jsonl":
                text = "".join(f"{_json(row)}\n" for row in rows)
            elif rows:
                text = ("," if started else "[") + _json(rows, indent=1)[1:-2]
            else:
                continue
            started = True
            print(text, end="", flush=True)
        if form == "json" and not started:
            print("[]")
    finally:
        if form == "json" and started:
            print("\n]", flush=True)


def _csv(rows: list[dict[str, Any]]) -> str:
    # Quoting all text keeps it in one cell also where the list separator is a semicolon.
    writer = csv.writer(text := io.StringIO(), lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows([_inert(cell) for cell in row.values()] for row in rows)
    return printable(text.getvalue(), keep="\n\t")


def _json(value: Any, indent: int | None = None) -> str:
    """Return JSON that keeps other alphabets readable, and escapes what acts on a terminal."""
    text = json.dumps(value, indent=indent, ensure_ascii=False)
    return re.sub(
        r"[^\n -~]", lambda m: m[0] if printable(m[0]) == m[0] else json.dumps(m[0])[1:-1], text
    )


def _inert(cell: Any) -> Any:
    is_live = isinstance(cell, str) and (
        cell.startswith(("\t", "\r")) or cell.lstrip().startswith(_FORMULA_STARTS)
    )
    return f"'{cell}" if is_live else cell
