"""The square frame in which boxes are given, and how it lies over an image."""

from __future__ import annotations

import math

import numpy as np
from PIL import Image

Box = tuple[int, int, int, int]
Crop = tuple[Image.Image, Box]

FRAME = 224
WHOLE = np.array([[0, 0, FRAME, FRAME]])

# The ends of a longer strip lie far outside its centre, and enlarging them could take gigabytes.
_MAX_ASPECT_RATIO = 32


def resize_shorter_side(image: Image.Image, side: int, resample: int) -> Image.Image:
    """Scale the image so that its shorter side is ``side`` pixels, for a centre crop."""
    short = min(image.size)
    if max(image.size) > _MAX_ASPECT_RATIO * short:
        image = cut_center(
            image, *(min(length, _MAX_ASPECT_RATIO * short) for length in image.size)
        )
    return image.resize((side * image.width // short, side * image.height // short), resample)


def cut_center(image: Image.Image, width: int, height: int) -> Image.Image:
    """Cut out the middle of the image."""
    left, top = (image.width - width) // 2, (image.height - height) // 2
    return image.crop((left, top, left + width, top + height))


def center_frame(image: Image.Image) -> Image.Image:
    """Return the centre square at the frame's size, as CLIP's preprocessing makes it."""
    return cut_center(resize_shorter_side(image, FRAME, Image.Resampling.BICUBIC), FRAME, FRAME)


def to_pixels(box: np.ndarray, size: tuple[int, int]) -> Box:
    """Return the pixels that a box of the frame touches in an image of this size."""
    left, top, right, bottom = (int(edge) * size[i % 2] / FRAME for i, edge in enumerate(box))
    return math.floor(left), math.floor(top), math.ceil(right), math.ceil(bottom)


def coverage(boxes: np.ndarray, grid: int, extent: float = FRAME) -> np.ndarray:
    """Return the share of each patch that each box covers, with shape (boxes, grid * grid).

    The patches tile the square from 0 to ``extent``, row by row.

    Examples
    --------
    >>> coverage(np.array([[0, 0, 168, 112]]), grid=2)
    array([[1. , 0.5, 0. , 0. ]], dtype=float32)
    """
    edges = np.linspace(0, extent, grid + 1)

    def shares(low: np.ndarray, high: np.ndarray) -> np.ndarray:
        inside = np.minimum(high[:, None], edges[1:]) - np.maximum(low[:, None], edges[:-1])
        return inside.clip(0) * grid / extent

    columns, rows = shares(boxes[:, 0], boxes[:, 2]), shares(boxes[:, 1], boxes[:, 3])
    return (rows[:, :, None] * columns[:, None, :]).reshape(len(boxes), -1).astype(np.float32)


def tall_enough(image: Image.Image) -> Image.Image:
    """Enlarge an image of one or three rows, which processors take for its channels."""
    return image.resize((2 * image.width, 2 * image.height)) if image.height in (1, 3) else image
