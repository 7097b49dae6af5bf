"""What the other packages may use of ``metrics``, beside its public names."""

from ._ace.figures import RESOLUTION, tabulate_effects
from ._ace.task import Task, make_task
from ._ace.trials import Effect, start_trial
from ._measure import check_measurable, measure
from ._names import default_metric, get_metric
from ._ranking import relevant_pairs
from ._resampling import bootstrap_sums, check_bootstrap, mean_intervals

__all__ = [
    "RESOLUTION",
    "Effect",
    "Task",
    "bootstrap_sums",
    "check_bootstrap",
    "check_measurable",
    "default_metric",
    "get_metric",
    "make_task",
    "mean_intervals",
    "measure",
    "relevant_pairs",
    "start_trial",
    "tabulate_effects",
]
