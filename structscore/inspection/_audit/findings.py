"""An audit in words: three findings, and a verdict on each edit."""

from __future__ import annotations

import re
from typing import Any

import pandas as pd

from ...edits._api import subject_of
from ...metrics._api import RESOLUTION
from ...samples._api import printable
from .table import by_effect, details_of, shortened

# A fall of the true pair's score is worth a remark if it is at least this share of the margin.
_NOTABLE = 0.05


def findings(table: pd.DataFrame) -> list[str]:
    """Say what the model depends on most, what least, and how far the figures can be trusted.

    A table that lacks the columns for this has no findings.
    """
    needed = {"signed_ace_low", "clear", "queries_needed", "score_drop", "score_drop_low"}
    if not needed | {"score_drop_high", "before", "after", "n_words"} <= set(table.columns):
        return []
    details = details_of(table)
    metric = re.sub(r"^(t2i|i2t)_", "", details.get("scoring", "the metric"))
    if not (table["n_words"] > 0).any():
        return ["No edit changed a word of these captions, so nothing was measured."]
    table = table[table["n_words"] > 0]
    # How far the true pairs score above the false ones, on average.
    margin = details.get("lead") or 0
    return [
        _largest_effect(table, metric),
        _smallest_effect(table, metric, margin),
        _sample_size(table, metric, details),
    ]


def summary_table(table: pd.DataFrame) -> str:
    """Lay an audit out for a terminal, from the largest fall to the largest rise."""
    lines = [["code", "edit", "ACE", "interval", "the metric", "score drop", "example"]]
    for code, row in by_effect(table).iterrows():
        ace, low, high, drop = row[["ace", "ace_low", "ace_high", "score_drop"]]
        figures = ["", ""] if pd.isna(ace) else [f"{ace:,.1f}", f"{low:,.1f} to {high:,.1f}"]
        figures += [verdict(row), "" if pd.isna(drop) else f"{drop:.3f}"]
        lines.append([code, row["name"], *figures, shortened(printable(row["example"]), 64)])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    layout = "  ".join(f"{{:{side}{width}}}" for side, width in zip("<<>><><", widths, strict=True))
    return "\n".join(layout.format(*line).rstrip() for line in lines)


def verdict(row: pd.Series) -> str:
    """Say in a few words which way an edit moved the metric, and whether that is beyond chance."""
    if pd.isna(row["ace"]):
        return "undefined"
    moved = {"down": "fell", "up": "rose", "none": "same"}.get(row["direction"], "")
    if pd.notna(row.get("queries_needed")):
        return f"{moved}, too few to tell"
    return moved if row.get("clear", True) or moved == "same" else f"{moved}, within noise"


def _largest_effect(table: pd.DataFrame, metric: str) -> str:
    fell, rose = (table[table["clear"] & (table["direction"] == way)] for way in ("down", "up"))
    if fell.empty:
        text = f"No edit lowered {metric} by more than chance would."
    else:
        # The interval's low end keeps a rare edit with a lucky figure from coming first.
        row = fell.loc[fell["signed_ace_low"].idxmax()]
        text = (
            f"The model depends most clearly on {_subject(row)}. With {_edit_name(row)}, {metric} "
            f"{_metric_change(row)}. In all, {_count_of(len(fell), table)} lowered it by more than "
            "chance would."
        )
    if not rose.empty:
        row = rose.loc[rose["ace"].idxmax()]
        text += f" In the other direction, with {_edit_name(row)} it {_metric_change(row)}."
    return text


def _smallest_effect(table: pd.DataFrame, metric: str, margin: float) -> str:
    table = table.dropna(subset=["score_drop_low", "score_drop_high"])
    if table.empty:
        return "No edited caption has a true pair with a finite score to compare."
    row = table.loc[table[["score_drop_low", "score_drop_high"]].abs().max(axis=1).idxmin()]
    text = f"The model reacts least to {_subject(row)}. " if len(table) > 1 else ""
    text += f"With {_edit_name(row)}, the true pair's own score {_score_change(row, margin)}."
    hidden = table[
        ~table["clear"] & (table["score_drop_low"] > 0) & (table["score_drop"] >= _NOTABLE * margin)
    ]
    if not hidden.empty and margin > 0:
        row = hidden.loc[hidden["score_drop_low"].idxmax()]
        text += (
            f" A rank can hold although the model reads the word: {_edit_name(row)} made no clear "
            f"difference to {metric}, yet the score {_score_change(row, margin)}."
        )
    return text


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
            f"With {size}, no interval is too wide to read: each either excludes 0 or reaches "
            f"at most {RESOLUTION:g} of normalized ACE to either side."
        )
    half, every = needed.quantile(0.5, interpolation="lower"), needed.max()
    edits = _count_of(len(needed), table)
    text = f"With {size}, the interval is too wide to say anything about {edits}."
    if half == every:
        return f"{text} It would take about {every:,.0f} {unit} to tell."
    return f"{text} Half of those need about {half:,.0f} {unit}, and all of them {every:,.0f}."


def _count_of(count: int, table: pd.DataFrame) -> str:
    return f"{count} of the {len(table)} edits" if len(table) > 1 else "the one edit"


def _subject(row: pd.Series) -> str:
    return subject_of(row["name"]) or f"what {row.name} changes"


def _edit_name(row: pd.Series) -> str:
    code = "" if row["name"] == str(row.name) else f"{row.name}: "
    return f"\u201c{row['name']}\u201d ({code}{row['example']})"


def _metric_change(row: pd.Series) -> str:
    verb = "fell" if row["direction"] == "down" else "rose"
    return f"{verb} from {row['before']:.1%} to {row['after']:.1%}"


def _score_change(row: pd.Series, margin: float) -> str:
    if not (drop := row["score_drop"]):
        return "did not move on average"
    text = f"{'fell' if drop > 0 else 'rose'} by {abs(drop):.2g} on average"
    return (
        f"{text}, {abs(drop) / margin:.0%} of its lead over a typical false pair"
        if margin > 0
        else text
    )
