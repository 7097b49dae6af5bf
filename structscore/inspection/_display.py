"""What plots and pages share. A page holds its own pictures, runs no script and loads nothing."""

from __future__ import annotations

import base64
import html
import io
import os
import textwrap
import warnings
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from PIL import Image

from ..samples._api import printable

# Okabe and Ito's palette, which stays distinct under colour blindness.
COLORS = ("#e69f00", "#56b4e9", "#009e73", "#cc79a7", "#f0e442", "#0072b2", "#d55e00")

_PAGE = """<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title><style>{style}</style></head><body>
{body}
</body></html>
"""


def write_page(
    path: str | os.PathLike[str] | None, title: str, style: str, parts: Iterable[str]
) -> str:
    """Return a whole page, and write it to ``path`` if there is one."""
    page = _PAGE.format(title=escape(title), style=style, body="\n".join(parts))
    if path is not None:
        Path(path).expanduser().write_text(page, encoding="utf-8")
    return page


def escape(text: object, keep: str = "") -> str:
    """Write any text, with its markup and its control characters, so that it shows as text."""
    return html.escape(printable(text, keep))


def html_table(header: Iterable[str], rows: Iterable[Iterable[str]], kind: str = "") -> str:
    """Lay out cells that are already HTML."""
    lines = ["".join(f"<th>{cell}</th>" for cell in header)]
    lines += ["".join(f"<td>{cell}</td>" for cell in row) for row in rows]
    return f'<table class="{kind}">' + "".join(f"<tr>{line}</tr>" for line in lines) + "</table>"


def frame_table(cells: Any) -> str:
    """Lay out a DataFrame, with its index as the first column."""
    header = map(escape, (cells.index.name, *cells.columns))
    return html_table(header, (map(escape, row) for row in cells.itertuples(name=None)))


def photograph(image: Image.Image, side: int, alt: str = "") -> str:
    """Return a picture, scaled down to fit a square, without the comment of its original file."""
    small, file = image.copy(), io.BytesIO()
    small.thumbnail((side, side))
    small.save(file, "JPEG", quality=80, comment=b"")
    return _img(file, "jpeg", alt)


def chart(draw: Callable[[Any], Any], size: tuple[float, float], alt: str) -> str:
    """Return the picture of a Matplotlib figure that ``draw`` fills."""
    # Without pyplot, no window opens and no figure is left behind.
    from matplotlib.figure import Figure

    figure, file = Figure(figsize=size, layout="constrained"), io.BytesIO()
    with warnings.catch_warnings():
        # The font may lack a caption's characters. The table below the picture has them.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        draw(figure)
        figure.savefig(file, format="png", dpi=130, metadata={"Software": None})
    return _img(file, "png", alt)


def new_axes(size: tuple[float, float] | None = None, layout: str = "constrained") -> Any:
    """Return the axes of a new figure that pyplot shows."""
    from matplotlib import pyplot

    return pyplot.subplots(figsize=size, layout=layout)[1]


def wrapped(text: str, width: int = 44) -> str:
    """Return a plot's label, wrapped, and cut after three lines."""
    return textwrap.fill(printable(" ".join(text.split())), width, max_lines=3)


def inset(box: Sequence[float], size: tuple[int, int]) -> str:
    """Return the style that lays a box over a picture of this size, however that is scaled.

    >>> inset((10, 20, 60, 50), (100, 200))
    'inset: 10.0% 40.0% 75.0% 10.0%'
    """
    (left, top, right, bottom), (width, height) = box, size
    edges = (top / height, 1 - right / width, 1 - bottom / height, left / width)
    return "inset: " + " ".join(f"{edge:.1%}" for edge in edges)


def _img(file: io.BytesIO, kind: str, alt: str) -> str:
    data = base64.b64encode(file.getvalue()).decode()
    return f'<img alt="{escape(alt)}" src="data:image/{kind};base64,{data}">'
