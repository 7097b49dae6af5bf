"""Captions as arrays: their segments and their claims, as mixtures of one table of vectors."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ..encoders._api import Embeddings
from ..samples._api import transform_texts
from ..text import Segmenter, Segments
from ..text._api import (
    Check,
    Claim,
    SceneGraph,
    Thing,
    affirmed,
    affirmed_sentences,
    attribute_test,
    things_in,
)
from ._logic import Logic, number
from ._reference import Reference, prompt
from ._tests import TESTS, checks_in, claims_in

# Beside a name, whose weight is 1.
_ATTRIBUTE_WEIGHT = 0.6
_OWNER_WEIGHT = 0.3
# Beside the whole caption, whose weight is 1.
_OBJECT_WEIGHT = 0.25
_SINGLED_OUT_WEIGHT = 0.5
_MOST_SINGLED_OUT = 3


class Text(NamedTuple):
    """What the text tower is given, and whether the centre is taken off its vector."""

    text: str
    is_centred: bool = False


Mixture = tuple[tuple[Text, float], ...]
"""A weighted sum of vectors."""


class Query(NamedTuple):
    """One caption.

    Attributes
    ----------
    segments : Segments
    mixtures : list of Mixture
        One for each segment.
    things : list of list of Thing
        What each segment names.
    whole : Text
        The caption, less what it denies if its claims are checked.
    claims : list of Claim
    sentences : list of str
        What each sentence with a claim affirms, if that was asked for.
    """

    segments: Segments
    mixtures: list[Mixture]
    things: list[list[Thing]]
    whole: Text
    claims: list[Claim]
    sentences: list[str]


class MixtureTable(NamedTuple):
    """Distinct mixtures, as ``mix @ vectors``."""

    mix: Any
    vectors: np.ndarray

    def maps(self, regions: Any) -> np.ndarray:
        """Return the similarities, of shape (mixtures, regions)."""
        return self.mix @ np.ascontiguousarray((regions @ self.vectors.T).T)


class SegmentPlan(NamedTuple):
    """The rows of all segments, one caption after another, and where each caption begins."""

    table: MixtureTable
    members: np.ndarray
    starts: np.ndarray


class ClaimQuery(NamedTuple):
    """The checks of one test. Rows are those of the maps, and row 0, which is blank, is none.

    Attributes
    ----------
    thing, other, word, other_word : ndarray of shape (checks,)
    values : ndarray of shape (checks, 2)
    rivals : ndarray of shape (rivals,)
        The words that a stated attribute competes with.
    """

    thing: np.ndarray
    other: np.ndarray
    word: np.ndarray
    other_word: np.ndarray
    values: np.ndarray
    rivals: np.ndarray

    def where(self, chosen: np.ndarray) -> ClaimQuery:
        """Return some of the checks."""
        return ClaimQuery._make([*(part[chosen] for part in self[:-1]), self.rivals])


class ClaimPlan(NamedTuple):
    """The distinct checks of some captions, by test: as they were found, and as rows of a table."""

    table: MixtureTable
    checks: dict[str, list[Check]]
    asked: dict[str, ClaimQuery]
    logic: Logic


@dataclass(frozen=True, eq=False)
class Queries:
    """Captions, and the vector of every text that they need."""

    each: list[Query]
    known: dict[Text, np.ndarray]
    reference: Reference | None

    @classmethod
    def embed(
        cls, embeddings: Embeddings, reference: Reference | None, each: list[Query]
    ) -> Queries:
        """Encode each distinct text once. A reference is made if one is needed and none given."""
        checks = {check for query in each for check in checks_in(query.claims)}
        mixtures = [mixture for query in each for mixture in query.mixtures]
        mixtures += [_alone(Text(text)) for q in each for text in (q.whole.text, *q.sentences)]
        by_word = (query for query in each if query.mixtures[-1][0][0].is_centred)
        mixtures += [_thing(thing) for query in by_word for thing in query.things[-1]]
        mixtures += [mixture for check in checks for mixture in _check_mixtures(check)]
        mixtures += [mixture for test in {c.test for c in checks} for mixture in _rivals(test)]
        needed = sorted({text for mixture in mixtures for text, _ in mixture})
        vectors, is_centred = embeddings.texts([t.text for t in needed]), [t[1] for t in needed]
        if any(is_centred):
            reference = reference or Reference.encode(embeddings)
            vectors[is_centred] -= reference.centre
        return cls(each, dict(zip(needed, vectors, strict=True)), reference)

    def take(self, captions: Iterable[int]) -> Queries:
        """Return some of the captions."""
        return replace(self, each=[self.each[caption] for caption in captions])

    def vector(self, mixture: Mixture) -> np.ndarray:
        """Return the sum that a mixture stands for."""
        return np.sum([weight * self.known[text] for text, weight in mixture], axis=0)

    def locator(self, thing: Thing) -> np.ndarray:
        """Return the vector whose map shows where a thing is."""
        return self.vector(_thing(thing))

    @cached_property
    def wholes(self) -> tuple[np.ndarray, np.ndarray]:
        """The distinct vectors of the whole captions, and each caption's row."""
        return distinct_rows(np.stack([self.known[query.whole] for query in self.each]))

    @cached_property
    def sentences(self) -> MixtureTable:
        """For each caption, the mean of its sentences."""
        each = (query.sentences for query in self.each)
        return self._table([tuple((Text(text), 1 / len(own)) for text in own) for own in each])

    @cached_property
    def segments(self) -> SegmentPlan:
        """The segments as arrays."""
        mixtures, members = number(mixture for query in self.each for mixture in query.mixtures)
        starts = np.cumsum([0, *(len(query.mixtures) for query in self.each[:-1])])
        return SegmentPlan(self._table(mixtures), members, starts)

    @cached_property
    def claims(self) -> ClaimPlan:
        """The claims as arrays."""
        by_test, logic = Logic.of([query.claims for query in self.each])
        rows: dict[Mixture, int] = {(): 0}

        def row(mixtures: Iterable[Mixture]) -> list[int]:
            return [rows.setdefault(mixture, len(rows)) for mixture in mixtures]

        asked = {}
        for test, checks in by_test.items():
            thing, other, word, other_word = np.array([row(_check_mixtures(c)) for c in checks]).T
            rivals = np.array(row(_rivals(test)), dtype=np.intp)
            values = np.array([check.value for check in checks], dtype=np.float32)
            asked[test] = ClaimQuery(thing, other, word, other_word, values, rivals)
        return ClaimPlan(self._table(list(rows)), by_test, asked, logic)

    @cached_property
    def affirms(self) -> np.ndarray:
        """1 for each caption that makes a claim other than a denial, and else 0."""
        return np.array([any(not c.denied for c in query.claims) for query in self.each], float)

    @cached_property
    def constants(self) -> dict[str, np.ndarray]:
        """How these captions and their words match any image, once that is worked out."""
        return {}

    def _table(self, mixtures: list[Mixture]) -> MixtureTable:
        texts = list(dict.fromkeys(text for mixture in mixtures for text, _ in mixture))
        vectors, rows = distinct_rows(np.stack([self.known[text] for text in texts]))
        row = dict(zip(texts, rows.tolist(), strict=True))
        entries = [[(row[text], weight) for text, weight in mixture] for mixture in mixtures]
        return MixtureTable(_sparse(entries, len(vectors)), vectors)


