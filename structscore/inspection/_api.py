"""What the command line uses of ``inspection``, beside its public names."""

from importlib import import_module
from typing import Any

from ._checking import claims_by_row, read_labels, unchecked_spans
from ._cuts import cut_page
from ._verdicts import Verdict, verdict_page

# Each of these serves one command, and so loads on first use.
_HOMES = {
    "Gallery": "._gallery",
    "findings": "._audit.findings",
    "summary_table": "._audit.findings",
}

__all__ = [
    "Verdict",
    "cut_page",
    "claims_by_row",
    "read_labels",
    "unchecked_spans",
    "verdict_page",
    *_HOMES,
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __package__), name)
