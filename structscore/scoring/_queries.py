"""Captions as arrays: their segments and their claims, as mixtures of one table of vectors."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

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
    attribute_test,
    things_in,
)
from ._evidence import TESTS, Asked, claims_in
from ._kernel import distinct_rows
from ._scales import Reference, Scales, prompt

T = TypeVar("T", bound=Hashable)

GROUPS = (*TESTS, "absence", "exchange")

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


Probe = tuple[tuple[Text, float], ...]
"""A weighted sum of vectors."""


class Query(NamedTuple):
    """One caption.

    Attributes
    ----------
    segments : Segments
    probes : list of Probe
        One for each segment.
    things : list of list of Thing
        What each segment names.
    whole : Text
        The caption, less what it denies if its claims are checked.
    claims : list of Claim
    graph : SceneGraph or None
        The one that the claims are from.
    """

    segments: Segments
    probes: list[Probe]
    things: list[list[Thing]]
    whole: Text
    claims: list[Claim]
    graph: SceneGraph | None = None


class ProbeTable(NamedTuple):
    """Distinct probes, as ``mix @ vectors``."""

    mix: Any
    vectors: np.ndarray

    def maps(self, regions: Any) -> np.ndarray:
        """Return the similarities, of shape (probes, regions)."""
        return self.mix @ np.ascontiguousarray((regions @ self.vectors.T).T)


class SegmentPlan(NamedTuple):
    """The rows of all segments, one caption after another, and where each caption begins."""

    table: ProbeTable
    members: np.ndarray
    starts: np.ndarray


class ClaimPlan(NamedTuple):
    """The distinct checks and claims of some captions.

    Attributes
    ----------
    table : ProbeTable
    checks : list of Check
    asked : dict
        The same checks in the same order, as arrays for each test.
    parts : sparse array of shape (distinct claims, checks)
    denied : ndarray of bool, shape (distinct claims,)
    groups : list of str
        Whose doubt each distinct claim takes: one of ``GROUPS``.
    members, owners : ndarray of shape (claims,)
        For each claim of each caption in turn, its distinct claim and its caption.
    """

    table: ProbeTable
    checks: list[Check]
    asked: dict[str, Asked]
    parts: Any
    denied: np.ndarray
    groups: list[str]
    members: np.ndarray
    owners: np.ndarray


@dataclass(frozen=True, eq=False)
class Queries:
    """Captions, and the vector of every text that they need."""

    each: list[Query]
    known: dict[Text, np.ndarray]
    reference: Reference | None

    @classmethod
    def embed(
        cls,
        embeddings: Embeddings,
        scales: Scales,
        texts: Sequence[Any],
        by_word: bool,
        claims: bool,
    ) -> Queries:
        """Segment the texts that are plain strings, and encode each distinct text once.

        With ``by_word``, a segment is the sum of its words. Otherwise it is encoded as a phrase.
        """

        # Hand-made segments have no scene graph, so their claims come from the caption too.
        def needs_parsing(text: Any) -> bool:
            return not isinstance(text, Segments) or (claims and text.graph is None)

        unparsed = [getattr(text, "text", text) for text in texts if needs_parsing(text)]
        parses = iter(transform_texts(Segmenter(), unparsed) if unparsed else ())
        each = []
        for text in texts:
            parsed = next(parses) if needs_parsing(text) else text
            segments = text if isinstance(text, Segments) else parsed
            graph = parsed.graph if claims else None
            whole = Text(affirmed(parsed.text, graph) if graph else segments.text)
            things = things_in(segments.graph, segments.parts)
            if by_word:
                probes = list(map(_word_probe, segments, things))
            else:
                probes = [_alone(Text(segment)) for segment in segments]
            probes[-1] = _alone(whole._replace(is_centred=by_word))
            found = claims_in(graph, parsed.text) if graph else []
            each.append(Query(segments, probes, things, whole, found, graph))
        return cls.encode(embeddings, scales, each)

    @classmethod
    def encode(cls, embeddings: Embeddings, scales: Scales, each: list[Query]) -> Queries:
        """Encode every text that these captions need."""
        checks = {check for query in each for claim in query.claims for check in claim.checks}
        probes = [probe for query in each for probe in (*query.probes, _alone(query.whole))]
        by_word = (query for query in each if query.probes and query.probes[-1][0][0].is_centred)
        probes += [_thing(thing) for query in by_word for thing in query.things[-1]]
        probes += [probe for check in checks for probe in _check_probes(check)]
        probes += [probe for test in {c.test for c in checks} for probe in _rivals(test)]
        needed = sorted({text for probe in probes for text, _ in probe})
        vectors, is_centred = embeddings.texts([t.text for t in needed]), [t[1] for t in needed]
        reference = scales.reference(embeddings) if checks or any(is_centred) else None
        if reference:
            vectors[is_centred] -= reference.centre
        return cls(each, dict(zip(needed, vectors, strict=True)), reference)

    def take(self, captions: Iterable[int]) -> Queries:
        """Return some of the captions."""
        return replace(self, each=[self.each[caption] for caption in captions])

    def vector(self, probe: Probe) -> np.ndarray:
        """Return the sum that a probe stands for."""
        return np.sum([weight * self.known[text] for text, weight in probe], axis=0)

    def locator(self, thing: Thing) -> np.ndarray:
        """Return the vector whose map shows where a thing is."""
        return self.vector(_thing(thing))

    @cached_property
    def wholes(self) -> tuple[np.ndarray, np.ndarray]:
        """The distinct vectors of the whole captions, and each caption's row."""
        return distinct_rows(np.stack([self.known[query.whole] for query in self.each]))

    @cached_property
    def segments(self) -> SegmentPlan:
        """The segments as arrays."""
        probes, members = _number(probe for query in self.each for probe in query.probes)
        starts = np.cumsum([0, *(len(query.probes) for query in self.each[:-1])])
        return SegmentPlan(self._table(probes), members, starts)

    @cached_property
    def claims(self) -> ClaimPlan | None:
        """The claims as arrays, if there are any."""
        claims = [claim for query in self.each for claim in query.claims]
        if not claims:
            return None
        distinct, members = _number((claim.checks, claim.denied) for claim in claims)
        by_test: dict[str, list[Check]] = {}
        for check in dict.fromkeys(check for checks, _ in distinct for check in checks):
            by_test.setdefault(check.test, []).append(check)
        rows: dict[Probe, int] = {(): 0}

        def number(probes: Iterable[Probe]) -> list[int]:
            return [rows.setdefault(probe, len(rows)) for probe in probes]

        asked = {}
        for test, checks in by_test.items():
            thing, other, word, other_word = np.array([number(_check_probes(c)) for c in checks]).T
            rivals = np.array(number(_rivals(test)), dtype=np.intp)
            values = np.array([check.value for check in checks], dtype=np.float32)
            asked[test] = Asked(thing, other, word, other_word, values, rivals)
        places = {c: i for i, c in enumerate(c for checks in by_test.values() for c in checks)}
        return ClaimPlan(
            self._table(list(rows)),
            list(places),
            asked,
            _sparse([[(places[c], 1.0) for c in checks] for checks, _ in distinct], len(places)),
            np.array([denied for _, denied in distinct]),
            [group_of(checks[0], denied) for checks, denied in distinct],
            members,
            np.repeat(np.arange(len(self.each)), [len(query.claims) for query in self.each]),
        )

    def _table(self, probes: list[Probe]) -> ProbeTable:
        texts = list(dict.fromkeys(text for probe in probes for text, _ in probe))
        vectors, rows = distinct_rows(np.stack([self.known[text] for text in texts]))
        row = dict(zip(texts, rows.tolist(), strict=True))
        entries = [[(row[text], weight) for text, weight in probe] for probe in probes]
        return ProbeTable(_sparse(entries, len(vectors)), vectors)


