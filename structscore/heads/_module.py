"""The head as a torch module: from batches of images and captions to scores and logits."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid, pad, softplus

from ..evidence._api import CHECK_TYPES, GROUPS, CaptionBatch, Judgement
from ..regions._api import ImageBatch
from ._matching import aggregate, match
from ._network import ClaimNetwork
from ._settings import ScoreSettings
from ._statistics import (
    appearance_statistics,
    layout_statistics,
    similarities,
    summary_statistics,
    take,
    word_maps,
)

_MAX_LOGIT = 15.0
_LEAST_LOSS = 0.02
_OUTPUTS = ("score", "verdict")


class Evidence(NamedTuple):
    """What is read from the images, before any of the head's named weights is applied.

    Attributes
    ----------
    cosines, best : tensor of shape (images, phrases)
        Each phrase's similarity to the whole image, and to its best crop.
    matches, crops : tensor of shape (images, captions, most segments)
        Each segment's similarity to the crop that it was given, and that crop.
    is_grid : bool
        True for patches. ``best`` and ``matches`` are then the crop's mean similarity minus the
        mean over all patches.
    hubness, centre : tensor of shape (images, 1)
        How well the image matches typical captions, and the mean noun.
    unit : tensor of shape (images, 1)
    statistics : dict of tensor of shape (images, checks)
        With the network's logit under "network". It is empty if no caption makes a claim.
    """

    cosines: Tensor
    best: Tensor
    matches: Tensor
    crops: Tensor
    is_grid: bool
    hubness: Tensor | float
    centre: Tensor
    unit: Tensor
    statistics: dict[str, Tensor]


class Output(NamedTuple):
    """What every estimator reads. The first two axes are (images, captions).

    Attributes
    ----------
    score : tensor
        ``global_weight * cosine + sum(segment_shares) - foil_weight * doubt - hubness``.
    cosine, doubt, hubness : tensor
    segment_similarities, segment_shares, segment_crops : tensor, with an axis of segments
    caption_logit : tensor
        The log odds that the caption is true.
    sentence_logits : tensor, with an axis of sentences
    claim_logits : tensor, with an axis of claims
        The log odds before ``claim_prior`` is added, and before they are capped at those of the
        claim's objects. NaN if it cannot be checked.
    claim_losses : tensor, with an axis of claims
        Each claim's loss, which is negative if it is well supported. The logit of the doubt is a
        bias plus their sum, divided by a learned power of their number.
    judged_logits, judge_logits : tensor, with an axis of claims
        With a judge that was asked about the claims, those logits with its answers and its own.
    """

    score: Tensor
    cosine: Tensor
    doubt: Tensor
    hubness: Tensor
    segment_similarities: Tensor
    segment_shares: Tensor
    segment_crops: Tensor
    caption_logit: Tensor | None = None
    sentence_logits: Tensor | None = None
    claim_logits: Tensor | None = None
    claim_losses: Tensor | None = None
    judged_logits: Tensor | None = None
    judge_logits: Tensor | None = None


class HeadModule(nn.Module):
    """Reads each check with a network and a few statistics, and follows the claims' logic.

    Parameters
    ----------
    weights : mapping
        By name, such as "presence.peak" for a statistic of a type of check. A missing weight is 0.
    network : ClaimNetwork or None
    spread : float or None
        The unit of the maps. See ``Reference``.
    """

    def __init__(
        self, weights: Mapping[str, float], network: ClaimNetwork | None, spread: float | None
    ) -> None:
        super().__init__()
        self.network, self.spread = network, spread
        self.names = {name: position for position, name in enumerate(weights)}
        self.weights = nn.Parameter(torch.tensor(list(weights.values()), dtype=torch.float32))
        parts = [name.split(".") for name in weights]
        self.used = sorted({part[1] for part in parts if part[0] in CHECK_TYPES})
        tables = {
            "check_weights": [
                [f"{check_type}.{name}" for name in self.used] for check_type in CHECK_TYPES
            ],
            "group_weights": [
                [f"{output}.{part}.{group}" for group in GROUPS]
                for output in _OUTPUTS
                for part in ("slope", "shift")
            ],
        }
        for name, rows in tables.items():
            positions = [[self.names.get(key, len(weights)) for key in row] for row in rows]
            self.register_buffer(name, torch.tensor(positions), persistent=False)

    def forward(
        self,
        images: ImageBatch,
        captions: CaptionBatch,
        settings: ScoreSettings,
        judgement: Judgement | None = None,
    ) -> Output:
        """Score each image against its captions."""
        evidence = self.read(images, captions, settings)
        return self.combine(evidence, captions, settings, judgement)

    def read(self, images: ImageBatch, captions: CaptionBatch, settings: ScoreSettings) -> Evidence:
        """Match the segments to the crops, and read the checks. Nearly all the time goes here."""
        products = similarities(captions.phrases, images.regions_and_whole)
        crop_scores = region_similarities = products[..., :-1]
        if images.pooling is not None:
            # The regions are patches, so each crop's score is pooled from theirs.
            of_centre = similarities(captions.centre[:, None], images.regions)
            crop_scores = (region_similarities - of_centre) @ images.pooling
        found, unit = self.read_checks(images, captions)
        return Evidence(
            products[..., -1].contiguous(),
            crop_scores.amax(2),
            *match(crop_scores, captions.segments, settings.aggregation),
            images.pooling is not None,
            images.hubness,
            images.whole @ captions.centre.T,
            unit,
            found,
        )

    def read_checks(
        self, images: ImageBatch, captions: CaptionBatch
    ) -> tuple[dict[str, Tensor], Tensor]:
        """Return the statistics of each check, and the unit of each image's maps."""
        if captions.check_types.shape[1] == 1:
            return {}, torch.ones_like(images.whole[:, :1])
        maps = word_maps(images, captions, self.spread)
        found = summary_statistics(captions, maps)
        blank = torch.zeros_like(found["peak"])
        # The other statistics cost much more, so each is computed only for the checks that read it.
        some = _only(captions, captions.appearance_checks)
        appearance = appearance_statistics(some, maps)
        if self.network:
            appearance["network"] = self.network(images, some, maps, appearance)
        layout = layout_statistics(images, _only(captions, captions.layout_checks), maps)
        for rows, statistics in (
            (captions.appearance_checks, appearance),
            (captions.layout_checks, layout),
        ):
            rows = rows.expand(len(blank), -1)
            found |= {
                name: blank.scatter(1, rows, v.expand_as(rows)) for name, v in statistics.items()
            }
        return {name: found.get(name, blank) + blank for name in self.used}, maps.unit[:, 0]

    def check_logits(self, found: dict[str, Tensor], captions: CaptionBatch) -> Tensor:
        """Return each check's logit: its statistics, weighted as its type has them."""
        weights = take(
            self._weights(self.check_weights)[None], captions.check_types.flatten()[None]
        )
        columns = torch.stack([found[name] for name in self.used], 2)
        return (columns * weights.view(*captions.check_types.shape, -1)).sum(2)

    def combine(
        self,
        evidence: Evidence,
        captions: CaptionBatch,
        settings: ScoreSettings,
        judgement: Judgement | None = None,
    ) -> Output:
        """Apply the named weights. The score's formula is here."""
        w, (aggregation, temperature, global_weight, foil_weight) = self.weight, settings
        cosine = take(evidence.cosines, captions.wholes)
        best, matches = evidence.best, evidence.matches
        if evidence.is_grid:
            # A short phrase has a low cosine, so its match is the caption's cosine plus the gain
            # of its best crop over the mean patch.
            matches = cosine[..., None] + w("crop_gain") * matches
            best = evidence.cosines + best
        # The hubness weights are learned, and may have either sign.
        matches = matches - w("hubness.segment") * take(captions.phrase_hubness, captions.segments)
        matched, shares = aggregate(matches, captions.segments > 0, aggregation, temperature)
        usual = take(captions.phrase_usual, captions.wholes)
        caption_hubness = (
            w("hubness.caption") * take(captions.phrase_hubness, captions.wholes)
            + w("hubness.usual") * usual[..., 0]
            + w("hubness.usual_region") * usual[..., 2]
        )
        hubness = (
            w("hubness.bias")
            + w("hubness.image") * evidence.hubness
            + w("hubness.centre") * evidence.centre
            + global_weight * caption_hubness
        )
        doubt, verdicts = torch.zeros_like(cosine), dict[str, Any]()
        if evidence.statistics:
            doubt, verdicts = self._weigh_claims(evidence._replace(best=best), captions, judgement)
        similarity = global_weight * cosine + (1 - global_weight) * matched
        score = similarity - foil_weight * doubt - hubness
        shares = (1 - global_weight) * shares
        return Output(score, cosine, doubt, hubness, matches, shares, evidence.crops, **verdicts)

    def weight(self, name: str) -> Tensor | float:
        """Return a named weight."""
        return self.weights[self.names[name]] if name in self.names else 0.0

    def _weights(self, positions: Tensor) -> Tensor:
        """Return the weights at these positions. The one past the last stands for a missing one."""
        return pad(self.weights, (0, 1))[positions]

    def _weigh_claims(
        self, evidence: Evidence, captions: CaptionBatch, judgement: Judgement | None
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """Return each caption's doubt, from 0 to 1, and the fields of the output on claims."""
        w, claim_rows, sentences = self.weight, captions.caption_claims, captions.caption_sentences
        checks = self.check_logits(evidence.statistics, captions)
        has_weights = (self.check_weights < len(self.names)).any(1)[captions.check_types]
        claims, is_checked = follow_logic(checks, has_weights, captions)
        by_group = self._weights(self.group_weights)[:, captions.groups].unflatten(0, (2, 2))

        def losses(output: str, logits: Tensor) -> Tensor:
            slope, shift = by_group[_OUTPUTS.index(output)]
            each = softplus(-logits - shift - w(f"{output}.shift"))
            return (slope + w(f"{output}.slope")).exp() * each * is_checked

        def total(output: str, each: Tensor, members: Tensor) -> Tensor:
            count = take(is_checked, members).sum(2).clamp(min=1)
            return take(each, members).sum(2) / count ** w(f"{output}.power")

        # Subtract the loss at even odds, so that a well-supported claim raises the score.
        for_score = losses("score", claims) - losses("score", 0 * claims)
        loss = total("verdict", losses("verdict", claims), captions.sentence_claims)
        features, is_real = _sentence_features(evidence, captions, loss), sentences > 0
        logits = sum(w(f"verdict.{name}") * value for name, value in features.items()) - loss
        against = w("score.bias") + total("score", for_score, claim_rows)
        fields = {
            "claim_logits": take(claims.where(is_checked, torch.nan), claim_rows),
            "claim_losses": take(for_score, claim_rows),
        }
        if judgement:
            logits = logits + judgement.sentences
            against = against + take(softplus(-judgement.sentences) - math.log(2), sentences).sum(2)
            for name, values, is_known in (
                ("judged_logits", checks + judgement.checks, has_weights | judgement.is_asked),
                ("judge_logits", judgement.raw_checks, judgement.is_asked),
            ):
                judged, is_judged = follow_logic(values, is_known, captions)
                fields[name] = take(judged.where(is_judged, torch.nan), claim_rows)
        # A caption is as weak as its sentences together, with an allowance for their number.
        fields["sentence_logits"] = take(logits, sentences)
        weakest = -(-fields["sentence_logits"]).masked_fill(~is_real, -1e4).logsumexp(2)
        allowance = w("verdict.allowance") * is_real.sum(2).clamp(min=1).log()
        return against.sigmoid(), fields | {"caption_logit": weakest + allowance}


def _only(captions: CaptionBatch, checks: Tensor) -> CaptionBatch:
    """Return the batch with only these rows in its tables of checks."""
    fields = ("check_terms", "check_types", "check_values")
    return captions._replace(**{name: take(getattr(captions, name), checks) for name in fields})


def _sentence_features(evidence: Evidence, captions: CaptionBatch, loss: Tensor) -> dict[str, Any]:
    """Return, by name, each sentence's cosine, its segments' matches and its confidence.

    The confidence is minus the log of its claims' ``loss``, so it rises with their probability.
    """
    usual, spread = captions.phrase_usual[..., 0], captions.phrase_usual[..., 1]
    rows, segments = captions.sentence_phrases[..., 0], captions.sentence_phrases
    matches = take((evidence.best - evidence.centre - usual) / evidence.unit, segments)
    features = {
        "cosine": take(evidence.cosines - evidence.centre, rows) / evidence.unit,
        "usual": take(usual, rows) / evidence.unit,
        "usual_spread": take(spread, rows) / evidence.unit,
        "mean_match": aggregate(matches, segments > 0, "mean", 0)[0],
        "weakest_match": matches.masked_fill(segments == 0, 1e4).amin(2),
        "affirms": 1.0,
    }
    # "No dog" leaves nothing to compare with the image.
    members = captions.sentence_claims
    affirms = (~take(captions.denied, members) & (members > 0)).any(2) & (rows > 0)
    return {name: affirms * value for name, value in features.items()} | {
        "bias": 1.0,
        "centre": evidence.centre / evidence.unit,
        "confidence": -(_LEAST_LOSS + loss).log(),
    }


def follow_logic(checks: Tensor, is_known: Tensor, captions: CaptionBatch) -> tuple[Tensor, Tensor]:
    """Return each claim's logit, and whether all of its checks are known.

    "All of" multiplies the probabilities, "any of" takes the highest, and a denial is the opposite.
    """
    options, claims = captions.options, captions.claims
    passed = take(logsigmoid(checks.clamp(-_MAX_LOGIT, _MAX_LOGIT)), options) * (options > 0)
    best = take(passed.sum(2), claims).masked_fill(claims == 0, -1e4).amax(2).clamp(-50, -1e-7)
    logits = best - (-best.expm1()).log()
    is_unknown = take((~take(is_known, options) & (options > 0)).any(2), claims).any(2)
    return logits.where(~captions.denied, -logits), ~is_unknown & (claims[..., 0] > 0)
