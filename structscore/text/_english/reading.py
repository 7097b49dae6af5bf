"""Take English captions through each step of the rules."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING

from .._graph import Piece, SceneGraph
from .._markup import REFUTED
from .corrections import correct
from .denials import spread_denials
from .framing import unclaimed, without_framing
from .language import descriptions
from .linking import LinkedSentence, Linker
from .lists import part_keywords, part_tags
from .merging import merge
from .phrases import group, piece_of
from .quotations import quotations
from .rereading import reread
from .roles import Role, Word, run_end
from .stance import find_stances, mark_choices, with_stances
from .syntax import GAP, SEPARATOR, Sentence
from .tagging import join_particles, neutral_words, words_of
from .titles import is_bare_title, name_alone, product_alone

if TYPE_CHECKING:
    from spacy.tokens import Doc

_SAYING = ("read", "reading", "reads", "say", "saying", "says")


def read_english(
    captions: list[str],
    tokenize: Callable[[str], Doc],
    analyse: Callable[[list[Doc]], Iterable[Doc]],
) -> Iterator[SceneGraph]:
    """Yield the scene graph of each normalised caption. ``analyse`` tags and parses."""
    split = [[(each, tokenize(each.text)) for each in descriptions(text)] for text in captions]
    parses = iter(analyse([neutral(doc) for caption in split for _, doc in caption]))
    for text, caption in zip(captions, split, strict=True):
        read = [_read(sentence, doc, next(parses)) for sentence, doc in caption]
        asides = [piece for _, pieces, _ in read for piece in pieces]
        # A quotation that continues a guess is guessed too: 'the sign might say "open"'.
        guesses = {piece.span[1] for piece in asides if piece.span and piece.text in _SAYING}
        quoted = {
            Piece(text[start:end], (start, end)): is_writing
            and guesses.isdisjoint(range(start - 2, start))
            for start, end, is_writing in (quotations(text) if caption else ())
        }
        graph = merge(reading for reading, _, _ in read)
        writing = tuple(filter(quoted.get, quoted))
        left = tuple(piece for _, _, pieces in read for piece in pieces)
        yield replace(graph, writing=writing, asides=(*asides, *quoted), unclaimed=left)


def _tokens(doc: Doc) -> list[tuple[str, int]]:
    """Return each token's text and offset, with a semicolon for a separator."""
    kept = (token for token in doc if not token.is_space or SEPARATOR in token.text)
    return [(";" if token.is_space else token.text, token.idx) for token in kept]


def neutral(doc: Doc) -> Doc:
    """Return the sentence as spaCy is to read it."""
    tokens = _tokens(doc)
    spaces = [start + len(text) < following for (text, start), (_, following) in pairwise(tokens)]
    return type(doc)(doc.vocab, neutral_words([text for text, _ in tokens]), [*spaces, False])


def read_words(sentence: Sentence, doc: Doc, parsed: Doc) -> list[Word]:
    """Return a sentence's words with their roles. ``parsed`` is the analysis of `neutral`."""
    words, end = words_of(_tokens(doc), parsed), 0
    for word in words:
        word.follows_gap, end = GAP in sentence.text[end : word.start], word.end
        word.start, word.end = word.start + sentence.start, word.end + sentence.start
    words = reread(correct(part_tags(join_particles(words))))
    if words[0].text == REFUTED:  # The denial moves behind the subject.
        end = next((i for i, word in enumerate(words) if i and word.role is Role.NOUN), 1)
        end = run_end(words, end, (Role.NOUN,))
        place = words[end - 1].end
        denial = (("is", Role.AUXILIARY), ("not", Role.NEGATION))
        words[:end] = words[1:end] + [Word(*each, start=place, end=place) for each in denial]
    return words


def _read(
    sentence: Sentence, doc: Doc, parsed: Doc
) -> tuple[LinkedSentence, list[Piece], list[Piece]]:
    """Return what a sentence says, its words that assert nothing, and its unclaimed phrases."""
    words = read_words(sentence, doc, parsed)
    stances = find_stances(words)
    is_title = sentence.is_title or is_bare_title(words)
    grouped = group(name_alone(words) if is_title else part_keywords(words))
    phrases = without_framing(grouped)
    mark_choices(phrases)
    reading = Linker(product_alone(phrases) if is_title else phrases).run()
    asides = [piece_of([word]) for word in words if word.start in stances]
    asides += [phrase.item.head for phrase in grouped if not phrase.seen]
    reading = spread_denials(reading, denied=sentence.denied)
    left = [] if sentence.denied or is_title else list(unclaimed(grouped))
    asserted = [phrase.piece for phrase in left if phrase.words[-1].start not in stances]
    return with_stances(reading, stances), asides, asserted
