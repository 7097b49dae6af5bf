"""What every model offers to the rest of the package, and a user's own object as such a model."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np
from PIL import Image

from ._frame import Box

Purpose = Literal["query", "document"]


class Model(ABC):
    """Encodes one batch at a time, with no cache. Vectors need not have unit length.

    Attributes
    ----------
    name : str
        For messages.
    key : str or None
        Differs between any two models whose vectors differ; None if that is unknown.
    reads_reduced : bool
        Whether a large JPEG is decoded at a reduced size, for a pass over the whole of it.
    """

    name: str
    key: str | None
    reads_reduced: bool = False
    image_batch: int = 32
    text_batch: int = 128

    @property
    def revision(self) -> str | None:
        """What tells these weights from any others, on any machine; None if that is unknown."""
        return self.key

    @property
    def known_as(self) -> str:
        """The name under which these weights were measured, if they were; otherwise ``name``."""
        return self.name

    @property
    def sees_center(self) -> bool:
        """Whether the patches tile the image's centre square, and not the whole of it."""
        return False

    def describe(self) -> dict[str, str]:
        """Name the runtime, the device and the precision, as far as they are known."""
        return {}

    def prepare_text(self, text: str, purpose: Purpose) -> str:
        """Return the string that the model is given, under which its vector is cached."""
        return str(text)

    def known_texts(self, texts: Sequence[str]) -> dict[str, np.ndarray]:
        """Return the unit vectors of the prepared texts that need no pass through the model."""
        return {}

    def too_long(self, texts: Sequence[str]) -> list[str]:
        """Return the prepared texts of which the model reads only the beginning."""
        return []

    def image_preparer(self) -> Callable[[Image.Image], Image.Image] | None:
        """Return the function that brings an RGB image to the model's size, if there is one."""
        return None

    @abstractmethod
    def encode_texts(self, texts: Sequence[str]) -> Any:
        """Return one row for each prepared text."""

    @abstractmethod
    def encode_images(self, images: Sequence[Image.Image]) -> Any:
        """Return one row for each prepared image."""

    def encode_crops(self, image: Image.Image, boxes: Sequence[Box]) -> Any:
        """Return one row for each box of pixels, leaving out no part of an oblong one."""
        return self.encode_images([image.crop(box) for box in boxes])


class PatchModel(Model):
    """A model that gives a vector for each patch, in the same pass as that of the whole image.

    Attributes
    ----------
    prefers_patches : bool
        Whether they are to be used unasked, in place of exact crops.
    """

    prefers_patches = False

    @abstractmethod
    def encode_patches(self, images: Sequence[Image.Image]) -> Any:
        """Return arrays of shapes (images, width) and (images, patches, width)."""


class PoolingModel(Model):
    """A model whose tokens, from one pass, give the whole image, its patches and any boxes."""

    @abstractmethod
    def encode_tokens(self, images: Sequence[Image.Image]) -> np.ndarray:
        """Return the trunk's tokens for prepared images, with shape (images, patches, width)."""

    @abstractmethod
    def pool(self, tokens: np.ndarray, boxes: np.ndarray) -> Any:
        """Return one row for each box of the frame, from one image's tokens."""

    @abstractmethod
    def project(self, tokens: np.ndarray) -> Any:
        """Return one row for each of an image's tokens, in the space of the text vectors."""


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
