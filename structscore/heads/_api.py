"""What the other packages use of this one."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ._head import Head
from ._migration import upgrade
from ._settings import AGGREGATIONS, Aggregation, ScoreSettings
from ._shipped import best_source, find_head
from ._stamp import ModelStamp, check_stamp

if TYPE_CHECKING:
    from ._module import HeadModule, Output
    from ._network import ClaimNetwork
    from ._training import CheckBatch, Targets, allowance, fit_weights, train_network

__all__ = [
    "AGGREGATIONS",
    "Aggregation",
    "CheckBatch",
    "ClaimNetwork",
    "Head",
    "HeadModule",
    "ModelStamp",
    "Output",
    "ScoreSettings",
    "Targets",
    "allowance",
    "best_source",
    "check_stamp",
    "find_head",
    "fit_weights",
    "train_network",
    "upgrade",
]


def __getattr__(name: str) -> Any:
    """Import on demand the names that need torch."""
    if name not in __all__:
        raise AttributeError(name)
    modules = (import_module(home, __package__) for home in ("._module", "._training"))
    return next(getattr(module, name) for module in modules if hasattr(module, name))
