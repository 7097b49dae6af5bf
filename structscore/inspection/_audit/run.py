"""``audit``: every edit in turn, and one row of figures for each."""

from __future__ import annotations

import json
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import joblib
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.exceptions import UndefinedMetricWarning

from ..._progress import progress
from ..._validation import check_number
from ...edits import ContrastiveEditor
from ...edits._api import plain_name
from ...encoders._api import keep_embeddings
from ...metrics._api import (
    Effect,
    check_bootstrap,
    default_metric,
    get_metric,
    start_trial,
    tabulate_effects,
)
from .arguments import read_task
from .editors import apply_edit, read_edits, typical_change
from .table import DETAILS

# Warnings that begin with so many equal characters, digits aside, are of one kind.
_WARNING_PREFIX = 24


def audit(
    estimator: Any,
    X: Any,
    y: Any = None,
    edits: Any = None,
    *,
    scoring: str | None = None,
    distractors: Any = None,
    relevant: Any = None,
    max_examples: int | None = 100,
    confidence_level: float = 0.95,
    n_resamples: int = 2000,
    random_state: int | np.random.RandomState | None = 0,
) -> pd.DataFrame:
    """Measure how much a retrieval model depends on each kind of word.

    Each edit changes the captions in ``y``, and never ``X``. Its average contrastive effect
    (ACE) says how far the metric moved for each changed word. A low ACE alone does not show that
    the model ignores those words, since a rank also holds when no rival differs in them. Read it
    with ``score_drop``, which needs no rival.

    Parameters
    ----------
    estimator : scorer, Pipeline that ends in one, fitted search, or function
        It is not fitted here. ``function(documents, queries)`` gets all the distinct items of
        ``X`` and some of the captions, and returns scores of shape (documents, queries),
        higher for a better match. A query's scores must not depend on the other queries.
    X, y : sequences
        Images or documents, and captions or queries, in any layout that ``score`` takes. A
        query has several relevant documents if its row of ``X`` is a list of them, or if it
        stands on several rows.
    edits : list or dict, default=None
        Each is a code such as "ADJ-A", an editor, or a function from one caption to its edited
        text. A dict gives the rows their names. An editor that is not fitted is cloned and
        fitted on the captions. By default, all of ``structscore.edits.CODES``.
    scoring : str, default=None
        From ``get_scorer_names``; "i2t_recall@1" audits image-to-text retrieval. By default,
        the metric that ``score`` reports.
    distractors : sequence, default=None
        More images or documents to search, which answer no query.
    relevant : array or sparse matrix of bool, of shape (rows of X, captions), default=None
        The true pairs, in place of the pairing by row. ``X`` and ``y`` may then differ in length.
    max_examples : int or None, default=100
        How many captions whose rank did not move to keep for each edit, for
        :func:`unmoved_captions` and :func:`audit_report`. None keeps all.
    confidence_level : float, default=0.95
        The chance that the intervals of all the edits cover the truth together. The more edits
        there are, the wider each interval is.
    n_resamples : int, default=2000
        Bootstrap draws of the queries or the instances. Those of one item are drawn together, and
        the candidates stay fixed.
    random_state : int, RandomState or None, default=0
        Seeds the draws. A random edit has its own ``random_state``.

    Returns
    -------
    table : DataFrame
        Indexed by ``code``, in the order of `edits`, with the columns:

        - ``ace``: ``|before - after| / before / n_words * 100_000``. It is NaN, with one
          warning for the table, if ``before`` or ``n_words`` is 0.
        - ``ace_low``, ``ace_high``: its confidence interval.
        - ``normalized_ace``: the form that does not shrink with the size of the set.
        - ``n_words``: the words that changed. In retrieval, equal captions count once.
        - ``before``, ``after``: the metric without and with the edit.
        - ``n_edited``: the captions that changed.
        - ``n_unmoved``: those of them whose rank stayed the same.
        - ``direction``: "down", "up" or "none", as the metric moved.
        - ``signed_ace``, ``signed_ace_low``, ``signed_ace_high``: ACE and its interval, negative
          where the metric rose.
        - ``clear``: whether that interval excludes 0.
        - ``queries_needed``: where the effect is not clear and its interval is too wide to call
          it small, about how many queries or instances it would take. Otherwise NaN.
        - ``score_drop``, ``score_drop_low``, ``score_drop_high``: how far the score of an edited
          caption with its true item fell, on average and in the scorer's units, with its interval.
        - ``name``, ``example``: the edit in plain words, and a common change that it made.

    Examples
    --------
    >>> def shared_words(documents, queries):
    ...     return [[len(set(d.split()) & set(q.split())) for q in queries] for d in documents]
    >>> texts = ["black cat", "white cat", "black dog", "small bird"]
    >>> edits = {"no first word": lambda caption: caption.split(maxsplit=1)[1]}
    >>> audit(shared_words, texts, texts, edits)[["ace", "n_words", "before", "after"]]
                       ace  n_words  before  after
    code
    no first word  12500.0        4     1.0    0.5
    """
    check_bootstrap(confidence_level, n_resamples, random_state)
    if max_examples is not None:
        check_number("max_examples", max_examples, 0, integer=True)
    if scoring is not None and get_metric(scoring).direction == "i2t" and distractors is not None:
        raise ValueError(
            f"distractors join X, but {scoring!r} searches the captions in y. Drop distractors, "
            "or use a metric that starts with 't2i_'."
        )
    editors = read_edits(edits)
    task, rows = read_task(estimator, X, y, distractors, relevant)
    scoring = scoring or default_metric(task.samples.layout)

    effects, changes, unmoved, paired = [], [], {}, {}
    with keep_embeddings(), _each_warning_once(), progress(len(editors), "Auditing", "edit") as bar:
        trial = start_trial(task, [scoring])
        for code, editor in editors.items():
            captions, counts = apply_edit(code, editor, task.captions)
            effect = trial.effect(captions, counts)
            effects.append(effect)
            changes.append(typical_change((task.captions[i], captions[i]) for i in effect.changed))
            unmoved[code] = _unmoved(effect, rows, task.captions, captions, max_examples)
            after = trial.by_unit(effect.after.values[scoring]).tolist()
            digest = joblib.hash(json.dumps([scoring, task.captions, captions]))
            paired[code] = digest, after, int(counts.sum())
            bar.update(1)

    table = tabulate_effects(trial, effects, scoring, confidence_level, n_resamples, random_state)
    table.index = pd.Index(list(editors), name="code")
    # A user's own edit keeps the name that it was given.
    table["name"] = [
        (isinstance(editor, ContrastiveEditor) and plain_name(editor.code)) or code
        for code, editor in editors.items()
    ]
    table["example"] = pd.Series(changes, table.index, dtype=object)
    _warn_of_undefined(table, scoring)
    true_scores = trial.before.true_scores[np.isfinite(trial.before.true_scores)]
    details = {
        "scoring": scoring,
        "n_captions": len(task.captions),
        "n_samples": len(trial.before.values[scoring]),
        "unit": "instances" if task.relevant is None else "queries",
        "lead": true_scores.mean() - trial.false_score if true_scores.size else None,
        "confidence_level": float(confidence_level),
        "examples": unmoved,
        # For compare_audits: the metric of each unit, and a digest of what was asked.
        "before": trial.by_unit(trial.before.values[scoring]).tolist(),
        "after": paired,
    }
    table.attrs[DETAILS] = json.dumps(details)
    return table


