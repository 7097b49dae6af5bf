"""Which columns of a table hold its images and its captions, and what a cell of captions says."""

from __future__ import annotations

import ast
import json
import logging
import os
import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from ..._wording import worded
from ...samples._api import SUFFIXES, StoredImage
from .table import Table, plain

# Without case, spaces or punctuation. The first of each wins over the others.
IMAGE_NAMES = (
    *("image", "images", "img", "imagepath", "imgpath", "imagefile", "imagename", "imagefilename"),
    *("file", "filename", "filepath", "path", "photo", "picture", "jpg"),
)
TEXT_NAMES = (
    *("caption", "captions", "text", "txt", "comment", "sentence", "sentences", "description"),
    *("alt", "alttext", "prompt"),
)
_DIALOGUE_NAMES = ("conversations", "conversation", "messages")
_ANSWERERS = ("gpt", "assistant", "model")
_NO_CAPTION = re.compile(
    r".*(ids?|key|names?|ur[li]s?|link|hash|sha\d+|md5|path|licen[sc]e|split|status)"
    r"|author|artist|creator|photographer|owner|user|credit|copyright|date|source"
)
_IDENTIFIER = re.compile(r"(?=.*[\d_/@])[!-~]+|www\.\S+|\w+://.*")
_OTHER_CAPTION = re.compile(r"caption|foil|negative|^neg|hardneg|^(text|sentence)\d")
_VERDICT_NAMES = ("label", "istrue", "match", "ismatch", "correct", "iscorrect")

_ESCAPE = r"""\\(?:[\\'"nrt]|x[0-9a-f]{2}|u[0-9a-f]{4}|U000[0-9a-f]{5})"""
_QUOTED = re.compile(rf"""'(?:[^'\\\n]|{_ESCAPE})*'|"(?:[^"\\\n]|{_ESCAPE})*\"""")

logger = logging.getLogger("structscore")


def image_column(table: Table, given: str | None = None) -> str:
    """Return the column of images, by name or else by content."""
    if given:
        return table.require(given)
    likely = [key for key, cells in table.columns.items() if _mostly(looks_like_image, cells)]
    named = [key for key in table.columns if plain(key) in IMAGE_NAMES]
    return _choose(table, "image", _best(named, likely, IMAGE_NAMES[0]) or likely or named)


def text_column(table: Table, images: str, given: str | None = None) -> str:
    """Return the column of captions. An id, a name or a URL is one only if it is named so."""
    if given:
        return table.require(given)
    free = {key: cells for key, cells in table.columns.items() if key != images}
    likely = [key for key, cells in free.items() if _mostly(_looks_like_text, cells)]
    named = [key for key in free if plain(key) in TEXT_NAMES]
    dialogues = [key for key in likely if plain(key) in _DIALOGUE_NAMES]
    guessed = [
        key
        for key in likely
        if not _NO_CAPTION.fullmatch(plain(key)) and not _mostly(_is_identifier, free[key])
    ]
    found = _best(named, likely, TEXT_NAMES[0]) or named or dialogues or guessed
    return _choose(table, "text", found)


def note_unused(table: Table, used: Collection[str]) -> None:
    """Name the columns that hold other captions, or say which are true, and are not read."""

    def matters(name: str, cells: list[Any]) -> bool:
        if name in _VERDICT_NAMES:
            return {plain(cell) for cell in cells} in ({"0", "1"}, {"true", "false"})
        is_named = name in TEXT_NAMES + _DIALOGUE_NAMES or _OTHER_CAPTION.search(name)
        return bool(is_named) and _mostly(_looks_like_text, cells)

    unused = [k for k, cells in table.columns.items() if k not in used and matters(plain(k), cells)]
    if unused:
        logger.warning("The columns %s of %s are not used, only %s.", unused, table.name, used)


def captions_of(cell: Any) -> list[Any]:
    """Return the captions in a cell: one, a list of them, or a conversation's answers.

    None stands for one that is blank, and what is no text is left as it is.
    """
    if isinstance(cell, str) and cell.lstrip().startswith("["):
        cell = _written_list(cell.strip())
    items = list(cell) if isinstance(cell, (list, tuple, np.ndarray)) else [cell]
    if all(_is_turn(item) for item in items):
        items = [text for turn in items for text in _answer(turn)]
    return [
        None
        if is_blank(item)
        else str(item).strip()
        if isinstance(item, str | int | float)
        else item
        for item in items or [None]
    ]


def is_blank(cell: Any) -> bool:
    """Tell whether a cell is empty or missing."""
    if isinstance(cell, str):
        return not cell.strip()
    return bool(pd.api.types.is_scalar(cell) and pd.isna(cell))


def without_number(name: str) -> str:
    """Drop the caption's number from a name in Flickr's token files, as in "a.jpg#4"."""
    return re.sub(r"(?i)(\.jpg(\.\d)?)#\d+$", r"\1", name.strip())


def looks_like_image(cell: Any) -> bool:
    """Tell whether a cell holds an image or the name of one."""
    if isinstance(cell, str):
        return without_number(cell).lower().endswith(SUFFIXES)
    if isinstance(cell, Mapping):
        return "bytes" in cell
    return isinstance(cell, (bytes, os.PathLike, Image.Image, StoredImage))


def _best(named: list[str], likely: list[str], foremost: str) -> list[str]:
    both = [key for key in named if key in likely]
    return [key for key in both or named if plain(key) == foremost] or both


def _choose(table: Table, kind: str, found: list[str]) -> str:
    if len(found) == 1:
        return found[0]
    cause = f"It could be any of {found}" if found else f"The columns are {list(table.columns)}"
    raise ValueError(
        f"Cannot tell which column of {table.name} holds the "
        f"{'captions' if kind == 'text' else 'images'}. {cause}. "
        f"Name it with {worded(kind + '_column')}."
    )


def _written_list(text: str) -> Any:
    """Return the list that JSON, Python or numpy wrote as this text, or else the text."""
    with suppress(ValueError, RecursionError):
        items = json.loads(text)
        if all(isinstance(item, str) or _is_turn(item) for item in items):
            return items
    # numpy leaves out the commas, and Python would join such strings into one.
    if re.fullmatch(r"\[\s*(\0\s*(,\s*)?)+\]", _QUOTED.sub("\0", text)):
        return [ast.literal_eval(item) for item in _QUOTED.findall(text)]
    return text


def _is_turn(item: Any) -> bool:
    return isinstance(item, Mapping) and ("from" in item or "role" in item)


def _answer(turn: Mapping[str, Any]) -> list[Any]:
    if plain(turn.get("from", turn.get("role"))) not in _ANSWERERS:
        return []
    said = turn.get("value", turn.get("content"))
    if isinstance(said, (list, np.ndarray)):
        return [part["text"] for part in said if isinstance(part, Mapping) and part.get("text")]
    return [said]


def _looks_like_text(cell: Any) -> bool:
    text = captions_of(cell)[0]
    return isinstance(text, str) and any(map(str.isalpha, text)) and not looks_like_image(text)


def _is_identifier(cell: Any) -> bool:
    return bool(_IDENTIFIER.fullmatch(str(captions_of(cell)[0])))


def _mostly(test: Callable[[Any], bool], cells: list[Any]) -> bool:
    filled = [cell for cell in cells if not is_blank(cell)]
    return 2 * sum(map(test, filled)) > len(filled)
