"""The upgrade of a `Grades` that an earlier release pickled. Those pickles name this module."""

from __future__ import annotations

from typing import Any, NamedTuple


class Calibration(NamedTuple):
    """What earlier releases estimated ``false_rate`` from. It is unpickled and then dropped."""

    slope: float
    shift: float
    spread: float


def upgrade(state: dict[str, Any]) -> tuple[Any, ...]:
    """Return the arguments of `Grades` that compute the figures again from the stored verdicts."""
    rows, checked = state["rows"], state["_facts"]
    checked = checked.assign(text=rows["text"].iloc[checked.index].map(str).to_numpy())
    names = state["_by"], state["pair_by"], state["_labels"]
    return rows, rows, state["claims"], checked, *names, state["_resampling"]
