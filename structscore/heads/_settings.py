"""The numbers and choices in the score's formula that the user sets."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

Aggregation = str | Callable[[np.ndarray], float]
AGGREGATIONS = ("mean", "min", "softmin", "assignment")


class ScoreSettings(NamedTuple):
    """The parameters of ``CropSegmentScorer`` that enter the formula."""

    aggregation: Aggregation
    temperature: float
    global_weight: float
    foil_weight: float
