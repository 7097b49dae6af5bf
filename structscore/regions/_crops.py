"""Where the crops lie in the frame."""

from __future__ import annotations

from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np

from .._validation import check_option
from ..encoders._api import FRAME

PUBLISHED_SIZES = ((32, 32), (56, 56), (112, 112), (224, 224), (56, 112), (112, 56))
MAX_CROPS = 20_000


def make_boxes(crop_sizes: Any, overlap: bool, stride: float | None = None) -> np.ndarray:
    """Return the distinct boxes, as rows of left, top, right and bottom.

    Examples
    --------
    >>> make_boxes([(112, 224)], overlap=True)
    array([[  0,   0, 112, 224],
           [ 56,   0, 168, 224],
           [112,   0, 224, 224]])
    """
    check_option("overlap", overlap, (True, False))
    if stride is None:
        stride = 0.5 if overlap else 1.0
    is_share = isinstance(stride, Real) and not isinstance(stride, Integral) and 0 < stride <= 1
    if not (is_share or _is_length(stride)):
        raise ValueError(
            "stride must be None, an int (pixels of the frame) or a float above 0 and at most 1 "
            f"(a share of the crop's side); got {stride!r}."
        )

    def starts(side: int) -> range:
        return range(0, FRAME - side + 1, max(1, round(side * stride) if is_share else int(stride)))

    sizes = _read_sizes(crop_sizes)
    count = sum(len(starts(width)) * len(starts(height)) for width, height in sizes)
    if count > MAX_CROPS:
        raise ValueError(
            f"crop_sizes and stride give {count:,} crops for each image, and the limit is "
            f"{MAX_CROPS:,}. Use larger crops or a longer stride."
        )
    return np.array(
        [(x, y, x + w, y + h) for w, h in sizes for y in starts(h) for x in starts(w)],
        dtype=np.intp,
    )


def _read_sizes(crop_sizes: Any) -> list[tuple[int, int]]:
    is_sequence = isinstance(crop_sizes, (list, tuple, range, np.ndarray))
    sizes = []
    for size in crop_sizes if is_sequence else [crop_sizes]:
        sides = tuple(size) if isinstance(size, Iterable) else (size, size)
        if len(sides) != 2 or not all(map(_is_length, sides)):
            raise ValueError(
                f"crop_sizes holds {size!r}. Give each as a positive int or as (width, height)."
            )
        if max(sides) > FRAME:
            raise ValueError(
                f"crop_sizes holds {size!r}, which is larger than the image. Sizes are in a "
                f"{FRAME} x {FRAME} frame laid over the whole image: use at most {FRAME}."
            )
        sizes.append((int(sides[0]), int(sides[1])))
    if not sizes:
        raise ValueError(
            f"crop_sizes must be a size or a list, such as [112, (56, 112)]; got {crop_sizes!r}."
        )
    return list(dict.fromkeys(sizes))


def _is_length(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) > 0
