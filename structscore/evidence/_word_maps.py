"""Evidence from the word maps: what is there, what it is like, and where it stands."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy.special import expit

from ._maps import EXCLUSION, Columns, Found, WordMaps, dot, peak, softmax
from ._queries import ClaimQuery

_RIVAL_TEMPERATURE = 0.5
_DISTANCE_SCALE = 0.2  # Of the picture's side.
_USUAL_COUNT = 2.5
_BROAD_SHARE = 0.12


def read_maps(maps: WordMaps) -> Found:
    """Yield the columns of every test that word maps can answer."""
    for test, asked in maps.asked(*_READERS):
        yield test, _READERS[test](maps, asked)


def _presence(maps: WordMaps, asked: ClaimQuery) -> Columns:
    own = maps.maps[asked.thing]
    return {
        "bias": 1,
        "part": asked.values[:, 0],  # A part of a body can be there and barely show.
        "peak": peak(own),
        "broad": peak(own, _BROAD_SHARE),
        "mean": own.mean(axis=1),
    }


def _attribute(maps: WordMaps, asked: ClaimQuery) -> Columns:
    """Ask whether the word fits somewhere that the thing is, and better than its rivals do."""
    maps = maps.close
    place, word = maps.places[asked.thing], maps.smooth[asked.word]
    # The rival nearest in meaning is the word itself, or a shade of it, and so sits out.
    nearest = (maps.vectors(asked.word) @ maps.vectors(asked.rivals).T).argmax(axis=1)
    rivals = maps.smooth[asked.rivals] / _RIVAL_TEMPERATURE
    top = rivals.max(axis=0)
    others = (1 - np.eye(len(rivals), dtype=np.float32)) @ np.exp(rivals - top)
    wins = expit(word / _RIVAL_TEMPERATURE - (top + np.log(others + 1e-20))[nearest])
    lead = word - maps.smooth[asked.rivals].mean(axis=0)
    thing = maps.smooth[asked.thing]
    alone: Columns = {
        "bias": 1,
        "wins": np.log(dot(place, wins) + 1e-4),
        "lead": dot(place, lead),
        "whole_lead": maps.whole[asked.word] - maps.whole[asked.rivals].mean(),
        "joint": (thing + 2 * lead).max(axis=1) - thing.max(axis=1),
        "anywhere": lead.max(axis=1),
    }
    is_paired = asked.other > 0
    columns: Columns = {name: column * ~is_paired for name, column in alone.items()}
    if is_paired.any():
        columns |= {f"paired_{name}": column * is_paired for name, column in alone.items()}
        exchanged = np.zeros((2, len(is_paired)))
        exchanged[:, is_paired] = _exchange(maps, asked.where(is_paired))
        columns |= {"exchange": exchanged[0], "joint_exchange": exchanged[1]}
    return columns


def _exchange(maps: WordMaps, pairs: ClaimQuery) -> tuple[np.ndarray, np.ndarray]:
    """Tell whether two attributes fit better as stated than exchanged. Their biases cancel.

    The first measure is over the places of the two things. In the second, each thing is looked for
    together with its attribute, which matters where the picture has several of it.
    """
    here, there = maps.apart(pairs.thing, pairs.other), maps.apart(pairs.other, pairs.thing)
    leaning = maps.maps[pairs.word] - maps.maps[pairs.other_word]
    smooth = maps.smooth[pairs.word] - maps.smooth[pairs.other_word]
    stated, exchanged = (
        (here + s).max(axis=1) + (there - s).max(axis=1) for s in (smooth, -smooth)
    )
    return np.tanh(dot(softmax(here) - softmax(there), leaning)), np.tanh((stated - exchanged) / 4)


def _swap(maps: WordMaps, asked: ClaimQuery) -> Columns:
    """Attributes of no known class have no rivals but each other."""
    exchange, joint = _exchange(maps.close, asked)
    return {"bias": 1, "exchange": exchange, "joint_exchange": joint}


def _larger(maps: WordMaps, asked: ClaimQuery) -> Columns:
    """Compare the areas of the two maps."""
    ours, theirs = (1 / extent.max(axis=1) for extent in _extents(maps, asked))
    return {"area": asked.values[:, 0] * np.tanh(np.log(ours / theirs))}


def _size(maps: WordMaps, asked: ClaimQuery) -> Columns:
    """A small thing beside a large one is a quality of each, and often a comparison too."""
    return _attribute(maps, asked) | _larger(maps, asked)


def _position(maps: WordMaps, asked: ClaimQuery) -> Columns:
    """Measure from the other object, or from the picture's middle, along the stated direction."""
    thing, other = maps.maps[asked.thing], maps.maps[asked.other]
    peaks = [softmax(thing - EXCLUSION * other), softmax(other - EXCLUSION * thing)]

    def along(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
        offsets = (ours - theirs * (asked.other > 0)[:, None]) @ maps.view.centres
        return np.tanh(dot(offsets, asked.values) / _DISTANCE_SCALE)

    return {"peak_offset": along(*peaks), "area_offset": along(*_extents(maps, asked))}


def _depth(maps: WordMaps, asked: ClaimQuery) -> Columns:
    """The nearer thing is the lower one, surely so only if both stand on one bare ground."""
    lower = sum(_position(maps, asked).values()) / 2
    return {"bias": 1, "lower": lower, "lower_on_ground": lower * (maps.view.things is not None)}


def _support(maps: WordMaps, asked: ClaimQuery) -> Columns:
    """What is on a thing, or rides it, is mostly higher."""
    offsets = (maps.places[asked.thing] - maps.places[asked.other]) @ maps.view.centres
    return {"bias": 1, "higher": -np.tanh(offsets[:, 1] / _DISTANCE_SCALE)}


def _number(maps: WordMaps, asked: ClaimQuery) -> Columns:
    """Tell one from several."""
    return _how_many(maps, asked, asked.values[:, 0])


def _count(maps: WordMaps, asked: ClaimQuery) -> Columns:
    """The maps tell few from many, and little more."""
    return {"bias": 1} | _how_many(
        maps, asked, np.log(asked.values[:, 0].clip(1, 8) / _USUAL_COUNT)
    )


def _how_many(maps: WordMaps, asked: ClaimQuery, stated: np.ndarray) -> Columns:
    number = maps.reference.number
    return {
        "stated": stated,
        "many_there": stated * (maps.places[asked.thing] @ maps.read(number[None])[0]),
        "many_in_all": stated * (maps.view.whole @ number / maps.unit),
    }


def _role(maps: WordMaps, asked: ClaimQuery) -> Columns:
    """Compare the phrase with its reverse, in which the other does the deed."""
    margins = peak(maps.maps[asked.word]) - peak(maps.maps[asked.other_word])
    in_all = maps.whole[asked.word] - maps.whole[asked.other_word]
    return {"bias": 1, "margin": np.tanh(margins), "whole_margin": np.tanh(in_all)}


def _caption(maps: WordMaps, asked: ClaimQuery) -> Columns:
    return {"bias": 1, "peak": peak(maps.maps[asked.word])}


def _extents(maps: WordMaps, asked: ClaimQuery) -> list[np.ndarray]:
    """Return, for both objects, weights over the upper half of their maps that sum to 1."""
    extents = []
    for ends in ((asked.thing, asked.other), (asked.other, asked.thing)):
        own = maps.apart(*ends)
        above = (own - (own.mean(axis=1) + own.max(axis=1))[:, None] / 2).clip(0) + 1e-6
        extents.append(above / above.sum(axis=1, keepdims=True))
    return extents


_READERS: dict[str, Callable[[WordMaps, ClaimQuery], Columns]] = {
    "presence": _presence,
    **dict.fromkeys(("colour", "material", "quality", "action"), _attribute),
    "size": _size,
    "swap": _swap,
    "larger": _larger,
    "position": _position,
    "depth": _depth,
    "support": _support,
    "number": _number,
    "count": _count,
    "role": _role,
    "caption": _caption,
}
