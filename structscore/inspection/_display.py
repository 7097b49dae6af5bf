"""Plots and HTML pages: colours, labels, embedded pictures, and the Jinja templates."""

from __future__ import annotations

import base64
import io
import textwrap
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from PIL import Image

from .._atomic import replacing
from ..samples._api import printable

# Okabe and Ito's palette, which stays distinct under colour blindness.
COLORS = ("#e69f00", "#56b4e9", "#009e73", "#cc79a7", "#f0e442", "#0072b2", "#d55e00")

_TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    # Escaping disarms markup. Control characters and lone surrogates are written out as well.
    finalize=lambda value: value if isinstance(value, Markup) else printable(value),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals["colors"] = COLORS
_TEMPLATES.filters["number"] = format


def write_page(path: Any, template: str, **context: Any) -> str:
    """Return the page that a template gives, and write it to ``path`` unless that is None."""
    page = _TEMPLATES.get_template(template).render(context)
    if path is not None:
        with replacing(path) as file:
            file.write_text(page, encoding="utf-8")
    return page


def photograph(image: Image.Image, side: int, alt: str = "") -> Markup:
    """Return a picture, scaled down to fit a square, without the comment of its original file."""
    small, file = image.copy(), io.BytesIO()
    small.thumbnail((side, side))
    small.save(file, "JPEG", quality=80, comment=b"")
    return _img(file, "jpeg", alt)


def chart(draw: Callable[[Any], Any], size: tuple[float, float], alt: str) -> Markup:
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


def add_legend(parent: Any, handles: Sequence[Any], labels: Sequence[str], **style: Any) -> None:
    """Give axes or a figure a legend that shows users' text as it is."""
    # Matplotlib would hide a label that begins with "_", and read one with "$" as a formula.
    legend = parent.legend(handles, ["."] * len(labels), **style)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, parse_math=False)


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


def _img(file: io.BytesIO, kind: str, alt: str) -> Markup:
    data = base64.b64encode(file.getvalue()).decode()
    return Markup('<img alt="{}" src="data:image/{};base64,{}">').format(printable(alt), kind, data)
