"""What the verifier needs to know of one pair, read from the scorer's evidence."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import log_expit

from .._parallel import one_blas_thread
from ..samples._api import Picture, original_size
from ._claims import Finding, find
from ._comparison import SegmentComparison

_KINDS = ("object", "attribute", "count", "position", "absence", "role")
FEATURES = (
    "similarity",
    "log_doubt",
    "weakest_claim",
    *(f"weakest_{kind}" for kind in _KINDS),
    "log_odds",
)

_MAX_WEAKEST = 4.0
_DOUBT_FLOOR = 0.02
# Of many true claims one will look weak, so the weakest gains this times the log of the length.
_ALLOWANCE = 0.6
_SENTENCE_CLAIMS = 4


class PairEvidence(NamedTuple):
    """A pair's values of ``FEATURES``, and its claims."""

    features: list[float]
    findings: list[Finding]


def read_verdicts(
    comparison: SegmentComparison, items: Sequence[Picture], texts: Sequence[Any], with_boxes: bool
) -> list[PairEvidence]:
    """Read each pair once."""
    pairs, head = {}, comparison.head
    for position, view, own in comparison.each(items, [[text] for text in texts], True):
        in_pixels = None
        if with_boxes:
            size = original_size(items[position].read(reduced=True))
            in_pixels = partial(comparison.regions.in_pixels, size=size)
        with one_blas_thread():
            evidence = comparison.evidence(view, own)
            findings = find(head, evidence, view, own, in_pixels)
            cosine = own.sentences.maps(view.whole[None]).item()
        summary = _summary(findings, len(own.each[0].sentences))
        pairs[position] = PairEvidence([cosine, *summary, head.verdicts(evidence).item()], findings)
    # The claims reach past the token limit, so a long caption needs no warning.
    comparison.embeddings.too_long.clear()
    return [pairs[position] for position in range(len(items))]


def _summary(findings: list[Finding], sentences: int) -> list[float]:
    checked = [f for f in findings if not np.isnan(f.log_odds) and f.claim.kind != "relation"]
    log_odds, kinds = np.array([f.log_odds for f in checked]), [f.claim.kind for f in checked]
    length = max(sentences, len(checked) / _SENTENCE_CLAIMS)
    chosen = (log_odds, *(log_odds[np.array(kinds) == kind] for kind in _KINDS))
    lowest, *by_kind = (some.min(initial=_MAX_WEAKEST) for some in chosen)
    doubt = math.log(_DOUBT_FLOOR - log_expit(log_odds).sum() / length)
    return [doubt, lowest + _ALLOWANCE * math.log(length), *by_kind]
