"""What an audit's table carries beside its numbers, and reading tables back."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

import pandas as pd

from ...edits._api import plain_name

# One JSON string: pandas copies, compares and serialises attrs, and does all that with a str.
DETAILS = "structscore_audit"
_EXAMPLE_COLUMNS = ["code", "row", "rank", "n_words", "caption", "edited"]
_NUMBERS = dict.fromkeys(_EXAMPLE_COLUMNS[1:4], "int64")


def details_of(table: pd.DataFrame) -> dict[str, Any]:
    """Return what ``audit`` stored for the plots and the report, unless pandas has dropped it."""
    return json.loads(table.attrs.get(DETAILS, "{}"))


def by_effect(table: pd.DataFrame, column: str = "ace") -> pd.DataFrame:
    """Sort the edits from the largest fall to the largest rise."""
    return table.loc[signed(table, column).sort_values(ascending=False, kind="stable").index]


def signed(table: pd.DataFrame, column: str) -> pd.Series:
    """Return a column. ACE is made negative where the metric rose."""
    values, is_ace = table[column], column in ("ace", "normalized_ace")
    return values.mask(table["direction"] == "up", -values) if is_ace else values


def shortened(text: str, length: int) -> str:
    """Cut a text to this many characters."""
    return text if len(text) <= length else f"{text[: length - 1]}\u2026"


def unmoved_captions(table: pd.DataFrame) -> pd.DataFrame:
    """List captions that an edit changed and whose rank stayed the same.

    Parameters
    ----------
    table : DataFrame
        From :func:`audit`, or some of its rows. It keeps up to ``max_examples`` captions for
        each edit: those of the best rank, and then those with the most words changed.

    Returns
    -------
    DataFrame
        With the columns ``code``, ``row`` (of ``y``), ``rank``, ``n_words``, ``caption`` and
        ``edited``, in the table's order of edits.
    """
    examples = details_of(read_audit(table)).get("examples")
    if examples is None:
        raise ValueError(
            "This table carries no captions: pandas drops them when it joins different audits "
            "or writes a CSV file. Pass the table that audit returned, or a pickle of it."
        )
    rows = [(code, *row) for code in table.index for row in examples.get(code, [])]
    # Arrow, which pandas keeps text in, refuses a caption with a lone surrogate.
    return pd.DataFrame(rows, columns=_EXAMPLE_COLUMNS, dtype=object).astype(_NUMBERS)


def read_audit(table: Any, column: str = "ace") -> pd.DataFrame:
    """Check that ``table`` is one audit with this column, and return it with all its labels.

    A selection of columns, a CSV file or a table of an earlier release may lack some.
    """
    if not isinstance(table, pd.DataFrame):
        raise TypeError(f"Expected the DataFrame that audit returns; got {type(table).__name__}.")
    if column not in table.columns:
        raise ValueError(f"The table has no column {column!r}; it has {list(table.columns)}.")
    if table.empty:
        raise ValueError("The table has no rows. Keep at least one edit.")
    if table.index.nlevels > 1 or not table.index.is_unique:
        raise ValueError(
            "The table holds several audits. Select one, or pass a dict of tables by model name "
            "to plot_ace_heatmap or audit_report."
        )
    names = [plain_name(str(code)) or str(code) for code in table.index]
    return table.assign(
        name=table.get("name", names),
        example=table["example"].fillna("") if "example" in table else "",
        direction=table.get("direction", ""),
    )


def tables_by_model(tables: Any, column: str = "ace") -> dict[str, pd.DataFrame]:
    """Read a dict of tables, their ``pd.concat``, or a single table, whose name is empty."""
    if isinstance(tables, pd.DataFrame) and tables.index.nlevels == 2:
        tables = {name: tables.loc[name] for name in tables.index.unique(0)}
    elif isinstance(tables, pd.DataFrame):
        tables = {"": tables}
    if not isinstance(tables, Mapping) or not tables:
        raise TypeError(
            "tables must be a table from audit, or a dict of them by model name that is not "
            f"empty; got {type(tables).__name__}."
        )
    return {str(name): read_audit(table, column) for name, table in tables.items()}