def read_captions(
    texts: Sequence[Any], by_word: bool, with_claims: bool, by_sentence: bool = False
) -> list[Query]:
    """Segment the texts that are plain strings, and find their claims.

    With ``by_word``, a segment is the sum of its words. Otherwise it is encoded as a phrase.
    """

    # Hand-made segments have no scene graph, so their claims come from the caption too.
    def needs_parsing(text: Any) -> bool:
        return not isinstance(text, Segments) or (with_claims and text.graph is None)

    unparsed = [getattr(text, "text", text) for text in texts if needs_parsing(text)]
    parses = iter(transform_texts(Segmenter(), unparsed) if unparsed else ())
    each = []
    for text in texts:
        parsed = next(parses) if needs_parsing(text) else text
        segments = text if isinstance(text, Segments) else parsed
        whole, claims, sentences = Text(segments.text), [], []
        if with_claims:
            graph = parsed.graph or SceneGraph()
            whole = Text(affirmed(parsed.text, graph))
            claims = claims_in(graph, parsed.text, whole.text)
            sentences = affirmed_sentences(parsed.text, graph, claims) if by_sentence else []
        things = things_in(segments.graph, segments.parts)
        if by_word:
            mixtures = list(map(_word_mixture, segments, things))
        else:
            mixtures = [_alone(Text(segment)) for segment in segments]
        mixtures[-1] = _alone(whole._replace(is_centred=by_word))
        each.append(Query(segments, mixtures, things, whole, claims, sentences))
    return each


