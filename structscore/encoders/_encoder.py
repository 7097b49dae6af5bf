"""``Encoder``, and opening whatever was passed as ``encoder``."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import TransformerMixin, clone

from .._once import load_once
from .._parallel import batched
from .._pickles import MigratingEstimator
from .._validation import check_number, check_option, takes_raw_rows
from ..samples._api import (
    HELD_IMAGES,
    ImageError,
    as_rows,
    flatten_captions,
    holds_images,
    identify_images,
    is_present,
    text_of,
)
from ._cache import Cache, Store
from ._checkpoint import find_checkpoint
from ._embeddings import Embeddings
from ._identity import DEFAULT_ENCODER, DEFAULT_IDENTITY, identity_of
from ._loaded import LoadedModel
from ._migration import delete_word_vectors, upgrade
from ._model import Model, OwnModel, OwnPatchModel
from ._sentence import SentenceModel, is_sentence_transformer
from .families import find_family, has_family

_PRECISIONS = ("auto", "float32", "bfloat16", "float16", "int8")

_PROCESS_MEMORY_BYTES = 256 * 2**20
_CALL_MEMORY_BYTES = 32 * 2**20
_SPILL_BYTES = 8 * 2**30

# The caches of a ``keep_embeddings`` block, by model key or else by the id of the encoder. The
# encoder is stored with its cache, so that no other object can take that id.
_block_caches: ContextVar[dict[str | int, tuple[Any, Cache]]] = ContextVar("block_caches")


class Encoder(TransformerMixin, MigratingEstimator):
    """An image-text model or a sentence-transformers model, and how to run it.

    Pass it to a scorer, or use it as a transformer from images or texts to unit vectors.
    It holds parameters only, so clones and pickles are small. The weights load on first use,
    and all encoders of one model share them. A sentence-transformers model uses its own query
    and document prompts, and needs ``pip install 'structscore[text]'``.

    Parameters
    ----------
    name_or_folder : str or path
        A name on huggingface.co, or a folder written by ``save_pretrained``: SigLIP, SigLIP 2,
        CLIP, or another transformers model whose ``get_image_features`` and ``get_text_features``
        give one vector for each input. For a model that is already loaded, see ``from_model``.
    device : str, default="auto"
        "cpu", "cuda", "cuda:N" or "mps". "auto" takes CUDA, then MPS, then the CPU.
    precision : {"auto", "float32", "bfloat16", "float16", "int8"}, default="auto"
        Of the model; vectors and similarities are always float32. "float32" equals plain
        transformers. "auto" is half precision where the hardware computes it faster, and
        otherwise float32, as it is for text models. For the default model on a CPU, "auto" takes
        int8 on x86 without AMX, merges like text tokens, looks common words up, and decodes
        large JPEG files at a reduced size. "int8" needs a SigLIP model and an x86 CPU.
    batch_size : int, optional
        The most images or texts in one pass. By default it suits the device. On a CPU, each core
        may have a pass of its own under way.
    cache : bool or path, default=True
        True keeps embeddings until the process ends, in 256 MB of memory and then in a
        temporary file. A folder keeps them for later runs and shares them between processes.
        False keeps them for one call.
    runtime : {"auto", "transformers"}, default="auto"
        "auto" runs SigLIP on a CPU through this library's tuned towers, and everything else
        through transformers. ``describe`` tells which is in use.

    Examples
    --------
    >>> from sklearn.datasets import load_sample_images
    >>> from structscore import Encoder
    >>> encoder = Encoder()
    >>> images = encoder.transform(load_sample_images().filenames)  # a temple and a flower
    >>> texts = encoder.transform(["an orange flower", "a tower above trees"])
    >>> texts.shape
    (2, 768)
    >>> (texts @ images.T).argmax(axis=1).tolist()
    [1, 0]
    """

    def __init__(
        self,
        name_or_folder: str | os.PathLike[str] | LoadedModel = DEFAULT_ENCODER,
        *,
        device: str = "auto",
        precision: str = "auto",
        batch_size: int | None = None,
        cache: bool | str | os.PathLike[str] = True,
        runtime: str = "auto",
    ) -> None:
        self.name_or_folder = name_or_folder
        self.device = device
        self.precision = precision
        self.batch_size = batch_size
        self.cache = cache
        self.runtime = runtime

    @classmethod
    def from_model(
        cls,
        model: Any,
        processor: Any,
        *,
        batch_size: int | None = None,
        cache: bool | str | os.PathLike[str] = True,
    ) -> Encoder:
        """Make an encoder of a transformers model that is already loaded.

        The model runs where it is and in its own precision, and clones share it. Each call reads
        the weights as they are then, so you can go on training: cached vectors belong to the
        weights that made them. A pickle holds the weights.

        Parameters
        ----------
        model : transformers model
            With ``get_image_features`` and ``get_text_features``. SigLIP and CLIP give word maps.
        processor : transformers processor
            With the model's tokenizer and its image processor.
        batch_size : int, optional
            The most images or texts in one pass.
        cache : bool or path, default=True
            Where vectors are kept, as for the constructor.

        Returns
        -------
        Encoder
        """
        return cls(LoadedModel(model, processor), batch_size=batch_size, cache=cache)

    def describe(self) -> dict[str, str]:
        """Tell how the model runs on this machine.

        Returns
        -------
        dict
            "model" is the hub name of a model that is recognised, and otherwise its own name.
            "runtime" is "tuned", "transformers" or "sentence-transformers". "device" and
            "precision" are what "auto" came to.
        """
        model = self._open_model()
        return {"model": model.known_as, **model.describe()}

    def fit(self, X: Any, y: Any = None) -> Encoder:
        """Check the parameters. Nothing is learnt, so this is optional.

        Parameters
        ----------
        X : sequence of images or texts
            Ignored.
        y : None
            Ignored.

        Returns
        -------
        self
        """
        self._open_model()
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Encode images or texts as unit vectors.

        Parameters
        ----------
        X : sequence of images or of texts, or a DataFrame of one column
            A string that looks like an image's path is read as one. If that file is missing, it
            is an error.

        Returns
        -------
        ndarray of float32, shape (n, width)
            Rows of length one.
        """
        rows = as_rows(X, "X")
        if holds_images(X, rows):
            return self._images(rows, "X")
        texts: list[Any] = flatten_captions(rows, "X", documents=True)
        if len(texts) != len(rows):
            raise ValueError("X has rows of several texts. Give each text a row of its own.")
        return self.encode_texts(texts)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of the columns that ``transform`` makes.

        Parameters
        ----------
        input_features : None
            Ignored. It exists for compatibility with scikit-learn.

        Returns
        -------
        ndarray of str
            One name for each dimension of the vectors.
        """
        width = self.encode_texts(["a"]).shape[1]
        return np.array([f"encoder{column}" for column in range(width)], dtype=object)

    def encode_images(self, images: Iterable[Any]) -> np.ndarray:
        """Embed whole images.

        Parameters
        ----------
        images : sequence of paths, PIL images, encoded bytes, arrays or tensors
            The images to encode.

        Returns
        -------
        ndarray of float32, shape (images, width)
            Rows of length one.
        """
        return self._images(as_rows(images, "images"), "images")

    def encode_texts(self, texts: Iterable[str]) -> np.ndarray:
        """Embed whole texts, as queries.

        Parameters
        ----------
        texts : sequence of str
            The texts to encode.

        Returns
        -------
        ndarray of float32, shape (texts, width)
            Rows of length one.
        """
        rows = flatten_captions(as_rows(texts, "texts"), "texts", documents=True)
        embeddings = open_embeddings(self)
        vectors = embeddings.texts([text_of(row) for row in rows])
        embeddings.warn_of_long_texts()
        return vectors

    def _images(self, rows: list[Any], name: str) -> np.ndarray:
        embeddings, blocks = open_embeddings(self), []
        embeddings.is_last_use = True
        absent = [row for row, image in enumerate(rows) if not is_present(image)]
        size = max(HELD_IMAGES, embeddings.model.image_batch)
        # A missing file is read first, so that it fails before any work.
        for chunk in batched(absent[:1] or range(len(rows)), size):
            pictures: Any = list(identify_images([rows[row] for row in chunk]))
            for row, picture in zip(chunk, pictures, strict=True):
                if isinstance(picture, ImageError):
                    raise type(picture)(f"Row {row} of {name}: {picture}")
            blocks.append(embeddings.images(pictures))
        return np.concatenate(blocks)

    def _open_model(self) -> Model:
        check_option("precision", self.precision, _PRECISIONS)
        check_option("runtime", self.runtime, ("auto", "transformers"))
        if self.batch_size is not None:
            check_number("batch_size", self.batch_size, 1, integer=True)
        _check_cache(self.cache)
        model = self._choose_model()
        if self.batch_size is not None:
            model.image_batch = model.text_batch = int(self.batch_size)
        return model

    def _choose_model(self) -> Model:
        if not isinstance(source := self.name_or_folder, (str, os.PathLike, LoadedModel)):
            raise TypeError(
                f"name_or_folder must be a str or a path; got {source!r:.60}. For a model that is "
                "loaded, use Encoder.from_model(model, processor)."
            )
        from ._hardware import choose_device, choose_hardware, hardware_of

        if isinstance(source, LoadedModel):
            hardware = hardware_of(source.model, self.device, self.precision)
            model = find_family(source.model.config.model_type)(source.snapshot(), hardware)
            return model if model.checkpoint.revision else model.with_own_code()
        device, checkpoint = choose_device(self.device), find_checkpoint(source).used_by(self)
        model_type = checkpoint.config.get("model_type")
        if not has_family(model_type) and (kind := checkpoint.sentence_kind()):
            if kind != "SentenceTransformer":
                raise ValueError(
                    f"The encoder {checkpoint.source!r} has the architecture {kind}, which is not "
                    "supported. Use a model saved by SentenceTransformer, or wrap this one in an "
                    "object with encode_texts."
                )
            precision = "float32" if self.precision == "auto" else self.precision
            dtype = choose_hardware(device, precision).dtype
            return SentenceModel.from_checkpoint(checkpoint, device, dtype)
        family = find_family(model_type)
        can_tune = family.has_tuned_runtime and self.runtime == "auto"
        # Only the default model is known to keep a cosine of 0.995 with int8 and the shortcuts.
        is_measured = can_tune and identity_of(checkpoint) == DEFAULT_IDENTITY
        hardware = choose_hardware(
            device, self.precision, can_tune=can_tune, is_measured=is_measured
        )
        return family(checkpoint, hardware)

    def __sklearn_tags__(self) -> Any:
        return takes_raw_rows(super().__sklearn_tags__())


def is_own_encoder(encoder: Any) -> bool:
    """Tell whether ``encoder`` is the user's own object."""
    has_method = hasattr(encoder, "encode_texts") and not isinstance(encoder, Encoder)
    return has_method or is_sentence_transformer(encoder)


