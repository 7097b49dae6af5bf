"""One pair's score taken apart: each term's share, and where each segment and claim was seen."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..evidence._api import Queries
from ..regions._api import View
from ._aggregation import apportion
from ._claims import Finding, PixelBox, around, find, maps_of

if TYPE_CHECKING:
    from ._comparison import SegmentComparison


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


def take_apart(
    comparison: SegmentComparison, view: View, queries: Queries, size: tuple[int, int]
) -> ScoreBreakdown:
    """Score one image against one caption, and say where each part comes from."""
    [query], match, regions = queries.each, comparison.match(view, queries), comparison.regions
    in_pixels = partial(regions.in_pixels, size=size)
    evidence = comparison.evidence(view, queries) if comparison.foil_weight else None
    findings = find(comparison.head, evidence, view, queries, in_pixels) if evidence else []
    missing = {finding.claim.text for finding in findings if finding.is_missing}
    similarities = match.similarities[queries.segments.members] + match.offsets
    chosen, parts = apportion(similarities, comparison.aggregation, comparison.temperature)
    shares = []
    for index, part in enumerate(query.segments.parts):
        things = query.things[index]
        if regions.is_grid:
            vectors, own = list(map(queries.locator, things)), queries.vector(query.mixtures[index])
            # With one thing or none, the segment's own vector is about nothing else.
            maps = maps_of(view, vectors if vectors[1:] else [sum(vectors, own)])
            box = around(list(map(view.frame, maps)))
        else:
            maps, box = [similarities[index]], view.boxes[chosen[index]]
        # "cat sleeping" would only repeat the map of "cat".
        is_new = len(things) == 1 and things not in query.things[:index]
        is_single = is_new or (not things and part.kind != "whole")
        shares.append(
            Share(
                "segment",
                part.text,
                in_pixels(box),
                float(similarities[index, chosen[index]]),
                parts[index] * (1 - comparison.global_weight),
                view.heat(maps[0]) if is_single or len(chosen) == 1 == len(maps) else None,
                missing.isdisjoint(thing.name for thing in things),
            )
        )
    if comparison.global_weight > 0:
        share = match.whole.item()
        plain = share / comparison.global_weight
        shares.append(Share("whole", query.whole.text, (0, 0, *size), plain, share))
    doubt, hubness = (np.sum(loss).item() for loss in comparison.losses(view, evidence))
    if findings:
        foil = max(findings, key=lambda finding: finding.doubt).claim.foil
        shares.append(Share("foil", foil, None, np.nan, doubt))
    if hubness or comparison.calibration is not None:
        shares.append(Share("hubness", "", None, np.nan, hubness))
    score = (match.whole + match.segments + (doubt + hubness)).item()
    return ScoreBreakdown(float(np.float32(score)), shares, findings, regions.seen(size))
