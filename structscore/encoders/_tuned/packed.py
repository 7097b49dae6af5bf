"""Floating-point linear layers whose weights are reordered for the CPU only once."""

from __future__ import annotations

import platform
from collections.abc import Callable
from functools import lru_cache

import torch
from torch.nn import functional

Function = Callable[[torch.Tensor], torch.Tensor]


def float_linear(weight: torch.Tensor, bias: torch.Tensor, gelu: bool) -> Function:
    """Return a linear layer in the type of its weights, and then tanh GELU if asked."""
    is_packed = _gains_by_packing(weight.dtype)
    # On Arm the fused form can fall to oneDNN's reference kernels, and torch does not use it.
    if gelu and (not is_packed or platform.machine().lower() in ("aarch64", "arm64")):
        layer = float_linear(weight, bias, gelu=False)
        return lambda x: functional.gelu(layer(x), approximate="tanh")
    if is_packed:
        return _packed_linear(weight, bias, gelu)
    return lambda x: functional.linear(x, weight, bias)


@lru_cache
def can_pack(dtype: torch.dtype) -> bool:
    """Tell whether this build of torch has the operators for this type, and they are correct."""
    ones = torch.ones(16, 16, dtype=dtype)
    try:
        return bool((_packed_linear(ones, ones[0], gelu=True)(ones) == 17).all())
    except (AttributeError, RuntimeError):
        return False


def _gains_by_packing(dtype: torch.dtype) -> bool:
    is_avx2 = torch.backends.cpu.get_cpu_capability() == "AVX2"
    mkl_is_faster = dtype == torch.float32 and is_avx2 and torch.backends.mkl.is_available()
    return not mkl_is_faster and can_pack(dtype)


def _packed_linear(weight: torch.Tensor, bias: torch.Tensor, gelu: bool) -> Function:
    """Use the oneDNN operators behind ``torch.compile``."""
    packed = torch.ops.mkldnn._reorder_linear_weight(weight, 784)
    fused: tuple[object, ...] = ("gelu", [], "tanh") if gelu else ("none", [], "")
    return lambda x: torch.ops.mkldnn._linear_pointwise(x, packed, bias, *fused)
