"""Argument checks and the weighted mean that all the metrics share."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._validation import check_option


def check_similarity(
    similarity: ArrayLike,
    shape: tuple[int | None, ...],
    described: str,
    subject: str = "similarity must be",
) -> NDArray:
    """Return a non-empty float array of `shape`, where None is any length, copying no floats."""
    wanted = f"{subject} a dense array of real numbers with shape {described}"
    try:
        array = np.asarray(similarity)
    except ValueError as error:
        raise ValueError(f"{wanted}; got ragged rows.") from error
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{wanted}; got {type(similarity).__name__} of dtype {array.dtype}.")
    if array.ndim != len(shape) or any(
        length not in (None, got) for length, got in zip(shape, array.shape, strict=True)
    ):
        hint = " Transpose it." if array.shape == shape[::-1] else ""
        raise ValueError(f"{wanted}; got {array.shape}.{hint}")
    if array.size == 0:
        raise ValueError(f"similarity is empty, of shape {array.shape}. Pass at least one sample.")
    return array if array.dtype.kind == "f" else array.astype(np.float64)


def check_weights(sample_weight: ArrayLike | None, n_samples: int, unit: str) -> NDArray:
    """Return one finite, non-negative weight for each `unit`. By default, each is 1."""
    if sample_weight is None:
        return np.ones(n_samples)
    try:
        weights = np.asarray(sample_weight, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"sample_weight must hold one number for each {unit}: {error}") from error
    if weights.shape != (n_samples,):
        raise ValueError(
            f"sample_weight must have shape ({n_samples},), one weight for each {unit}; "
            f"got {weights.shape}."
        )
    bad = np.flatnonzero(~np.isfinite(weights) | (weights < 0))
    if bad.size:
        raise ValueError(
            f"sample_weight[{bad[0]}] is {weights[bad[0]]}. Use finite weights of 0 or more."
        )
    if not weights.any():
        raise ValueError(f"sample_weight is all zero. Give at least one {unit} a positive weight.")
    return weights


def summarize(
    values: ArrayLike, sample_weight: ArrayLike | None, average: bool, unit: str
) -> float | NDArray:
    """Return the weighted mean of per-sample values, or the values themselves as floats."""
    check_option("average", average, (True, False))
    values = np.asarray(values, dtype=np.float64)
    weights = check_weights(sample_weight, len(values), unit)
    return float(np.average(values, weights=weights)) if average else values
