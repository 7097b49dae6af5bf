"""A head: the weights that turn one model's evidence into log odds."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..evidence._api import TESTS, Evidence, Reference
from . import _formula
from ._lessons import Lessons
from ._stamp import ModelStamp

_IMPORTANCE = {"rank: text to image": 10, "rank: image to text": 10, "rank": 3, "claims": 30}
_PULL = 30.0  # Towards the weights that the fit starts from, divided by the number of true pairs.


@dataclass(frozen=True, eq=False, repr=False)
class Head:
    """Every number that a score, a verdict or a claim's probability takes from data.

    Attributes
    ----------
    weights : dict
        By name, such as "presence.peak" for the column ``peak`` of the test ``presence``.
    reference : Reference or None
        None for a model that nobody has measured. Its verdicts are then not calibrated.
    model : ModelStamp, str or None
        What it was fitted for, unless it is shipped.
    """

    weights: dict[str, float]
    reference: Reference | None = None
    model: ModelStamp | str | None = None

    @property
    def lead(self) -> float:
        """How much a box's lead over the whole image adds to a segment's similarity."""
        return self.weights["lead"]

    def claims(self, evidence: Evidence) -> np.ndarray:
        """Return the log odds of each claim of each caption in turn, if its things are there.

        They are NaN for a claim that no source checked.
        """
        log_odds, is_checked = self._claims(evidence)
        return np.where(is_checked, log_odds, np.nan)[evidence.logic.members]

    def by_source(self, evidence: Evidence) -> dict[str, np.ndarray]:
        """Return those log odds from the judge alone and from the rest alone, if there is one."""
        if "judge" not in evidence.whole:
            return {}
        as_said = Head({f"{test}.judge": 1.0 for test in TESTS})
        return {
            "maps": self.claims(evidence.only(lambda name: not name.startswith("judge"))),
            "judge": as_said.claims(evidence.only(lambda name: name == "judge")),
        }

    def doubts(self, evidence: Evidence) -> np.ndarray:
        """Return how much each of those claims counts against its caption's score."""
        return _formula.doubts("score", self._weights, evidence, self._claims(evidence))

    def costs(self, evidence: Evidence) -> tuple[np.ndarray, np.ndarray]:
        """Return each caption's doubt, from 0 to 1, and the pair's hubness."""
        return _formula.costs(self._weights, evidence, self._claims(evidence))

    def verdicts(self, evidence: Evidence) -> np.ndarray:
        """Return the log odds that each caption is true."""
        return _formula.verdicts(self._weights, evidence, self._claims(evidence))

    def arrays(self) -> dict[str, np.ndarray]:
        """Return the weights and the reference as arrays, to be stored."""
        weights = {f"weight {name}": np.array([value]) for name, value in self.weights.items()}
        vectors = vars(self.reference).items() if self.reference else ()
        return weights | {name: np.atleast_1d(v) for name, v in vectors if v is not None}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], model: str | None = None) -> Head:
        """Return the measured head that ``arrays`` took apart."""
        weights = {n.split()[1]: a.item() for n, a in arrays.items() if n.startswith("weight ")}
        vectors = {
            n: arrays[n].astype(np.float32) for n in ("centre", "number", "images", "captions")
        }
        return cls(weights, Reference(nouns=None, spread=arrays["spread"].item(), **vectors), model)

    def _claims(self, evidence: Evidence) -> _formula.Claims:
        return _formula.weigh_claims(self._weights, evidence)

    @cached_property
    def _weights(self) -> dict[str, float]:
        given = {f"{t}.{name}": w for t, test in TESTS.items() for name, w in test.weights.items()}
        return given | self.weights

    def __repr__(self) -> str:
        return f"Head({len(self.weights)} weights)"


def adapt(
    head: Head, lessons: Lessons, evidence: Evidence, foil_weight: float, true_pairs: int
) -> dict[str, float]:
    """Return a head's weights, moved towards what the lessons teach: further for more pairs."""
    from ._fitting import Objective, fit_weights

    objective = Objective(lessons, evidence, _IMPORTANCE, foil_weight)
    return fit_weights(objective, head._weights, lambda _: _PULL / true_pairs)
