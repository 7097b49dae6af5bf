"""The ACE of the editors inside a Pipeline."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.pipeline import make_pipeline

from ..encoders._encoder import keep_embeddings
from ..samples._layout import Samples, read_samples
from ..samples._rows import as_pair_table, is_pair_table
from ..samples._similarity import steps_of
from ..samples._text_step import TextStep
from ._ace import ace_score, normalized_ace_score
from ._measure import default_metric, measure_estimator
from ._names import split_effect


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
    samples = read_samples(X, y)
    wanted = {
        name: (effect, metric or default_metric(samples.layout))
        for name, (effect, metric) in zip(names, map(split_effect, names), strict=True)
    }
    metrics = list(dict.fromkeys(metric for _, metric in wanted.values()))
    unedited = make_pipeline(*(step for step in steps if not _is_editor(step)))
    with keep_embeddings():
        after = measure_estimator(metrics, estimator, X, y, sample_weight)
        before = measure_estimator(metrics, unedited, X, y, sample_weight)

    captions = counted_captions(samples)
    n_words = _count_changes(steps[: steps.index(editors[-1]) + 1], captions)

    def value(effect: str | None, metric: str) -> float:
        if effect == "ace":
            return ace_score(before[metric], after[metric], n_words)
        if effect == "normalized_ace":
            return normalized_ace_score(before[metric], after[metric], n_words, len(captions))
        return after[metric]

    return {name: value(*parts) for name, parts in wanted.items()}


def counted_captions(samples: Samples) -> list[Any]:
    """Return the captions that the metrics see: in retrieval, equal ones count once."""
    if samples.layout != "retrieval":
        return samples.texts
    return [samples.texts[i] for i in np.unique(samples.text_ids, return_index=True)[1]]


def _is_editor(step: Any) -> bool:
    return isinstance(step, TextStep) and hasattr(step, "count_changes")


def _count_changes(steps: list[Any], captions: list[Any]) -> int:
    n_words = 0
    for step in steps:
        if _is_editor(step):
            n_words += int(np.sum(step.count_changes(captions)))
        if isinstance(step, TextStep) and step is not steps[-1]:
            captions = step._transform_texts(captions)
    return n_words
