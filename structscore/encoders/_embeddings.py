"""Unit vectors for texts, images and regions, each computed once."""

from __future__ import annotations

import hashlib
import logging
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, cached_property
from itertools import product
from threading import Lock
from typing import Any, TypeVar

import numpy as np

from .._parallel import batched
from .._progress import progress
from ..samples._api import DECODING_THREADS, Picture
from ._arrays import stack_on, to_host, unit_length
from ._cache import Cache, Store
from ._frame import WHOLE, center_frame, to_pixels
from ._model import PatchModel, PoolingModel, Purpose

T = TypeVar("T")
Reader = Callable[[Sequence[Picture]], list[Any]]
"""Returns the images of a batch of pictures, prepared for the model."""

logger = logging.getLogger("structscore")


class Embeddings:
    """A model's vectors, for the length of one call: from the caches, or else from the model.

    Parameters
    ----------
    model : Model
    cache : Cache or Store
        Holds the outputs of the towers.
    region_cache : Cache
        Holds the regions that are computed from cached tokens, on a CPU.

    Attributes
    ----------
    is_last_use : bool
        Set by a caller that will not ask for the same pictures again. A cache that ends with the
        call then keeps none of their tokens, patches or crops.
    notice_before_crops : str
        Logged before the first crop that the cache does not have.
    too_long : dict
        The beginning of each text so far that passed the model's token limit, by its digest.
    """

    def __init__(self, model: Any, cache: Cache | Store, region_cache: Cache) -> None:
        self.model = model
        self._cache, self._region_cache = cache, region_cache
        self._prefix = short_digest(str(model.key))
        self.is_for_one_call, self.is_last_use = region_cache.is_for_one_call, False
        self.can_pool = isinstance(model, PoolingModel)
        self.has_patches = isinstance(model, (PatchModel, PoolingModel))
        self.notice_before_crops = ""
        self.too_long: dict[str, str] = {}

    @cached_property
    def device(self) -> str:
        """Where the model runs."""
        return self.model.describe().get("device", "cpu")

    def texts(self, texts: Sequence[str], purpose: Purpose = "query") -> np.ndarray:
        """Return an array of shape (texts, width)."""
        prepared = [self.model.prepare_text(text, purpose) for text in texts]
        by_text = self.model.known_texts(prepared)
        # Texts of similar length share a batch, which saves padding.
        distinct = sorted((t for t in dict.fromkeys(prepared) if t not in by_text), key=len)
        self.too_long |= {short_digest(text): text[:40] for text in self.model.too_long(distinct)}
        keys = [f"{self._prefix}:text:{short_digest(text)}" for text in distinct]

        def encode(batch: list[str]) -> np.ndarray:
            return self._unit_vectors(self.model.encode_texts(batch))

        vectors = self._fetch(keys, distinct, encode, self.model.text_batch, "text", is_whole=True)
        by_text |= dict(zip(distinct, vectors, strict=True))
        return np.stack([by_text[text] for text in prepared])

    def images(self, pictures: Sequence[Picture]) -> np.ndarray:
        """Return an array of shape (pictures, width)."""

        def encode(batch: list[Picture]) -> np.ndarray:
            if self.can_pool:
                return self._unit_vectors(self.model.pool(self._tokens(batch, read), WHOLE)[:, 0])
            return self._unit_vectors(self.model.encode_images(read(batch)))

        keys, size = self._keys("image", pictures), self.model.image_batch
        with self._reading("patches" if self.can_pool else "image", pictures) as read:
            return np.stack(self._fetch(keys, pictures, encode, size, is_whole=True))

    def pooled_regions(self, pictures: Sequence[Picture], boxes: np.ndarray) -> Iterator[Any]:
        """Yield rows of shape (boxes, width) for each picture, from one pass over it.

        They are an array on a CPU, and on any other device a tensor that stays there.
        """
        layout = short_digest(boxes.astype("<i8").tobytes().hex())
        return self._from_tokens(pictures, layout, lambda tokens: self.model.pool(tokens, boxes))

    def patch_regions(self, pictures: Sequence[Picture]) -> Iterator[Any]:
        """Yield, as ``pooled_regions`` does, a row for each patch and one for the whole picture."""

        def project(tokens: Any) -> Any:
            return _append_whole(self.model.pool(tokens, WHOLE)[:, 0], self.model.project(tokens))

        if self.can_pool:
            return self._from_tokens(pictures, "patches", project)
        return self._in_batches(pictures, "grid", self._grids)

    def exact_regions(
        self, pictures: Sequence[Picture], boxes: np.ndarray, center_crop: bool
    ) -> np.ndarray:
        """Return an array of shape (pictures, boxes, width), from one pass over each crop."""

        @cache
        def image(position: int) -> Any:
            whole = pictures[position].read()
            return center_frame(whole) if center_crop else whole

        def encode(batch: list[tuple[int, np.ndarray]]) -> np.ndarray:
            if notice := self.notice_before_crops:
                self.notice_before_crops = ""
                logger.warning(notice)
            crops = [(image(i), to_pixels(box, image(i).size)) for i, box in batch]
            return self._unit_vectors(self.model.encode_crops(crops))

        names = self._keys("center-crop" if center_crop else "crop", pictures, is_crop=True)
        wanted = list(product(range(len(pictures)), boxes))
        keys = [f"{names[i]}:{','.join(map(str, box))}" for i, box in wanted]
        vectors = self._fetch(keys, wanted, encode, self.model.image_batch, "crop")
        return np.reshape(vectors, (len(pictures), len(boxes), -1))

    def from_pixels(
        self, name: str, picture: Picture, compute: Callable[[Picture], np.ndarray]
    ) -> np.ndarray:
        """Return ``compute(picture)``, kept under ``name`` beside the picture's embeddings."""
        keys = self._keys(name, [picture])
        return self._fetch(keys, [picture], lambda batch: compute(batch[0])[None], 1)[0]

    def load_ahead(self) -> None:
        """Load the model while the caller parses, unless a folder may hold all the vectors."""
        if not isinstance(self._cache, Store):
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

    def _keys(self, kind: str, pictures: Sequence[Picture], is_crop: bool = False) -> list[str]:
        """Return the cache key of each picture's output of this kind.

        A large JPEG that is decoded at a reduced size gets other vectors than its decoded copy, so
        its key is a digest of its file. If it is decoded in full, a cache folder uses a digest of
        its pixels instead. That costs a decoding, which is not worth it for a cache in memory.
        """
        by_pixels = (is_crop or not self.model.reads_reduced) and isinstance(self._cache, Store)
        return [f"{self._prefix}:{kind}:{p.pixel_key if by_pixels else p.key}" for p in pictures]

    @contextmanager
    def _reading(self, kind: str, pictures: Sequence[Picture]) -> Iterator[Reader]:
        """Yield a reader that prepares the next batch while the model runs on this one.

        It reads ahead the pictures for which no output of this kind is cached.
        """
        by_key = dict(zip(self._keys(kind, pictures), pictures, strict=True))
        waiting = {by_key[key].key: by_key[key] for key in reversed(self._cache.missing(by_key))}
        started: dict[str, Any] = {}
        lock = Lock()

        def load(picture: Picture, prepare: Any) -> Any:
            image = picture.read(self.model.reads_reduced)
            return prepare(image) if prepare else image

        def read(batch: Sequence[Picture]) -> list[Any]:
            prepare = self.model.image_preparer()
            with lock:
                futures = [
                    started.pop(p.key, None) or pool.submit(load, waiting.pop(p.key, p), prepare)
                    for p in batch
                ]
                # Images that stay at their full size would take too much memory.
                while prepare and waiting and len(started) < self.model.image_batch:
                    key, picture = waiting.popitem()
                    started[key] = pool.submit(load, picture, prepare)
            return [future.result() for future in futures]

        with ThreadPoolExecutor(DECODING_THREADS) as pool:
            yield read

    def _tokens(self, pictures: Sequence[Picture], read: Reader) -> Any:
        """Return the tokens of one batch, on the device."""

        def encode(batch: list[Picture]) -> Any:
            return self.model.encode_tokens(read(batch))

        rows = self._fetch(self._keys("patches", pictures), pictures, encode, len(pictures))
        return stack_on(self.device, rows)

    def _from_tokens(
        self, pictures: Sequence[Picture], name: str, derive: Callable[[Any], Any]
    ) -> Iterator[Any]:
        """Yield each picture's row of ``derive(tokens)``, which is cached under ``name``."""

        def regions(batch: Sequence[Picture], read: Reader) -> Any:
            keys = self._keys(f"regions:{name}", batch)
            if (found := self._region_cache.get(keys)).keys() == set(keys):
                return [found[key] for key in keys]
            # Regions are as large as the tokens, so they are kept only once those are used again.
            is_used_again = not self._cache.missing(self._keys("patches", batch))
            vectors = self._unit_regions(derive(self._tokens(batch, read)))
            if is_used_again and self.device == "cpu":
                self._region_cache.put(dict(zip(keys, vectors, strict=True)))
            return vectors

        return self._in_batches(pictures, "patches", regions)

    def _grids(self, pictures: Sequence[Picture], read: Reader) -> list[Any]:
        """Return the patches and the whole of each picture, from a model that cannot pool."""

        def encode(batch: list[Picture]) -> Any:
            return self._unit_regions(_append_whole(*self.model.encode_patches(read(batch))))

        return self._fetch(self._keys("grid", pictures), pictures, encode, len(pictures))

    def _in_batches(
        self, pictures: Sequence[Picture], kind: str, regions: Callable[[Any, Reader], Any]
    ) -> Iterator[Any]:
        """Yield each picture's regions. The tower's outputs are cached under ``kind``."""
        batches = list(batched(pictures, self.model.image_batch))
        with self._reading(kind, pictures) as read:
            for rows in self.model.run(lambda batch: regions(batch, read), batches):
                yield from rows

    def _fetch(
        self,
        keys: Sequence[str],
        inputs: Sequence[T],
        encode: Callable[[list[T]], Any],
        batch_size: int,
        unit: str = "image",
        is_whole: bool = False,
    ) -> list[Any]:
        """Return each key's row, encoding and storing, batch by batch, those not yet known.

        The vector of a whole text or image is small, so it is stored even on its last use.
        """
        distinct = dict(zip(keys, inputs, strict=True))
        found = self._cache.get(distinct)
        batches = list(batched((key for key in distinct if key not in found), batch_size))

        def compute(batch: list[str]) -> dict[str, Any]:
            rows = encode([distinct[key] for key in batch])
            if is_whole or not (self.is_for_one_call and self.is_last_use):
                self._cache.put(dict(zip(batch, to_host(rows), strict=True)))
            return dict(zip(batch, rows, strict=True))

        if len(batches) > 1:
            with progress(len(distinct) - len(found), "Encoding", unit) as bar:
                for new in self.model.run(compute, batches):
                    found |= new
                    bar.update(len(new))
        elif batches:
            found |= compute(batches[0])
        return [found[key] for key in keys]

    def _unit_vectors(self, output: Any) -> np.ndarray:
        """Return a model's output as float32 rows of length one (or zero), on the host."""
        return unit_length(self._check_finite(to_host(output)))

    def _unit_regions(self, output: Any) -> Any:
        """Scale a tensor of regions to length one. On a CPU, the result is an array."""
        vectors = unit_length(output.float())
        self._check_finite(to_host(vectors.sum()))
        return to_host(vectors) if self.device == "cpu" else vectors

    def _check_finite(self, values: np.ndarray) -> np.ndarray:
        if not np.isfinite(values).all():
            raise ValueError(
                f"The encoder {self.model.name} returned NaN or infinity. If it runs in half "
                "precision, use float32."
            )
        return values


def short_digest(text: str) -> str:
    """Return what stands in a cache key for a text, or for the model's key."""
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:32]


def _append_whole(wholes: Any, patches: Any) -> Any:
    """Put each image's whole vector after its patches."""
    import torch

    return torch.cat([torch.as_tensor(patches), torch.as_tensor(wholes)[:, None]], dim=1)
