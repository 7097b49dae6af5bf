"""One pair's score, taken apart by the scorer's own code."""

from __future__ import annotations

from typing import Any

import pandas as pd

from ...samples._api import Caption, ImageError, final_step, original_size, read_samples, text_of
from ...scoring._api import BaseScorer, claim_table, open_for
from .explanation import BOX, Explanation

_COLUMNS = ["kind", "text", *BOX, "similarity", "share"]


def explain(estimator: Any, image: Any, caption: str | Caption) -> Explanation:
    """Show where the score of one image and one caption comes from.

    Parameters
    ----------
    estimator : scorer, Pipeline that ends in one, or fitted search over either
    image : path, PIL image, encoded bytes, array or tensor
    caption : str or Segments

    Returns
    -------
    Explanation
        Its parts add up to the score that ``similarity`` gives.
    """
    if not isinstance(caption, (str, Caption)):
        raise TypeError(f"caption must be one str or Segments; got {type(caption).__name__}.")
    scorer, X = final_step(estimator, [image])
    if not isinstance(scorer, BaseScorer):
        raise TypeError(
            f"explain needs a GlobalScorer or a CropSegmentScorer; got {type(scorer).__name__}."
        )
    samples = read_samples(X, [caption])
    if not samples.has_images:
        raise ValueError(f"image is the text {image!r:.60}. Pass an image, or a path that exists.")
    if isinstance(picture := samples.pictures[0], ImageError):
        raise picture
    comparison, pixels = open_for(scorer, samples), picture.read()
    [text] = samples.texts
    breakdown = comparison.breakdown(picture, text, original_size(pixels))
    comparison.embeddings.warn_of_long_texts()

    rows = [
        (s.kind, s.text, *(s.box or (None,) * 4), s.similarity, s.share) for s in breakdown.shares
    ]
    parts = pd.DataFrame(rows, columns=_COLUMNS).astype(dict.fromkeys(BOX, "Int64"))
    if parts["share"].notna().all():
        # The score is float32. Its rounding, about 1e-9, goes to the largest part.
        parts.loc[parts["share"].abs().idxmax(), "share"] += breakdown.score - parts["share"].sum()
    doubted = sorted((f for f in breakdown.findings if f.is_doubted), key=lambda f: -f.doubt)
    foils = pd.DataFrame(
        dict.fromkeys((f.claim.kind, f.claim.foil) for f in doubted).keys(),
        columns=["kind", "text"],
    )
    lowest = {f.claim.foil: 2 * f.probability - 1 for f in reversed(doubted)}
    foils["support"] = foils["text"].map(lowest).astype(float)
    claims = claim_table(breakdown.findings)
    return Explanation(str(text_of(text)), breakdown.score, parts, foils, pixels, claims, breakdown)
