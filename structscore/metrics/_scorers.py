"""The metrics in scikit-learn's ``(estimator, X, y)`` protocol."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.utils.metadata_routing import MetadataRequest

from ..samples._api import compare, final_step, read_samples
from ._ace.pipeline import measure_effects
from ._measure import check_measurable, measure
from ._names import check_names, split_effect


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
            means = measure_effects(names, estimator, X, y, sample_weight)
        else:
            scorer, X = final_step(estimator, X)
            samples = read_samples(X, y)
            for name in names:
                check_measurable(name, samples, sample_weight)
            similarity = compare(scorer, samples, X, y)
            means = {name: measure(name, samples, similarity, sample_weight) for name in names}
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
