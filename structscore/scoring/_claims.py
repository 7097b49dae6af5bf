"""One pair's claims as users see them: each with its probability, and where it was checked."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from ..encoders._api import WHOLE, Embeddings
from ..evidence._api import Captions, ParsedCaption, object_claims_of, subjects_of
from ..regions._api import Regions, View
from ..text._api import Claim, Thing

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


class Pair(NamedTuple):
    """One image and one caption, with the head's output for them as arrays without those axes."""

    view: View
    captions: Captions
    output: Any
    embeddings: Embeddings

    @property
    def caption(self) -> ParsedCaption:
        return self.captions.each[0]

    def map_of(self, thing: Thing) -> np.ndarray:
        """Return a thing's word map."""
        return self.view.vectors @ self.captions.locator(thing, self.embeddings)

    def capped_by_objects(self, logits: np.ndarray) -> np.ndarray:
        """Return the claims' logits, each capped at that of its least likely object."""
        each = enumerate(object_claims_of(self.caption.claims))
        return np.array([logits[[row, *things]].min() for row, things in each], dtype=float)


def find(pair: Pair, prior: float, regions: Regions, size: tuple[int, int]) -> list[Finding]:
    """Return what an image of this size says of each claim. ``prior`` is in log odds."""
    output, findings = pair.output, []
    own, by_source = output.claim_logits + prior, {}
    if output.judged_logits is not None:
        own, by_source = output.judged_logits + prior, {"maps": own, "judge": output.judge_logits}

    @cache
    def search(thing: Thing) -> tuple[float, np.ndarray]:
        """Return the peak of a thing's map, and its box. Most things are in several claims."""
        return (its_map := pair.map_of(thing)).max(), pair.view.frame(its_map)

    for row, (claim, log_odds) in enumerate(
        zip(pair.caption.claims, pair.capped_by_objects(own), strict=True)
    ):
        # That a noun is singular or plural helps to rank, and is too little to call it false.
        if claim.checks[0].type != "one_or_many":
            box = regions.in_pixels(_locate(claim, search), size)
            said = {source: expit(float(values[row])) for source, values in by_source.items()}
            is_moot = log_odds < 0 <= own[row]
            findings.append(Finding(claim, log_odds, output.claim_losses[row], box, is_moot, said))
    return findings


def claim_table(findings: list[Finding]) -> pd.DataFrame:
    """Return one row for each claim."""
    rows = [
        (f.claim.kind, f.claim.text, *(f.claim.span or (None, None)), f.probability, *f.box)
        for f in findings
    ]
    table = pd.DataFrame(rows, columns=list(_COLUMNS)).astype(_COLUMNS)
    return table.join(pd.DataFrame([finding.by_source for finding in findings]))


def around(boxes: list[np.ndarray]) -> np.ndarray:
    """Return the box around all of these."""
    return np.r_[np.min(boxes, axis=0)[:2], np.max(boxes, axis=0)[2:]]


def _locate(claim: Claim, search: Callable[[Thing], tuple[float, np.ndarray]]) -> np.ndarray:
    if claim.kind in ("caption", "repetition"):
        return WHOLE[0]
    if claim.kind == "object" and claim.alternatives:
        found = [search(option[0].thing) for option in (claim.checks, *claim.alternatives)]
        return max(found, key=lambda peak_and_box: peak_and_box[0])[1]
    return around([search(thing)[1] for thing in subjects_of(claim)])
