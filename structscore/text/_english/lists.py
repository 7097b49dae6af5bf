"""Find where one tag or keyword ends and the next begins."""

from __future__ import annotations

from collections.abc import Callable

from . import vocabulary
from . import words as lexicon
from .roles import NOMINAL, Role, Word, at, run_start

_PROSE = (Role.AUXILIARY, Role.RELATIVE)
_OPENS_TAG = (*NOMINAL, Role.DETERMINER, Role.NUMBER, Role.VERB, Role.ADVERB)


def split_tags(words: list[Word]) -> list[Word]:
    """Put a break at each comma, bracket or measure between two tags."""
    if not any(word.role in _PROSE for word in words):
        commas = [i for i, word in enumerate(words) if word.role is Role.COMMA]
        tags = [i for i in commas if not _joins_adjectives(words, i) and not in_list(words, i)]
        # "Next to the sofa, a dog" is one clause.
        fronted = at(words, 0).role is Role.PREPOSITION or at(words, 1).text in ("to", "of")
        for i in tags[fronted and at(words, 0).role is not Role.NOUN :]:
            words[i].role = Role.BREAK
    return _with_breaks(
        words, lambda words, i: words[i].follows_gap and words[i].role in _OPENS_TAG
    )


def _joins_adjectives(words: list[Word], i: int) -> bool:
    """Tell "a big, fluffy dog" from "a wallet, brown, slim"."""
    follows_adjective = at(words, i - 1).role is Role.ADJECTIVE or at(words, i - 1).is_participle
    if not follows_adjective or at(words, i + 1).role is Role.BREAK:
        return False
    start = run_start(words, i - 1, (Role.ADJECTIVE, Role.ADVERB, Role.COMMA))
    return at(words, start).role is not Role.COMMA and at(words, start - 1).text != ";"


def in_list(words: list[Word], i: int) -> bool:
    """Whether the comma is in a short list of nouns that a conjunction closes."""
    for word in words[i + 1 : i + 16]:
        if word.role in (Role.CONJUNCTION, Role.BREAK, Role.PREPOSITION) and word.text != "of":
            return word.role is Role.CONJUNCTION
    return False


def split_keywords(words: list[Word]) -> list[Word]:
    """Put a break between names that stand side by side: "red shirt blue hat"."""
    is_bare = all(word.role in (*NOMINAL, Role.NUMBER) for word in words)
    return _with_breaks(words, _starts_keyword) if is_bare else words


def _starts_keyword(words: list[Word], i: int) -> bool:
    before, word, after = words[i - 1], words[i], at(words, i + 1)
    if not vocabulary.is_thing(before.text) or lexicon.is_name(before.text, word.text):
        return False
    if word.text in lexicon.DESCRIPTIVE and word.role is Role.ADJECTIVE and after.role in NOMINAL:
        return before.text not in lexicon.SHADES - {"baby"}  # "sky blue shirt" is one thing.
    # Two nouns are more often one name, as "pizza box" is, unless the first is a plural.
    is_run = Role.NOUN in (at(words, i - 2).role, after.role) or before.tag == "NNS"
    are_animate = lexicon.is_animate(before.text) and lexicon.is_animate(word.text)
    return word.role is Role.NOUN and (is_run or are_animate)


def _with_breaks(words: list[Word], starts_item: Callable[[list[Word], int], bool]) -> list[Word]:
    """Put a break before each word that follows a noun and starts an item of a list."""
    found = []
    for i, word in enumerate(words):
        if at(words, i - 1).role is Role.NOUN and starts_item(words, i):
            found.append(Word(",", Role.BREAK, start=word.start, end=word.start))
        found.append(word)
    return found
