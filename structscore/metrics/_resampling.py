"""Confidence intervals for means and for paired differences.

A small sample often lacks the rare values that move a mean, so an interval that is computed from
the sample alone covers too seldom. Here, each end of an interval is computed as if one more sample
had been seen, with the most extreme value on that side. ``benchmarks/intervals.py`` measures the
coverage.
"""

from __future__ import annotations

import json
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from scipy.special import betaincinv, ndtri, stdtr, stdtrit
from scipy.stats import binomtest, monte_carlo_test
from sklearn.utils import Bunch, check_random_state, gen_batches

from .._validation import check_number
from ._validation import check_weights

# Indices drawn at once: this bounds the working memory.
_CHUNK_SIZE = 2**19
_N_FLIPS = 9999

UNITS = "structscore_units"
"""The key in a Series' ``attrs`` of a JSON list that gives the image of each query, by position."""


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


def bootstrap_sums(columns: NDArray, n_resamples: int, random_state: Any) -> NDArray:
    """Resample the rows of an array, and return its sums, with shape (columns, draws)."""
    rng, n_rows = check_random_state(random_state), len(columns)
    draws = (rng.randint(n_rows, size=n_rows) for _ in range(n_resamples))
    return np.column_stack([np.bincount(rows, minlength=n_rows) @ columns for rows in draws])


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

    This is Gaffke's interval: a Bayesian bootstrap with one more unit, whose value is 0 for the
    lower end and 1 for the upper end. Groups are numbered from 0. The values of one unit, such as
    the captions of one image, are drawn together.
    """
    values, cells = np.asarray(values, dtype=float), (groups, pd.factorize(np.asarray(units))[0])
    weights = np.ones(len(values)) if weights is None else weights / weights.mean()
    sums, sizes = (sparse.csr_array((part, cells)) for part in (values * weights, weights))
    draw, n_units = check_random_state(random_state).standard_exponential, sizes.shape[1]
    batches = gen_batches(n_resamples, max(1, _CHUNK_SIZE // n_units))
    both = sparse.vstack([sums, sizes], format="csr")
    totals, divisors = np.split(
        np.hstack([both @ draw((n_units, batch.stop - batch.start)) for batch in batches]), 2
    )
    size = sizes.power(2).sum(axis=1) / sizes.sum(axis=1)
    extra, tail = np.outer(size, draw(n_resamples)), (1 - confidence_level) / 2
    low = np.quantile(totals / (divisors + extra), tail, axis=1)
    high = np.quantile((totals + extra) / (divisors + extra), 1 - tail, axis=1)
    # For equal units of value 0 or 1, the draws converge to the Clopper-Pearson interval.
    n, hits = (sizes > 0).sum(axis=1), sums.sum(axis=1) / size
    is_binomial = np.isclose(sums.power(2).sum(axis=1), hits * size**2)
    is_binomial &= np.isclose(n * size, sizes.sum(axis=1))
    hits, misses = hits.round(), n - hits.round()
    exact_low = np.where(hits > 0, betaincinv(hits, misses + 1, tail), 0)
    exact_high = np.where(misses > 0, betaincinv(hits + 1, misses, 1 - tail), 1)
    return np.where(is_binomial, [exact_low, exact_high], [low, high])


def difference_interval(
    differences: NDArray, confidence_level: float, limit: float = 0.0
) -> tuple[float, float, float]:
    """Return the interval of the mean of independent paired differences, and its p-value.

    It is Student's t interval, with one more difference, as large as the largest, at each end.
    It excludes 0 exactly when the p-value is under ``1 - confidence_level``. If it includes 0,
    it must also say how large a difference could have gone unseen, so the added one is then
    ``limit``, the largest that is possible.

    >>> np.round(difference_interval(np.ones(6), 0.95, limit=1), 3).tolist()
    [0.015, 1.0, 0.047]
    """
    n, signs = len(differences), np.array([-1, 1])

    def padded(extra: float) -> tuple[NDArray, NDArray]:
        samples = np.c_[np.tile(differences, (2, 1)), signs * extra]
        errors = np.maximum(samples.std(axis=1, ddof=1) / np.sqrt(n + 1), 1e-100)
        return samples.mean(axis=1), errors

    largest = np.abs(differences).max()
    means, errors = padded(largest)
    p_value = min(1.0, 2 * stdtr(n, signs * means / errors).min())
    if p_value >= 1 - confidence_level:
        means, errors = padded(max(largest, limit))
    ends = means + signs * stdtrit(n, 0.5 + confidence_level / 2) * errors
    low, high = ends.clip(*signs * max(largest, limit)) if limit else ends
    return float(low), float(high), float(p_value)


def unbounded_interval(differences: NDArray, confidence_level: float) -> tuple[float, float]:
    """Return the interval of the mean of independent differences that have no known limit.

    The difference that ``difference_interval`` adds is then one that was seen. Among very few,
    that repeat makes them look alike, so the interval is widened to the plain t interval. A single
    difference says nothing about their spread, and has no interval.

    >>> unbounded_interval(np.array([0.014]), 0.95)
    (nan, nan)
    """
    if (n := len(differences)) < 2:
        return np.nan, np.nan
    low, high, _ = difference_interval(differences, confidence_level)
    reach = stdtrit(n - 1, 0.5 + confidence_level / 2) * differences.std(ddof=1) / np.sqrt(n)
    return min(low, differences.mean() - reach), max(high, differences.mean() + reach)


def unit_values(sums: NDArray, sizes: NDArray) -> NDArray:
    """Linearize ``sums.sum() / sizes.sum()``: return values with its mean and standard error."""
    ratio = sums.sum() / sizes.sum()
    return ratio + (sums - ratio * sizes) / sizes.mean()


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
    however few they are, and it covers too seldom for fewer than about 100 samples. The
    intervals of :func:`evaluate` and :func:`paired_test` also hold for small samples.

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
        The ends of the interval.

    Examples
    --------
    >>> low, high = bootstrap_interval([0, 1] * 50)
    >>> round(low, 1), round(high, 1)
    (0.4, 0.6)
    """
    check_bootstrap(confidence_level, n_resamples, random_state)
    sample = _check_values(values)
    weights = check_weights(sample_weight, len(sample), "value")
    columns = np.c_[sample * weights, weights][weights > 0]
    totals, divisors = bootstrap_sums(columns, n_resamples, random_state)
    return ratio_interval(totals, divisors, confidence_level)


