"""A transformers model that the user has loaded, and may go on training."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from .._locks import Lock
from ._checkpoint import TOWER_METHODS, Checkpoint

T = TypeVar("T")

_PROBE = "A photo of 2 Cats, größe 一."
# These say where a model came from, and change no vector.
_NOTES = ("_name_or_path", "transformers_version", "architectures", "dtype", "torch_dtype")

# A model's training mode is switched off and on again, which two threads must not do at once.
_lock = Lock()


class LoadedModel:
    """The parameter of an ``Encoder`` that stands for a model and its processor."""

    def __init__(self, model: Any, processor: Any) -> None:
        if not all(hasattr(model, name) for name in ("config", *TOWER_METHODS)):
            raise TypeError(
                f"model must be a transformers model with both towers; got {type(model).__name__}. "
                "For a name or a folder use Encoder(...), and for any other model an object with "
                "encode_images and encode_texts."
            )
        if not all(hasattr(processor, name) for name in ("tokenizer", "image_processor")):
            raise TypeError(
                "processor must hold a tokenizer and an image_processor, as the result of "
                f"AutoProcessor.from_pretrained does; got {type(processor).__name__}."
            )
        self.model, self.processor = model, processor

    def __sklearn_clone__(self) -> LoadedModel:
        return self

    def __repr__(self) -> str:
        return f"<loaded {type(self.model).__name__}>"

    def as_it_is(self) -> Snapshot:
        """Name the model by all that its vectors depend on at this moment."""
        from ._weights import fingerprint

        model, tokenizer = self.model, self.processor.tokenizer
        config, weights = model.config.to_dict(), fingerprint(model.state_dict().items())
        words = [tokenizer.vocab_size, tokenizer.get_added_vocab(), tokenizer.padding_side]
        with _lock:
            words += [tokenizer.pad_token_id, tokenizer(_PROBE)["input_ids"]]
        images = self.processor.image_processor.to_dict()
        switches = [_switches(module) for module in model.modules()]
        return Snapshot(
            f"{type(model).__name__} {weights[:8]}",
            _digest(weights, _without_notes(config), words, images, switches),
            config,
            self,
            weights,
        )


@dataclass(frozen=True)
class Snapshot(Checkpoint):
    """A loaded model in the place of files, for the length of one call."""

    loaded: LoadedModel
    weights: str
    _parts: dict[Hashable, Any] = field(default_factory=dict)

    def once(self, key: Hashable, factory: Callable[[], T]) -> T:
        if key not in self._parts:
            self._parts[key] = factory()
        return self._parts[key]

    def optional_file(self, name: str, download: bool = True) -> Path | None:
        return None

    def portable_revision(self) -> str:
        return f"weights:{self.weights}"

    def architecture(self) -> Any:
        return self.loaded.model

    def network(self, device: Any, dtype: Any) -> Any:
        return self.loaded.model

    def tokenizer(self) -> Any:
        return self.loaded.processor.tokenizer

    def image_processor(self) -> Any:
        return self.loaded.processor.image_processor

    def image_settings(self) -> dict[str, Any]:
        return self.image_processor().to_dict()

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        with _lock:
            training = [module for module in self.loaded.model.modules() if module.training]
            try:
                for module in training:
                    module.training = False
                yield
            finally:
                for module in training:
                    module.training = True


def _switches(module: Any) -> dict[str, Any]:
    """Return a layer's plain settings, such as which adapters are on and how strongly."""

    def is_plain(value: Any) -> bool:
        if isinstance(value, (list, dict)):
            parts = value.values() if isinstance(value, dict) else value
            return bool(value) and all(map(is_plain, parts))
        return isinstance(value, (int, float, str))

    # transformers' own private attributes come and go as a model runs.
    names = (name for name in vars(module) if name[0] != "_" or "adapter" in name)
    return {
        name: value
        for name in names
        if name not in ("training", "name_or_path") and is_plain(value := vars(module)[name])
    }


def _without_notes(config: Any) -> Any:
    if not isinstance(config, dict):
        return config
    return {key: _without_notes(value) for key, value in config.items() if key not in _NOTES}


def _digest(*values: Any) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:32]