def find_leads(queries: Queries, query: Query) -> np.ndarray:
    """Return rows that the whole vectors of the caption's best images are likely to be near.

    The first is the affirmed caption, drawn towards each object and away from each denied one.
    Each further row singles out one object, which a larger one may otherwise drown.
    """
    lead, wanted = queries.known[query.whole], []
    for claim in query.claims:
        if len(claim.checks) == 1 and claim.checks[0].test == "presence":
            thing = queries.locator(claim.checks[0].thing)
            lead = lead + _OBJECT_WEIGHT * (-thing if claim.denied else thing)
            wanted += [] if claim.denied else [thing]
    singled_out = wanted[:_MOST_SINGLED_OUT] if len(wanted) > 1 else []
    return np.stack([lead, *(lead + _SINGLED_OUT_WEIGHT * thing for thing in singled_out)])


def group_of(check: Check, denied: bool) -> str:
    """Name the entry of the scales that weighs a claim, from its first check."""
    if denied and check.test in ("presence", "trace"):
        return "absence"
    return "exchange" if check.other and check.test in ("colour", "material") else check.test


def _word_probe(segment: str, things: list[Thing]) -> Probe:
    """Return a segment as the sum of its names and attributes, or whole if it is hand-made."""
    words = [word for thing in things for word in _weighted(thing)]
    return _mean(words) if words else _word(segment)


def _check_probes(check: Check) -> tuple[Probe, ...]:
    words = (check.word, check.other_word)
    if TESTS[check.test].reads_phrases:
        said = [_alone(Text(phrase)) for phrase in words]
    else:
        said = [_word(_sense(word, check.test)) if word else () for word in words]
    return _thing(check.thing), _thing(check.other), *said


def _rivals(test: str) -> list[Probe]:
    return [_word(_sense(word, test)) for word in TESTS[test].rivals]


def _sense(word: str, test: str) -> str:
    return TESTS[test].sense.format(word)


def _thing(thing: Thing | None) -> Probe:
    return _mean(_weighted(thing)) if thing else ()


def _weighted(thing: Thing) -> list[tuple[str, float]]:
    words = [
        (thing.name, 1.0),
        *((_sense(w, attribute_test(w)), _ATTRIBUTE_WEIGHT) for w in thing.attributes),
    ]
    return words + [(thing.owner, _OWNER_WEIGHT)] * bool(thing.owner)


def _mean(words: list[tuple[str, float]]) -> Probe:
    """Weigh the words so that the sum is as long as one of them, if they are unrelated."""
    length = sum(weight**2 for _, weight in words) ** 0.5
    return tuple(sorted((Text(prompt(word), True), weight / length) for word, weight in words))


def _word(word: str) -> Probe:
    return _alone(Text(prompt(word), True))


def _alone(text: Text) -> Probe:
    return ((text, 1.0),)


def _number(items: Iterable[T]) -> tuple[list[T], np.ndarray]:
    numbers: dict[T, int] = {}
    positions = np.array([numbers.setdefault(item, len(numbers)) for item in items], dtype=np.intp)
    return list(numbers), positions


def _sparse(rows: list[list[tuple[int, float]]], width: int) -> Any:
    entries = np.reshape([entry for row in rows for entry in sorted(row)], (-1, 2))
    starts = np.cumsum([0, *map(len, rows)])
    parts = (entries[:, 1].astype(np.float32), entries[:, 0].astype(np.intp), starts)
    return csr_array(parts, shape=(len(rows), width))
