"""Bootstrap intervals, and the test of whether two scorers differ on the same samples."""

from __future__ import annotations

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.utils import Bunch, check_random_state

from .._validation import check_number
from ._validation import check_weights

# Indices drawn at once: this bounds the working memory.
_CHUNK_SIZE = 2**19


def check_bootstrap(confidence_level: float, n_resamples: int, random_state: object) -> None:
    """Raise if the settings are not those of a bootstrap."""
    if not isinstance(confidence_level, Real) or not 0 < confidence_level < 1:
        raise ValueError(
            f"confidence_level must be between 0 and 1, such as 0.95; got {confidence_level!r}."
        )
    check_number("n_resamples", n_resamples, 1, integer=True)
    try:
        check_random_state(random_state)
    except ValueError as error:
        raise ValueError(
            "random_state must be a non-negative integer, a numpy RandomState or None; "
            f"got {random_state!r}."
        ) from error


def bootstrap_sums(columns: Any, n_resamples: int, random_state: Any) -> NDArray:
    """Resample the rows of a dense or sparse array, and return its sums: (columns, draws)."""
    from scipy.stats import bootstrap

    def sums(drawn: NDArray, axis: int = -1) -> NDArray:
        return columns.T @ np.apply_along_axis(np.bincount, -1, drawn, minlength=n_rows).T

    if (n_rows := columns.shape[0]) == 1:  # which SciPy refuses
        return sums(np.zeros((n_resamples, 1), dtype=np.intp))
    return bootstrap(
        (np.arange(n_rows),),
        sums,
        n_resamples=max(2, n_resamples),
        batch=max(1, _CHUNK_SIZE // n_rows),
        method="percentile",
        random_state=check_random_state(random_state),
    ).bootstrap_distribution[..., :n_resamples]


def mean_intervals(
    values: ArrayLike,
    groups: NDArray,
    units: ArrayLike,
    confidence_level: float,
    n_resamples: int,
    random_state: Any,
    weights: NDArray | None = None,
) -> NDArray:
    """Return the interval of each group's mean of values from 0 to 1, with shape (2, groups).

    Groups are numbered from 0. Values of one unit, such as the captions of one image, are drawn
    together.
    """
    values, cells = np.asarray(values, dtype=float), (pd.factorize(np.asarray(units))[0], groups)
    weights = np.ones(len(values)) if weights is None else weights
    parts = [sparse.csr_array((part, cells)) for part in (values * weights, weights)]
    draws = bootstrap_sums(sparse.hstack(parts, format="csr"), n_resamples, random_state)
    n_units = (parts[1] > 0).sum(axis=0)
    pairs = zip(*np.split(draws, 2), strict=True)
    low, high = np.transpose([ratio_interval(a, b, confidence_level) for a, b in pairs])
    # Units that all agree leave a bootstrap no width, yet this share of others could differ.
    unseen = (high - low <= 1e-12) * (1 - ((1 - confidence_level) / 2) ** (1 / n_units))
    return np.array([low * (1 - unseen), high + (1 - high) * unseen])


def ratio_interval(totals: NDArray, divisors: NDArray, level: float) -> tuple[float, float]:
    """Return the central interval of a ratio's draws, leaving out those that divide by 0."""
    if not (defined := divisors > 0).any():
        return np.nan, np.nan
    low, high = np.quantile(totals[defined] / divisors[defined], [0.5 - level / 2, 0.5 + level / 2])
    return float(low), float(high)


def bootstrap_interval(
    values: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    confidence_level: float = 0.95,
    n_resamples: int = 2000,
    random_state: int | np.random.RandomState | None = 0,
) -> tuple[float, float]:
    """Percentile bootstrap interval for the mean of per-sample values.

    The samples are drawn with replacement `n_resamples` times, and the interval holds the
    central `confidence_level` of the means. It has no width when all the values are equal,
    however few they are.

    Parameters
    ----------
    values : array-like of shape (n_samples,)
        A metric's output with ``average=False``. To compare two scorers on the same samples,
        pass the difference of their values.
    sample_weight : array-like of shape (n_samples,), default=None
        Weights for each mean. Samples of weight 0 are left out.
    confidence_level : float, default=0.95
        Between 0 and 1.
    n_resamples : int, default=2000
        How many means to draw.
    random_state : int, RandomState or None, default=0
        Seeds the draws. The default gives the same interval on every call.

    Returns
    -------
    low, high : float

    Examples
    --------
    >>> low, high = bootstrap_interval([0, 1] * 50)
    >>> round(low, 1), round(high, 1)
    (0.4, 0.6)
    """
    check_bootstrap(confidence_level, n_resamples, random_state)
    sample = np.asarray(values, dtype=np.float64)
    if sample.ndim != 1 or sample.size == 0:
        raise ValueError(
            f"values must hold one number for each sample; got shape {sample.shape}. "
            "Call the metric with average=False."
        )
    bad = np.flatnonzero(~np.isfinite(sample))
    if bad.size:
        raise ValueError(f"values[{bad[0]}] is {sample[bad[0]]}. Drop or replace that sample.")
    weights = check_weights(sample_weight, len(sample), "value")
    columns = np.c_[sample * weights, weights][weights > 0]
    totals, divisors = bootstrap_sums(columns, n_resamples, random_state)
    return ratio_interval(totals, divisors, confidence_level)


def paired_test(
    first: ArrayLike, second: ArrayLike, *, random_state: int | np.random.RandomState | None = 0
) -> Bunch:
    """Compare two scorers' per-sample values by a two-sided sign-flip test.

    For values of 0 and 1 this is McNemar's exact test. Otherwise it draws 9,999 flips.

    Parameters
    ----------
    first, second : array-like of shape (n_samples,)
        Such as ``evaluate(...).per_sample["group"]``, for the same samples in the same order.
    random_state : int, RandomState or None, default=0

    Returns
    -------
    result : :class:`~sklearn.utils.Bunch`
        ``difference`` is the mean of ``first - second``, ``low`` and ``high`` are its 95%
        bootstrap interval, and ``p_value`` is the chance of so large a one between equal scorers.

    Examples
    --------
    >>> paired_test([1, 1, 1, 1, 1, 0], [0, 0, 0, 0, 0, 0]).p_value
    0.0625
    """
    from scipy.stats import binomtest, monte_carlo_test

    if np.shape(first) != np.shape(second):
        raise ValueError(
            f"first has shape {np.shape(first)} and second has {np.shape(second)}. "
            "Measure both scorers on the same samples."
        )
    differences = np.asarray(first, dtype=float) - np.asarray(second, dtype=float)
    low, high = bootstrap_interval(differences, random_state=random_state)
    changed = differences[differences != 0]
    if not changed.size:
        p_value = 1.0
    elif np.ptp(np.abs(changed)) == 0:
        p_value = binomtest(int((changed > 0).sum()), changed.size).pvalue
    else:
        rng = check_random_state(random_state)
        p_value = monte_carlo_test(
            changed,
            lambda size: changed * (2 * rng.randint(2, size=size) - 1),
            # Rounding makes ties of sums that differ only in their order of addition.
            lambda flipped, axis: np.abs(flipped.sum(axis)).round(10),
            n_resamples=9999,
            batch=max(1, _CHUNK_SIZE // changed.size),
            alternative="greater",
        ).pvalue
    return Bunch(difference=float(differences.mean()), low=low, high=high, p_value=float(p_value))
