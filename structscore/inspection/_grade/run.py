"""From a table of outputs to their grades."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit
from scipy.stats import mannwhitneyu

from ..._wording import worded
from ...metrics._api import check_bootstrap
from ...samples._api import as_pair_table, beside, check_pairs, is_pair_table, read_pairs
from .._labels import read_labels
from .grades import Grades
from .scores import distinct_claims


def grade(
    verifier: Any,
    table: Any,
    *,
    by: Hashable = None,
    pair_by: Hashable = None,
    labels: Hashable = None,
    pos_label: Any = None,
    n_resamples: int = 2000,
    random_state: int | np.random.RandomState | None = 0,
) -> Grades:
    """Compare captioners or image generators by how much they say truly.

    Parameters
    ----------
    verifier : CaptionVerifier, or Pipeline that ends in one
        What gives each claim its probability. It is not fitted here.
    table : DataFrame, or dict of DataFrames by system
        With the columns ``image`` and ``text``, and any others. What `load_pairs` returns will do.
    by : str, optional
        The column that names each row's system. By default it is "system", and a table without
        that column is one system.
    pair_by : str, optional
        The column that says what the systems were given: "image" for captioners, "text" for image
        generators, or an id of your own. Comparisons are paired by it, and intervals resample it.
        By default, it is whichever of the images and the texts the systems share.
    labels : str, optional
        A column that says whether the caption is true, and is empty where nobody has looked.
        ``false_rate`` is measured on these rows, so draw them at random.
    pos_label : optional
        The label of a true caption. It is not needed for True, 1 or "yes".
    n_resamples : int, default=2000
        The bootstrap's draws.
    random_state : int, RandomState or None, default=0
        Seeds the draws.

    Returns
    -------
    Grades
        The ranking of the systems, with their comparisons, plots and report.
    """
    check_bootstrap(0.95, n_resamples, random_state)
    if labels is None and pos_label is not None:
        raise ValueError(f"{worded('pos_label')} needs {worded('labels')}, the column that has it.")
    column = "system" if by is None else by
    if isinstance(table, Mapping):
        each = {name: _as_table(own).reset_index(drop=True) for name, own in table.items()}
        tables = [beside(pd.DataFrame({column: name}, t.index), t) for name, t in each.items()]
        table = pd.concat(tables, ignore_index=True)
    table = _as_table(table)
    if by is None and column not in table:
        table = table.assign(system="all")
    pairs = table[["image", "text"]].reset_index(drop=True)
    systems = _column(table, "by", column, is_full=True).to_numpy()
    pair_by, units, texts = _units(table, pairs, systems, pair_by)
    is_true = np.full(len(table), np.nan)
    if labels is not None:
        is_true = read_labels(_column(table, "labels", labels), pos_label)

    log_odds, claims = check_pairs(verifier, pairs)
    if np.isnan(log_odds).all():
        raise ValueError("No row of the table could be checked. Correct the images' paths.")
    if labels is not None and pos_label is None:
        _check_direction(str(labels), is_true, log_odds)
    by_row = distinct_claims(claims).groupby("row")
    verdicts = pd.DataFrame(
        {
            "probability": expit(log_odds),
            "claims": by_row.size().reindex(pairs.index, fill_value=0),
            "true_claims": by_row["probability"].sum().reindex(pairs.index, fill_value=0.0),
            "weakest": by_row["text"].first().reindex(pairs.index),
        }
    )
    checked = verdicts.assign(system=systems, unit=units, text=texts, is_true=is_true)
    others = table.drop(columns=["image", "text"]).reset_index(drop=True)
    rows = beside(pd.concat([pairs, verdicts], axis=1), others).set_axis(table.index)
    return Grades(
        table.copy(),
        rows,
        claims,
        checked.dropna(subset="probability"),
        by=column,
        pair_by=pair_by,
        labels=labels,
        resampling=(n_resamples, random_state),
    )


def _check_direction(name: str, is_true: np.ndarray, log_odds: np.ndarray) -> None:
    """Raise if the captions labelled false are clearly the likelier ones."""
    true, false = (log_odds[(is_true == label) & ~np.isnan(log_odds)] for label in (1, 0))
    if true.size and false.size and mannwhitneyu(true, false, alternative="less").pvalue < 0.01:
        raise ValueError(
            f"The labels in {name!r} run against the evidence, as if they marked the false "
            f"captions. Say with {worded('pos_label')} which label means a true caption."
        )


def _as_table(table: Any) -> pd.DataFrame:
    is_frame = isinstance(table, pd.DataFrame)
    table = as_pair_table(table if is_frame else getattr(table, "frame", table))
    if not is_pair_table(table) or not table.columns.is_unique:
        found = f"the columns {list(table)}" if hasattr(table, "columns") else type(table).__name__
        raise TypeError(
            "table must be a DataFrame with the columns 'image' and 'text', and no name twice; "
            f"got {found}. structscore.datasets.load_pairs reads other layouts."
        )
    return table


def _column(table: pd.DataFrame, parameter: str, name: Any, is_full: bool = False) -> pd.Series:
    if not isinstance(name, Hashable) or name not in table:
        columns = f"one of the columns {list(table)}"
        raise ValueError(f"{worded(parameter)} must be {columns}; got {name!r}.")
    if is_full and (empty := np.flatnonzero(table[name].isna() | table[name].isin([""]))).size:
        raise ValueError(f"Row {empty[0]} has no {name!r}. Fill it in, or drop the row.")
    return table[name]


def _units(
    table: pd.DataFrame, pairs: pd.DataFrame, systems: np.ndarray, pair_by: Hashable
) -> tuple[Hashable, np.ndarray, np.ndarray]:
    """Return the column that the systems were given, and codes for its cells and for the texts."""
    if pair_by not in (None, "image", "text"):
        units = pd.factorize(_column(table, "pair_by", pair_by, is_full=True))[0]
        return pair_by, units, pd.factorize(np.array([*map(str, pairs["text"])], object))[0]
    samples = read_pairs(pairs)
    ids = pd.DataFrame({"image": samples.item_ids, "text": samples.text_ids, "system": systems})
    pair_by = pair_by or _given_column(ids)
    return pair_by, ids[pair_by].to_numpy(), samples.text_ids


def _given_column(ids: pd.DataFrame) -> str:
    """Tell whether the systems were given the images or the texts.

    Captioners may happen to write the same text, and generators to make the same image. So the
    texts count as given only if more rows share them, and the systems answer more of them
    differently.
    """
    n_shared, n_differing = {}, {}
    for given, made in (("image", "text"), ("text", "image")):
        groups = ids.groupby(given)
        is_shared = groups["system"].nunique() > 1
        n_shared[given] = groups.size()[is_shared].sum()
        n_differing[given] = (is_shared & (groups[made].nunique() > 1)).sum()
    if any(n_differing.values()):
        is_more_shared = n_shared["text"] > n_shared["image"] or not n_differing["image"]
        has_prompts = is_more_shared and n_differing["text"] > n_differing["image"]
    else:
        # There is nothing to compare, and prompts are told by their having several images each.
        has_prompts = 1 < ids["text"].nunique() <= ids["image"].nunique() / 2
    return "text" if has_prompts else "image"
