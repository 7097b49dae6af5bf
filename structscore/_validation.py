"""What estimators accept: checks whose errors name the parameter, and the tags for their input."""

from __future__ import annotations

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np


def check_option(name: str, value: object, options: Collection[object]) -> None:
    """Raise unless ``value`` is one of ``options``."""
    if isinstance(value, np.generic):
        value = value.item()
    if not any(isinstance(value, type(option)) and value == option for option in options):
        allowed = ", ".join(repr(option) for option in options)
        raise ValueError(f"{name} must be one of {allowed}; got {value!r}.")


def check_number(
    name: str, value: Any, low: float, high: float = math.inf, *, integer: bool = False
) -> None:
    """Raise unless ``value`` is a finite number from ``low`` to ``high``, both included."""
    is_number = isinstance(value, Integral if integer else Real) and not isinstance(value, bool)
    if not (is_number and math.isfinite(value) and low <= value <= high):
        kind = "an integer" if integer else "a number"
        span = f"of at least {low}" if high == math.inf else f"from {low} to {high}"
        raise ValueError(f"{name} must be {kind} {span}; got {value!r}.")


def takes_raw_rows(tags: Any) -> Any:
    """Mark a transformer as one that takes images or texts, not numbers, and needs no fit."""
    tags.requires_fit = False
    tags.input_tags.string = True
    tags.input_tags.two_d_array = False
    tags.transformer_tags.preserves_dtype = []
    return tags
