"""The linear layers of the tuned runtime: in floating point, in int8, and sparse."""

from __future__ import annotations

import math
import platform
from collections.abc import Callable
from functools import lru_cache

import numpy as np
import torch
from scipy.linalg import hadamard
from torch.nn import functional

Function = Callable[[torch.Tensor], torch.Tensor]

BLOCK = 64
_LARGEST = 127
_TINY = 1e-30
# Adding this to a small float32 rounds it, and leaves the result plus 128 in the lowest byte.
_ROUNDING = 1.5 * 2**23 + 128
# Below this input, GELU is within 0.004 of zero.
_INACTIVE = -3.0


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
    """Tell whether this build of torch can pack weights of this type, with correct results."""
    ones = torch.ones(16, 16, dtype=dtype)
    try:
        return bool((_packed_linear(ones, ones[0], gelu=True)(ones) == 17).all())
    except (AttributeError, RuntimeError):
        return False


def _gains_by_packing(dtype: torch.dtype) -> bool:
    is_avx2 = torch.backends.cpu.get_cpu_capability() == "AVX2"
    mkl_is_faster = dtype == torch.float32 and is_avx2 and torch.backends.mkl.is_available()
    return not mkl_is_faster and can_pack(dtype)


def _packed_linear(weight: torch.Tensor, bias: torch.Tensor | None, gelu: bool) -> Function:
    """Reorder the weights for the CPU once, with the oneDNN operators behind ``torch.compile``."""
    packed = torch.ops.mkldnn._reorder_linear_weight(weight, 784)
    fused: tuple[object, ...] = ("gelu", [], "tanh") if gelu else ("none", [], "")
    return lambda x: torch.ops.mkldnn._linear_pointwise(x, packed, bias, *fused)


def quantise_weight(
    weight: torch.Tensor, dtype: torch.dtype, block: int = BLOCK
) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the integer levels of a float32 weight, and the step of each row."""
    rotated = _rotation(math.gcd(weight.shape[1], block), torch.float32)(weight)
    steps = _steps(rotated)
    # Without VNNI, a CPU adds two neighbouring products in 16 bits, which hold 255 * 128 at most.
    # Every CPU with bfloat16 has VNNI.
    if dtype != torch.bfloat16:
        steps = torch.maximum(steps, _steps(rotated[:, :-1:2] + rotated[:, 1::2]))
    return rotated.mul_(steps.reciprocal()).round_().to(torch.int8), steps


def int8_linear(
    levels: torch.Tensor,
    steps: torch.Tensor,
    bias: torch.Tensor,
    dtype: torch.dtype,
    block: int = BLOCK,
) -> Function:
    """Return a function close to ``x @ weight.T + bias``, in 8-bit integers, for x86 CPUs.

    Each token is scaled by its own largest value, so no calibration is needed and no token depends
    on its batch. A few channels of a transformer are far larger than the rest and would use up the
    8 bits. Inputs and weights are therefore both rotated by a Hadamard matrix, which spreads each
    channel over a block and leaves their product as it was. ``x`` is rotated in ``dtype``.
    """
    outputs, inputs = levels.shape
    rotate, rounding = _rotation(math.gcd(inputs, block), dtype), bias.new_full([inputs], _ROUNDING)
    packed = torch.ops.onednn.qlinear_prepack(levels, [784, inputs])
    weights = (packed, steps.flatten(), torch.zeros(outputs, dtype=torch.long))

    def apply(x: torch.Tensor) -> torch.Tensor:
        rows = rotate(x)
        steps = _steps(rows)
        torch.addcmul(rounding, rows, steps.reciprocal(), out=rows)
        levels = rows.view(torch.int32).to(torch.uint8)
        y = torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, 128, *weights, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return torch.addcmul(bias, y, steps, out=y).view(*x.shape[:-1], outputs)

    return apply


def is_x86() -> bool:
    """Tell whether this is a CPU that the int8 layers are made for."""
    return torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")


@lru_cache
def has_int8(dtype: torch.dtype) -> bool:
    """Tell whether this CPU and this build of torch compute int8 layers correctly."""
    # Rotated, these rows are 1, 1, 1, 1... and 1, 0, 1, 0..., whose sums overflow if any can.
    rows = torch.ones(2, BLOCK, dtype=torch.float32).tril().repeat(8, 1)
    try:
        layer = int8_linear(*quantise_weight(rows, dtype), rows.new_zeros(16), dtype)
        return is_x86() and bool((layer(rows) - rows @ rows.T).abs().max() < 0.02)
    except (AttributeError, RuntimeError):
        return False


@lru_cache
def _rotation(block: int, dtype: torch.dtype) -> Function:
    matrix = torch.tensor(hadamard(block) / math.sqrt(block), dtype=dtype)
    rotate = _packed_linear(matrix, None, gelu=False)
    return lambda x: rotate(x.to(dtype).reshape(-1, block)).view(-1, x.shape[-1]).float()


def _steps(rows: torch.Tensor) -> torch.Tensor:
    """Return the step with which each row's largest magnitude is the largest level."""
    largest = torch.maximum(rows.amax(1, keepdim=True), rows.amin(1, keepdim=True).neg_())
    return largest.clamp_(min=_TINY) / _LARGEST


def sparse_gelu_linear(weight: torch.Tensor, bias: torch.Tensor) -> Function:
    """Return a function close to ``gelu(x) @ weight.T + bias``.

    It adds up the weights of each token's active neurons. That is faster than an int8 product
    while fewer than about a fifth are active.
    """
    table = weight.T.to(torch.bfloat16, memory_format=torch.contiguous_format)

    def apply(x: torch.Tensor) -> torch.Tensor:
        # numpy finds them three times as fast as torch does.
        active = torch.from_numpy(np.flatnonzero(x.numpy() > _INACTIVE))
        starts = torch.searchsorted(active, torch.arange(0, x.numel(), len(table)))
        values = functional.gelu(x.take(active), approximate="tanh").bfloat16()
        sums = functional.embedding_bag(
            active % len(table), table, starts, mode="sum", per_sample_weights=values
        )
        return sums.view(*x.shape[:-1], -1) + bias

    return apply
