"""The labels and weights that a verifier is fitted with."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd


def one_each(name: str, values: Any, count: int) -> np.ndarray:
    """Check that there is one value for each pair."""
    array = np.asarray(values)
    if array.shape != (count,):
        raise ValueError(
            f"{name} must hold one value for each of the {count} pairs; got shape {array.shape}."
        )
    if len(missing := np.flatnonzero(pd.isna(array))):
        raise ValueError(f"Row {missing[0]} of {name} is missing. Fill it in, or drop the row.")
    return array


def two_classes(y: Any, count: int, pos_label: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the label of a false caption and that of a true one, and which pairs are true."""
    labels = np.array(one_each("y", y, count).tolist())
    if len(classes := np.unique(labels)) != 2:
        raise ValueError(
            f"y must hold two labels, for false and true captions; got {len(classes)}, such as "
            f"{classes[0].item()!r}. If all the pairs are true, call fit(pairs) without y."
        )
    if pos_label is not None and pos_label not in classes.tolist():
        raise ValueError(
            f"pos_label must be one of y's labels, {classes.tolist()}; got {pos_label!r}."
        )
    if pos_label == classes[0].item():
        classes = classes[::-1]
    return classes, labels == classes[1]


def check_direction(classes: np.ndarray, is_true: np.ndarray, log_odds: np.ndarray) -> None:
    """Refuse labels by which the true captions fit their images worse than the false ones."""
    from sklearn.metrics import roc_auc_score

    if roc_auc_score(is_true, log_odds) < 0.5:
        false, true = classes.tolist()
        raise ValueError(
            f"The labels run against the evidence: the captions labelled {false!r} fit their "
            f"images better than those labelled {true!r}, which sorts last and so would mean true. "
            f"Name the label of a true caption, as in CaptionVerifier(pos_label={false!r})."
        )
