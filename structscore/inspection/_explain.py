"""One pair's score, taken apart by the scorer's own code, as a table and a plot."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from .._validation import check_option
from ..samples._api import (
    Caption,
    ImageError,
    final_step,
    original_size,
    printable,
    read_samples,
    text_of,
)
from ..scoring._api import BaseScorer, ScoreBreakdown, claim_table
from ._display import COLORS, add_legend, chart, new_axes, wrapped

_BOX = ["left", "top", "right", "bottom"]
_MOST_SHOWN = 14
_PLOT_PIXELS = 1200
PLOT_INCHES = (9.0, 4.2)
_LEGEND = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False, "fontsize": "small"}
_TERMS = {
    "whole": "{0.similarity:.3f}  plain similarity",
    "foil": "{0.share:+.3f}  doubt about the claims",
    "hubness": "{0.share:+.3f}  hubness",
}


def explain(estimator: Any, image: Any, caption: str | Caption) -> Explanation:
    """Show where the score of one image and one caption comes from.

    Parameters
    ----------
    estimator : scorer, Pipeline that ends in one, or fitted search over either
        The scorer must be a `CropSegmentScorer` or a `GlobalScorer`.
    image : path, PIL image, encoded bytes, array or tensor
        One image.
    caption : str or Segments
        One caption. The text steps of a Pipeline are applied to it.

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
    comparison, pixels = scorer._open_fitted(), picture.read()
    scorer._begin(comparison, samples)  # This makes the checks that ``similarity`` makes.
    [text] = samples.texts
    breakdown = comparison.breakdown(picture, text, original_size(pixels))
    comparison.embeddings.warn_of_long_texts()

    rows = [
        (s.kind, s.text, *(s.box or (None,) * 4), s.similarity, s.share) for s in breakdown.shares
    ]
    parts = pd.DataFrame(rows, columns=["kind", "text", *_BOX, "similarity", "share"]).astype(
        dict.fromkeys(_BOX, "Int64")
    )
    if parts["share"].notna().all():
        # The score is float32. Its rounding, about 1e-9, goes to the largest part.
        parts.loc[parts["share"].abs().idxmax(), "share"] += breakdown.score - parts["share"].sum()
    foils = pd.DataFrame(
        [(f.claim.kind, f.claim.foil, 2 * f.probability - 1) for f in _doubted(breakdown)],
        columns=["kind", "text", "support"],
    )
    foils = foils.drop_duplicates(["kind", "text"], ignore_index=True).astype({"support": float})
    claims = claim_table(breakdown.findings)
    return Explanation(str(text_of(text)), breakdown.score, parts, foils, pixels, claims, breakdown)


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """Where one pair's score comes from, as :func:`explain` returns it.

    Attributes
    ----------
    caption : str
        After any edit.
    score : float
        What ``similarity`` gives for this pair.
    parts : DataFrame
        One row for each part of the score. ``kind`` is "segment", "whole" (the plain
        similarity), "foil" (what the doubt about the claims costs) or "hubness". ``left``,
        ``top``, ``right`` and ``bottom`` are the box in the upright image's own pixels. ``share``
        adds up to `score`; with your own aggregation, the segments' shares are NaN.
    foils : DataFrame
        For each claim that is more likely false than true, what the image seems to show instead,
        with its ``kind``, ``text`` and the claim's ``support``, from -1 to 0. The first costs most.
    image : PIL.Image.Image
        The image, as the scorer read it.
    claims : DataFrame
        One row for each claim: its ``kind`` and ``text``, its ``start`` and ``end`` in the caption,
        the ``probability`` that it holds, and the box where it was checked.
    """

    caption: str
    score: float
    parts: pd.DataFrame
    foils: pd.DataFrame
    image: Image.Image
    claims: pd.DataFrame
    _breakdown: ScoreBreakdown

    @property
    def weakest(self) -> str:
        """The segment that the image supports least. The caption, only if it has no other."""
        segments = self.parts[self.parts["kind"] == "segment"].iloc[:-1]
        if segments.empty:
            return self.caption
        return str(segments.loc[segments["similarity"].idxmin(), "text"])

    def plot(self, ax: Any = None, *, kind: str = "boxes") -> Any:
        """Show where each thing was found, with a legend of the score's parts beside the image.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            By default, a new figure.
        kind : {"boxes", "heat"}, default="boxes"
            Draw a box around each thing, or shade its map.

        Returns
        -------
        ax : matplotlib Axes
            The axes that were drawn on.
        """
        from matplotlib.patches import Patch

        check_option("kind", kind, ("boxes", "heat"))
        ax = new_axes(PLOT_INCHES, "compressed") if ax is None else ax
        drawn, labels = self._draw(ax, kind), []
        for part, _ in drawn:
            is_weakest = part.text == self.weakest and len(drawn) > 1
            note = " (weakest)" * is_weakest if part.is_found else " (not found)"
            labels.append(f"{part.similarity:.3f}  {wrapped(part.text)}{note}")
        if left_out := (self.parts["kind"] == "segment").sum() - len(drawn):
            labels.append(f"{left_out} more phrase{'s are' if left_out > 1 else ' is'} not drawn")
        terms = self.parts[self.parts["kind"] != "segment"]
        labels += [_TERMS[term.kind].format(term) for term in terms.itertuples()]
        doubted = _doubted(self._breakdown)[:3]
        labels += [f"    {f.probability:.0%} likely: {wrapped(f.claim.text)}" for f in doubted]
        keys = [key for _, key in drawn] + [Patch(color="none")] * (len(labels) - len(drawn))
        add_legend(ax, keys, labels, **_LEGEND)
        title = f"{wrapped(self.caption, 60)}\nscore {self.score:.3f}"
        ax.set_title(title, loc="left", fontsize="medium", parse_math=False)
        return ax

    @property
    def _things(self) -> list[Any]:
        """The shares of the segments that are the first to name a thing."""
        return [share for share in self._breakdown.shares if share.heat is not None]

    def _draw(self, ax: Any, kind: str = "boxes") -> list[tuple[Any, Any]]:
        """Draw the image and its things, and return each one's share with a key for it."""
        from matplotlib.patches import Patch, Rectangle

        (width, height), shown = original_size(self.image), self.image.copy()
        shown.thumbnail((_PLOT_PIXELS, _PLOT_PIXELS))
        shown = shown.convert("L").convert("RGB") if kind == "heat" else shown
        ax.imshow(shown, extent=(0, width, height, 0))
        ax.set_axis_off()
        things = self._things
        weakest = sorted(range(len(things)), key=lambda i: things[i].similarity)[:_MOST_SHOWN]
        drawn: list[tuple[Any, Any]] = []
        boxes = []
        for number, part in enumerate(things[i] for i in sorted(weakest)):
            color, line = COLORS[number % len(COLORS)], "-" if number < len(COLORS) else ":"
            style = {"fill": kind == "heat", "lw": 2, "ls": line, "color": color}
            drawn.append((part, Patch(**style) if part.is_found else Patch(color="none")))
            if part.is_found and kind == "heat":
                _shade(ax, part.heat, color, self._breakdown.seen)
            elif part.is_found and part.box:
                boxes.append(part.box)
                # Boxes that coincide are drawn one inside the other.
                inset = min(boxes.count(part.box) - 1, 6) * 0.012 * min(width, height)
                left, top, right, bottom = np.add(part.box, [inset, inset, -inset, -inset])
                ax.add_patch(Rectangle((left, top), right - left, bottom - top, **style))
        ax.set(xlim=(0, width), ylim=(height, 0))
        return drawn

    def _repr_html_(self) -> str:
        plot = chart(lambda figure: self.plot(figure.subplots()), PLOT_INCHES, self.caption)
        return f"<div>{plot}{self._readable().to_html(index=False)}</div>"

    def __repr__(self) -> str:
        lines = [f"score {self.score:.4f}", self._readable().to_string(index=False)]
        lines.append(f"least supported: {self.weakest}")
        lines += [f"not found: {f.claim.text}" for f in self._breakdown.findings if f.is_missing]
        others = self.foils[self.foils["kind"] != "object"]
        lines += [f"fits better: {text}" for text in others["text"]]
        return "\n".join([*lines[:2], *map(printable, lines[2:])])

    def _readable(self) -> pd.DataFrame:
        numbers = self.parts[["similarity", "share"]].map("{:.4f}".format).replace("nan", "")
        boxes = self.parts[_BOX].astype("string").fillna("")
        return pd.concat([self.parts[["kind", "text"]].map(printable), boxes, numbers], axis=1)


def _shade(ax: Any, heat: Any, color: str, box: tuple[int, ...]) -> None:
    """Lay a colour over the picture, opaque in step with the upper part of a map."""
    from matplotlib.colors import to_rgb

    strength = (heat - np.median(heat)) / max(heat.max() - np.median(heat), 1e-12)
    layer = np.dstack([np.broadcast_to(to_rgb(color), (*heat.shape, 3)), heat])
    layer[..., 3] = 0.8 * ((strength - 0.3) / 0.5).clip(0, 1)
    left, top, right, bottom = box
    ax.imshow(layer, extent=(left, right, bottom, top), interpolation="bilinear")


def _doubted(breakdown: ScoreBreakdown) -> list[Any]:
    """Return the findings that are more likely false than true, the costliest first."""
    return sorted((f for f in breakdown.findings if f.is_doubted), key=lambda f: -f.loss)
