"""The results of searches, as a page and as a contact sheet."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterable, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image, ImageOps

from ..samples._api import ImageError, original_size, read_image
from ._display import COLORS, escape, inset, photograph, wrapped, write_page
from ._explain import Explanation, explain

_PIXELS = 640
_COLUMNS = 4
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


class Hit(NamedTuple):
    """One result. A file that is gone has no image, and a search by picture no explanation."""

    path: Path
    score: float
    image: Image.Image | None = None
    explanation: Explanation | None = None


class Gallery:
    """Keeps a page of all the queries so far, and a contact sheet of the latest, in these files."""

    def __init__(self, scorer: Any, page: str | None, sheet: str | None) -> None:
        self.scorer, self.page, self.sheet = scorer, page, sheet
        self._sections = [_FOOT]

    def show(self, title: str, caption: str | None, results: Iterable[tuple[str, float]]) -> None:
        """Add each file with its score, and a box around each thing that the caption names."""
        hits = [self._read(Path(file), score, caption) for file, score in results]
        if self.sheet:
            _save_sheet(title, hits, self.sheet)
        if self.page:
            cards = "\n".join(_card(rank, hit) for rank, hit in enumerate(hits, 1))
            body = f"<ol>{cards}</ol>" if hits else "<p>No image was found.</p>"
            self._sections.insert(0, f"<section><h2>{escape(title)}</h2>\n{body}</section>")
            write_page(self.page, "Search results", _STYLE, self._sections)

    def _read(self, path: Path, score: float, caption: str | None) -> Hit:
        try:
            if caption is None:
                return Hit(path, score, read_image(path, _PIXELS))
            explanation = explain(self.scorer, path, caption)
        except ImageError as error:
            warnings.warn(f"A result is shown without its picture: {error}", stacklevel=2)
            return Hit(path, score)
        return Hit(path, score, explanation.image, explanation)


def _save_sheet(query: str, hits: Sequence[Hit], file: str) -> None:
    """Draw the results of one query side by side, with one legend."""
    from matplotlib.figure import Figure

    columns, rows = min(_COLUMNS, len(hits)), math.ceil(len(hits) / _COLUMNS)
    figure = Figure(figsize=(max(5, 3.2 * columns), 2.8 * rows + 1), layout="constrained")
    figure.suptitle(wrapped(query, 30 * max(2, columns)), parse_math=False)
    styles: dict[str, Any] = {}
    for number, hit in enumerate(hits, 1):
        ax = figure.add_subplot(rows, columns, number, anchor="N")
        ax.set_axis_off()
        lines = [f"{number}. {hit.path.name}: {hit.score:.3f}"]
        if hit.explanation:
            drawn = hit.explanation._draw(ax)
            styles.update((part.text, key) for part, key in drawn if part.is_found)
            if missing := [part.text for part, _ in drawn if not part.is_found]:
                lines.append(f"not found: {', '.join(missing)}")
        elif hit.image:
            ax.imshow(ImageOps.contain(hit.image, (480, 480)))
        else:
            lines.append("the file cannot be read")
        title = "\n".join(wrapped(line, 40) for line in lines)
        ax.set_title(title, fontsize="small", parse_math=False)
    if styles:
        labels = [wrapped(text) for text in styles]
        legend = figure.legend(
            styles.values(), labels, loc="outside lower center", ncols=columns, frameon=False
        )
        for label in legend.get_texts():
            label.set_parse_math(False)
    figure.savefig(file, dpi=100)


def _card(rank: int, hit: Hit) -> str:
    name, picture, claims = escape(hit.path.name), "The file cannot be read.", ""
    if hit.image:
        boxes = _boxes(hit.explanation) if hit.explanation else ""
        picture = (
            f'<div class="picture">{photograph(hit.image, _PIXELS, hit.path.name)}{boxes}</div>'
        )
        name = f'<a href="{escape(hit.path.absolute().as_uri())}">{name}</a>'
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
    things = explanation._things
    # A caption that names one thing has that thing's box.
    things = [thing for thing in things if thing.text != explanation.caption] or things
    size, boxes = original_size(explanation.image), []
    for number, (thing, color) in enumerate(zip(things, cycle(COLORS))):
        if thing.is_found and thing.box:
            style = f"--c: {color}; {inset(thing.box, size)}"
            # Labels take turns at the top and the bottom, since boxes often coincide.
            boxes.append(
                f'<div class="box{" low" * (number % 2)}" style="{style}">'
                f"<span>{escape(thing.text)}</span></div>"
            )
    return "".join(boxes)
