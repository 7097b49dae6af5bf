"""The solids of a swap scene, the camera, and where a solid falls in the picture."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ...encoders._api import Box

SHAPES = ("cube", "sphere", "cylinder")
MATERIALS = ("rubber", "metal")
RADII = {"small": 0.36, "large": 0.72}
COLORS = {
    "gray": (92, 92, 92),
    "red": (185, 35, 35),
    "blue": (42, 75, 215),
    "green": (35, 130, 30),
    "brown": (129, 74, 25),
    "purple": (129, 38, 192),
    "cyan": (41, 208, 208),
    "yellow": (250, 228, 45),
}

# The floor is z = 0. The camera looks along +y, so x grows to the right of the picture.
PIXELS = 224
EYE = (0.0, -10.4, 6.4)
TARGET = (0.0, 0.0, 0.5)
FIELD_OF_VIEW = 30.0

# Half the width and half the height, in radii, chosen so that the shapes look equally big.
_PROPORTIONS = {"cube": (0.8, 0.8), "sphere": (1.0, 1.0), "cylinder": (0.8, 0.95)}


@dataclass(frozen=True)
class Solid:
    """One object: `lift` is its height above the floor and `turn` its rotation in degrees."""

    shape: str
    color: str
    size: str
    material: str
    turn: float = 0.0
    x: float = 0.0
    y: float = 0.0
    lift: float = 0.0

    def to_world(self, points: NDArray[np.float64]) -> NDArray[np.float64]:
        """Move points of the shape that fills [-1, 1] on each axis to this solid's place."""
        width, height = np.multiply(_PROPORTIONS[self.shape], RADII[self.size])
        centre = (self.x, self.y, self.lift + height)
        return self.rotate(points * (width, width, height)) + centre

    def rotate(self, vectors: NDArray[np.float64]) -> NDArray[np.float64]:
        """Turn vectors about the vertical as this solid is turned."""
        cos, sin = math.cos(math.radians(self.turn)), math.sin(math.radians(self.turn))
        return vectors @ np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])

    @cached_property
    def box(self) -> Box:
        """The pixels (left, top, right, bottom) that hold the solid, as in ``Image.crop``."""
        pixels = _project(self.to_world(_OUTLINES[self.shape]))
        (left, top), (right, bottom) = np.floor(pixels.min(axis=0)), np.ceil(pixels.max(axis=0))
        return int(left), int(top), int(right), int(bottom)


def _rings(radii: list[float], heights: list[float]) -> NDArray[np.float64]:
    angles = np.linspace(0, 2 * math.pi, 48, endpoint=False)
    rings = zip(radii, heights, strict=True)
    return np.array([(r * math.cos(a), r * math.sin(a), z) for r, z in rings for a in angles])


_LATITUDES = np.linspace(-math.pi / 2, math.pi / 2, 25)
_OUTLINES = {
    "cube": np.array([(x, y, z) for x in (-1.0, 1.0) for y in (-1, 1) for z in (-1, 1)]),
    "sphere": _rings(np.cos(_LATITUDES).tolist(), np.sin(_LATITUDES).tolist()),
    "cylinder": _rings([1, 1], [-1, 1]),
}


def _project(points: NDArray[np.float64]) -> NDArray[np.float64]:
    forward = np.subtract(TARGET, EYE) / math.dist(TARGET, EYE)
    right, down = (1, 0, 0), (0, forward[2], -forward[1])
    seen = (points - EYE) @ np.array([right, down, forward]).T
    return PIXELS / 2 * (1 + seen[:, :2] / seen[:, 2:] / math.tan(math.radians(FIELD_OF_VIEW / 2)))
