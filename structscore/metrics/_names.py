"""The table of metric names."""

from __future__ import annotations

import re
from collections.abc import Callable
from difflib import get_close_matches
from functools import partial
from typing import Any, NamedTuple

from . import _instances, _ranking


class Metric(NamedTuple):
    """A pure function, the layout that it measures and, for retrieval, its direction."""

    function: Callable[..., Any]
    layout: str
    direction: str | None = None


_METRICS = {
    "i2t": Metric(_instances.i2t_score, "two_by_two"),
    "t2i": Metric(_instances.t2i_score, "two_by_two"),
    "group": Metric(_instances.group_score, "two_by_two"),
    "group_match": Metric(_instances.group_match_score, "two_by_two"),
    "ipos2t": Metric(_instances.ipos2t_score, "two_by_two"),
    "ineg2t": Metric(_instances.ineg2t_score, "two_by_two"),
    "tpos2i": Metric(_instances.tpos2i_score, "two_by_two"),
    "tneg2i": Metric(_instances.tneg2i_score, "two_by_two"),
    "accuracy": Metric(_instances.accuracy_score, "choice"),
    "t2i_recall@K": Metric(_ranking.recall_at_k, "retrieval", "t2i"),
    "t2i_mrr": Metric(_ranking.mean_reciprocal_rank, "retrieval", "t2i"),
    "t2i_ndcg@K": Metric(_ranking.ndcg_at_k, "retrieval", "t2i"),
    "t2i_map": Metric(_ranking.mean_average_precision, "retrieval", "t2i"),
    "i2t_recall@K": Metric(_ranking.recall_at_k, "retrieval", "i2t"),
    "i2t_mrr": Metric(_ranking.mean_reciprocal_rank, "retrieval", "i2t"),
    "i2t_ndcg@K": Metric(_ranking.ndcg_at_k, "retrieval", "i2t"),
    "i2t_map": Metric(_ranking.mean_average_precision, "retrieval", "i2t"),
}
_LISTED_CUTOFFS = (1, 5, 10)
# These measure an edit by another metric, whose name may follow, as in "ace_t2i_mrr".
_EFFECT = re.compile(r"(ace|normalized_ace)(?:_(.*))?")
# By layout, the metric that ``score`` reports.
DEFAULT_METRICS = {"retrieval": "t2i_recall@1", "choice": "accuracy", "two_by_two": "group"}
_ROWS = {
    "retrieval": "true pairs (one image with a caption or a list of captions)",
    "choice": "choices (one image with a HardNegative)",
    "two_by_two": "two-by-two instances (two images with two captions)",
}


def get_scorer_names() -> list[str]:
    """List the metrics that :func:`get_scorer` and :func:`evaluate` accept.

    Names with a cut-off are listed at 1, 5 and 10. Any other positive integer works too.
    :func:`get_scorer` also takes the ACE of each, which is not listed.

    Returns
    -------
    names : list of str
        In alphabetical order.

    Examples
    --------
    >>> get_scorer_names()[:4]
    ['accuracy', 'group', 'group_match', 'i2t']
    """
    return sorted({name.replace("@K", f"@{k}") for name in _METRICS for k in _LISTED_CUTOFFS})


def get_metric(name: str, layout: str | None = None) -> Metric:
    """Look a name up, and bind its cut-off. With a layout, raise unless the metric measures it."""
    if not isinstance(name, str):
        raise TypeError(f"A metric's name must be a string, such as 'group'; got {name!r}.")
    if _EFFECT.fullmatch(name):
        raise ValueError(
            f"{name!r} compares a metric before and after an edit. Name the metric itself here, "
            f"such as 't2i_recall@1', or use get_scorer({name!r}) on a Pipeline with an editor."
        )
    stem, _, cutoff = name.partition("@")
    if metric := _METRICS.get(f"{stem}@K"):
        if not cutoff.isdecimal() or int(cutoff) < 1:
            raise ValueError(
                f"The metric {name!r} needs a cut-off of at least 1, as in '{stem}@5'."
            )
        metric = metric._replace(function=partial(metric.function, k=int(cutoff)))
    elif (metric := _METRICS.get(name)) is None:
        close = get_close_matches(name.lower(), get_scorer_names(), n=2)
        hint = f" Did you mean {' or '.join(map(repr, close))}?" if close else ""
        raise ValueError(f"Unknown metric {name!r}.{hint} Choose from: {', '.join(_METRICS)}.")
    if layout is not None and metric.layout != layout:
        fitting = ", ".join(key for key, other in _METRICS.items() if other.layout == layout)
        raise ValueError(
            f"The metric {name!r} measures {_ROWS[metric.layout]}, but the rows of X and y are "
            f"{_ROWS[layout]}. For those, use: {fitting}."
        )
    return metric


def split_effect(name: str) -> tuple[str | None, str | None]:
    """Return the form of ACE that a name asks for and the metric that it names; each or None."""
    match = _EFFECT.fullmatch(str(name))
    return (match[1], match[2]) if match else (None, name)


def check_names(names: object, *, effects: bool = False) -> list[str]:
    """Return one name, or a collection of them, as a list of known and distinct names."""
    if isinstance(names, str):
        names = [names]
    if not isinstance(names, list | tuple):
        raise TypeError(f"scoring must be a metric's name or a list of names; got {names!r}.")
    if not names:
        raise ValueError("scoring is empty. Name at least one metric from get_scorer_names().")
    for name in names:
        effect, metric = split_effect(name) if effects else (None, name)
        if effect is None or metric is not None:
            get_metric(name if metric is None else metric)
    return list(dict.fromkeys(names))
