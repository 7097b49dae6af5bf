"""Large indexes without the model: real records, spliced two at a time."""

import math

import numpy as np

from structscore.search._contents import Contents
from structscore.search._records import Encoded

_NOISE = 0.3  # Of the real whole vectors' spread.


def splice(real: Contents, count: int, seed: int) -> list[Encoded]:
    """Return images whose left part is one real image's and whose right part is another's.

    The cut is at a random column of patches, and half of the results are mirrored. The whole
    vector mixes the two by their areas, with noise, and keeps the spread of the real vectors.
    """
    rng, side = np.random.default_rng(seed), math.isqrt(real.layout.boxes)
    records = real.records.unchecked.view(real.layout.dtype)[:, 0]
    wholes = real.wholes.unchecked.view("<f4")
    left, right = rng.integers(len(wholes), size=(2, count))
    cuts, is_mirrored = rng.integers(1, side, size=count), rng.random(count) < 0.5

    columns = np.where(is_mirrored[:, None], np.arange(side)[::-1], np.arange(side))
    patches = (np.arange(side)[:, None] * side + columns[:, None]).reshape(count, -1)
    sources = np.where(patches % side < cuts[:, None], left[:, None], right[:, None])
    share = (cuts / side).astype(np.float32)[:, None]
    centres = records["centre"] * records["steps"][:, :1]
    parts = {
        "centre": share * centres[left] + (1 - share) * centres[right],
        "sizes": (records["sizes"] * records["steps"][:, 1:])[sources, patches],
    }
    result = np.zeros(count, real.layout.dtype)
    result["signs"] = records["signs"][sources, patches]
    for column, (name, values) in enumerate(parts.items()):
        result["steps"][:, column] = steps = np.abs(values).max(axis=1) / 127
        result[name] = np.rint(values / steps[:, None])

    mean = wholes.mean(axis=0)
    mixed = share * (wholes[left] - mean) + (1 - share) * (wholes[right] - mean)
    mixed /= np.hypot(share, 1 - share)
    mixed += _NOISE * wholes.std(axis=0) * rng.standard_normal(mixed.shape, dtype=np.float32)
    mixed = mean + mixed / math.hypot(1, _NOISE)
    mixed = (mixed / np.linalg.norm(mixed, axis=1, keepdims=True)).astype("<f4")
    return [
        (whole.tobytes(), record.tobytes()) for whole, record in zip(mixed, result, strict=True)
    ]
