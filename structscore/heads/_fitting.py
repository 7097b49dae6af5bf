"""Fitting a head's weights to lessons: ranks, verdicts and claims, in one loss."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import torch
from scipy.optimize import minimize
from torch.nn.functional import softplus

from ..evidence._api import Evidence, Logic, groups
from ._formula import Maths, Weights, costs, verdicts, weigh_claims
from ._lessons import Lessons

TORCH = Maths(torch, lambda values, bins, count: values.new_zeros(count).index_add(0, bins, values))

_SHARPNESS = 5.0  # The log of the factor from scores to logits, before each job learns its own.
_MOST_SHARPNESS = 5.7
_TRUE_CAPTIONS = 1.7  # For each false one.
_TRUE_CLAIMS = 2.0  # For each false one, but in these groups:
_EVEN = ("presence", "absence", "caption")
_NEVER_NEGATIVE = re.compile(r"lead|verdict\.log_doubt|(?!score)\w+\.(\w*exchange|judge(_lead)?)")
# The columns of a whole caption that its score may use. Its verdict uses all.
_WHOLE_COLUMNS = {
    "score": ("bias", "judged", "judge"),
    "hubness": ("bias", "image_centre", "image_hubness", "caption_hubness"),
}


class Objective:
    """The loss of some weights, for each job.

    Parameters
    ----------
    importance : mapping
        The weight of a job in the loss, by "rank: " or "verdict: " and its name, or by
        "rank" or "verdict" alone, or by "claims". The default is 1.
    foil_weight : float
        The scorer's.
    """

    def __init__(
        self,
        lessons: Lessons,
        evidence: Evidence,
        importance: Mapping[str, float],
        foil_weight: float,
    ) -> None:
        self.importance, self.foil_weight = importance, foil_weight
        self.evidence: Any = evidence._replace(
            checks={test: _tensors(columns) for test, columns in evidence.checks.items()},
            whole=_tensors(evidence.whole),
            logic=Logic._make(
                [*map(torch.as_tensor, evidence.logic[:-1]), evidence.logic.captions]
            ),
            is_checked=torch.as_tensor(evidence.is_checked),
        )
        self.contests = {}
        for job, rows in lessons.contests.items():
            shares, winners, rivals = zip(*rows, strict=True)
            padded = torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, rivals)), True, -1)
            self.contests[job] = torch.tensor(shares) / sum(shares), torch.tensor(winners), padded
        self.labels = {job: torch.tensor(rows).T for job, rows in lessons.labels.items()}
        self.true, self.false = _claim_labels(lessons, evidence)

    def outputs(self, weights: Weights) -> tuple[Any, Any, Any, Any]:
        """Return the claims' log odds, and the pairs' scores, hubness and verdicts."""
        evidence = self.evidence
        claims = weigh_claims(weights, evidence, TORCH)
        doubt, hubness = costs(weights, evidence, claims, TORCH)
        match = evidence.whole["match"] + (weights["lead"] - 1) * evidence.whole["segments"]
        scores = match - self.foil_weight * (doubt + hubness)
        return claims.log_odds, scores, hubness, verdicts(weights, evidence, claims, TORCH)

    def losses(self, weights: Weights) -> Iterator[tuple[str, Any]]:
        """Yield the name and the loss of each job."""
        claims, scores, hubness, log_odds = self.outputs(weights)
        # Ranks leave the level of the scores open, and it should stay that of the cosine.
        yield "level", hubness.mean() ** 2
        padded = torch.cat([scores, scores.new_tensor([-10.0])])
        for job, (shares, winners, rivals) in self.contests.items():
            ahead = (padded[rivals] - scores[winners, None]) * weights[f"sharpness.{job}"].exp()
            each = softplus(ahead.logsumexp(1))
            # Where only the first place counts, a hopeless case is no worse than a lost one.
            is_single = bool(shares.max() == shares.min())
            yield f"rank: {job}", shares @ (2 * torch.tanh(each / 2) if is_single else each)
        for job, (pairs, is_true) in self.labels.items():
            each = softplus((1 - 2 * is_true) * log_odds[pairs])
            yield f"verdict: {job}", (each * (1 + (_TRUE_CAPTIONS - 1) * is_true)).mean()
        (held, shares), (doubted, bags, sizes) = self.true, self.false
        all_hold = TORCH.add(-softplus(-claims[doubted]), bags, len(sizes)).clamp(max=-1e-6)
        yield "claims", shares @ softplus(-claims[held]) - sizes @ torch.log(-torch.expm1(all_hold))

    def __call__(self, weights: Weights) -> Any:
        def importance(job: str) -> float:
            return self.importance.get(job, self.importance.get(job.partition(":")[0], 1))

        return sum(importance(job) * loss for job, loss in self.losses(weights))


def fit_weights(
    objective: Objective,
    start: Mapping[str, float],
    pull: Callable[[str], float],
    steps: int = 150,
) -> dict[str, float]:
    """Minimise the objective. Each weight is pulled towards its start, or held by infinity.

    A column of the evidence that has no weight yet starts at 0.
    """
    weights = dict.fromkeys(_names(objective.evidence), 0.0) | dict(start)
    begun = {f"sharpness.{job}": _SHARPNESS for job in objective.contests}
    begun |= {
        name: value
        for name, value in weights.items()
        if pull(name) < np.inf and not name.startswith("prior.")
    }
    first, scales = torch.tensor(list(begun.values())), _scales(objective.evidence, begun)
    pulls = torch.tensor([0.0 if n.startswith("sharpness.") else float(pull(n)) for n in begun])

    def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        moves = torch.tensor(values, dtype=torch.float32, requires_grad=True)
        free = dict(zip(begun, (first + moves / scales).unbind(), strict=True))
        total = objective(weights | free) + pulls @ moves.square()
        total.backward()
        assert moves.grad is not None
        return total.item(), moves.grad.double().numpy()

    def bounds(name: str, value: float, scale: float) -> tuple[float | None, float | None]:
        if name.startswith("sharpness."):
            return None, _MOST_SHARPNESS - value
        if name.endswith(".power"):
            return -value, 1 - value
        return (-value * scale if _NEVER_NEGATIVE.fullmatch(name) else None), None

    with torch.enable_grad():
        limits = list(map(bounds, begun, begun.values(), scales.tolist()))
        options = {"maxiter": steps, "maxcor": 40}
        result = minimize(loss, np.zeros(len(begun)), jac=True, bounds=limits, options=options)
    fitted = zip(begun, (first + torch.tensor(result.x) / scales).tolist(), strict=True)
    return weights | {name: round(value, 4) for name, value in fitted if name in weights}


def priors() -> dict[str, float]:
    """Return the log odds that each group's claims are fitted to have, before any evidence."""
    return {f"prior.{g}": 0.0 if g in _EVEN else round(math.log(_TRUE_CLAIMS), 4) for g in groups()}


