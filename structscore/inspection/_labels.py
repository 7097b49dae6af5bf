"""Reading a table's column of true and false labels, however they are spelled."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from .._wording import worded

_TRUE, _FALSE = {"true", "1", "yes"}, {"false", "0", "no"}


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
