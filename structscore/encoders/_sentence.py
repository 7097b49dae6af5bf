"""Text models and CLIP, run by sentence-transformers."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from PIL import Image

from .._locks import Lock
from .._once import load_once
from ._arrays import to_host
from ._checkpoint import Checkpoint, check_vocabulary
from ._frame import tall_enough
from ._model import Model, Purpose

# A prepared text starts with the first letter of its purpose, which can choose a prompt, a pooling
# or a whole tower. These are the names under which a model may have a prompt for that purpose.
_PROMPT_NAMES = {"q": ("query",), "d": ("document", "passage", "corpus")}
_CPU_PASS_TOKENS = 1024
_GPU_PASS_TOKENS = 16_384
_REMEMBERED_LENGTHS = 2**18

# A fast tokenizer fails when two threads set its padding at once.
_lock = Lock()


class SentenceModel(Model):
    """Queries and documents get the vectors of ``encode_query`` and ``encode_document``."""

    # So many texts are sorted by their tokens at once, and split into passes with little padding.
    text_batch = 2048
    needs_square_crops = True

    def __init__(self, name: str, network: Callable[[], Any]) -> None:
        self.name, self._network = name, network

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint, device: Any, dtype: Any) -> SentenceModel:
        """Return a light handle, whose weights load on first use."""
        load = partial(_load, checkpoint, device, dtype)
        model = cls(checkpoint.source, partial(checkpoint.once, (device, dtype), load))
        model.checkpoint, model.variant = checkpoint, str(dtype)
        return model

    @classmethod
    def from_object(cls, network: Any) -> SentenceModel:
        """Wrap the user's own model. It may be trained between calls, so it has no identity."""
        _warn_unless_cosine(network, type(network).__name__)
        return cls(type(network).__name__, lambda: network)

    def describe(self) -> dict[str, str]:
        weight = next(self._network().parameters())
        return {
            "runtime": "sentence-transformers",
            "device": str(weight.device),
            "precision": str(weight.dtype).removeprefix("torch."),
        }

    def prepare_text(self, text: str, purpose: Purpose) -> str:
        # Tokenizers refuse the lone surrogates that a wrong decoding leaves behind.
        return purpose[0] + text.encode(errors="replace").decode()

    def too_long(self, texts: Sequence[str]) -> list[str]:
        network = self._network()
        limit = getattr(network, "max_seq_length", None)
        if not isinstance(limit, int):
            return []
        prompts = {mark: _prompt(network, mark) for mark in _PROMPT_NAMES}
        whole = {prompts[text[0]] + text[1:]: text[1:] for text in texts}
        # A token spans at least a byte, apart from the marks at the two ends.
        long = [text for text in whole if len(text.encode()) > limit - 4]
        known: dict[int, int] = {} if self.key is None else load_once((self.key, "lengths"), dict)
        with _lock:
            if len(known) > _REMEMBERED_LENGTHS:
                known.clear()
            new = [text for text in long if hash(text) not in known]
            known.update(zip(map(hash, new), _count_tokens(network, new), strict=True))
            return [whole[text] for text in long if known[hash(text)] > limit]

    def encode_texts(self, texts: Sequence[str]) -> np.ndarray:
        network, unmarked = self._network(), [text[1:] for text in texts]
        method = network.encode_query if texts[0].startswith("q") else network.encode_document
        budget = _CPU_PASS_TOKENS if network.device.type == "cpu" else _GPU_PASS_TOKENS
        vectors: dict[str, np.ndarray] = {}
        with _lock:
            for batch in _passes(unmarked, _count_tokens(network, unmarked), budget):
                vectors.update(zip(batch, to_host(_encode(method, batch)), strict=True))
        return np.stack([vectors[text] for text in unmarked])

    def encode_images(self, images: Sequence[Image.Image]) -> Any:
        network = self._network()
        if not hasattr(getattr(network[0], "processor", None), "image_processor"):
            raise TypeError(
                f"X holds images, but the encoder {self.name!r} is a text model. Pass texts in X, "
                "or use an image-text model such as 'google/siglip2-base-patch16-224'."
            )
        with _lock:
            return _encode(network.encode, list(map(tall_enough, images)))


def is_sentence_transformer(encoder: Any) -> bool:
    """Tell whether ``encoder`` is a loaded SentenceTransformer, without importing the library."""
    library = sys.modules.get("sentence_transformers")
    return isinstance(encoder, getattr(library, "SentenceTransformer", ()))


def _load(checkpoint: Checkpoint, device: Any, dtype: Any) -> Any:
    from ._hardware import move_to_device

    try:
        from sentence_transformers import SentenceTransformer
    except ImportError as error:
        raise ImportError(
            f"The encoder {checkpoint.source!r} was saved by sentence-transformers, which is not "
            "installed. Install it with: pip install 'structscore[text]'"
        ) from error

    def load(source: str, **options: Any) -> Any:
        network = SentenceTransformer(source, device="cpu", **options)
        if (tokenizer := _tokenizer(network)) is not None:
            check_vocabulary(tokenizer)
        return network

    network = move_to_device(checkpoint.load(load).to(dtype), device, checkpoint.source)
    _warn_unless_cosine(network, checkpoint.source)
    return network


def _warn_unless_cosine(network: Any, name: str) -> None:
    measure = getattr(network, "similarity_fn_name", None) or "cosine"
    if measure != "cosine" and type(network[-1]).__name__ != "Normalize":
        warnings.warn(
            f"The encoder {name!r} was made for {measure} similarity, but scorers compare by "
            "cosine. To audit its own ranking, pass a function (documents, queries) -> scores.",
            stacklevel=2,
        )


def _encode(method: Callable[..., Any], inputs: list[Any]) -> Any:
    """Call one of the model's ``encode`` methods, on a single batch."""
    return method(inputs, batch_size=len(inputs), show_progress_bar=False, convert_to_tensor=True)


def _prompt(network: Any, mark: str) -> str:
    names = (*_PROMPT_NAMES[mark], network.default_prompt_name)
    return next((network.prompts[name] or "" for name in names if name in network.prompts), "")


def _tokenizer(network: Any) -> Any:
    """Return the model's transformers tokenizer; static and word embeddings have none."""
    tokenizer = getattr(network, "tokenizer", None)
    return tokenizer if hasattr(tokenizer, "all_special_tokens") else None


def _count_tokens(network: Any, texts: list[str]) -> list[int]:
    tokenizer = _tokenizer(network)
    if tokenizer is None or not texts:
        return [len(text.split()) for text in texts]
    options = {"return_attention_mask": False, "return_token_type_ids": False, "verbose": False}
    return [len(ids) for ids in tokenizer(texts, **options)["input_ids"]]


def _passes(texts: list[str], lengths: list[int], budget: int) -> Iterator[list[str]]:
    """Group texts by length, so that no padded batch of several texts passes the budget."""
    batch: list[str] = []
    for length, text in sorted(zip(lengths, texts, strict=True)):
        if batch and (len(batch) + 1) * length > budget:
            yield batch
            batch = []
        batch.append(text)
    if batch:
        yield batch