def _names(evidence: Any) -> Iterator[str]:
    """Yield the names of the weights that this evidence can use."""
    yield from (f"{test}.{name}" for test, columns in evidence.checks.items() for name in columns)
    for group in (groups()[index] for index in evidence.logic.groups.unique().tolist()):
        yield from (
            f"{o}.{part}.{group}" for o in ("score", "verdict") for part in ("slope", "shift")
        )
    for output, names in _WHOLE_COLUMNS.items():
        yield from (f"{output}.{name}" for name in names if name in evidence.whole)
    yield from (f"verdict.{name}" for name in evidence.whole if name not in ("match", "segments"))


def _scales(evidence: Any, weights: Weights) -> torch.Tensor:
    """Return the size of each weight's column, so that a step means as much for every weight."""

    def scale(prefix: str, _: str, name: str) -> float:
        column = evidence.checks.get(prefix, evidence.whole).get(name)
        if column is None or not column.any():
            return 1.0
        return max(1.0, column[column != 0].square().mean().sqrt().item())

    return torch.tensor([scale(*name.partition(".")) for name in weights])


def _claim_labels(lessons: Lessons, evidence: Evidence) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
    """Return the true claims with their shares, and bags of claims of which one is false.

    Every group of claims counts by the root of its size, and has its prior.
    """
    logic, names = evidence.logic, groups()
    made: dict[int, set[int]] = defaultdict(set)
    for claim, pair in zip(logic.members.tolist(), logic.owners.tolist(), strict=True):
        if evidence.is_checked[claim]:
            made[pair].add(claim)
    twins = [twin for rows in lessons.twins.values() for twin in rows]
    true = set().union(*(made[pair] for pair, _ in twins))
    bags = sorted({tuple(sorted(made[pair] - true)) for _, pair in twins} - {()})
    held, doubted = np.array(sorted(true), int), np.array([c for bag in bags for c in bag], int)
    owners = np.repeat(np.arange(len(bags)), list(map(len, bags)))
    each = 1 / np.bincount(owners)[owners]
    false = np.bincount(logic.groups[doubted], each, len(names))
    size = np.sqrt(false) / np.sqrt(false).sum()
    prior = np.exp(list(priors().values()))
    true_sizes = np.bincount(logic.groups[held], minlength=len(names))
    shares = (size * prior / true_sizes.clip(1))[logic.groups[held]]
    sizes = np.bincount(owners, each * (size / false.clip(1))[logic.groups[doubted]])
    return (
        (torch.tensor(held), torch.tensor(shares).float()),
        (torch.tensor(doubted), torch.tensor(owners), torch.tensor(sizes).float()),
    )


def _tensors(columns: Mapping[str, Any]) -> dict[str, Any]:
    return {name: torch.as_tensor(column) for name, column in columns.items()}
