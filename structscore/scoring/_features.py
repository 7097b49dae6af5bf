"""The features of a pair, which the verifier's ``transform`` returns and its ``fit`` weighs."""

from __future__ import annotations

import math

import numpy as np
from scipy.special import log_expit

from ._crop_segment import CropSegmentScorer
from ._pair import Pair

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

# These do not depend on what kinds of error the false captions have.
GENERAL_FEATURES = ("similarity", "log_doubt", "weakest_claim", "log_odds", "judge")


def feature_names(scorer: CropSegmentScorer) -> tuple[str, ...]:
    return FEATURES if scorer.judge is None else (*FEATURES, "judge")


def features_of(pair: Pair) -> list[float]:
    """Return the row of ``transform`` for one pair, in the order of ``feature_names``."""
    claims, output = pair.caption.claims, pair.output
    log_odds, kinds = (
        pair.capped_by_objects(output.claim_logits),
        np.array([c.kind for c in claims]),
    )
    # The features of single claims leave out plurals and relations, whose checks are weak.
    is_used = [c.checks[0].type != "one_or_many" and c.kind != "relation" for c in claims]
    log_odds, kinds = (column[is_used & ~np.isnan(log_odds)] for column in (log_odds, kinds))
    length = max(len(pair.caption.sentences), len(log_odds) / _SENTENCE_CLAIMS)
    return [
        float(output.cosine),
        math.log(_DOUBT_FLOOR - log_expit(log_odds).sum() / length),
        log_odds.min(initial=_MAX_WEAKEST) + _ALLOWANCE * math.log(length),
        *(log_odds[kinds == kind].min(initial=_MAX_WEAKEST) for kind in _KINDS),
        float(output.caption_logit),
        *([pair.judgement.raw_sentences[1:].min()] if pair.judgement else []),
    ]
