"""What every model offers to the rest of the package, and a user's own object as such a model."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal

import numpy as np
from PIL import Image

from ._arrays import to_host
from ._checkpoint import Checkpoint
from ._frame import Crop
from ._identity import DEFAULT_ENCODER, DEFAULT_IDENTITY, identity_of

Purpose = Literal["query", "document"]


class Model(ABC):
    """Encodes one batch at a time, with no cache. Vectors need not have unit length.

    Attributes
    ----------
    name : str
        For messages.
    checkpoint : Checkpoint or None
        Where it comes from, unless it is an object of the user's own.
    variant : str
        What changes the vectors beside the identity, such as the precision.
    reads_reduced : bool
        Whether a large JPEG is decoded at a reduced size, for a pass over the whole of it.
    prefers_patches : bool
        Whether ``regions="auto"`` takes patches, not exact crops, if the model cannot pool.
    needs_square_crops : bool
        Whether crops are stretched to squares, because the processor may cut the ends off an
        oblong image.
    """

    name: str
    checkpoint: Checkpoint | None = None
    variant: str = ""
    reads_reduced: bool = False
    prefers_patches: bool = False
    needs_square_crops: bool = False
    image_batch: int = 32
    text_batch: int = 128

    @property
    def identity(self) -> str | None:
        """The weights and the preprocessing, wherever and however they run; None if unknown."""
        return identity_of(found) if (found := self.checkpoint) and found.revision else None

    @property
    def key(self) -> str | None:
        """The cache key: the identity and the variant, or None if the identity is unknown."""
        return self.identity and f"{self.identity}:{self.variant}"

    @property
    def known_as(self) -> str:
        """The hub name of the default model if this is that model, and otherwise another name."""
        if self.identity == DEFAULT_IDENTITY:
            return DEFAULT_ENCODER
        return f"another {self.name}" if self.name == DEFAULT_ENCODER else self.name

    @property
    def sees_center(self) -> bool:
        """Whether the patches tile the image's centre square, and not the whole of it."""
        return False

    def describe(self) -> dict[str, str]:
        """Name the runtime, the device and the precision, as far as they are known."""
        return {}

    def load_ahead(self) -> None:  # noqa: B027
        """Start to load both towers in the background, if that saves time."""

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

    def run(self, encode: Callable[[Any], Any], batches: Sequence[Any]) -> Iterator[Any]:
        """Yield ``encode(batch)`` for each batch in order. Several may be under way at once."""
        return map(encode, batches)

    @abstractmethod
    def encode_texts(self, texts: Sequence[str]) -> Any:
        """Return one row for each prepared text. All the texts have the same purpose."""

    @abstractmethod
    def encode_images(self, images: Sequence[Image.Image]) -> Any:
        """Return one row for each prepared image."""

    def encode_crops(self, crops: Sequence[Crop]) -> Any:
        """Return one row for each box of pixels, leaving out no part of an oblong one."""
        parts = [image.crop(box) for image, box in crops]
        if self.needs_square_crops:
            parts = [part.resize((max(part.size),) * 2) for part in parts]
        return self.encode_images(parts)


class PatchModel(Model):
    """A model that gives a vector for each patch, in the same pass as that of the whole image."""

    @abstractmethod
    def encode_patches(self, images: Sequence[Image.Image]) -> Any:
        """Return arrays of shapes (images, width) and (images, patches, width)."""


class PoolingModel(Model):
    """A model whose tokens, from one pass, give the whole image, its patches and any boxes."""

    @abstractmethod
    def encode_tokens(self, images: Sequence[Image.Image]) -> Any:
        """Return the trunk's tokens on its device, as bytes, since a cache has no bfloat16."""

    @abstractmethod
    def pool(self, tokens: Any, boxes: np.ndarray) -> Any:
        """Return a tensor of shape (images, boxes, width), for boxes of the frame."""

    @abstractmethod
    def project(self, tokens: Any) -> Any:
        """Return a tensor of shape (images, patches, width), in the space of the text vectors."""


class OwnModel(Model):
    """Pass lists of RGB PIL images and of unchanged strings to the user's methods."""

    def __init__(self, encoder: Any) -> None:
        key = getattr(encoder, "cache_key", None)
        if key is not None and not isinstance(key, str):
            raise TypeError(f"The encoder's cache_key must be a str or None; got {key!r}.")
        self._encoder, self._cache_key = encoder, key
        self.name = type(encoder).__name__
        # Two classes may each call their model "v1".
        self.variant = f"{type(encoder).__module__}.{type(encoder).__qualname__}"

    @property
    def identity(self) -> str | None:
        return None if self._cache_key is None else f"user:{self._cache_key}"

    def encode_texts(self, texts: Sequence[str]) -> Any:
        return self._rows(self._encoder.encode_texts(list(texts)), len(texts))

    def encode_images(self, images: Sequence[Image.Image]) -> Any:
        if not hasattr(self._encoder, "encode_images"):
            raise TypeError(
                f"X holds images, but the encoder {self.name} has no encode_images method. "
                "Add one that takes a list of PIL images."
            )
        return self._rows(self._encoder.encode_images(list(images)), len(images))

    def _rows(self, output: Any, count: int) -> np.ndarray:
        if (vectors := self._array(output)).ndim != 2 or len(vectors) != count:
            raise ValueError(
                f"The encoder {self.name} returned shape {vectors.shape} for {count} inputs. "
                "It must return one row for each."
            )
        return vectors

    def _array(self, output: Any) -> np.ndarray:
        try:
            return np.array(to_host(output), dtype=np.float32, order="C")
        except (TypeError, ValueError) as error:
            raise TypeError(
                f"The encoder {self.name} must return an array or a tensor with one row for each "
                f"input; got {type(output).__name__}."
            ) from error


class OwnPatchModel(OwnModel, PatchModel):
    """A user's own encoder that also has ``encode_patches``."""

    prefers_patches = True

    @property
    def sees_center(self) -> bool:
        return bool(getattr(self._encoder, "center_crop", False))

    def encode_patches(self, images: Sequence[Image.Image]) -> Any:
        output = self._encoder.encode_patches(list(images))
        if not (isinstance(output, tuple) and len(output) == 2):
            raise TypeError(
                f"encode_patches of {self.name} must return a tuple of two arrays, for the whole "
                f"images and for their patches; got {type(output).__name__}."
            )
        wholes, patches = self._rows(output[0], len(images)), self._array(output[1])
        side = math.isqrt(patches.shape[1]) if patches.ndim == 3 else 0
        if side < 2 or patches.shape != (len(wholes), side**2, wholes.shape[1]):
            raise ValueError(
                f"encode_patches of {self.name} returned patches of shape {patches.shape}, not "
                f"({len(wholes)}, side * side, {wholes.shape[1]}). Give each image a square grid, "
                "row by row and with no class token, in the space of the text vectors."
            )
        return wholes, patches
