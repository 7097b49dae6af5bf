"""A head: the learned numbers in the score's formula, as they are stored and shipped.

Nothing here loads torch until ``Head.module`` is called.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..evidence._api import CHECK_TYPES, Reference
from ._stamp import ModelStamp

if TYPE_CHECKING:
    from ._module import HeadModule

FOLDER = Path(__file__).parent / "weights"
"""The shipped heads, one folder each, which ``benchmarks/train_head.py`` writes.

A measured model has a head of its own for patches. Every other model gets a general head, which
has no network and no reference vectors.
"""


@dataclass(frozen=True, eq=False, repr=False)
class Head:
    """Every number that a score, a verdict or a claim's probability takes from data.

    Attributes
    ----------
    weights : dict
        By name, such as "presence.peak" for the statistic ``peak`` of a ``presence`` check.
    reference : Reference or None
        None for a model that nobody has measured. Its verdicts are then not calibrated.
    model : ModelStamp, str or None
        What it was fitted for, unless it is shipped.
    network : dict of ndarray or None
        The parameters of the ``ClaimNetwork``, if it has one.
    """

    weights: dict[str, float]
    reference: Reference | None = None
    model: ModelStamp | str | None = None
    network: dict[str, np.ndarray] | None = None

    @classmethod
    def of(cls, module: HeadModule, reference: Reference | None) -> Head:
        """Return the numbers that a module has now."""
        values = module.weights.detach().cpu().double().numpy().round(4).tolist()
        # A group's own slope or shift is left out if it is 0.
        weights = {n: w for n, w in zip(module.names, values, strict=True) if w or n.count(".") < 2}
        state = module.network.state_dict() if module.network else {}
        return cls(weights, reference, None, {n: t.cpu().numpy() for n, t in state.items()} or None)

    def module(self, device: Any = "cpu") -> HeadModule:
        """Return a new torch module with these numbers, in evaluation mode."""
        import torch

        from ._module import HeadModule
        from ._network import ClaimNetwork

        network = None
        if self.network:
            types = sorted(name.split(".")[0] for name in self.weights if name.endswith(".network"))
            with torch.random.fork_rng(devices=[]):
                network = ClaimNetwork(self.network["term.weight"].shape[1], types)
            network.load_state_dict({name: torch.tensor(a) for name, a in self.network.items()})
        # A type of check that the head has never seen gets its initial weights.
        new = CHECK_TYPES.keys() - {name.split(".")[0] for name in self.weights}
        given = {
            f"{t}.{name}": w for t in sorted(new) for name, w in CHECK_TYPES[t].weights.items()
        }
        spread = self.reference.spread if self.reference else None
        module = HeadModule(given | self.weights, network, spread).float()
        module.to(device, non_blocking=True).eval()
        # In float32, the claims' logic would round a pair differently from batch to batch.
        if module.weights.device.type != "mps":
            module.weights.data = module.weights.data.double()
        return module

    def arrays(self) -> dict[str, np.ndarray]:
        """Return all the numbers as named arrays."""
        weights = {f"weight {name}": np.array([value]) for name, value in self.weights.items()}
        vectors = vars(self.reference).items() if self.reference else ()
        network = {f"network {name}": array for name, array in (self.network or {}).items()}
        return weights | network | {name: np.atleast_1d(v) for name, v in vectors if v is not None}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], model: str | None = None) -> Head:
        """Return the head that ``arrays`` took apart."""
        parts: dict[str, dict[str, Any]] = {"weight": {}, "network": {}, "": {}}
        for key, array in arrays.items():
            prefix, _, name = key.rpartition(" ")
            is_number = prefix == "weight" or name == "spread"
            parts[prefix][name] = array.item() if is_number else array.astype(np.float32)
        reference = Reference(parts[""]["centre"]) if parts[""] else None
        if reference:
            # An earlier head's reference had other fields, which an index must write back.
            vars(reference).update(parts[""])
        return cls(parts["weight"], reference, model, parts["network"] or None)

    def save(self, folder: Path, **notes: Any) -> None:
        """Write ``config.json``, with the named weights and notes, and ``model.safetensors``."""
        from safetensors.numpy import save_file

        folder.mkdir(parents=True, exist_ok=True)
        config = notes | {"weights": dict(sorted(self.weights.items()))}
        (folder / "config.json").write_text(json.dumps(config, indent=1) + "\n", encoding="utf-8")
        arrays = {name: a for name, a in self.arrays().items() if not name.startswith("weight ")}
        if small := {name: a.astype("f2" if a.ndim > 1 else "f4") for name, a in arrays.items()}:
            save_file(small, folder / "model.safetensors")

    @classmethod
    def load(cls, folder: Path) -> Head:
        """Read what ``save`` wrote."""
        from safetensors.numpy import load_file

        weights = json.loads((folder / "config.json").read_bytes())["weights"]
        path = folder / "model.safetensors"
        return replace(cls.from_arrays(load_file(path) if path.exists() else {}), weights=weights)

    def __repr__(self) -> str:
        size = sum(array.size for array in (self.network or {}).values())
        return f"Head({len(self.weights)} weights, and {size:,} in its network)"


_load = cache(Head.load)


def find_head(model: str, source: str) -> Head:
    """Return the shipped head for this model and source of regions, or else a general one."""
    if source == "patches" == best_source(model):
        return _load(folder_of(model))
    return _load(FOLDER / ("general-patches" if source == "patches" else "general-crops"))


def best_source(model: str) -> str:
    """Name the source of regions that a model has a head for, or "pooled"."""
    return "patches" if folder_of(model) in FOLDER.iterdir() else "pooled"


def folder_of(model: str) -> Path:
    """Return where a model's own head is kept, if it has one."""
    return FOLDER / f"model--{model.replace('/', '--')}"
