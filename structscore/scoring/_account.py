"""One pair's score taken apart: each term's share, and where each segment and claim was seen."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from ..regions._api import View
from ..text._api import Claim, Thing
from ._kernel import apportion
from ._queries import Queries

if TYPE_CHECKING:
    from ._matching import SegmentComparison

PixelBox = tuple[int, ...]
Size = tuple[int, int]

_SLIGHT_DOUBT = 0.15
_NOT_FOUND = 1 / 3
_CLAIM_COLUMNS = {
    "kind": str,
    "text": object,
    **dict.fromkeys(("start", "end"), "Int64"),
    "probability": float,
    **dict.fromkeys(("left", "top", "right", "bottom"), int),
}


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


class Finding(NamedTuple):
    """A claim, the probability that it holds, its share of the doubt, and where it was checked."""

    claim: Claim
    probability: float
    doubt: float
    box: PixelBox

    @property
    def is_doubted(self) -> bool:
        """Whether the claim is more likely false than true, by evidence that counts."""
        return self.probability < 0.5 and self.doubt > _SLIGHT_DOUBT

    @property
    def is_missing(self) -> bool:
        """Whether the claim is of an object that was not found."""
        return self.claim.kind == "object" and self.probability < _NOT_FOUND


class Account(NamedTuple):
    """A score and its parts. ``seen`` is the box of the image that the model saw."""

    score: float
    shares: list[Share]
    findings: list[Finding]
    seen: PixelBox


def take_apart(comparison: SegmentComparison, view: View, queries: Queries, size: Size) -> Account:
    """Score one image against one caption, and say where each part comes from."""
    [query], terms, regions = queries.each, comparison.terms(view, queries), comparison.regions
    findings = [
        Finding(claim, expit(odds), doubt, regions.in_pixels(locate(view, queries, claim), size))
        for claim, odds, doubt in zip(query.claims, terms.log_odds, terms.doubts, strict=True)
    ]
    missing = {finding.claim.text for finding in findings if finding.is_missing}
    similarities = terms.similarities[queries.segments.members] + terms.offsets
    chosen, parts = apportion(similarities, comparison.aggregation, comparison.temperature)
    shares = []
    for index, part in enumerate(query.segments.parts):
        things = query.things[index]
        if regions.is_grid:
            vectors, own = list(map(queries.locator, things)), queries.vector(query.probes[index])
            # With one thing or none, the segment's own vector is about nothing else.
            maps = _maps(view, vectors if vectors[1:] else [sum(vectors, own)])
            box = _union([view.frame(one) for one in maps])
        else:
            maps, box = [similarities[index]], view.boxes[chosen[index]]
        # "cat sleeping" would only repeat the map of "cat".
        is_new = len(things) == 1 and things not in query.things[:index]
        is_single = is_new or (not things and part.kind != "whole")
        shares.append(
            Share(
                "segment",
                part.text,
                regions.in_pixels(box, size),
                float(similarities[index, chosen[index]]),
                parts[index] * (1 - comparison.global_weight),
                view.heat(maps[0]) if is_single or len(chosen) == 1 == len(maps) else None,
                missing.isdisjoint(thing.name for thing in things),
            )
        )
    if comparison.global_weight > 0:
        share = terms.whole.item()
        plain = share / comparison.global_weight
        shares.append(Share("whole", query.whole.text, (0, 0, *size), plain, share))
    if findings:
        foil = max(findings, key=lambda finding: finding.doubt).claim.foil
        shares.append(Share("foil", foil, None, np.nan, terms.claims.item()))
    if comparison.calibration is not None:
        shares.append(Share("hubness", "", None, np.nan, terms.hubness.item()))
    return Account(float(np.float32(terms.scores.item())), shares, findings, regions.seen(size))


def locate(view: View, queries: Queries, claim: Claim) -> np.ndarray:
    """Return the box, in the frame, around what a claim is about."""
    check = claim.checks[0]
    things: list[Thing] = [check.thing]
    if check.other and claim.kind in ("position", "role"):
        things.append(check.other)
    return _union([view.frame(one) for one in _maps(view, list(map(queries.locator, things)))])


def claim_table(findings: Iterable[Finding]) -> pd.DataFrame:
    """Return one row for each claim."""
    rows = [
        (f.claim.kind, f.claim.text, *(f.claim.span or (None, None)), f.probability, *f.box)
        for f in findings
    ]
    return pd.DataFrame(rows, columns=list(_CLAIM_COLUMNS)).astype(_CLAIM_COLUMNS)


def _maps(view: View, vectors: list[np.ndarray]) -> list[np.ndarray]:
    return list((view.vectors @ np.column_stack(vectors)).T) if vectors else []


def _union(boxes: list[np.ndarray]) -> np.ndarray:
    return np.r_[np.min(boxes, axis=0)[:2], np.max(boxes, axis=0)[2:]]
