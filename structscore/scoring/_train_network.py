"""The first step of training a head: its reference vectors, and its network on labelled checks."""

from __future__ import annotations

import math
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from sklearn.cluster import KMeans

from ..encoders._api import default_settings
from ..evidence._api import (
    NOUN_COUNT,
    Captions,
    ParsedCaption,
    Reference,
    Tables,
    checks_in,
    encode_captions,
    parse_captions,
)
from ..heads._api import (
    CheckBatch,
    ClaimNetwork,
    Head,
    train_network,
)
from ..regions._api import (
    PATCH_RANK,
    View,
    encode_images,
    factorise_patches,
    padded_tensor,
    restore_patches,
)
from ..samples._api import text_of
from ..text._api import Check, Thing
from ._comparison import SegmentComparison
from ._negatives import FalseChecks
from ._training_set import Example

# Geometry answers the other types of check, or else the network has no examples of them.
_NETWORK_TYPES = "presence phrase colour material quality action size one_or_many count"
_PROTOTYPES, _MOST_MEASURED = 256, 1500
_COMPRESSED_SHARE = 0.3  # Of the images, whose patches the network sees as an index stores them.
_FEWEST_IMAGES = 100  # From fewer, a network learns the images by heart, and so is left as it is.
_CHECKS_EACH, _BATCH = 16, 8
_NOISE = 0.1  # The chance that no caption says what is true, where nothing more is known.
_NOISE_PRIOR = 20  # How many captions that guess is worth.


def train_head(
    comparison: SegmentComparison, examples: Sequence[Example], epochs: int, seed: int = 0
) -> Head:
    """Return the comparison's head with these examples' reference and a network trained on them."""
    generator, start = random.Random(seed), comparison.head
    views = _held_views(comparison, examples, generator)
    reference = _measure(comparison, examples, views)
    if len(examples) < _FEWEST_IMAGES:
        return replace(start, reference=reference)
    texts = list(dict.fromkeys(text for example in examples for text in example.captions))
    parsed = dict(zip(texts, parse_captions(texts, True, True), strict=True))
    true = [_true_checks([parsed[text] for text in example.captions]) for example in examples]
    known = [check for example in examples for check, _ in example.labelled]
    captions = Captions.embed(
        comparison.embeddings, reference, [], [*known, *(c for own in true for c in own)]
    )
    false = FalseChecks(true, np.stack([view.whole for view in views]), captions)
    noise = _chance_unmentioned(true, examples)

    def batches() -> Iterator[CheckBatch]:
        for _ in range(epochs):
            drawn = [
                _draw(row, e, true[row], false, noise, generator) for row, e in enumerate(examples)
            ]
            counts = Counter((_word_of(c), label) for own in drawn for c, (label, _) in own.items())
            order = generator.sample(rows, len(rows))
            for some in (order[i : i + _BATCH] for i in range(0, len(order), _BATCH)):
                yield _check_batch(
                    [views[r] for r in some],
                    [drawn[r] for r in some],
                    counts,
                    captions,
                    comparison.device,
                )

    rows = [row for row, example in enumerate(examples) if true[row] or example.labelled]
    with default_settings(), torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        if not start.network:
            types = sorted(_NETWORK_TYPES.split())
            network = ClaimNetwork(len(reference.centre), types).state_dict()
            weights = (
                {f"{t}.bias": 0.0 for t in types}
                | start.weights
                | {f"{t}.network": 1.0 for t in types}
            )
            start = Head(weights, network={name: t.numpy() for name, t in network.items()})
        module = replace(start, reference=reference).module(comparison.device)
        rate = 5e-4 if comparison.head.network else 4e-3
        train_network(module, batches(), epochs * math.ceil(len(rows) / _BATCH), rate)
    return Head.of(module, reference)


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
            views[row] = comparison.regions.stored(vectors.astype("f2"), view.whole, view.get_discs)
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
    checks = [check for check in checks_in(claims) if check.type in _NETWORK_TYPES.split()]
    # "The bank of a river" also says that a bank is there.
    return checks + [Check("presence", c.thing) for c in checks if c.type == "presence" and c.word]


def _chance_unmentioned(true: list[list[Check]], examples: Sequence[Example]) -> dict[str, float]:
    """Estimate, for each noun, the chance that none of an image's captions names it if it is there.

    Where one caption names a dog the others do too, but few agree in naming the sky or a wall.
    """
    agreeing, others = Counter[str](), Counter[str]()
    for own, example in zip(true, examples, strict=True):
        names = Counter(c.thing.name for c in own if c.type == "presence" and not c.word)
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
) -> dict[Check, tuple[bool, float]]:
    """Return some of an image's checks, each with its label and that label's noise."""
    drawn: dict[Check, tuple[bool, float]] = {}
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


def _check_batch(
    views: list[View],
    drawn: list[dict[Check, tuple[bool, float]]],
    counts: Counter[Any],
    captions: Captions,
    device: str,
) -> CheckBatch:
    """Weigh the checks so that each word counts as true as much as false."""

    def weight(check: Check, label: bool) -> float:
        return math.sqrt(
            (counts[_word_of(check), not label] + 1) / (counts[_word_of(check), label] + 1)
        )

    rows = [
        np.array([(0, 1e-9, 0), *((y, weight(c, y), noise) for c, (y, noise) in own.items())])
        for own in drawn
    ]
    labels, weights, noise = padded_tensor(rows, device).unbind(2)
    tables = [
        Tables(captions, more_checks=[*own] or [Check("presence", Thing(""))]) for own in drawn
    ]
    return CheckBatch(
        encode_images(views, device, [["whole"]] * len(views)),
        encode_captions(tables, device),
        labels > 0,
        weights,
        noise,
    )
