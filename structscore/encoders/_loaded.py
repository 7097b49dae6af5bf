"""A transformers model that the user has loaded, and may go on training."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from .._locks import Lock
from ._checkpoint import TOWER_METHODS, Checkpoint, digest

T = TypeVar("T")

_PROBE = "A photo of 2 Cats,  größe 一."
# These say where a model came from, and change no vector.
_NOTES = (
    "_name_or_path",
    "name_or_path",
    "is_local",
    "local_files_only",
    "transformers_version",
    "dtype",
    "torch_dtype",
)
# What these libraries' layers compute follows from their classes, weights and plain settings.
_LIBRARIES = ("torch", "transformers", "peft")
_FOR_TRAINING = ("training", "gradient_checkpointing", "_gradient_checkpointing_func")

_vocabularies: WeakKeyDictionary[Any, str] = WeakKeyDictionary()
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

        model, processor = self.model, self.processor
        config = model.config.to_dict()
        with _lock:
            weights, layers = fingerprint(model.state_dict().items()), _describe_layers(model)
            parts = (processor.tokenizer, processor.image_processor)
            revision = ""
            if layers is not None and all(_is_library_code(type(part)) for part in parts):
                settings = without_notes(config | {"architectures": None}), parts[1].to_dict()
                buffers = fingerprint(model.named_buffers())
                revision = digest(weights, buffers, layers, settings, describe_tokenizer(parts[0]))
        name = f"{type(model).__name__} {weights[:8]}"
        return Snapshot(name, revision, config, Path(), self, weights)


@dataclass(frozen=True)
class Snapshot(Checkpoint):
    """A loaded model in the place of files, for the length of one call.

    The revision is empty if the model runs code of the user's own, which may do anything.
    """

    loaded: LoadedModel
    weights: str
    _parts: dict[Hashable, Any] = field(default_factory=dict)

    def once(self, key: Hashable, factory: Callable[[], T]) -> T:
        if key not in self._parts:
            self._parts[key] = factory()
        return self._parts[key]

    def optional_file(self, name: str, download: bool = True) -> Path | None:
        return None

    def has_its_own_layers(self) -> bool:
        """Tell whether the layers are those that the model's configuration asks for."""
        import torch

        with _lock, torch.device("meta"):
            fresh = super().architecture()(self.loaded.model.config)
            return _describe_layers(fresh) == _describe_layers(self.loaded.model)

    def architecture(self) -> Any:
        return self.loaded.model

    def network(self, device: Any, dtype: Any, architecture: Any = None) -> Any:
        return self.loaded.model

    def tokenizer(self) -> Any:
        return self.loaded.processor.tokenizer

    def image_processor(self) -> Any:
        return self.loaded.processor.image_processor

    def image_settings(self) -> dict[str, Any]:
        return self.image_processor().to_dict()

    @contextmanager
    def evaluating(self, dtype: Any) -> Iterator[None]:
        from torch.nn import MultiheadAttention

        with _lock:
            modules = dict(self.loaded.model.named_modules())
            training = [module for module in modules.values() if module.training]
            # peft rounds an attention's weights whenever it runs, so it is lent copies.
            lent = tuple(f"{p}." for p, m in modules.items() if isinstance(m, MultiheadAttention))
            weights = [
                (f"{path}.{name}", module, name, weight, weight.data)
                for path, module in modules.items()
                for name, weight in module.named_parameters(recurse=False)
                if weight.is_floating_point()
                and (weight.dtype != dtype or f"{path}.".startswith(lent))
            ]
            try:
                for module in training:
                    module.training = False
                for key, _, _, weight, data in weights:
                    copy = partial(data.to, dtype, copy=True)
                    weight.data = copy() if key.startswith(lent) else self.once(key, copy)
                yield
            finally:
                for module in training:
                    module.training = True
                for _, module, name, weight, data in weights:
                    weight.data = data
                    setattr(module, name, weight)


def describe_tokenizer(tokenizer: Any) -> str:
    """Return a digest of a transformers tokenizer's words and of how it applies them."""
    with _lock:
        if tokenizer not in _vocabularies:
            words = tokenizer.convert_ids_to_tokens(list(range(tokenizer.vocab_size)))
            _vocabularies[tokenizer] = digest(words)
        added = sorted(
            w for w in tokenizer.get_added_vocab().items() if w[1] >= tokenizer.vocab_size
        )
        limits = (
            tokenizer.padding_side,
            tokenizer.truncation_side,
            min(tokenizer.model_max_length, 10**6),
        )
        ids = tokenizer.pad_token_id, tokenizer(_PROBE, verbose=False)["input_ids"]
        return digest(_vocabularies[tokenizer], added, limits, ids)


def without_notes(config: Any) -> Any:
    """Return settings without the entries that change no output."""
    if not isinstance(config, dict):
        return config
    return {key: without_notes(value) for key, value in config.items() if key not in _NOTES}


def _describe_layers(model: Any) -> list[Any] | None:
    """List each layer's class, functions and plain settings; None if any code is the user's."""
    from torch.nn.modules import module as shared

    code = [*shared._global_forward_hooks.values(), *shared._global_forward_pre_hooks.values()]
    layers = []
    for path, module in model.named_modules():
        own = {name: value for name, value in vars(module).items() if name not in _FOR_TRAINING}
        functions = {name: value for name, value in own.items() if callable(value)}
        code += [type(module), module.forward, *functions.values()]
        code += [*module._forward_hooks.values(), *module._forward_pre_hooks.values()]
        # Whole models and private attributes hold transformers' records, which come and go.
        names = () if hasattr(module, "config_class") else sorted(own)
        settings = {
            name: own[name]
            for name in names
            if (name[0] != "_" or "adapter" in name) and _is_plain(own[name])
        }
        functions = {name: _name_of(value) for name, value in functions.items() if names}
        layers.append((path, type(module).__qualname__, settings, functions))
    return layers if all(map(_is_library_code, code)) else None


def _is_library_code(code: Any) -> bool:
    if isinstance(code, partial):
        return _is_library_code(code.func)
    # A wrapper takes the name and the module of what it wraps, but keeps its own globals.
    home = getattr(code, "__globals__", {}).get("__name__") or getattr(code, "__module__", None)
    return str(home).partition(".")[0] in _LIBRARIES


def _name_of(function: Any) -> Any:
    if isinstance(function, partial):
        return _name_of(function.func), function.args, function.keywords
    return getattr(function, "__qualname__", type(function).__qualname__)


def _is_plain(value: Any) -> bool:
    if isinstance(value, (list, tuple, dict)):
        parts = value.values() if isinstance(value, dict) else value
        return bool(value) and all(map(_is_plain, parts))
    return isinstance(value, (int, float, str))
