"""Several metrics, with intervals and per-sample values, from one run of the model."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import Bunch

from ..samples._api import compare, final_step, read_samples
from ._measure import Measurement
from ._names import DEFAULT_METRICS, check_names
from ._resampling import UNITS, check_bootstrap, mean_intervals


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
    """Measure a scorer, with confidence intervals, from one similarity array.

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
        the candidates stay fixed. Independent values of 0 and 1 need no draws: they get the exact
        binomial interval.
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
    >>> result.summary.loc["t2i_mrr"].round(1).to_dict()
    {'value': 0.8, 'low': 0.1, 'high': 1.0}
    """
    check_bootstrap(confidence_level, n_resamples, random_state)
    scorer, X = final_step(estimator, X)
    samples = read_samples(X, y)
    names = check_names(DEFAULT_METRICS[samples.layout] if scoring is None else scoring)
    metrics = {name: Measurement(name, samples, sample_weight) for name in names}
    if groups is not None and not isinstance(groups, pd.DataFrame):
        groups = pd.DataFrame({"group": list(groups)})
    if groups is not None and len(groups) != samples.n_rows:
        raise ValueError(
            f"groups has {len(groups)} rows and X has {samples.n_rows}. Give each row one."
        )

    def summarise(queries: pd.DataFrame) -> dict[str, float]:
        values, weights, units = queries[queries["weight"] > 0].to_numpy().T
        if not values.size:
            return dict.fromkeys(("value", "low", "high"), np.nan)
        resampling = confidence_level, n_resamples, random_state
        [low], [high] = mean_intervals(
            values, np.zeros(len(values), int), units, *resampling, weights
        )
        return {"value": float(np.average(values, weights=weights)), "low": low, "high": high}

    similarity = compare(scorer, samples, X, y)
    per_sample, summary, breakdown = {}, {}, []
    for name, metric in metrics.items():
        values = metric.values(similarity)
        units = metric.rows if samples.layout == "two_by_two" else samples.item_ids[metric.rows]
        queries = pd.DataFrame({"value": values, "weight": metric.weights, "unit": units})
        per_sample[name] = pd.Series(values, index=metric.positions, name=name)
        if len(set(units)) < len(units):
            per_sample[name].attrs[UNITS] = json.dumps(samples.item_ids[samples.text_rows].tolist())
        summary[name] = summarise(queries)
        for by, labels in () if groups is None else groups.iloc[metric.rows].items():
            codes, found = pd.factorize(labels, use_na_sentinel=False)
            for group, (_, own) in zip(found.tolist(), queries.groupby(codes), strict=True):
                breakdown.append(
                    {"by": by, "group": group, "metric": name, "n": len(own)} | summarise(own)
                )
    return Bunch(
        summary=pd.DataFrame.from_dict(summary, orient="index").rename_axis("metric"),
        breakdown=pd.DataFrame(breakdown).set_index(["by", "group", "metric"])
        if breakdown
        else None,
        per_sample=per_sample,
        similarity=similarity,
    )
