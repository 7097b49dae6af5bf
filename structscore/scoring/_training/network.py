"""The first step of training a head: its reference vectors, and its network on labelled checks."""

from __future__ import annotations

import math
import random
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import torch
from sklearn.cluster import KMeans
from torch.nn.functional import softplus

from ..._parallel import batched
from ..._progress import progress
from ...encoders._api import default_settings
from ...evidence._api import (
    NOUN_COUNT,
    Captions,
    ParsedCaption,
    Reference,
    Tables,
    checks_in,
    encode_captions,
    parse_captions,
)
from ...heads._api import ClaimNetwork, Head, HeadModule
from ...regions._api import (
    PATCH_RANK,
    View,
    encode_images,
    factorise_patches,
    padded_tensor,
    restore_patches,
)
from ...samples._api import text_of
from ...text._api import Check, Thing
from .._comparison import SegmentComparison
from .data import Example
from .negatives import FalseChecks

# Geometry answers the other types of check, or else the network has no examples of them.
# These are in alphabetical order, which is how a stored network numbers them.
_NETWORK_TYPES = (
    "action", "colour", "count", "material", "one_or_many", "phrase", "presence", "quality", "size"
)  # fmt: skip
_PROTOTYPES, _MOST_MEASURED = 256, 1500
_COMPRESSED_SHARE = 0.3  # Of the images, whose patches the network sees as an index stores them.
_FEWEST_IMAGES = 100  # From fewer, a network learns the images by heart, and so is left as it is.
_CHECKS_EACH, _BATCH = 16, 8
_NOISE = 0.1  # The chance that no caption says what is true, where nothing more is known.
_NOISE_PRIOR = 20  # How many captions that guess is worth.

Labelled = dict[Check, tuple[bool, float]]
"""Checks, each with its label and its noise: the chance that it is true though labelled false."""


def train_head(comparison: SegmentComparison, examples: Sequence[Example], epochs: int) -> Head:
    """Return the comparison's head with these examples' reference and a network trained on them."""
    generator = random.Random(0)
    views = _held_views(comparison, examples, generator)
    reference = _measure(comparison, examples, views)
    head = replace(comparison.head, reference=reference)
    if len(examples) < _FEWEST_IMAGES:
        return head
    texts = list(dict.fromkeys(text for example in examples for text in example.captions))
    parsed = dict(zip(texts, parse_captions(texts, True, True), strict=True))
    true = [_true_checks([parsed[text] for text in example.captions]) for example in examples]
    known = [check for example in examples for check, _ in example.labelled]
    captions = Captions.embed(comparison.embeddings, reference, [], chain(known, *true))
    false = FalseChecks(true, np.stack([view.whole for view in views]), captions)
    noise = _chance_unmentioned(true, examples)
    rows = [row for row, example in enumerate(examples) if true[row] or example.labelled]

    def losses(module: HeadModule) -> Iterator[torch.Tensor]:
        for _ in range(epochs):
            drawn = [_draw(i, e, true[i], false, noise, generator) for i, e in enumerate(examples)]
            counts = Counter((_word_of(c), y) for checks in drawn for c, (y, _) in checks.items())
            for some in batched(generator.sample(rows, len(rows)), _BATCH):
                yield _loss(module, [(views[i], drawn[i]) for i in some], counts, captions)

    with default_settings(), torch.enable_grad(), torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        rate = 5e-4 if head.network else 4e-3
        if not head.network:
            head = _with_new_network(head, len(reference.centre))
        module = head.module(comparison.embeddings.device).train()
        _minimise(module, losses(module), epochs * math.ceil(len(rows) / _BATCH), rate)
    return Head.of(module, reference)


def _with_new_network(head: Head, width: int) -> Head:
    """Give a head an untrained network, whose logit counts in full."""
    network = ClaimNetwork(width, _NETWORK_TYPES).state_dict()
    weights = {f"{name}.bias": 0.0 for name in _NETWORK_TYPES} | head.weights
    weights |= {f"{name}.network": 1.0 for name in _NETWORK_TYPES}
    return replace(head, weights=weights, network={name: t.numpy() for name, t in network.items()})


def _minimise(module: Any, losses: Iterable[torch.Tensor], steps: int, rate: float) -> None:
    """Take one step for each loss, over the network and the statistics' weights."""
    parameters = [
        {"params": module.network.parameters(), "weight_decay": 0.1},
        {"params": [module.weights], "weight_decay": 0},
    ]
    optimizer = torch.optim.AdamW(parameters)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, rate, max(steps, 30), pct_start=0.1)
    with progress(steps, "Training", "batch") as bar:
        for loss in losses:
            optimizer.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(module.parameters(), 1.0)
            optimizer.step()
            schedule.step()
            bar.update()


