"""Several images as tensors, which is all that the head sees of them."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..encoders._api import FRAME, coverage, stack_on
from ._view import FoundBoxes, View, blur_matrix

if TYPE_CHECKING:
    from torch import Tensor


class ThingBatch(NamedTuple):
    """The separate things in each image. A row that is only padding has a confidence of 0.

    Attributes
    ----------
    weights : tensor of shape (images, things, regions)
        The regions that frame each thing.
    confidence, areas : tensor of shape (images, things)
    labels : tensor of shape (images, things, width) or None
        The vector of a detector's name for each thing.
    """

    weights: Tensor
    confidence: Tensor
    areas: Tensor
    labels: Tensor | None


class ImageBatch(NamedTuple):
    """Images whose regions lie in the same places.

    Attributes
    ----------
    whole : tensor of shape (images, width)
    regions : tensor of shape (images, regions, width)
        A square grid of patches, or else the crops themselves.
    regions_and_whole : tensor of shape (images, regions + 1, width)
        The two together, so that one product compares a text with both.
    centres : tensor of shape (regions, 2)
        From -0.5 to 0.5 across the image.
    blur : tensor of shape (regions, regions) or None
        Blurs a map over a grid. Crops overlap already.
    pooling : tensor of shape (regions, crops) or None
        For a grid, each crop's mean patch less the mean patch of the whole image.
    outlines, detections : ThingBatch or None
        What the edge map and the detector found, if a claim needs it and there is any.
    hubness : tensor of shape (images, 1) or 0
        How well each image matches typical captions, if that is measured.
    """

    whole: Tensor
    regions: Tensor
    regions_and_whole: Tensor
    centres: Tensor
    blur: Tensor | None
    pooling: Tensor | None
    outlines: ThingBatch | None = None
    detections: ThingBatch | None = None
    hubness: Tensor | float = 0.0


def encode_images(
    views: Sequence[View],
    device: Any,
    extras: Sequence[Collection[str]],
    encode_labels: Callable[[Sequence[str]], np.ndarray] | None = None,
) -> ImageBatch:
    """Stack the views of some images.

    ``extras`` names, for each view, which of "outlines" and "detections" it needs. They cost a
    decoding or a pass of the detector, so they are left blank unless they are named.
    """
    import torch

    def stack_things(found: list[FoundBoxes | None]) -> ThingBatch | None:
        if not any(found):
            return None
        each = [things or FoundBoxes(np.ones((0, 4)), np.ones(0)) for things in found]
        labels = None
        if encode_labels and any(things.labels for things in each):
            vectors = [encode_labels(t.labels) if t.labels else np.ones((0, 1)) for t in each]
            labels = padded_tensor(vectors, device)
        return ThingBatch(
            padded_tensor(list(map(View.region_weights, views, each)), device),
            padded_tensor([things.confidence for things in each], device),
            padded_tensor([(t.boxes[:, 2] - t.boxes[:, 0]) ** 2.0 for t in each], device),
            labels,
        )

    boxes, crops = views[0].boxes, views[0].crops
    blur = pooling = None
    if crops is not None:
        matrices = _grid_matrices(crops.astype("<i8").tobytes(), math.isqrt(len(boxes)))
        blur, pooling = (padded_tensor([matrix], device)[0] for matrix in matrices)
    wanted = list(zip(views, extras, strict=True))
    whole = padded_tensor([view.whole for view in views], device)
    regions = stack_on(device, [view.vectors for view in views]).float()
    return ImageBatch(
        whole,
        regions,
        torch.cat([regions, whole[:, None]], 1),
        padded_tensor([(boxes[:, :2] + boxes[:, 2:]) / (2 * FRAME) - 0.5], device)[0],
        blur,
        pooling,
        stack_things([v.outlines if "outlines" in needs else None for v, needs in wanted]),
        stack_things([v.detections if "detections" in needs else None for v, needs in wanted]),
    )


def padded_tensor(arrays: Sequence[np.ndarray], device: Any) -> Tensor:
    """Stack arrays of one rank, each padded with zeros to the largest. Floats become float32."""
    import torch

    dtype = np.float32 if arrays[0].dtype.kind == "f" else arrays[0].dtype
    stacked = np.zeros((len(arrays), *np.max([a.shape for a in arrays], axis=0)), dtype)
    for row, array in zip(stacked, arrays, strict=True):
        row[tuple(map(slice, array.shape))] = array
    return torch.from_numpy(stacked).to(device, non_blocking=True)


@lru_cache(maxsize=8)
def _grid_matrices(crops: bytes, side: int) -> tuple[np.ndarray, np.ndarray]:
    shares = coverage(np.frombuffer(crops, "<i8").reshape(-1, 4), side)
    return blur_matrix(side), (shares / shares.sum(axis=1, keepdims=True)).T - 1 / side**2
