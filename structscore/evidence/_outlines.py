"""Evidence from the outlines of things on a plain background: how many, and which is larger."""

from __future__ import annotations

import numpy as np
from scipy.special import expit

from ._maps import Found, WordMaps, nearness

_IDENTITY_SCALE = 0.25


def read_outlines(maps: WordMaps) -> Found:
    """Yield columns for counts and sizes, if the picture has several separate things."""
    for test, asked in maps.asked("count", "size", "larger"):
        if not (things := maps.view.things):
            return
        # How surely each thing is the object: against the other object, or else alone.
        leaning = maps.view.over_things(maps.maps[asked.thing] - maps.maps[asked.other], things)
        highest, lowest = leaning.max(axis=1), leaning.min(axis=1)
        middle = np.where(asked.other > 0, (highest + lowest) / 2, highest - 1.5)
        shares = expit(2 * (leaning - middle[:, None]) / _IDENTITY_SCALE)
        stated, of_other = asked.values.T
        if test == "count":
            found = shares.sum(axis=1)
            more = np.tanh(2 * (2 * found - len(things.boxes)))
            lead = (asked.other > 0) * np.sign(stated - of_other) * more
            yield test, {"outlines": nearness(found, stated), "outline_lead": lead}
        else:
            areas = (things.boxes[:, 2] - things.boxes[:, 0]) ** 2
            yield (
                test,
                {"outlines": stated * np.tanh((2 * shares - 1) @ areas / areas.sum() / 0.15)},
            )
