"""The results of a search, made ready to be shown."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from typing import Any, NamedTuple

from PIL import Image

from ...samples._api import ImageError, read_image
from .explanation import Explanation
from .run import explain


class Hit(NamedTuple):
    """One image that was found. A file that is gone has no image, and no caption no explanation."""

    path: str
    score: float
    image: Image.Image | None
    explanation: Explanation | None


def read_hits(
    scorer: Any, caption: str | None, ids: Iterable[Any], scores: Iterable[float]
) -> list[Hit]:
    """Read each result's file, and find the caption's things in it."""
    hits = []
    for path, score in zip(map(str, ids), scores, strict=True):
        image = explanation = None
        try:
            image = read_image(path)
            explanation = None if caption is None else explain(scorer, path, caption)
        except ImageError as error:
            warnings.warn(f"A result is shown without its picture: {error}", stacklevel=2)
        hits.append(
            Hit(path, float(score), explanation.image if explanation else image, explanation)
        )
    return hits
