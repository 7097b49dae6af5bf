"""The second step of training a head: its named weights, on whole captions."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import chain, product
from typing import Any

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor
from torch.nn.functional import softplus
from torch.nn.utils.rnn import pad_sequence

from ..._parallel import batched
from ..._progress import progress
from ...encoders._api import default_settings
from ...evidence._api import (
    GROUPS,
    Captions,
    ParsedCaption,
    claims_in,
    encode_captions,
    group_of,
    parse_captions,
)
from ...heads._api import Head, HeadModule
from ...text._api import SceneGraph, Sentence
from .._comparison import SegmentComparison
from .data import TrainingSet

_CLAIM_PRIOR = math.log(3)  # Most claims of real captions are true.
_GROUP_PULL = 20  # A group's own slope and shift stay near those that all groups share.
_SHARPNESS, _MOST_SHARPNESS = 5.0, 5.7  # Logs of the factor from scores to logits.
_TRUE_CAPTIONS = 1.7  # For each false one.
_NEVER_NEGATIVE = re.compile(r"crop_gain|verdict\.confidence|\w+\.(\w*exchange|\w+_offset|network)")
# These are set after the fit, or no training pair tells them apart from chance.
_CONSTANT = re.compile(
    r"hubness\.(temperature|bias)|claim_prior|verdict\.allowance|rests_on\.higher|role\.order"
    r"|(foreign_attribute|repetition)\.\w+"
)

Outputs = dict[str, Tensor]
"""Some fields of the head's output for all the batches, each as one flat tensor."""
_FIELDS = ("score", "caption_logit", "claim_logits", "cosine", "doubt")

PlacedClaim = tuple[int, int]
"""A claim's position in the flat ``claim_logits``, and the position of its group in ``GROUPS``."""


def fit_head(
    comparison: SegmentComparison,
    training_set: TrainingSet,
    importance: Mapping[str, float],
    pull: float,
    steps: int = 150,
) -> Head:
    """Return the comparison's head with its named weights fitted to a training set.

    ``importance`` weighs a loss by "rank: " or "verdict: " and its task, by "rank" or "verdict"
    alone, or by "claims". ``pull`` weighs each weight's squared distance from its present value.
    """
    settings = comparison.settings._replace(aggregation="mean")
    by_group = product(("score", "verdict"), ("slope", "shift"), GROUPS)
    start = dict.fromkeys(map(".".join, by_group), 0.0) | comparison.head.weights
    # Claims and hubness are read even if the scorer's own foil_weight is 0.
    comparison = replace(
        comparison,
        head=replace(comparison.head, weights=start),
        settings=settings._replace(foil_weight=1),
        calibration=None,
    )

    def outputs() -> Outputs:
        each = [comparison.module.combine(evidence, batch, settings) for evidence, batch in batches]
        return {
            field: torch.cat([getattr(output, field).flatten() for output in each]).float().cpu()
            for field in _FIELDS
        }

    captions = _embed(comparison, training_set)
    with default_settings():
        batches, places, claim_places = _read(comparison, training_set, captions)
        claims = _label_claims(training_set, captions, claim_places, outputs()["claim_logits"])
        losses = Losses(training_set, places, *claims, importance)
        fit_weights(comparison.module, outputs, losses, pull, steps)
        fitted = {field: values.numpy() for field, values in outputs().items()}

    head = Head.of(comparison.module, comparison.head.reference)
    # The module of a head without a reference has left these out.
    weights = {name: w for name, w in start.items() if name.startswith("hubness.")} | head.weights
    true = {pair for rows in training_set.labels.values() for pair, is_true in rows if is_true}
    weights["verdict.allowance"] = round(
        allowance(fitted["caption_logit"][places[sorted(true)]]), 4
    )
    if head.reference:
        # Rankings leave the level of the scores open, and it should stay that of the cosine.
        gains = fitted["score"] + settings.foil_weight * fitted["doubt"] - fitted["cosine"]
        mean_gain = float(gains[places[training_set.true_pairs]].mean())
        weights["hubness.bias"] = round(weights["hubness.bias"] + mean_gain, 4)
        weights["claim_prior"] = round(_CLAIM_PRIOR, 4)
    return replace(head, weights=weights)


