"""Checking a table's rows, and dropping the bad ones on request."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._parallel import batched
from ..._validation import check_option
from ..._wording import worded
from ...samples._api import MAX_CHARACTERS
from .cells import are_tokens, captions_of, is_blank
from .finding import ImageFinder
from .table import Table

_BATCH = 1000
# These words only ask for a repair. Other advice also explains the cause, so it is always shown.
_REQUEST = re.compile(r" (Fill it in|Make it text|(Correct|Replace|Replace or drop) it)\.$")

Skip = Callable[[str], object] | None
"""The function that is told why a row is skipped, or None if a bad row is an error."""


class SkippedRowsWarning(UserWarning):
    """Some rows were left out. ``reasons`` has a line for each."""

    def __init__(self, message: str, reasons: list[str] | None = None) -> None:
        super().__init__(message)
        self.reasons = reasons or []


class Row(NamedTuple):
    """A valid row: its place, its cells, its images, and the captions in each text column."""

    place: Any
    cells: dict[str, Any]
    images: tuple[Any, ...]
    captions: tuple[list[str], ...]


def valid_rows(
    table: Table,
    image_columns: Sequence[str],
    text_columns: Sequence[str],
    images: Any,
    on_error: str,
    caption_per_line: bool = False,
) -> list[Row]:
    """Return all the valid rows, with one warning for those that are skipped."""
    check_option("on_error", on_error, ("raise", "skip"))
    reasons: list[str] = []
    skip = reasons.append if on_error == "skip" else None
    rows = list(stream_rows(table, image_columns, text_columns, images, skip, caption_per_line))
    if not rows:
        raise ValueError(f"No row of {table.name} can be used. {reasons[0]}")
    if reasons:
        count = f"{len(reasons):,} of {len(reasons) + len(rows):,}"
        message = f"Skipped {count} rows. {' '.join(reasons[:3])}"
        warnings.warn(SkippedRowsWarning(message, reasons), stacklevel=4)
    return rows


def stream_rows(
    table: Table,
    image_columns: Sequence[str],
    text_columns: Sequence[str],
    images: Any,
    skip: Skip,
    caption_per_line: bool,
) -> Iterator[Row]:
    """Yield the valid rows. A bad one is an error, or else ``skip`` is called with the reason.

    Without ``skip``, a missing image file is an error only once it is read.
    """
    finder = ImageFinder(table, images)
    for batch in batched(table, _BATCH):
        rows = [row for _, row in batch if not isinstance(row, str)]
        found = iter(finder.find([_image(row.get(key)) for row in rows for key in image_columns]))
        for place, row in batch:
            if isinstance(row, str):
                reject(f"{table.where(place)} {row}", skip)
                continue
            pictures, exist = zip(*(next(found) for _ in image_columns), strict=True)
            captions = tuple(captions_of(row.get(key)) for key in text_columns)
            if problem := _problem(pictures, captions, caption_per_line):
                reject(f"{table.where(place)} {problem}", skip)
            elif skip and not all(exist):
                missing = pictures[exist.index(False)]
                skip(f"{table.where(place)} names {missing}, which does not exist.")
            else:
                yield Row(place, row, pictures, captions)


def reject(reason: str, skip: Skip) -> None:
    """Raise for a bad row, or else tell ``skip`` the cause, without asking for a repair."""
    if skip is None:
        option = worded("on_error='skip'")
        raise ValueError(f"{reason} Or pass {option}.")
    skip(_REQUEST.sub("", reason))


def _image(cell: Any) -> Any:
    is_list = isinstance(cell, list) or (isinstance(cell, np.ndarray) and cell.dtype == object)
    if is_list and len(cell) <= 1:
        cell = next(iter(cell), None)
    return None if is_blank(cell) else cell


def _problem(pictures: tuple[Any, ...], captions: tuple[list[Any], ...], per_line: bool) -> str:
    if any(picture is None for picture in pictures):
        return "has no image. Fill it in."
    if any(isinstance(picture, list) for picture in pictures):
        return "has several images in one cell. Give each its own row."
    if len(captions) > 1 and max(map(len, captions)) > 1:
        return "has several captions where one belongs. Give each its own row."
    if not per_line and are_tokens(cell := captions[0]):
        return (
            f"has a list of single words, {cell!r:.60}. If they are the tokens of one caption, "
            f"join them. If each is a caption, pass {worded('caption_per_line=True')}."
        )
    for caption in (c for cell in captions for c in cell):
        if caption is None:
            return "has no caption. Fill it in."
        if not isinstance(caption, str):
            return f"has a {type(caption).__name__} where a caption belongs. Make it text."
        if len(caption) > MAX_CHARACTERS:
            return f"has a caption of more than {MAX_CHARACTERS:,} characters. Shorten it."
    return ""
