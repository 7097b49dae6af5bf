"""Region vectors as low-rank factors in few bits, which is how an index stores them."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.linalg import eigh

# These belong to the index's formats, and never follow a change elsewhere.
PATCH_RANK = 39
_NIBBLE_STEP = 0.335  # Standard deviations. Sixteen even levels round a normal variable best so.


def factorise_patches(rows: np.ndarray, rank: int) -> dict[str, np.ndarray]:
    """Return the fields that hold the rows' mean and their main directions about it, largest first.

    The mix is fitted to the basis as it was rounded, which makes up for part of that rounding.
    """
    [centre], [step] = _quantise(rows.mean(axis=0, keepdims=True))
    rows = rows - centre * step
    axes = eigh(rows @ rows.T, subset_by_index=(len(rows) - rank, len(rows) - 1))[1]
    basis = axes.T[::-1] @ rows
    steps = _NIBBLE_STEP * np.sqrt((basis**2).mean(axis=1, keepdims=True)) + 1e-30
    basis = np.floor(basis / steps + 8).clip(0, 15)
    levels = basis.astype(float) - 7.5
    mix = np.linalg.solve(levels @ levels.T + 0.1 * np.eye(rank), levels @ rows.T)
    low, high = mix.min(axis=1, initial=0), mix.max(axis=1, initial=0)
    scales = (high - low) / 15 + 1e-30
    zeros = np.rint(-low / scales)
    mix = np.rint(mix / scales[:, None] + zeros[:, None]).clip(0, 15)
    fields = {"step": step, "centre": centre, "scales": scales, "zeros": zeros}
    return fields | {"basis": to_nibbles(basis), "mix": to_nibbles(mix)}


def patch_factors(fields: Any, patches: int, width: int) -> tuple[np.ndarray, ...]:
    """Unpack the fields of ``factorise_patches``. The patches are ``mix @ basis + centre``."""
    zeros, scales = (np.float32(fields[name]) for name in ("zeros", "scales"))
    mix = (from_nibbles(fields["mix"], patches).T - zeros) * scales
    basis = from_nibbles(fields["basis"], width) - np.float32(7.5)
    return mix, basis, fields["centre"] * np.float32(fields["step"])


def restore_patches(fields: Any, patches: int, width: int) -> np.ndarray:
    """Return the rows that the fields of ``factorise_patches`` stand for."""
    mix, basis, centre = patch_factors(fields, patches, width)
    return mix @ basis + centre


def to_nibbles(numbers: np.ndarray) -> np.ndarray:
    """Pack each row's first half into the low four bits of bytes, and its second into the high."""
    half = (numbers.shape[-1] + 1) // 2
    packed = numbers[..., :half].astype(np.uint8)
    packed[..., : numbers.shape[-1] - half] |= numbers[..., half:].astype(np.uint8) << 4
    return packed


def from_nibbles(packed: np.ndarray, count: int) -> np.ndarray:
    """Return the ``count`` numbers of each packed row."""
    return np.concatenate([packed & 15, packed >> 4], axis=-1)[..., :count]


def factorise(rows: np.ndarray, rank: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return scales and two int8 arrays, such that ``rows`` is near ``mix.T * scales @ basis``.

    Neighbouring boxes are nearly alike, so a few directions hold most of what differs.
    """
    if len(rows) > rows.shape[1]:
        scales, mix, basis = factorise(rows.T, rank)
        return scales, basis, mix
    mix = eigh(rows @ rows.T, subset_by_index=(len(rows) - rank, len(rows) - 1))[1].T
    (basis, basis_steps), (mix, mix_steps) = _quantise(mix @ rows), _quantise(mix)
    return basis_steps * mix_steps, basis, mix


def _quantise(rows: Any) -> tuple[np.ndarray, np.ndarray]:
    steps = np.abs(rows).max(axis=1) / 127
    return np.rint(rows / np.where(steps > 0, steps, 1)[:, None]).astype(np.int8), steps
