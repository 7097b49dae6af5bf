"""The model that something was fitted for."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from ..encoders._api import Embeddings
from ..samples._api import identify_images

_MOST_DISTANCE = 0.045  # A cosine of 0.999, which leaves room for another device or precision.


class ModelStamp(NamedTuple):
    """A model's identity or, if it has none, its vectors for a fixed text and a fixed picture."""

    name: str
    identity: str | None
    probe: np.ndarray | None

    @classmethod
    def of(cls, embeddings: Embeddings) -> ModelStamp:
        model = embeddings.model
        return cls(model.name, model.identity, None if model.identity else _probe(embeddings))


def check_stamp(stamp: ModelStamp | str, embeddings: Embeddings, fitted: str) -> None:
    """Refuse another model. A string is a name or an identity, as indexes and pickles hold."""
    model = embeddings.model
    if isinstance(stamp, str):
        name, is_same = stamp, stamp in (model.identity, model.known_as, model.name)
    elif stamp.probe is None:
        name, is_same = stamp.name, stamp.identity == model.identity
    else:
        name, now = stamp.name, _probe(embeddings)
        is_same = now.shape == stamp.probe.shape and bool(
            (np.linalg.norm(now - stamp.probe, axis=1) <= _MOST_DISTANCE).all()
        )
    if not is_same:
        now_has = f"other weights under the name {name}" if name == model.name else model.name
        raise ValueError(f"This {fitted} with {name}, and now has {now_has}. Fit it again.")


def _probe(embeddings: Embeddings) -> np.ndarray:
    y, x = np.mgrid[:96, :128]
    pixels = np.dstack([255 - x, x // 32 * 80, 2 * y]).astype(np.uint8)
    pictures: Any = list(identify_images([Image.fromarray(pixels)]))
    return np.concatenate([embeddings.images(pictures), embeddings.texts(["a red cat and a dog"])])
