"""Captions beside their pictures, with the doubtful and the unchecked words marked."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..samples._api import ImageError, original_size, read_image
from ._checking import unchecked_spans
from ._display import COLORS, escape, frame_table, inset, photograph, write_page

_PIXELS = 420
_MOST_MARKED = 4
_BANDS = np.linspace(0, 1, 6)
STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #222; max-width: 62rem; margin: 2rem auto;
  padding: 0 1rem; overflow-wrap: break-word }
article { display: flex; flex-wrap: wrap; gap: 1.2rem; align-items: flex-start; padding: 1.2rem 0;
  border-top: 1px solid #ddd }
article > div { flex: 1 1 18rem; overflow-wrap: anywhere }
article ul { list-style: none; padding: 0 } article b { display: block; font-size: 1.1rem }
figure { position: relative; margin: 0; flex: none; width: 420px; max-width: 100% }
figure span { position: relative; display: inline-block } img { display: block; max-width: 100% }
figure i { position: absolute; box-sizing: border-box; border: 3px solid; outline: 1px solid #0008 }
small { color: #666 } mark { padding: 0 .15em } u { color: #666; text-decoration-style: dotted }
section { display: flex; flex-wrap: wrap; gap: 0 3rem; align-items: flex-start; overflow-x: auto }
table { border-collapse: collapse; margin: .5rem 0; font-variant-numeric: tabular-nums }
th, td { padding: .2rem .7rem; border-bottom: 1px solid #ddd; text-align: right }
tr > :first-child { text-align: left; padding-left: 0 } td { white-space: nowrap }
"""
LEGEND = (
    f'<mark style="background: {COLORS[0]}">Doubtful words</mark> are marked, and a box of the '
    "same colour shows where the model looked for them. For a thing that is missing, that is a "
    "guess. <u>Dotted words</u> are in no claim that was checked."
)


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
    total, rejected = len(probabilities), np.count_nonzero(probabilities < threshold)
    counts = np.histogram(probabilities, _BANDS)[0]
    bands = pd.DataFrame(
        {"captions": [f"{n:,}" for n in counts], "share": [f"{n / total:.0%}" for n in counts]},
        pd.Index(
            [f"{low:.0%} to {low + _BANDS[1]:.0%}" for low in _BANDS[:-1]], name="likely true"
        ),
    )
    shown = "All captions" if len(worst) == total else f"The {len(worst):,} least likely captions"
    parts = [
        f"<h1>Caption check</h1><p><b>{rejected:,} of {total:,} captions</b> are less than "
        f"{threshold * 100:g}% likely to be true. Some of those will be true all the same, so "
        "this is a list to review, and not a count of errors.</p>",
        f"<section>{frame_table(bands)}{frame_table(kinds.map('{:,}'.format))}</section>",
        f"<h2>{shown}, worst first</h2><p>{LEGEND}</p>",
        *verdict_articles(worst, threshold),
    ]
    write_page(path, "Caption check", STYLE, parts)


def verdict_articles(verdicts: Sequence[Verdict], threshold: float = 0.5) -> Iterator[str]:
    """Yield each pair. A caption below the threshold has at least its weakest claim marked."""
    pictures = {}  # One that has several captions is decoded once.
    for verdict in verdicts:
        key = verdict.image if isinstance(verdict.image, (str, bytes)) else id(verdict.image)
        if key not in pictures:
            pictures[key] = _picture(verdict.image)
        picture, size = pictures[key]
        n_doubtful = sum(claim.probability < 0.5 for claim in verdict.claims)
        doubtful = verdict.claims[: max(n_doubtful, int(verdict.probability < threshold))]
        marked = list(zip(doubtful[:_MOST_MARKED], COLORS, strict=False))
        boxes = "".join(
            f'<i style="border-color: {color}; {inset((c.left, c.top, c.right, c.bottom), size)}">'
            "</i>"
            for c, color in reversed(marked)
            if size and pd.notna(c.left)
        )
        items = "".join(
            f"<li>{_mark(claim.text, color)} {claim.kind}, {claim.probability:.0%} likely</li>"
            for claim, color in marked
        )
        if len(doubtful) > len(marked):
            items += f"<li>and {len(doubtful) - len(marked)} more</li>"
        yield (
            f"<article><figure><span>{picture}{boxes}</span></figure><div>"
            f"<b>{verdict.probability:.0%} likely true</b><small>{escape(verdict.place)}</small>"
            f"<p>{_caption(verdict, marked)}</p><ul>{items}</ul></div></article>"
        )


def _picture(source: Any) -> tuple[str, tuple[int, int] | None]:
    """Return a picture and its original size, or else why it cannot be read."""
    try:
        image = read_image(source, _PIXELS)
    except ImageError as error:
        return escape(error), None
    return photograph(image, _PIXELS), original_size(image)


def _caption(verdict: Verdict, marked: list[tuple[Any, str]]) -> str:
    spans = [(*span, "unchecked") for span in unchecked_spans(verdict.caption, verdict.claims)]
    spans += [(c.start, c.end, color) for c, color in reversed(marked) if pd.notna(c.start)]
    marks = [""] * len(verdict.caption)
    for start, end, mark in spans:
        marks[start:end] = [mark] * (end - start)
    runs = groupby(zip(verdict.caption, marks, strict=True), key=lambda pair: pair[1])
    return "".join(_mark("".join(letter for letter, _ in run), mark) for mark, run in runs)


def _mark(text: str, mark: str) -> str:
    text = escape(text, keep="\n")
    if mark == "unchecked":
        return f"<u>{text}</u>"
    return f'<mark style="background: {mark}">{text}</mark>' if mark else text
