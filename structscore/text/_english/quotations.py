"""Find the words that a caption quotes. What a sign says is no part of the scene."""

from __future__ import annotations

import re
from typing import NamedTuple

from . import words as lexicon

_QUOTED = re.compile(
    r"[\"\u201c]([^\"\u201c\u201d]{1,200})[\"\u201d]"
    r"|(?<!\w)['\u2018](?! )((?:[^'\u2018\u2019]|(?<=\w)['\u2019](?=\w)){1,200})['\u2019](?!\w)"
)
_SIGN = r"(?:sign|banner|billboard|label|notice|placard|poster|sticker|tag|text|zone)s?"
_WRITTEN = re.compile(
    rf"\b(?:{_SIGN}|says?|saying|reads?|reading|words?|letter\w*|writ\w+|print\w*|spell\w*|logo"
    r"|label\w+|title\w*|inscri\w+|engraved|marked|phrase|slogan|message|number|display\w*)\b"
)
_STOP = "|".join(sorted(lexicon.PREPOSITIONS | lexicon.COPULAS | {"written", "printed", "and an?"}))
_LOOK = "|".join(sorted(lexicon.DESCRIPTIVE))
_UNQUOTED = re.compile(
    # "a no dogs sign" and "no parking signs", but not "no street signs"
    rf"(?:\b(?:an?|the|two|three) (?:(?:{_LOOK}|and) ){{0,4}}|\b(?=no[ -](?:\w+ing|entry) |do not))"
    rf"((?:no|do not)(?:[ -]\w+){{1,3}}?) {_SIGN}\b"
    rf"|\b(?:(?:that|which|{_SIGN}) (?:says?|saying|reads?|reading)|the words?):? "
    rf"(?!(?:an?|the|{_STOP})\b)(\w[\w' -]{{0,80}}?)(?= (?:{_STOP})\b|[.,;!]|$)"
)


class Quotation(NamedTuple):
    """Where some quoted words are, and whether the caption says that they are in the picture."""

    start: int
    end: int
    is_writing: bool


def quotations(caption: str) -> list[Quotation]:
    """Return those of a normalised caption. Quotes around a search phrase make no quotation."""
    outside = _QUOTED.sub(lambda match: '"' * len(match[0]), caption)
    is_prose = not lexicon.ARTICLES.isdisjoint(outside.split())
    found = []
    for match in _QUOTED.finditer(caption):
        start, end = match.span(match.lastindex or 0)
        before = outside[max(0, start - 80) : match.start()].rpartition(". ")[2]
        is_writing = bool(_WRITTEN.search(f"{before} {outside[end : end + 30].partition('.')[0]}"))
        is_answer = before.endswith(": ") and not is_writing  # 'here is a caption: "a dog"'
        if (is_writing or is_prose) and not (is_answer or before.endswith(("-", "!"))):
            found.append(Quotation(start, start + len(caption[start:end].rstrip(".,")), is_writing))
    found += [Quotation(*m.span(m.lastindex or 0), True) for m in _UNQUOTED.finditer(outside)]
    return sorted(each for each in found if each.end > each.start)
