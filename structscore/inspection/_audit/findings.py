"""An audit in words: three findings, and a verdict on each edit."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

import pandas as pd

from ...edits._api import subject_of
from ...samples._api import printable
from .table import by_effect, details_of, shortened

_DROPS = ["score_drop_low", "score_drop_high"]
_NEEDED = {"before", "after", "n_words", "clear", "queries_needed", "signed_ace_low", "score_drop"}
_VERBS = {"down": "fell", "up": "rose", "none": "did not change"}
# A fall in score is worth a remark if it is at least this share of the margin.
_NOTABLE = 0.05


def findings(table: pd.DataFrame) -> list[str]:
    """Say what the model depends on most, what least, and whether there were enough queries.

    A table that lacks the columns for this has no findings.
    """
    if not _NEEDED.union(_DROPS).issubset(table.columns):
        return []
    details, table = details_of(table), table[table["n_words"] > 0]
    if table.empty:
        return ["No edit changed a word of these captions, so nothing was measured."]
    metric = re.sub(r"^(t2i|i2t)_", "", details.get("scoring", "the metric"))
    if details.get("unit") == "instances":
        metric = f"the {metric} score"
    return [
        " ".join(_largest_effect(table, metric)),
        " ".join(_smallest_effect(table, metric, margin=details.get("lead") or 0)),
        _sample_size(table, metric, details),
    ]


def summary_table(table: pd.DataFrame) -> str:
    """Lay an audit out for a terminal, from the largest fall to the largest rise."""
    lines = [["code", "edit", "metric", "ACE", "verdict", "score drop", "example"]]
    for code, row in by_effect(table).iterrows():
        ace, drop = _with_interval(row, "ace", ",.1f"), _with_interval(row, "score_drop", ".3f")
        example = shortened(printable(row["example"]), 64)
        metric = f"{row['before']:.3f} \u2192 {row['after']:.3f}"
        lines.append([code, row["name"], metric, ace, verdict(row), drop, example])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    layout = "  ".join(f"{{:{side}{width}}}" for side, width in zip("<<<><><", widths, strict=True))
    return "\n".join(layout.format(*line).rstrip() for line in lines)


def _with_interval(row: pd.Series, column: str, form: str) -> str:
    value, low, high = row[[column, f"{column}_low", f"{column}_high"]]
    if pd.isna(value):
        return ""
    return f"{value:{form}}" + ("" if pd.isna(low) else f" ({low:{form}} to {high:{form}})")


def verdict(row: pd.Series) -> str:
    """Say in a short sentence what an edit did to the metric, as far as the data can tell."""
    if pd.isna(row["ace"]):
        return "ACE is undefined."
    if pd.notna(row.get("queries_needed")):
        return "More data is needed."
    if not row.get("clear", True):
        return "Any effect is small."
    return f"The metric {_VERBS[row['direction']]}." if row["direction"] else ""


def _largest_effect(table: pd.DataFrame, metric: str) -> Iterator[str]:
    """Yield sentences on the clearest fall of the metric, and on its largest clear rise."""
    fell, rose = (table[table["clear"] & (table["direction"] == way)] for way in ("down", "up"))
    if fell.empty:
        yield f"No edit lowered {metric} by more than chance can explain."
    else:
        # The interval's low end keeps a rare edit with a lucky figure from coming first.
        row = fell.loc[fell["signed_ace_low"].idxmax()]
        yield (
            f"The model depends most clearly on {_subject(row)}. {_metric_change(row, metric)} "
            f"In all, {_count_of(len(fell), table)} lowered it by more than chance can explain."
        )
    if not rose.empty:
        row = rose.loc[rose["ace"].idxmax()]
        yield f"An edit can even improve the results. {_metric_change(row, metric)}"


def _smallest_effect(table: pd.DataFrame, metric: str, margin: float) -> Iterator[str]:
    """Yield sentences on the smallest change in score, and on a fall that the metric hides.

    ``margin`` is how far the true pairs score above the false ones, on average.
    """
    table = table.dropna(subset=_DROPS)
    if table.empty:
        yield "Too few captions were edited to tell how their scores changed."
        return
    row = table.loc[table[_DROPS].abs().max(axis=1).idxmin()]
    if len(table) > 1:
        yield f"In this sample, the model reacts least to {_subject(row)}."
    yield _score_change(row, margin, _edit_name(row))
    hidden = table[
        ~table["clear"] & (table["score_drop_low"] > 0) & (table["score_drop"] >= _NOTABLE * margin)
    ]
    if not hidden.empty and margin > 0:
        best = hidden.loc[hidden["score_drop_low"].idxmax()]
        yield f"The model does notice {_edit_name(best)}, although {metric} did not clearly change."
        if best.name != row.name:
            yield _score_change(best, margin, "that edit")


def _sample_size(table: pd.DataFrame, metric: str, details: dict[str, Any]) -> str:
    if (table["before"] == 0).all():
        return (
            f"ACE is undefined, because {metric} is 0 before any edit. Try a more lenient metric."
        )
    unit = details.get("unit", "queries")
    size = f"{details['n_samples']:,} {unit}" if "n_samples" in details else f"these {unit}"
    needed = table["queries_needed"].dropna()
    if needed.empty:
        return (
            f"With {size}, the audit has enough data. Each edit has either a clear effect or at "
            "most a small one."
        )
    half, every = needed.quantile(0.5, interpolation="lower"), needed.max()
    text = f"With {size}, the audit cannot tell the effect of {_count_of(len(needed), table)}."
    if half == every:
        return f"{text} That would take about {every:,.0f} {unit}."
    return (
        f"{text} About {half:,.0f} {unit} would be enough for half of those edits, and "
        f"{every:,.0f} for all of them."
    )


def _count_of(count: int, table: pd.DataFrame) -> str:
    return f"{count} of the {len(table)} edits" if len(table) > 1 else "the one edit"


def _subject(row: pd.Series) -> str:
    return subject_of(row["name"]) or f"what \u201c{row.name}\u201d changes"


def _edit_name(row: pd.Series) -> str:
    code = "" if row["name"] == str(row.name) else f" ({row.name})"
    return f"the edit \u201c{row['name']}\u201d{code}"


def _metric_change(row: pd.Series, metric: str) -> str:
    change = f"{_VERBS[row['direction']]} from {row['before']:.1%} to {row['after']:.1%}"
    return f"After {_edit_name(row)}, {metric} {change}."


def _score_change(row: pd.Series, margin: float, edit: str) -> str:
    text = f"After {edit}, the average score of a caption with its correct match"
    if not (drop := row["score_drop"]):
        return f"{text} did not change."
    text += f" {'fell' if drop > 0 else 'rose'} by {abs(drop):.2g}."
    if margin > 0:
        share = abs(drop) / margin
        text += f" That is {share:.0%} of the usual gap between a correct match and a wrong one."
    return text
