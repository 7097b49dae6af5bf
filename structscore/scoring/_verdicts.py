"""What the verifier needs to know of one pair, read from the scorer's evidence."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import expit, log_expit

from ..samples._api import Picture, original_size
from ..text._api import sentence_spans
from ._claims import Pair, find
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


def feature_names(scorer: Any) -> tuple[str, ...]:
    """Return the names of the features that are read with this scorer."""
    return FEATURES if scorer.judge is None else (*FEATURES, "judge")


def read_verdicts(
    comparison: SegmentComparison,
    items: Sequence[Picture],
    texts: Sequence[Any],
    details: tuple[str, ...],
) -> dict[int, tuple[list[float], list[Any], list[Any]]]:
    """Return, by position, each pair's features, claims and sentences.

    The last two are empty unless ``details`` holds "claims" and "sentences".
    """
    verdicts = {}
    for position, pair in comparison.pairs(items, texts, with_checks="claims" in details):
        features, findings, picture = _features(pair), [], items[position]
        if judge := comparison.judge:
            features.append(judge.lowest_answer(picture, comparison.tables(pair.captions)))
        if "claims" in details:
            size = original_size(picture.read(reduced=True))
            findings = find(pair, comparison.claim_prior, comparison.regions, size)
        verdicts[position] = features, findings, _sentences(pair) if "sentences" in details else []
    # The claims reach past the token limit, so a long caption needs no warning.
    comparison.embeddings.too_long.clear()
    return verdicts


def _features(pair: Pair) -> list[float]:
    caption, output = pair.caption, pair.output
    log_odds, kinds = (
        pair.capped_by_objects(output.claim_logits),
        np.array([c.kind for c in caption.claims]),
    )
    is_used = [c.checks[0].type != "one_or_many" and c.kind != "relation" for c in caption.claims]
    log_odds, kinds = (own[is_used & ~np.isnan(log_odds)] for own in (log_odds, kinds))
    length = max(len(caption.sentences), len(log_odds) / _SENTENCE_CLAIMS)
    chosen = (log_odds, *(log_odds[kinds == kind] for kind in _KINDS))
    lowest, *by_kind = (some.min(initial=_MAX_WEAKEST) for some in chosen)
    doubt = math.log(_DOUBT_FLOOR - log_expit(log_odds).sum() / length)
    weakest = lowest + _ALLOWANCE * math.log(length)
    return [float(output.cosine), doubt, weakest, *by_kind, float(output.caption_logit)]


def _sentences(pair: Pair) -> list[tuple[int, int, str, float]]:
    """Return each sentence's place, text and probability, which is NaN if it makes no claim."""
    text, spans = pair.caption.segments.text, [each.span for each in pair.caption.sentences]
    found = dict(zip(spans, expit(pair.output.sentence_logits.tolist()), strict=False))
    spans += [s for s in sentence_spans(text) if not any(a <= s[0] < b for a, b in found)]
    return [(a, b, text[a:b], found.get((a, b), np.nan)) for a, b in sorted(spans)]
