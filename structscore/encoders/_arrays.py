"""Moving batches of vectors between the host and a model's device, in one copy for each batch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from torch import Tensor


def to_host(rows: Any) -> np.ndarray:
    """Return a tensor, or a list of tensors or arrays, as an array. Floats become float32."""
    if isinstance(rows, list):
        devices = [row.device for row in rows if hasattr(row, "detach")]
        rows = stack_on(devices[0], rows) if devices else np.stack(rows)
    if hasattr(rows, "detach"):
        rows = (rows.float() if rows.is_floating_point() else rows).detach().cpu().numpy()
    return rows


def stack_on(device: Any, rows: Sequence[Any]) -> Tensor:
    """Stack arrays from the host and tensors that are on the device already, without waiting."""
    import torch

    # torch warns of a read-only array, which is what a cache folder gives.
    writable = (np.require(r, None, ["C", "W"]) if isinstance(r, np.ndarray) else r for r in rows)
    return torch.stack([torch.as_tensor(row).to(device, non_blocking=True) for row in writable])


def unit_length(vectors: Any) -> Any:
    """Scale the last axis of an array or a tensor to length one. A zero vector stays zero.

    Examples
    --------
    >>> unit_length(np.array([[3.0, 4.0], [0.0, 0.0]])).tolist()
    [[0.6, 0.8], [0.0, 0.0]]
    """
    lengths = (vectors * vectors).sum(-1)[..., None] ** 0.5
    return vectors / (lengths + (lengths == 0))
