"""The forms that a caption takes, and rows that hold several of them."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

MAX_CHARACTERS = 20_000

# Control characters, zero-width spaces and lone surrogates, which spaCy cannot encode, end a word.
WORD = re.compile(r"[^\s\x00-\x1f\x7f\u200b\ufeff\ud800-\udfff]+")


class Caption:
    """Base class of captions that carry more than their text."""

    text: str

    @property
    def original(self) -> str:
        """The text before any edit."""
        return original_of(self.text)


class Edited(str):
    """A caption after an edit. It may be empty, and it remembers what it was."""

    original: str

    def __new__(cls, text: str, original: str) -> Edited:
        self = super().__new__(cls, text)
        self.original = original_of(original)
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.original)


class Emptied(Edited):
    """A caption of which cleaning left nothing. Its row is kept, and is not scored."""


@dataclass(frozen=True)
class HardNegative:
    """An image's true caption and a false one to tell it from.

    Parameters
    ----------
    caption : str or Segments
        The true caption: column 0 of the similarity array.
    negative : str or Segments
        The false caption: column 1.
    """

    caption: str | Caption
    negative: str | Caption


def text_of(caption: str | Caption) -> str:
    """Return a caption's text."""
    return caption.text if isinstance(caption, Caption) else caption


def original_of(caption: str | Caption) -> str:
    """Return a caption's text as it was before any edit."""
    return caption.original if isinstance(caption, (Caption, Edited)) else caption


def normalise(text: str, *, keep_invisible: bool = False) -> str:
    r"""Return ``text`` in lower case and NFC, with single spaces between its words.

    Invisible characters separate words as spaces do. Keep them in a text for a model, whose
    tokenizer handles them itself.

    >>> normalise(" A\u200bCafe\u0301\n"), normalise("A\u200bB", keep_invisible=True)
    ('a café', 'a\u200bb')
    """
    words = text.split() if keep_invisible else WORD.findall(text)
    return unicodedata.normalize("NFC", unicodedata.normalize("NFC", " ".join(words)).lower())


def items_in(cell: Any) -> Sequence[Any]:
    """Return the items of a list, a tuple or a flat array. Anything else is a single item."""
    if isinstance(cell, np.ndarray) and cell.ndim == 1:
        return cell.tolist()
    return cell if isinstance(cell, (list, tuple)) else (cell,)


def captions_in(row: Any) -> Sequence[Any]:
    """Return the captions of one row, in order."""
    return (row.caption, row.negative) if isinstance(row, HardNegative) else items_in(row)


def with_captions(row: Any, captions: list[Any]) -> Any:
    """Return a row of the same form that holds other captions."""
    if isinstance(row, HardNegative):
        return HardNegative(*captions)
    if isinstance(row, tuple):
        return tuple(captions)
    return captions if isinstance(row, (list, np.ndarray)) else captions[0]


def flatten_captions(
    rows: Iterable[Any], name: str, *, documents: bool = False
) -> list[str | Caption]:
    """Return the rows' captions in order, raising for a bad one. Documents may be of any length."""
    flat: list[str | Caption] = []
    for index, row in enumerate(rows):
        captions = captions_in(row)
        if len(captions) == 0:
            raise ValueError(f"Row {index} of {name} has no captions. Add one, or drop the row.")
        for caption in captions:
            _check_caption(caption, index, name)
            if not documents and (length := len(original_of(caption))) > MAX_CHARACTERS:
                raise ValueError(
                    f"Row {index} of {name} has a caption of {length:,} characters, and the limit "
                    f"is {MAX_CHARACTERS:,}. Shorten it, or split it into several."
                )
        flat.extend(captions)
    return flat


def _check_caption(caption: Any, index: int, name: str) -> None:
    if pd.api.types.is_scalar(caption) and pd.isna(caption):
        raise ValueError(
            f"Row {index} of {name} has a missing caption ({caption!r}). "
            "Fill it in, or drop the row."
        )
    if not isinstance(caption, (str, Caption)):
        raise TypeError(
            f"Row {index} of {name} holds {type(caption).__name__} where a caption belongs. "
            "Pass captions as str, with the images first: score(images, texts)."
        )
    if not original_of(caption).strip():
        raise ValueError(
            f"Row {index} of {name} has an empty caption. Fill it in, or drop the row."
        )
