"""What an image's regions show for each test: a few features, which the scales weigh.

Nothing here knows where the regions came from. Similarities are in units of the spread of many
nouns' maps, about 0.02 for SigLIP 2, so the constants hold for any model.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from ..regions._api import Things, View
from ..text._api import Claim, SceneGraph, find_claims

_PEAK_SHARE = 0.02  # Of the regions: four patches of 196.
_PLACE_TEMPERATURE = 0.75
_RIVAL_TEMPERATURE = 0.5
_EXCLUSION = 0.33  # How much of the other object's map is taken off an object's own.
_BESIDE_EXCHANGE = 0.4  # How much an attribute's own evidence counts where two can be exchanged.
_IDENTITY_SCALE = 0.25
_DISTANCE_SCALE = 0.2  # Of the picture's side.
_USUAL_COUNT = 2.5

Features = Sequence[np.ndarray | float]


class Asked(NamedTuple):
    """The checks of one test. Rows are those of the maps, and row 0, which is blank, is none.

    Attributes
    ----------
    thing, other, word, other_word : ndarray of shape (checks,)
    values : ndarray of shape (checks, 2)
    rivals : ndarray of shape (rivals,)
        The words that a stated attribute competes with.
    """

    thing: np.ndarray
    other: np.ndarray
    word: np.ndarray
    other_word: np.ndarray
    values: np.ndarray
    rivals: np.ndarray


@dataclass(frozen=True, eq=False)
class Sight:
    """One image's maps for a table of words.

    Attributes
    ----------
    view : View
    table : ProbeTable
    number : ndarray of shape (width,)
        The direction from few things to many.
    unit : callable
        Gives the spread of a view's maps.
    words : callable
        Gives the centred vectors of any other words.
    """

    view: View
    table: Any
    number: np.ndarray
    unit: Callable[[View], float]
    words: Callable[[Sequence[str]], np.ndarray]

    @cached_property
    def spread(self) -> float:
        return self.unit(self.view)

    @cached_property
    def maps(self) -> np.ndarray:
        """Of shape (rows, regions)."""
        return self.table.maps(self.view.vectors) / self.spread

    @cached_property
    def smooth(self) -> np.ndarray:
        return self.view.smooth(self.maps)

    @cached_property
    def whole(self) -> np.ndarray:
        """Each row's similarity to the whole image."""
        return self.table.maps(self.view.whole[None])[:, 0] / self.spread

    @cached_property
    def places(self) -> np.ndarray:
        """For each row, weights that sum to 1 over the regions and say where it is."""
        return _softmax(self.smooth / _PLACE_TEMPERATURE)

    @cached_property
    def close(self) -> Sight:
        """The same for the close-ups, if the scorer zooms and there are any."""
        view = self.view.close_ups
        return (
            Sight(view, self.table, self.number, lambda _: self.spread, self.words)
            if view
            else self
        )

    def read(self, vectors: np.ndarray) -> np.ndarray:
        """Return the maps of other vectors."""
        return (self.view.vectors @ vectors.T).T / self.spread

    def vectors(self, rows: np.ndarray) -> np.ndarray:
        return self.table.mix[rows] @ self.table.vectors

    def apart(self, thing: np.ndarray, other: np.ndarray) -> np.ndarray:
        """Return smooth maps of each thing that leave out the other."""
        return self.smooth[thing] - _EXCLUSION * self.smooth[other]


def _presence(sight: Sight, asked: Asked) -> Features:
    """The whole image's similarity is left out, since the score holds it already."""
    return 1, _peak(sight.maps[asked.thing])


def _attribute(sight: Sight, asked: Asked) -> Features:
    """Ask whether the word fits somewhere that the thing is, and better than its rivals do."""
    sight = sight.close
    place, word = sight.places[asked.thing], sight.smooth[asked.word]
    # The rival nearest in meaning is the word itself, or a shade of it, and so sits out.
    nearest = (sight.vectors(asked.word) @ _unit(sight.vectors(asked.rivals)).T).argmax(axis=1)
    rivals = sight.smooth[asked.rivals] / _RIVAL_TEMPERATURE
    top = rivals.max(axis=0)
    others = (1 - np.eye(len(rivals), dtype=np.float32)) @ np.exp(rivals - top)
    wins = expit(word / _RIVAL_TEMPERATURE - (top + np.log(others + 1e-20))[nearest])
    alone = (
        1,
        np.log(_dot(place, wins) + 1e-4),
        _dot(place, word - sight.smooth[asked.rivals].mean(axis=0)),
        sight.whole[asked.word] - sight.whole[asked.rivals].mean(),
    )
    share = np.where(asked.other > 0, _BESIDE_EXCHANGE, 1)
    return *(share * feature for feature in alone), _compared(
        asked, lambda pairs: _exchange(sight, pairs)
    )


