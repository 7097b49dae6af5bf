"""Reading a checkpoint's tensors one at a time, so that only the tower in use is loaded."""

from __future__ import annotations

import copy
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from zipfile import is_zipfile

import torch
from safetensors import safe_open

from ._checkpoint import Checkpoint, read_json

# In transformers' order of preference.
_FILES = ("model.safetensors", "pytorch_model.bin")
# Windows charges each private mapping in full against its memory, and cannot delete a mapped file.
_STAYS_MAPPED = os.name != "nt"


class Weights:
    """The tensors whose names share a prefix. ``weights / "head"`` narrows them."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        if checkpoint.config.get("quantization_config"):
            raise ValueError(
                f"The encoder {checkpoint.source!r} was saved with quantised weights, which are "
                "not read. Pass the original model; precision='int8' quantises it."
            )
        self._source, self._prefix = checkpoint.source, ""
        self._readers: dict[str, Callable[[], torch.Tensor]] = {}
        for path in weight_files(checkpoint):
            try:
                self._readers |= {k.removeprefix("siglip."): v for k, v in _open(path).items()}
            except Exception as error:  # safetensors, zipfile and pickle each have their own.
                raise OSError(f"{path} cannot be read ({error}). Get the model again.") from error

    def __truediv__(self, name: str | int) -> Weights:
        part = copy.copy(self)
        part._prefix += f"{name}."
        return part

    def __getitem__(self, name: str) -> torch.Tensor:
        """Return a tensor as it is stored. It stays on disk until its values are used."""
        if (name := self._prefix + name) not in self._readers:
            raise OSError(
                f"The encoder {self._source!r} lacks the weight {name}. Save the whole model, "
                "with both towers."
            )
        return self._readers[name]()


def weight_files(checkpoint: Checkpoint) -> list[Path]:
    """Return the files that hold the weights, downloading them if need be."""
    names = [name + suffix for name in _FILES for suffix in ("", ".index.json")]
    path = checkpoint.file(*names)
    if path.name in _FILES:
        return [path]
    return [checkpoint.file(name) for name in sorted(set(read_json(path)["weight_map"].values()))]


def _open(path: Path) -> dict[str, Callable[[], torch.Tensor]]:
    if path.suffix == ".bin":
        mmap = _STAYS_MAPPED and is_zipfile(path)
        tensors = torch.load(path, map_location="cpu", weights_only=True, mmap=mmap)
        return {name: tensor.detach for name, tensor in tensors.items()}
    with safe_open(path, "pt") as file:
        return {name: partial(_map_tensor, path, name) for name in list(file.keys())}


def _map_tensor(path: Path, name: str) -> Any:
    """Map the file anew, so that the pages that were read are released with the tensor."""
    with safe_open(path, "pt") as file:
        return file.get_tensor(name) if _STAYS_MAPPED else file.get_tensor(name).clone()
