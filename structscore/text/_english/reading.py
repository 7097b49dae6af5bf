"""Take English captions through each step of the rules."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING

from .._graph import Piece, SceneGraph
from .._markup import REFUTED
from .._resources.pipelines import analyse
from .corrections import correct, correct_with_wordnet
from .framing import unclaimed, without_framing
from .language import descriptions
from .linking import LinkedSentence, Linker
from .lists import split_keywords, split_tags
from .merging import merge
from .phrases import group, piece_of
from .quotations import quotations
from .roles import Role, Word, run_end
from .stance import find_stances, mark_choices, mark_stances, spread_denials
from .syntax import GAP, SEPARATOR, Sentence
from .tagging import join_particles, neutral_words, words_of
from .titles import is_bare_title, name_alone, product_alone

if TYPE_CHECKING:
    from spacy.language import Language

_SAYING = ("read", "reading", "reads", "say", "saying", "says")


def read_english(captions: list[str], pipeline: Language) -> Iterator[SceneGraph]:
    """Yield the scene graph of each normalised caption."""
    split = list(map(descriptions, captions))
    tagged = tag_sentences([sentence for sentences in split for sentence in sentences], pipeline)
    for caption, sentences in zip(captions, split, strict=True):
        read = [_read(sentence, next(tagged)) for sentence in sentences]
        asides = [piece for _, pieces, _ in read for piece in pieces]
        # A quotation that continues a guess is guessed too: 'the sign might say "open"'.
        guesses = {piece.span[1] for piece in asides if piece.span and piece.text in _SAYING}
        is_written = {
            Piece(caption[start:end], (start, end)): is_writing
            and guesses.isdisjoint(range(start - 2, start))
            for start, end, is_writing in (quotations(caption) if sentences else ())
        }
        yield replace(
            merge(linked for linked, _, _ in read),
            writing=tuple(filter(is_written.get, is_written)),
            asides=(*asides, *is_written),
            unclaimed=tuple(piece for _, _, pieces in read for piece in pieces),
        )


def tag_sentences(sentences: list[Sentence], pipeline: Language) -> Iterator[list[Word]]:
    """Yield the words of each sentence, with their roles and their offsets in the caption."""
    from spacy.tokens import Doc

    tokenized = [_tokens(sentence.text, pipeline) for sentence in sentences]
    # Sentences that differ only in their attributes or counts are analysed once.
    inputs = list(map(_model_input, tokenized))
    docs = {each: Doc(pipeline.vocab, *map(list, each)) for each in inputs}  # type: ignore[arg-type]
    parsed = dict(zip(docs, analyse(pipeline, list(docs.values())), strict=True))
    for sentence, tokens, each in zip(sentences, tokenized, inputs, strict=True):
        words, end = words_of(tokens, parsed[each]), 0
        for word in words:
            word.follows_gap, end = GAP in sentence.text[end : word.start], word.end
            word.start, word.end = word.start + sentence.start, word.end + sentence.start
        words = correct_with_wordnet(correct(split_tags(join_particles(words))))
        yield _with_denied_predicate(words) if words[0].text == REFUTED else words


def _tokens(text: str, pipeline: Language) -> list[tuple[str, int]]:
    """Return each token's text and offset, with a semicolon for a separator."""
    kept = (t for t in pipeline.make_doc(text) if not t.is_space or SEPARATOR in t.text)
    return [(";" if token.is_space else token.text, token.idx) for token in kept]


def _model_input(tokens: list[tuple[str, int]]) -> tuple[tuple[str, ...], tuple[bool, ...]]:
    """Return the words that spaCy is to read, and whether a space follows each."""
    spaces = [start + len(text) < following for (text, start), (_, following) in pairwise(tokens)]
    return tuple(neutral_words([text for text, _ in tokens])), (*spaces, False)


def _with_denied_predicate(words: list[Word]) -> list[Word]:
    """Replace the `REFUTED` mark that opens a sentence by "is not" after its subject."""
    subject = next((i for i, word in enumerate(words) if i and word.role is Role.NOUN), 1)
    end = run_end(words, subject, (Role.NOUN,))
    place = words[end - 1].end
    denial = (("is", Role.AUXILIARY), ("not", Role.NEGATION))
    return [*words[1:end], *(Word(*each, start=place, end=place) for each in denial), *words[end:]]


def _read(sentence: Sentence, words: list[Word]) -> tuple[LinkedSentence, list[Piece], list[Piece]]:
    """Return what a sentence says, its words that assert nothing, and its unclaimed phrases."""
    stances = find_stances(words)
    is_title = sentence.is_title or is_bare_title(words)
    grouped = group(name_alone(words) if is_title else split_keywords(words))
    phrases = without_framing(grouped)
    mark_choices(phrases)
    linked = Linker(product_alone(phrases) if is_title else phrases).run()
    for mention in linked.mentions if sentence.denied else ():
        mention.update(negated=True)
    spread_denials(linked)
    left = () if sentence.denied or is_title else unclaimed(grouped)
    asserted = [phrase.piece for phrase in left if phrase.words[-1].start not in stances]
    if stances:
        mark_stances(linked, stances)
    asides = [piece_of([word]) for word in words if word.start in stances]
    return linked, asides + [each.item.head for each in grouped if not each.is_visible], asserted