def shortlist_terms(queries: Queries, query: Query) -> np.ndarray:
    """Return rows that the whole vectors of the caption's best images are likely to be near.

    The first is the affirmed caption, drawn towards each object and away from each denied one.
    Each further row singles out one object or one alternative, which another may otherwise drown.
    """
    lead = queries.known[query.whole]
    wanted: list[Any] = []
    alternatives: list[Any] = []
    for claim in query.claims:
        if claim.checks[0].test != "presence":
            continue
        # "No red collar" leads away from what is red and a collar.
        things = [
            sum(queries.vector(_check_mixtures(check)[2 * bool(check.word)]) for check in option)
            / len(option) ** 0.5
            for option in (claim.checks, *claim.alternatives)
        ]
        lead = lead + (-1 if claim.denied else 1 / len(things)) * _OBJECT_WEIGHT * sum(things)
        if not claim.denied:
            (alternatives if claim.alternatives else wanted).extend(things)
    singled_out = alternatives + (wanted[:_MOST_SINGLED_OUT] if len(wanted) > 1 else [])
    return np.stack([lead, *(lead + _SINGLED_OUT_WEIGHT * thing for thing in singled_out)])


def distinct_rows(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct rows, and each row's position among them.

    A matrix product may round equal rows differently, which would break a tie.

    Examples
    --------
    >>> distinct_rows(np.array([[1, 2], [3, 4], [1, 2]]))[1]
    array([0, 1, 0])
    """
    seen: dict[bytes, int] = {}
    positions = np.array([seen.setdefault(row.tobytes(), len(seen)) for row in vectors])
    return vectors[np.unique(positions, return_index=True)[1]], positions


def _word_mixture(segment: str, things: list[Thing]) -> Mixture:
    """Return a segment as the sum of its names and attributes, or whole if it is hand-made."""
    words = [word for thing in things for word in _weighted(thing)]
    return _mean(words) if words else _word(segment)


def _check_mixtures(check: Check) -> tuple[Mixture, ...]:
    test = TESTS[check.test]

    def mixture(word: str) -> Mixture:
        if not word or not test.encodes:
            return ()
        if test.encodes == "word":
            return _word(test.sense.format(word))
        return _alone(Text(word, test.encodes == "caption"))

    return _thing(check.thing), _thing(check.other), mixture(check.word), mixture(check.other_word)


def _rivals(test: str) -> list[Mixture]:
    return [_word(TESTS[test].sense.format(word)) for word in TESTS[test].rivals]


def _thing(thing: Thing | None) -> Mixture:
    return _mean(_weighted(thing)) if thing and thing.name else ()


def _weighted(thing: Thing) -> list[tuple[str, float]]:
    senses = (TESTS[attribute_test(word)].sense.format(word) for word in thing.attributes)
    words = [(thing.name, 1.0), *((sense, _ATTRIBUTE_WEIGHT) for sense in senses)]
    return words + [(thing.owner, _OWNER_WEIGHT)] * bool(thing.owner)


def _mean(words: list[tuple[str, float]]) -> Mixture:
    """Weigh the words so that the sum is as long as one of them, if they are unrelated."""
    length = sum(weight**2 for _, weight in words) ** 0.5
    return tuple(sorted((Text(prompt(word), True), weight / length) for word, weight in words))


def _word(word: str) -> Mixture:
    return _alone(Text(prompt(word), True))


def _alone(text: Text) -> Mixture:
    return ((text, 1.0),)


def _sparse(rows: list[list[tuple[int, float]]], width: int) -> Any:
    entries = np.reshape([entry for row in rows for entry in sorted(row)], (-1, 2))
    starts = np.cumsum([0, *map(len, rows)])
    parts = (entries[:, 1].astype(np.float32), entries[:, 0].astype(np.intp), starts)
    return csr_array(parts, shape=(len(rows), width))
