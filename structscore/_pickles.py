"""The one migration for estimators that an earlier release pickled."""

from __future__ import annotations

from inspect import signature
from typing import Any

from sklearn.base import BaseEstimator


class MigratingEstimator(BaseEstimator):
    """The base of every estimator, which upgrades its state when it is unpickled."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(upgrade(type(self), state))


def upgrade(cls: type, state: dict[str, Any]) -> dict[str, Any]:
    """Return a pickle's state in today's form. A parameter that it lacks takes its default."""
    # A user's subclass need not repeat the parameters of its parent.
    defaults = {
        name: parameter.default
        for base in reversed(cls.__mro__)
        if issubclass(base, MigratingEstimator)
        for name, parameter in signature(base.__init__).parameters.items()
        if parameter.default is not parameter.empty
    }
    upgraded = defaults | state
    upgraded.pop("zoom", None)  # Earlier scorers had this parameter.
    if "judge" in defaults and "C" in state and "judge" not in state:
        # A verifier from before judges keeps the nine columns that a later step was fitted to.
        upgraded["_n_features"] = 9
    if len(state.get("_fitted_for", ())) == 2:
        upgraded["_fitted_for"] += (None,)  # It was fitted without a judge.
    return upgraded
