"""A verifier's verdicts on a table of pairs, and the table's own labels."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
import pandas as pd

from .._wording import worded

# These say nothing of a picture, so no claim needs to cover them.
_GRAMMAR = (
    "a|an|the|and|or|of|as|while|is|are|was|were|be|there|this|that|which|who"
    "|it|he|she|they|its|his|her|their"
)
_CONTENT_WORD = re.compile(rf"(?<![\w'\u2019])(?!(?:{_GRAMMAR})\b)\w[\w'\u2019]*", re.IGNORECASE)
_TRUE, _FALSE = {"true", "1", "yes"}, {"false", "0", "no"}


def claims_by_row(claims: pd.DataFrame, n_rows: int) -> list[list[Any]]:
    """Return, for each pair, the claims that were checked, as named tuples, the weakest first."""
    rows: list[list[Any]] = [[] for _ in range(n_rows)]
    checked = claims.dropna(subset="probability").sort_values("probability", kind="stable")
    for claim in checked.itertuples(index=False):
        rows[claim.row].append(claim)
    return rows


def unchecked_spans(caption: str, claims: list[Any]) -> list[tuple[int, int]]:
    """Return the runs of words that none of a caption's checked claims covers."""
    if any(claim.kind == "caption" for claim in claims):
        return []
    covered = np.zeros(len(caption), dtype=bool)
    anywhere = set()
    for claim in claims:
        if pd.notna(claim.start):
            covered[claim.start : claim.end] = True
        # A thing that is named twice is claimed once.
        if pd.isna(claim.start) or claim.kind == "object":
            anywhere.update(claim.text.casefold().split())
    spans: list[tuple[int, int]] = []
    for word in _CONTENT_WORD.finditer(caption):
        start, end = word.span()
        if not (covered[start:end].any() or word[0].casefold() in anywhere):
            if spans and caption[spans[-1][1] : start] in (" ", "-"):
                start = spans.pop()[0]
            spans.append((start, end))
    return spans


def read_labels(column: pd.Series, pos_label: Any = None) -> np.ndarray:
    """Return 1 for each true caption, 0 for each false one, and NaN where the cell is empty.

    >>> read_labels(pd.Series(["TRUE", "", 0.0, None]))
    array([ 1., nan,  0., nan])
    """
    words = [_word(cell) for cell in column]
    found, option = set(words) - {""}, worded("pos_label")
    is_plain = found <= _TRUE | _FALSE
    described = f"The column {column.name!r} holds {sorted(found)[:5]}"
    if not is_plain and len(found) > 2:
        raise ValueError(f"{described}. Use two labels, and leave the cell empty if there is none.")
    if pos_label is None and not is_plain:
        raise ValueError(f"{described}. Say with {option} which label means a true caption.")
    wanted = "true" if pos_label is None else _word(pos_label)
    true = next((words for words in (_TRUE, _FALSE) if wanted in words), {wanted})
    if not (true & found or (is_plain and wanted in _TRUE | _FALSE)):
        raise ValueError(f"{described}, and not {pos_label!r}. Pass one of them as {option}.")
    return np.array([word in true if word else np.nan for word in words], dtype=float)


def _word(cell: Any) -> str:
    return "" if pd.isna(cell) is True else str(cell).strip().casefold().removesuffix(".0")
