"""Reading a checkpoint's tensors one at a time, so that only the tower in use is loaded."""

from __future__ import annotations

import copy
import hashlib
import json
import os
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any
from zipfile import is_zipfile

import numpy as np
import torch
from safetensors import safe_open

from ._checkpoint import Checkpoint

# Windows charges each private mapping in full against its memory, and cannot delete a mapped file.
_STAYS_MAPPED = os.name != "nt"
# A prime, so that the rows of a checksum never line up with those of a matrix.
_ROW = 1021
_DTYPES = {
    "F64": torch.float64,
    "F32": torch.float32,
    "F16": torch.float16,
    "BF16": torch.bfloat16,
    "I64": torch.int64,
}


class Weights:
    """The tensors whose names share a prefix. ``weights / "head"`` narrows them."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        if checkpoint.config.get("quantization_config"):
            raise ValueError(
                f"The model {checkpoint.source!r} was saved with quantised weights, which are "
                "not read. Pass the original model; precision='int8' quantises it."
            )
        self._source, self.prefix = checkpoint.source, ""
        self._readers: dict[str, Callable[[], torch.Tensor]] = {}
        for path in checkpoint.weight_files():
            try:
                self._readers |= {k.removeprefix("siglip."): v for k, v in _open(path).items()}
            except Exception as error:  # safetensors, zipfile and pickle each have their own.
                raise OSError(f"{path} cannot be read ({error}). Get the model again.") from error

    def names(self) -> list[str]:
        """Return the full name of every tensor in the files."""
        return list(self._readers)

    def __truediv__(self, name: str | int) -> Weights:
        part = copy.copy(self)
        part.prefix += f"{name}."
        return part

    def __getitem__(self, name: str) -> torch.Tensor:
        """Return a tensor as it is stored. It stays on disk until its values are used."""
        if (name := self.prefix + name) not in self._readers:
            raise OSError(
                f"The model {self._source!r} lacks the weight {name}. Save the whole model, "
                "with all its towers and heads."
            )
        return self._readers[name]()


def fingerprint(tensors: Iterable[tuple[str, torch.Tensor]]) -> str:
    """Return a digest of named tensors, in any order and on any device.

    Each tensor's bits are laid out in rows, and the sums of the rows and of the columns are
    hashed. So every bit and its place count, at the speed of reading the memory twice.
    """
    digests = []
    for name, tensor in tensors:
        data = tensor.detach().contiguous().view(-1).view(torch.uint8)
        if data.storage_offset() % 8 or data.data_ptr() % 8:
            data = data.clone()
        end = len(data) - len(data) % (8 * _ROW)
        rows = data[:end].view(torch.int64).view(-1, _ROW) if end else data[:0].view(0, 0)
        digest = hashlib.sha256(f"{name}:{tensor.dtype}:{list(tensor.shape)}".encode())
        for part in (rows.sum(0), rows.sum(1), data[end:]):
            digest.update(part.cpu().numpy())
        digests.append(digest.digest())
    return hashlib.sha256(b"".join(sorted(digests))).hexdigest()[:32]


def _open(path: Path) -> dict[str, Callable[[], torch.Tensor]]:
    if path.suffix == ".bin":
        mmap = _STAYS_MAPPED and is_zipfile(path)
        tensors = torch.load(path, map_location="cpu", weights_only=True, mmap=mmap)
        return {name: tensor.detach for name, tensor in tensors.items()}
    # The library checks the file. But it would map all of it twice for each tensor that is in use.
    with safe_open(path, "np") as checked, path.open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        names, start = checked.keys(), file.tell()
        return {name: partial(_map_tensor, path, start, header[name]) for name in names}


def _map_tensor(path: Path, start: int, entry: dict[str, Any]) -> torch.Tensor:
    """Map a tensor's own bytes, whose pages are released with it."""
    first, end = entry["data_offsets"]
    data = torch.from_numpy(np.memmap(str(path), np.uint8, "c", start + first, end - first))
    tensor = data.view(_DTYPES[entry["dtype"]]).view(entry["shape"])
    return tensor if _STAYS_MAPPED else tensor.clone()
