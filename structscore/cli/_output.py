"""Tables on standard output, and messages on standard error."""

from __future__ import annotations

import csv
import io
import json
import logging
import re
import shutil
import sys
import textwrap
import warnings
from collections import Counter
from collections.abc import Iterable
from contextlib import closing
from typing import Any

import numpy as np
import pandas as pd

from ..samples._api import printable

# A spreadsheet runs a cell that begins with one of these.
_FORMULA_STARTS = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")
_NUMBER = re.compile(r"(?i) *[-+]([.,]?\d[\d.,]*(e[-+]?\d+)?%?|inf(inity)?) *")


def say(kind: str, message: object) -> None:
    """Print a message as one line on standard error."""
    line = " ".join(str(message).split())
    print(f"structscore: {kind}: {printable(line)}", file=sys.stderr)


class Notices(logging.Handler):
    """Prints what the library logs or warns of, without repeats.

    With ``by_chunk``, messages that differ only in their numbers and quoted text count as repeats.
    """

    def __init__(self, by_chunk: bool) -> None:
        super().__init__()
        self.by_chunk = by_chunk
        self.kinds: Counter[str] = Counter()

    def emit(self, record: logging.LogRecord) -> None:
        if self._is_new(message := record.getMessage()):
            print(printable(message, keep="\n"), file=sys.stderr)

    def show_warning(self, message: Any, *args: Any, **kwargs: Any) -> None:
        """Stand in for ``warnings.showwarning``, with a line for each row that was skipped."""
        for reason in getattr(message, "reasons", ()):
            say("skipped", reason)
        if not hasattr(message, "reasons") and self._is_new(str(message)):
            say("warning", message)

    def _is_new(self, message: str) -> bool:
        kind = re.sub(r"""(?s)\d[\d,]*|['"].*""", "", message) if self.by_chunk else message
        self.kinds[kind] += 1
        return self.kinds[kind] == 1


def to_builtin(cell: Any) -> Any:
    """Return what JSON can hold. A table becomes a list of rows, and what is missing None."""
    if isinstance(cell, pd.DataFrame):
        cell = cell.astype(object).to_dict("records")
    if isinstance(cell, (np.ndarray, np.generic)):
        cell = cell.tolist()
    if isinstance(cell, dict):
        return {str(key): to_builtin(value) for key, value in cell.items()}
    if isinstance(cell, (list, tuple)):
        return list(map(to_builtin, cell))
    if pd.isna(cell):
        return None
    if isinstance(cell, bytes):
        return f"{len(cell)} bytes"
    return cell if isinstance(cell, (str, int, float)) else str(cell)


def print_findings(findings: Iterable[str]) -> None:
    width = min(100, shutil.get_terminal_size().columns)
    for number, finding in enumerate(findings, 1):
        print(textwrap.fill(f"{number}. {printable(finding)}", width, subsequent_indent="   "))


def print_json(value: Any) -> None:
    print(_json(to_builtin(value), indent=1))


def print_table(table: pd.DataFrame, file_format: str) -> None:
    """Print a table as "csv", "json" or "jsonl", or as a "table" for people."""
    if file_format == "table":
        text = table.to_string(index=False, float_format="{:.3f}".format, na_rep="")
        print(printable(text, keep="\n"), flush=True)
    else:
        with closing(TableWriter(file_format)) as writer:
            writer.write(table)


class TableWriter:
    """Prints tables with the same columns as one "csv", "json" or "jsonl" file, as they come.

    ``close`` makes that a whole file of its format, also after an error or Ctrl-C.

    Attributes
    ----------
    columns : list or None
        Those of the first table, once the file has begun.
    """

    def __init__(self, file_format: str) -> None:
        self.file_format = file_format
        self.columns: list[str] | None = None
        self._is_begun = False

    def write(self, table: pd.DataFrame) -> None:
        print(self.lines(table), end="", flush=True)

    def close(self) -> None:
        print(self.ending(), end="", flush=True)

    def lines(self, table: pd.DataFrame) -> str:
        """Return the next part of the file."""
        self._is_begun = True
        if table.columns.empty or (self.file_format == "json" and table.empty):
            return ""
        is_first, self.columns = not self.columns, self.columns or list(map(str, table.columns))
        if self.file_format == "jsonl":
            return "".join(f"{_json(row)}\n" for row in to_builtin(table))
        if self.file_format == "json":
            return ("[" if is_first else ",") + _json(to_builtin(table), indent=1)[1:-2]
        table = table.rename(columns=str)
        if late := [name for name in table if name not in self.columns]:
            message = "A column that the first rows lack is not in the CSV header, and is left out"
            warnings.warn(f"{message}: {late}. With --format jsonl, rows may differ.", stacklevel=1)
        header = ",".join(n if n.isidentifier() else _csv([[n]])[:-1] for n in self.columns)
        rows = to_builtin(table.reindex(columns=self.columns))
        return (f"{header}\n" if is_first else "") + _csv(row.values() for row in rows)

    def ending(self) -> str:
        """Return what makes the parts so far a whole file."""
        if self.file_format != "json":
            return ""
        return "\n]\n" if self.columns else "[]\n" * self._is_begun


def _csv(rows: Iterable[Iterable[Any]]) -> str:
    # Quoting all text keeps it in one cell also where the list separator is a semicolon.
    writer = csv.writer(text := io.StringIO(), lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows(map(_escape_formula, row) for row in rows)
    return printable(text.getvalue(), keep="\n\t")


def _json(value: Any, indent: int | None = None) -> str:
    """Return JSON that keeps other alphabets readable, and escapes what acts on a terminal."""
    text = json.dumps(value, indent=indent, ensure_ascii=False)
    return re.sub(
        r"[^\n -~]", lambda m: m[0] if printable(m[0]) == m[0] else json.dumps(m[0])[1:-1], text
    )


def _escape_formula(cell: Any) -> Any:
    if isinstance(cell, (list, dict)):
        return _json(cell)
    is_formula = isinstance(cell, str) and (
        cell.startswith(("\t", "\r")) or cell.lstrip().startswith(_FORMULA_STARTS)
    )
    return f"'{cell}" if is_formula and not _NUMBER.fullmatch(cell) else cell
