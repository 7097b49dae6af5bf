"""What one cell of a table holds: captions, the messages of a chat, or an image."""

from __future__ import annotations

import ast
import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import pandas as pd
from PIL import Image

from ...samples._api import SUFFIXES, StoredImage, items_in

_ASSISTANT_ROLES = ("gpt", "assistant", "model")
# A space, or five characters of Thai, Lao, Burmese, Khmer, Japanese or Chinese.
_SEVERAL_WORDS = re.compile(r"\s|[\u0e00-\u109f\u1780-\u17ff\u3000-\u9fff]{5}")
_ESCAPE = r"""\\(?:[\\'"nrt]|x[0-9a-f]{2}|u[0-9a-f]{4}|U000[0-9a-f]{5})"""
_QUOTED = re.compile(rf"""'(?:[^'\\\n]|{_ESCAPE})*'|"(?:[^"\\\n]|{_ESCAPE})*\"""")


def captions_of(cell: Any) -> list[Any]:
    """Return the captions in a cell: one, a list of them, or a conversation's answers.

    None stands for one that is blank, and what is no text is left as it is.
    """
    if isinstance(cell, str) and cell.lstrip().startswith("["):
        cell = _parse_list(cell.strip())
    if all(map(is_message, items := items_in(cell))):
        items = [_text_of(turn) for turn in items if _is_answer(turn)]
    items = [str(item).strip() if isinstance(item, str | int) else item for item in items]
    return [None if is_blank(item) else item for item in items or [None]]


def is_message(item: Any) -> bool:
    """Tell whether this is one message of a conversation."""
    return isinstance(item, Mapping) and bool(
        {"from", "value"} <= item.keys() or {"role", "content"} <= item.keys()
    )


def parts_of(turn: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """Return the parts of a message. A plain text is one part."""
    parts = items_in(turn.get("value", turn.get("content")))
    return [part if isinstance(part, Mapping) else {"text": part} for part in parts]


def is_blank(cell: Any) -> bool:
    """Tell whether a cell is empty or missing."""
    if isinstance(cell, str):
        return not cell.strip()
    return bool(pd.api.types.is_scalar(cell) and pd.isna(cell))


def is_word(text: Any) -> bool:
    """Tell whether this is a text of one word, and no sentence in a script without spaces."""
    return isinstance(text, str) and not _SEVERAL_WORDS.search(text)


def are_tokens(texts: list[Any]) -> bool:
    """Tell whether these could be the words of one caption. A token may be a name of two words."""
    is_long = texts[2:] or (texts[1:] and str(texts[0]).lower() in ("a", "an", "the"))
    return bool(is_long) and sum(map(is_word, texts)) >= 0.75 * len(texts)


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


def _parse_list(text: str) -> Any:
    """Return the list that JSON, Python or numpy wrote as this text, or else the text."""
    with suppress(ValueError, RecursionError):
        items = json.loads(text)
        if all(isinstance(item, str) or is_message(item) for item in items):
            return items
    # numpy leaves out the commas, and Python would join such strings into one.
    if re.fullmatch(r"\[\s*(\0\s*(,\s*)?)+\]", _QUOTED.sub("\0", text)):
        return [ast.literal_eval(item) for item in _QUOTED.findall(text)]
    return text


def _is_answer(turn: Mapping[str, Any]) -> bool:
    return str(turn.get("from", turn.get("role"))).lower() in _ASSISTANT_ROLES


def _text_of(turn: Mapping[str, Any]) -> str:
    parts = [x for x in parts_of(turn) if x.get("type") in (None, "text", "output_text")]
    return "\n".join(part["text"] for part in parts if isinstance(part.get("text"), str))
