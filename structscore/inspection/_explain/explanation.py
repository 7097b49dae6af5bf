"""The parts of one score, as a table, a plot and a notebook view."""

from __future__ import annotations

import io
import textwrap
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from ..._validation import check_option
from ...samples._api import original_size, printable
from ...scoring._api import ScoreBreakdown
from .._html import data_uri, escape

BOX = ["left", "top", "right", "bottom"]

# From Okabe and Ito's palette, which stays distinct under colour blindness.
_COLORS = ("#e69f00", "#56b4e9", "#009e73", "#f0e442", "#cc79a7", "#0072b2", "#d55e00")
_MOST_SHOWN = 14
_PLOT_PIXELS = 1200
_PLOT_INCHES = (9.0, 4.2)


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """Where one pair's score comes from.

    Attributes
    ----------
    caption : str
        After any edit.
    score : float
    parts : DataFrame
        One row for each part of the score. ``kind`` is "segment", "whole" (the plain
        similarity), "foil" (what the doubt about the claims costs) or "hubness". ``left``,
        ``top``, ``right`` and ``bottom`` are the box in the upright image's own pixels. ``share``
        adds up to `score`; with your own aggregation, the segments' shares are NaN.
    foils : DataFrame
        For each claim that is more likely false than true, what the image seems to show instead,
        with its ``kind``, ``text`` and the claim's ``support``, from -1 to 0. The first costs most.
    image : PIL.Image.Image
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
        """
        from matplotlib.patches import Patch

        check_option("kind", kind, ("boxes", "heat"))
        if ax is None:
            from matplotlib import pyplot

            ax = pyplot.subplots(figsize=_PLOT_INCHES, layout="compressed")[1]
        drawn, keys = self._draw(ax, kind), []
        for part, key in drawn:
            is_weakest = part.text == self.weakest and len(drawn) > 1
            note = " (weakest)" * is_weakest if part.is_found else " (not found)"
            key.set_label(f"{part.similarity:.3f}  {shorten(part.text)}{note}")
            keys.append(key)
        notes = []
        if left_out := (self.parts["kind"] == "segment").sum() - len(drawn):
            notes.append(f"{left_out} more phrase{'s are' if left_out > 1 else ' is'} not drawn")
        for part in self.parts[self.parts["kind"] != "segment"].itertuples():
            labels = {
                "whole": f"{part.similarity:.3f}  plain similarity",
                "foil": f"{part.share:+.3f}  doubt about the claims",
                "hubness": f"{part.share:+.3f}  hubness",
            }
            notes.append(labels[part.kind])
        findings = self._breakdown.findings
        doubted = sorted((f for f in findings if f.is_doubted), key=lambda f: -f.doubt)
        notes += [f"    {f.probability:.0%} likely: {shorten(f.claim.text)}" for f in doubted[:3]]
        keys += [Patch(color="none", label=note) for note in notes]
        legend = ax.legend(
            handles=keys, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small"
        )
        for label in legend.get_texts():
            label.set_parse_math(False)
        title = f"{shorten(self.caption, 60)}\nscore {self.score:.3f}"
        ax.set_title(title, loc="left", fontsize="medium", parse_math=False)
        return ax

    def _draw(self, ax: Any, kind: str = "boxes") -> list[tuple[Any, Any]]:
        """Draw the image and its things, and return each one's share with a key for it."""
        from matplotlib.patches import Patch, Rectangle

        (width, height), shown = original_size(self.image), self.image.copy()
        shown.thumbnail((_PLOT_PIXELS, _PLOT_PIXELS))
        shown = shown.convert("L").convert("RGB") if kind == "heat" else shown
        ax.imshow(shown, extent=(0, width, height, 0))
        ax.set_axis_off()
        things = [share for share in self._breakdown.shares if share.heat is not None]
        weakest = sorted(range(len(things)), key=lambda i: things[i].similarity)[:_MOST_SHOWN]
        drawn: list[tuple[Any, Any]] = []
        seen = []
        for number, part in enumerate(things[i] for i in sorted(weakest)):
            color, line = _COLORS[number % len(_COLORS)], "-" if number < len(_COLORS) else ":"
            style = {"fill": kind == "heat", "lw": 2, "ls": line, "color": color}
            drawn.append((part, Patch(**style) if part.is_found else Patch(color="none")))
            if part.is_found and kind == "heat":
                _shade(ax, part.heat, color, self._breakdown.seen)
            elif part.is_found and part.box:
                seen.append(part.box)
                # Boxes that coincide are drawn one inside the other.
                inset = min(seen.count(part.box) - 1, 6) * 0.012 * min(width, height)
                left, top, right, bottom = np.add(part.box, [inset, inset, -inset, -inset])
                ax.add_patch(Rectangle((left, top), right - left, bottom - top, **style))
        ax.set(xlim=(0, width), ylim=(height, 0))
        return drawn

    def _repr_html_(self) -> str:
        save_plot(self, png := io.BytesIO())
        source = data_uri(png, "png")
        table = self._readable().to_html(index=False)
        return f'<div><img src="{source}" alt="{escape(self.caption)}">{table}</div>'

    def __repr__(self) -> str:
        lines = [f"score {self.score:.4f}", self._readable().to_string(index=False)]
        lines.append(f"least supported: {self.weakest}")
        findings = self._breakdown.findings
        lines += [f"not found: {f.claim.text}" for f in findings if f.is_missing]
        others = self.foils[self.foils["kind"] != "object"]
        lines += [f"fits better: {text}" for text in others["text"]]
        return "\n".join([*lines[:2], *map(printable, lines[2:])])

    def _readable(self) -> pd.DataFrame:
        numbers = self.parts[["similarity", "share"]].map("{:.4f}".format).replace("nan", "")
        boxes = self.parts[BOX].astype("string").fillna("")
        return pd.concat([self.parts[["kind", "text"]].map(printable), boxes, numbers], axis=1)


def _shade(ax: Any, heat: Any, color: str, box: tuple[int, ...]) -> None:
    """Lay a colour over the picture, opaque in step with the upper part of a map."""
    from matplotlib.colors import to_rgb

    strength = (heat - np.median(heat)) / max(heat.max() - np.median(heat), 1e-12)
    layer = np.dstack([np.broadcast_to(to_rgb(color), (*heat.shape, 3)), heat])
    layer[..., 3] = 0.8 * ((strength - 0.3) / 0.5).clip(0, 1)
    left, top, right, bottom = box
    ax.imshow(layer, extent=(left, right, bottom, top), interpolation="bilinear")


def shorten(text: str, width: int = 44) -> str:
    """Wrap a label, and cut it after three lines."""
    return textwrap.fill(printable(" ".join(text.split())), width, max_lines=3)


def save_plot(explanation: Explanation, file: Any, kind: str = "boxes") -> None:
    """Write an explanation's plot to a file, without opening a window."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=_PLOT_INCHES)
    explanation.plot(figure.subplots(), kind=kind)
    figure.savefig(file, dpi=100, bbox_inches="tight")
