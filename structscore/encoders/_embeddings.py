"""Unit vectors for texts, images and regions, each computed once."""

from __future__ import annotations

import hashlib
import logging
import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import cache, partial
from itertools import product
from typing import Any, TypeVar

import numpy as np

from .._progress import progress
from ..samples._api import Picture
from ._cache import Cache
from ._frame import WHOLE, center_frame, to_pixels
from ._model import Model, PatchModel, PoolingModel, Purpose
from ._reading import Reader, read_ahead
from ._store import Store

T = TypeVar("T")

logger = logging.getLogger("structscore")


class Embeddings:
    """A model's vectors, for the length of one call: from the caches, or else from the model.

    Parameters
    ----------
    model : Model
    kept : Cache or Store
        For what takes a pass through a tower.
    derived : Cache
        For pooled regions, which are large and quick to make again from the tokens.
    """

    def __init__(self, model: Model, kept: Cache | Store, derived: Cache) -> None:
        self.model = model
        self._kept, self._derived = kept, derived
        self._prefix = key_prefix(str(model.key))
        self._notices: dict[str, str] = {}
        self.too_long: dict[str, str] = {}

    @property
    def can_pool(self) -> bool:
        """Whether the model gets any boxes from one pass."""
        return isinstance(self.model, PoolingModel)

    @property
    def has_patches(self) -> bool:
        """Whether the model gives a vector for each patch."""
        return isinstance(self.model, (PatchModel, PoolingModel))

    @property
    def prefers_patches(self) -> bool:
        """Whether a model that cannot pool is to give patches unasked, and not exact crops."""
        return isinstance(self.model, PatchModel) and self.model.prefers_patches

    def texts(self, texts: Sequence[str], purpose: Purpose = "query") -> np.ndarray:
        """Return an array of shape (texts, width)."""
        prepared = [self.model.prepare_text(text, purpose) for text in texts]
        by_text = self.model.known_texts(prepared)
        # Texts of like length share a batch, which saves padding.
        distinct = sorted((t for t in dict.fromkeys(prepared) if t not in by_text), key=len)
        self.too_long |= {_text_key(text): text[:40] for text in self.model.too_long(distinct)}
        keys = [_text_key(text) for text in distinct]

        def encode(batch: list[str]) -> np.ndarray:
            return self._unit(self.model.encode_texts(batch), len(batch))

        vectors = self._fetch(keys, distinct, encode, self.model.text_batch, "text")
        by_text |= dict(zip(distinct, vectors, strict=True))
        return np.stack([by_text[text] for text in prepared])

    def images(self, pictures: Sequence[Picture]) -> np.ndarray:
        """Return an array of shape (pictures, width)."""

        def encode(batch: list[Picture]) -> np.ndarray:
            if self.can_pool:
                return np.concatenate([self._pool(t, WHOLE) for t in self._tokens(batch, read)])
            return self._unit(self.model.encode_images(read(batch)), len(batch))

        keys = [f"image:{self._name(picture)}" for picture in pictures]
        with self._reading("patches" if self.can_pool else "image", pictures) as read:
            return np.stack(self._fetch(keys, pictures, encode, self.model.image_batch, "image"))

    def pooled_regions(
        self, pictures: Sequence[Picture], boxes: np.ndarray
    ) -> Iterator[np.ndarray]:
        """Yield an array of shape (boxes, width) for each picture, from one pass over it."""
        layout = _digest(boxes.astype("<i8").tobytes())
        return self._from_tokens(pictures, layout, lambda tokens: self._pool(tokens, boxes))

    def patch_regions(self, pictures: Sequence[Picture]) -> Iterator[np.ndarray]:
        """Yield, for each picture, the vector of each patch and then that of the whole."""

        def project(tokens: np.ndarray) -> np.ndarray:
            patches = self._unit(self._pooling.project(tokens), len(tokens))
            return np.concatenate([patches, self._pool(tokens, WHOLE)])

        if self.can_pool:
            return self._from_tokens(pictures, "patches", project)
        return self._in_batches(pictures, "grid", "grid:{}", self._grids, self._kept)

    def exact_regions(
        self, pictures: Sequence[Picture], boxes: np.ndarray, center_crop: bool
    ) -> np.ndarray:
        """Return an array of shape (pictures, boxes, width), from one pass over each crop."""

        @cache
        def image(position: int) -> Any:
            whole = pictures[position].read()
            return center_frame(whole) if center_crop else whole

        def encode(batch: list[tuple[int, np.ndarray]]) -> np.ndarray:
            if notice := self._notices.pop("crops", None):
                logger.warning(notice)
            crops = [(image(i), to_pixels(box, image(i).size)) for i, box in batch]
            return self._unit(self.model.encode_crops(crops), len(batch))

        kind = "center-crop" if center_crop else "crop"
        names = [self._name(picture, is_cut=True) for picture in pictures]
        wanted = list(product(range(len(pictures)), boxes))
        keys = [f"{kind}:{names[i]}:{','.join(map(str, box))}" for i, box in wanted]
        vectors = self._fetch(keys, wanted, encode, self.model.image_batch, "crop")
        return np.reshape(vectors, (len(pictures), len(boxes), -1))

    def from_pixels(
        self, name: str, picture: Picture, compute: Callable[[Picture], np.ndarray]
    ) -> np.ndarray:
        """Return ``compute(picture)``, kept under ``name`` beside the picture's embeddings."""
        keys = [f"{name}:{self._name(picture)}"]
        return self._fetch(keys, [picture], lambda batch: [compute(batch[0])], 1)[0]

    def load_ahead(self) -> None:
        """Load the model while the caller parses, unless a folder may hold all the vectors."""
        if not isinstance(self._kept, Store):
            self.model.load_ahead()

    def warn_of_long_texts(self) -> None:
        """Give one warning for all the texts so far that passed the model's token limit."""
        if self.too_long:
            warnings.warn(
                f"{len(self.too_long)} text(s) pass the token limit of {self.model.name} and were "
                f"cut short, such as {next(iter(self.too_long.values()))!r}... With "
                "CropSegmentScorer, later objects still count through their own segments.",
                stacklevel=3,
            )

    def announce_before_crops(self, notice: str) -> None:
        """Log ``notice`` before the first crop that the cache does not have."""
        self._notices["crops"] = notice

    def _name(self, picture: Picture, is_cut: bool = False) -> str:
        """Return what a picture is kept under.

        A large JPEG has other vectors than its decoded copy if it is read reduced. Otherwise a
        folder knows it by its pixels, which is worth a decoding only there.
        """
        is_full_size = is_cut or not self.model.reads_reduced
        return picture.pixel_key if is_full_size and isinstance(self._kept, Store) else picture.key

    def _reading(self, kind: str, pictures: Sequence[Picture]) -> AbstractContextManager[Reader]:
        """Read ahead the pictures for which nothing of this kind is kept."""
        by_key = {f"{self._prefix}:{kind}:{self._name(picture)}": picture for picture in pictures}
        return read_ahead(self.model, [by_key[key] for key in self._kept.lacking(by_key)])

    @property
    def _pooling(self) -> PoolingModel:
        assert isinstance(self.model, PoolingModel)
        return self.model

    def _tokens(self, pictures: list[Picture], read: Reader) -> list[np.ndarray]:
        return self._fetch(
            [f"patches:{self._name(picture)}" for picture in pictures],
            pictures,
            lambda batch: self._pooling.encode_tokens(read(batch)),
            self.model.image_batch,
        )

    def _pool(self, tokens: np.ndarray, boxes: np.ndarray) -> np.ndarray:
        return self._unit(self._pooling.pool(tokens, boxes), len(boxes))

    def _from_tokens(
        self, pictures: Sequence[Picture], name: str, derive: Callable[[np.ndarray], np.ndarray]
    ) -> Iterator[np.ndarray]:
        """Yield ``derive`` of each picture's tokens, which is kept in memory under ``name``."""

        def encode(read: Reader, batch: list[Picture]) -> list[np.ndarray]:
            return [derive(tokens) for tokens in self._tokens(batch, read)]

        return self._in_batches(pictures, "patches", f"regions:{{}}:{name}", encode, self._derived)

    def _grids(self, read: Reader, pictures: list[Picture]) -> list[np.ndarray]:
        """Return the patches and then the whole of each picture, from a model that cannot pool."""
        assert isinstance(self.model, PatchModel)
        output = self.model.encode_patches(read(pictures))
        if not (isinstance(output, tuple) and len(output) == 2):
            raise TypeError(
                f"encode_patches of {self.model.name} must return a tuple of two arrays, for the "
                f"whole images and for their patches; got {type(output).__name__}."
            )
        wholes, patches = self._unit(output[0], len(pictures)), self._as_array(output[1])
        side = math.isqrt(patches.shape[1]) if patches.ndim == 3 else 0
        if side < 2 or patches.shape != (len(wholes), side**2, wholes.shape[1]):
            raise ValueError(
                f"encode_patches of {self.model.name} returned patches of shape {patches.shape}, "
                f"not ({len(wholes)}, side * side, {wholes.shape[1]}). Give each image a square "
                "grid, row by row and with no class token, in the space of the text vectors."
            )
        pairs = zip(patches, wholes, strict=True)
        return [np.vstack([self._unit(grid, side**2), whole]) for grid, whole in pairs]

    def _in_batches(
        self,
        pictures: Sequence[Picture],
        kind: str,
        pattern: str,
        encode: Callable[[Reader, list[Picture]], list[np.ndarray]],
        storage: Cache | Store,
    ) -> Iterator[np.ndarray]:
        """Yield each picture's regions. A pass through the tower is kept under ``kind``."""
        size = self.model.image_batch

        def fetch(batch: Sequence[Picture]) -> list[np.ndarray]:
            keys = [pattern.format(self._name(picture)) for picture in batch]
            return self._fetch(keys, batch, partial(encode, read), size, cache=storage)

        with self._reading(kind, pictures) as read:
            for regions in self.model.run(fetch, _batched(pictures, size)):
                yield from regions

    def _fetch(
        self,
        keys: Sequence[str],
        inputs: Sequence[T],
        encode: Callable[[list[T]], Any],
        batch_size: int,
        unit: str = "image",
        cache: Cache | Store | None = None,
    ) -> list[np.ndarray]:
        """Return each key's array, encoding and storing, batch by batch, those not yet known."""
        storage = self._kept if cache is None else cache
        keys = [f"{self._prefix}:{key}" for key in keys]
        distinct = dict(zip(keys, inputs, strict=True))
        found = storage.get(distinct)
        missing = [key for key in distinct if key not in found]

        def compute(batch: Sequence[str]) -> dict[str, np.ndarray]:
            new = dict(zip(batch, encode([distinct[key] for key in batch]), strict=True))
            storage.put(new)
            return new

        if len(missing) > batch_size:
            with progress(len(missing), "Encoding", unit) as bar:
                for new in self.model.run(compute, _batched(missing, batch_size)):
                    found |= new
                    bar.update(len(new))
        elif missing:
            found |= compute(missing)
        return [found[key] for key in keys]

    def _as_array(self, output: Any) -> np.ndarray:
        if hasattr(output, "detach"):
            output = output.detach().float().cpu().numpy()
        try:
            return np.ascontiguousarray(output, dtype=np.float32)
        except (TypeError, ValueError) as error:
            raise TypeError(
                f"The encoder {self.model.name} must return an array or a tensor with one row for "
                f"each input; got {type(output).__name__}."
            ) from error

    def _unit(self, output: Any, count: int) -> np.ndarray:
        """Check a model's output, and return it as float32 rows of length one (or zero)."""
        vectors = self._as_array(output)
        if vectors.ndim != 2 or len(vectors) != count:
            raise ValueError(
                f"The encoder {self.model.name} returned shape {vectors.shape} for {count} inputs. "
                "It must return one row for each."
            )
        if not np.isfinite(vectors).all():
            raise ValueError(
                f"The encoder {self.model.name} returned NaN or infinity. If it runs in half "
                "precision, use float32."
            )
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        return vectors / np.where(lengths > 0, lengths, np.float32(1))


def key_prefix(model_key: str) -> str:
    """Return what the keys of one model's entries begin with."""
    return _digest(model_key.encode(errors="surrogatepass"))


def _batched(items: Sequence[T], size: int) -> list[Sequence[T]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def _text_key(text: str) -> str:
    return f"text:{_digest(text.encode(errors='surrogatepass'))}"


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]
