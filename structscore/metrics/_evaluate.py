"""Several metrics, with intervals and per-sample values, from one run of the model."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import Bunch

from ..samples._api import Samples, compare
from ._measure import Measurement, check_measurable, default_metric, measure_each
from ._names import check_names, get_metric
from ._resampling import check_bootstrap, mean_intervals


def evaluate(
    estimator: Any,
    X: Any,
    y: Any = None,
    scoring: str | Sequence[str] | None = None,
    *,
    groups: Any = None,
    sample_weight: ArrayLike | None = None,
    confidence_level: float = 0.95,
    n_resamples: int = 2000,
    random_state: int | np.random.RandomState | None = 0,
) -> Bunch:
    """Measure a scorer, with bootstrap intervals, from one similarity array.

    Parameters
    ----------
    estimator : scorer, Pipeline that ends in one, or fitted search over either
        Any object with ``similarity(X, y)`` is a scorer, and so is a `CaptionVerifier`.
    X, y : sequences of length n_rows
        Images and captions, as for ``score``. ``y`` is None if ``X`` is a pair table.
    scoring : str or list of str, default=None
        From :func:`get_scorer_names`. By default, the metric that ``score`` reports.
    groups : sequence of length n_rows, or DataFrame of such columns, default=None
        Labels to break the results down by, such as a loader's ``tags`` or ``groups()``. In
        retrieval, a query takes its first row's label, and still searches all the candidates.
    sample_weight : array-like of shape (n_rows,), default=None
        A query that stands in several rows gets the mean of their weights.
    confidence_level : float, default=0.95
        The coverage of each interval.
    n_resamples : int, default=2000
        Bootstrap draws of the instances or the queries. Those of one image are drawn together, and
        the candidates stay fixed.
    random_state : int, RandomState or None, default=0
        Seeds the draws.

    Returns
    -------
    result : :class:`~sklearn.utils.Bunch`
        summary : DataFrame
            One row for each metric, with the columns ``value``, ``low`` and ``high``.
        breakdown : DataFrame or None
            With `groups`: the same and ``n``, indexed by ``by``, ``group`` and ``metric``.
        per_sample : dict of str to Series
            Each metric's values, indexed by position in ``similarity``: an instance's row, or
            a distinct query's first column (t2i) or first row (i2t).
        similarity : ndarray
            What :func:`structscore.similarity` returns.

    Examples
    --------
    >>> class SharedWords:
    ...     def similarity(self, X, y):
    ...         return [[len(set(a.split()) & set(b.split())) for b in y] for a in X]
    >>> result = evaluate(SharedWords(), ["black cat", "white dog"], ["cat", "puppy"], "t2i_mrr")
    >>> result.per_sample["t2i_mrr"].tolist()
    [1.0, 0.5]
    >>> result.summary.loc["t2i_mrr"].to_dict()
    {'value': 0.75, 'low': 0.5, 'high': 1.0}
    """
    chosen = None if scoring is None else check_names(scoring)
    check_bootstrap(confidence_level, n_resamples, random_state)
    labels = groups
    if groups is not None and not isinstance(groups, pd.DataFrame):
        labels = pd.DataFrame({"group": list(groups)})

    def names(samples: Samples) -> list[str]:
        return chosen or [default_metric(samples.layout)]

    def check(samples: Samples) -> None:
        if labels is not None and len(labels) != samples.n_rows:
            raise ValueError(
                f"groups has {len(labels)} rows and X has {samples.n_rows}. Give each row one."
            )
        for name in names(samples):
            check_measurable(name, samples, sample_weight)

    def summarise(name: str, chosen: Any = slice(None)) -> dict[str, float]:
        values, weights, _ = results[name]
        weights = np.ones(len(values)) if weights is None else weights
        units = _rows(name, results[name], samples)
        if samples.layout != "two_by_two":
            units = samples.item_ids[units]
        kept = np.arange(len(values))[chosen][weights[chosen] > 0]
        if not kept.size:
            return dict.fromkeys(("value", "low", "high"), np.nan)
        values, units, weights = values[kept], units[kept], weights[kept]
        resampling = (confidence_level, n_resamples, random_state)
        [low], [high] = mean_intervals(values, np.zeros_like(kept), units, *resampling, weights)
        return {"value": float(np.average(values, weights=weights)), "low": low, "high": high}

    samples, similarity = compare(estimator, X, y, check=check)
    results = measure_each(names(samples), samples, similarity, sample_weight)
    summary = pd.DataFrame.from_dict({name: summarise(name) for name in results}, orient="index")
    breakdown = None
    if labels is not None:
        breakdown = pd.DataFrame(
            {"by": by, "group": group, "metric": name, "n": len(members)} | summarise(name, members)
            for name, result in results.items()
            for by, group, members in _members(labels.iloc[_rows(name, result, samples)])
        ).set_index(["by", "group", "metric"])
    return Bunch(
        summary=summary.rename_axis("metric"),
        breakdown=breakdown,
        per_sample={n: pd.Series(r.values, index=r.positions, name=n) for n, r in results.items()},
        similarity=similarity,
    )


def _rows(name: str, result: Measurement, samples: Samples) -> np.ndarray:
    """Return the row of ``X`` that each measured sample comes from."""
    if get_metric(name).direction == "t2i" and samples.text_rows is not None:
        return samples.text_rows[result.positions]
    return result.positions


def _members(labels: pd.DataFrame) -> Iterator[tuple[Any, Any, np.ndarray]]:
    for by, column in labels.items():
        codes, groups = pd.factorize(column, use_na_sentinel=False)
        for code, group in enumerate(groups.tolist()):
            yield by, group, np.flatnonzero(codes == code)
