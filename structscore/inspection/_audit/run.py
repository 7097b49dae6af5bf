"""``audit``: every edit in turn, and one row of figures for each."""

from __future__ import annotations

import json
import math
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
from ...metrics import ace_score, normalized_ace_score
from ...metrics._api import (
    ACE_SCALE,
    DEFAULT_METRICS,
    Effect,
    Trial,
    bootstrap_sums,
    check_bootstrap,
    difference_interval,
    get_metric,
    ratio_interval,
    unbounded_interval,
    unit_values,
)
from .arguments import read_task
from .editors import apply_edit, read_edits, typical_change
from .table import DETAILS

# An effect is called small if its interval of normalized ACE has at most this half-width.
_RESOLUTION = 0.05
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
          The interval is NaN unless captions of at least two items or instances were edited.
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
    scoring = scoring or DEFAULT_METRICS[task.samples.layout]

    effects = {}
    with keep_embeddings(), _each_warning_once(), progress(len(editors), "Auditing", "edit") as bar:
        trial = task.start([scoring])
        for code, editor in editors.items():
            effects[code] = trial.effect(*apply_edit(code, editor, task.captions))
            bar.update(1)

    # By Bonferroni's correction, the intervals hold for all the edits at once.
    level = 1 - (1 - confidence_level) / len(effects)
    table = _tabulate(trial, effects, scoring, level, n_resamples, random_state)
    # A user's own edit keeps the name that it was given.
    table["name"] = [
        (isinstance(editor, ContrastiveEditor) and plain_name(editor.code)) or code
        for code, editor in editors.items()
    ]
    changes = [
        typical_change((task.captions[i], effect.captions[i]) for i in effect.changed)
        for effect in effects.values()
    ]
    table["example"] = pd.Series(changes, table.index, dtype=object)
    _warn_of_undefined(table, scoring)
    details = {
        "scoring": scoring,
        "n_captions": len(task.captions),
        "n_samples": len(trial.units),
        "unit": "instances" if task.relevant is None else "queries",
        "lead": trial.margin(),
        "confidence_level": float(confidence_level),
        "examples": {
            code: _unmoved(effect, rows, task.captions, max_examples)
            for code, effect in effects.items()
        },
        # For compare_audits: the metric of each unit, and a digest of what was asked.
        "before": trial.by_unit(trial.before.values[scoring]).tolist(),
        "after": {
            code: (
                joblib.hash(json.dumps([scoring, task.captions, effect.captions])),
                trial.by_unit(effect.after.values[scoring]).tolist(),
                int(effect.counts.sum()),
            )
            for code, effect in effects.items()
        },
    }
    table.attrs[DETAILS] = json.dumps(details)
    return table


def _tabulate(
    trial: Trial,
    effects: dict[str, Effect],
    metric: str,
    level: float,
    n_resamples: int,
    random_state: Any,
) -> pd.DataFrame:
    """Return the numeric columns, with each interval at this confidence level."""
    before = trial.by_unit(trial.before.values[metric])
    falls = [before - trial.by_unit(effect.after.values[metric]) for effect in effects.values()]
    words = [trial.captions_by_unit(effect.counts) for effect in effects.values()]
    draws = bootstrap_sums(np.column_stack([before, *falls, *words]), n_resamples, random_state)
    rows = []
    for effect, fall, *drawn in zip(effects.values(), falls, *np.split(draws[1:], 2), strict=True):
        resampled = ratio_interval(drawn[0] * ACE_SCALE, draws[0] * drawn[1], level)
        ace = _ace_columns(effect, metric, fall / np.bincount(trial.units).mean(), resampled, level)
        rows.append(ace | _score_drop_columns(trial, effect, level))
    return pd.DataFrame(rows, pd.Index(list(effects), name="code"))


def _ace_columns(
    effect: Effect, metric: str, falls: NDArray, resampled: tuple[float, float], level: float
) -> dict[str, Any]:
    """Return an edit's figures, given each unit's fall and the bootstrap interval of signed ACE."""
    before, after, n_words = effect.figures(metric)
    n_captions, n_samples = len(effect.counts), len(effect.before.values[metric])
    is_defined = before > 0 and n_words > 0
    ace = ace_score(before, after, n_words) if is_defined else math.nan
    scale = ACE_SCALE / before / n_words if is_defined else math.nan
    low, high = (scale * end for end in difference_interval(falls, level, limit=1)[:2])
    # That interval takes the divisors of ACE as known. The bootstrap allows for their error, and
    # may widen it, but not across 0, since the divisors have no bearing on the sign.
    low = min(low, resampled[0]) if low * resampled[0] > 0 else low
    high = max(high, resampled[1]) if high * resampled[1] > 0 else high
    is_clear, needed = low > 0 or high < 0, math.nan
    margin = (high - low) / 2 * n_captions / ACE_SCALE / _RESOLUTION
    if not is_clear and margin > 1:
        # The allowance for unseen falls shrinks as 1 / n, and the sampling error as 1 / sqrt(n).
        unseen = difference_interval(0 * falls, level, limit=1)[1] * scale
        unseen = min(margin, unseen * n_captions / ACE_SCALE / _RESOLUTION)
        half = (margin**2 - unseen**2) / 2
        needed = _round_up(n_samples * (half + math.hypot(half, unseen)))
    direction = "none" if math.isclose(before, after) else "down" if after < before else "up"
    return {
        "ace": ace,
        "ace_low": float(np.max([low, -high, 0])),
        "ace_high": float(np.max([high, -low, 0])),
        "normalized_ace": (
            normalized_ace_score(before, after, n_words, n_captions) if is_defined else math.nan
        ),
        "n_words": n_words,
        "before": before,
        "after": after,
        "n_edited": len(effect.changed),
        "n_unmoved": len(effect.unmoved()),
        "direction": direction,
        "signed_ace": -ace if direction == "up" else ace,
        "signed_ace_low": low,
        "signed_ace_high": high,
        "clear": is_clear,
        "queries_needed": needed,
    }


def _round_up(number: float) -> float:
    """Round up to two significant digits, which is all that such an estimate has."""
    unit = 10 ** max(0, math.floor(math.log10(number)) - 1)
    return float(math.ceil(number / unit) * unit)


def _score_drop_columns(trial: Trial, effect: Effect, level: float) -> dict[str, float]:
    """Return the mean fall of the edited captions' true scores, with its interval."""
    before, after = effect.before.true_scores, effect.after.true_scores
    is_edited = np.isin(np.arange(len(before)), effect.changed)
    is_scored = is_edited & np.isfinite(before) & np.isfinite(after)
    drops = np.subtract(before, after, out=np.zeros(len(before)), where=is_scored)
    sums, counts = trial.captions_by_unit(drops), trial.captions_by_unit(is_scored)
    mean = low = high = math.nan
    if is_scored.any():
        mean = drops.sum() / is_scored.sum()
        low, high = unbounded_interval(unit_values(sums[counts > 0], counts[counts > 0]), level)
    return {"score_drop": mean, "score_drop_low": low, "score_drop_high": high}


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
    effect: Effect, rows: NDArray, captions: list[str], limit: int | None
) -> list[tuple[int, int, int, str, str]]:
    """List the captions whose rank held: the best ranks first, then the most words changed."""
    unmoved, ranks, counts = effect.unmoved(), effect.before.ranks, effect.counts
    chosen = unmoved[np.lexsort((-counts[unmoved], ranks[unmoved]))][:limit]
    return [
        (int(rows[i]), int(ranks[i]), int(counts[i]), captions[i], effect.captions[i])
        for i in chosen
    ]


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
