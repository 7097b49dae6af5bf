"""Finding out what a model looks at, and how well a system does."""

from ._audit.comparison import compare_audits
from ._audit.plots import plot_ace, plot_ace_heatmap
from ._audit.report import audit_report
from ._audit.run import audit
from ._audit.table import unmoved_captions
from ._explain import Explanation, explain
from ._grade.grades import Grades
from ._grade.run import grade

__all__ = [
    "Explanation",
    "Grades",
    "audit",
    "audit_report",
    "compare_audits",
    "explain",
    "grade",
    "plot_ace",
    "plot_ace_heatmap",
    "unmoved_captions",
]
