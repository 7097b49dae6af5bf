"""Matching segments to regions and aggregating the matches: pure functions of arrays."""

from __future__ import annotations

import math
from collections.abc import Callable
from numbers import Real

import numpy as np
from scipy.optimize import linear_sum_assignment

Aggregation = str | Callable[[np.ndarray], float]
AGGREGATIONS = ("mean", "min", "softmin", "assignment")


def aggregate(
    similarities: np.ndarray,
    members: np.ndarray,
    starts: np.ndarray,
    aggregation: Aggregation,
    temperature: float,
    offsets: np.ndarray | float = 0.0,
) -> np.ndarray:
    """Score one image against many captions.

    Parameters
    ----------
    similarities : ndarray of shape (segments, regions)
    members : ndarray of int
        The rows that make up each caption, one caption after another.
    starts : ndarray of int
        Where each caption begins in ``members``.
    aggregation : {"mean", "min", "softmin", "assignment"} or callable
    temperature : float
        Of the soft minimum.
    offsets : ndarray of shape (captions,), optional
        Added to all the similarities of each caption.

    Examples
    --------
    One caption of two segments, both of which like the first region best:

    >>> args = np.array([[0.9, 0.1], [0.7, 0.3]]), np.array([0, 1]), np.array([0])
    >>> [aggregate(*args, how, 0.02).round(3).item() for how in AGGREGATIONS]
    [0.8, 0.7, 0.714, 0.6]
    """
    if aggregation == "assignment":
        captions = (similarities[rows] for rows in np.split(members, starts[1:]))
        means = [c[range(len(c)), _assign(c)].mean(dtype=np.float64) for c in captions]
        return np.add(means, offsets)
    # Sums in float64 do not depend on the order of the segments.
    best = similarities.max(axis=1)[members].astype(np.float64)
    counts = np.diff(starts, append=len(members))
    best += np.repeat(np.broadcast_to(offsets, counts.shape), counts)
    if callable(aggregation):
        return np.array([_checked(aggregation(part)) for part in np.split(best, starts[1:])])
    if aggregation == "mean":
        return np.add.reduceat(best, starts) / counts
    lowest = np.minimum.reduceat(best, starts)
    if aggregation == "min":
        return lowest
    weights = np.exp((np.repeat(lowest, counts) - best) / temperature)
    return lowest - temperature * np.log(np.add.reduceat(weights, starts) / counts)


def apportion(
    similarities: np.ndarray, aggregation: Aggregation, temperature: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the region of each segment of one caption, and its share of the aggregate.

    Examples
    --------
    >>> apportion(np.array([[0.9, 0.1], [0.7, 0.3]]), "assignment", 0.02)
    (array([0, 1]), array([0.45, 0.15]))
    """
    count = len(similarities)
    regions = _assign(similarities) if aggregation == "assignment" else similarities.argmax(axis=1)
    best = similarities[range(count), regions].astype(np.float64)
    if callable(aggregation):
        return regions, np.full(count, np.nan)
    if aggregation == "min":
        return regions, best * (np.arange(count) == best.argmin())
    if aggregation == "softmin":
        weights = np.exp((best.min() - best) / temperature)
        total = aggregate(similarities, np.arange(count), np.array([0]), "softmin", temperature)
        return regions, total * weights / weights.sum()
    return regions, best / count


def _assign(similarities: np.ndarray) -> np.ndarray:
    """Give each segment its own region, or share them evenly where there are too few."""
    segments, regions = similarities.shape
    offered = np.tile(similarities, math.ceil(segments / regions))
    return linear_sum_assignment(offered, maximize=True)[1] % regions


def _checked(value: object) -> float:
    if not isinstance(value, Real):
        raise TypeError(
            "aggregation must map a caption's best similarities, one for each segment, to a "
            f"single number; it returned {value!r}."
        )
    return float(value)
