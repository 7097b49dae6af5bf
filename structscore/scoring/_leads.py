"""Vectors that lead to a caption's best images, for a search that cannot score them all."""

from __future__ import annotations

import numpy as np

from ._queries import Queries, Query

# Beside the whole caption, whose weight is 1.
_OBJECT_WEIGHT = 0.25
_SINGLED_OUT_WEIGHT = 0.5
_MOST_SINGLED_OUT = 3


def find_leads(queries: Queries, query: Query) -> np.ndarray:
    """Return rows that the whole vectors of the caption's best images are likely to be near.

    The first is the affirmed caption, drawn towards each object and away from each denied one.
    Each further row singles out one object, which a larger one may otherwise drown.
    """
    lead, wanted = queries.known[query.whole], []
    for claim in query.claims:
        if len(claim.checks) == 1 and claim.checks[0].test == "presence":
            thing = queries.locator(claim.checks[0].thing)
            lead = lead + _OBJECT_WEIGHT * (-thing if claim.denied else thing)
            wanted += [] if claim.denied else [thing]
    singled_out = wanted[:_MOST_SINGLED_OUT] if len(wanted) > 1 else []
    return np.stack([lead, *(lead + _SINGLED_OUT_WEIGHT * thing for thing in singled_out)])
