"""The things that a scene graph names, each with its visible attributes and its owner."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from ._claims import Thing
from ._english import words
from ._english.vocabulary import singular
from ._graph import Link, Piece, SceneGraph, SceneObject, Span
from ._render import Part

# How far along the caption an object looks for another to be compared with.
_NEIGHBOURS = 6
_BOUND = re.compile(
    r"\b(?:least|than|about|approximately|nearly|almost|roughly|(most|up to|(?:one|1) (?:or|to))"
    rf"|(?:\d+|{'|'.join(words.NUMBERS)}) (?:or|to))\s+$",
    re.IGNORECASE,
)


class DescribedObjects:
    """The objects of a scene graph with their visible attributes and owners, referenced by index.

    Attributes
    ----------
    objects : tuple of SceneObject
    options : list of list of Piece
        For each object, the attributes that "or" joins, of which any one is claimed.
    attributes : list of list of Piece
        For each object, its other attributes that a picture could show.
    owners : dict
        From an object to the one that has or wears it.
    comparatives : dict
        From the link of "a bigger cup than a bowl" to "bigger", which is no attribute of the cup.
    """

    def __init__(self, graph: SceneGraph) -> None:
        self.objects = graph.objects
        self.options = list(map(_options, self.objects))
        self.attributes = [
            visible(piece for piece in item.modifiers if piece not in options)
            for item, options in zip(self.objects, self.options, strict=True)
        ]
        self.owners: dict[int, int] = {}
        self.comparatives: dict[Link, Piece] = {}
        for link in graph.links:
            own = self.attributes[link.subject]
            if link.predicate.endswith("than") and own and own[-1].text in words.SIZES:
                self.comparatives[link] = own.pop()
            if link.object is not None and not link.negated and link.stance == "asserted":
                if link.predicate == "of":
                    self.owners.setdefault(link.subject, link.object)
                elif words.OWNING.issuperset(link.predicate.split()):
                    self.owners.setdefault(link.object, link.subject)

    def with_owner(self, index: int) -> Thing:
        """Return an object's name and its owner's, which tells it from others of that name."""
        owner = self.objects[self.owners[index]].name if index in self.owners else ""
        return Thing(self.objects[index].name, (), owner)

    def with_attributes(self, index: int) -> Thing:
        """Return an object's name and its visible attributes."""
        return Thing(self.objects[index].name, tuple(p.text for p in self.attributes[index]))

    def neighbours(self, index: int) -> Iterator[int]:
        """Yield the nearby objects that can be told from this one, and are no part of it."""
        near = range(max(0, index - _NEIGHBOURS), min(len(self.objects), index + _NEIGHBOURS + 1))
        for other in sorted(near, key=lambda other: abs(other - index)):
            is_part = self.owners.get(index) == other or self.owners.get(other) == index
            is_twin = self.with_owner(other) == self.with_owner(index)
            if self.objects[other].is_present and not (is_part or is_twin):
                yield other


def things_in(graph: SceneGraph | None, parts: Iterable[Part]) -> list[list[Thing]]:
    """Return, for each segment, the objects that it says are there, as it describes them."""
    described = DescribedObjects(graph or SceneGraph())
    index_of = {
        item.head: index
        for index, item in enumerate(described.objects)
        if not item.negated and item.stance != "mentioned"
    }

    def named(part: Part) -> list[Thing]:
        if part.kind == "whole":
            return list(map(described.with_attributes, index_of.values()))
        said = visible(part.pieces)
        return [
            Thing(
                head.text, tuple(p.text for p in described.attributes[index_of[head]] if p in said)
            )
            for head in part.pieces
            if head in index_of
        ]

    return list(map(named, parts))


def unclaimed_phrases(text: str, graph: SceneGraph) -> list[Span]:
    """Return the places of the distinct asserted noun phrases of which no object is claimed.

    Frames such as "the background", names, and what is denied or hedged are not among them.

    Examples
    --------
    >>> from structscore import Segmenter
    >>> [segments] = Segmenter().transform([text := "A player scores a goal."])
    >>> [text[start:end] for start, end in unclaimed_phrases(text, segments.graph)]
    ['a goal']
    """
    claimed = {singular(last_word(item.name)) for item in graph.objects if item.is_present}
    distinct: dict[str, Span] = {}
    for piece in graph.unclaimed:
        if piece.span and singular(last_word(piece.text)) not in claimed:
            distinct.setdefault(text[slice(*piece.span)].lower(), piece.span)
    return list(distinct.values())


def attribute_type(attribute: str) -> str:
    """Name the type of check for an attribute: "colour", "material" or "quality"."""
    last = last_word(attribute)
    return (
        "colour" if last in words.COLOURS else "material" if last in words.MATERIALS else "quality"
    )


def with_exact_counts(graph: SceneGraph, text: str) -> SceneGraph:
    """Read "zero dogs" as a denial, and "at least two dogs" as no exact count."""

    def settle(item: SceneObject) -> SceneObject:
        if item.count and item.count.text in ("zero", "0"):
            return replace(item, negated=True)
        start = item.count.span[0] if item.count and item.count.span else 0
        if bound := _BOUND.search(text[:start][-20:]):
            return replace(item, quantity=None, plural=None if bound[1] else item.plural)
        return item

    return replace(graph, objects=tuple(map(settle, graph.objects)))


def visible(attributes: Iterable[Piece]) -> list[Piece]:
    """Return those that a picture could show, with "in white" as "white"."""
    return [
        piece._replace(text=piece.text.removeprefix("in "))
        for piece in attributes
        if words.is_visible_attribute(piece.text)
        and last_word(piece.text) not in words.PORTIONS | words.STATES
    ]


def _options(item: SceneObject) -> list[Piece]:
    """Return the attributes that "or" joins, with those of their class that are listed before."""
    place = next((p.span for p in item.joiners if p.text == "or" and p.span), None)
    if place is None:
        return []
    before = [piece for piece in item.modifiers if piece.span and piece.span < place]
    options = before[-1:] + [p for p in item.modifiers if p.span and p.span > place][:1]
    kind = before and words.class_of(before[-1].text)
    return [piece for piece in before[:-1] if kind and words.class_of(piece.text) == kind] + options


def last_word(text: str) -> str:
    """Return the last word in lower case, which in "sky-blue" is "blue"."""
    return text.lower().replace("-", " ").rstrip().rpartition(" ")[2]
