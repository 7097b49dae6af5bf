"""Finding out what a model looks at, and how well a system does."""

from ._audit import audit, audit_report, plot_ace, plot_ace_heatmap, unmoved_captions
from ._explain import Explanation, explain
from ._grade import Grades, grade

__all__ = [
    "Explanation",
    "Grades",
    "audit",
    "audit_report",
    "explain",
    "grade",
    "plot_ace",
    "plot_ace_heatmap",
    "unmoved_captions",
]
