"""The results of a search, made ready to be shown, and their contact sheet."""

from __future__ import annotations

import math
import os
import warnings
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from PIL import Image, ImageOps

from ...samples._api import ImageError, read_image
from .explanation import Explanation, shorten
from .run import explain

_COLUMNS = 4


class Hit(NamedTuple):
    """One image that was found. A file that is gone has no image, and no caption no explanation."""

    path: str
    score: float
    image: Image.Image | None
    explanation: Explanation | None


def read_hits(
    scorer: Any, caption: str | None, ids: Iterable[Any], scores: Iterable[float]
) -> list[Hit]:
    """Read each result's file, and find the caption's things in it."""
    hits = []
    for path, score in zip(map(str, ids), scores, strict=True):
        image = explanation = None
        try:
            image = read_image(path)
            explanation = None if caption is None else explain(scorer, path, caption)
        except ImageError as error:
            warnings.warn(f"A result is shown without its picture: {error}", stacklevel=2)
        hits.append(
            Hit(path, float(score), explanation.image if explanation else image, explanation)
        )
    return hits


def save_contact_sheet(query: str, hits: Sequence[Hit], file: Any) -> None:
    """Draw the results of one query side by side, with one legend."""
    from matplotlib.figure import Figure

    columns, rows = min(_COLUMNS, len(hits)), math.ceil(len(hits) / _COLUMNS)
    figure = Figure(figsize=(max(5, 3.2 * columns), 2.8 * rows + 1), layout="constrained")
    figure.suptitle(shorten(query, 30 * max(2, columns)), parse_math=False)
    styles: dict[str, Any] = {}
    for number, hit in enumerate(hits, 1):
        ax = figure.add_subplot(rows, columns, number, anchor="N")
        ax.set_axis_off()
        lines = [f"{number}. {os.path.basename(hit.path)}: {hit.score:.3f}"]
        if hit.explanation:
            drawn = hit.explanation._draw(ax)
            styles.update((part.text, key) for part, key in drawn if part.is_found)
            if missing := [part.text for part, _ in drawn if not part.is_found]:
                lines.append(f"not found: {', '.join(missing)}")
        elif hit.image:
            ax.imshow(ImageOps.contain(hit.image, (480, 480)))
        else:
            lines.append("the file cannot be read")
        title = "\n".join(shorten(line, 40) for line in lines)
        ax.set_title(title, fontsize="small", parse_math=False)
    if styles:
        labels = [shorten(text) for text in styles]
        legend = figure.legend(
            styles.values(), labels, loc="outside lower center", ncols=columns, frameon=False
        )
        for label in legend.get_texts():
            label.set_parse_math(False)
    figure.savefig(file, dpi=100)
