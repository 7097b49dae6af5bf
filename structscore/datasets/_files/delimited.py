"""CSV, its relatives and Excel's sheets, as people save them. The csv module splits the cells."""

from __future__ import annotations

import csv
import logging
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile

import pandas as pd

from .columns import IMAGE_NAMES, TEXT_NAMES, looks_like_image
from .table import HEAD_ROWS, Record, Table, distinct, plain
from .text_files import TextFile

_DELIMITERS = "\t|;,"

logger = logging.getLogger("structscore")


class _Line(NamedTuple):
    line: int
    cells: list[str]
    text: str = ""
    problem: str = ""


class _Start(NamedTuple):
    evidence: tuple[int, bool]
    row: int
    is_header: bool
    is_guessed: bool = False


def read_delimited(file: TextFile, given: Collection[str]) -> Table:
    """Find the delimiter and the header, if there is one, and read the rows below it."""
    path = file.path
    head = [line[: csv.field_size_limit()] for line in islice(file, HEAD_ROWS)]
    starts = {d: s for d in _DELIMITERS if (s := _start([_split(x, d) for x in head], given))}
    if not starts:
        raise ValueError(
            f"{path} has no table of images and captions in its first {HEAD_ROWS} lines. Give "
            "it a header such as image,caption, with commas, semicolons, tabs or pipes."
        )
    delimiter, start = max(starts.items(), key=lambda item: item[1].evidence)

    def rows(quoting: int) -> Iterator[_Line]:
        lines = islice(file, start.row, None)
        return _rows(lines, start.row + 1, delimiter, quoting)

    is_raw = delimiter in "\t|" and _is_unquoted(rows(csv.QUOTE_MINIMAL), delimiter)
    body = rows(csv.QUOTE_NONE if is_raw else csv.QUOTE_MINIMAL)
    return Table(path, _records(path, body, start, delimiter), "Line", path.parent)


def read_workbook(path: Path, given: Collection[str]) -> Table:
    """Read the one sheet of a workbook that has images and captions."""
    try:
        frames = pd.read_excel(path, None, header=None, dtype=str, keep_default_na=False)
    except (ValueError, KeyError, OSError, SyntaxError, ImportError, BadZipFile) as error:
        raise ValueError(f"{path} is no .xlsx workbook ({error}). Save its table as CSV.") from None
    sheets = {name: frame.fillna("").to_numpy().tolist() for name, frame in frames.items()}
    starts = {k: s for k, rows in sheets.items() if (s := _start(rows[:HEAD_ROWS], given))}
    if len(starts) != 1:
        raise ValueError(
            f"{path} must have one sheet of images and captions, and has {list(starts) or 'none'}. "
            "Save the right one as CSV, with a header such as image,caption."
        )
    [(name, start)] = starts.items()
    rows = (_Line(n, cells) for n, cells in enumerate(sheets[name], 1) if n > start.row)
    return Table(path, _records(path, rows, start, "\t"), "Row", path.parent)


def _start(rows: list[list[str]], given: Collection[str]) -> _Start | None:
    """Return where a table begins in these rows, if there is one."""
    known, rows = {*IMAGE_NAMES, *TEXT_NAMES, *map(plain, given)}, list(map(_trimmed, rows))
    wide = [i for i, cells in enumerate(rows) if sum(map(bool, cells)) > 1]
    first = next((i for i in wide if any(map(_is_bare_name, rows[i]))), None)
    above = [i for i in wide if first is None or i < first]
    if any(names := [len(known & set(map(plain, rows[i]))) for i in above]):
        return _Start((max(names), first is not None), above[names.index(max(names))], True)
    if first is None:
        return None
    row = next((i for i in above if len(rows[i]) >= len(rows[first])), first)
    return _Start((1, True), row, not any(map(looks_like_image, rows[row])), is_guessed=True)


