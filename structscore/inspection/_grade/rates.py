"""The share of false captions, estimated from a verifier that errs.

Counting the flagged captions measures the verifier as much as the system. Instead, each caption's
log odds are taken as a likelihood ratio, and the share is the one under which they are likeliest.
With labels, the ratios are shifted until they predict as many false captions as the labelled rows
have, and then predict the other rows. That is prediction-powered inference, with the correction
made on the logistic scale.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from importlib import resources
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit
from sklearn.utils import check_random_state

from ...metrics._api import bootstrap_sums
from ...samples._api import steps_of
from ...scoring import CaptionVerifier

ENOUGH_LABELS = 30

# Log odds are counted in these bins, so that a draw is solved as fast for any number of rows.
_BINS = np.linspace(-8, 8, 81)


class Calibration(NamedTuple):
    """``slope * log_odds + shift`` is the log likelihood ratio of true to false.

    ``spread`` is the standard deviation of the shift, from one body of captions to another.
    """

    slope: float
    shift: float
    spread: float


# A verifier whose errors were never measured may expect anything from 12% to 88% of true captions.
UNMEASURED = Calibration(slope=1.0, shift=0.0, spread=1.0)


def calibration_of(verifier: Any) -> Calibration:
    """Return what ``benchmarks/fit_grade.py`` measured, if this verifier is as it was there."""
    *before, verifier = steps_of(verifier)
    is_fitted = any(name.endswith("_") for name in vars(verifier))
    if type(verifier) is not CaptionVerifier or is_fitted:
        return UNMEASURED
    text = resources.files(__package__).joinpath("error_rates.json").read_text(encoding="utf-8")
    measured = json.loads(text).get(describe(verifier))
    has_own_steps = any(repr(step) != "Segmenter()" for step in before)
    return UNMEASURED if measured is None or has_own_steps else Calibration(**measured)


def describe(verifier: CaptionVerifier) -> str:
    """Name the sources of a verifier's evidence."""
    parameters = verifier.get_params(deep=False)
    sources = (parameters.get(name) for name in ("encoder", "regions", "detector", "judge"))
    return ", ".join(str(getattr(source, "name_or_folder", source)) for source in sources)


def false_rate(
    rows: pd.DataFrame, calibration: Calibration, n_resamples: int, random_state: Any
) -> tuple[float, float, float]:
    """Return the share of one system's captions that are false, and its 95% interval.

    ``rows`` has the columns ``unit``, ``log_odds`` and ``is_true``, which is 1, 0 or NaN.
    """
    ratios = calibration.slope * rows["log_odds"].to_numpy() + calibration.shift
    bins = np.searchsorted((_BINS[1:] + _BINS[:-1]) / 2, ratios)
    cells = rows["is_true"].fillna(2).to_numpy(int) * len(_BINS) + bins
    units = pd.factorize(rows["unit"])[0]
    counts = sparse.csr_array(
        (np.ones(len(rows)), (units, cells)), shape=(units.max() + 1, 3 * len(_BINS))
    )
    # The first column is the sample itself, and the others are its bootstrap draws.
    draws = np.c_[counts.sum(axis=0), bootstrap_sums(counts, n_resamples, random_state)]
    false, true, unknown = draws.reshape(3, len(_BINS), -1)
    generator, is_draw = check_random_state(random_state), np.arange(draws.shape[1]) > 0
    evidence = _BINS[:, None]
    if rows["is_true"].count() >= ENOUGH_LABELS:
        # Jeffreys' prior keeps the interval open when all the labels are alike.
        extra = generator.gamma(0.5, size=(2, len(is_draw))) * is_draw
        labelled = false + true
        share = (false.sum(0) + extra[0]) / (labelled.sum(0) + extra.sum(0))
        chances = _solve(evidence, lambda q, prior: share * labelled.sum(0) - (labelled * q).sum(0))
    else:
        evidence = evidence + generator.normal(0, calibration.spread, len(is_draw)) * is_draw
        everyone = false + true + unknown
        chances = _solve(evidence, lambda q, prior: (everyone * (q - prior)).sum(0))
    rates = (false.sum(0) + (unknown * chances).sum(0)) / draws.sum(0)
    low, high = np.quantile(rates[1:], [0.025, 0.975]) if units.max() else (0, 1)
    rate, low, high = np.round([rates[0], min(low, rates[0]), max(high, rates[0])], 4).tolist()
    return rate, low, high


def _solve(evidence: np.ndarray, lack: Callable[[np.ndarray, Any], np.ndarray]) -> np.ndarray:
    """Return each bin's chance of being false, at the prior where ``lack`` turns negative."""
    offset: Any = np.zeros(1)
    for step in 10 * 0.5 ** np.arange(16):
        offset = offset + step * np.sign(lack(expit(offset - evidence), expit(offset)))
    return expit(offset - evidence)
