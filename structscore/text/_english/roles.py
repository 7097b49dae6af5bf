"""The words of an English caption, and the roles that they can have."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto


class Role(Enum):
    """What a word or a phrase does in a caption."""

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

    ``follows_gap`` says that a bracket or a measure stood before it.
    """

    text: str = ""
    role: Role = Role.BREAK
    tag: str = ""
    start: int = 0
    end: int = 0
    index: int = -1
    head: int = -1
    follows_gap: bool = False

    @property
    def is_participle(self) -> bool:
        """Whether the word has the form of "sleeping", "parked" or "broken"."""
        return self.tag == "VBN" or self.text.endswith(("ing", "ed"))


NOMINAL = (Role.NOUN, Role.ADJECTIVE)
OPENERS = (Role.DETERMINER, Role.NUMBER, Role.ADJECTIVE, Role.POSSESSIVE)


def at(words: list[Word], i: int) -> Word:
    """Return word ``i``, or a clause break beyond either end."""
    return words[i] if 0 <= i < len(words) else Word()
