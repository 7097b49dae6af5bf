"""A transformers model that the user has loaded, and may go on training."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from .._locks import Lock
from .._once import load_once
from ._checkpoint import TOWER_METHODS, Checkpoint, digest
from ._tokenizer import describe_tokenizer

T = TypeVar("T")

# These settings say where a model came from, and change no vector.
_METADATA = (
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
_TRAINING_STATE = ("training", "gradient_checkpointing", "_gradient_checkpointing_func")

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

    def snapshot(self) -> Snapshot:
        """Return the model as it is now, with a digest of all that its vectors depend on."""
        from ._weights import fingerprint

        model, processor = self.model, self.processor
        config = model.config.to_dict()
        with _lock:
            weights, layers = fingerprint(model.state_dict().items()), _describe_layers(model)
            parts = (processor.tokenizer, processor.image_processor)
            revision = ""
            if layers is not None and all(_is_library_code(type(part)) for part in parts):
                settings = without_metadata(config | {"architectures": None}), parts[1].to_dict()
                buffers = fingerprint(model.named_buffers())
                revision = digest(weights, buffers, layers, settings, describe_tokenizer(parts[0]))
        name = f"{type(model).__name__} {weights[:8]}"
        return Snapshot(name, revision, config, Path(), self, weights, parts={})


@dataclass(frozen=True)
class Snapshot(Checkpoint):
    """A loaded model in the place of files, for the length of one call.

    ``weights`` is a digest of the weights alone. The revision is empty if the model runs code of
    the user's own, because that code may do anything.
    """

    loaded: LoadedModel
    weights: str

    def once(self, key: Hashable, factory: Callable[[], T]) -> T:
        return load_once(key, factory, self.parts, _lock)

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

        with _lock, ExitStack() as restore:
            modules = dict(self.loaded.model.named_modules())
            # peft rounds an attention's weights whenever it runs, so it gets a new copy each time.
            copied = tuple(f"{p}." for p, m in modules.items() if isinstance(m, MultiheadAttention))
            for path, module in modules.items():
                if module.training:
                    restore.callback(setattr, module, "training", True)
                    module.training = False
                is_copied = f"{path}.".startswith(copied)
                for name, weight in module.named_parameters(recurse=False):
                    if weight.is_floating_point() and (is_copied or weight.dtype != dtype):
                        restore.callback(setattr, module, name, weight)
                        restore.callback(setattr, weight, "data", weight.data)
                        copy = partial(weight.data.to, dtype, copy=True)
                        weight.data = copy() if is_copied else self.once((path, name), copy)
            yield


def without_metadata(config: Any) -> Any:
    """Return settings without the entries that change no output."""
    if not isinstance(config, dict):
        return config
    return {key: without_metadata(value) for key, value in config.items() if key not in _METADATA}


def _describe_layers(model: Any) -> list[Any] | None:
    """List each layer's class, functions and plain settings; None if any code is the user's."""
    from torch.nn.modules import module as shared

    code = [*shared._global_forward_hooks.values(), *shared._global_forward_pre_hooks.values()]
    layers = []
    for path, module in model.named_modules():
        own = {name: value for name, value in vars(module).items() if name not in _TRAINING_STATE}
        functions = {name: value for name, value in own.items() if callable(value)}
        code += [type(module), module.forward, *functions.values()]
        code += [*module._forward_hooks.values(), *module._forward_pre_hooks.values()]
        # Skip whole models and private attributes, where transformers keeps changing state.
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
