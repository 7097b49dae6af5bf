"""Linear layers in 8-bit integers, for x86 CPUs.

Each token is scaled by its own largest value, so no calibration is needed and no token depends
on its batch. A few channels of a transformer are far larger than the rest and would use up the
8 bits. Inputs and weights are therefore both turned by a Hadamard matrix, which spreads each
channel over a block and leaves their product as it was.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import lru_cache

import torch
from scipy.linalg import hadamard

_BLOCK = 64
_LARGEST = 127
_TINY = 1e-30


def quantise_weight(weight: torch.Tensor, dtype: torch.dtype) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the whole numbers and the steps that stand for a float32 weight."""
    turned = _turn(math.gcd(weight.shape[1], _BLOCK), torch.float32)(weight)
    reach = _reach(turned)
    # Without VNNI, a CPU adds two neighbouring products in 16 bits, which hold 255 * 128 at most.
    # Every CPU with bfloat16 has VNNI.
    if dtype != torch.bfloat16:
        reach = torch.maximum(reach, _reach(turned[:, :-1:2] + turned[:, 1::2]))
    return _quantise(turned, reach)


def int8_linear(
    levels: torch.Tensor, steps: torch.Tensor, bias: torch.Tensor, dtype: torch.dtype
) -> Callable[[torch.Tensor], torch.Tensor]:
    """Return a function close to ``x @ weight.T + bias``, which turns ``x`` in ``dtype``."""
    outputs, inputs = levels.shape
    turn = _turn(math.gcd(inputs, _BLOCK), dtype)
    packed = torch.ops.onednn.qlinear_prepack(levels, [784, inputs])
    weights = (packed, steps.flatten(), torch.zeros(outputs, dtype=torch.long))

    def apply(x: torch.Tensor) -> torch.Tensor:
        turned = turn(x)
        levels, steps = _quantise(turned, _reach(turned))
        unsigned = levels.view(torch.uint8).bitwise_xor_(128)
        y = torch.ops.onednn.qlinear_pointwise(
            unsigned, 1.0, 128, *weights, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return torch.addcmul(bias, y, steps, out=y).view(*x.shape[:-1], outputs)

    return apply


def is_x86() -> bool:
    """Tell whether this is a CPU that such layers are made for."""
    return torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")


@lru_cache
def has_int8(dtype: torch.dtype) -> bool:
    """Tell whether this CPU and this build of torch compute such layers, and rightly."""
    if not is_x86():
        return False
    # Turned, these rows are 1, 1, 1, 1... and 1, 0, 1, 0..., whose sums overflow if any can.
    rows = torch.ones(2, _BLOCK, dtype=torch.float32).tril().repeat(8, 1)
    try:
        layer = int8_linear(*quantise_weight(rows, dtype), rows.new_zeros(16), dtype)
        errors = layer(rows) - rows @ rows.T
        return bool(errors.abs().max() < 0.02)
    except (AttributeError, RuntimeError):
        return False


@lru_cache
def _turn(block: int, dtype: torch.dtype) -> Callable[[torch.Tensor], torch.Tensor]:
    matrix = torch.tensor(hadamard(block) / math.sqrt(block), dtype=dtype)
    packed = torch.ops.mkldnn._reorder_linear_weight(matrix, 784)

    def turn(x: torch.Tensor) -> torch.Tensor:
        blocks = x.to(dtype).reshape(-1, block)
        turned = torch.ops.mkldnn._linear_pointwise(blocks, packed, None, "none", [], "")
        return turned.view(-1, x.shape[-1]).float()

    return turn


def _reach(rows: torch.Tensor) -> torch.Tensor:
    return torch.maximum(rows.amax(1, keepdim=True), rows.amin(1, keepdim=True).neg_())


def _quantise(rows: torch.Tensor, reach: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Return whole numbers, and the step of each row. This overwrites ``rows``."""
    steps = reach.clamp(min=_TINY) / _LARGEST
    return rows.mul_(steps.reciprocal()).round_().to(torch.int8), steps
