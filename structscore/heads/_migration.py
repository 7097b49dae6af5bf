"""The one migration for a head that an earlier release learned, from a pickle or an index.

The first heads were linear in hand-made features, and are known by their weight "lead". Later ones
only have other names for a few weights.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..evidence._api import Reference
from ._head import Head

# These weigh the same statistics as they did, and are what adapted such a head to its model.
_KEPT = {
    **{f"presence.{n}": f"presence.{n}" for n in ("bias", "peak", "broad", "mean", "whole")},
    **{f"presence.{n}": f"presence.{n}" for n in ("usual", "usual_spread")},
    **{f"caption.{n}": f"caption.word_{n}" for n in ("peak", "whole", "usual", "usual_spread")},
    **{f"position.{n}": f"position.{n}" for n in ("peak_offset", "area_offset")},
    "presence.part": "presence.value",
    "caption.bias": "caption.bias",
}
_RENAMED = {
    "number": "one_or_many",
    "support": "rests_on",
    "swap": "foreign_attribute",
    "log_doubt": "confidence",
}


def upgrade(learned: Head, shipped: Head) -> Head:
    """Return a head in today's form. ``shipped`` is the one for its model and regions.

    Its typical images and captions go on measuring hubness. Where the model now has a trained
    network, that takes the place of the linear weights.
    """
    if "lead" not in learned.weights:
        names = (".".join(_RENAMED.get(p, p) for p in name.split(".")) for name in learned.weights)
        return replace(learned, weights=dict(zip(names, learned.weights.values(), strict=True)))
    old = learned.reference
    assert old is not None and old.images is not None
    if shipped.reference and shipped.network:
        reference = replace(shipped.reference, images=old.images, captions=old.captions)
        return replace(shipped, reference=reference)
    kept = {new: learned.weights.get(name, 0.0) for name, new in _KEPT.items()}
    typical = np.vstack([old.images, 0 * old.centre])
    reference = Reference(old.centre, None, old.spread, old.images, old.captions, typical)
    return Head(shipped.weights | kept, reference, learned.model)