def _records(path: Path, rows: Iterator[_Line], start: _Start, delimiter: str) -> Iterator[Record]:
    first = next(rows)
    if first.problem:
        raise ValueError(f"Line {first.line} of {path} {first.problem}")
    header = _trimmed(first.cells)
    if start.is_header and start.is_guessed:
        logger.warning("Line %d of %s is taken as its header.", first.line, path)
    names = distinct((cell if start.is_header else "") or i for i, cell in enumerate(header))
    skipped = ([], header) if start.is_header else ([],)
    rows = (
        row for row in chain([first], rows) if row.problem or _trimmed(row.cells) not in skipped
    )
    head = list(islice(rows, HEAD_ROWS))
    # Some programs end every row with a delimiter, and some leave out the last cells if empty.
    least = min((len(row.cells) for row in head if len(row.cells) > 1), default=0)
    usual, noted = max(len(first.cells), least), False
    advice = f"Put a caption that holds {delimiter!r} in quotes."
    for line, raw, text, problem in chain(head, rows):
        cells = _trimmed(raw)
        if len(cells) > len(names) or (len(raw) > usual and len(cells) > 2):
            problem = f"has {len(raw)} cells, and {len(names)} are expected. {advice}"
        elif len(cells) > least > 1 and delimiter in ",;":
            doubt = f"has {len(cells)} cells, where other rows have {least}. {advice}"
            # Prose has a space after its commas, and a table's header shows whether it has too.
            is_prose = any(f"{delimiter} {cell}" in text for cell in cells[1:] if cell)
            if is_prose and f"{delimiter} " not in first.text:
                problem = doubt
            elif not noted:
                logger.warning("Line %d of %s %s", line, path, doubt)
                noted = True
        if any(part.count(delimiter) == len(names) - 1 for part in _later_lines(cells)):
            logger.warning("Line %d of %s opens a quote that takes in later rows.", line, path)
        yield line, problem or dict(zip(names, _mended(names, cells), strict=True))


def _rows(lines: Iterator[str], line: int, delimiter: str, quoting: Any) -> Iterator[_Line]:
    """Yield each row. After one that cannot be read, go on from the line below its first."""
    again: list[str] = []
    taken: list[str] = []

    def source() -> Iterator[str]:
        while text := again.pop() if again else next(lines, ""):
            taken.append(text)
            yield text

    options: dict[str, Any] = {"delimiter": delimiter, "skipinitialspace": True, "strict": True}
    while True:
        try:
            for cells in csv.reader(source(), quoting=quoting, **options):
                inner = (part.split(delimiter) for part in _later_lines(cells) if delimiter in part)
                if any(map(_is_bare_name, chain(*inner))):
                    raise csv.Error("a quotation mark is not closed")
                yield _Line(line, cells, "".join(taken))
                line += len(taken)
                taken.clear()
            return
        except csv.Error as error:
            advice = "Put the whole cell in quotes, and double the quotation marks inside it."
            if len(taken[0]) > csv.field_size_limit():
                advice = "Shorten it."
            yield _Line(line, [], taken[0], f"cannot be read: {error}. {advice}")
            line += 1
            again += reversed(taken[1:])
            taken.clear()


def _is_unquoted(rows: Iterable[_Line], delimiter: str) -> bool:
    """Tell whether quotation marks are plain text: some are stray, and none had to be a quote."""
    stray = False
    for row in rows:
        stray |= bool(row.problem)
        literal = [cell.strip() for cell in row.text.split(delimiter)]
        quoted = (cell for cell in row.cells if cell.strip() not in literal)
        if any({'"', "\n", delimiter} & set(cell) or looks_like_image(cell) for cell in quoted):
            return False
    return stray


def _later_lines(cells: list[str]) -> list[str]:
    return [part for cell in cells for part in cell.split("\n")[1:]]


def _split(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def _trimmed(cells: list[str]) -> list[str]:
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _is_bare_name(cell: str) -> bool:
    return looks_like_image(cell) and not any(delimiter in cell for delimiter in _DELIMITERS)


def _mended(names: list[str], cells: list[str]) -> list[str]:
    """Fill a short row. Flickr30k's has lost the pipe between a caption and its number."""
    lost = len(cells) == 2 and len(names) == 3 and plain(names[1]) == "commentnumber"
    if lost and (match := re.fullmatch(r"(\d+)\s+(.+)", cells[1])):
        return [cells[0], *match.groups()]
    return cells + [""] * (len(names) - len(cells))
