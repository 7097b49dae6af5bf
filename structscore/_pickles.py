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
        super().__setstate__(defaults | state)
