"""Write changes into a caption, leaving the rest as it was typed."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ._rules import Change

_CLOSING = re.compile(r"\s*\Z|[.,;:!?)\]}\u201d](?![^\W_])")
_OPENING = "([{\u201c\u2018"


def in_case_of(typed: str, replacement: str) -> str:
    """Give a replacement the capitals of the word that it replaces."""
    if len(typed) > 1 and typed.isupper():
        return replacement.upper()
    return replacement[:1].upper() + replacement[1:] if typed[0].isupper() else replacement


def rewrite(text: str, changes: Sequence[Change]) -> str:
    """Return ``text`` with the changes, which come in its order."""
    result, position = "", 0
    for word, replacement, *_ in changes:
        result += text[position : word.start] + replacement
        position = word.end
        # A deleted word takes the space on one side along, unless that would join two words.
        if not replacement and _CLOSING.match(text, position):
            result = result.rstrip()
        elif not replacement and _is_open(result):
            position = len(text) - len(text[position:].lstrip())
    return result + text[position:]


def _is_open(written: str) -> bool:
    """Tell whether a word may follow without a space."""
    last = written.rstrip("\"'")[-1:]
    return not last or last.isspace() or last in _OPENING