def _exchange(sight: Sight, pairs: Asked) -> np.ndarray:
    """Tell whether two attributes fit better as stated than exchanged. Their biases cancel."""
    here, there = (
        _softmax(sight.apart(*ends) / _RIVAL_TEMPERATURE)
        for ends in ((pairs.thing, pairs.other), (pairs.other, pairs.thing))
    )
    return np.tanh(_dot(here - there, sight.maps[pairs.word] - sight.maps[pairs.other_word]) * 2)


def _larger(sight: Sight, asked: Asked) -> Features:
    """Compare the areas of the two maps and, on a plain background, those of the things."""
    ours, theirs = _extents(sight, asked)
    by_maps = np.log(ours.sum(axis=1) / ours.max(axis=1) / theirs.sum(axis=1) * theirs.max(axis=1))
    by_things: np.ndarray | float = 0
    if things := sight.view.things:
        areas = (things.boxes[:, 2] - things.boxes[:, 0]) ** 2
        by_things = np.tanh((2 * _split(sight, asked, things) - 1) @ (areas / areas.sum()) / 0.15)
    return asked.values[:, 0] * np.tanh(by_maps), asked.values[:, 0] * by_things


def _size(sight: Sight, asked: Asked) -> Features:
    """A small thing beside a large one is a quality of each, and often a comparison too."""
    return *_attribute(sight, asked), *_larger(sight, asked)


def _position(sight: Sight, asked: Asked) -> Features:
    """Measure from the other object, or from the picture's middle, along the stated direction."""
    thing, other = sight.maps[asked.thing], sight.maps[asked.other]
    soft = _softmax(thing - _EXCLUSION * other), _softmax(other - _EXCLUSION * thing)
    distances = (
        _dot((ours - theirs * (asked.other > 0)[:, None]) @ sight.view.centres, asked.values)
        for ours, theirs in (soft, _extents(sight, asked))
    )
    return [np.tanh(distance / _DISTANCE_SCALE) for distance in distances]


def _depth(sight: Sight, asked: Asked) -> Features:
    """The nearer thing is the lower one, surely so only if both stand on one bare ground."""
    lower = sum(_position(sight, asked)) / 2
    return lower, lower * (sight.view.things is not None)


def _number(sight: Sight, asked: Asked) -> Features:
    """Tell one from several."""
    return [asked.values[:, 0] * feature for feature in _how_many(sight, asked)]


def _count(sight: Sight, asked: Asked) -> Features:
    """Count separate things where there are any. The maps alone tell only few from many."""
    stated, of_other = asked.values.T
    near, lead, seen, detected = np.zeros((4, len(stated)))
    if things := sight.view.things:
        found = _split(sight, asked, things).sum(axis=1)
        near = _nearness(found, stated)
        more = np.tanh(2 * (2 * found - len(things.boxes)))
        lead = (asked.other > 0) * np.sign(stated - of_other) * more
    if things := sight.view.detections:
        found = _detected(sight, asked, things)
        seen = (2 * found).clip(0, 1)
        detected = seen * _nearness(found, stated)
    scale = np.log(stated.clip(1, 8) / _USUAL_COUNT)
    return *((1 - seen) * scale * f for f in _how_many(sight, asked)), near, lead, detected


def _role(sight: Sight, asked: Asked) -> Features:
    """Compare the phrase with its reverse, in which the other does the deed."""
    margins = _peak(sight.maps[asked.word]) - _peak(sight.maps[asked.other_word])
    return np.tanh(margins), np.tanh(sight.whole[asked.word] - sight.whole[asked.other_word])


class Test(NamedTuple):
    """How one kind of check is found in a caption, and answered.

    Attributes
    ----------
    features : callable
    rivals : tuple of str
        The words that an attribute of this kind competes with.
    sense : str
        How such a word is put to the model, so that "orange" is no fruit.
    reads_phrases : bool
        Whether the check's words are phrases, to be encoded as they are.
    find : callable
        Gives a caption's claims, from its scene graph and its text. Tests may share one.
    weights : tuple of float
        Turn the features into log odds, for a model whose scales lack this test.
    """

    features: Callable[[Sight, Asked], Features]
    rivals: tuple[str, ...] = ()
    sense: str = "{}"
    reads_phrases: bool = False
    find: Callable[[SceneGraph, str], Iterable[Claim]] = find_claims
    weights: tuple[float, ...] = ()


