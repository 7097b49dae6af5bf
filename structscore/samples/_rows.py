"""Containers of rows: lists, arrays, pandas objects and the pair table."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from ._arrow import dataset_frame
from ._captions import Caption, Emptied, HardNegative, captions_in, items_in
from ._images import StoredImage, is_image
from ._pixels import is_array

_SINGLE = (str, bytes, bytearray, os.PathLike, Image.Image, StoredImage, Caption, HardNegative)


def make_pairs(images: Iterable[Any], texts: Iterable[Any]) -> pd.DataFrame:
    """Put images and captions side by side, one pair to a row.

    Parameters
    ----------
    images : sequence of length n
        Paths, PIL images, encoded bytes, arrays or tensors. None is read here.
    texts : sequence of length n
        The captions.

    Returns
    -------
    pandas.DataFrame
        With the columns ``image`` and ``text``. Rows are paired by position.

    Examples
    --------
    >>> make_pairs(["cat.jpg", "dog.jpg"], ["a cat", "a dog"])
         image   text
    0  cat.jpg  a cat
    1  dog.jpg  a dog
    """
    image_rows, text_rows = as_rows(images, "images"), as_rows(texts, "texts")
    check_lengths(image_rows, text_rows, "images", "texts")
    return pd.DataFrame({"image": as_column(image_rows), "text": as_column(text_rows)})


def is_pair_table(X: Any) -> bool:
    """Tell whether ``X`` is a DataFrame with the columns ``image`` and ``text``."""
    return isinstance(X, pd.DataFrame) and {"image", "text"} <= set(X.columns)


def as_pair_table(X: Any) -> Any:
    """Return any form of pairs as a pair table, and any other ``X`` with the same rows.

    The forms are ``(image, text)`` rows, and a DataFrame, a Dataset or a dict of columns, whose
    column ``caption`` may stand for ``text``.

    Rows of two images or of two texts are not pairs. A caption may look like a file's name, so
    the second items count as captions if at least half of them are not images.
    """
    if isinstance(X, Iterator):
        X = list(X)
    elif hasattr(X, "column_names") and hasattr(X, "with_format"):
        X = dataset_frame(X)
    elif isinstance(X, Mapping) and "image" in X and ("text" in X or "caption" in X):
        X = _batch_frame(X)
    if isinstance(X, pd.DataFrame) and {"image", "caption"} <= set(X) and "text" not in X:
        X = X.rename(columns={"caption": "text"})
    if is_pair_table(X) and "removed" in X:
        return X.assign(text=as_column(list(map(_cleaned, X["text"], X["removed"])), X.index))
    rows = X.tolist() if isinstance(X, np.ndarray) and X.dtype.kind in "OU" else X
    if not isinstance(rows, (list, tuple)) or not all(
        isinstance(row, (list, tuple)) and len(row) == 2 for row in rows
    ):
        return X
    images, texts = [row[0] for row in rows], [row[1] for row in rows]
    if any(is_image(text) for text in texts if not isinstance(text, str)):
        return X
    captions = (text for row in texts for text in captions_in(row))
    is_text = [not is_image(text) for text in captions if isinstance(text, (str, Caption))]
    if any(is_text) and 2 * sum(is_text) >= len(is_text) and any(map(is_image, images)):
        return make_pairs(images, texts)
    return X


def _cleaned(text: Any, removed: Any) -> Any:
    """Tell a caption that `CaptionCleaner` removed whole from one that the user left out."""
    is_cut = isinstance(removed, (list, np.ndarray)) and len(removed) == 1
    return Emptied("", removed[0]) if is_cut and pd.isna(text) is True else text


def _batch_frame(batch: Mapping[Any, Any]) -> pd.DataFrame:
    """Return a dict of lists, arrays or Arrow columns as a DataFrame."""
    columns = {}
    for name in dict.fromkeys(["image", *batch]):
        values = batch[name].to_pylist() if hasattr(batch[name], "to_pylist") else batch[name]
        is_stack = name != "image" and is_array(values)
        columns[name] = as_rows(list(values) if is_stack else values, f"X[{name!r}]")
        check_lengths(columns["image"], columns[name], "X['image']", f"X[{name!r}]")
    return pd.DataFrame({name: as_column(columns[name]) for name in batch})


def beside(results: pd.DataFrame, others: pd.DataFrame) -> pd.DataFrame:
    """Put the user's columns after the results. One whose name is taken gets "input_" before it."""
    names = {}
    for name in results.columns.intersection(others.columns):
        names[name] = f"input_{name}"
        while names[name] in others:
            names[name] = f"input_{names[name]}"
    return pd.concat([results, others.rename(columns=names)], axis=1)


def as_column(rows: Sequence[Any], index: Any = None) -> pd.Series:
    """Return a column with one cell for each row; pandas would unpack or convert some."""
    return pd.Series(np.fromiter(rows, dtype=object, count=len(rows)), index=index, dtype=object)


def as_rows(data: Any, name: str) -> list[Any]:
    """Return ``data`` as a list that is not empty."""
    if isinstance(data, _SINGLE):
        raise TypeError(
            f"{name} is a single {type(data).__name__}, but a sequence with one item for each "
            "sample is needed. Wrap it in a list."
        )
    if is_array(data) and data.ndim == 3 and (data.shape[0] == 3 or data.shape[2] in (1, 3, 4)):
        raise ValueError(
            f"{name} has shape {tuple(data.shape)}, which looks like one image. Wrap it in a "
            f"list, or pass list({name}) if it is a stack of grey images."
        )
    if isinstance(data, (Mapping, Set)) or not isinstance(data, Iterable):
        raise TypeError(
            f"{name} must be a list, an array or a pandas column; got {type(data).__name__}."
        )
    rows = _table_rows(data, name) if isinstance(data, pd.DataFrame) else list(data)
    if not rows:
        raise ValueError(f"{name} is empty. Pass at least one sample.")
    return rows


def check_lengths(first: Sequence[Any], second: Sequence[Any], *names: str) -> None:
    """Raise unless the two sequences are equally long."""
    if len(first) != len(second):
        raise ValueError(
            f"{names[0]} has {len(first)} rows and {names[1]} has {len(second)}. Pass one row of "
            "each for every sample, with an image's several captions in a list, or call "
            "structscore.similarity to compare unequal numbers."
        )


def images_in(row: Any) -> Sequence[Any]:
    """Return the items of one row of ``X``: one, or the two of a two-by-two instance."""
    if is_array(row):
        return list(row) if row.ndim == 4 and len(row) == 2 else (row,)
    return items_in(row)


def holds_images(X: Any, rows: Sequence[Any]) -> bool:
    """Tell whether ``X``, whose rows are given, holds images and not texts."""
    columns = X.columns if isinstance(X, pd.DataFrame) else [getattr(X, "name", None)]
    if any(column in ("image", "image_0") for column in columns if isinstance(column, str)):
        return True
    return any(is_image(item) for row in rows for item in images_in(row))


def _table_rows(table: pd.DataFrame, name: str) -> list[Any]:
    if table.shape[1] == 1:
        return list(table.iloc[:, 0])
    if table.shape[1] == 2 and not is_pair_table(table):
        return list(table.itertuples(index=False, name=None))
    raise ValueError(
        f"{name} has the columns {list(table.columns)}. Pass one column, the two columns of a "
        "two-by-two instance, or, as X alone, a table with the columns 'image' and 'text'."
    )