@contextmanager
def _each_warning_once() -> Iterator[None]:
    """Pass on the first warning of each kind, where a scorer would repeat it for every edit."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        yield
    firsts: dict[Any, warnings.WarningMessage] = {}
    for warning in caught:
        start = re.sub(r"\d", "", str(warning.message))[:_WARNING_PREFIX]
        firsts.setdefault((warning.filename, warning.lineno, start), warning)
    for warning in firsts.values():
        warnings.warn_explicit(warning.message, warning.category, warning.filename, warning.lineno)


def _unmoved(
    effect: Effect, rows: NDArray, captions: list[str], edited: list[str], limit: int | None
) -> list[tuple[int, int, int, str, str]]:
    """List the captions whose rank held: the best ranks first, then the most words changed."""
    unmoved, ranks, counts = effect.unmoved(), effect.before.ranks, effect.counts
    chosen = unmoved[np.lexsort((-counts[unmoved], ranks[unmoved]))][:limit]
    return [(int(rows[i]), int(ranks[i]), int(counts[i]), captions[i], edited[i]) for i in chosen]


def _warn_of_undefined(table: pd.DataFrame, scoring: str) -> None:
    if (table["before"] == 0).all():
        cause = f"every edit: {scoring} is 0 before any edit. Try a more lenient metric."
    elif idle := list(table.index[table["n_words"] == 0]):
        cause = f"{', '.join(idle)}: no word changed in these captions."
    else:
        return
    warnings.warn(
        f"ACE is undefined, and is NaN, for {cause}", UndefinedMetricWarning, stacklevel=3
    )
