"""Patterns over tagged words, in which the rules for tags and phrases are written.

A pattern has one test for each word, with spaces between them. The words in square brackets are
matched, and those outside are their context. ``"NUMBER [other] NOMINAL"`` matches the "other" of
"two other men". A test names a class of words:

==============  ==========================================================
``other``       that word
``-ing``        a word with that ending, of up to three letters
``/NNS``        a word with that tag from spaCy
``NOUN``        a word with that `Role`
``COLOURS``     a member of that list in ``words``
``PARTICIPLE``  a member of one of the `_further_classes`
==============  ==========================================================

``A|B`` is either class, ``A&B`` is both, and ``!A`` is any other word. A test that ends in ``?``
is optional, and one that ends in ``*`` takes all the words in a row that pass it. It gives none
of them back to the next test.
"""

from __future__ import annotations

import re
from functools import cache, lru_cache
from typing import NamedTuple

from . import vocabulary
from . import words as lexicon
from .roles import NOMINAL, OPENERS, Role, Word, at

_WORD_LISTS = {
    name: members
    for name, members in vars(lexicon).items()
    if name.isupper() and isinstance(members, (dict, frozenset))
}


def _further_classes(word: Word) -> dict[str, bool]:
    """Return whether a word is in each of the classes that are neither a role nor a list."""
    text, role = word.text, word.role
    return {
        # The place before the first word or after the last.
        "EDGE": not text,
        "NOMINAL": role in NOMINAL,
        "OPENER": role in OPENERS,
        "STARTS_PHRASE": role in (*NOMINAL, Role.DETERMINER, Role.NUMBER),
        "ENDS_NAME": word.ends_name,
        # The form of the word.
        "ALPHABETIC": text.isalpha(),
        "HYPHENATED": "-" in text,
        "PARTICIPLE": word.is_participle,
        "GERUND": text.endswith("ing") and text not in lexicon.ING_NOUNS,
        "ADJECTIVE_FORM": len(text) > 5 and text.endswith(("ed", "ful", "less", "ous", "ish")),
        "ACTION_FORM": lexicon.is_action(text),
        "POSTURE_FORM": text.removesuffix("s") in lexicon.POSTURES,
        # What WordNet says of it.
        "KNOWN": vocabulary.is_word(text),
        "VISIBLE": vocabulary.is_thing(text),
        "THING": vocabulary.kind_of(text) is vocabulary.Kind.THING,
        "ALIVE": lexicon.is_animate(text),
        "OPINION": vocabulary.is_opinion(text),
        "CAN_BE_ADJECTIVE": vocabulary.is_adjective(text),
        "CAN_BE_VERB": vocabulary.is_verb(text),
    }


@lru_cache(2**14)
def _classes(text: str, role: Role, tag: str, ends_name: bool) -> frozenset[str]:
    """Return the names of all the classes that a word is in."""
    further = _further_classes(Word(text, role, tag, ends_name=ends_name))
    names = [name for name, is_member in further.items() if is_member]
    names += [name for name, members in _WORD_LISTS.items() if text in members]
    endings = [f"-{text[-length:]}" for length in (1, 2, 3)]
    return frozenset([text, role.name, f"/{tag}", *endings, *names])


def _classes_at(words: list[Word], i: int) -> frozenset[str]:
    word = at(words, i)
    return _classes(word.text, word.role, word.tag, word.ends_name)


class _Test:
    """What a pattern asks of one word."""

    def __init__(self, source: str) -> None:
        self.is_optional = source.endswith(("?", "*"))
        self.repeats = source.endswith("*")
        parts = [re.findall(r"!|[^!|()?*]+", part) for part in source.split("&")]
        self.required = [set(names) for names in parts if names[0] != "!"]
        self.forbidden = {name for names in parts if names[0] == "!" for name in names[1:]}

    def passes(self, classes: frozenset[str]) -> bool:
        return classes.isdisjoint(self.forbidden) and not any(
            map(classes.isdisjoint, self.required)
        )


class Match(NamedTuple):
    """The pattern that matched, and the end of its words. Without a match, it is empty."""

    pattern: str
    end: int


class Patterns:
    """Alternative patterns, of which the first that matches counts.

    Examples
    --------
    >>> words = [Word("lots", Role.NOUN), Word("of", Role.PREPOSITION), Word("snow", Role.NOUN)]
    >>> Patterns("[PORTIONS of]", "[COLLECTIVES of the?] NOUN").find(words, 0)
    Match(pattern='[COLLECTIVES of the?] NOUN', end=2)
    """

    def __init__(self, *patterns: str) -> None:
        self.tests = {
            pattern: [list(map(_Test, part.split())) for part in re.split(r"[\[\]]", pattern)]
            for pattern in patterns
        }
        self.firsts = {pattern: matched[0] for pattern, (_, matched, _) in self.tests.items()}
        self.first_classes = {
            name for test in self.firsts.values() for name in test.forbidden.union(*test.required)
        }
        self.candidates = cache(self._candidates)

    def _candidates(self, classes: frozenset[str]) -> list[str]:
        """Return the patterns whose match can start at such a word. For most words, none can."""
        return [
            each for each, test in self.firsts.items() if test.is_optional or test.passes(classes)
        ]

    def find(self, words: list[Word], i: int) -> Match:
        """Return the first match that starts at word ``i``."""
        for pattern in self.candidates(_classes_at(words, i) & self.first_classes):
            before, matched, after = self.tests[pattern]
            if _walk(before[::-1], words, i - 1, step=-1) is not None:
                end = _walk(matched, words, i)
                if end is not None and _walk(after, words, end) is not None:
                    return Match(pattern, end)
        return Match("", i)

    def match(self, words: list[Word], i: int) -> bool:
        """Whether a match starts at word ``i``."""
        return bool(self.find(words, i).pattern)

    def skip(self, words: list[Word], i: int) -> int:
        """Return the end of all the matches in a row from word ``i`` on, or else ``i``."""
        while (end := self.find(words, i).end) > i:
            i = end
        return i


def _walk(tests: list[_Test], words: list[Word], i: int, step: int = 1) -> int | None:
    """Apply the tests from word ``i`` on. Return the position after them, or None if one fails."""
    for test in tests:
        if test.passes(_classes_at(words, i)):
            i += step
            while test.repeats and test.passes(_classes_at(words, i)):
                i += step
        elif not test.is_optional:
            return None
    return i
