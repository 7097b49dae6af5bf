"""The ACE of many edits, with simultaneous confidence intervals and the sample size they need."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .._resampling import bootstrap_sums, difference_interval, ratio_interval, unit_values
from .formula import ACE_SCALE, ace_score, normalized_ace_score
from .trials import Effect, Trial

RESOLUTION = 0.05
"""An effect is called small if its interval of normalized ACE has at most this half-width."""


def tabulate_effects(
    trial: Trial,
    effects: Sequence[Effect],
    metric: str,
    confidence_level: float,
    n_resamples: int,
    random_state: Any,
) -> pd.DataFrame:
    """Return a row for each effect, with the numeric columns that ``audit`` documents.

    The intervals hold for all the edits at once, by Bonferroni's correction.
    """
    level = 1 - (1 - confidence_level) / len(effects)
    before = trial.by_unit(trial.before.values[metric])
    sizes = np.bincount(trial.units)
    falls = [before - trial.by_unit(effect.after.values[metric]) for effect in effects]
    words = [trial.by_unit(trial.by_sample(effect.counts)) for effect in effects]
    draws = bootstrap_sums(np.column_stack([before, *falls, *words]), n_resamples, random_state)
    rows = []
    for effect, fall, *drawn in zip(effects, falls, *np.split(draws[1:], 2), strict=True):
        resampled = ratio_interval(drawn[0] * ACE_SCALE, draws[0] * drawn[1], level)
        ace = _ace_columns(effect, metric, fall / sizes.mean(), resampled, level)
        rows.append(ace | _score_drop_columns(trial, effect, level))
    return pd.DataFrame(rows)


def _score_drop_columns(trial: Trial, effect: Effect, level: float) -> dict[str, float]:
    """Return the mean fall of the edited captions' true scores, with its interval."""
    before, after = effect.before.true_scores, effect.after.true_scores
    is_edited = np.isin(np.arange(len(before)), effect.changed)
    is_scored = is_edited & np.isfinite(before) & np.isfinite(after)
    drops = np.subtract(before, after, out=np.zeros(len(before)), where=is_scored)
    sums, counts = (trial.by_unit(trial.by_sample(part)) for part in (drops, is_scored))
    mean = low = high = math.nan
    if is_scored.any():
        mean = drops.sum() / is_scored.sum()
        low, high, _ = difference_interval(unit_values(sums[counts > 0], counts[counts > 0]), level)
    return {"score_drop": mean, "score_drop_low": low, "score_drop_high": high}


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
    margin = (high - low) / 2 * n_captions / ACE_SCALE / RESOLUTION
    if not is_clear and margin > 1:
        # The allowance for unseen falls shrinks as 1 / n, and the sampling error as 1 / sqrt(n).
        unseen = difference_interval(0 * falls, level, limit=1)[1] * scale
        unseen = min(margin, unseen * n_captions / ACE_SCALE / RESOLUTION)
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
