"""One HTML page that needs no other file: findings, plots, figures and unmoved captions."""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping
from difflib import SequenceMatcher
from functools import partial

import pandas as pd

from .._display import chart, escape, html_table, write_page
from .findings import findings, verdict
from .plots import bar_chart_size, draw_both_charts, heat_map_size, plot_ace_heatmap
from .table import by_effect, details_of, tables_by_model, unmoved_captions

_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #222; background: #fff;
       max-width: 76rem; margin: 2rem auto; padding: 0 1rem; }
p, ol, dl { max-width: 52rem; }
li, dd { margin-bottom: .5rem; }
dt { font-weight: 600; }
img { max-width: 100%; }
.wide { overflow-x: auto; }
small { color: #666; font-size: 12px; }
table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums; }
th, td { padding: 0 .55rem; border-bottom: 1px solid #e4e4e4; text-align: right; }
.figures td { padding-block: .15rem; white-space: nowrap; }
.figures :is(th, td):is(:first-child, :nth-child(2)),
.captions :is(th, td):nth-child(n+3) { text-align: left; }
.captions { margin: .4rem 0 1rem 1rem; font-size: 14px; }
.captions td { padding-block: .15rem; }
.captions td:nth-child(n+3) { overflow-wrap: anywhere; }
summary { cursor: pointer; padding: .1rem 0; }
del { background: #fde0d5; text-decoration: none; }
ins { background: #d7e9f7; text-decoration: none; }
"""
_GUIDE = """<h2>How to read the figures</h2><dl>
<dt>ACE</dt><dd>Each edit changes one kind of word in the captions. Its average contrastive effect
(ACE) is the metric's relative change for each word changed, times 100,000. ACE shrinks as the set
grows. The normalized form does not: it is the share of the metric that moves when one word changes
in every caption.</dd>
<dt>Fall in score</dt><dd>How far an edited caption's score with its true item fell, on average, in
the model's own units. A low ACE alone does not show that a word is ignored, because a rank also
holds when no rival differs in that word. If the score holds too, the model makes little of the
change.</dd>
<dt>Within noise, too few to tell</dt><dd>Chance could explain the change, and its bar is pale.
Within noise means that the effect is small, if there is one. Too few to tell means that it could
also be large. The intervals allow for the number of edits.</dd></dl>"""
_FIGURES = {
    "ace": ("ACE", "{:,.2f}"),
    "normalized_ace": ("normalized", "{:.3f}"),
    "before": ("before", "{:.3f}"),
    "after": ("after", "{:.3f}"),
    "score_drop": ("fall in score", "{:.3f}"),
    "n_words": ("words", "{:,.0f}"),
    "queries_needed": ("queries<br>needed", "{:,.0f}"),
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
    heat map. The page holds no script, and loads nothing.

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
    """
    tables = tables_by_model(tables)
    parts = [f"<h1>{escape(title)}</h1>"]
    for name, table in tables.items():
        if items := "".join(f"<li>{escape(finding)}</li>" for finding in findings(table)):
            parts.append(f"<h2>Findings{escape(name and f' for {name}')}</h2><ol>{items}</ol>")
    parts.append(_GUIDE)
    if len(tables) > 1:
        heat_map = chart(
            lambda figure: plot_ace_heatmap(tables, ax=figure.subplots()),
            heat_map_size(tables),
            "Heat map of ACE",
        )
        parts += ["<h2>The models side by side</h2>", heat_map]
    for name, table in tables.items():
        parts += [
            f"<h2>Each edit{escape(name and f' on {name}')}</h2>",
            *_section(by_effect(table)),
        ]
    return write_page(path, title, _STYLE, parts)


def _section(table: pd.DataFrame) -> list[str]:
    width, height = bar_chart_size(table)
    bars = chart(partial(draw_both_charts, table), (width + 2, height), "Bar charts of the edits")
    figures = f'{bars}<div class="wide">{_figures(table)}</div>'
    details = details_of(table)
    if not details:
        note = (
            "This table carries no captions: pandas drops them when it joins different audits or "
            "writes a CSV file. Pass a dict of the tables that audit returned."
        )
        warnings.warn(note, stacklevel=3)
        return [figures, f"<p>{note}</p>"]
    summary = (
        f"<p>The metric is {escape(details['scoring'])}, on {details['n_captions']:,} captions. "
        f"Lines, and the ranges in the table, are {details['confidence_level'] * 100:g}% "
        "intervals.</p>"
    )
    examples = unmoved_captions(table)
    lists = [
        _captions(row, examples[examples["code"] == code])
        for code, row in table.iloc[::-1].iterrows()
        if row.get("n_edited", 1)
    ]
    heading = "<h3>Captions whose rank did not move</h3><p>The least harmful edits come first.</p>"
    return [summary, figures, heading, "\n".join(lists).replace("<details>", "<details open>", 1)]


def _figures(table: pd.DataFrame) -> str:
    columns = [column for column in _FIGURES if column in table.columns]
    rows = [
        [
            f"{_heading(row)}<br><small>{escape(row['example'])}</small>",
            verdict(row),
            *(_figure(row, column) for column in columns),
        ]
        for _, row in table.iterrows()
    ]
    return html_table(["edit", "the metric", *(_FIGURES[c][0] for c in columns)], rows, "figures")


def _figure(row: pd.Series, column: str) -> str:
    form = _FIGURES[column][1].format
    if pd.isna(row[column]):
        return "" if column == "queries_needed" else "n/a"
    ends = [row.get(f"{column}_{end}") for end in ("low", "high")]
    interval = "" if pd.isna(ends).any() else f"<br><small>{' to '.join(map(form, ends))}</small>"
    return form(row[column]) + interval


def _heading(row: pd.Series) -> str:
    code = "" if row["name"] == str(row.name) else f" ({escape(row.name)})"
    return f"<b>{escape(row['name'])}</b>{code}"


def _captions(figures: pd.Series, examples: pd.DataFrame) -> str:
    summary = _heading(figures)
    if {"n_unmoved", "n_edited"} <= set(figures.index):
        summary += f": {figures['n_unmoved']:,.0f} of {figures['n_edited']:,.0f} edited captions"
        summary += f" ({len(examples):,} shown)" if len(examples) < figures["n_unmoved"] else ""
    cells = examples[["row", "rank", "caption", "edited"]].itertuples(index=False, name=None)
    rows = [[str(row), str(rank), *_marked(old, new)] for row, rank, old, new in cells]
    if not rows:
        return f"<div>{summary}</div>"
    listing = html_table(["row", "rank", "caption", "edited"], rows, "captions")
    return f"<details><summary>{summary}</summary>{listing}</details>"


def _marked(caption: str, edited: str) -> tuple[str, str]:
    """Escape both texts, and mark the words in which they differ."""
    old, new = escape(caption, keep="\t\n\r").split(), escape(edited, keep="\t\n\r").split()
    for tag, i0, i1, j0, j1 in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        if tag != "equal":
            old[i0:i1] = [f"<del>{word}</del>" for word in old[i0:i1]]
            new[j0:j1] = [f"<ins>{word}</ins>" for word in new[j0:j1]]
    return " ".join(old), " ".join(new)
