"""The words of an English caption, and the roles that they can have."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass
from enum import IntEnum, auto


class Role(IntEnum):
    """What a word or a phrase does in a caption. A ``BREAK`` ends a clause or a tag."""

    ADJECTIVE = auto()
    ADVERB = auto()
    AUXILIARY = auto()
    BREAK = auto()
    COMMA = auto()
    CONJUNCTION = auto()
    DETERMINER = auto()
    NEGATION = auto()
    NOUN = auto()
    NUMBER = auto()
    OTHER = auto()
    POSSESSIVE = auto()
    PREPOSITION = auto()
    PRONOUN = auto()
    RELATIVE = auto()
    VERB = auto()


@dataclass
class Word:
    """A token, or several joined by hyphens. ``index`` and ``head`` are token positions.

    ``follows_gap`` says that a bracket or a measure stood before it. ``ends_name`` says that it
    and the word before it name one thing, as in "wine glass".
    """

    text: str = ""
    role: Role = Role.BREAK
    tag: str = ""
    start: int = 0
    end: int = 0
    index: int = -1
    head: int = -1
    follows_gap: bool = False
    ends_name: bool = False

    @property
    def is_participle(self) -> bool:
        """Whether the word has the form of "sleeping", "parked" or "broken"."""
        return self.tag == "VBN" or self.text.endswith(("ing", "ed"))


NOMINAL = (Role.NOUN, Role.ADJECTIVE)
OPENERS = (Role.DETERMINER, Role.NUMBER, Role.ADJECTIVE, Role.POSSESSIVE)


def at(words: list[Word], i: int) -> Word:
    """Return word ``i``, or a clause break beyond either end."""
    return words[i] if 0 <= i < len(words) else Word()


def run_start(words: list[Word], end: int, roles: Container[Role]) -> int:
    """Return where the words before ``end`` begin to have only these roles."""
    while at(words, end - 1).role in roles:
        end -= 1
    return end


def run_end(words: list[Word], start: int, roles: Container[Role]) -> int:
    """Return the position of the first word from ``start`` on that has none of these roles."""
    while at(words, start).role in roles:
        start += 1
    return start


def word_before(words: list[Word], i: int, skipping: Container[Role]) -> Word:
    """Return the nearest word before word ``i`` whose role is not one of those to skip."""
    return at(words, run_start(words, i, skipping) - 1)
