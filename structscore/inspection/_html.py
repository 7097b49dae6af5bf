"""What the HTML pages share. Each holds its own pictures, runs no script and loads nothing."""

from __future__ import annotations

import base64
import html
import io
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd
from PIL import Image

from ..samples._api import printable

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def document(title: str, style: str, body: str) -> str:
    """Return a whole page."""
    head = (
        '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        f"<title>{escape(title)}</title><style>{style}</style>"
    )
    return f'<!DOCTYPE html>\n<html lang="en"><head>{head}</head><body>\n{body}\n</body></html>\n'


def escape(text: object, keep: str = "") -> str:
    """Write any text, with its markup and its control characters, so that it shows as text."""
    return html.escape(printable(text, keep))


def table_of(cells: pd.DataFrame) -> str:
    """Return a table whose rows are headed by the index."""
    head = "".join(f"<th>{escape(name)}</th>" for name in (cells.index.name, *cells.columns))
    rows = (
        f"<tr><th>{escape(name)}</th>{''.join(f'<td>{escape(cell)}</td>' for cell in row)}</tr>"
        for name, *row in cells.itertuples(name=None)
    )
    return f"<table><tr>{head}</tr>{''.join(rows)}</table>"


def data_uri(file: io.BytesIO, kind: str) -> str:
    """Return the ``src`` that holds a "png" or "jpeg" file."""
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"


def jpeg_uri(image: Image.Image, quality: int) -> str:
    """Return the ``src`` that holds a picture, without the comment of its original file."""
    image.save(file := io.BytesIO(), "JPEG", quality=quality, comment=b"")
    return data_uri(file, "jpeg")


def chart(draw: Callable[[Any], Any], size: tuple[float, float], alt: str) -> str:
    """Return the picture of a Matplotlib figure that ``draw`` fills."""
    # Without pyplot, no window opens and no figure is left behind.
    from matplotlib.figure import Figure

    figure, buffer = Figure(figsize=size, layout="constrained"), io.BytesIO()
    with warnings.catch_warnings():
        # The font may lack a caption's characters. The table below the picture has them.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        draw(figure)
        figure.savefig(buffer, format="png", dpi=130, metadata={"Software": None})
    return f'<img alt="{escape(alt)}" src="{data_uri(buffer, "png")}">'


def inset(box: Sequence[float], size: tuple[int, int]) -> str:
    """Return the style that lays a box over a picture of this size, however that is scaled.

    >>> inset((10, 20, 60, 50), (100, 200))
    'inset: 10.0% 40.0% 75.0% 10.0%'
    """
    (left, top, right, bottom), (width, height) = box, size
    edges = (top / height, 1 - right / width, 1 - bottom / height, left / width)
    return "inset: " + " ".join(f"{edge:.1%}" for edge in edges)
