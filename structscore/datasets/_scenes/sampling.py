"""Draw the two scenes of a swap and write their captions. No renderer is needed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from numpy.random import RandomState

from ...encoders._api import Box
from .stage import COLORS, MATERIALS, PIXELS, RADII, SHAPES, Solid

_T = TypeVar("_T")
# What stands at one place in the first scene and in the second.
_Slot = tuple[Solid, Solid]

_GAP = 4  # Pixels between two boxes, and between a box and the frame.
_REACH = (2.7, 2.8)  # How far from the centre of the floor a solid may stand, in x and y.
_TRIES = 50
_TRIES_BEFORE_SHRINKING = 200

_VALUES = {"color": tuple(COLORS), "size": tuple(RADII), "material": MATERIALS}
_NUMBERS = {2: "two", 3: "three", 4: "four", 5: "five"}
# The direction from the second object of the caption to the first: (axis, sign).
_RELATIONS = {
    "to the left of": ("x", -1),
    "to the right of": ("x", 1),
    "in front of": ("y", -1),
    "behind": ("y", 1),
    "below": ("lift", -1),
    "above": ("lift", 1),
}


@dataclass(frozen=True)
class Scene:
    """Solids and their caption. Solids come in the order in which the caption names them."""

    solids: tuple[Solid, ...]
    phrases: tuple[str, str]
    caption: str

    @property
    def segments(self) -> list[str]:
        return [*self.phrases, self.caption]


def sample_swap(variant: str, seed: int, index: int) -> tuple[Scene, Scene]:
    """Return instance `index` of a seed. Each has a random stream of its own."""
    # Unlike Generator, RandomState promises the same stream in every version of numpy.
    return _SAMPLERS[variant](RandomState([seed, VARIANTS.index(variant), index]))


def _swap_attribute(attribute: str, rng: RandomState) -> tuple[Scene, Scene]:
    one, other = _two_of(_VALUES[attribute], rng)
    slots = []
    for shape, values in zip(_two_of(SHAPES, rng), [(one, other), (other, one)], strict=True):
        solid = _random_solid(shape, rng)
        slots.append((_with(solid, attribute, values[0]), _with(solid, attribute, values[1])))

    def describe(solids: tuple[Solid, ...]) -> Scene:
        first, second = (f"{getattr(solid, attribute)} {solid.shape}" for solid in solids)
        return Scene(solids, (first, second), f"a {first} and a {second}")

    before, after = zip(*_scatter(slots, rng), strict=True)
    return describe(before), describe(after)


def _swap_counts(rng: RandomState) -> tuple[Scene, Scene]:
    shapes, counts = _two_of(SHAPES, rng), _two_of(tuple(_NUMBERS), rng)
    slots = []
    for i in range(sum(counts)):
        solid = replace(_random_solid(shapes[i >= counts[0]], rng), size="small")
        slots.append((solid, replace(solid, shape=shapes[i >= counts[1]])))

    def describe(solids: tuple[Solid, ...]) -> Scene:
        seen = [solid.shape for solid in solids]
        first, second = (f"{_NUMBERS[seen.count(shape)]} {shape}s" for shape in shapes)
        return Scene(solids, (first, second), f"{first} and {second}")

    before, after = zip(*_scatter(slots, rng), strict=True)
    return describe(before), describe(after)


def _swap_places(rng: RandomState) -> tuple[Scene, Scene]:
    relation = _one_of(tuple(_RELATIONS), rng)
    # Equal sizes leave perspective as a true cue to depth.
    size = _one_of(tuple(RADII), rng)
    one, other = (
        replace(_random_solid(shape, rng), color=color, size=size)
        for shape, color in zip(_two_of(SHAPES, rng), _two_of(tuple(COLORS), rng), strict=True)
    )

    def describe(solids: tuple[Solid, ...]) -> Scene:
        first, second = (f"{solid.color} {solid.shape}" for solid in solids)
        return Scene(solids, (first, second), f"a {first} {relation} a {second}")

    while True:
        for _ in range(_TRIES_BEFORE_SHRINKING):
            here, there = _two_places(*_RELATIONS[relation], RADII[one.size], rng)
            before = (_at(one, *here), _at(other, *there))
            after = (_at(other, *here), _at(one, *there))
            if _in_plain_view(before) and _in_plain_view(after):
                return describe(before), describe(after)
        # The frame has next to no room for a large cube behind another large solid.
        one, other = replace(one, size="small"), replace(other, size="small")


def _two_places(axis: str, sign: int, radius: float, rng: RandomState) -> list[tuple[float, ...]]:
    """Return two (x, y, lift) that differ along one axis alone."""
    x, y = _random_place(rng)
    step = rng.uniform(2.5 * radius, 2.5 * radius + 2)
    places: dict[str, list[tuple[float, ...]]] = {
        "x": [(x - step / 2, y, 0), (x + step / 2, y, 0)],
        "y": [(x, y - step / 2, 0), (x, y + step / 2, 0)],
        "lift": [(x, y, 0), (x, y, step)],
    }
    return places[axis][::-sign]


def _scatter(slots: Sequence[_Slot], rng: RandomState) -> list[_Slot]:
    """Give each slot a place on the floor where it is in plain view in both scenes."""
    while True:
        placed: dict[int, _Slot] = {}
        taken: tuple[list[Box], list[Box]] = ([], [])
        # Late arrivals get pushed outwards, so the order must not be the caption's.
        for i in rng.permutation(len(slots)).tolist():
            for _ in range(_TRIES):
                x, y = _random_place(rng)
                slot = (_at(slots[i][0], x, y), _at(slots[i][1], x, y))
                boxes = (slot[0].box, slot[1].box)
                if all(map(_fits, boxes, taken)):
                    placed[i] = slot
                    taken[0].append(boxes[0])
                    taken[1].append(boxes[1])
                    break
        if len(placed) == len(slots):
            return [placed[i] for i in range(len(slots))]


def _in_plain_view(solids: Sequence[Solid]) -> bool:
    boxes = [solid.box for solid in solids]
    return all(_fits(box, boxes[:i]) for i, box in enumerate(boxes))


def _fits(box: Box, others: Sequence[Box]) -> bool:
    """Whether a box is inside the frame and clear of the others."""
    left, top, right, bottom = box
    return min(left, top, PIXELS - right, PIXELS - bottom) >= _GAP and all(
        max(b[0] - right, b[1] - bottom, left - b[2], top - b[3]) >= _GAP for b in others
    )


def _random_solid(shape: str, rng: RandomState) -> Solid:
    color, size, material = (_one_of(values, rng) for values in _VALUES.values())
    # Seen square on, a cube shows one side only and passes for a cylinder.
    return Solid(shape, color, size, material, turn=rng.uniform(20, 70))


def _random_place(rng: RandomState) -> tuple[float, float]:
    return rng.uniform(-_REACH[0], _REACH[0]), rng.uniform(-_REACH[1], _REACH[1])


def _at(solid: Solid, x: float, y: float, lift: float = 0.0) -> Solid:
    return replace(solid, x=x, y=y, lift=lift)


def _with(solid: Solid, attribute: str, value: str) -> Solid:
    return Solid(**{**vars(solid), attribute: value})


def _one_of(values: Sequence[_T], rng: RandomState) -> _T:
    return values[rng.randint(len(values))]


def _two_of(values: Sequence[_T], rng: RandomState) -> tuple[_T, _T]:
    first, second = rng.permutation(len(values))[:2]
    return values[first], values[second]


# A variant's position seeds its scenes, so new ones go at the end.
_SAMPLERS: dict[str, Callable[[RandomState], tuple[Scene, Scene]]] = {
    "color": partial(_swap_attribute, "color"),
    "size": partial(_swap_attribute, "size"),
    "material": partial(_swap_attribute, "material"),
    "quantity": _swap_counts,
    "spatial": _swap_places,
}
VARIANTS = tuple(_SAMPLERS)
