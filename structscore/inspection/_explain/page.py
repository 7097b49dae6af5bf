"""A page of search results, in one HTML file that holds its pictures and runs no script."""

from __future__ import annotations

import os
from collections.abc import Sequence
from itertools import cycle
from pathlib import Path

from PIL import ImageOps

from ...samples._api import original_size
from .._html import document, escape, inset, jpeg_uri
from .explanation import _COLORS, Explanation
from .hits import Hit

_PIXELS = (640, 640)
_STYLE = """
:root { color-scheme: light dark; font: 15px/1.4 system-ui, sans-serif }
body { max-width: 90rem; margin: 1.5rem auto; padding: 0 1rem; overflow-wrap: anywhere }
ol, ul { list-style: none; margin: 0; padding: 0 }
ol { display: grid; gap: 1.75rem 1.25rem }
ol { grid-template-columns: repeat(auto-fill, minmax(min(18rem, 100%), 1fr)) }
.stage { height: 16rem; display: grid; place-items: center; background: #8882 }
.picture { position: relative }
img { display: block; max-width: 100%; max-height: 16rem }
.box { position: absolute; box-sizing: border-box; border: 3px solid var(--c) }
.box span { position: relative; z-index: 1; display: block; flex: none; width: max-content }
.box span { background: var(--c); color: #000; font-size: .8rem; white-space: nowrap }
.box span { max-width: 10rem; padding: 0 .3em; overflow: hidden; text-overflow: ellipsis }
.box.low { display: flex; align-items: end }
p { margin: .4rem 0 }
.row { display: flex; gap: .6rem; align-items: center }
.row > :first-child { flex: 1 }
.row > :last-child { min-width: 2.6em; text-align: right; font-variant-numeric: tabular-nums }
ul, footer { font-size: .87rem }
footer { margin-top: 2rem; opacity: .75 }
"""
_FOOT = """<footer>A box shows where a thing was found. Each bar is the model's estimate that one
statement of the query holds for that picture.</footer>
"""


def render_results(query: str, hits: Sequence[Hit]) -> str:
    """Return the part of a page for one query."""
    cards = "\n".join(_card(rank, hit) for rank, hit in enumerate(hits, 1))
    body = f"<ol>{cards}</ol>" if hits else "<p>No image was found.</p>"
    return f"<section><h2>{escape(query)}</h2>\n{body}</section>\n"


def save_page(sections: Sequence[str], file: str | Path) -> None:
    """Write the page of these results."""
    page = document("Search results", _STYLE, "".join(sections) + _FOOT)
    Path(file).write_text(page, encoding="utf-8")


def _card(rank: int, hit: Hit) -> str:
    name, picture, claims = escape(os.path.basename(hit.path)), "The file cannot be read.", ""
    if hit.image:
        source = jpeg_uri(ImageOps.contain(hit.image, _PIXELS), 85)
        boxes = _boxes(hit.explanation) if hit.explanation else ""
        picture = f'<div class="picture"><img src="{source}" alt="{name}">{boxes}</div>'
        name = f'<a href="{escape(Path(hit.path).absolute().as_uri())}">{name}</a>'
    if hit.explanation:
        claims = "".join(
            f'<li class="row"><span>{escape(claim.text)}</span><meter low="0.5" optimum="1" '
            f'value="{claim.probability:.2f}"></meter><span>{claim.probability:.0%}</span></li>'
            for claim in hit.explanation.claims.itertuples()
        )
    return (
        f'<li><div class="stage">{picture}</div><p class="row"><span title="{escape(hit.path)}">'
        f"{rank}. {name}</span><b>{hit.score:.3f}</b></p><ul>{claims}</ul></li>"
    )


def _boxes(explanation: Explanation) -> str:
    shares = explanation._breakdown.shares
    things = [share for share in shares if share.heat is not None]
    # A caption that names one thing has that thing's box.
    things = [thing for thing in things if thing.text != explanation.caption] or things
    size, boxes = original_size(explanation.image), []
    for number, (thing, color) in enumerate(zip(things, cycle(_COLORS))):
        if thing.is_found and thing.box:
            style = f"--c: {color}; {inset(thing.box, size)}"
            # Labels take turns at the top and the bottom, since boxes often coincide.
            boxes.append(
                f'<div class="box{" low" * (number % 2)}" style="{style}">'
                f"<span>{escape(thing.text)}</span></div>"
            )
    return "".join(boxes)
