"""The words of a caption that an edit may touch, tagged once in a process."""

from __future__ import annotations

import sys
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .._locks import Lock
from .._progress import progress
from ..samples._api import normalise
from ..text._api import (
    Piece,
    Role,
    SceneGraph,
    SceneObject,
    lexicon,
    load_pipeline,
    restore_spans,
    tagging,
)

MEMO_SIZE = 100_000

_DETERMINING = (Role.DETERMINER, Role.NUMBER, Role.POSSESSIVE)
_INDEFINITES = ("somebody", "someone", "something")
_HAVE_AND_DO = ("did", "do", "does", "doing", "had", "has", "have", "having")
_COLOURED_THINGS = ("blond", "blonde", "cream", "lavender", "lilac", "lime", "olive", "orange")
_RARER_ADPOSITIONS = """aboard although astride before despite except like opposite per since than
    though thru till unlike until versus via"""
_ADPOSITIONS = lexicon.PREPOSITIONS | set(_RARER_ADPOSITIONS.split())
_VERB_ENDINGS = (("ing", "VBG"), ("ed", "VBN"), ("ss", "VB"), ("s", "VBZ"), ("", "VB"))


class TaggedWord(NamedTuple):
    """A word in lower case, with its part of speech, its Penn tag and its place in the caption."""

    text: str
    pos: str
    tag: str
    start: int
    end: int


_memo: OrderedDict[str, tuple[TaggedWord, ...]] = OrderedDict()
_lock = Lock()


def words_of(texts: Sequence[str]) -> list[tuple[TaggedWord, ...]]:
    """Return the words of each text. Those of no editable part of speech have the pos "other"."""
    with _lock:
        new = [str(text) for text in dict.fromkeys(texts) if text not in _memo]
        if new:
            _memo.update(dict(zip(new, _tag(new), strict=True)))
        found = [_memo[text] for text in texts]
        for text in texts:
            _memo.move_to_end(text)
        while len(_memo) > MEMO_SIZE:
            _memo.popitem(last=False)
    return found


def _tag(texts: list[str]) -> Iterator[tuple[TaggedWord, ...]]:
    docs = load_pipeline().pipe(
        map(normalise, texts), disable=["parser", "lemmatizer"], batch_size=128
    )
    with progress(len(texts), "Tagging captions", "caption") as bar:
        for text, doc in zip(texts, docs, strict=True):
            yield tuple(_placed(list(_classified(tagging.tag(doc, doc))), text))
            bar.update(1)


def _classified(tokens: list[tagging.Word]) -> Iterator[TaggedWord]:
    for i, token in enumerate(tokens):
        if any(map(str.isalnum, token.text)):
            pos = _pos(tokens, i)
            tag = _penn_tag(token, pos)
            yield TaggedWord(sys.intern(token.text), pos, sys.intern(tag), token.start, token.end)


def _placed(words: list[TaggedWord], text: str) -> Iterator[TaggedWord]:
    """Move words from their places in the normalised text to those in ``text``."""
    if text.isascii() and normalise(text) == text.lower():
        yield from words
        return
    graph = SceneGraph(tuple(SceneObject(Piece(w.text, (w.start, w.end))) for w in words))
    reached = 0
    for word, moved in zip(words, restore_spans(graph, text).objects, strict=True):
        start, end = moved.head.span or (0, 0)
        if start >= reached and normalise(text[start:end]) == word.text:
            yield word._replace(start=start, end=end)
            reached = end


def _pos(tokens: list[tagging.Word], i: int) -> str:
    token = tokens[i]
    if token.role is Role.NUMBER:
        return "num"
    if not token.text[0].isalnum() or not any(map(str.isalpha, token.text)):
        return "other"
    if tagging.at(tokens, i + 1).text in ("n't", "n\u2019t") or token.text in _INDEFINITES:
        return "other"
    if token.role is Role.NOUN:
        return "adj" if token.text in lexicon.COLOURS and not _names_a_thing(tokens, i) else "noun"
    # The Penn class IN holds "as" and "while", and leaves out the particle of "catch him out".
    if token.role in (Role.PREPOSITION, Role.BREAK) and token.tag == "IN":
        return "adp" if token.text in _ADPOSITIONS or token.role is Role.BREAK else "other"
    if token.text in _HAVE_AND_DO:
        return "other" if _helps_a_verb(tokens, i) else "verb"
    return {Role.ADJECTIVE: "adj", Role.VERB: "verb"}.get(token.role, "other")


def _helps_a_verb(tokens: list[tagging.Word], i: int) -> bool:
    """Tell "has just fallen" and "does not run" from "has a ball" and "does a trick"."""
    i += 1
    while tagging.at(tokens, i).role is Role.ADVERB:
        i += 1
    return tagging.at(tokens, i).role in (Role.VERB, Role.AUXILIARY, Role.NEGATION)


def _names_a_thing(tokens: list[tagging.Word], i: int) -> bool:
    """Tell "an orange" and "ice cream" from "dressed in orange"."""
    if tokens[i].text not in _COLOURED_THINGS:
        return False
    if tagging.at(tokens, i - 1).text == "ice":
        return True
    i -= 1
    while tagging.at(tokens, i).role is Role.ADJECTIVE:
        i -= 1
    return tagging.at(tokens, i).role in _DETERMINING


def _penn_tag(token: tagging.Word, pos: str) -> str:
    """Return the tagger's tag, or one read from the ending where its part of speech was wrong."""
    text, tag = token.text, token.tag
    if pos == "noun":
        if tag.startswith("NN"):
            return "NNS" if tag in ("NNS", "NNPS") else "NN"
        return "NNS" if text.endswith("s") and not text.endswith(("ss", "us")) else "NN"
    if pos == "verb" and not tag.startswith("VB"):
        return next(guess for ending, guess in _VERB_ENDINGS if text.endswith(ending))
    return "JJ" if pos == "adj" and not tag.startswith("JJ") else tag
