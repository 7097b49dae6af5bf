"""CSV, its relatives and Excel's sheets. The csv module and openpyxl split the cells."""

from __future__ import annotations

import csv
import re
from collections.abc import Collection, Iterator
from contextlib import closing
from itertools import chain, islice, tee
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile

from .cells import looks_like_image
from .columns import is_usual_name
from .table import HEAD_ROWS, Record, match_key, unique_names

_DELIMITERS = "\t|;,"


class _Line(NamedTuple):
    """A row: the number of its first line, its cells, its text, and why it cannot be read."""

    line: int
    cells: list[str]
    text: str = ""
    problem: str = ""


class _TableStart(NamedTuple):
    """A table's first row. ``evidence`` counts known column names, and says if images are named."""

    evidence: tuple[int, bool]
    row: int
    is_header: bool


def delimited_records(path: Path, lines: Iterator[str], given: Collection[str]) -> Iterator[Record]:
    """Yield the rows, split at the delimiter that best reveals a header or an image's name."""
    head = list(islice(lines, HEAD_ROWS))
    starts = {d: s for d in _DELIMITERS if (s := _find_start([_split(x, d) for x in head], given))}
    if not starts:
        raise ValueError(
            f"{path} has no table of images and captions in its first {HEAD_ROWS} lines. Give "
            "it a header such as image,caption, with commas, semicolons, tabs or pipes."
        )
    delimiter, start = max(starts.items(), key=lambda item: item[1].evidence)
    rows = _rows(chain(head[start.row :], lines), start.row + 1, delimiter)
    return _records(path, rows, start.is_header, delimiter)


def workbook_records(path: Path, given: Collection[str]) -> Iterator[Record]:
    """Yield the rows of the one sheet that has images and captions."""
    from openpyxl import load_workbook

    def rows(sheet: Any) -> Iterator[list[str]]:
        sheet.reset_dimensions()  # One stray cell would pad every row out to it.
        return (["" if cell is None else str(cell) for cell in row] for row in sheet.values)

    try:
        with path.open("rb") as file, closing(load_workbook(file, True, data_only=True)) as book:
            heads = {sheet.title: list(islice(rows(sheet), HEAD_ROWS)) for sheet in book}
            starts = {name: s for name, head in heads.items() if (s := _find_start(head, given))}
            if len(starts) != 1:
                raise ValueError(
                    f"{path} must have one sheet of images and captions, and has "
                    f"{list(starts) or 'none'}. Save the right one as CSV, with a header such as "
                    "image,caption."
                )
            [(name, start)] = starts.items()
            body = islice(enumerate(rows(book[name]), 1), start.row, None)
            yield from _records(path, (_Line(*x) for x in body if x[1]), start.is_header, "\t")
    except (KeyError, OSError, SyntaxError, BadZipFile) as error:
        raise ValueError(f"{path} is no .xlsx workbook ({error}). Save its table as CSV.") from None


def _find_start(rows: list[list[str]], given: Collection[str]) -> _TableStart | None:
    """Return where a table begins in these rows, if there is one."""
    asked, rows = set(map(match_key, given)), list(map(_trimmed, rows))
    wide = [i for i, cells in enumerate(rows) if len(cells) > 1]
    first = next((i for i in wide if any(map(_is_image_name, rows[i]))), None)
    above = [i for i in wide if first is None or i < first]
    if any(
        names := [sum(is_usual_name(x) or match_key(x) in asked for x in rows[i]) for i in above]
    ):
        return _TableStart((max(names), first is not None), above[names.index(max(names))], True)
    if first is None:
        return None
    # With no usual names, a row is the header if its cell above the images' names is plain words.
    row = next((i for i in above if len(rows[i]) >= len(rows[first])), first)
    title = rows[row][list(map(_is_image_name, rows[first])).index(True)]
    return _TableStart((1, True), row, bool(re.fullmatch(r"[^\d./\\]+", title)))


