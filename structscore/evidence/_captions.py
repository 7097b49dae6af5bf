"""Captions taken apart into segments, sentences and claims, with the vectors of their texts."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..encoders._api import Embeddings
from ..samples._api import transform_texts
from ..text import Segmenter, Segments
from ..text._api import (
    Check,
    Claim,
    SceneGraph,
    Sentence,
    Thing,
    affirmed,
    affirmed_sentences,
    attribute_type,
)
from ._check_types import CHECK_TYPES, checks_in, claims_in
from ._reference import Reference, prompt

# Relative to the noun's weight of 1.
_ATTRIBUTE_WEIGHT = 0.6
_OWNER_WEIGHT = 0.3
# Of "bank" and of "bank of river", whose sum is about as long as either.
_NAME_WEIGHT, _PHRASE_WEIGHT = 0.4, 0.75
# Relative to the whole caption's weight of 1.
_DENIED_WEIGHT = 0.25
_PARTS_WEIGHT = 0.6

Mixture = tuple[tuple[str, float], ...]
"""Texts with weights. It stands for the weighted sum of their vectors."""


class ParsedCaption(NamedTuple):
    """One caption.

    Attributes
    ----------
    segments : Segments
    phrases : list of Mixture
        What is encoded for each segment. The last is the whole caption or, if its claims are
        checked, the mean of what its sentences affirm.
    affirmed : str
        The caption, less what it denies if its claims are checked.
    claims : list of Claim
    sentences : list of Sentence
        Those that make a claim.
    """

    segments: Segments
    phrases: list[Mixture]
    affirmed: str
    claims: list[Claim]
    sentences: list[Sentence]

    def sentence_of(self, span: tuple[int, int] | None) -> int:
        """Return the position of the sentence in which a part of the caption begins."""
        return sum(bool(span and span[0] >= each.span[0]) for each in self.sentences[1:])


@dataclass(frozen=True, eq=False)
class Captions:
    """Parsed captions, and the unit vector of every text that they need."""

    each: list[ParsedCaption]
    vectors: dict[str, np.ndarray]
    reference: Reference | None

    @classmethod
    def embed(
        cls,
        embeddings: Embeddings,
        reference: Reference | None,
        each: list[ParsedCaption],
        more_checks: Iterable[Check] = (),
    ) -> Captions:
        """Encode each distinct text once."""
        checks = {check for caption in each for check in checks_in(caption.claims)}
        mixtures = [mixture for caption in each for mixture in caption.phrases]
        mixtures += [mixture for check in checks.union(more_checks) for mixture in terms_of(check)]
        needed = sorted({text for mixture in mixtures for text, _ in mixture})
        return cls(each, dict(zip(needed, embeddings.texts(needed), strict=True)), reference)

    def take(self, positions: Iterable[int]) -> Captions:
        """Return some of the captions."""
        return replace(self, each=[self.each[position] for position in positions])

    def vector(self, mixture: Mixture) -> Any:
        """Return the sum that a mixture stands for."""
        return sum(np.float32(weight) * self.vectors[text] for text, weight in mixture)

    def centred_vector(self, mixture: Mixture) -> np.ndarray:
        """Subtract the average noun's vector from each text's and sum them, for a cleaner map."""
        assert self.reference is not None
        return self.vector(mixture) - np.float32(sum(w for _, w in mixture)) * self.reference.centre

    def locator(self, thing: Thing, embeddings: Embeddings) -> np.ndarray:
        """Return the vector whose map shows where a thing is."""
        mixture = _thing(thing)
        if new := [text for text, _ in mixture if text not in self.vectors]:
            self.vectors.update(zip(new, embeddings.texts(new), strict=True))
        return self.centred_vector(mixture)


def parse_captions(texts: Sequence[Any], is_grid: bool, with_claims: bool) -> list[ParsedCaption]:
    """Segment the texts that are plain strings, and find their claims."""

    # Hand-made segments have no scene graph, so their claims come from the caption too.
    def needs_parsing(text: Any) -> bool:
        return not isinstance(text, Segments) or (with_claims and text.graph is None)

    unparsed = [getattr(text, "text", text) for text in texts if needs_parsing(text)]
    parses = iter(transform_texts(Segmenter(), unparsed) if unparsed else ())
    each = []
    for text in texts:
        parsed = next(parses) if needs_parsing(text) else text
        segments = text if isinstance(text, Segments) else parsed
        whole, claims, sentences = segments.text, [], []
        if with_claims:
            graph = parsed.graph or SceneGraph()
            whole = affirmed(parsed.text, graph)
            claims = claims_in(graph, parsed.text, whole)
            sentences = affirmed_sentences(parsed.text, graph, claims)
        phrases = _grid_phrases(segments) if is_grid else list(map(_alone, segments))
        saying = [s.affirmed for s in sentences if s.affirmed] or [whole]
        phrases[-1] = tuple((sentence, 1 / len(saying)) for sentence in saying)
        each.append(ParsedCaption(segments, phrases, whole, claims, sentences))
    return each


def _grid_phrases(segments: Segments) -> list[Mixture]:
    """Return what is encoded for each segment, if it is to be matched to a grid of patches.

    Each text costs a pass of the model, so they are shared. A bare name is encoded as it is in a
    claim, and a relation is the mean of its objects' segments and its verb.
    """
    names = {item.name for item in segments.objects}
    # An object's last segment is the one with all its attributes.
    objects = {part.source: part.text for part in segments.parts if part.kind == "object"}
    mixtures = []
    for part in segments.parts:
        said = [part.text]
        if part.kind == "relation" and segments.graph:
            link = segments.graph.links[part.source or 0]
            ends = ((e, segments.objects[e]) for e in (link.subject, link.object) if e is not None)
            said = [objects.get(end, item.name) for end, item in ends if item.head in part.pieces]
            said += [piece.text for piece in link.verb]
        texts = (prompt(words) if words in names or " " not in words else words for words in said)
        mixtures.append(tuple((text, 1 / len(said)) for text in texts))
    return mixtures


def terms_of(check: Check) -> tuple[Mixture, Mixture, Mixture, Mixture]:
    """Return what is encoded for a check's thing, word, other thing and other word."""
    check_type = CHECK_TYPES[check.type]
    if not check_type.weights:
        return (), (), (), ()
    if check.type == "presence" and check.word:
        name, phrase = prompt(check.thing.name), prompt(check.word)
        return ((name, _NAME_WEIGHT), (phrase, _PHRASE_WEIGHT)), (), (), ()

    def mixture(word: str) -> Mixture:
        if not word or not check_type.encodes:
            return ()
        return _alone(
            prompt(check_type.sense.format(word)) if check_type.encodes == "word" else word
        )

    return _thing(check.thing), mixture(check.word), _thing(check.other), mixture(check.other_word)