def _embed(comparison: SegmentComparison, training_set: TrainingSet) -> Captions:
    """Return the caption of each pair."""
    texts = list(dict.fromkeys(text for _, text, _ in training_set.pairs))
    parsed = dict(zip(texts, parse_captions(texts, comparison.regions.is_grid, True), strict=True))

    def as_whole(caption: ParsedCaption) -> ParsedCaption:
        return caption._replace(
            claims=claims_in(SceneGraph(), "", caption.affirmed),
            sentences=[Sentence((0, 0), caption.affirmed)],
            phrases=[((caption.affirmed, 1.0),)],
        )

    each = [
        as_whole(parsed[text]) if whole else parsed[text] for _, text, whole in training_set.pairs
    ]
    return Captions.embed(comparison.embeddings, comparison.reference, each)


def _read(
    comparison: SegmentComparison, training_set: TrainingSet, captions: Captions
) -> tuple[list[Any], np.ndarray, np.ndarray]:
    """Return batches of evidence, and the flat positions of each pair and of its first claim."""
    pairs_of: dict[str, list[int]] = defaultdict(list)
    for index, (picture, _, _) in enumerate(training_set.pairs):
        pairs_of[picture.key].append(index)

    # Images with like captions share a batch, which saves padding.
    def size(pairs: list[int]) -> tuple[int, int]:
        return max(len(captions.each[pair].claims) for pair in pairs) // 16, len(pairs)

    by_image, batches = sorted(pairs_of.values(), key=size), []
    views = comparison.regions.each([training_set.pairs[pairs[0]][0] for pairs in by_image])
    places, claim_places = np.zeros((2, len(training_set.pairs)), dtype=int)
    first_pair = first_claim = 0
    for some in batched(by_image, 32):
        tables = [comparison.tables(captions.take(pairs)) for pairs in some]
        images = comparison.encode_images([next(views)[1] for _ in some], tables)
        batch = encode_captions(tables, comparison.embeddings.device)
        evidence = comparison.module.read(images, batch, comparison.settings)
        batches.append((evidence, batch._replace(phrases=None, terms=None, rivals=None)))
        _, columns, width = batch.caption_claims.shape
        for row, pairs in enumerate(some):
            cells = row * columns + np.arange(len(pairs))
            places[pairs], claim_places[pairs] = first_pair + cells, first_claim + cells * width
        first_pair += len(some) * columns
        first_claim += len(some) * columns * width
    return batches, places, claim_places


def _label_claims(
    training_set: TrainingSet, captions: Captions, places: np.ndarray, logits: Tensor
) -> tuple[list[PlacedClaim], list[list[PlacedClaim]]]:
    """Return the claims that are true, and bags of claims of which at least one is false."""
    is_checked = (~logits.isnan()).tolist()

    def claims_of(pair: int) -> dict[Any, PlacedClaim]:
        image = training_set.pairs[pair][0].key
        return {
            (image, c.checks, c.alternatives, c.denied): (place, GROUPS.index(group_of(c)))
            for place, c in enumerate(captions.each[pair].claims, places[pair])
            if is_checked[place]
        }

    true = {key: claim for pair, _ in training_set.twins for key, claim in claims_of(pair).items()}
    false = map(claims_of, dict.fromkeys(pair for _, pair in training_set.twins))
    bags = ([claim for key, claim in claims.items() if key not in true] for claims in false)
    return list(true.values()), list(filter(None, bags))


