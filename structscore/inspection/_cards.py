"""A caption beside its picture, with its doubtful claims marked: the cards of three reports.

An *example* is a dict with a pair's ``place``, ``image`` and ``caption``, the ``claims`` to mark,
and the ``spans`` of the caption to set apart: those that were cut, or that were not checked.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import cycle, groupby
from typing import Any

import numpy as np
import pandas as pd

from ..samples._api import ImageError, original_size, read_image
from ._display import COLORS, inset, photograph

_PIXELS = 420
_MOST_MARKED = 4
# These say nothing of a picture, so no claim needs to cover them.
_FUNCTION_WORDS = (
    "a|an|the|and|or|of|as|while|is|are|was|were|be|there|this|that|which|who"
    "|it|he|she|they|its|his|her|their"
)
_CONTENT_WORD = re.compile(rf"(?i)(?<![\w'\u2019])(?!(?:{_FUNCTION_WORDS})\b)\w[\w'\u2019]*")

# A row of ``CaptionVerifier.claims``, with None for what is missing.
Claim = dict[str, Any]


def claims_by_row(claims: pd.DataFrame, n_rows: int) -> list[list[Claim]]:
    """Return, for each pair, the claims that were checked, the weakest first."""
    rows: list[list[Claim]] = [[] for _ in range(n_rows)]
    checked = claims.dropna(subset="probability").sort_values("probability", kind="stable")
    for claim in checked.astype(object).where(checked.notna(), None).to_dict("records"):
        rows[claim["row"]].append(claim)
    return rows


def describe_verdict(
    caption: str, probability: float, claims: list[Claim], threshold: float = 0.5
) -> dict[str, Any]:
    """Return the marks of a verified pair. Below the threshold, its weakest claim is marked."""
    n_doubtful = sum(claim["probability"] < 0.5 for claim in claims)
    return {
        "probability": probability,
        "claims": claims[: min(_MOST_MARKED, max(n_doubtful, int(probability < threshold)))],
        "n_more": max(0, n_doubtful - _MOST_MARKED),
        "spans": _unchecked_spans(caption, claims),
    }


def make_cards(examples: Iterable[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Add what the templates show of each example: its picture, boxes and marked text."""
    pictures = {}  # A picture that has several captions is decoded once.
    for example in examples:
        image, marked = example["image"], list(zip(example["claims"], cycle(COLORS)))
        if (key := image if isinstance(image, (str, bytes)) else id(image)) not in pictures:
            pictures[key] = _picture(image)
        picture, size = pictures[key]
        boxes = [
            (color, inset([claim[edge] for edge in ("left", "top", "right", "bottom")], size))
            for claim, color in reversed(marked)
            if size and claim["left"] is not None
        ]
        runs = _runs(example["caption"], example["spans"], marked)
        yield example | {"picture": picture, "boxes": boxes, "marked": marked, "runs": runs}


def _unchecked_spans(caption: str, claims: list[Claim]) -> list[tuple[int, int]]:
    """Return the runs of words that none of a caption's checked claims covers."""
    if any(claim["kind"] == "caption" for claim in claims):
        return []
    covered, covered_anywhere = np.zeros(len(caption), dtype=bool), set()
    for claim in claims:
        if claim["start"] is not None:
            covered[claim["start"] : claim["end"]] = True
        # A thing that is named twice is claimed once.
        if claim["start"] is None or claim["kind"] == "object":
            covered_anywhere.update(claim["text"].casefold().split())
    spans: list[tuple[int, int]] = []
    for word in _CONTENT_WORD.finditer(caption):
        start, end = word.span()
        if not (covered[start:end].any() or word[0].casefold() in covered_anywhere):
            if spans and caption[spans[-1][1] : start] in (" ", "-"):
                start = spans.pop()[0]
            spans.append((start, end))
    return spans


def _picture(source: Any) -> tuple[str, tuple[int, int] | None]:
    """Return a picture and its original size, or else why it cannot be read."""
    try:
        image = read_image(source, _PIXELS)
    except ImageError as error:
        return str(error), None
    return photograph(image, _PIXELS), original_size(image)


def _runs(
    caption: str, spans: list[tuple[int, int]], marked: list[tuple[Claim, str]]
) -> list[tuple[str, bool, str]]:
    """Split a caption into pieces, each with whether it is in a span, and its claim's colour."""
    in_span, colors = np.zeros(len(caption), dtype=bool), np.full(len(caption), "", dtype=object)
    for start, end in spans:
        in_span[start:end] = True
    for claim, color in reversed(marked):
        colors[claim["start"] or 0 : claim["end"] or 0] = color
    letters = zip(caption.replace("\n", " "), in_span, colors, strict=True)
    runs = groupby(letters, key=lambda letter: letter[1:])
    return [("".join(letter[0] for letter in run), flag, color) for (flag, color), run in runs]
