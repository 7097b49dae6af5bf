"""Draw the two scenes of a swap and write their captions. No renderer is needed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

from numpy.random import RandomState

from .stage import COLORS, MATERIALS, PIXELS, RADII, SHAPES, Solid

_GAP = 4  # Pixels between two boxes, and between a box and the frame.
_REACH = {"x": 2.7, "y": 2.8}  # How far from the centre of the floor a solid may stand.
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


class Scene(NamedTuple):
    """Solids and their caption. Solids come in the order in which the caption names them."""

    solids: Sequence[Solid]
    phrases: tuple[str, str]
    caption: str

    @property
    def segments(self) -> list[str]:
        return [*self.phrases, self.caption]


def sample_swap(variant: str, seed: int, index: int) -> list[Scene]:
    """Return the two scenes of a seed's instance. Each instance has its own random stream."""
    # Unlike Generator, RandomState promises the same stream in every version of numpy.
    return _SAMPLERS[variant](RandomState([seed, VARIANTS.index(variant), index]))


def _swap_attribute(attribute: str, rng: RandomState) -> list[Scene]:
    values = _two_of(_VALUES[attribute], rng)
    solids = [_random_solid(shape, rng) for shape in _two_of(SHAPES, rng)]
    layouts = [
        [replace(solid, **{attribute: value}) for solid, value in zip(solids, order, strict=True)]
        for order in (values, values[::-1])
    ]
    return [_two_things(placed, attribute, "and") for placed in _scatter(layouts, rng)]


def _swap_counts(rng: RandomState) -> list[Scene]:
    shapes, counts = _two_of(SHAPES, rng), _two_of(tuple(_NUMBERS), rng)
    solids = [replace(_random_solid(shapes[0], rng), size="small") for _ in range(sum(counts))]
    layouts = [
        [replace(solid, shape=shapes[i >= count]) for i, solid in enumerate(solids)]
        for count in counts
    ]
    scenes = []
    for placed, order in zip(_scatter(layouts, rng), (counts, counts[::-1]), strict=True):
        first, second = (f"{_NUMBERS[n]} {shape}s" for n, shape in zip(order, shapes, strict=True))
        scenes.append(Scene(placed, (first, second), f"{first} and {second}"))
    return scenes


def _swap_places(rng: RandomState) -> list[Scene]:
    relation = str(rng.choice(tuple(_RELATIONS)))
    # Equal sizes leave perspective as a true cue to depth.
    size = str(rng.choice(tuple(RADII)))
    one, other = (
        replace(_random_solid(shape, rng), color=color, size=size)
        for shape, color in zip(_two_of(SHAPES, rng), _two_of(tuple(COLORS), rng), strict=True)
    )
    while True:
        for _ in range(_TRIES_BEFORE_SHRINKING):
            here, there = _two_places(*_RELATIONS[relation], RADII[one.size], rng)
            layouts = [
                (replace(a, **here), replace(b, **there)) for a, b in ((one, other), (other, one))
            ]
            if all(map(_fully_visible, layouts)):
                return [_two_things(solids, "color", relation) for solids in layouts]
        # The frame has next to no room for a large cube behind another large solid.
        one, other = replace(one, size="small"), replace(other, size="small")


def _two_things(solids: Sequence[Solid], attribute: str, link: str) -> Scene:
    first, second = (f"{getattr(solid, attribute)} {solid.shape}" for solid in solids)
    return Scene(solids, (first, second), f"a {first} {link} a {second}")


def _two_places(axis: str, sign: int, radius: float, rng: RandomState) -> list[dict[str, Any]]:
    """Return two places that differ along one axis alone."""
    place, step = _random_place(rng), rng.uniform(2.5 * radius, 2.5 * radius + 2)
    ends = (0, step) if axis == "lift" else (place[axis] - step / 2, place[axis] + step / 2)
    return [place | {axis: end} for end in ends[::-sign]]


def _scatter(layouts: list[list[Solid]], rng: RandomState) -> list[Sequence[Solid]]:
    """Stand the solids of both scenes at the same places on the floor, all in plain view."""
    n_places = len(layouts[0])
    while True:
        placed: dict[int, list[Solid]] = {}
        # Solids that are placed later end up further out, so the order is random.
        for i in rng.permutation(n_places).tolist():
            for _ in range(_TRIES):
                place = _random_place(rng)
                candidates = [replace(solids[i], **place) for solids in layouts]
                if all(map(_fully_visible, zip(*placed.values(), candidates, strict=True))):
                    placed[i] = candidates
                    break
        if len(placed) == n_places:
            return list(zip(*(placed[i] for i in range(n_places)), strict=True))


def _fully_visible(solids: Sequence[Solid]) -> bool:
    """Tell whether each solid's box is inside the frame and clear of the others."""
    boxes = [solid.box for solid in solids]
    margins = [
        min(left, top, PIXELS - right, PIXELS - bottom) for left, top, right, bottom in boxes
    ]
    gaps = [
        max(b[0] - a[2], b[1] - a[3], a[0] - b[2], a[1] - b[3]) for a, b in combinations(boxes, 2)
    ]
    return min(margins + gaps) >= _GAP


def _random_solid(shape: str, rng: RandomState) -> Solid:
    color, size, material = (str(rng.choice(values)) for values in _VALUES.values())
    # Seen square on, a cube shows one side only and passes for a cylinder.
    return Solid(shape, color, size, material, turn=rng.uniform(20, 70))


def _random_place(rng: RandomState) -> dict[str, Any]:
    return {axis: rng.uniform(-reach, reach) for axis, reach in _REACH.items()}


def _two_of(values: Sequence[Any], rng: RandomState) -> list[Any]:
    return rng.choice(values, 2, replace=False).tolist()


# A variant's position seeds its scenes, so new ones go at the end.
_SAMPLERS: dict[str, Callable[[RandomState], list[Scene]]] = {
    "color": partial(_swap_attribute, "color"),
    "size": partial(_swap_attribute, "size"),
    "material": partial(_swap_attribute, "material"),
    "quantity": _swap_counts,
    "spatial": _swap_places,
}
VARIANTS = tuple(_SAMPLERS)
