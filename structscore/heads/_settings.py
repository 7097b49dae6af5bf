"""The scorer's parameters that enter the score's formula."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

Aggregation = str | Callable[[np.ndarray], float]
AGGREGATIONS = ("mean", "min", "softmin", "assignment")


class ScoreSettings(NamedTuple):
    """See ``CropSegmentScorer``."""

    aggregation: Aggregation
    temperature: float
    global_weight: float
    foil_weight: float
