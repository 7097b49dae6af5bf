"""One self-contained page of doubtful captions, each with its words marked and their places."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

import pandas as pd

from ..samples._api import ImageError, original_size, read_image
from ._html import document, escape, inset, jpeg_uri

_PIXELS = 420
_MOST_MARKED = 4
_COLORS = ("#e69f00", "#56b4e9", "#cc79a7", "#f0e442")
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #222; max-width: 62rem; margin: 2rem auto;
  padding: 0 1rem }
article { display: flex; flex-wrap: wrap; gap: 1.2rem; align-items: flex-start; padding: 1.2rem 0;
  border-top: 1px solid #ddd }
article > div { flex: 1 1 18rem; overflow-wrap: anywhere }
figure { position: relative; margin: 0; flex: none; width: 420px; max-width: 100% }
figure span { position: relative; display: inline-block; line-height: 0 }
img { max-width: 100% }
figure i { position: absolute; box-sizing: border-box; border: 3px solid; outline: 1px solid #0008 }
h2 { font-size: 1.1rem; margin: 0 } small { color: #666 } mark { padding: 0 .15em }
ul { list-style: none; padding: 0 }
"""


class Verdict(NamedTuple):
    """One pair for the page. ``claims`` has the columns of ``CaptionVerifier.claims``."""

    place: str
    image: Any
    caption: str
    probability: float
    claims: pd.DataFrame


def verdict_page(worst: Sequence[Verdict], total: int, rejected: int, threshold: float) -> str:
    """Return the page for the pairs that are least likely true, in the order given."""
    shown = "All are shown" if len(worst) == total else f"The {len(worst):,} least likely are shown"
    introduction = (
        "<h1>Caption check</h1>"
        f"<p>{rejected:,} of {total:,} captions are less than {threshold:.0%} likely to be true. "
        f"{shown}, worst first. Doubtful words are marked, and a box of the same colour shows "
        "where the model looked for them. For a thing that is missing, that is a guess.</p>"
    )
    articles = (_article(verdict, threshold) for verdict in worst)
    return document("Caption check", _STYLE, "\n".join([introduction, *articles]))


def _article(verdict: Verdict, threshold: float) -> str:
    claims = verdict.claims.sort_values("probability", kind="stable")
    count = max((claims["probability"] < 0.5).sum(), int(verdict.probability < threshold))
    marked = list(zip(claims[: min(count, _MOST_MARKED)].itertuples(), _COLORS, strict=False))
    items = [
        f"<li>{_mark(claim.text, color)} {claim.kind}, {claim.probability:.0%} likely</li>"
        for claim, color in marked
    ]
    if count > len(marked) > 0:
        items.append(f"<li>and {count - len(marked)} more</li>")
    title = f"{verdict.probability:.0%} likely true" if len(claims) else "Claims nothing visible"
    return (
        f"<article>{_figure(verdict.image, marked)}<div><h2>{title}</h2>"
        f"<small>{escape(verdict.place)}</small><p>{_caption(verdict.caption, marked)}</p>"
        f"<ul>{''.join(items)}</ul></div></article>"
    )


def _figure(source: Any, marked: list[tuple[Any, str]]) -> str:
    try:
        image = read_image(source, _PIXELS)
    except ImageError as error:
        return f"<figure>{escape(error)}</figure>"
    size, image = original_size(image), image.copy()
    image.thumbnail((_PIXELS, _PIXELS))
    boxes = "".join(
        f'<i style="border-color: {color}; {inset((c.left, c.top, c.right, c.bottom), size)}"></i>'
        for c, color in reversed(marked)
    )
    return f'<figure><span><img alt="" src="{jpeg_uri(image, 80)}">{boxes}</span></figure>'


def _caption(caption: str, marked: list[tuple[Any, str]]) -> str:
    colors = [""] * len(caption)
    for claim, color in reversed(marked):
        if pd.notna(claim.start):
            colors[claim.start : claim.end] = [color] * (claim.end - claim.start)
    runs = groupby(zip(caption, colors, strict=True), key=lambda pair: pair[1])
    return "".join(_mark("".join(letter for letter, _ in run), color) for color, run in runs)


def _mark(text: str, color: str) -> str:
    text = escape(text, keep="\n")
    return f'<mark style="background: {color}">{text}</mark>' if color else text