def _records(
    path: Path, rows: Iterator[_Line], has_header: bool, delimiter: str
) -> Iterator[Record]:
    first = next(rows)
    if first.problem:
        raise ValueError(f"Line {first.line} of {path} {first.problem}")
    header = _trimmed(first.cells)
    names = unique_names((cell if has_header else "") or i for i, cell in enumerate(header))
    blank = {name: "" for name, cell in zip(names, header, strict=True) if cell}
    skipped = ([], header) if has_header else ([],)
    rows = (x for x in chain([first], rows) if x.problem or _trimmed(x.cells) not in skipped)
    head = list(islice(rows, HEAD_ROWS))
    shortest = min((x for x in head if x.cells[1:]), key=lambda x: len(x.cells), default=first)
    for row in chain(head, rows):
        line, raw, text, problem = row
        cells = _repair_flickr30k(names, _trimmed(raw))
        shortest = row if 1 < len(raw) < len(shortest.cells) else shortest
        is_longer = len(cells) > len(shortest.cells) or len(raw) > max(
            len(first.cells), len(shortest.cells)
        )
        if len(cells) > len(names):
            problem = f"has {len(raw):,} cells, and {len(names)} are expected. "
            problem += "Put a caption that holds the delimiter in quotes, or name the column."
        # Where rows differ in length, half a caption can pass for the next cell, unless quoted.
        elif delimiter in ",;" and is_longer and cells[2:] and f'"{delimiter}' not in text:
            problem = f"has {len(raw)} cells, and line {shortest.line} has {len(shortest.cells)}. "
            problem += "Put its caption in quotes, or give every row all its cells."
        yield line, problem or blank | dict(zip(names, cells, strict=False))


def _rows(lines: Iterator[str], line: int, delimiter: str) -> Iterator[_Line]:
    """Yield each row. After one that cannot be read, go on from the line below its first."""
    while text := next(lines, ""):
        # A quoted cell may span lines. They are read ahead, and consumed only if the row is sound.
        lines, ahead = tee(lines)
        reader = csv.reader(
            chain([text], ahead), delimiter=delimiter, skipinitialspace=True, strict=True
        )
        try:
            cells = next(reader)
            if reader.line_num > 1 and _spans_several_rows(cells, delimiter):
                raise csv.Error("a quotation mark is not closed")
        except csv.Error as error:
            yield _unparsed(line, text, delimiter, error)
            line += 1
        else:
            yield _Line(line, cells, text + "".join(islice(lines, reader.line_num - 1)))
            line += reader.line_num


def _unparsed(line: int, text: str, delimiter: str, error: csv.Error) -> _Line:
    """Return a line that the csv module refuses."""
    if delimiter in "\t|":  # Such files often have no quoting, as Flickr's have none.
        return _Line(line, text.split(delimiter))
    advice = "Put the whole cell in quotes, and double the quotation marks inside it."
    if len(text) > csv.field_size_limit():
        advice = "Shorten it."
    return _Line(line, [], problem=f"cannot be read: {error}. {advice}")


def _spans_several_rows(cells: list[str], delimiter: str) -> bool:
    """Tell whether a row's lines, with its quotes taken as text, each have an image or an id."""
    first, *later = (text.split(delimiter) for text in delimiter.join(cells).split("\n"))
    kinds = list(map(_kind, first))
    keys = [i for kind in ("image", "id", "word") for i, k in enumerate(kinds) if k == kind]
    return len(first) > 1 and any(
        other[max(key, 1) :] and _kind(other[key]) == kinds[key]
        for key in keys[:1]
        for other in later
    )


def _kind(cell: str) -> str | None:
    if looks_like_image(cell):
        return "image"
    return ("id" if re.search(r"\d", cell) else "word") if re.fullmatch(r"\S+", cell) else None


def _split(line: str, delimiter: str) -> list[str]:
    lines = [line[: csv.field_size_limit()]]
    return next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), [])


def _trimmed(cells: list[str]) -> list[str]:
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _is_image_name(cell: str) -> bool:
    return looks_like_image(cell) and not any(delimiter in cell for delimiter in _DELIMITERS)


def _repair_flickr30k(names: list[str], cells: list[str]) -> list[str]:
    """One row of Flickr30k's published file has no pipe between a caption and its number."""
    is_short = len(cells) == 2 and len(names) == 3 and match_key(names[1]) == "commentnumber"
    return [cells[0], *cells[1].split(maxsplit=1)] if is_short else cells
