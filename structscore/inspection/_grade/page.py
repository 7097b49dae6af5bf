"""The plots and the tables of a comparison of systems."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from ...samples._api import printable
from .._display import add_legend, chart

# Okabe and Ito's palette, which stays distinct under colour blindness.
_COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_MARKERS = "os^Dv"


def draw_scores(ax: Any, summary: pd.DataFrame, parts: pd.DataFrame) -> Any:
    """Draw a row for the whole and one for each part, with a point and a line for each system."""
    groups = parts.index.unique(1)
    handles = []
    for number, system in enumerate(summary.index):
        own = parts[parts.index.get_level_values(0) == system].droplevel(0).reindex(groups)
        score, low, high = (np.r_[summary.loc[system, c], own[c]] for c in ("score", "low", "high"))
        heights = np.arange(len(score)) + 0.7 * ((number + 0.5) / len(summary) - 0.5)
        color = _COLORS[number % len(_COLORS)]
        ax.hlines(heights, low, high, color)
        handles += ax.plot(score, heights, _MARKERS[number % len(_MARKERS)], color=color, ms=5)
    for line in range(len(groups)):
        ax.axhline(line + 0.5, color="#dddddd" if line else "#888888", linewidth=0.8)
    ax.set_yticks(range(len(groups) + 1), ["overall score", *map(_label, groups)], parse_math=False)
    ax.set(xlabel="score", ylim=(len(groups) + 0.5, -0.5))
    ax.spines[["top", "right"]].set_visible(False)
    names = list(map(_label, summary.index))
    add_legend(ax, handles, names, loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def ranking_table(summary: pd.DataFrame) -> pd.DataFrame:
    """Return the summary as text for people."""
    formats = {
        "n": "{n:,}",
        "score": "{score:.3f} ({low:.3f} to {high:.3f})",
        "precision": "{precision:.0%}",
        "coverage": "{coverage:.0%}",
        "claims": "{claims:.1f}",
    }
    if not np.allclose(summary["best_of_n"], summary["probability"]):
        formats["probability"], formats["best of n"] = "{probability:.3f}", "{best_of_n:.3f}"
    if summary["n_labelled"].any():
        formats["false"] = "{false_rate:.0%} ({false_low:.0%} to {false_high:.0%})"
        formats["labelled"] = "{n_labelled:,}"
    rows = summary.to_dict("records")
    cells = {name: [form.format(**row) for row in rows] for name, form in formats.items()}
    return pd.DataFrame(cells, summary.index).replace("^nan.*", "n/a", regex=True)


def breakdown_section(title: str, summary: pd.DataFrame, table: pd.DataFrame) -> tuple[Any, ...]:
    """Return a breakdown's title, its chart, and its figures as text."""
    groups = table.index.unique(1).rename(title)
    form = "{score:.2f} ({low:.2f} to {high:.2f}), n={n:,.0f}"
    cells = {key: form.format(**row) for key, row in table.iterrows()}
    grid = [[cells.get((system, group), "") for system in summary.index] for group in groups]
    size = 8, 1 + (len(groups) + 1) * max(0.35, 0.13 * len(summary))
    plot = chart(lambda f: draw_scores(f.subplots(), summary, table), size, f"Scores by {title}")
    return title, plot, pd.DataFrame(grid, groups, summary.index)


def _label(name: object) -> str:
    text = printable(name)
    return text if len(text) <= 40 else f"{text[:19]}\u2026{text[-20:]}"
