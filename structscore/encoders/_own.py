"""A user's own object with ``encode_images`` and ``encode_texts``."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from PIL import Image

from ._model import Model, PatchModel


class OwnModel(Model):
    """Pass lists of RGB PIL images and of unchanged strings to the user's methods."""

    def __init__(self, encoder: Any) -> None:
        key = getattr(encoder, "cache_key", None)
        if key is not None and not isinstance(key, str):
            raise TypeError(f"The encoder's cache_key must be a str or None; got {key!r}.")
        self._encoder = encoder
        self.name = type(encoder).__name__
        self.key = None if key is None else f"user:{key}"

    def encode_texts(self, texts: Sequence[str]) -> Any:
        return self._encoder.encode_texts(list(texts))

    def encode_images(self, images: Sequence[Image.Image]) -> Any:
        if not hasattr(self._encoder, "encode_images"):
            raise TypeError(
                f"X holds images, but the encoder {self.name} has no encode_images method. "
                "Add one that takes a list of PIL images."
            )
        return self._encoder.encode_images(list(images))


class OwnPatchModel(OwnModel, PatchModel):
    """The same, for an object that also has ``encode_patches``."""

    prefers_patches = True

    @property
    def sees_center(self) -> bool:
        return bool(getattr(self._encoder, "center_crop", False))

    def encode_patches(self, images: Sequence[Image.Image]) -> Any:
        return self._encoder.encode_patches(list(images))
