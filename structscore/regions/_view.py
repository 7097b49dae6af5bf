"""One image as the scorer sees it: vectors, and the boxes that they belong to."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ..encoders._api import FRAME, coverage

_KERNEL = np.array([0.2, 0.6, 0.2], dtype=np.float32)
_BOX_LEVEL = 0.45  # Of the way from a map's median to its peak.
_BOX_CELLS = 56


class FoundBoxes(NamedTuple):
    """Separate things that a detector or the edge map found.

    Attributes
    ----------
    boxes : ndarray of shape (things, 4)
        In the frame.
    confidence : ndarray of shape (things,)
    labels : tuple of str
        A detector's name for each.
    """

    boxes: np.ndarray
    confidence: np.ndarray
    labels: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class View:
    """An image's regions. Its separate things are found on demand, since few captions need them.

    Attributes
    ----------
    boxes : ndarray of shape (regions, 4)
        Left, top, right and bottom in the frame.
    vectors : ndarray of shape (regions, width)
        Or a tensor on the model's device, if ``Regions.each`` was asked to leave it there.
    crops : ndarray of shape (crops, 4) or None
        Given if the regions are a square grid of patches: the boxes that segments are matched to.
        Otherwise the regions are those boxes themselves.
    whole : ndarray of shape (width,)
        The vector of the whole image, as ``GlobalScorer`` has it.
    get_discs : callable
        Returns ``find_discs`` of the image's edge map.
    get_detections : callable or None
        None unless the scorer has a detector.
    """

    boxes: np.ndarray
    vectors: np.ndarray
    crops: np.ndarray | None
    whole: np.ndarray
    get_discs: Callable[[], np.ndarray]
    get_detections: Callable[[], FoundBoxes] | None = None

    @cached_property
    def outlines(self) -> FoundBoxes | None:
        """The things on a plain background, if there are several."""
        if len(discs := self.get_discs()) < 2:
            return None
        centres, radii = discs[:, :2], discs[:, 2:]
        return FoundBoxes(np.hstack([centres - radii, centres + radii]), np.ones(len(discs)))

    @cached_property
    def detections(self) -> FoundBoxes | None:
        """The things that the scorer's detector finds, if it has one and finds any."""
        found = self.get_detections() if self.get_detections else None
        return found if found and len(found.boxes) else None

    def region_weights(self, things: FoundBoxes) -> np.ndarray:
        """Return, with shape (things, regions), weights for the regions that frame each thing."""
        (low, high), ours = np.hsplit(things.boxes, 2), self.boxes
        sides = np.minimum(high[:, None], ours[:, 2:]) - np.maximum(low[:, None], ours[:, :2])
        shared, areas = sides.clip(0).prod(axis=2), (ours[:, 2:] - ours[:, :2]).prod(axis=1)
        overlap = shared / (areas + (high - low).prod(axis=1)[:, None] - shared)
        weights = overlap ** (4 if self.crops is None else 1) + 1e-30
        return weights / weights.sum(axis=1, keepdims=True)

    def heat(self, word_map: np.ndarray) -> np.ndarray:
        """Lay a word map over a square of cells that covers the frame."""
        if self.crops is None:
            shares = (
                coverage(self.boxes, _BOX_CELLS) / np.ptp(self.boxes[:, ::2], axis=1)[:, None] ** 2
            )
            covered = shares.sum(axis=0)
            cells = np.where(covered > 0, word_map @ shares / (covered + 1e-30), word_map.min())
            return cells.reshape(_BOX_CELLS, _BOX_CELLS)
        side = math.isqrt(len(self.boxes))
        grid = (word_map @ blur_matrix(side)).reshape(side, side)
        return ndimage.zoom(grid, _BOX_CELLS / side, order=1, mode="nearest", grid_mode=True)

    def box_of(self, word_map: np.ndarray) -> np.ndarray:
        """Return the box of what a map shows: its heaviest connected area, or its best crop."""
        if self.crops is None:
            return self.boxes[word_map.argmax()]
        heat = self.heat(word_map)
        above = heat - (1 - _BOX_LEVEL) * np.median(heat) - _BOX_LEVEL * heat.max()
        areas, count = ndimage.label(above >= min(0, above.max()))
        heaviest = ndimage.sum_labels(above, areas, range(1, count + 1)).argmax()
        rows, columns = ndimage.find_objects(areas)[heaviest]
        return np.array([columns.start, rows.start, columns.stop, rows.stop]) * FRAME // len(heat)


@cache
def patch_boxes(patches: int) -> np.ndarray:
    """Return the boxes of a square grid of patches, row by row.

    Examples
    --------
    >>> patch_boxes(4)[1]
    array([112.,   0., 224., 112.])
    """
    side = math.isqrt(patches)
    y, x = np.divmod(np.arange(patches), side)
    return np.column_stack([x, y, x + 1, y + 1]) * FRAME / side


@cache
def blur_matrix(side: int) -> np.ndarray:
    """Return the matrix that blurs a map over the neighbouring patches of a square grid."""
    line = ndimage.convolve1d(np.eye(side, dtype=np.float32), _KERNEL, mode="nearest")
    return np.kron(line, line)
