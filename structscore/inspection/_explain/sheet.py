"""A contact sheet: several images, each with the boxes that match one caption."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from .explanation import Explanation, shorten

_COLUMNS = 4


def save_contact_sheet(results: Sequence[Explanation], titles: Sequence[str], file: Any) -> None:
    """Draw explanations of one caption side by side, with one legend."""
    from matplotlib.figure import Figure

    columns, rows = min(_COLUMNS, len(results)), math.ceil(len(results) / _COLUMNS)
    figure = Figure(figsize=(max(5, 3.2 * columns), 2.8 * rows + 0.8), layout="constrained")
    styles: dict[str, Any] = {}
    for number, (result, title) in enumerate(zip(results, titles, strict=True), 1):
        ax = figure.add_subplot(rows, columns, number)
        drawn = result._draw(ax)
        styles.update((part.text, key) for part, key in drawn if part.is_found)
        if missing := [part.text for part, _ in drawn if not part.is_found]:
            title = f"{title} (not found: {', '.join(missing)})"
        ax.set_title(shorten(title, 36), fontsize="small", parse_math=False)
    labels = [shorten(text) for text in styles]
    legend = figure.legend(
        styles.values(), labels, loc="outside lower center", ncols=columns, frameon=False
    )
    for label in legend.get_texts():
        label.set_parse_math(False)
    figure.savefig(file, dpi=100)
