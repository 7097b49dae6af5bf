"""Paired differences between the audits of several models on the same queries."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...metrics._api import ACE_SCALE, difference_interval, unit_values
from .table import details_of, tables_by_model

_COLUMNS = ["first", "second", "code", "difference", "low", "high", "clear"]


def compare_audits(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Say for each edit whether one model depends on it more than another does.

    The models answered the same queries, so the comparison is paired by query. That can show a
    difference even where the two models' own intervals overlap.

    Parameters
    ----------
    tables : dict of str to DataFrame
        The result of :func:`audit` for each model, with the same metric, and the same queries in
        the same order. An edit is compared if it made the same changes in both audits, and its
        ACE is defined in both.

    Returns
    -------
    DataFrame
        Indexed by ``first``, ``second`` and ``code``, for each pair of models. ``difference`` is
        the first's ``signed_ace`` minus the second's, ``low`` and ``high`` are its interval, and
        ``clear`` says whether that excludes 0. The intervals of all the rows hold together, at
        the audits' ``confidence_level``.

    Examples
    --------
    >>> from structscore.inspection import audit
    >>> def reads_words(documents, queries):
    ...     return [[len(set(d.split()) & set(q.split())) for q in queries] for d in documents]
    >>> def ignores_case(documents, queries):
    ...     return reads_words(documents, [query.lower() for query in queries])
    >>> texts = [f"item{number}" for number in range(20)]
    >>> models = {"exact": reads_words, "lenient": ignores_case}
    >>> tables = {name: audit(f, texts, texts, [str.upper]) for name, f in models.items()}
    >>> compare_audits(tables)[["difference", "clear"]]
                         difference  clear
    first second  code
    exact lenient upper      5000.0   True
    """
    differences = paired_differences(tables_by_model(tables))
    if differences.empty:
        raise ValueError(
            "No edit can be compared. Pass a dict of two or more tables as audit returned them, "
            "made with the same metric, the same edits and the same queries in the same order."
        )
    return differences


def paired_differences(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Return the table of `compare_audits`, which is empty if nothing can be compared."""
    details = {name: details_of(table) for name, table in tables.items()}
    effects = {name: _effects(table, details[name]) for name, table in tables.items()}
    pairs = [
        (first, second, key)
        for first, second in combinations(tables, 2)
        for key in effects[first]
        if key in effects[second]
    ]
    rows = []
    for first, second, key in pairs:
        (ours, limit), (theirs, other_limit) = effects[first][key], effects[second][key]
        level = 1 - (1 - details[first]["confidence_level"]) / len(pairs)
        low, high, _ = difference_interval(ours - theirs, level, max(limit, other_limit))
        rows.append((first, second, key[0], np.mean(ours - theirs), low, high, low > 0 or high < 0))
    return pd.DataFrame(rows, columns=_COLUMNS).set_index(_COLUMNS[:3])


def _effects(table: pd.DataFrame, details: dict[str, Any]) -> dict[Any, tuple[NDArray, float]]:
    """Return each edit's signed ACE for each unit, and the ACE of a unit that is wholly lost."""
    effects, before = {}, np.array(details.get("before", []))
    for code, (digest, after, n_words) in details.get("after", {}).items():
        if code in table.index and before.any() and n_words:
            scale = ACE_SCALE / n_words
            limit = scale * details["n_samples"] / before.sum()
            effects[code, digest, len(after)] = scale * unit_values(before - after, before), limit
    return effects
