"""Take English captions through each step of the rules."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from typing import TYPE_CHECKING

from .._graph import SceneGraph
from .denials import spread_denials
from .framing import without_framing
from .linking import LinkedSentence, link
from .lists import part_keywords, part_tags
from .merging import merge
from .phrases import group
from .rereading import reread
from .syntax import GAP, SEPARATOR, Sentence, sentences
from .tagging import corrected, join_particles, neutral_words, words_of
from .titles import product_alone

if TYPE_CHECKING:
    from spacy.tokens import Doc


def read_english(
    captions: list[str],
    tokenize: Callable[[str], Doc],
    analyse: Callable[[list[Doc]], Iterable[Doc]],
) -> Iterator[SceneGraph]:
    """Yield the scene graph of each normalised caption. ``analyse`` tags and parses."""
    split = [[(each, tokenize(each.text)) for each in sentences(text)] for text in captions]
    parses = iter(analyse([_neutral(doc) for caption in split for _, doc in caption]))
    for caption in split:
        yield merge([_read(sentence, doc, next(parses)) for sentence, doc in caption])


def _tokens(doc: Doc) -> list[tuple[str, int]]:
    """Return each token's text and offset, with a semicolon for a separator."""
    kept = (token for token in doc if not token.is_space or SEPARATOR in token.text)
    return [(";" if token.is_space else token.text, token.idx) for token in kept]


def _neutral(doc: Doc) -> Doc:
    tokens = _tokens(doc)
    spaces = [start + len(text) < following for (text, start), (_, following) in pairwise(tokens)]
    return type(doc)(doc.vocab, neutral_words([text for text, _ in tokens]), [*spaces, False])


def _read(sentence: Sentence, doc: Doc, parsed: Doc) -> LinkedSentence:
    words, end = words_of(_tokens(doc), parsed), 0
    for word in words:
        word.follows_gap, end = GAP in sentence.text[end : word.start], word.end
        word.start, word.end = word.start + sentence.start, word.end + sentence.start
    words = reread(corrected(part_tags(join_particles(words))))
    phrases = without_framing(group(part_keywords(words, is_title=sentence.is_title)))
    reading = link(product_alone(phrases) if sentence.is_title else phrases)
    return spread_denials(reading, denied=sentence.denied)
