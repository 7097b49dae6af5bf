"""Captions beside their pictures, with the doubtful and the unchecked words marked."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..samples._api import ImageError, original_size, read_image
from ._checking import unchecked_spans
from ._display import COLORS, inset, photograph
from ._pages import write_page

_PIXELS = 420
_MOST_MARKED = 4
_BANDS = np.linspace(0, 1, 6)


class Verdict(NamedTuple):
    """One pair for a page, with its claims as ``claims_by_row`` gives them."""

    place: str
    image: Any
    caption: str
    probability: float
    claims: list[Any]


def verdict_page(
    path: str,
    worst: Sequence[Verdict],
    probabilities: np.ndarray,
    kinds: pd.DataFrame,
    threshold: float,
) -> None:
    """Write a summary of all the pairs, and then the worst ones in the order given.

    ``kinds`` counts the claims of each kind, in the columns "doubtful", "likely" and "unchecked".
    """
    total, counts = len(probabilities), np.histogram(probabilities, _BANDS)[0]
    bands = pd.DataFrame(
        {"captions": [f"{n:,}" for n in counts], "share": [f"{n / total:.0%}" for n in counts]},
        pd.Index(
            [f"{low:.0%} to {low + _BANDS[1]:.0%}" for low in _BANDS[:-1]], name="likely true"
        ),
    )
    write_page(
        path,
        "verify.html",
        total=total,
        n_rejected=np.count_nonzero(probabilities < threshold),
        threshold=threshold,
        bands=bands,
        kinds=kinds.map("{:,}".format),
        cards=verdict_cards(worst, threshold),
    )


def verdict_cards(verdicts: Sequence[Verdict], threshold: float = 0.5) -> list[dict[str, Any]]:
    """Return what the macro ``verdict`` shows of each pair.

    A caption below the threshold has at least its weakest claim marked.
    """
    cards, pictures = [], {}  # A picture that has several captions is decoded once.
    for verdict in verdicts:
        key = verdict.image if isinstance(verdict.image, (str, bytes)) else id(verdict.image)
        if key not in pictures:
            pictures[key] = page_picture(verdict.image)
        picture, size = pictures[key]
        n_doubtful = sum(claim.probability < 0.5 for claim in verdict.claims)
        doubtful = verdict.claims[: max(n_doubtful, int(verdict.probability < threshold))]
        marked = list(zip(doubtful[:_MOST_MARKED], COLORS, strict=False))
        boxes = [
            (color, inset((c.left, c.top, c.right, c.bottom), size))
            for c, color in reversed(marked)
            if size and pd.notna(c.left)
        ]
        card = {
            "picture": picture,
            "boxes": boxes,
            "runs": _runs(verdict, marked),
            "marked": marked,
        }
        cards.append(verdict._asdict() | card | {"n_more": len(doubtful) - len(marked)})
    return cards


def page_picture(source: Any) -> tuple[str, tuple[int, int] | None]:
    """Return a picture and its original size, or else why it cannot be read."""
    try:
        image = read_image(source, _PIXELS)
    except ImageError as error:
        return str(error), None
    return photograph(image, _PIXELS), original_size(image)


def _runs(verdict: Verdict, marked: list[tuple[Any, str]]) -> list[tuple[str, str]]:
    """Cut a caption into pieces, each with a colour, with "unchecked" or with no mark."""
    spans = [(*span, "unchecked") for span in unchecked_spans(verdict.caption, verdict.claims)]
    spans += [(c.start, c.end, color) for c, color in reversed(marked) if pd.notna(c.start)]
    marks = [""] * len(verdict.caption)
    for start, end, mark in spans:
        marks[start:end] = [mark] * (end - start)
    letters = zip(verdict.caption.replace("\n", " "), marks, strict=True)
    runs = groupby(letters, key=lambda pair: pair[1])
    return [("".join(letter for letter, _ in run), mark) for mark, run in runs]
