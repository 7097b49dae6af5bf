"""The metrics in scikit-learn's ``(estimator, X, y)`` protocol."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn import get_config
from sklearn.pipeline import make_pipeline
from sklearn.utils.metadata_routing import MetadataRequest

from ..encoders._api import keep_embeddings
from ..samples._api import (
    TextStep,
    as_pair_table,
    compare,
    final_step,
    is_pair_table,
    read_samples,
    steps_of,
    transform_texts,
)
from ._ace import ace_score, normalized_ace_score
from ._measure import Measurement
from ._names import check_names, split_effect
from ._trials import Task


def get_scorer(scoring: str | Sequence[str]) -> _Scorer:
    """Turn metric names into a ``scoring`` argument for scikit-learn.

    Parameters
    ----------
    scoring : str or list of str
        From :func:`get_scorer_names`. Recall and nDCG take any cut-off, as in "t2i_recall@3".
        For a Pipeline that holds an editor, "ace" and "normalized_ace" compare the metric of
        ``score`` without and with the editor; "ace_t2i_mrr" and the like compare another.

    Returns
    -------
    scorer : callable
        ``scorer(estimator, X, y=None, sample_weight=None)``, with one weight for each row of
        ``X``. It returns a float for one name; for a list, a dict computed from one similarity
        array. With metadata routing on, ask for weights with
        ``scorer.set_score_request(sample_weight=True)``.

    Notes
    -----
    Equal images, and equal texts, count once in the retrieval metrics. Under cross-validation
    the test fold is the whole gallery, so those metrics change with the size of the fold.
    So does ACE. Weights enter its two metric values, and not its count of words.

    Examples
    --------
    >>> class SharedWords:
    ...     def similarity(self, X, y):
    ...         return [[len(set(a.split()) & set(b.split())) for b in y] for a in X]
    >>> documents, queries = ["black cat", "white dog"], ["cat", "puppy"]
    >>> get_scorer("t2i_recall@1")(SharedWords(), documents, queries)
    0.5
    >>> get_scorer(["t2i_recall@2", "t2i_mrr"])(SharedWords(), documents, queries)
    {'t2i_recall@2': 1.0, 't2i_mrr': 0.75}
    """
    names = check_names(scoring, effects=True)
    return _Scorer(scoring if isinstance(scoring, str) else names)


class _Scorer:
    """What :func:`get_scorer` returns. It holds only names, so it pickles."""

    def __init__(self, scoring: str | list[str]) -> None:
        self._scoring = scoring
        self._weight_request: bool | str | None = None

    def __call__(
        self, estimator: Any, X: Any, y: Any = None, sample_weight: ArrayLike | None = None
    ) -> Any:
        names = check_names(self._scoring, effects=True)
        if any(split_effect(name)[0] for name in names):
            means = _measure_edits(names, estimator, X, y, sample_weight)
        else:
            scorer, X = final_step(estimator, X)
            samples = read_samples(X, y)
            metrics = [Measurement(name, samples, sample_weight) for name in names]
            similarity = compare(scorer, samples, X, y)
            means = {metric.name: metric.mean(similarity) for metric in metrics}
        return means[self._scoring] if isinstance(self._scoring, str) else means

    def __repr__(self) -> str:
        return f"get_scorer({self._scoring!r})"

    def set_score_request(self, *, sample_weight: bool | str | None) -> _Scorer:
        """Say whether metadata routing should pass weights to this scorer.

        Parameters
        ----------
        sample_weight : bool, str or None
            True to receive them, False to ignore them, a name to receive the metadata of that
            name, or None to raise if any are passed.

        Returns
        -------
        self
        """
        if not get_config()["enable_metadata_routing"]:
            raise RuntimeError(
                "set_score_request needs metadata routing. Turn it on with "
                "sklearn.set_config(enable_metadata_routing=True)."
            )
        self._weight_request = sample_weight
        self.get_metadata_routing()  # This rejects an invalid alias now.
        return self

    def get_metadata_routing(self) -> MetadataRequest:
        """Return the metadata that this scorer asks for."""
        request = MetadataRequest(owner=repr(self))
        request.score.add_request(param="sample_weight", alias=self._weight_request)
        return request

    def _accept_sample_weight(self) -> bool:
        # With routing off, a search calls this on each member of a dict of scorers.
        return True


def _measure_edits(
    names: Sequence[str], estimator: Any, X: Any, y: Any, sample_weight: ArrayLike | None
) -> dict[str, float]:
    """Return each name's value, from one run without the Pipeline's editors and one with them."""
    steps, X = steps_of(estimator), as_pair_table(X)
    if not (editors := [step for step in steps if _is_editor(step)]):
        raise ValueError(
            f"ACE needs a Pipeline that holds an editor, and this {type(estimator).__name__} has "
            "none. Use make_pipeline(ContrastiveEditor(...), scorer), or inspection.audit."
        )
    if not is_pair_table(X) and any(editor.apply_to == "X" for editor in editors):
        raise ValueError(
            "ACE measures edits of the queries, but an editor has apply_to='X' and changes the "
            "corpus. Set apply_to='y'."
        )
    original = read_samples(X, y)
    edited = read_samples(final_step(estimator, X)[1], y)
    scorer, X = final_step(make_pipeline(*(step for step in steps if step not in editors)), X)
    task = Task(scorer, read_samples(X, y))
    metrics = [Measurement(split_effect(name)[1], task.samples, sample_weight) for name in names]
    captions = [edited.texts[i] for i in task.positions]
    counts = _count_changes(steps, editors[-1], [original.texts[i] for i in task.positions])

    effects, values = {}, {}
    with keep_embeddings():
        for direction in dict.fromkeys(metric.direction for metric in metrics):
            trial = task.start([metric.name for metric in metrics if metric.direction == direction])
            effects[direction] = trial.effect(captions, counts)
    for name, metric in zip(names, metrics, strict=True):
        before, after, n_words = effects[metric.direction].figures(metric.name, metric.weights)
        if (form := split_effect(name)[0]) == "normalized_ace":
            values[name] = normalized_ace_score(before, after, n_words, len(captions))
        else:
            values[name] = ace_score(before, after, n_words) if form else after
    return values


def _count_changes(steps: list[Any], last: Any, captions: list[Any]) -> NDArray:
    """Count the words that the editors change in each caption, up to the ``last`` of them.

    Each editor counts in what the steps before it have made of the captions.
    """
    counts = np.zeros(len(captions), int)
    for step in steps[: steps.index(last)]:
        if _is_editor(step):
            counts += step.count_changes(captions)
        if isinstance(step, TextStep):
            captions = transform_texts(step, captions)
    return counts + last.count_changes(captions)


def _is_editor(step: Any) -> bool:
    return isinstance(step, TextStep) and hasattr(step, "count_changes")
