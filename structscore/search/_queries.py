"""Reading the arguments of a search."""

from __future__ import annotations

import os
from collections.abc import Set, Sized
from typing import Any

from .._wording import worded
from ..samples._api import (
    Caption,
    Picture,
    as_rows,
    flatten_captions,
    identify_images,
    is_array,
    is_image,
)
from ._building import read_id
from ._catalogue import Id


def read_texts(texts: Any) -> tuple[list[Any], bool]:
    """Return the captions, and whether there was one alone that stood in no sequence."""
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


def read_pictures(images: Any) -> tuple[list[Picture], bool]:
    """Return the pictures, and whether there was one alone that stood in no sequence."""
    is_single = isinstance(images, str) or _is_one_image(images)
    rows, pictures = [images] if is_single else as_rows(images, "images"), []
    for row, (image, found) in enumerate(zip(rows, identify_images(rows), strict=True)):
        if not isinstance(found, Picture):
            hint = "" if is_image(image) else f" To find images by words, {worded('use search')}."
            raise type(found)(f"{'' if is_single else f'Row {row} of images: '}{found}{hint}")
        pictures.append(found)
    return pictures, is_single


def read_among(among: Any) -> list[Id]:
    """Return these ids. There may be none."""
    is_empty = isinstance(among, Sized) and not isinstance(among, str) and not len(among)
    rows = list(among) if is_empty or isinstance(among, Set) else as_rows(among, "among")
    return [read_id(key) for key in rows]


def _is_one_image(value: Any) -> bool:
    return value.ndim in (2, 3) if is_array(value) else is_image(value)


def _names_an_image(text: str) -> bool:
    """Tell a path from words, which may end in a file's name or be that of some other file."""
    if not is_image(text):
        return False
    if "/" in text or os.sep in text:
        return True
    return "." in text and (len(text.split()) == 1 or os.path.isfile(text))
