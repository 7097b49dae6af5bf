"""From the scorer's evidence about one pair to the features that a verdict rests on."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, get_args

import numpy as np
from scipy.special import log_expit

from ..samples._api import Picture, original_size
from ..text._api import Claim, ClaimKind, affirmed_sentences
from ._account import PixelBox, locate
from ._queries import group_of
from ._scales import UNFITTED

if TYPE_CHECKING:
    from ._matching import SegmentComparison

KINDS = get_args(ClaimKind)[:6]
FEATURES = ("similarity", "log_doubt", "weakest_claim", *(f"weakest_{kind}" for kind in KINDS))
GENERAL = 3
"""The first so many features do not depend on what kinds of error the false captions have."""

SURE = 4.0
"""The log odds at which a weakest claim is capped, and which stands where there is none."""
DOUBT_FLOOR = 0.02
ALLOWANCE = 0.6
"""Of many true claims one will look weak, so the weakest gains this times the log of the length."""
_SENTENCE_CLAIMS = 4


class Reading(NamedTuple):
    """What the scorer saw of one pair.

    Attributes
    ----------
    similarity : float
        The plain cosine, averaged over the sentences that claim something.
    length : float
        In sentences, of which a long one counts as several.
    claims : list of Claim
    log_odds : ndarray of shape (claims,)
        From an even prior.
    boxes : list
        Where each claim was checked, if that was asked for.
    """

    similarity: float
    length: float
    claims: list[Claim]
    log_odds: np.ndarray
    boxes: list[PixelBox]

    @property
    def groups(self) -> list[str]:
        """The entry of the scales that weighs each claim."""
        return [group_of(claim.checks[0], claim.denied) for claim in self.claims]

    def weighed(self, scales: dict[str, list[float]]) -> np.ndarray:
        """Return the claims' log odds among captions of which half have an error."""
        slopes, shifts = np.reshape([scales.get(g, UNFITTED) for g in self.groups], (-1, 2)).T
        return slopes * self.log_odds + shifts

    def features(self, scales: dict[str, list[float]]) -> list[float]:
        """Return the values of ``FEATURES``."""
        log_odds, kinds = self.weighed(scales), np.array([claim.kind for claim in self.claims], str)
        doubt = -log_expit(log_odds).sum() / self.length
        chosen = (log_odds, *(log_odds[kinds == kind] for kind in KINDS))
        lowest, *by_kind = (some.min(initial=SURE) for some in chosen)
        weakest = lowest + ALLOWANCE * math.log(self.length)
        return [self.similarity, math.log(doubt + DOUBT_FLOOR), weakest, *by_kind]


def read(
    comparison: SegmentComparison, items: Sequence[Picture], texts: Sequence[Any], with_boxes: bool
) -> Iterator[tuple[int, Reading]]:
    """Yield the position and the reading of each pair, in any order."""
    queries = comparison.embed(texts)
    spoken = [affirmed_sentences(q.segments.text, q.graph, q.claims) for q in queries.each]
    flat = [sentence for sentences in spoken for sentence in sentences]
    vectors = dict(zip(flat, comparison.embeddings.texts(flat), strict=True))
    for positions, view in comparison.regions.each(items):
        for position in positions:
            own = queries.take([position])
            # That a noun is singular or plural helps to rank, and is too little to call it false.
            kept = [claim.checks[0].test != "number" for claim in own.each[0].claims]
            claims = [claim for claim, keep in zip(own.each[0].claims, kept, strict=True) if keep]
            boxes = []
            if with_boxes and claims:
                size = original_size(items[position].read(reduced=True))
                boxes = [comparison.regions.in_pixels(locate(view, own, c), size) for c in claims]
            yield (
                position,
                Reading(
                    float(np.mean([vectors[text] @ view.whole for text in spoken[position]])),
                    max(len(spoken[position]), len(claims) / _SENTENCE_CLAIMS),
                    claims,
                    comparison.log_odds(view, own)[np.array(kept, dtype=bool)],
                    boxes,
                ),
            )
