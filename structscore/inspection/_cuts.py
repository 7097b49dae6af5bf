"""Cleaned captions beside their pictures, with the deleted words struck out."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import cycle, groupby
from typing import Any

from ._display import COLORS, inset
from ._pages import write_page
from ._verdicts import page_picture


def cut_page(
    path: str, cuts: Sequence[dict[str, Any]], counts: Counter[str], threshold: float
) -> None:
    """Write how many captions are "unchanged", "shortened" and "emptied", and then some cuts.

    A cut has its ``place``, ``image``, ``original`` caption and remaining ``text``, the deleted
    ``spans``, and the ``claims`` that failed, as dicts.
    """
    cards = [cut | _marks(cut) for cut in cuts]
    write_page(path, "clean.html", counts=counts, threshold=threshold, cards=cards)


def _marks(cut: dict[str, Any]) -> dict[str, Any]:
    picture, size = page_picture(cut["image"])
    marked = list(zip(cut["claims"], cycle(COLORS)))
    boxes = [
        (color, inset([claim[edge] for edge in ("left", "top", "right", "bottom")], size))
        for claim, color in reversed(marked)
        if size
    ]

    def mark(i: int) -> tuple[bool, str]:
        colors = (
            color for claim, color in marked if (claim["start"] or 0) <= i < (claim["end"] or 0)
        )
        return any(start <= i < end for start, end in cut["spans"]), next(colors, "")

    letters = groupby(enumerate(cut["original"].replace("\n", " ")), lambda each: mark(each[0]))
    runs = [("".join(letter for _, letter in run), *marks) for marks, run in letters]
    return {"picture": picture, "boxes": boxes, "marked": marked, "runs": runs}
