"""The plot and the page of a comparison of systems."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ...samples._api import printable
from .._html import chart, document, escape, table_of
from .._verdicts import LEGEND, STYLE, Verdict, verdict_article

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
    ax.set_yticks(range(len(groups) + 1), ["whole text", *map(_label, groups)])
    ax.set(xlabel="mean probability of being true", ylim=(len(groups) + 0.5, -0.5))
    ax.spines[["top", "right"]].set_visible(False)
    names = list(map(_label, summary.index))
    legend = ax.legend(handles, ["."] * len(names), loc="upper left", bbox_to_anchor=(1, 1))
    # Matplotlib would leave out a label that begins with an underscore.
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(name)
    return ax


def grade_page(
    summary: pd.DataFrame,
    findings: Sequence[str],
    breakdowns: Mapping[str, pd.DataFrame],
    worst: Mapping[Hashable, Sequence[Verdict]],
    unit: str,
) -> str:
    """Return the ranking, a chart and a table for each breakdown, and each system's worst rows."""
    parts = [
        f"<h1>Grades</h1><section>{table_of(ranking_table(summary))}</section>",
        f"<ul>{''.join(f'<li>{escape(finding)}</li>' for finding in findings)}</ul>",
        "<p><small>A score is the mean probability that a text is true of its image. The share of "
        "false texts is corrected for the verifier's own errors. Coverage is how many true claims "
        "a system makes, as a share of the system that makes most. Ranges are 95% intervals, from "
        f"resampling by {escape(unit)}.</small></p>",
    ]
    for title, table in breakdowns.items():
        height = 1 + (len(table.index.unique(1)) + 1) * max(0.35, 0.13 * len(summary))
        cells = table.apply(
            "{0[score]:.2f} ({0[low]:.2f} to {0[high]:.2f}), n={0[n]:,.0f}".format,
            axis=1,
            result_type="reduce",
        )
        grid = pd.DataFrame(
            [[cells.get((s, group), "") for s in summary.index] for group in table.index.unique(1)],
            pd.Index(table.index.unique(1), name=title),
            summary.index,
        )
        draw = partial(_draw_figure, summary, table)
        parts += [
            f"<h2>By {escape(title)}</h2>{chart(draw, (8, height), f'Scores by {title}')}",
            f"<details><summary>The figures</summary><section>{table_of(grid)}</section></details>",
        ]
    for number, (system, verdicts) in enumerate(worst.items()):
        parts.append(
            f"<h2>The worst of {escape(system)}</h2>{'' if number else f'<p>{LEGEND}</p>'}"
        )
        parts += map(verdict_article, verdicts)
    return document("Grades", STYLE, "\n".join(parts))


def ranking_table(summary: pd.DataFrame) -> pd.DataFrame:
    """Return the summary as text for people."""
    forms = {
        "n": "{n:,}",
        "score": "{score:.3f} ({low:.3f} to {high:.3f})",
        "false": "{false_rate:.0%} ({false_low:.0%} to {false_high:.0%})",
        "claims": "{claims:.1f}",
        "coverage": "{coverage:.0%}",
    }
    if not np.allclose(summary["best_of_n"], summary["score"]):
        forms["best of n"] = "{best_of_n:.3f}"
    if summary["n_labelled"].any():
        forms["labelled"] = "{n_labelled:,}"
    rows = summary.to_dict("records")
    return pd.DataFrame(
        {n: [f.format(**row) for row in rows] for n, f in forms.items()}, summary.index
    )


def _draw_figure(summary: pd.DataFrame, parts: pd.DataFrame, figure: Any) -> None:
    draw_scores(figure.subplots(), summary, parts)


def _label(name: object) -> str:
    text = printable(name)
    return (text if len(text) <= 40 else f"{text[:19]}\u2026{text[-20:]}").replace("$", r"\$")