def _loss(
    module: HeadModule, batch: list[tuple[View, Labelled]], counts: Counter[Any], captions: Captions
) -> torch.Tensor:
    """Return a batch's log loss, weighted so that each word counts as true as much as false."""

    def weight(check: Check, label: bool) -> float:
        word = _word_of(check)
        return math.sqrt((counts[word, not label] + 1) / (counts[word, label] + 1))

    device, (views, drawn) = module.weights.device, zip(*batch, strict=True)
    rows = [
        np.array([(0, 1e-9, 0), *((y, weight(c, y), noise) for c, (y, noise) in checks.items())])
        for checks in drawn
    ]
    labels, weights, noise = padded_tensor(rows, device).unbind(2)
    blank = [Check("presence", Thing(""))]
    checks = encode_captions([Tables(captions, more_checks=[*c] or blank) for c in drawn], device)
    statistics, _ = module.read_checks(encode_images(views, device, [()] * len(views)), checks)
    logits = module.check_logits(statistics, checks)
    if_false = softplus(logits) - softplus(logits + (noise + 1e-9).log())
    return (weights * torch.where(labels > 0, softplus(-logits), if_false)).sum() / weights.sum()


def _held_views(
    comparison: SegmentComparison, examples: Sequence[Example], generator: random.Random
) -> list[View]:
    """Return each image's regions in half precision, since all are held in memory."""
    views: list[Any] = [None] * len(examples)
    for rows, view in comparison.regions.each([example.picture for example in examples]):
        vectors = view.vectors
        if (
            generator.random() < _COMPRESSED_SHARE
            and view.crops is not None
            and min(vectors.shape) > PATCH_RANK
        ):
            vectors = restore_patches(factorise_patches(vectors, PATCH_RANK), *vectors.shape)
        for row in rows:
            views[row] = comparison.regions.view(vectors.astype("f2"), view.whole, view.get_discs)
    return views


def _measure(
    comparison: SegmentComparison, examples: Sequence[Example], views: list[View]
) -> Reference:
    """Return what is typical of these examples. A trained network keeps its own inputs."""

    def prototypes(vectors: np.ndarray) -> np.ndarray:
        distinct = np.unique(vectors, axis=0)
        if len(distinct) <= _PROTOTYPES:
            return distinct
        return KMeans(_PROTOTYPES, n_init=1, random_state=0).fit(distinct).cluster_centers_

    said = [text_of(example.captions[0]) for example in examples if example.captions]
    captions = prototypes(comparison.embeddings.texts(said[:_MOST_MEASURED]))
    images, reference = prototypes(np.stack([view.whole for view in views])), comparison.reference
    if not comparison.head.network:
        assert reference.bank is not None
        regions = np.stack([view.vectors for view in views[:100]]).astype("f4")
        spread = float((regions @ reference.bank[:NOUN_COUNT].T).std(axis=(1, 2)).mean())
        typical = np.vstack([images, regions.mean(axis=(0, 1))])
        reference = replace(reference, spread=max(spread, 1e-4), typical=typical)
    return replace(reference, images=images, captions=captions)


def _true_checks(captions: list[ParsedCaption]) -> list[Check]:
    """Return the checks that an image's captions state outright."""
    claims = (c for caption in captions for c in caption.claims if not (c.denied or c.alternatives))
    checks = [check for check in checks_in(claims) if check.type in _NETWORK_TYPES]
    # "The bank of a river" also says that a bank is there.
    return checks + [Check("presence", c.thing) for c in checks if c.type == "presence" and c.word]


def _chance_unmentioned(true: list[list[Check]], examples: Sequence[Example]) -> dict[str, float]:
    """Estimate, for each noun, the chance that none of an image's captions names it if it is there.

    Where one caption names a dog the others do too, but few agree in naming the sky or a wall.
    """
    agreeing, others = Counter[str](), Counter[str]()
    for checks, example in zip(true, examples, strict=True):
        names = Counter(c.thing.name for c in checks if c.type == "presence" and not c.word)
        for name, count in names.items():
            count = min(count, len(example.captions))
            agreeing[name] += count * (count - 1)
            others[name] += count * (len(example.captions) - 1)
    each = np.mean([len(example.captions) for example in examples if example.captions])
    return {
        name: (n * (1 - agreeing[name] / n) ** each + _NOISE_PRIOR * _NOISE) / (n + _NOISE_PRIOR)
        for name, n in (+others).items()
    }


def _draw(
    row: int,
    example: Example,
    true: list[Check],
    false: FalseChecks,
    noise: dict[str, float],
    generator: random.Random,
) -> Labelled:
    """Return some of an image's checks, each with its label and that label's noise."""
    drawn: Labelled = {}
    distinct = list(dict.fromkeys(true))
    # Nearly every noun has a number, which says the least.
    distinct = [c for c in distinct if c.type != "one_or_many" or generator.random() < 0.25]
    for check in generator.sample(distinct, min(len(distinct), _CHECKS_EACH)):
        if twin := false.draw(row, check, generator):
            chance = noise.get(twin.thing.name, _NOISE) if twin.type == "presence" else _NOISE
            drawn |= {twin: (False, chance), check: (True, 0.0)}
    known = generator.sample(example.labelled, min(len(example.labelled), 2 * _CHECKS_EACH))
    return drawn | {check: (label, 0.0) for check, label in known}


def _word_of(check: Check) -> Any:
    """Return what a network could tell a check's label by, without looking at the image."""
    if check.type in ("count", "one_or_many"):
        return check.type, check.value[0], check.thing.name
    is_attribute = check.word and check.type != "presence"
    return check.type, check.word if is_attribute else check.thing.name
