"""The ways to get an image's regions."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from .._parallel import batched
from ..encoders._api import WHOLE, Embeddings, to_host
from ..samples._api import Picture
from ._view import patch_boxes

# Exact crops of so many pictures share their batches. The pictures are held at their full size.
_ENOUGH_CROPS = 256
_MOST_PICTURES = 16

Found = tuple[np.ndarray, Any, Callable[[], np.ndarray]]
"""One image's boxes, their vectors, and the way to get its whole vector."""


class Request(NamedTuple):
    """What a source is asked for: the crop boxes of some pictures, or of their centre squares.

    With ``on_device``, vectors that the model's device holds may stay there as tensors.
    """

    embeddings: Embeddings
    pictures: Sequence[Picture]
    boxes: np.ndarray
    center_crop: bool
    on_device: bool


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
    for vectors, whole in _split(request, request.embeddings.patch_regions(request.pictures)):
        yield patch_boxes(len(vectors)), vectors, whole.copy


def _pooled(request: Request) -> Iterator[Found]:
    rows = request.embeddings.pooled_regions(request.pictures, np.vstack([request.boxes, WHOLE]))
    return ((request.boxes, vectors, whole.copy) for vectors, whole in _split(request, rows))


def _split(request: Request, rows: Iterator[Any]) -> Iterator[tuple[Any, np.ndarray]]:
    """Part each picture's regions from its last row, the whole, which is needed on the host."""
    for batch in batched(rows, request.embeddings.model.image_batch):
        placed = batch if request.on_device else to_host(batch)
        wholes = to_host([vectors[-1] for vectors in placed])
        yield from zip((vectors[:-1] for vectors in placed), wholes, strict=True)


def _exact(request: Request) -> Iterator[Found]:
    embeddings, pictures, boxes, center_crop, _ = request
    for some in batched(pictures, min(_MOST_PICTURES, math.ceil(_ENOUGH_CROPS / len(boxes)))):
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
