"""The results of searches, as a page and as a contact sheet."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterable, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image, ImageOps

from .._atomic import replacing
from ..samples._api import ImageError, original_size, read_image
from ._display import COLORS, add_legend, inset, photograph, wrapped, write_page
from ._explain import Explanation, explain

_PIXELS = 640
_COLUMNS = 4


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
        self._searches: list[tuple[str, list[dict[str, Any]]]] = []

    def show(self, title: str, caption: str | None, results: Iterable[tuple[str, float]]) -> None:
        """Add each file with its score, and a box around each thing that the caption names."""
        hits = [self._read(Path(file), score, caption) for file, score in results]
        if self.sheet:
            _save_sheet(title, hits, self.sheet)
        if self.page:
            self._searches.append((title, [_card(hit) for hit in hits]))
            write_page(self.page, "search.html", searches=self._searches)

    def _read(self, path: Path, score: float, caption: str | None) -> Hit:
        try:
            if caption is None:
                return Hit(path, score, read_image(path, _PIXELS))
            explanation = explain(self.scorer, path, caption)
        except ImageError as error:
            warnings.warn(f"A result is shown without its picture: {error}", stacklevel=2)
            return Hit(path, score)
        return Hit(path, score, explanation.image, explanation)


def _save_sheet(query: str, hits: Sequence[Hit], path: str) -> None:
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
        legend = {"loc": "outside lower center", "ncols": columns, "frameon": False}
        add_legend(figure, list(styles.values()), list(map(wrapped, styles)), **legend)
    with replacing(path) as file:
        figure.savefig(file, dpi=100)


def _card(hit: Hit) -> dict[str, Any]:
    """Return what the page shows of a result, which holds no decoded image."""
    return {
        "path": hit.path,
        "score": hit.score,
        "picture": hit.image and photograph(hit.image, _PIXELS, hit.path.name),
        "boxes": _boxes(hit.explanation) if hit.explanation else [],
        "claims": list(hit.explanation.claims.itertuples()) if hit.explanation else [],
    }


def _boxes(explanation: Explanation) -> list[tuple[str, str, str]]:
    things = explanation._things
    # A caption that names one thing has that thing's box.
    things = [thing for thing in things if thing.text != explanation.caption] or things
    return [
        (thing.text, color, inset(thing.box, original_size(explanation.image)))
        for thing, color in zip(things, cycle(COLORS))
        if thing.is_found and thing.box
    ]
