"""The one migration for estimators that an earlier release pickled."""

from __future__ import annotations

from inspect import signature
from typing import Any

from sklearn.base import BaseEstimator


class MigratingEstimator(BaseEstimator):
    """The base of every estimator. A parameter that its pickle lacks takes its default."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A user's subclass need not repeat the parameters of its parent.
        defaults = {
            name: parameter.default
            for base in reversed(type(self).__mro__)
            if issubclass(base, MigratingEstimator)
            for name, parameter in signature(base.__init__).parameters.items()
            if parameter.default is not parameter.empty
        }
        if "_fitted_for" in state and len(state["_fitted_for"]) == 2:
            state = state | {"_fitted_for": (*state["_fitted_for"], None)}  # It had no judge.
        if "judge" in defaults and "C" in state and "judge" not in state:
            # A verifier keeps the nine columns that a later step of its pipeline was fitted to.
            state = state | {"_n_features": 9}
        state.pop("zoom", None)  # Earlier scorers had this parameter.
        super().__setstate__(defaults | state)
