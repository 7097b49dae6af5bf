"""The registry of image-text models. A family is one file here, and one line of ``_FAMILIES``."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._family import Family

# By the model_type in config.json. Each module imports torch, so it is imported on demand.
_FAMILIES = {
    "clip": ("._clip", "Clip"),
    "siglip": ("._siglip", "Siglip"),
    "siglip2": ("._naflex", "NaFlex"),
}


def has_family(model_type: str | None) -> bool:
    """Tell whether an architecture has a file of its own."""
    return model_type in _FAMILIES


def find_family(model_type: str | None) -> type[Family]:
    """Return an architecture's class, or the one that runs any transformers model."""
    module, name = _FAMILIES.get(model_type or "", ("._general", "General"))
    return getattr(import_module(module, __name__), name)
