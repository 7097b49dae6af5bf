"""Large indexes without the model: real records, spliced two at a time."""

import math

import numpy as np

from structscore.regions._compression import from_nibbles, to_nibbles
from structscore.search._contents import Contents
from structscore.search._records import Encoded

_NOISE = 0.3  # Of the real whole vectors' spread.


def splice(real: Contents, count: int, seed: int) -> list[Encoded]:
    """Return images whose left part is one real image's and whose right part is another's.

    The cut is at a random column of patches, and half of the results are mirrored. Each part keeps
    its image's main directions. The whole vector mixes the two by their areas, with noise, and
    keeps the spread of the real vectors.
    """
    rng, side = np.random.default_rng(seed), math.isqrt(real.layout.boxes)
    records = real.records.unchecked.view(real.layout.dtype)[:, 0]
    wholes = real.wholes.unchecked.view("<f4")
    left, right = rng.integers(len(wholes), size=(2, count))
    cuts, is_mirrored = rng.integers(1, side, size=count), rng.random(count) < 0.5

    rank, share = real.layout.rank, (cuts / side).astype(np.float32)[:, None]
    is_left, directions = np.arange(rank) % 2 == 0, np.arange(rank) // 2
    sources = np.where(is_left, left[:, None], right[:, None])
    result = np.zeros(count, real.layout.dtype)
    for name in ("scales", "zeros", "basis", "mix"):
        result[name] = records[name][sources, directions]
    mix = from_nibbles(result["mix"], side**2).reshape(count, rank, side, side)
    is_own = (np.arange(side) < cuts[:, None])[:, None] == is_left[:, None]
    mix = np.where(is_own[:, :, None], mix, result["zeros"][..., None, None])
    mix[is_mirrored] = mix[is_mirrored, ..., ::-1]
    result["mix"] = to_nibbles(mix.reshape(count, rank, -1))
    centres = records["centre"] * records["step"][:, None]
    centres = share * centres[left] + (1 - share) * centres[right]
    result["step"] = np.abs(centres).max(axis=1) / 127
    result["centre"] = np.rint(centres / result["step"][:, None])

    mean = wholes.mean(axis=0)
    mixed = share * (wholes[left] - mean) + (1 - share) * (wholes[right] - mean)
    mixed /= np.hypot(share, 1 - share)
    mixed += _NOISE * wholes.std(axis=0) * rng.standard_normal(mixed.shape, dtype=np.float32)
    mixed = mean + mixed / math.hypot(1, _NOISE)
    mixed = (mixed / np.linalg.norm(mixed, axis=1, keepdims=True)).astype("<f4")
    return [
        Encoded(real.layout, whole.tobytes(), record.tobytes())
        for whole, record in zip(mixed, result, strict=True)
    ]
