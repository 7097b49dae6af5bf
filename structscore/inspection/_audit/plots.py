"""The bar chart of one audit, and the heat map of several."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ...metrics._api import ACE_SCALE
from ...samples._api import printable
from .._display import new_axes, wrapped
from .table import by_effect, details_of, read_audit, shortened, signed, tables_by_model

# From Okabe and Ito's palette, which stays distinct under colour blindness.
_GROUPS = {
    "ADJ": ("adjectives", "#e69f00"),
    "NOUN": ("nouns", "#0072b2"),
    "VERB": ("verbs", "#009e73"),
    "ADP": ("prepositions", "#cc79a7"),
    "other": ("other", "#999999"),
}
_ACES = {"ace": "ACE", "normalized_ace": "Normalized ACE"}
_MUTED = "#666666"
# The opacity of what chance could explain: a number, and two hexadecimal digits of a colour.
_PALE_CELL, _PALE_BAR = 0.15, "59"
# Inches for each character of a small label.
_CHARACTER = 0.066


def plot_ace(table: pd.DataFrame, *, column: str = "ace", ax: Any = None) -> Any:
    """Draw one bar for each edit, the largest fall on top, coloured by part of speech.

    Each edit's name is on the left, and its example on the right. An edit that raised the metric
    points left. A pale bar is one that chance could explain.

    Parameters
    ----------
    table : DataFrame
        From :func:`audit`, or some of its rows.
    column : str, default="ace"
        What the bars show. "ace", "normalized_ace" and "score_drop" come with their intervals.
    ax : matplotlib Axes, default=None
        By default, a new figure.

    Returns
    -------
    ax : matplotlib Axes
        The axes that were drawn on.
    """
    table = by_effect(read_audit(table, column), column)
    ax = new_axes(bar_chart_size(table)) if ax is None else ax
    draw_bar_charts(table, {column: ax})
    return ax


def plot_ace_heatmap(
    tables: Mapping[str, pd.DataFrame] | pd.DataFrame, *, column: str | None = None, ax: Any = None
) -> Any:
    """Draw one row for each edit and one column for each model.

    Each edit's name is on the left, and its example on the right. A cell is red, with an arrow,
    where the edit raised the metric. A pale cell is one that chance could explain.

    Parameters
    ----------
    tables : dict of str to DataFrame, or its ``pd.concat``
        The result of :func:`audit` for each model. An edit that is undefined for a model, or
        that it lacks, is grey.
    column : str, optional
        What the cells show. By default "ace", or "normalized_ace" if the audits had sets of
        different sizes, since ACE shrinks as the set grows.
    ax : matplotlib Axes, default=None
        By default, a new figure.

    Returns
    -------
    ax : matplotlib Axes
        The axes that were drawn on.
    """
    from matplotlib import colormaps

    if column is None:
        sizes = {details_of(table).get("n_captions") for table in tables_by_model(tables).values()}
        column = "normalized_ace" if len(sizes - {None}) > 1 else "ace"
    tables = tables_by_model(tables, column)
    edits = _all_edits(tables)
    values, clear = (
        np.column_stack(
            [read(t, column).astype(float).reindex(edits.index) for t in tables.values()]
        )
        for read in (signed, _is_clear)
    )
    # A lucky figure from a rare edit must not set the scale of the colours.
    top = np.abs(values[np.isfinite(values) & (clear == 1)]).max(initial=0)
    top = top or np.abs(values[np.isfinite(values)]).max(initial=0) or 1
    ax = new_axes(heat_map_size(tables)) if ax is None else ax
    colors = colormaps["RdBu"].with_extremes(bad="#d0d0d0")
    alpha = np.where((clear == 1) | np.isnan(values), 1, _PALE_CELL)
    image = ax.imshow(values, colors, vmin=-top, vmax=top, aspect="auto", alpha=alpha)
    digits = 0 if top >= 100 else 1 if top >= 2 else 2
    for (row, position), value in np.ndenumerate(values):
        size = abs(value)
        text = f"{size / 1000:.0f}k" if size >= 10_000 else f"{size:.{digits}f}"
        text = "n/a" if np.isnan(value) else f"\u2191{text}" if value < 0 else text
        color = _MUTED if clear[row, position] != 1 else "white" if size > 0.6 * top else "black"
        ax.text(position, row, text, ha="center", va="center", color=color, fontsize="small")
    ax.set_xticks(range(len(tables)), [wrapped(name, 14) for name in tables], parse_math=False)
    ax.tick_params(axis="x", length=0, labeltop=True, labelbottom=False, labelsize="small")
    _label_edits(ax, ax, edits)
    groups = edits.index.map(_group)
    for row in np.flatnonzero(groups[1:] != groups[:-1]):
        ax.axhline(row + 0.5, color="white", lw=3)
    ax.spines[:].set_visible(False)
    label = f"{_title(column, list(tables.values()))}. A pale cell could be due to chance."
    bar = ax.figure.colorbar(image, ax=ax, location="bottom", pad=0.2 / len(edits), label=label)
    bar.outline.set_visible(False)
    return ax


def bar_chart_size(table: pd.DataFrame) -> tuple[float, float]:
    """Return a size in inches at which every bar's labels can be read."""
    return 4.5 + _label_length(table), 1.2 + 0.21 * len(table)


