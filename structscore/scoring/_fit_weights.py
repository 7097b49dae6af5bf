"""The second step of training a head: its named weights, on whole captions."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import torch

from .._progress import progress
from ..encoders._api import default_settings
from ..evidence._api import (
    Captions,
    ParsedCaption,
    claims_in,
    encode_captions,
    group_of,
    groups,
    parse_captions,
)
from ..heads._api import (
    Head,
    Targets,
    allowance,
    fit_weights,
)
from ..text._api import SceneGraph, Sentence
from ._comparison import SegmentComparison
from ._training_set import TrainingSet

_CLAIM_PRIOR = math.log(3)  # Most claims of real captions are true.


def fit_head(
    comparison: SegmentComparison,
    training_set: TrainingSet,
    importance: Mapping[str, float],
    pull: float,
    steps: int = 150,
) -> Head:
    """Return the comparison's head with its named weights fitted to a training set."""
    settings = comparison.settings._replace(aggregation="mean")
    # Claims and hubness are read even if the scorer's own foil_weight is 0.
    comparison = replace(comparison, settings=settings._replace(foil_weight=1), calibration=None)
    own = (
        f"{o}.{p}.{g}" for o in ("score", "verdict") for p in ("slope", "shift") for g in groups()
    )
    head = replace(comparison.head, weights=dict.fromkeys(own, 0.0) | comparison.head.weights)
    comparison, captions = replace(comparison, head=head), _embed(comparison, training_set)
    with default_settings():
        module, (batches, places) = comparison.module, _read(comparison, training_set, captions)
        targets = _targets(training_set, captions.each, places, module, batches, settings)
        fit_weights(
            module,
            batches,
            settings,
            targets,
            importance,
            # A group's own slope and shift stay near those that all groups share.
            lambda name: pull * (20 if name.count(".") > 1 else 1),
            steps,
        )
        outputs = [module.combine(evidence, batch, settings) for evidence, batch in batches]
    true = [places[pair][0] for pair in training_set.true_pairs]
    gains, logits = (
        torch.cat([value(output).flatten() for output in outputs]).cpu().numpy()
        for value in (
            lambda o: o.score + settings.foil_weight * o.doubt - o.cosine,
            lambda o: o.caption_logit,
        )
    )
    hubness = {name: w for name, w in head.weights.items() if name.startswith("hubness.")}
    head = Head.of(module, head.reference)
    head = replace(head, weights=hubness | head.weights)
    sentences = {pair for rows in training_set.labels.values() for pair, is_true in rows if is_true}
    logits = logits[[places[pair][0] for pair in sorted(sentences)]]
    head.weights["verdict.allowance"] = round(allowance(logits), 4)
    if head.reference:
        # Rankings leave the level of the scores open, and it should stay that of the cosine.
        head.weights["hubness.bias"] = round(
            head.weights["hubness.bias"] + float(gains[true].mean()), 4
        )
        head.weights["claim_prior"] = round(_CLAIM_PRIOR, 4)
    return head


def _embed(comparison: SegmentComparison, training_set: TrainingSet) -> Captions:
    """Return the caption of each pair."""
    texts = list(dict.fromkeys(text for _, text, _ in training_set.pairs))
    parsed = dict(zip(texts, parse_captions(texts, comparison.regions.is_grid, True), strict=True))

    def as_whole(caption: ParsedCaption) -> ParsedCaption:
        claims = claims_in(SceneGraph(), "", caption.affirmed)
        sentences = [Sentence((0, 0), caption.affirmed)]
        phrases: Any = [((caption.affirmed, 1.0),)]
        return caption._replace(claims=claims, sentences=sentences, phrases=phrases)

    each = [
        as_whole(parsed[text]) if whole else parsed[text] for _, text, whole in training_set.pairs
    ]
    return Captions.embed(comparison.embeddings, comparison.reference, each)


def _read(
    comparison: SegmentComparison, training_set: TrainingSet, captions: Captions
) -> tuple[list[Any], dict[int, tuple[int, int]]]:
    """Return batches of evidence, and where each pair and its claims lie in their flat outputs."""
    pairs_of: dict[str, list[int]] = defaultdict(list)
    for index, (picture, _, _) in enumerate(training_set.pairs):
        pairs_of[picture.key].append(index)

    # Images with like captions share a batch, which saves padding.
    def size(pairs: list[int]) -> tuple[int, int]:
        return max(len(captions.each[pair].claims) for pair in pairs) // 16, len(pairs)

    each, batches, places = sorted(pairs_of.values(), key=size), [], {}
    views = comparison.regions.each([training_set.pairs[own[0]][0] for own in each])
    first_pair = first_claim = 0
    with progress(len(each), "Reading", "image") as bar:
        for some in (each[start : start + 32] for start in range(0, len(each), 32)):
            tables = [comparison.tables(captions.take(own)) for own in some]
            images, hubness = comparison.encode_images([next(views)[1] for _ in some], tables)
            batch = encode_captions(tables, comparison.device)
            evidence = comparison.module.read(images, batch, comparison.settings, hubness)
            batches.append((evidence, batch._replace(phrases=None, terms=None, rivals=None)))
            _, columns, width = batch.caption_claims.shape
            for row, own in enumerate(some):
                for cell, pair in enumerate(own, row * columns):
                    places[pair] = first_pair + cell, first_claim + cell * width
            first_pair += len(some) * columns
            first_claim += len(some) * columns * width
            bar.update(len(some))
    return batches, places


def _targets(
    training_set: TrainingSet,
    captions: list[ParsedCaption],
    places: dict[int, tuple[int, int]],
    module: Any,
    batches: list[Any],
    settings: Any,
) -> Targets:
    """Translate the training set's indices into positions in the flat outputs."""
    logits = torch.cat(
        [
            module.combine(evidence, batch, settings).claim_logits.flatten()
            for evidence, batch in batches
        ]
    )
    is_checked, names = (~logits.isnan()).tolist(), groups()

    def claims_of(pair: int) -> dict[Any, tuple[int, int]]:
        image, each = (
            training_set.pairs[pair][0].key,
            enumerate(captions[pair].claims, places[pair][1]),
        )
        return {
            (image, claim.checks, claim.alternatives, claim.denied): (
                place,
                names.index(group_of(claim)),
            )
            for place, claim in each
            if is_checked[place]
        }

    true = {key: claim for pair, _ in training_set.twins for key, claim in claims_of(pair).items()}
    false = (claims_of(pair) for pair in dict.fromkeys(pair for _, pair in training_set.twins))
    bags = [[claim for key, claim in own.items() if key not in true] for own in false]
    rankings = {
        task: [
            (weight, places[winner][0], [places[r][0] for r in rivals])
            for weight, winner, rivals in rows
        ]
        for task, rows in training_set.rankings.items()
    }
    labels = {
        task: [(places[p][0], y) for p, y in rows] for task, rows in training_set.labels.items()
    }
    return Targets(rankings, labels, list(true.values()), list(filter(None, bags)))
