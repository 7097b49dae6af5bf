"""The figures of many edits at once, with their intervals and how much they can tell."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .._resampling import bootstrap_sums, ratio_interval
from .formula import ACE_SCALE, ace_score, normalized_ace_score
from .trials import Effect, Trial

RESOLUTION = 0.05
"""An interval of normalized ACE that holds 0 says something if it is at most twice this wide."""


def tabulate_effects(
    trial: Trial,
    effects: Sequence[Effect],
    metric: str,
    confidence_level: float,
    n_resamples: int,
    random_state: Any,
) -> pd.DataFrame:
    """Return a row for each effect, with the numeric columns that ``audit`` documents.

    A bootstrap draw takes each sample with its value before, its value after and its changed
    words. Draws in which a figure is undefined are left out of its interval.
    """
    parts = [trial.before.values[metric]]
    for effect in effects:
        parts.append(effect.before.values[metric] - effect.after.values[metric])
        parts += map(trial.by_sample, (effect.counts, *_score_drops(effect)))
    draws = bootstrap_sums(np.column_stack(parts), n_resamples, random_state)
    base, rest = draws[0], draws[1:].reshape(len(effects), 4, -1)
    rows = []
    for effect, (falls, words, drops, n_scored) in zip(effects, rest, strict=True):
        signed = ratio_interval(falls * ACE_SCALE, base * words, confidence_level)
        low, high = ratio_interval(drops, n_scored, confidence_level)
        row = _row(effect, metric, *signed, confidence_level)
        rows.append(row | {"score_drop_low": low, "score_drop_high": high})
    return pd.DataFrame(rows)


def _score_drops(effect: Effect) -> tuple[NDArray, NDArray]:
    """Return how far each caption's true score fell, and 1 where it was edited and has one."""
    before, after = effect.before.true_scores, effect.after.true_scores
    is_edited = np.isin(np.arange(len(before)), effect.changed)
    is_scored = is_edited & np.isfinite(before) & np.isfinite(after)
    drops = np.subtract(before, after, out=np.zeros(len(before)), where=is_scored)
    return drops, is_scored.astype(float)


def _row(
    effect: Effect, metric: str, low: float, high: float, confidence_level: float
) -> dict[str, Any]:
    """Return an edit's figures, given the interval of its signed ACE."""
    before, after, n_words = effect.figures(metric)
    n_captions = len(effect.counts)
    is_defined = before > 0 and n_words > 0
    ace = ace_score(before, after, n_words) if is_defined else math.nan
    falls = effect.before.values[metric] - effect.after.values[metric]
    # A bootstrap of a handful is too sure of itself: so few may all move one way by chance.
    is_enough = 2 * 0.5 ** np.count_nonzero(falls) <= 1 - confidence_level
    is_clear = bool(is_defined and is_enough and (low > 0 or high < 0))
    needed = math.nan
    if is_defined and not is_clear:
        margin = (high - low) / 2 * n_captions / ACE_SCALE
        # If no sample moved the interval has no width, yet about 3 might have (the rule of three).
        unseen = -math.log(1 - confidence_level) / len(falls) / before * n_captions / n_words
        if (factor := np.fmax((margin / RESOLUTION) ** 2, unseen / RESOLUTION)) > 1:
            needed = _round_up(len(falls) * factor)
    drops, is_scored = _score_drops(effect)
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
        "score_drop": drops.sum() / is_scored.sum() if is_scored.any() else math.nan,
    }


def _round_up(number: float) -> float:
    """Round up to two significant digits, which is all that such an estimate has."""
    unit = 10 ** max(0, math.floor(math.log10(number)) - 1)
    return float(math.ceil(number / unit) * unit)