def _check_values(values: ArrayLike) -> NDArray:
    sample = np.asarray(values, dtype=np.float64)
    if sample.ndim != 1 or sample.size == 0:
        raise ValueError(
            f"values must hold one number for each sample; got shape {sample.shape}. "
            "Call the metric with average=False."
        )
    bad = np.flatnonzero(~np.isfinite(sample))
    if bad.size:
        raise ValueError(f"values[{bad[0]}] is {sample[bad[0]]}. Drop or replace that sample.")
    return sample


def paired_test(
    first: ArrayLike,
    second: ArrayLike,
    *,
    confidence_level: float = 0.95,
    random_state: int | np.random.RandomState | None = 0,
) -> Bunch:
    """Compare two scorers' per-sample values by a two-sided sign-flip test.

    For values of 0 and 1 this is McNemar's exact test. Otherwise it draws 9,999 flips. If the
    values come from :func:`evaluate`, the queries of one image are flipped together.

    Parameters
    ----------
    first, second : array-like of shape (n_samples,)
        Such as ``evaluate(...).per_sample["group"]``, for the same samples in the same order.
    confidence_level : float, default=0.95
        The coverage of the interval. For ``m`` tests that must hold together, pass
        ``1 - 0.05 / m``.
    random_state : int, RandomState or None, default=0
        Seeds the flips.

    Returns
    -------
    result : :class:`~sklearn.utils.Bunch`
        ``difference`` is the mean of ``first - second``, ``low`` and ``high`` are its
        interval, and ``p_value`` is the chance of so large a one between equal scorers. The
        interval excludes 0 exactly when ``p_value`` is under ``1 - confidence_level``.

    Examples
    --------
    >>> paired_test([1, 1, 1, 1, 1, 0], [0, 0, 0, 0, 0, 0]).p_value
    0.0625
    """
    check_bootstrap(confidence_level, _N_FLIPS, random_state)
    if np.shape(first) != np.shape(second):
        raise ValueError(
            f"first has shape {np.shape(first)} and second has {np.shape(second)}. "
            "Measure both scorers on the same samples."
        )
    differences = _check_values(np.asarray(first, dtype=float) - np.asarray(second, dtype=float))
    mean = float(differences.mean())
    if isinstance(first, pd.Series) and UNITS in first.attrs:
        images = pd.Series(json.loads(first.attrs[UNITS])).reindex(first.index)
        units = pd.factorize(images, use_na_sentinel=False)[0]
        differences = np.bincount(units, differences) / np.bincount(units).mean()
    low, high, _ = difference_interval(differences, confidence_level, limit=1)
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
            n_resamples=_N_FLIPS,
            batch=max(1, _CHUNK_SIZE // changed.size),
            alternative="greater",
        ).pvalue
    if (p_value < 1 - confidence_level) != (low > 0 or high < 0):
        # The test is exact, so near 0 it sets the end of the interval (Miettinen's limit).
        end = float(mean * (1 - ndtri((1 - confidence_level) / 2) / ndtri(p_value / 2)))
        low, high = (end, high) if mean > 0 else (low, end)
    return Bunch(difference=mean, low=low, high=high, p_value=float(p_value))
