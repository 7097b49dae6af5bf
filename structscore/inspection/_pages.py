"""HTML pages, from the Jinja templates in ``templates``. Each extends ``base.html``."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from ..samples._api import printable
from ._display import COLORS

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


def write_page(path: str | os.PathLike[str] | None, template: str, **context: Any) -> str:
    """Return the page that a template gives, and write it to ``path`` if there is one."""
    page = _TEMPLATES.get_template(template).render(context)
    if path is not None:
        Path(path).expanduser().write_text(page, encoding="utf-8")
    return page
