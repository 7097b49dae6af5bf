"""From a table of evidence to log odds, as pure functions of named weights.

They run on NumPy's arrays to score, and on torch's tensors to be fitted.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..evidence._api import Columns, Evidence, groups

Weights = Mapping[str, Any]
"""By names such as "presence.peak" for a column of a test. A missing weight is 0."""

_MAX_LOG_ODDS = 15.0
_DOUBT_FLOOR = 0.02


class Maths(NamedTuple):
    """An array library, and its ``add(values, bins, count)``, which sums the values of each bin."""

    xp: Any
    add: Callable[[Any, Any, int], Any]


NUMPY = Maths(np, lambda values, bins, count: np.bincount(bins, values, count))


class Claims(NamedTuple):
    """For each distinct claim, its log odds if its things are there, and whether it was checked."""

    log_odds: Any
    is_checked: Any


def weigh_claims(weights: Weights, evidence: Evidence, maths: Maths = NUMPY) -> Claims:
    """Weigh each check's columns, and follow the claims' logic."""
    xp, logic = maths.xp, evidence.logic
    checks = [
        _linear(weights, test, evidence.checks[test], xp.zeros(size))
        for test, size in evidence.sizes.items()
    ]
    passed = -_softplus(-xp.concatenate(checks).clip(-_MAX_LOG_ODDS, _MAX_LOG_ODDS), xp)
    options = xp.concatenate([passed, xp.zeros(1)])[logic.options].sum(1)
    best = xp.amax(options[logic.claims], 1)
    log_odds = best - xp.log(-xp.expm1(best))
    return Claims(xp.where(logic.denied, -log_odds, log_odds), evidence.is_checked)


def doubts(
    output: str, weights: Weights, evidence: Evidence, claims: Claims, maths: Maths = NUMPY
) -> Any:
    """Return how much each claim of each caption in turn counts against its score or verdict."""
    slope, shift = (
        _by_group(weights, f"{output}.{part}", evidence, maths) for part in ("slope", "shift")
    )
    each = _softplus(-claims.log_odds - shift, maths.xp)
    if output == "score":
        # A claim that is borne out better than the evidence-free guess earns something.
        each = each - _softplus(-_by_group(weights, "prior", evidence, maths) - shift, maths.xp)
    return (maths.xp.exp(slope) * each * claims.is_checked)[evidence.logic.members]


def costs(
    weights: Weights, evidence: Evidence, claims: Claims, maths: Maths = NUMPY
) -> tuple[Any, Any]:
    """Return each caption's doubt, from 0 to 1, and the pair's hubness."""
    xp, total = maths.xp, _total("score", weights, evidence, claims, maths)
    doubt = xp.exp(-_softplus(-_linear(weights, "score", evidence.whole, total), xp))
    return doubt, _linear(weights, "hubness", evidence.whole, xp.zeros(len(total)))


def verdicts(weights: Weights, evidence: Evidence, claims: Claims, maths: Maths = NUMPY) -> Any:
    """Return the log odds that each caption is true."""
    total = _total("verdict", weights, evidence, claims, maths)
    against = total + weights["verdict.log_doubt"] * maths.xp.log(_DOUBT_FLOOR + total)
    return _linear(weights, "verdict", evidence.whole, -against)


def _total(output: str, weights: Weights, evidence: Evidence, claims: Claims, maths: Maths) -> Any:
    """Sum each caption's doubts, and divide by a power of their number."""
    logic, each = evidence.logic, doubts(output, weights, evidence, claims, maths)
    counts = maths.add(1.0 * claims.is_checked[logic.members], logic.owners, logic.captions)
    return (
        maths.add(each, logic.owners, logic.captions) / counts.clip(1) ** weights[f"{output}.power"]
    )


def _linear(weights: Weights, prefix: str, columns: Columns, total: Any) -> Any:
    for name, column in columns.items():
        if (weight := weights.get(f"{prefix}.{name}")) is not None:
            total = total + weight * column
    return total


def _by_group(weights: Weights, prefix: str, evidence: Evidence, maths: Maths) -> Any:
    """Return, for each distinct claim, the weight that all groups share plus that of its own."""
    zero = maths.xp.zeros(1)
    common = zero + weights.get(prefix, 0)
    values = [common + weights.get(f"{prefix}.{group}", 0) for group in groups()]
    return maths.xp.concatenate(values)[evidence.logic.groups]


def _softplus(values: Any, xp: Any) -> Any:
    return xp.logaddexp(values, xp.zeros(1))
