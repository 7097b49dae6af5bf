"""Find where one tag or keyword ends and the next begins."""

from __future__ import annotations

from itertools import pairwise

from . import vocabulary
from . import words as lexicon
from .roles import NOMINAL, Role, Word, at, run_start, word_before

_PROSE = (Role.AUXILIARY, Role.RELATIVE)


def part_tags(words: list[Word]) -> list[Word]:
    """Put a break at each comma, bracket or measure that parts two tags."""
    commas = [i for i, word in enumerate(words) if word.role is Role.COMMA]
    if not any(word.role in _PROSE for word in words):
        tags = [i for i in commas if not _joins_adjectives(words, i) and not in_list(words, i)]
        # "Next to the sofa, a dog" is one clause.
        fronted = at(words, 0).role is Role.PREPOSITION or at(words, 1).text in ("to", "of")
        for i in tags[fronted and at(words, 0).role is not Role.NOUN :]:
            words[i].role = Role.BREAK
    parted = words[:1]
    for before, word in pairwise(words):
        opens = word.role in (*NOMINAL, Role.DETERMINER, Role.NUMBER, Role.VERB, Role.ADVERB)
        if word.follows_gap and opens and before.role is Role.NOUN:
            parted.append(_break(word))
        parted.append(word)
    return parted


def _joins_adjectives(words: list[Word], i: int) -> bool:
    """Tell "a big, fluffy dog" from "a wallet, brown, slim"."""
    if at(words, i - 1).role is not Role.ADJECTIVE and not at(words, i - 1).is_participle:
        return False
    if at(words, i + 1).role is Role.BREAK:
        return False
    start = run_start(words, i - 1, (Role.ADJECTIVE, Role.ADVERB, Role.COMMA))
    return at(words, start).role is not Role.COMMA and at(words, start - 1).text != ";"


def in_list(words: list[Word], i: int) -> bool:
    """Whether the comma is in a short list of nouns that a conjunction closes."""
    for word in words[i + 1 : i + 16]:
        if word.role in (Role.CONJUNCTION, Role.BREAK, Role.PREPOSITION) and word.text != "of":
            return word.role is Role.CONJUNCTION
    return False


def part_keywords(words: list[Word]) -> list[Word]:
    """Put a break between names that stand side by side: "red shirt blue hat"."""
    bare = all(word.role in (*NOMINAL, Role.NUMBER) for word in words)
    parted: list[Word] = []
    for i, word in enumerate(words):
        if at(words, i - 1).role is Role.NOUN and _starts_keyword(words, i, bare):
            parted.append(_break(word))
        parted.append(word)
    return parted


def _starts_keyword(words: list[Word], i: int, bare: bool) -> bool:
    before, word, after = words[i - 1], words[i], at(words, i + 1)
    follows_thing = bare and vocabulary.is_thing(before.text)
    if word.text in lexicon.DESCRIPTIVE and word.role is Role.ADJECTIVE and after.role in NOMINAL:
        # "a polka dot red dress" and "a sky blue shirt" are one thing.
        if before.text in lexicon.SHADES - {"baby"} or lexicon.is_name(before.text, word.text):
            return False
        opener = word_before(words, i, skipping=(Role.NOUN,))
        coloured = opener.text in lexicon.COLOURS and word.text in lexicon.COLOURS
        return coloured or follows_thing
    if not follows_thing or word.role is not Role.NOUN or lexicon.is_name(before.text, word.text):
        return False
    # Two nouns are more often one name, as "pizza box" is, unless the first is a plural.
    run = at(words, i - 2).role is Role.NOUN or after.role is Role.NOUN
    return run or before.tag == "NNS" or all(lexicon.is_animate(w.text) for w in (before, word))


def _break(following: Word) -> Word:
    return Word(",", Role.BREAK, start=following.start, end=following.start)
