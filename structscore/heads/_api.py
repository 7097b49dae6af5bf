"""What the other packages use of this one."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ._head import Head, best_source, find_head
from ._migration import upgrade
from ._settings import AGGREGATIONS, Aggregation, ScoreSettings
from ._stamp import ModelStamp, check_stamp

if TYPE_CHECKING:
    from ._module import ClaimNetwork, HeadModule, Output

__all__ = [
    "AGGREGATIONS",
    "Aggregation",
    "ClaimNetwork",
    "Head",
    "HeadModule",
    "ModelStamp",
    "Output",
    "ScoreSettings",
    "best_source",
    "check_stamp",
    "find_head",
    "upgrade",
]


def __getattr__(name: str) -> Any:
    """Import on demand the names that need torch."""
    if name not in __all__:
        raise AttributeError(name)
    return getattr(import_module("._module", __package__), name)
