"""Which columns of a table hold its images and its captions."""

from __future__ import annotations

import logging
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any

from ..._wording import worded
from .cells import captions_of, is_blank, looks_like_image
from .table import Table, plain

# Names are compared without case, spaces or punctuation.
_IMAGE_NAME = re.compile(r"(image|img)(s|path|file|name)?|.*filename|jpg")
_LOOSE_IMAGE_NAMES = ("file", "filepath", "path", "photo", "picture")
_ID_NAMES = ("imageid", "customid")
_TEXT_NAMES = (
    "captions",
    "text",
    "comment",
    "sentence",
    "sentences",
    "description",
    "alt",
    "alttext",
)
_OUTPUT_NAME = re.compile(
    r"(model|assistant|final|raw)?(response|answer|output|completion|prediction|reply)s?(text)?"
    r"|generated(text|caption)s?"
)
DIALOGUE_NAMES = ("conversations", "conversation", "messages")
_CAPTION_NAMES = ("caption", "txt", "prompt", *_TEXT_NAMES, *DIALOGUE_NAMES)
_NO_CAPTION = re.compile(
    r".*(ids?|key|names?|ur[li]s?|link|hash|sha\d+|md5|path|licen[sc]e|split|status)|negative.*"
    r"|author|artist|creator|photographer|owner|user|credit|copyright|date|source"
    r"|system|model|method"
)
_IDENTIFIER = re.compile(r"(?=.*[\d_/@])[!-~]+|www\.\S+|\w+://.*")
_OTHER_CAPTION = re.compile(r"caption|foil|^neg|hardneg|^(text|sentence)\d")
_VERDICT_NAMES = ("label", "istrue", "match", "ismatch", "correct", "iscorrect")

logger = logging.getLogger("structscore")


def names_an_image(name: str) -> bool:
    """Tell whether a column of this name holds images, whatever its cells look like."""
    return bool(_IMAGE_NAME.fullmatch(plain(name)))


def names_a_caption(name: str) -> bool:
    """Tell whether this is a usual name for a column of captions."""
    return plain(name) in _CAPTION_NAMES or bool(_OUTPUT_NAME.fullmatch(plain(name)))


def is_known(name: str) -> bool:
    """Tell whether a cell is a usual name for a column of images or of captions."""
    is_loose = plain(name) in (*_LOOSE_IMAGE_NAMES, *_ID_NAMES)
    return is_loose or names_an_image(name) or names_a_caption(name)


def image_column(table: Table, given: str | None = None) -> str:
    """Return the column of images, by its name or else by its cells."""
    if given:
        return table.require(given)
    likely = [key for key, cells in table.columns.items() if _mostly(looks_like_image, cells)]
    named, loose = list(filter(names_an_image, table.columns)), _named(table, _LOOSE_IMAGE_NAMES)
    both = [key for key in likely if key in named + loose]
    found = [key for key in both or named if plain(key) == "image"] or both or named
    return _choose(table, "image", found or likely or loose or _named(table, _ID_NAMES))


def text_column(table: Table, images: str, given: str | None = None) -> str:
    """Return the column of captions, by its name or else as the only one that holds text.

    A prompt is the caption only where no other column could be the answer to it.
    """
    if given:
        return table.require(given)
    free = {key: cells for key, cells in table.columns.items() if key != images}
    texts = [k for k in free if _mostly(_looks_like_text, free[k]) or all(map(is_blank, free[k]))]
    captions, prompts = _named(table, ("caption", "txt")), _named(table, ("prompt",))
    others = _named(table, _TEXT_NAMES)
    named = captions or [key for key in others if key in texts] or others
    nested = [key for key in free if any(isinstance(cell, Mapping) for cell in free[key])]
    outputs = [key for key in texts + nested if _OUTPUT_NAME.fullmatch(plain(key))]
    if outputs or captions:
        return _choose(table, "text", named + outputs)
    fits = _is_phrase if prompts else _is_wording
    unnamed = [k for k in free if not _NO_CAPTION.fullmatch(plain(k)) and _mostly(fits, free[k])]
    found = named + prompts if named else _named(table, DIALOGUE_NAMES) or prompts + unnamed
    return _choose(table, "text", found)


def verdict_columns(table: Table) -> list[str]:
    """Return the columns that seem to say that some of the pairs are false."""
    values = {k: {str(x).lower() for x in table.columns[k]} for k in _named(table, _VERDICT_NAMES)}
    return [key for key in values if values[key] in ({"0", "1"}, {"true", "false"})]


def note_unused(table: Table, used: Collection[str]) -> None:
    """Name the columns that hold other captions, or say which are true, and are not scored."""
    unused = [
        key
        for key, cells in table.columns.items()
        if key not in used and _OTHER_CAPTION.search(plain(key)) and _mostly(_is_wording, cells)
    ] + verdict_columns(table)
    if unused:
        logger.warning("The pairs of %s come from %s, not from %s.", table.name, used, unused)


def _named(table: Table, names: Collection[str]) -> list[str]:
    return [key for key in table.columns if plain(key) in names]


def _choose(table: Table, kind: str, found: list[str]) -> str:
    found = list(dict.fromkeys(found))
    if len({str(table.columns[key]) for key in found} if found[1:] else found) == 1:
        return found[0]
    cause = f"It could be any of {found}" if found else f"The columns are {list(table.columns)}"
    raise ValueError(
        f"Cannot tell which column of {table.name} holds the "
        f"{'captions' if kind == 'text' else 'images'}. {cause}. "
        f"Name it with {worded(kind + '_column')}."
    )


def _looks_like_text(cell: Any) -> bool:
    text = captions_of(cell)[0]
    return isinstance(text, str) and any(map(str.isalpha, text)) and not looks_like_image(text)


def _is_wording(cell: Any) -> bool:
    return _looks_like_text(cell) and not _IDENTIFIER.fullmatch(captions_of(cell)[0])


def _is_phrase(cell: Any) -> bool:
    return _is_wording(cell) and not re.fullmatch(r"[!-~]+", captions_of(cell)[0])


def _mostly(test: Callable[[Any], bool], cells: list[Any]) -> bool:
    filled = [cell for cell in cells if not is_blank(cell)]
    return 2 * sum(map(test, filled)) > len(filled)