def _rivals(words: str) -> tuple[str, ...]:
    return tuple(words.split())


_QUALITIES = _rivals("large small old young open empty striped wet round long dirty shiny")
TESTS = {
    "presence": Test(_presence),
    "trace": Test(_presence),
    "colour": Test(
        _attribute,
        _rivals("black white gray brown red orange yellow green blue purple pink"),
        "{} color",
    ),
    "material": Test(
        _attribute,
        _rivals("wooden metal plastic glass stone brick paper leather cloth rubber"),
        "{} material",
    ),
    "quality": Test(_attribute, _QUALITIES),
    "action": Test(
        _attribute,
        _rivals("standing sitting lying walking running jumping eating looking playing"),
        "someone {}",
    ),
    "size": Test(_size, _QUALITIES),
    "larger": Test(_larger),
    "position": Test(_position),
    "depth": Test(_depth),
    "number": Test(_number),
    "count": Test(_count),
    "role": Test(_role, reads_phrases=True),
}


def claims_in(graph: SceneGraph, text: str) -> list[Claim]:
    """Return the claims that the tests find in a caption, in the caption's order."""
    finders = dict.fromkeys(test.find for test in TESTS.values())
    claims = (claim for find in finders for claim in find(graph, text))
    claims = (claim for claim in claims if claim.checks[0].test in TESTS)
    return sorted(claims, key=lambda claim: claim.span or (0, 0))


def features(sight: Sight, test: str, asked: Asked) -> np.ndarray:
    """Return an array of shape (checks, features)."""
    columns = TESTS[test].features(sight, asked)
    result = np.empty((len(asked.thing), len(columns)))
    for index, column in enumerate(columns):
        result[:, index] = column
    return result


def _compared(asked: Asked, measure: Callable[[Asked], np.ndarray]) -> np.ndarray:
    """Measure the checks that have a second object, and give the others 0."""
    result, chosen = np.zeros(len(asked.thing)), asked.other > 0
    if chosen.any():
        result[chosen] = measure(
            Asked._make([*(part[chosen] for part in asked[:-1]), asked.rivals])
        )
    return result


def _extents(sight: Sight, asked: Asked) -> list[np.ndarray]:
    """Return, for both objects, weights over the upper half of their maps that sum to 1."""
    extents = []
    for ends in ((asked.thing, asked.other), (asked.other, asked.thing)):
        maps = sight.apart(*ends)
        above = (maps - (maps.mean(axis=1) + maps.max(axis=1))[:, None] / 2).clip(0) + 1e-6
        extents.append(above / above.sum(axis=1, keepdims=True))
    return extents


def _how_many(sight: Sight, asked: Asked) -> Features:
    [many] = sight.read(sight.number[None])
    return 1, sight.places[asked.thing] @ many, sight.view.whole @ sight.number / sight.spread


def _split(sight: Sight, asked: Asked, things: Things) -> np.ndarray:
    """Return how surely each thing is the object: against the other object, or else alone."""
    leaning = sight.view.over_things(sight.maps[asked.thing] - sight.maps[asked.other], things)
    highest, lowest = leaning.max(axis=1), leaning.min(axis=1)
    middle = np.where(asked.other > 0, (highest + lowest) / 2, highest - 1.5)
    return expit(2 * (leaning - middle[:, None]) / _IDENTITY_SCALE)


def _detected(sight: Sight, asked: Asked, things: Things) -> np.ndarray:
    """Count the detections whose label means the object, or that look as much like it."""
    labels = sight.words(things.labels)
    alike = _unit(sight.vectors(asked.thing)) @ _unit(labels).T
    own = sight.view.over_things(sight.read(labels), things).diagonal()
    leaning = sight.view.over_things(sight.maps[asked.thing], things) - own
    return expit(20 * (alike - 0.5) + 2 * leaning) @ expit((things.confidence - 0.85) / 0.05)


def _nearness(found: np.ndarray, stated: np.ndarray) -> np.ndarray:
    """From 1 for the same count, through 0 for a half more or less, towards -1."""
    return 2 / (1 + 2 * np.abs(found - stated)) - 1


def _peak(maps: np.ndarray) -> np.ndarray:
    count = max(1, round(_PEAK_SHARE * maps.shape[1]))
    return np.partition(maps, -count, axis=1)[:, -count:].mean(axis=1)


def _softmax(logits: np.ndarray) -> np.ndarray:
    weights = np.exp(logits - logits.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


def _dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", first, second)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-12)
