"""A network's smallest parts, built from its weights for one precision."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from torch.nn import functional

from .._cache import disk_cache
from .._hardware import Hardware
from .._weights import Weights
from .linear import BLOCK, Function, float_linear, int8_linear, quantise_weight, sparse_gelu_linear

# For these many tokens, two plain bfloat16 products on a CPU beat torch's fused attention.
_PLAIN_ATTENTION = range(128, 257)
# The version of the cached int8 weights. Any change to ``quantise_weight`` needs a new one.
_FORMAT = "int8-1"


@dataclass(frozen=True)
class Int8Plan:
    """How a model's layers are computed in int8. Layers are named by a part of their weights' path.

    Attributes
    ----------
    block : int
        How many channels are rotated together. A smaller block is faster and less accurate.
    in_float : tuple of str
        The linear layers that stay in floating point. An error in the first layer of a vision
        tower does several times the harm of one in any other.
    sparse : tuple of str
        The MLPs in which few neurons are active.
    """

    block: int = BLOCK
    in_float: tuple[str, ...] = ("vision_model.encoder.layers.0.",)
    sparse: tuple[str, ...] = ()


@dataclass(frozen=True)
class Builder:
    """Makes the parts of one tower, whose configuration is ``config``.

    Only matrix products take a lower precision. Normalisations and the sums between layers stay
    in float32, since a few channels there are so large that they would round the others away.

    ``cache_key`` identifies the weights. If it is given, their int8 form is cached on disk.
    """

    hardware: Hardware
    config: dict[str, Any]
    cache_key: str | None = None
    plan: Int8Plan = Int8Plan()

    def without_int8(self) -> Builder:
        """Return a builder whose layers all stay in floating point."""
        return replace(self, plan=Int8Plan(in_float=("",)))

    def place(self, tensor: torch.Tensor, dtype: torch.dtype = torch.float32) -> torch.Tensor:
        """Copy a tensor out of its file."""
        return tensor.to(dtype, copy=True)

    def linear(
        self, name: str, weight: Callable[[], torch.Tensor], bias: torch.Tensor, gelu: bool = False
    ) -> Function:
        """Return a linear layer, followed by the tanh form of GELU if asked."""
        dtype, plan = self.hardware.dtype, self.plan
        if self.hardware.is_int8 and not any(part in name for part in plan.in_float):
            levels, steps = self._quantised(name, weight)
            layer = int8_linear(levels, steps, self.place(bias), dtype, plan.block)
            # The erf form is three times as fast, and differs by less than the rounding does.
            return (lambda x: torch.ops.aten.gelu_(layer(x))) if gelu else layer
        layer = float_linear(self.place(weight(), dtype), self.place(bias, dtype), gelu)
        return lambda x: layer(x.to(dtype))

    def project(self, *parts: Weights, gelu: bool = False) -> Function:
        """Return one linear layer whose output is that of these layers, side by side."""

        def joined(name: str) -> torch.Tensor:
            return torch.cat([part[name] for part in parts]) if parts[1:] else parts[0][name]

        name = "+".join(part.prefix for part in parts)
        return self.linear(name, partial(joined, "weight"), joined("bias"), gelu)

    def _quantised(self, name: str, weight: Callable[[], torch.Tensor]) -> Sequence[torch.Tensor]:
        dtype, block = self.hardware.dtype, self.plan.block
        keys = [
            f"{_FORMAT}:{self.cache_key}:{dtype}:{block}:{name}{p}" for p in ("levels", "steps")
        ]
        if self.cache_key and len(found := disk_cache().get(keys)) == len(keys):
            return [torch.from_numpy(found[key].copy()) for key in keys]
        parts = quantise_weight(self.place(weight()), dtype, block)
        if self.cache_key:
            disk_cache().put({key: part.numpy() for key, part in zip(keys, parts, strict=True)})
        return parts

    def attend(
        self, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, bias: torch.Tensor | None
    ) -> torch.Tensor:
        """Attend, in the shape (sequences, heads, tokens, width), with a bias for each key."""
        is_plain = self.hardware.dtype == torch.bfloat16 and query.shape[2] in _PLAIN_ATTENTION
        if is_plain and bias is None:
            layout = {"dtype": torch.bfloat16, "memory_format": torch.contiguous_format}
            query, key, value = (x.to(**layout, copy=True) for x in (query, key, value))
            return (query.mul_(query.shape[-1] ** -0.5) @ key.mT).softmax(dim=-1) @ value
        mask = None if bias is None else bias.to(query.dtype).view(1, 1, 1, -1)
        return functional.scaled_dot_product_attention(query, key, value, mask)

    def norm(self, weights: Weights) -> Function:
        """Return a layer normalisation."""
        weight, bias = self.place(weights["weight"]), self.place(weights["bias"])
        options = {"weight": weight, "bias": bias, "eps": self.config["layer_norm_eps"]}
        return partial(functional.layer_norm, normalized_shape=weight.shape, **options)

    def feed_forward(self, weights: Weights) -> Function:
        """Return the function that a ``SiglipMLP`` computes."""
        if self.hardware.is_int8 and any(part in weights.prefix for part in self.plan.sparse):
            expand = self.project(weights / "fc1")
            reduce = sparse_gelu_linear(weights["fc2.weight"], self.place(weights["fc2.bias"]))
            return lambda x: reduce(expand(x))
        is_gelu = self.config["hidden_act"] == "gelu_pytorch_tanh"
        expand, reduce = self.project(weights / "fc1", gelu=is_gelu), self.project(weights / "fc2")
        if is_gelu:
            return lambda x: reduce(expand(x))
        from transformers.activations import ACT2FN

        activate = ACT2FN[self.config["hidden_act"]]
        return lambda x: reduce(activate(expand(x)))
