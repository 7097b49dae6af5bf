"""The head's output for one pair, as users see it: claims, sentences and the parts of the score."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from ..encoders._api import WHOLE
from ..evidence._api import Captions, Judgement, ParsedCaption, object_claims_of, subjects_of
from ..heads._api import ScoreSettings
from ..regions._api import Regions, View
from ..text._api import Claim, Thing, sentence_spans, things_in

PixelBox = tuple[int, ...]

_COLUMNS = {
    "kind": str,
    "text": object,
    **dict.fromkeys(("start", "end"), "Int64"),
    "probability": float,
    **dict.fromkeys(("left", "top", "right", "bottom"), int),
}


class Finding(NamedTuple):
    """A claim, and what the image says of it.

    Attributes
    ----------
    claim : Claim
    log_odds : float
        NaN if it cannot be checked.
    loss : float
        How much it counts against the score. A well-supported claim has a negative one.
    box : tuple of int
        Where it was checked.
    is_moot : bool
        Whether it is unlikely only because one of its things is.
    by_source : dict
        With a judge, the probability that the maps give it and the one that the judge does.
    """

    claim: Claim
    log_odds: float
    loss: float
    box: PixelBox
    is_moot: bool
    by_source: dict[str, float]

    @property
    def probability(self) -> float:
        return float(expit(self.log_odds))

    @property
    def is_doubted(self) -> bool:
        """Whether the claim is more likely false than true, on its own account."""
        return self.log_odds < 0 and not self.is_moot

    @property
    def is_missing(self) -> bool:
        """Whether the claim is of an object that was not found."""
        return self.claim.kind == "object" and self.probability < 1 / 3


class Share(NamedTuple):
    """One part of a score.

    Attributes
    ----------
    kind : {"segment", "whole", "foil", "hubness"}
    text : str
    box : tuple of int or None
        In the image's pixels.
    similarity, share : float
    heat : ndarray of shape (cells, cells) or None
        The map of the first segment to name a thing, over the part of the image that was seen.
    is_found : bool
        False for a segment that names something which is probably not there.
    """

    kind: str
    text: str
    box: PixelBox | None
    similarity: float
    share: float
    heat: np.ndarray | None = None
    is_found: bool = True


class ScoreBreakdown(NamedTuple):
    """A score and its parts. ``seen`` is the box of the image that the model saw."""

    score: float
    shares: list[Share]
    findings: list[Finding]
    seen: PixelBox


class Pair(NamedTuple):
    """One image and one caption, with all that was found for them.

    Attributes
    ----------
    caption : ParsedCaption
    output : Output
        The head's, as arrays without the axes of images and captions.
    view, regions : View, Regions
    captions : Captions
        It has the vectors of the caption's texts.
    claim_prior : float
        The log odds that a claim is true, before its image is seen.
    judgement : Judgement or None
    """

    caption: ParsedCaption
    output: Any
    view: View
    regions: Regions
    captions: Captions
    claim_prior: float
    judgement: Judgement | None

    def findings(self, size: tuple[int, int]) -> list[Finding]:
        """Return what the image, which has this size, says of each claim."""
        output, findings = self.output, []
        logits, by_source = output.claim_logits + self.claim_prior, {}
        if output.judged_logits is not None:
            by_source = {"maps": logits, "judge": output.judge_logits}
            logits = output.judged_logits + self.claim_prior

        @cache
        def search(thing: Thing) -> tuple[float, np.ndarray]:
            """Return the peak of a thing's map, and its box. Most things are in several claims."""
            word_map = self._map_of(thing)
            return word_map.max(), self.view.box_of(word_map)

        capped = self.capped_by_objects(logits)
        for row, claim in enumerate(self.caption.claims):
            # That a noun is singular or plural helps to rank, and is too little to call it false.
            if claim.checks[0].type != "one_or_many":
                findings.append(
                    Finding(
                        claim,
                        capped[row],
                        output.claim_losses[row],
                        self.regions.in_pixels(_locate(claim, search), size),
                        is_moot=capped[row] < 0 <= logits[row],
                        by_source={
                            name: expit(float(each[row])) for name, each in by_source.items()
                        },
                    )
                )
        return findings

    def capped_by_objects(self, logits: np.ndarray) -> np.ndarray:
        """Return the claims' logits, each capped at that of its least likely object."""
        each = enumerate(object_claims_of(self.caption.claims))
        return np.array([logits[[row, *things]].min() for row, things in each], dtype=float)

    def sentences(self) -> list[tuple[int, int, str, float]]:
        """Return each sentence's place, text and probability, which is NaN if it makes no claim."""
        text, spans = self.caption.segments.text, [each.span for each in self.caption.sentences]
        found = dict(zip(spans, expit(self.output.sentence_logits.tolist()), strict=False))
        spans += [s for s in sentence_spans(text) if not any(a <= s[0] < b for a, b in found)]
        return [(a, b, text[a:b], found.get((a, b), np.nan)) for a, b in sorted(spans)]

    def breakdown(self, settings: ScoreSettings, size: tuple[int, int]) -> ScoreBreakdown:
        """Say where each part of the score comes from, in an image of this size."""
        output, findings = self.output, self.findings(size) if self.caption.claims else []
        shares = self._segment_shares({f.claim.text for f in findings if f.is_missing}, size)
        if settings.global_weight:
            cosine = float(output.cosine)
            share = settings.global_weight * cosine
            shares.append(Share("whole", self.caption.affirmed, (0, 0, *size), cosine, share))
        if findings:
            foil = max(findings, key=lambda finding: finding.loss).claim.foil
            penalty = settings.foil_weight * float(output.doubt)
            shares.append(Share("foil", foil, None, np.nan, -penalty))
        if output.hubness:
            shares.append(Share("hubness", "", None, np.nan, -float(output.hubness)))
        seen = self.regions.in_pixels(WHOLE[0], size)
        return ScoreBreakdown(float(np.float32(output.score)), shares, findings, seen)

    def _segment_shares(self, missing: set[str], size: tuple[int, int]) -> list[Share]:
        """Return each segment's part of the score. ``missing`` names what was not found."""
        view, segments, shares = self.view, self.caption.segments, []
        named = things_in(segments.graph, segments.parts)
        for row, (part, things) in enumerate(zip(segments.parts, named, strict=True)):
            phrase = self.caption.phrases[row]
            if self.regions.is_grid:
                maps = list(map(self._map_of, things))
                maps = maps or [view.vectors @ self.captions.centred_vector(phrase)]
                box = _around(list(map(view.box_of, maps)))
            else:
                maps = [view.vectors @ self.captions.vector(phrase)]
                box = view.boxes[self.output.segment_crops[row]]
            # "cat sleeping" would only repeat the map of "cat".
            is_new = len(things) == 1 and things not in named[:row]
            has_heat = (
                is_new or (not things and part.kind != "whole") or len(named) == len(maps) == 1
            )
            shares.append(
                Share(
                    "segment",
                    part.text,
                    self.regions.in_pixels(box, size),
                    float(self.output.segment_similarities[row]),
                    float(self.output.segment_shares[row]),
                    view.heat(maps[0]) if has_heat else None,
                    missing.isdisjoint(thing.name for thing in things),
                )
            )
        return shares

    def _map_of(self, thing: Thing) -> np.ndarray:
        return self.view.vectors @ self.captions.locator(thing, self.regions.embeddings)


def claim_table(findings: list[Finding]) -> pd.DataFrame:
    """Return one row for each claim."""
    rows = [
        (f.claim.kind, f.claim.text, *(f.claim.span or (None, None)), f.probability, *f.box)
        for f in findings
    ]
    table = pd.DataFrame(rows, columns=list(_COLUMNS)).astype(_COLUMNS)
    return table.join(pd.DataFrame([finding.by_source for finding in findings]))


def _around(boxes: list[np.ndarray]) -> np.ndarray:
    """Return the box around all of these."""
    return np.r_[np.min(boxes, axis=0)[:2], np.max(boxes, axis=0)[2:]]


def _locate(claim: Claim, search: Callable[[Thing], tuple[float, np.ndarray]]) -> np.ndarray:
    if claim.kind in ("caption", "repetition"):
        return WHOLE[0]
    if claim.kind == "object" and claim.alternatives:
        found = [search(option[0].thing) for option in (claim.checks, *claim.alternatives)]
        return max(found, key=lambda peak_and_box: peak_and_box[0])[1]
    return _around([search(thing)[1] for thing in subjects_of(claim)])
