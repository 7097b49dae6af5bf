"""Reading the images, ids and queries that an index is given."""

from __future__ import annotations

import os
from collections.abc import Set, Sized
from numbers import Integral
from pathlib import Path
from typing import Any

from .._wording import worded
from ..samples._api import (
    Caption,
    Picture,
    StoredImage,
    as_rows,
    flatten_captions,
    identify_images,
    is_array,
    is_image,
    list_images,
)
from ._catalogue import Id


def read_images(X: Any, on_error: str) -> tuple[list[Any], Path | None, dict[Id, str]]:
    """Return the images of ``X``, the folder if it is one, and the subfolders that were skipped."""
    if not isinstance(X, (str, os.PathLike)) or os.path.isfile(folder := os.path.expanduser(X)):
        return as_rows(X, "X"), None, {}
    skipped: dict[Id, str] = {}
    found = list_images(folder, skipped.__setitem__ if on_error == "skip" else None)
    if not found and not skipped:
        raise ValueError(f"{X} holds no images. Pass a folder of JPEG, PNG or other image files.")
    return found, Path(folder), skipped


def default_id(image: Any, position: int) -> Id:
    """Return the image's path if it has one, and else its position."""
    return str(image) if isinstance(image, (str, os.PathLike, StoredImage)) else position


def read_ids(ids: Any, name: str) -> list[Id]:
    """Return each id as the str or the int that is stored."""
    return [_read_id(key) for key in as_rows(ids, name)]


def read_among(among: Any) -> list[Id]:
    """Return these ids. They may be a set, and there may be none."""
    if isinstance(among, Sized) and not isinstance(among, str) and not len(among):
        return []
    return read_ids(list(among) if isinstance(among, Set) else among, "among")


def read_texts(texts: Any) -> tuple[list[Any], bool]:
    """Return the captions, and whether a single one was given in place of a sequence."""
    is_single = isinstance(texts, (str, Caption)) or _is_one_image(texts)
    rows = [texts] if is_single else as_rows(texts, "texts")
    for row, text in enumerate(rows):
        if _names_an_image(text) if isinstance(text, str) else _is_one_image(text):
            raise TypeError(
                f"{text!r:.80}{'' if is_single else f', in row {row} of texts,'} is an image or "
                f"its path, and not words. To find images like it, {worded('use search_images')}."
            )
    if len(captions := flatten_captions(rows, "texts")) != len(rows):
        raise ValueError("texts holds a list of captions in one row. Give each its own row.")
    return captions, is_single


def read_pictures(images: Any) -> tuple[list[Any], bool]:
    """Return the pictures, and whether a single one was given in place of a sequence."""
    is_single = isinstance(images, str) or _is_one_image(images)
    rows = [images] if is_single else as_rows(images, "images")
    pictures = list(identify_images(rows))
    for row, (image, found) in enumerate(zip(rows, pictures, strict=True)):
        if not isinstance(found, Picture):
            hint = "" if is_image(image) else f" To find images by words, {worded('use search')}."
            raise type(found)(f"{'' if is_single else f'Row {row} of images: '}{found}{hint}")
    return pictures, is_single


def _read_id(key: Any) -> Id:
    if isinstance(key, (str, os.PathLike)):
        return str(os.fspath(key))
    if isinstance(key, Integral) and not isinstance(key, bool) and abs(int(key)) < 2**63:
        return int(key)
    raise TypeError(f"An id must be a str, a path or a 64-bit integer; got {key!r:.60}.")


def _is_one_image(value: Any) -> bool:
    return value.ndim in (2, 3) if is_array(value) else is_image(value)


def _names_an_image(text: str) -> bool:
    """Tell a path from words, which may end in a file's name or be that of some other file."""
    has_suffix = "." in text and (len(text.split()) == 1 or os.path.isfile(text))
    return is_image(text) and ("/" in text or os.sep in text or has_suffix)
