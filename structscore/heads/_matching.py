"""The paper's score: each segment's best match to a crop, aggregated over the caption.

The reference scorers' numbers come from ``match`` and ``aggregate`` alone. Here one image has two
crops, and one caption has two segments, in rows 1 and 2 since row 0 is padding. Their best matches
are 1 and 0.5.

>>> similarities = torch.tensor([[[0.0, 0.0], [1.0, 0.5], [0.0, 0.5]]])
>>> segments = torch.tensor([[[1, 2]]])
>>> matches, crops = match(similarities, segments, "mean")
>>> aggregate(matches, segments > 0, "mean", 0)[0]
tensor([[0.7500]])
"""

from __future__ import annotations

import math
from collections.abc import Callable
from numbers import Real

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from ._settings import Aggregation


def match(
    similarities: Tensor, segments: Tensor, aggregation: Aggregation
) -> tuple[Tensor, Tensor]:
    """Give each segment of each caption a crop, and return their similarities and the crops.

    ``similarities`` has the shape (images, phrases, crops), and ``segments`` is as in
    ``CaptionBatch``. With "assignment", the segments of one caption get different crops, or share
    them evenly where there are too few.
    """
    images = torch.arange(len(similarities), device=segments.device)[:, None, None]
    if aggregation != "assignment":
        best, crops = similarities.max(2)
        return best[images, segments], crops[images, segments]
    table, rows = similarities.cpu().numpy(), segments.expand(len(images), -1, -1).cpu().numpy()
    chosen, count = np.zeros(rows.shape, np.int64), table.shape[2]
    for image, caption in np.ndindex(rows.shape[:2]):
        phrases = np.trim_zeros(rows[image, caption])
        offered = np.tile(table[image, phrases], math.ceil(len(phrases) / count))
        chosen[image, caption, : len(phrases)] = linear_sum_assignment(offered, True)[1] % count
    crops = torch.from_numpy(chosen).to(segments.device)
    return similarities[images, segments, crops], crops


def aggregate(
    matches: Tensor, is_real: Tensor, aggregation: Aggregation, temperature: float
) -> tuple[Tensor, Tensor]:
    """Turn the last axis of the matches into one number, and say what share of it each has.

    Examples
    --------
    >>> matches, is_real = torch.tensor([0.9, 0.7, 0.0]), torch.tensor([True, True, False])
    >>> [round(aggregate(matches, is_real, how, 0.02)[0].item(), 3) for how in ("mean", "softmin")]
    [0.8, 0.714]
    """
    is_real = is_real.expand_as(matches)
    count = is_real.sum(-1).clamp(min=1)
    if callable(aggregation):
        return _custom_aggregate(matches, is_real, aggregation), torch.nan * matches
    # A sum in sorted order does not depend on the order of the segments, so ties stay ties.
    if aggregation in ("mean", "assignment"):
        shares = matches * is_real / count[..., None]
        return shares.sort(-1).values.sum(-1), shares
    lowest_first = matches.masked_fill(~is_real, 1e9)
    if aggregation == "min":
        total, where = lowest_first.min(-1, keepdim=True)
        return total[..., 0], torch.zeros_like(matches).scatter(-1, where, total)
    logits = -lowest_first / temperature
    total = -temperature * (logits.sort(-1).values.logsumexp(-1) - count.log())
    return total, total[..., None] * logits.softmax(-1)


def _custom_aggregate(matches: Tensor, is_real: Tensor, function: Callable[..., float]) -> Tensor:
    rows, masks = (t.detach().cpu().numpy().reshape(-1, t.shape[-1]) for t in (matches, is_real))
    values = [
        function(row[mask].astype(float)) if mask.any() else 0.0
        for row, mask in zip(rows, masks, strict=True)
    ]
    if wrong := [value for value in values if not isinstance(value, Real)]:
        raise TypeError(
            "aggregation must map a caption's best similarities, one for each segment, to a "
            f"single number; it returned {wrong[0]!r}."
        )
    return matches.new_tensor(values).view(matches.shape[:-1])
