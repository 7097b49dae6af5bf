"""The second half of an MLP in which only a few neurons are active for any one token."""

from __future__ import annotations

import numpy as np
import torch
from torch.nn import functional

from .packed import Function

# Below this input, GELU is within 0.004 of zero.
_INACTIVE = -3.0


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
