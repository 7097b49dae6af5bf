"""The labels and weights that a verifier is fitted with."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d


def one_each(name: str, values: Any, count: int) -> np.ndarray:
    """Check that there is one value for each pair."""
    array = np.asarray(values)
    if array.shape not in ((count,), (count, 1)):
        raise ValueError(
            f"{name} must hold one value for each of the {count} pairs; got shape {array.shape}."
        )
    if len(missing := np.flatnonzero(pd.isna(array))):
        raise ValueError(f"Row {missing[0]} of {name} is missing. Fill it in, or drop the row.")
    return column_or_1d(array, warn=True)


def two_classes(y: Any, count: int, pos_label: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the two labels in sorted order, and which pairs have the last, which means true."""
    labels = np.array(one_each("y", y, count).tolist())
    check_classification_targets(labels)
    if len(classes := np.unique(labels)) != 2:
        raise ValueError(
            "Only binary classification is supported. y must hold two labels, for false and true "
            f"captions; got {len(classes)} class(es), such as {classes[0].item()!r}. If all the "
            "pairs are true, call fit(pairs) without y."
        )
    # cross_val_predict replaces the labels by 0 and 1, so pos_label need not be one of those.
    if pos_label not in (None, *classes.tolist()) and classes.tolist() != [0, 1]:
        raise ValueError(
            f"pos_label must be one of y's labels, {classes.tolist()}; got {pos_label!r}."
        )
    if pos_label == classes[0].item():
        raise ValueError(
            f"The label of a true caption must sort last, and {pos_label!r} sorts before "
            f"{classes[1].item()!r}. {_advice(pos_label)}"
        )
    return classes, labels == classes[1]


def check_direction(
    classes: np.ndarray, is_true: np.ndarray, log_odds: np.ndarray, pos_label: Any
) -> None:
    """Refuse labels that run against the evidence, unless ``pos_label`` confirms them."""
    from sklearn.metrics import roc_auc_score

    false, true = classes.tolist()
    if pos_label != true and roc_auc_score(is_true, log_odds) < 0.5:
        raise ValueError(
            f"The labels run against the evidence: the captions labelled {false!r} fit their "
            f"images better than those labelled {true!r}, which sorts last and so would mean true. "
            f"{_advice(false if pos_label is None else pos_label)} If {true!r} does mean true, "
            f"confirm it with pos_label={true!r}."
        )


def _advice(true: Any) -> str:
    return f"Use the labels y == {true!r}, with no pos_label."
