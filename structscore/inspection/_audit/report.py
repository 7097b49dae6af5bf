"""One HTML page that needs no other file: findings, plots, figures and unmoved captions."""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping
from difflib import SequenceMatcher
from typing import Any

import pandas as pd

from .._display import chart, write_page
from .comparison import paired_differences
from .findings import findings, verdict
from .plots import bar_chart_size, draw_bar_charts, heat_map_size, plot_ace_heatmap
from .table import by_effect, details_of, tables_by_model

_NO_CAPTIONS = (
    "This table carries no captions: pandas drops them when it joins different audits or "
    "writes a CSV file. Pass a dict of the tables that audit returned."
)
_FIGURES = {
    "ace": ("ACE", "{:,.2f}"),
    "normalized_ace": ("normalized", "{:.3f}"),
    "before": ("before", "{:.3f}"),
    "after": ("after", "{:.3f}"),
    "score_drop": ("fall in score", "{:.3f}"),
    "n_words": ("words", "{:,.0f}"),
    "queries_needed": ("queries needed", "{:,.0f}"),
}


def audit_report(
    tables: pd.DataFrame | Mapping[str, pd.DataFrame],
    path: str | os.PathLike[str] | None = None,
    *,
    title: str = "Audit of contrastive edits",
) -> str:
    """Make a self-contained HTML page of one audit or of several.

    It opens with three findings for each model, in sentences. Then come the bar charts, the
    figures, and for each edit the captions whose rank did not move. Several models also get the
    heat map, and the paired differences of :func:`compare_audits`. The page holds no script, and
    loads nothing.

    Parameters
    ----------
    tables : DataFrame, or dict of str to DataFrame
        The result of :func:`audit`, or one for each model. ``pd.concat`` of different audits
        keeps their figures and loses their captions, which gives a warning.
    path : str or path, default=None
        Where to write the page, in UTF-8.
    title : str, default="Audit of contrastive edits"
        The page's heading.

    Returns
    -------
    html : str
        The page.
    """
    tables = tables_by_model(tables)
    if not all(map(details_of, tables.values())):
        warnings.warn(_NO_CAPTIONS, stacklevel=2)
    heat_map = len(tables) > 1 and chart(
        lambda figure: plot_ace_heatmap(tables, ax=figure.subplots()),
        heat_map_size(tables),
        "Heat map of ACE",
    )
    return write_page(
        path,
        "audit.html",
        title=title,
        models=[_model(name, by_effect(table)) for name, table in tables.items()],
        heat_map=heat_map,
        differences=paired_differences(tables),
        edits={code: row for t in tables.values() for code, row in t.iterrows()},
        no_captions=_NO_CAPTIONS,
    )


def _model(name: str, table: pd.DataFrame) -> dict[str, Any]:
    """Return what the page shows of one audit."""
    (width, height), details = bar_chart_size(table), details_of(table)
    columns, rows = [c for c in _FIGURES if c in table], [row for _, row in table.iterrows()]
    charted = [column for column in ("ace", "score_drop") if column in table]
    examples = details.get("examples", {})
    return {
        "name": name,
        "details": details,
        "findings": findings(table),
        "chart": chart(
            lambda figure: draw_bar_charts(table, figure.subplot_mosaic([charted])),
            (width + 2, height),
            "Bar charts of ACE",
        ),
        "headers": [_FIGURES[column][0] for column in columns],
        "rows": [(row, verdict(row), [_figure(row, column) for column in columns]) for row in rows],
        "unmoved": [
            (row, [(i, rank, *_changes(*texts)) for i, rank, _, *texts in examples[row.name]])
            for row in reversed(rows)
            if row.name in examples and row.get("n_edited", 1)
        ],
    }


def _figure(row: pd.Series, column: str) -> tuple[str, str]:
    """Return a value as text, and its interval if it has one."""
    form = _FIGURES[column][1].format
    if pd.isna(row[column]):
        return "" if column == "queries_needed" else "n/a", ""
    ends = [row.get(f"{column}_{end}") for end in ("low", "high")]
    return form(row[column]), "" if pd.isna(ends).any() else " to ".join(map(form, ends))


def _changes(caption: str, edited: str) -> tuple[list[tuple[str, bool]], ...]:
    """Return the words of both texts, each with whether it differs from the other text."""
    old, new = caption.split(), edited.split()
    spans = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    return (
        [(word, tag != "equal") for tag, start, end, _, _ in spans for word in old[start:end]],
        [(word, tag != "equal") for tag, _, _, start, end in spans for word in new[start:end]],
    )
