"""Which columns of a table hold its images and its captions."""

from __future__ import annotations

import logging
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any

from ..._wording import worded
from .cells import captions_of, is_blank, is_word, looks_like_image
from .table import Table, match_key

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
_FALSE_CAPTION = re.compile(r"foil|^neg|hardneg")
_OTHER_CAPTION = re.compile(rf"caption|^(text|sentence)\d|{_FALSE_CAPTION.pattern}")
_ARTICLE = re.compile(r"(?i)an? \w")
_VERDICT_NAMES = ("label", "istrue", "match", "ismatch", "correct", "iscorrect")

logger = logging.getLogger("structscore")


def names_an_image(name: str) -> bool:
    """Tell whether a column of this name holds images, whatever its cells look like."""
    return bool(_IMAGE_NAME.fullmatch(match_key(name)))


def names_a_caption(name: str) -> bool:
    """Tell whether this is a usual name for a column of captions."""
    return match_key(name) in _CAPTION_NAMES or bool(_OUTPUT_NAME.fullmatch(match_key(name)))


def is_usual_name(name: str) -> bool:
    """Tell whether a cell is a usual name for a column of images or of captions."""
    is_loose = match_key(name) in (*_LOOSE_IMAGE_NAMES, *_ID_NAMES)
    return is_loose or names_an_image(name) or names_a_caption(name)


def image_column(table: Table, given: str | None = None) -> str:
    """Return the column of images, by its name or else by its cells."""
    if given:
        return table.require(given)
    likely = [key for key, cells in table.columns.items() if _mostly(looks_like_image, cells)]
    named, loose = list(filter(names_an_image, table.columns)), _named(table, _LOOSE_IMAGE_NAMES)
    both = [key for key in likely if key in named + loose]
    found = [key for key in both or named if match_key(key) == "image"] or both or named
    return _choose(table, "image", found or likely or loose or _named(table, _ID_NAMES))


def text_column(table: Table, images: str, given: str | None = None) -> str:
    """Return the column of captions, by its name or else as the only one that holds text.

    A name is not enough where another column holds sentences too, since a file of results often
    has the reference in ``caption`` and the model's output under any name.
    """
    if given:
        return table.require(given)
    free = {key: cells for key, cells in table.columns.items() if key != images}
    texts = [k for k in free if _mostly(_looks_like_text, free[k]) or all(map(is_blank, free[k]))]
    captions, prompts = _named(table, ("caption", "txt")), _named(table, ("prompt",))
    others = _named(table, _TEXT_NAMES)
    named = captions or [key for key in others if key in texts] or others
    nested = [key for key in free if any(isinstance(cell, Mapping) for cell in free[key])]
    outputs = [key for key in texts + nested if _OUTPUT_NAME.fullmatch(match_key(key))]
    unnamed = [key for key in free if not _NO_CAPTION.fullmatch(match_key(key))]
    if outputs or captions:
        found = named + outputs
        found += [
            k for k in prompts if not named and not _are_instructions(free[k], free[outputs[0]])
        ]
    elif named or (dialogues := _named(table, DIALOGUE_NAMES)):
        found = named + prompts if named else dialogues
    else:
        fits = _is_phrase if prompts else _is_prose
        return _choose(table, "text", prompts + [k for k in unnamed if _mostly(fits, free[k])])
    competing = [
        key for key in unnamed if _is_alternative(key, free[key], found[0], free[found[0]])
    ]
    return _choose(table, "text", found + competing)


def _is_alternative(name: str, cells: list[Any], chosen: str, captions: list[Any]) -> bool:
    """Tell whether a column could hold the captions as well as the one that was chosen by name."""
    is_request = "prompt" in match_key(name) or _mostly(lambda cell: str(cell).endswith("?"), cells)
    is_instruction = _OUTPUT_NAME.fullmatch(match_key(chosen)) and _varies(captions) > _varies(
        cells
    )
    if is_request or is_instruction or _FALSE_CAPTION.search(match_key(name)):
        return False
    return _mostly(_is_sentence if _mostly(_is_sentence, captions) else _is_phrase, cells)


def _are_instructions(prompts: list[Any], outputs: list[Any]) -> bool:
    """Tell a captioner's prompts and answers from an image generator's prompts and statuses."""
    is_status = _mostly(lambda cell: _looks_like_text(cell) and not _is_phrase(cell), outputs)
    describes = _mostly(lambda cell: bool(_ARTICLE.match(str(cell))), prompts)
    return not (is_status or describes or _varies(prompts) > _varies(outputs))


def _varies(cells: list[Any]) -> bool:
    return len(set(map(str, cells))) > 1


def verdict_columns(table: Table) -> list[str]:
    """Return the columns that seem to say that some of the pairs are false."""
    values = {k: {str(x).lower() for x in table.columns[k]} for k in _named(table, _VERDICT_NAMES)}
    return [key for key in values if values[key] in ({"0", "1"}, {"true", "false"})]


def warn_of_unused(table: Table, used: Collection[str]) -> None:
    """Name the columns that hold other captions, or say which are true, and are not scored."""
    unused = [
        key
        for key, cells in table.columns.items()
        if key not in used and _OTHER_CAPTION.search(match_key(key)) and _mostly(_is_prose, cells)
    ] + verdict_columns(table)
    if unused:
        logger.warning("The pairs of %s come from %s, not from %s.", table.name, used, unused)


def _named(table: Table, names: Collection[str]) -> list[str]:
    return [key for key in table.columns if match_key(key) in names]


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


def _is_prose(cell: Any) -> bool:
    return _looks_like_text(cell) and not _IDENTIFIER.fullmatch(captions_of(cell)[0])


def _is_phrase(cell: Any) -> bool:
    text = captions_of(cell)[0]
    return _is_prose(cell) and not is_word(text) and not text.startswith('{"')


def _is_sentence(cell: Any) -> bool:
    """Tell a sentence from a label of one or two words. Some scripts have no spaces to count."""
    words = re.findall(r"(?<!\S)[^\W\d_]", text := str(captions_of(cell)[0]))
    return _is_phrase(cell) and bool(words[2:] or _ARTICLE.match(text) or " " not in text)


def _mostly(test: Callable[[Any], bool], cells: list[Any]) -> bool:
    filled = [cell for cell in cells if not is_blank(cell)]
    return 2 * sum(map(test, filled)) > len(filled)
