"""Reading an audit's arguments into items, captions and the true pairs among them."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ...metrics._api import Task, relevant_pairs
from ...samples._api import (
    Carrier,
    TextStep,
    as_column,
    as_pair_table,
    as_rows,
    check_lengths,
    final_step,
    holds_images,
    is_pair_table,
    read_samples,
    steps_of,
)


def read_task(
    estimator: Any, X: Any, y: Any, distractors: Any, relevant: Any
) -> tuple[Task, NDArray]:
    """Return the task, and the row of ``y`` in which each of its captions first stands."""
    if is_pair_table(X := as_pair_table(X)) and y is None:
        X, y = X["image"], X["text"]
    elif is_pair_table(X) or y is None:
        read_samples(X, y)  # which says what is wrong
    x_rows, y_rows = as_rows(X, "X"), as_rows(y, "y")
    has_images = holds_images(X, x_rows)
    if relevant is None and len(x_rows) != len(y_rows) and not has_images:
        raise ValueError(
            f"X has {len(x_rows)} rows and y has {len(y_rows)}. Pair each document with its "
            "queries and pass the other documents as distractors, or say in relevant which "
            "documents answer which queries."
        )
    if relevant is None:
        check_lengths(x_rows, y_rows, "X", "y")
        if any(isinstance(row, list) for row in x_rows) and all(isinstance(q, str) for q in y_rows):
            x_rows, relevant = _flatten(x_rows)
            X = x_rows
    extra = [] if distractors is None else _read_distractors(distractors, has_images)
    if (extra or relevant is not None) and any(isinstance(r, (list, tuple)) for r in x_rows):
        raise ValueError(
            "X has several items in a row. With relevant, pass one in each row; with distractors, "
            "one or a list of those that answer the row's query. Two-by-two rows take neither."
        )
    if extra:
        X = as_column(x_rows + extra).rename("image") if has_images else x_rows + extra
    elif not hasattr(X, "__len__"):
        X = x_rows

    scorer, carrier = _run_steps(estimator, X, has_images)
    samples = read_samples(carrier.items, y_rows, paired=False, dense=False)
    if samples.n_rows != len(x_rows) + len(extra):
        raise ValueError("A step of the Pipeline changed the number of rows. It must keep them.")
    counts = [len(row) if isinstance(row, (list, np.ndarray)) else 1 for row in y_rows]
    rows = np.repeat(np.arange(len(y_rows)), counts if samples.layout == "retrieval" else 2)
    for row, caption in zip(rows, samples.texts, strict=True):
        if not isinstance(caption, str):
            raise TypeError(
                f"Row {row} of y holds {type(caption).__name__}, which cannot be edited. Pass "
                "the captions as str, and put the Segmenter in the Pipeline."
            )

    if samples.layout != "retrieval":
        if extra or relevant is not None:
            raise ValueError("distractors and relevant do not apply to HardNegative rows.")
        return Task(scorer, samples, carrier.apply), rows
    pairs = rows, np.arange(len(rows))
    if relevant is not None:
        pairs = relevant_pairs(relevant, (len(x_rows), len(rows)))
    task = Task(scorer, samples, carrier.apply, pairs)
    rows = rows[task.positions]
    if (unanswered := rows[task.relevant.sum(axis=0) == 0]).size:
        raise ValueError(
            f"The query in row {unanswered[0]} of y has no relevant document. Give it one, or "
            "drop the query."
        )
    return task, rows


def _flatten(x_rows: list[Any]) -> tuple[list[Any], sparse.csr_matrix]:
    """Return all the documents of rows that list several, and which query each one answers."""
    lists = [row if isinstance(row, list) else [row] for row in x_rows]
    queries = np.repeat(np.arange(len(lists)), [len(row) for row in lists])
    relevant = sparse.eye(len(lists), dtype=bool, format="csr")[queries]
    return [document for row in lists for document in row], relevant


def _read_distractors(distractors: Any, has_images: bool) -> list[Any]:
    if isinstance(distractors, (list, tuple)) and not distractors:
        return []
    rows = as_rows(distractors, "distractors")
    for index, row in enumerate(rows):
        is_text = isinstance(row, str) and not holds_images(None, [row])
        if not has_images and not (is_text and row.strip()):
            raise ValueError(
                f"Row {index} of distractors is {row!r:.60}, but X holds texts. Pass a document "
                "that is not empty, or drop the row."
            )
        if has_images and is_text and not holds_images(distractors, []):
            raise ValueError(
                f"Row {index} of distractors is the text {row!r:.60}, but X holds images. Pass "
                "an image, or drop the row."
            )
    return rows


def _run_steps(estimator: Any, X: Any, has_images: bool) -> tuple[Any, Carrier]:
    """Return the scorer, and ``X`` as it would receive it, with the text steps left for ``y``."""
    *steps, scorer = steps_of(estimator)
    if not (hasattr(scorer, "similarity") or callable(scorer)) or isinstance(scorer, type):
        if hasattr(scorer, "refit"):
            final_step(scorer, X)  # which says that the search is not fitted
        raise TypeError(
            "estimator must be a scorer, a Pipeline that ends in one, a fitted search, or a "
            f"function (documents, queries) -> scores; got {estimator!r:.80}. For a model's "
            "name, pass GlobalScorer(name)."
        )
    if hasattr(scorer, "encode") and hasattr(scorer, "similarity_fn_name"):
        raise TypeError("estimator is a SentenceTransformer. Pass GlobalScorer(model).")
    for step in steps:
        if isinstance(step, TextStep) and step.apply_to == "auto" and not has_images:
            step = copy.copy(step)
            step.apply_to = "y"
        X = step.transform(X)
    return scorer, X if isinstance(X, Carrier) else Carrier(X)
