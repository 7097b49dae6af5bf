"""What the verifier needs to know of one pair, read from the scorer's evidence."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, log_expit

from ..samples._api import Picture, original_size
from ..text._api import sentence_spans
from ._claims import Finding, Pair, find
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


class Verdict(NamedTuple):
    """A pair's values of ``FEATURES``, its claims, and each sentence's place and probability."""

    features: list[float]
    findings: list[Finding]
    sentences: list[tuple[int, int, float]]


def read_verdicts(
    comparison: SegmentComparison, items: Sequence[Picture], texts: Sequence[Any], detail: str
) -> list[Verdict]:
    """Read each pair once. The ``detail`` that is filled in is "claims", "sentences" or "both"."""
    verdicts = {}
    for position, pair in comparison.pairs(items, texts, with_checks=detail in ("claims", "both")):
        findings = []
        if detail in ("claims", "both"):
            size = original_size(items[position].read(reduced=True))
            findings = find(pair, comparison.claim_prior, comparison.regions, size)
        sentences = _sentences(pair) if detail in ("sentences", "both") else []
        verdicts[position] = Verdict(_features(pair), findings, sentences)
    # The claims reach past the token limit, so a long caption needs no warning.
    comparison.embeddings.too_long.clear()
    return [verdicts[position] for position in range(len(items))]


def _features(pair: Pair) -> list[float]:
    caption, output = pair.caption, pair.output
    log_odds, kinds = pair.bounded(output.claim_logits), np.array([c.kind for c in caption.claims])
    is_used = [c.checks[0].test != "number" and c.kind != "relation" for c in caption.claims]
    log_odds, kinds = (own[is_used & ~np.isnan(log_odds)] for own in (log_odds, kinds))
    length = max(len(caption.sentences), len(log_odds) / _SENTENCE_CLAIMS)
    chosen = (log_odds, *(log_odds[kinds == kind] for kind in _KINDS))
    lowest, *by_kind = (some.min(initial=_MAX_WEAKEST) for some in chosen)
    doubt = math.log(_DOUBT_FLOOR - log_expit(log_odds).sum() / length)
    weakest = lowest + _ALLOWANCE * math.log(length)
    return [float(output.cosine), doubt, weakest, *by_kind, float(output.caption_logit)]


def _sentences(pair: Pair) -> list[tuple[int, int, float]]:
    """Return every sentence. One that makes no claim has the probability NaN."""
    checked = zip(pair.caption.sentences, pair.output.sentence_logits.tolist(), strict=False)
    found = [(*sentence.span, expit(logit)) for sentence, logit in checked]
    spans = sentence_spans(pair.caption.segments.text)
    others = [s for s in spans if not any(start <= s[0] < end for start, end, _ in found)]
    return sorted(found + [(*span, np.nan) for span in others])