def shortlist_terms(captions: Captions, caption: ParsedCaption, centre_weight: float) -> np.ndarray:
    """Return the rows from which an index estimates the caption's score.

    The estimate is the first row's product with the whole image, plus each other row's highest
    product with a region. The first row is the affirmed caption, less what it denies and less the
    head's ``centre_weight`` times the centre. The others are its segments and its things.
    """
    query, embed = captions.vector(caption.phrases[-1]), captions.vector
    if captions.reference:
        query, embed = query - centre_weight * captions.reference.centre, captions.centred_vector
    parts = list(map(embed, caption.phrases))
    for claim in (claim for claim in caption.claims if claim.checks[0].type == "presence"):
        # "No red collar" denies what is both red and a collar.
        things = [
            sum(embed(terms_of(check)[check.type != "presence"]) for check in option)
            / len(option) ** 0.5
            for option in (claim.checks, *claim.alternatives)
        ]
        if claim.denied:
            query = query - _DENIED_WEIGHT * sum(things)
        else:
            parts += things
    return np.vstack([query, _PARTS_WEIGHT / len(parts) * np.array(parts)], dtype=np.float32)


def _thing(thing: Thing | None) -> Mixture:
    """Weigh a thing's words so that their sum is as long as one of them, if they are unrelated."""
    if not (thing and thing.name):
        return ()
    senses = (CHECK_TYPES[attribute_type(word)].sense.format(word) for word in thing.attributes)
    words = [(thing.name, 1.0), *((sense, _ATTRIBUTE_WEIGHT) for sense in senses)]
    words += [(thing.owner, _OWNER_WEIGHT)] * bool(thing.owner)
    length = sum(weight**2 for _, weight in words) ** 0.5
    return tuple(sorted((prompt(word), weight / length) for word, weight in words))


def _alone(text: str) -> Mixture:
    return ((text, 1.0),)
