"""A contact sheet: several images, each with the boxes that match one caption."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from typing import Any

from PIL import ImageOps

from .explanation import shorten
from .hits import Hit

_COLUMNS = 4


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
