"""What the HTML pages share. Each holds its own pictures, runs no script and loads nothing."""

from __future__ import annotations

import base64
import html
import io
from collections.abc import Sequence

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


def data_uri(file: io.BytesIO, kind: str) -> str:
    """Return the ``src`` that holds a "png" or "jpeg" file."""
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"


def jpeg_uri(image: Image.Image, quality: int) -> str:
    """Return the ``src`` that holds a picture, without the comment of its original file."""
    image.save(file := io.BytesIO(), "JPEG", quality=quality, comment=b"")
    return data_uri(file, "jpeg")


def inset(box: Sequence[float], size: tuple[int, int]) -> str:
    """Return the style that lays a box over a picture of this size, however that is scaled.

    >>> inset((10, 20, 60, 50), (100, 200))
    'inset: 10.0% 40.0% 75.0% 10.0%'
    """
    (left, top, right, bottom), (width, height) = box, size
    edges = (top / height, 1 - right / width, 1 - bottom / height, left / width)
    return "inset: " + " ".join(f"{edge:.1%}" for edge in edges)
