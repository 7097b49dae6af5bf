"""What the other packages may use of ``metrics``, beside its public names."""

from ._ace import ACE_SCALE
from ._measure import Measurement
from ._names import DEFAULT_METRICS, get_metric
from ._ranking import relevant_pairs
from ._resampling import (
    bootstrap_sums,
    check_bootstrap,
    difference_interval,
    mean_intervals,
    ratio_interval,
    unbounded_interval,
    unit_values,
)
from ._trials import Effect, Task, Trial

__all__ = [
    "ACE_SCALE",
    "DEFAULT_METRICS",
    "Effect",
    "Measurement",
    "Task",
    "Trial",
    "bootstrap_sums",
    "check_bootstrap",
    "difference_interval",
    "get_metric",
    "mean_intervals",
    "ratio_interval",
    "relevant_pairs",
    "unbounded_interval",
    "unit_values",
]
