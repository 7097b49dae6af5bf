"""The words of a caption that an edit may touch, tagged once in a process."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cachetools import LRUCache

from .._locks import Lock
from .._progress import progress
from ..samples._api import normalise
from ..text._api import Role, lexicon, load_pipeline, roles, span_restorer, tag_words

_DETERMINING = (Role.DETERMINER, Role.NUMBER, Role.POSSESSIVE)
_INDEFINITES = ("somebody", "someone", "something")
_HAVE_AND_DO = ("did", "do", "does", "doing", "had", "has", "have", "having")
_COLOURED_THINGS = ("blond", "blonde", "cream", "lavender", "lilac", "lime", "olive", "orange")
_ADPOSITIONS = lexicon.PREPOSITIONS | lexicon.word_set(
    """aboard although astride before despite except like opposite per since than though thru till
    unlike until versus via"""
)
_VERB_ENDINGS = (("ing", "VBG"), ("ed", "VBN"), ("ss", "VB"), ("s", "VBZ"), ("", "VB"))


class TaggedWord(NamedTuple):
    """A word in lower case, with its part of speech, its Penn tag and its place in the caption.

    ``gap`` is the punctuation between the previous word and this one, without the outer spaces.
    """

    text: str
    pos: str
    tag: str
    start: int
    end: int
    gap: str = ""


_memo: LRUCache[str, tuple[TaggedWord, ...]] = LRUCache(100_000)
_lock = Lock()


def words_of(texts: Sequence[str]) -> list[tuple[TaggedWord, ...]]:
    """Return the words of each text. Those of no editable part of speech have the pos "other"."""
    with _lock:
        found = {text: _memo[text] for text in texts if text in _memo}
        if new := [str(text) for text in dict.fromkeys(texts) if text not in found]:
            found.update(zip(new, _tag(new), strict=True))
        _memo.update((str(text), found[text]) for text in texts)
    return [found[text] for text in texts]


def _tag(texts: list[str]) -> Iterator[tuple[TaggedWord, ...]]:
    docs = load_pipeline().pipe(map(normalise, texts), disable=["parser"], batch_size=128)
    with progress(len(texts), "Tagging captions", "caption") as bar:
        for text, doc in zip(texts, docs, strict=True):
            yield tuple(_classified(text, tag_words(doc)))
            bar.update(1)


def _classified(text: str, tokens: list[roles.Word]) -> Iterator[TaggedWord]:
    """Yield the tokens that are words, and that can be replaced whole in the text as typed."""
    restore, reached = span_restorer(text), 0
    for i, token in enumerate(tokens):
        start, end = restore((token.start, token.end))
        is_whole = start >= reached and normalise(text[start:end]) == token.text
        if is_whole and any(map(str.isalnum, token.text)):
            pos, gap = _pos(tokens, i), text[reached:start].strip()
            yield TaggedWord(sys.intern(token.text), pos, _penn_tag(token, pos), start, end, gap)
            reached = end


def _pos(tokens: list[roles.Word], i: int) -> str:
    token = tokens[i]
    if token.role is Role.NUMBER:
        return "num"
    # A stray letter, such as the "s" of "1950 s", is no word to edit or to put in another's place.
    if not token.text[0].isalnum() or sum(map(str.isalpha, token.text)) < 2:
        return "other"
    if roles.at(tokens, i + 1).text in ("n't", "n\u2019t") or token.text in _INDEFINITES:
        return "other"
    if token.role is Role.NOUN:
        return "adj" if token.text in lexicon.COLOURS and not _names_a_thing(tokens, i) else "noun"
    # The Penn class IN holds "as" and "while", and leaves out the particle of "catch him out".
    if token.role in (Role.PREPOSITION, Role.BREAK) and token.tag == "IN":
        return "adp" if token.text in _ADPOSITIONS or token.role is Role.BREAK else "other"
    if token.text in _HAVE_AND_DO:
        # "has a ball" and "does a trick", but not "has just fallen" or "does not run"
        following = roles.at(tokens, roles.run_end(tokens, i + 1, (Role.ADVERB,)))
        return "other" if following.role in (Role.VERB, Role.AUXILIARY, Role.NEGATION) else "verb"
    return {Role.ADJECTIVE: "adj", Role.VERB: "verb"}.get(token.role, "other")


def _names_a_thing(tokens: list[roles.Word], i: int) -> bool:
    """Tell "an orange" and "ice cream" from "dressed in orange"."""
    opener = roles.word_before(tokens, i, skipping=(Role.ADJECTIVE,))
    is_named = opener.role in _DETERMINING or roles.at(tokens, i - 1).text == "ice"
    return is_named and tokens[i].text in _COLOURED_THINGS


def _penn_tag(token: roles.Word, pos: str) -> str:
    """Return the tagger's tag, or one read from the ending where its part of speech was wrong."""
    text, tag = token.text, sys.intern(token.tag)
    if pos == "noun":
        if tag.startswith("NN"):
            return "NNS" if tag in ("NNS", "NNPS") else "NN"
        return "NNS" if text.endswith("s") and not text.endswith(("ss", "us")) else "NN"
    if pos == "verb" and not tag.startswith("VB"):
        return next(guess for ending, guess in _VERB_ENDINGS if text.endswith(ending))
    return "JJ" if pos == "adj" and not tag.startswith("JJ") else tag
