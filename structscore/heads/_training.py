"""The two steps of training: the network on labelled checks, and the named weights on captions."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor
from torch.nn.functional import softplus

from .._progress import progress
from ..evidence._api import CaptionBatch, groups
from ..regions._api import ImageBatch
from ._module import Evidence, HeadModule
from ._settings import ScoreSettings

_SHARPNESS, _MOST_SHARPNESS = 5.0, 5.7  # Logs of the factor from scores to logits.
_TRUE_CAPTIONS = 1.7  # For each false one.
_NEVER_NEGATIVE = re.compile(r"crop_gain|verdict\.confidence|\w+\.(\w*exchange|\w+_offset|network)")
# These are set after the fit, or no training pair tells them apart from chance.
_CONSTANT = re.compile(
    r"hubness\.(temperature|bias)|claim_prior|verdict\.allowance|rests_on\.higher|role\.order"
    r"|(foreign_attribute|repetition)\.\w+"
)


class CheckBatch(NamedTuple):
    """Images with labelled checks. The last three have the shape (images, checks).

    ``noise`` is the chance that a check which is labelled false is true all the same.
    """

    images: ImageBatch
    captions: CaptionBatch
    labels: Tensor
    weights: Tensor
    noise: Tensor


class Targets(NamedTuple):
    """What should hold among the flattened outputs of some batches.

    Attributes
    ----------
    rankings : dict
        For each task, (weight, winner, rivals): a pair that should score above some others.
    labels : dict
        For each task, pairs with whether the caption is true.
    true_claims : list of (claim, group)
    false_claims : list of list of (claim, group)
        Of each list, at least one is false.
    """

    rankings: dict[str, list[tuple[float, int, list[int]]]]
    labels: dict[str, list[tuple[int, bool]]]
    true_claims: list[tuple[int, int]]
    false_claims: list[list[tuple[int, int]]]


@torch.enable_grad()
def train_network(
    module: HeadModule, batches: Iterable[CheckBatch], steps: int, rate: float
) -> None:
    """Minimise the checks' weighted log loss, over the network and the statistics' weights."""
    assert module.network is not None
    parameters = [{"params": module.network.parameters()}, {"params": [module.weights]}]
    optimizer = torch.optim.AdamW(parameters, weight_decay=0.1)
    optimizer.param_groups[1]["weight_decay"] = 0
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, rate, max(steps, 30), pct_start=0.1)
    module.train()
    with progress(steps, "Training", "batch") as bar:
        for images, captions, labels, weights, noise in batches:
            logits = module.check_logits(module.read_checks(images, captions)[0], captions)
            if_false = softplus(logits) - softplus(logits + (noise + 1e-9).log())
            loss = torch.where(labels, softplus(-logits), if_false)
            optimizer.zero_grad()
            ((weights * loss).sum() / weights.sum()).backward()
            torch.nn.utils.clip_grad_norm_(module.parameters(), 1.0)
            optimizer.step()
            schedule.step()
            bar.update()
    module.eval()


@torch.enable_grad()
def fit_weights(
    module: HeadModule,
    batches: Sequence[tuple[Evidence, CaptionBatch]],
    settings: ScoreSettings,
    targets: Targets,
    importance: Mapping[str, float],
    pull: Callable[[str], float],
    steps: int,
) -> None:
    """Minimise the losses of the rankings, the verdicts and the claims, over the named weights.

    ``importance`` weighs a loss by "rank: " or "verdict: " and its task, by "rank" or "verdict"
    alone, or by "claims". Each weight is pulled towards its present value, by name.
    """
    losses, start = _Losses(targets), module.weights.detach().cpu().numpy().astype(float)
    names = [*module.names, "", *(f"sharpness.{task}" for task in targets.rankings)]
    start = np.r_[start, [_SHARPNESS] * len(targets.rankings)]
    pulls = np.array([pull(name) if name in module.names else 0 for name in names])

    def outputs() -> list[Tensor]:
        each = [module.combine(*batch, settings) for batch in batches]
        fields = ("score", "caption_logit", "claim_logits")
        return [
            torch.cat([getattr(o, field).flatten() for o in each]).float().cpu() for field in fields
        ]

    scales = np.r_[_scales(outputs(), module.weights), [1] * len(targets.rankings)]

    def loss(steps: np.ndarray) -> tuple[float, np.ndarray]:
        moves = steps / scales
        values = torch.tensor(start + moves).float()
        module.weights.data.copy_(values[: len(module.weights)])
        sharpness = values[len(module.weights) :].requires_grad_()
        total: Any = sum(
            importance.get(name, importance.get(name.partition(":")[0], 1)) * value
            for name, value in losses(outputs(), sharpness)
        )
        gradients = torch.autograd.grad(total, [module.weights, sharpness])
        gradient = torch.cat([g.cpu() for g in gradients]).double().numpy() + 2 * pulls * moves
        bar.update()
        return total.item() + pulls @ moves**2, gradient / scales

    def bounds(name: str, value: float) -> tuple[float, float]:
        if name.startswith("sharpness."):
            return -np.inf, _MOST_SHARPNESS
        if _CONSTANT.fullmatch(name) or not name:
            return value, value
        if name.endswith(".power"):
            return 0, 1
        return 0 if _NEVER_NEGATIVE.fullmatch(name) else -np.inf, np.inf

    limits = (np.array(list(map(bounds, names, start))) - start[:, None]) * scales[:, None]
    with progress(steps, "Fitting", "step") as bar:
        options = {"maxfun": steps, "maxcor": 60}
        result = minimize(loss, 0 * start, jac=True, bounds=limits, options=options)
    module.weights.data.copy_(torch.tensor(start + result.x / scales)[: len(module.weights)])


def _scales(outputs: list[Tensor], weights: Tensor) -> np.ndarray:
    """Estimate how far each weight moves the outputs, so that a step means as much for each."""
    generator, squares = torch.Generator().manual_seed(0), []
    scores, *logits = outputs
    flat = torch.cat([scores * math.exp(_SHARPNESS) / 3, *logits]).nan_to_num()
    for _ in range(8):
        signs = torch.randn(len(flat), generator=generator) / len(scores) ** 0.5
        squares.append(torch.autograd.grad(signs @ flat, weights, retain_graph=True)[0].square())
    return (torch.stack(squares).mean(0).cpu().numpy() + 0.05) ** 0.5


def allowance(logits: np.ndarray) -> float:
    """Return the allowance with which true captions of several sentences are rejected as seldom.

    ``logits`` are those of true sentences, which are joined at random into threes and sixes.
    """
    rejected, generator = max(float(np.mean(logits < 0)), 0.01), np.random.default_rng(0)
    joined = (-np.log(np.exp(-generator.choice(logits, (10_000, n))).sum(axis=1)) for n in (3, 6))
    needed = [
        -np.quantile(own, rejected) / math.log(n) for own, n in zip(joined, (3, 6), strict=True)
    ]
    return float(max(*needed, 1.0))


class _Losses:
    """The targets as tensors. Calling it yields the name and the value of each loss."""

    def __init__(self, targets: Targets) -> None:
        self.rankings = {}
        for task, rows in targets.rankings.items():
            shares, winners, rivals = zip(*rows, strict=True)
            padded = torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, rivals)), True, -1)
            self.rankings[task] = torch.tensor(shares) / sum(shares), torch.tensor(winners), padded
        self.labels = {task: torch.tensor(rows).T for task, rows in targets.labels.items()}
        # A group of claims counts by the root of its size, and its true ones as much as its false.
        true, true_groups = np.reshape(targets.true_claims, (-1, 2)).astype(int).T
        sizes = list(map(len, targets.false_claims))
        doubted, false_groups = (
            np.reshape([c for bag in targets.false_claims for c in bag], (-1, 2)).astype(int).T
        )
        bags = np.repeat(np.arange(len(sizes)), sizes)
        each = 1 / np.array(sizes)[bags] ** 3  # A small bag says most about which claim is false.
        false = np.bincount(false_groups, each, len(groups()))
        share = np.sqrt(false) / max(np.sqrt(false).sum(), 1)
        true_weights = (share / np.bincount(true_groups, minlength=len(share)).clip(1))[true_groups]
        bag_weights = np.bincount(bags, each * (share / false.clip(1))[false_groups])
        self.claims = [torch.tensor(rows) for rows in (true, doubted, bags)]
        self.claim_weights = [torch.tensor(own).float() for own in (true_weights, bag_weights)]

    def __call__(self, outputs: list[Tensor], sharpness: Tensor) -> Iterator[tuple[str, Any]]:
        scores, verdicts, claims = outputs
        padded = torch.cat([scores, scores.new_tensor([-10.0])])
        for (task, (shares, winners, rivals)), log in zip(
            self.rankings.items(), sharpness, strict=True
        ):
            each = softplus(((padded[rivals] - scores[winners, None]) * log.exp()).logsumexp(1))
            # Where only the first place counts, bound the loss, to approximate recall@1.
            is_single = bool(shares.max() == shares.min())
            yield f"rank: {task}", shares @ (2 * torch.tanh(each / 2) if is_single else each)
        for task, (pairs, is_true) in self.labels.items():
            each = softplus((1 - 2 * is_true) * verdicts[pairs])
            yield f"verdict: {task}", (each * (1 + (_TRUE_CAPTIONS - 1) * is_true)).mean()
        (true, doubted, bags), (true_weights, bag_weights) = self.claims, self.claim_weights
        all_hold = torch.zeros_like(bag_weights).index_add(0, bags, -softplus(-claims[doubted]))
        some_fail = torch.log(-torch.expm1(all_hold.clamp(max=-1e-6)))
        yield "claims", true_weights @ softplus(-claims[true]) - bag_weights @ some_fail