@contextmanager
def keep_embeddings() -> Iterator[None]:
    """Make the embeddings that would last for one call last until the end of the block."""
    token = _block_caches.set(_block_caches.get({}))
    try:
        yield
    finally:
        _block_caches.reset(token)


def open_embeddings(encoder: Any) -> Embeddings:
    """Check a scorer's ``encoder`` and put its model behind the caches that it asks for."""
    if isinstance(encoder, (str, os.PathLike)):
        encoder = Encoder(encoder)
    if isinstance(encoder, Encoder):
        model, cache = encoder._open_model(), encoder.cache
    elif is_sentence_transformer(encoder):
        model, cache = SentenceModel.from_object(encoder), True
    elif is_own_encoder(encoder):
        model = (OwnPatchModel if hasattr(encoder, "encode_patches") else OwnModel)(encoder)
        cache = True
    else:
        raise TypeError(
            "encoder must be a hub name, a folder, an Encoder, a SentenceTransformer, or an object "
            f"with the methods encode_images and encode_texts; got {type(encoder).__name__}. For "
            "a transformers model, use Encoder.from_model(model, processor)."
        )
    delete_word_vectors()
    return Embeddings(model, *open_caches(cache, model.key, encoder, model))


def open_caches(
    cache: Any, key: str | None, owner: Any = None, model: Model | None = None
) -> tuple[Cache | Store, Cache]:
    """Return the cache for a model's outputs, and one in memory for what is derived from them.

    A model without a ``key`` may change without notice, so its caches last for one call. Inside
    ``keep_embeddings`` they belong to ``owner``, the object that the user passed. In a cache
    folder, the entries that an earlier release stored for ``model`` are upgraded.
    """
    _check_cache(cache)
    if cache is not False and key is not None:
        memory = load_once("embeddings", lambda: Cache(_PROCESS_MEMORY_BYTES, _SPILL_BYTES))
        if cache is True:
            return memory, memory
        upgrade(folder := Path(cache).expanduser().resolve(), model)
        return Store(folder), memory
    if (caches := _block_caches.get(None)) is None:
        memory = Cache(_CALL_MEMORY_BYTES, _SPILL_BYTES, is_for_one_call=True)
    else:
        new = owner, Cache(_PROCESS_MEMORY_BYTES, _SPILL_BYTES)
        memory = caches.setdefault(key or id(owner), new)[1]
    return memory, memory


def _check_cache(cache: Any) -> None:
    if not isinstance(cache, (bool, str, os.PathLike)) or cache == "":
        raise TypeError(f"cache must be True, False or a folder; got {cache!r}.")


def without_process_cache(encoder: Any) -> Any:
    """Return an encoder that keeps no vectors in this process. A cache on disk is still used."""
    if isinstance(encoder, (str, os.PathLike)):
        encoder = Encoder(encoder)
    if isinstance(encoder, Encoder) and encoder.cache is True:
        return clone(encoder).set_params(cache=False)
    return encoder
