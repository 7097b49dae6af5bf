"""The scikit-learn tags that the transformers share."""

from __future__ import annotations

from typing import Any


def takes_raw_rows(tags: Any) -> Any:
    """Mark a transformer as one that takes images or texts, not numbers, and needs no fit."""
    tags.requires_fit = False
    tags.input_tags.string = True
    tags.input_tags.two_d_array = False
    tags.transformer_tags.preserves_dtype = []
    return tags
