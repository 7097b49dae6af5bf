"""The ACE of the editors inside a Pipeline."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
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
from .._measure import check_measurable, default_metric, sample_weights
from .._names import get_metric, split_effect
from .task import make_task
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
    typed = read_samples(X, y)
    wanted = {
        name: (form, metric or default_metric(typed.layout))
        for name, (form, metric) in zip(names, map(split_effect, names), strict=True)
    }
    edited = read_samples(final_step(estimator, X)[1], y)
    scorer, X = final_step(make_pipeline(*(step for step in steps if not _is_editor(step))), X)
    task = make_task(scorer, read_samples(X, y))
    directions: dict[str | None, list[str]] = {}
    for metric in dict.fromkeys(metric for _, metric in wanted.values()):
        check_measurable(metric, task.samples, sample_weight)
        directions.setdefault(get_metric(metric).direction, []).append(metric)

    captions = [edited.texts[i] for i in task.positions]
    editing = steps[: steps.index(editors[-1]) + 1]
    counts = _count_changes(editing, [typed.texts[i] for i in task.positions])
    with keep_embeddings():
        effects = {d: start_trial(task, m).effect(captions, counts) for d, m in directions.items()}

    def value(form: str | None, metric: str) -> float:
        direction = get_metric(metric).direction
        effect, weights = effects[direction], sample_weights(task.samples, direction, sample_weight)
        if form is None:
            return effect.figures(metric, weights)[1]
        return (effect.ace if form == "ace" else effect.normalized_ace)(metric, weights)

    return {name: value(*parts) for name, parts in wanted.items()}


def _is_editor(step: Any) -> bool:
    return isinstance(step, TextStep) and hasattr(step, "count_changes")


def _count_changes(steps: list[Any], captions: list[Any]) -> NDArray:
    counts = np.zeros(len(captions), dtype=np.int64)
    for step in steps:
        if _is_editor(step):
            counts += step.count_changes(captions)
        if isinstance(step, TextStep) and step is not steps[-1]:
            captions = transform_texts(step, captions)
    return counts
