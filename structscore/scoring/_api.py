"""What the other packages use of this one: the questions that they may put to a scorer."""

from __future__ import annotations

import copy

import numpy as np

from ..encoders._api import without_process_cache
from ._base import BaseScorer, Comparison
from ._breakdown import ScoreBreakdown, Share
from ._claims import claim_table
from ._cleaner import Cleaned, clean_captions

__all__ = [
    "BaseScorer",
    "Cleaned",
    "Comparison",
    "ScoreBreakdown",
    "Share",
    "claim_table",
    "clean_captions",
    "fitted_arrays",
    "for_encoding",
    "needs_pixels",
    "open_fitted",
    "open_unfitted",
    "preferring",
    "restore_fitted",
]


def open_unfitted(scorer: BaseScorer) -> Comparison:
    """Return the scorer's model and checked settings, which are enough to encode images."""
    return scorer._open()


def open_fitted(scorer: BaseScorer) -> Comparison:
    """Return the same with what ``fit`` learnt, which scores need."""
    return scorer._open_fitted()


def fitted_arrays(scorer: BaseScorer) -> dict[str, np.ndarray]:
    """Return what the scorer has learnt and uses, to be stored."""
    return scorer._fitted_arrays()


def restore_fitted(scorer: BaseScorer, arrays: dict[str, np.ndarray], model: str) -> None:
    """Give a scorer what ``fitted_arrays`` returned, for the model of this name or identity."""
    scorer._restore(arrays, model)


def needs_pixels(scorer: BaseScorer) -> bool:
    """Tell whether a score needs more of an image than its vectors and its edge map."""
    return scorer._needs_pixels()


def preferring(scorer: BaseScorer, source: str) -> BaseScorer:
    """Return the scorer, set to this source of regions if it leaves that choice open."""
    return scorer._preferring(source)


def for_encoding(scorer: BaseScorer) -> BaseScorer:
    """Return a copy that is light to send to workers, and keeps no vectors in the process."""
    light = copy.copy(scorer)
    for name in ("calibration_", "head_"):
        light.__dict__.pop(name, None)
    light.encoder = without_process_cache(scorer.encoder)
    return light