def heat_map_size(tables: Mapping[str, pd.DataFrame]) -> tuple[float, float]:
    """Return a size in inches at which every cell's number can be read."""
    edits = _all_edits(tables)
    return 0.8 + _label_length(edits) + 1.2 * len(tables), 1.6 + 0.24 * len(edits)


def draw_bar_charts(table: pd.DataFrame, axes: dict[str, Any]) -> None:
    """Draw each of these columns on its axes, side by side, with one set of labels."""
    from matplotlib.patches import Patch

    for column, ax in axes.items():
        _draw_bars(ax, table, column)
    first = next(iter(axes.values()))
    _label_edits(first, ax, table)
    if len(groups := set(map(_group, table.index))) > 1:
        keys = [Patch(color=c, label=name) for g, (name, c) in _GROUPS.items() if g in groups]
        first.legend(handles=keys, loc="lower right", frameon=False, fontsize="small")


def _draw_bars(ax: Any, table: pd.DataFrame, column: str) -> None:
    positions, values = np.arange(len(table)), signed(table, column)
    if (interval := _interval(table, column)) is not None:
        ax.hlines(positions, *interval, "#222222", lw=1)
    is_clear = _is_clear(table, column)
    colors = [_GROUPS[_group(code)][1] + ("" if ok else _PALE_BAR) for code, ok in is_clear.items()]
    ax.barh(positions, values.fillna(0), height=0.72, color=colors)
    for position in positions[values.isna()]:
        ax.text(0, position, " undefined", va="center", color=_MUTED, fontsize="small")
    ax.axvline(0, color="#222222", lw=0.8)
    ax.set_xlabel(_title(column, [table]), parse_math=False)
    if column in (*_ACES, "score_drop"):
        what = "the metric" if column in _ACES else "the score"
        ax.set_title(f"\u2190 {what} rose  |  {what} fell \u2192", fontsize="small", color=_MUTED)
    ax.set(ylim=(len(table) - 0.4, -0.6), yticks=[], axisbelow=True)
    ax.grid(axis="x", color="#e4e4e4")
    ax.spines[["top", "right", "left"]].set_visible(False)


def _label_edits(left: Any, right: Any, table: pd.DataFrame) -> None:
    positions, side = range(len(table)), right.secondary_yaxis("right")
    left.set_yticks(positions, _names(table), fontsize="small", parse_math=False)
    side.set_yticks(positions, _examples(table), fontsize="small", color=_MUTED, parse_math=False)
    side.spines[:].set_visible(False)
    for axes in (left, side):
        axes.tick_params(axis="y", length=0)


def _is_clear(table: pd.DataFrame, column: str) -> pd.Series:
    """Tell which of a column's values are beyond chance. Without intervals, all are drawn so."""
    if column in _ACES and "clear" in table:
        return table["clear"]
    interval = _interval(table, column)
    return pd.Series(
        True if interval is None else (interval[0] > 0) | (interval[1] < 0), table.index
    )


def _interval(table: pd.DataFrame, column: str) -> tuple[pd.Series, pd.Series] | None:
    stem = "signed_ace" if column in _ACES else column
    if not {"ace", f"{stem}_low", f"{stem}_high"} <= set(table.columns):
        return None
    scale = 1
    if column == "normalized_ace":
        # The two forms differ by one factor. Where every ACE is 0, only the details can tell it.
        factors = (table[column] / table["ace"]).dropna()
        known = details_of(table).get("n_captions", np.nan) / ACE_SCALE
        scale = known if factors.empty else factors.median()
    return scale * table[f"{stem}_low"], scale * table[f"{stem}_high"]


def _all_edits(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    edits = pd.concat(table[["name", "example"]] for table in tables.values())
    return edits[~edits.index.duplicated()]


def _names(table: pd.DataFrame) -> list[str]:
    names = table["name"].items()
    return [printable(name if name == str(code) else f"{name} ({code})") for code, name in names]


def _examples(table: pd.DataFrame) -> list[str]:
    return [shortened(printable(example), 64) for example in table["example"]]


def _label_length(table: pd.DataFrame) -> float:
    return _CHARACTER * sum(max(map(len, labels(table))) for labels in (_names, _examples))


def _group(code: Any) -> str:
    prefix = str(code).partition("-")[0]
    return prefix if prefix in _GROUPS else "other"


def _title(column: str, tables: list[pd.DataFrame]) -> str:
    metrics = {details_of(table).get("scoring") for table in tables}
    if column not in _ACES or len(metrics) > 1 or None in metrics:
        return {**_ACES, "score_drop": "Fall in the true pair's score"}.get(column, column)
    return f"{_ACES[column]} of {metrics.pop()}"
