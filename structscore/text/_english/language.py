"""Find the sentences that the English rules can read: those in English that describe something."""

from __future__ import annotations

import re

from . import vocabulary
from .syntax import Sentence, sentences
from .words import word_set

# WordNet lists most short words of any language, as symbols or abbreviations.
_SHORT = word_set("a an as be cd he if in is me my ox pc so tv up us we")
_ENGLISH = word_set("and are at by for from of on or that the there this to with")
# The commonest small words of the larger languages in the Latin alphabet.
_FOREIGN = word_set(
    """al au auf aux avec com con da dan dans das de del dem den der des di dos du een ein eine
    einem einer el em en est et het il im ist la las le les los met mit na nel och op por que su sul
    sur um uma un una und une uno yang"""
)
# What a model says of itself, or to its user.
_REMARK = re.compile(
    r"\b(?:no (?:image|photo|picture)s? (?:\w+ ){0,2}attached"
    r"|sorry|apologi[sz]e|(?<!to )please|as an ai|language model|let me know|i(?: a|['\u2019])m "
    r"(?:unable|not)|i (?:can ?not|can['\u2019]t|could ?n[o'\u2019]t|do ?n[o'\u2019]t have|won"
    r"['\u2019]t|will not|hope))\b"
)
# What a program writes in a caption's place. "A screen with an error" starts as a description does.
_FAILURE = re.compile(
    r"(?!\W*an? (?!error|exception|unexpected|internal|unknown))"
    r"(?:(?!\b(?:show|display|on\b|with\b)).){0,80}?"
    r"\b(?:\w*error|exception|traceback|invalid|unauthori[sz]ed|forbidden|unavailable|undefined"
    r"|timed? ?out|failed|exceeded|too many requests|bad (?:gateway|request)|alt text"
    r"|(?:access|permission) denied|(?:not|no\b[\w ]{0,40}) (?:be )?(?:found|available|provided"
    r"|supported|given|uploaded|loaded|selected|specified|generated))\b",
    re.DOTALL,
)


def descriptions(caption: str) -> list[Sentence]:
    """Return the sentences of a normalised caption that can make claims.

    Examples
    --------
    >>> [each.text for each in descriptions("i cannot say who. a man in a hat")]
    [' a man in a hat']
    >>> descriptions("no caption provided"), descriptions("um gato no sofa")
    ([], [])
    """
    found = list(sentences(caption))
    if not is_english(" ".join(each.text for each in found)) or _FAILURE.match(found[0].text):
        return []
    kept = (each for each in found if not _REMARK.search(each.text))
    return [each for each in kept if each.denied or len(found) == 1 or is_english(each.text)]


def is_english(text: str) -> bool:
    """Whether the words of a normalised text speak more for English than against it."""
    from spacy.lang.en.stop_words import STOP_WORDS

    def vote(word: str) -> float:
        if word in _ENGLISH or word in _FOREIGN:
            return 1.5 if word in _ENGLISH else -2
        if len(word) < 3:
            return 0.5 if word in _SHORT else 0 if word in ("no", "s", "t", "i") else -1
        if word in STOP_WORDS or vocabulary.is_word(word):
            return 1
        return 0 if vocabulary.kind_of(word) else -0.75  # A name or a loan word has no language.

    words = re.findall(r"[^\W\d_]+", re.sub(r"n?['\u2019](?:t|re|ve|ll|m|d)\b", "", text))
    return sum(map(vote, words)) > 0
