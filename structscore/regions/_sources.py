"""The ways to get an image's regions."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from ..encoders._api import WHOLE, Embeddings
from ..samples._api import Picture
from ._view import patch_boxes

# Exact crops of so many pictures share their batches. The pictures are held at their full size.
_ENOUGH_CROPS = 256
_MOST_PICTURES = 16

Found = tuple[np.ndarray, np.ndarray, Callable[[], np.ndarray]]
"""One image's boxes, their vectors, and the way to get its whole vector."""


class Request(NamedTuple):
    """What a source is asked for: the crop boxes of some pictures, or of their centre squares."""

    embeddings: Embeddings
    pictures: Sequence[Picture]
    boxes: np.ndarray
    center_crop: bool


class Source(NamedTuple):
    """A value of the scorer's ``regions``.

    Attributes
    ----------
    read : callable
        Yields what is found in each picture.
    suits : callable
        Tells whether a model can give such regions.
    is_grid : bool
        Whether they are a square grid of patches, and not the boxes that segments are matched to.
    """

    read: Callable[[Request], Iterator[Found]]
    suits: Callable[[Embeddings], bool]
    is_grid: bool = False


def _patches(request: Request) -> Iterator[Found]:
    for vectors in request.embeddings.patch_regions(request.pictures):
        yield patch_boxes(len(vectors) - 1), vectors[:-1], vectors[-1].copy


def _pooled(request: Request) -> Iterator[Found]:
    embeddings, pictures, boxes, _ = request
    for vectors in embeddings.pooled_regions(pictures, np.concatenate([boxes, WHOLE])):
        yield boxes, vectors[:-1], vectors[-1].copy


def _exact(request: Request) -> Iterator[Found]:
    embeddings, pictures, boxes, center_crop = request
    size = min(_MOST_PICTURES, math.ceil(_ENOUGH_CROPS / len(boxes)))
    for start in range(0, len(pictures), size):
        some = pictures[start : start + size]
        # Not every score needs the whole images, so they are encoded when the first is asked for.
        wholes = cache(partial(embeddings.images, some))
        for row, vectors in enumerate(embeddings.exact_regions(some, boxes, center_crop)):
            yield boxes, vectors, partial(_row_of, wholes, row)


def _row_of(vectors: Callable[[], np.ndarray], row: int) -> np.ndarray:
    return vectors()[row]


SOURCES = {
    "patches": Source(_patches, lambda embeddings: embeddings.has_patches, is_grid=True),
    "pooled": Source(_pooled, lambda embeddings: embeddings.can_pool),
    "exact": Source(_exact, lambda embeddings: True),
}
