"""What the other packages use of this one: the questions that they may put to a scorer."""

from __future__ import annotations

import copy

from ..encoders._api import without_process_cache
from ..samples._api import Samples
from ._account import Account, Share, claim_table
from ._base import BaseScorer, Comparison
from ._calibration import Calibration

__all__ = [
    "Account",
    "BaseScorer",
    "Calibration",
    "Comparison",
    "Share",
    "bank_of",
    "claim_table",
    "for_encoding",
    "needs_pixels",
    "open_fitted",
    "open_for",
    "open_unfitted",
    "preferring",
]


def open_unfitted(scorer: BaseScorer) -> Comparison:
    """Return the scorer's model and checked settings, which are enough to encode images."""
    return scorer._open()


def open_fitted(scorer: BaseScorer) -> Comparison:
    """Return the same with what ``fit`` learnt, which scores need."""
    return scorer._open_fitted()


def open_for(scorer: BaseScorer, samples: Samples) -> Comparison:
    """Return ``open_fitted`` after every check that ``similarity`` makes of these samples."""
    return scorer._begin(samples)[0]


def bank_of(scorer: BaseScorer) -> Calibration | None:
    """Return the calibration that the scorer uses, if any."""
    return scorer._bank()


def needs_pixels(scorer: BaseScorer) -> bool:
    """Tell whether a score needs more of an image than its vectors and its edge map."""
    return scorer._needs_pixels()


def preferring(scorer: BaseScorer, source: str) -> BaseScorer:
    """Return the scorer, set to this source of regions if it leaves that choice open."""
    return scorer._preferring(source)


def for_encoding(scorer: BaseScorer) -> BaseScorer:
    """Return a copy that is light to send to workers, and keeps no vectors in the process."""
    light = copy.copy(scorer)
    light.__dict__.pop("calibration_", None)
    light.encoder = without_process_cache(scorer.encoder)
    return light