class Losses:
    """The losses of the rankings, the verdicts and the claims. Calling it gives their weighted sum.

    ``places`` holds the position of each of the training set's pairs in the flat outputs.
    """

    def __init__(
        self,
        training_set: TrainingSet,
        places: np.ndarray,
        true_claims: list[PlacedClaim],
        bags: list[list[PlacedClaim]],
        importance: Mapping[str, float],
    ) -> None:
        self._importance, self.rankings = importance, {}
        for task, rows in training_set.rankings.items():
            shares, winners, rivals = zip(*rows, strict=True)
            self.rankings[task] = (
                torch.tensor(shares) / sum(shares),
                torch.tensor(places[list(winners)]),
                pad_sequence([torch.tensor(places[pairs]) for pairs in rivals], True, -1),
            )
        self._labels = {
            task: torch.tensor([(places[pair], int(is_true)) for pair, is_true in rows]).T
            for task, rows in training_set.labels.items()
        }
        # A group of claims counts by the root of its size, and its true ones as much as its false.
        true, true_groups = np.reshape(true_claims, (-1, 2)).astype(int).T
        doubted, false_groups = np.reshape(list(chain(*bags)), (-1, 2)).astype(int).T
        sizes = list(map(len, bags))
        bag_of = np.repeat(np.arange(len(bags)), sizes)
        each = 1 / np.array(sizes)[bag_of] ** 3  # A small bag says most about which claim is false.
        false = np.bincount(false_groups, each, len(GROUPS))
        share = np.sqrt(false) / max(np.sqrt(false).sum(), 1)
        true_weights = (share / np.bincount(true_groups, minlength=len(share)).clip(1))[true_groups]
        bag_weights = np.bincount(bag_of, each * (share / false.clip(1))[false_groups])
        self._claims = [torch.tensor(rows) for rows in (true, doubted, bag_of)]
        self._claim_weights = [torch.tensor(w).float() for w in (true_weights, bag_weights)]

    def __call__(self, outputs: Outputs, sharpness: Tensor) -> Any:
        """``sharpness`` is the log of each ranking task's factor from scores to logits."""
        return sum(
            self._importance.get(name, self._importance.get(name.partition(":")[0], 1)) * loss
            for name, loss in self._by_name(outputs, sharpness)
        )

    def _by_name(self, outputs: Outputs, sharpness: Tensor) -> Iterator[tuple[str, Tensor]]:
        scores, claims = outputs["score"], outputs["claim_logits"]
        padded = torch.cat([scores, scores.new_tensor([-10.0])])
        for (task, (shares, winners, rivals)), log in zip(
            self.rankings.items(), sharpness, strict=True
        ):
            each = softplus(((padded[rivals] - scores[winners, None]) * log.exp()).logsumexp(1))
            # Where only the first place counts, bound the loss, to approximate recall@1.
            is_single = bool(shares.max() == shares.min())
            yield f"rank: {task}", shares @ (2 * torch.tanh(each / 2) if is_single else each)
        for task, (pairs, is_true) in self._labels.items():
            each = softplus((1 - 2 * is_true) * outputs["caption_logit"][pairs])
            yield f"verdict: {task}", (each * (1 + (_TRUE_CAPTIONS - 1) * is_true)).mean()
        (true, doubted, bag_of), (true_weights, bag_weights) = self._claims, self._claim_weights
        all_hold = torch.zeros_like(bag_weights).index_add(0, bag_of, -softplus(-claims[doubted]))
        some_fail = torch.log(-torch.expm1(all_hold.clamp(max=-1e-6)))
        yield "claims", true_weights @ softplus(-claims[true]) - bag_weights @ some_fail


@torch.enable_grad()
def fit_weights(
    module: HeadModule, outputs: Callable[[], Outputs], losses: Losses, pull: float, steps: int
) -> None:
    """Minimise the losses with L-BFGS-B, over the named weights and each ranking's sharpness."""
    names, tasks = list(module.names), len(losses.rankings)
    start = np.r_[module.weights.detach().cpu().numpy().astype(float), [_SHARPNESS] * tasks]
    pulls = pull * np.r_[[_GROUP_PULL if name.count(".") > 1 else 1 for name in names], [0] * tasks]
    scales = np.r_[_scales(outputs(), module.weights), [1] * tasks]
    bounds = [*map(_bounds, names, start), *[(-np.inf, _MOST_SHARPNESS)] * tasks]

    def loss(scaled_moves: np.ndarray) -> tuple[float, np.ndarray]:
        moves = scaled_moves / scales
        values = torch.tensor(start + moves).float()
        module.weights.data.copy_(values[: len(names)])
        sharpness = values[len(names) :].requires_grad_()
        total = losses(outputs(), sharpness)
        gradients = torch.autograd.grad(total, [module.weights, sharpness])
        gradient = torch.cat([g.cpu() for g in gradients]).double().numpy() + 2 * pulls * moves
        bar.update()
        return total.item() + pulls @ moves**2, gradient / scales

    limits = (np.array(bounds) - start[:, None]) * scales[:, None]
    with progress(steps, "Fitting", "step") as bar:
        options = {"maxfun": steps, "maxcor": 60}
        result = minimize(loss, 0 * start, jac=True, bounds=limits, options=options)
    module.weights.data.copy_(torch.tensor(start + result.x / scales)[: len(names)])


def _bounds(name: str, value: float) -> tuple[float, float]:
    """Return the lowest and the highest value of a named weight, given its present one."""
    if _CONSTANT.fullmatch(name):
        return value, value
    if name.endswith(".power"):
        return 0, 1
    return 0 if _NEVER_NEGATIVE.fullmatch(name) else -np.inf, np.inf


def _scales(outputs: Outputs, weights: Tensor) -> np.ndarray:
    """Estimate how far each weight moves the outputs, so that a step means as much for each."""
    generator, squares = torch.Generator().manual_seed(0), []
    scores, logits = outputs["score"], [outputs["caption_logit"], outputs["claim_logits"]]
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
        -np.quantile(each, rejected) / math.log(n) for each, n in zip(joined, (3, 6), strict=True)
    ]
    return float(max(*needed, 1.0))
