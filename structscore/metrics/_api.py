"""What the other packages may use of ``metrics``, beside its public names."""

from ._ace.figures import RESOLUTION, tabulate_effects
from ._ace.formula import ACE_SCALE
from ._ace.task import Task
from ._ace.trials import Effect, start_trial
from ._measure import check_measurable, measure
from ._names import default_metric, get_metric
from ._ranking import relevant_pairs
from ._resampling import check_bootstrap, difference_interval, mean_intervals, unit_values

__all__ = [
    "ACE_SCALE",
    "RESOLUTION",
    "Effect",
    "Task",
    "check_bootstrap",
    "check_measurable",
    "default_metric",
    "difference_interval",
    "get_metric",
    "mean_intervals",
    "measure",
    "relevant_pairs",
    "start_trial",
    "tabulate_effects",
    "unit_values",
]
