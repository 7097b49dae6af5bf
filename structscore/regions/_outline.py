"""What a picture's edges alone tell: which things stand apart on a plain background."""

from __future__ import annotations

import numpy as np
from PIL import Image
from scipy import ndimage

from ..encoders._api import FRAME

SIDE = 56
"""The edge map has this many cells in each direction."""

_EDGE = 20  # Of 255. Smaller steps are shading.
_ABOVE_GRAIN = 2.3  # Times the lower quartile of a cell's row or column.
_MOST_EDGES = 0.35  # With a larger share of edge cells, the background is not plain.
_MOST_STRAY = 0.2  # Nor is it if a larger share of the edges belongs to no thing.
_SMALLEST_RADIUS = 2.1  # Cells. Narrower shapes are lines.
_SMALLEST_SHARE = 0.3  # Of the largest radius. Smaller shapes are specks and shadows.
_SEPARATION = 1.25  # Radii. A nearer peak belongs to the same thing.


def edge_map(image: Image.Image) -> np.ndarray:
    """Return, as uint8, the largest step of any channel around each cell of the picture."""
    cells = np.asarray(image.resize((SIDE, SIDE), Image.Resampling.BOX))
    window = (3, 3, 1)
    return (ndimage.maximum_filter(cells, window) - ndimage.minimum_filter(cells, window)).max(2)


def find_discs(edges: np.ndarray) -> np.ndarray:
    """Return the discs that fit inside closed edges, as rows of x, y and radius in the frame.

    The largest comes first. There are none unless the background is plain.
    """
    # What fills most of a row or a column is grain, a frame or the horizon, and no thing's edge.
    rows, columns = (np.sort(edges, axis).take([SIDE // 4], axis) for axis in (1, 0))
    is_edge = edges > np.maximum(_EDGE, _ABOVE_GRAIN * np.maximum(rows, columns))
    if not 0 < is_edge.mean() <= _MOST_EDGES:
        return np.empty((0, 3))
    depth = ndimage.distance_transform_edt(ndimage.binary_fill_holes(is_edge))
    least = max(_SMALLEST_RADIUS, _SMALLEST_SHARE * depth.max())
    y, x = np.nonzero((depth == ndimage.maximum_filter(depth, 3)) & (depth >= least))
    peaks = np.column_stack([x + 0.5, y + 0.5, depth[y, x]])
    peaks, discs = peaks[np.argsort(-peaks[:, 2], kind="stable")], []
    stray = np.argwhere(is_edge)[:, ::-1] + 0.5
    while len(peaks):
        discs.append(disc := peaks[0])
        peaks = peaks[np.hypot(*(peaks[:, :2] - disc[:2]).T) > _SEPARATION * disc[2]]
        stray = stray[np.hypot(*(stray - disc[:2]).T) >= 1.5 * disc[2] + 1]
    is_plain = len(stray) < _MOST_STRAY * is_edge.sum()
    return np.reshape(discs if is_plain else [], (-1, 3)) * FRAME / SIDE
