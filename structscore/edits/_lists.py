"""Edits that need no more than a list of words: sizes, counts, positions and a user's own."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..samples._api import normalise
from ..text._api import lexicon
from ._rules import Replacement, Substitute
from ._words import TaggedWord


def _both_ways(text: str) -> dict[str, str]:
    pairs = [pair.partition("/") for pair in text.split()]
    return {word: other for a, _, b in pairs for word, other in ((a, b), (b, a))}


def _three_on(values: range) -> dict[str, str]:
    """Map each number's name to the third after it, going round at the end."""
    names = [w for w, n in lexicon.NUMBERS.items() if n in values and w not in ("both", "dozen")]
    return dict(zip(names, names[3:] + names[:3], strict=True))


_SIZES = _both_ways("large/small big/little enormous/minor huge/tiny")

_COUNTS = {
    "one": "four",
    **_three_on(range(2, 21)),
    **_three_on(range(30, 100)),
    **_both_ways("few/many hundred/dozen"),
    **dict.fromkeys(("multiple", "numerous", "several"), "two"),
}

_POSITIONS = {
    **_both_ways(
        """left/right above/below over/under top/bottom front/back inside/outside up/down
        upper/lower leftmost/rightmost foreground/background indoors/outdoors uphill/downhill
        upstairs/downstairs upward/downward upwards/downwards"""
    ),
    "atop": "beneath",
    "behind": "in front of",
    "beneath": "above",
    "beside": "far from",
    "into": "out of",
    "near": "far from",
    "toward": "away from",
    "towards": "away from",
    "underneath": "above",
}


def opposite_size(word: str, pos: str) -> Replacement:
    """Turn a word for large into one for small, and the reverse."""
    return (_SIZES[word], "opposite size") if word in _SIZES else None


def other_count(word: str, pos: str) -> Replacement:
    """Turn a count into a clearly different one, which is never one."""
    if word.isdecimal() and (number := lexicon.quantity(word)) is not None:
        return str(number + 3), "another count"
    return (_COUNTS[word], "another count") if word in _COUNTS else None


def delete(word: str, pos: str) -> Replacement:
    """Replace any word by nothing."""
    return "", "deleted"


def _opposite_position(word: str, pos: str) -> Replacement:
    return (_POSITIONS[word], "opposite position") if word in _POSITIONS else None


class Reposition(Substitute):
    """Turn a word of position into its opposite, whatever its part of speech."""

    def __init__(self, pos: str) -> None:
        super().__init__(pos, _opposite_position)

    def select(self, words: Sequence[TaggedWord]) -> list[TaggedWord]:
        return [w for i, w in enumerate(words) if w.text in _POSITIONS and _is_spatial(words, i)]


def _is_spatial(words: Sequence[TaggedWord], i: int) -> bool:
    """Rule out "left the room", "a pink top", "on his back" and "right next to"."""
    word = words[i]
    before = words[i - 1].text if i else ""
    after = words[i + 1].text if i + 1 < len(words) else ""
    if word.text in ("top", "bottom", "back", "front") and word.pos != "adj":
        return before in ("the", "on", "at", "in") or after == "of"
    if word.text == "right" and after != "of":
        return word.pos != "other" or not (after in lexicon.PREPOSITIONS or after == "next")
    if word.text in ("behind", "beside", "near"):
        return word.pos == "adp"
    return word.pos != "verb"


class OwnEdit:
    """A user's dict or function, with its answers checked."""

    def __init__(self, edit: Mapping[str, Any] | Callable[[str], Any]) -> None:
        if isinstance(edit, Mapping):
            for word, replacement in edit.items():
                if not isinstance(word, str) or len(word.split()) != 1:
                    raise ValueError(f"The keys of edit must be single words; got {word!r}.")
                _check_replacement(word, replacement)
            edit = {normalise(word): replacement for word, replacement in edit.items()}.get
        self.function = edit

    def __call__(self, word: str, pos: str) -> Replacement:
        replacement = self.function(word)
        _check_replacement(word, replacement)
        return None if replacement is None else (replacement.strip(), "given by the edit parameter")


def _check_replacement(word: str, replacement: object) -> None:
    if not (replacement is None or isinstance(replacement, str)):
        raise TypeError(
            f"edit gave {replacement!r} for the word {word!r}. Give a str: the replacement, or "
            "'' to delete the word. None leaves it alone."
        )
