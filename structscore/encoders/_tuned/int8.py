"""Linear layers in 8-bit integers, for x86 CPUs.

Each token is scaled by its own largest value, so no calibration is needed and no token depends
on its batch. A few channels of a transformer are far larger than the rest and would use up the
8 bits. Inputs and weights are therefore both rotated by a Hadamard matrix, which spreads each
channel over a block and leaves their product as it was.
"""

from __future__ import annotations

import math
from functools import lru_cache

import torch
from scipy.linalg import hadamard

from .packed import Function

BLOCK = 64
_LARGEST = 127
_TINY = 1e-30
# Adding this to a small float32 rounds it, and leaves the result plus 128 in the lowest byte.
_ROUNDING = 1.5 * 2**23 + 128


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
    """Return a function close to ``x @ weight.T + bias``, which rotates ``x`` in ``dtype``."""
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
    """Tell whether this is a CPU that such layers are made for."""
    return torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")


@lru_cache
def has_int8(dtype: torch.dtype) -> bool:
    """Tell whether this CPU and this build of torch compute such layers correctly."""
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
    packed = torch.ops.mkldnn._reorder_linear_weight(matrix, 784)

    def rotate(x: torch.Tensor) -> torch.Tensor:
        blocks = x.to(dtype).reshape(-1, block)
        rotated = torch.ops.mkldnn._linear_pointwise(blocks, packed, None, "none", [], "")
        return rotated.view(-1, x.shape[-1]).float()

    return rotate


def _steps(rows: torch.Tensor) -> torch.Tensor:
    """Return the step with which each row's largest magnitude is the largest level."""
    largest = torch.maximum(rows.amax(1, keepdim=True), rows.amin(1, keepdim=True).neg_())
    return largest.clamp_(min=_TINY) / _LARGEST
