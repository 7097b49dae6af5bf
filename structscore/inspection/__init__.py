"""Finding out what a model looks at, and how well a system does."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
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

# Names load on first use, so that a command waits for no code that it does not run.
_HOMES = {
    "Explanation": "._explain",
    "Grades": "._grade.grades",
    "audit": "._audit.run",
    "audit_report": "._audit.report",
    "compare_audits": "._audit.comparison",
    "explain": "._explain",
    "grade": "._grade.run",
    "plot_ace": "._audit.plots",
    "plot_ace_heatmap": "._audit.plots",
    "unmoved_captions": "._audit.table",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)


def __dir__() -> list[str]:
    return __all__
