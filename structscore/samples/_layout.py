"""Reading ``X`` and ``y`` into flat lists of items and captions."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from ._captions import (
    Caption,
    Emptied,
    HardNegative,
    captions_in,
    flatten_captions,
    normalise,
    original_of,
    text_of,
)
from ._identity import identify_images, pixel_labels
from ._memory import check_array_fits
from ._rows import as_pair_table, as_rows, check_lengths, holds_images, images_in, is_pair_table
from ._text_step import AMBIGUOUS_TEXTS, Carrier, is_guessed

Layout = Literal["retrieval", "choice", "two_by_two"]


@dataclass(frozen=True, eq=False)
class Samples:
    """``X`` and ``y``, checked and flattened, with the text steps applied.

    Attributes
    ----------
    layout : {"retrieval", "choice", "two_by_two"}
    n_rows : int
        The number of rows of ``X``.
    items : list
        The images of ``X`` in order, not yet read; or its texts.
    has_images : bool
    texts : list of str or Caption
        The captions of ``y`` in order.
    text_rows : ndarray or None
        The row that each caption belongs to; None if ``X`` and ``y`` differ in length.
    """

    layout: Layout
    n_rows: int
    items: list[Any]
    has_images: bool
    texts: list[str | Caption]
    text_rows: np.ndarray | None

    @cached_property
    def pictures(self) -> list[Any]:
        """Each image, or the error that reading it gave. Texts are given as they are."""
        return list(identify_images(self.items)) if self.has_images else self.items

    @cached_property
    def item_ids(self) -> np.ndarray:
        """A number for each item, which equal items share, in order of first appearance."""
        labels = pixel_labels(self.pictures) if self.has_images else map(_unedited, self.items)
        return _number(labels)

    @cached_property
    def text_ids(self) -> np.ndarray:
        """A number for each caption, shared by those that were equal before any edit."""
        return _number(map(_unedited, self.texts))

    @cached_property
    def scored(self) -> list[int]:
        """The positions of the items, except those whose captions cleaning left empty."""
        emptied = {row for row, text in enumerate(self.texts) if isinstance(text_of(text), Emptied)}
        return [position for position in range(len(self.items)) if position not in emptied]

    @cached_property
    def item_rows(self) -> np.ndarray:
        """The row of ``X`` that holds each item."""
        return np.arange(self.n_rows).repeat(len(self.items) // self.n_rows)

    def subset(self, positions: np.ndarray, texts: list[Any]) -> Samples:
        """Return some items with new captions. No image needs to be read a second time."""
        n_rows = len(positions) * self.n_rows // len(self.items)
        text_rows = None if self.layout == "retrieval" else np.arange(n_rows).repeat(2)
        items = [self.items[i] for i in positions]
        subset = Samples(self.layout, n_rows, items, self.has_images, texts, text_rows)
        vars(subset)["pictures"] = [self.pictures[i] for i in positions]
        return subset


def read_samples(X: Any, y: Any = None, *, paired: bool = True, dense: bool = True) -> Samples:
    """Check ``X`` and ``y`` and tell their layout.

    With ``paired=False``, flat ``X`` and ``y`` may differ in length. With ``dense=False``,
    no array of all items by all captions will be made, so none is refused for its size.
    """
    carrier = X if isinstance(X, Carrier) else Carrier(X)
    X, y_name = as_pair_table(carrier.items), "y"
    if is_pair_table(X):
        if y is not None:
            raise ValueError(
                "X is a pair table, which holds its own captions, so y must be None. To evaluate "
                "against labels, use decision_function or put a classifier after the scorer."
            )
        X, y, y_name = X["image"], X["text"], "X"
    elif y is None:
        raise ValueError(
            "There are no captions: pass them as y, or pass as X make_pairs(images, texts), a "
            "DataFrame with the columns 'image' and 'text', or a list of (image, text) tuples."
        )
    if is_guessed(X):
        raise ValueError(AMBIGUOUS_TEXTS)
    x_rows, y_rows = as_rows(X, "X"), as_rows(y, y_name)
    has_images = holds_images(X, x_rows)
    flatten_captions(y_rows, y_name)
    layout = _layout(x_rows, y_rows)
    if paired or layout != "retrieval":
        check_lengths(x_rows, y_rows, "X", "y")
    if has_images:
        items = [item for row in x_rows for item in images_in(row)]
    else:
        items = flatten_captions(x_rows, "X", documents=True)
    counts = [len(captions_in(row)) for row in y_rows]
    if dense and layout == "retrieval":
        check_array_fits(len(items), sum(counts))
    text_rows = np.repeat(np.arange(len(y_rows)), counts) if len(x_rows) == len(y_rows) else None
    texts = flatten_captions(carrier.apply(y_rows), y_name)
    return Samples(layout, len(x_rows), items, has_images, texts, text_rows)


def read_pairs(X: Any) -> Samples:
    """Check a pair table that has one image and one caption in each row."""
    if not is_pair_table(X := as_pair_table(X)):
        found = f"the columns {list(X.columns)}" if hasattr(X, "columns") else "no such table"
        raise TypeError(
            "X must be make_pairs(images, texts), a list of (image, text) tuples, or a DataFrame, "
            f"Dataset or dict with the columns 'image' and 'text' or 'caption'; got {found}."
        )
    for index, row in enumerate(X["text"]):
        if isinstance(row, (list, tuple, np.ndarray, HardNegative)):
            raise ValueError(
                f"Row {index} of X has several captions, but a pair has one. Give each its own "
                "row, for example with X.explode('text')."
            )
    return read_samples(X, dense=False)


def _layout(x_rows: list[Any], y_rows: list[Any]) -> Layout:
    width = len(images_in(x_rows[0]))
    for index, row in enumerate(x_rows):
        if len(images_in(row)) != width or width not in (1, 2):
            raise ValueError(
                f"Row {index} of X has {len(images_in(row))} items. Give every row one image, or "
                "every row the two images of a two-by-two instance."
            )
    choice = isinstance(y_rows[0], HardNegative)
    for index, row in enumerate(y_rows):
        if width == 2 and (isinstance(row, HardNegative) or len(captions_in(row)) != 2):
            raise ValueError(
                f"Row {index} of y must be (caption0, caption1), because X holds two items in "
                "each row. If X is a table of pairs, name its columns 'image' and 'text'."
            )
        if width == 1 and isinstance(row, tuple):
            raise ValueError(
                f"Row {index} of y is a tuple of captions for one image, which is ambiguous. Use "
                "a list if all are true, or HardNegative(caption, negative) for a choice."
            )
        if isinstance(row, HardNegative) != choice:
            raise ValueError(
                f"Row {index} of y differs from row 0: make every row a HardNegative, or none."
            )
    if width == 2:
        return "two_by_two"
    return "choice" if choice else "retrieval"


def _unedited(caption: str | Caption) -> str:
    return normalise(original_of(caption), keep_invisible=True)


def _number(keys: Iterable[Hashable]) -> np.ndarray:
    ids: dict[Hashable, int] = {}
    return np.fromiter((ids.setdefault(key, len(ids)) for key in keys), dtype=np.intp)
