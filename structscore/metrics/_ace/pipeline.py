"""The ACE of the editors inside a Pipeline."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.pipeline import make_pipeline

from ...encoders._api import keep_embeddings
from ...samples._api import (
    TextStep,
    as_pair_table,
    final_step,
    is_pair_table,
    read_samples,
    steps_of,
    transform_texts,
)
from .._measure import check_measurable, find_queries
from .._names import default_metric, get_metric, split_effect
from .formula import ace_score, normalized_ace_score
from .task import Task
from .trials import start_trial


def measure_effects(
    names: Sequence[str], estimator: Any, X: Any, y: Any, sample_weight: ArrayLike | None
) -> dict[str, float]:
    """Return each name's value, from one run with the editors and one without."""
    steps = steps_of(estimator)
    editors = [step for step in steps if _is_editor(step)]
    if not editors:
        raise ValueError(
            f"ACE needs a Pipeline that holds an editor, and this {type(estimator).__name__} has "
            "none. Use make_pipeline(ContrastiveEditor(...), scorer), or inspection.audit."
        )
    X = as_pair_table(X)
    if not is_pair_table(X) and any(editor.apply_to == "X" for editor in editors):
        raise ValueError(
            "ACE measures edits of the queries, but an editor has apply_to='X' and changes the "
            "corpus. Set apply_to='y'."
        )
    original = read_samples(X, y)
    edited = read_samples(final_step(estimator, X)[1], y)
    scorer, X = final_step(make_pipeline(*(step for step in steps if not _is_editor(step))), X)
    task = Task(scorer, read_samples(X, y))
    metrics = {name: split_effect(name)[1] or default_metric(original.layout) for name in names}
    directions: dict[str | None, list[str]] = {}
    for metric in metrics.values():
        check_measurable(metric, task.samples, sample_weight)
        directions.setdefault(get_metric(metric).direction, []).append(metric)

    # Each editor counts its changes in what the steps before it have made of the captions.
    captions, counts = (
        [original.texts[i] for i in task.positions],
        np.zeros(len(task.captions), int),
    )
    for step in steps[: steps.index(editors[-1]) + 1]:
        if _is_editor(step):
            counts += step.count_changes(captions)
        if isinstance(step, TextStep) and step is not editors[-1]:
            captions = transform_texts(step, captions)
    captions = [edited.texts[i] for i in task.positions]
    with keep_embeddings():
        effects = {d: start_trial(task, m).effect(captions, counts) for d, m in directions.items()}

    def value(name: str, metric: str) -> float:
        weights = find_queries(metric, task.samples, sample_weight).weights
        before, after, n_words = effects[get_metric(metric).direction].figures(metric, weights)
        form, _ = split_effect(name)
        if form == "normalized_ace":
            return normalized_ace_score(before, after, n_words, len(captions))
        return ace_score(before, after, n_words) if form else after

    return {name: value(name, metric) for name, metric in metrics.items()}


def _is_editor(step: Any) -> bool:
    return isinstance(step, TextStep) and hasattr(step, "count_changes")
