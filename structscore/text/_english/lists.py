"""Find where one tag or keyword ends and the next begins."""

from __future__ import annotations

from collections.abc import Callable

from .patterns import Patterns
from .roles import NOMINAL, Role, Word, at, run_start

_PROSE = (Role.AUXILIARY, Role.RELATIVE)
_OPENS_TAG = (*NOMINAL, Role.DETERMINER, Role.NUMBER, Role.VERB, Role.ADVERB)
_STARTS_KEYWORD = Patterns(
    # "red shirt blue hat", but "sky blue shirt" is one thing.
    "VISIBLE&!SHADES [ADJECTIVE&DESCRIPTIVE&!ENDS_NAME] NOMINAL",
    "baby [ADJECTIVE&DESCRIPTIVE&!ENDS_NAME] NOMINAL",
    # Two nouns are more often one name, as "pizza box" is. Three in a row are not.
    "NOUN VISIBLE [NOUN&!ENDS_NAME]",
    "VISIBLE [NOUN&!ENDS_NAME] NOUN",
    "VISIBLE&/NNS [NOUN&!ENDS_NAME]",  # "flowers vase"
    "VISIBLE&ALIVE [NOUN&ALIVE&!ENDS_NAME]",  # "giraffe zebra"
)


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
    return _with_breaks(words, _STARTS_KEYWORD.match) if is_bare else words


def _with_breaks(words: list[Word], starts_item: Callable[[list[Word], int], bool]) -> list[Word]:
    """Put a break before each word that follows a noun and starts an item of a list."""
    found = []
    for i, word in enumerate(words):
        if at(words, i - 1).role is Role.NOUN and starts_item(words, i):
            found.append(Word(",", Role.BREAK, start=word.start, end=word.start))
        found.append(word)
    return found
