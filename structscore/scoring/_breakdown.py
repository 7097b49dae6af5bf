"""One pair's score taken apart: each term's share, and where each segment and claim was seen."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..heads._api import ScoreSettings
from ..regions._api import Regions
from ._claims import Finding, Pair, PixelBox, around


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
    pair: Pair,
    findings: list[Finding],
    regions: Regions,
    settings: ScoreSettings,
    size: tuple[int, int],
) -> ScoreBreakdown:
    """Say where each part of a pair's score comes from."""
    view, caption, output = pair.view, pair.caption, pair.output
    vector = pair.captions.term if regions.is_grid else pair.captions.phrase
    missing = {finding.claim.text for finding in findings if finding.is_missing}
    shares = []
    for index, (part, things) in enumerate(
        zip(caption.segments.parts, caption.things, strict=True)
    ):
        maps, box = [view.vectors @ vector(caption.phrases[index])], None
        if regions.is_grid:
            maps = list(map(pair.map_of, things)) or maps
            box = around(list(map(view.frame, maps)))
        # "cat sleeping" would only repeat the map of "cat".
        is_new = len(things) == 1 and things not in caption.things[:index]
        is_single = is_new or (not things and part.kind != "whole")
        shares.append(
            Share(
                "segment",
                part.text,
                regions.in_pixels(
                    view.boxes[output.segment_crops[index]] if box is None else box, size
                ),
                float(output.segment_similarities[index]),
                float(output.segment_shares[index]),
                view.heat(maps[0]) if is_single or len(caption.things) == 1 == len(maps) else None,
                missing.isdisjoint(thing.name for thing in things),
            )
        )
    if weight := settings.global_weight:
        cosine = float(output.cosine)
        shares.append(Share("whole", caption.affirmed, (0, 0, *size), cosine, weight * cosine))
    if findings:
        foil = max(findings, key=lambda finding: finding.loss).claim.foil
        shares.append(
            Share("foil", foil, None, np.nan, -settings.foil_weight * float(output.doubt))
        )
    if output.hubness:
        shares.append(Share("hubness", "", None, np.nan, -float(output.hubness)))
    return ScoreBreakdown(float(np.float32(output.score)), shares, findings, regions.seen(size))
