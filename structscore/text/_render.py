"""From a scene graph to the segments of one granularity."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from ..samples._api import normalise
from ._english.words import ARTICLES, COPULAS, PORTIONS
from ._graph import Link, Piece, SceneGraph, SceneObject, join

GRANULARITIES = ("coarse", "mid", "fine", "none")


class Part(NamedTuple):
    """One segment, and where it came from.

    Attributes
    ----------
    kind : {"object", "relation", "whole", "given"}
        "given" is a hand-made segment, of which nothing more is known.
    source : int or None
        A position in the graph's ``objects`` or ``links``, according to ``kind``.
    pieces : tuple of Piece
        Its words, in order.
    """

    kind: Literal["object", "relation", "whole", "given"]
    source: int | None
    pieces: tuple[Piece, ...]

    @property
    def text(self) -> str:
        """The segment as a string."""
        return self.pieces[0].text if len(self.pieces) == 1 else join(self.pieces)


def whole(text: str) -> Part:
    """Return the segment that is the full caption."""
    return Part("whole", None, (Piece(str(text), (0, len(text))),))


def render(text: str, graph: SceneGraph, granularity: str) -> tuple[Part, ...]:
    """Return the distinct segments of ``graph``, ending with the full caption.

    The caption takes the place of a segment that differs from it only in articles, forms of
    "be" and punctuation.
    """
    parts: dict[tuple[str, ...], Part] = {}
    if granularity != "none":
        for part in (*_object_parts(graph, granularity), *_relation_parts(graph)):
            parts.setdefault(_content_words(part.text), part)
        parts.pop(_content_words(text), None)
    return (*parts.values(), whole(text))


def _content_words(text: str) -> tuple[str, ...]:
    words = re.findall(r"[^\s.,;:!?\"]+", normalise(text))
    return tuple(word for word in words if word not in ARTICLES and word not in COPULAS)


def _object_parts(graph: SceneGraph, granularity: str) -> Iterator[Part]:
    for index, item in enumerate(graph.objects):
        if item.negated or item.stance == "mentioned":
            continue
        if granularity == "fine":
            yield Part("object", index, (item.head,))
        if granularity != "coarse":
            portions = [word for word in item.modifiers if _of(item, word)]
            for attribute in reversed(item.attribute_pieces):
                # A count is of the portions, if there are any: "two slices of bread".
                words = [attribute, *(portions if attribute is item.count else ())]
                yield Part("object", index, _with_name(item, _with_of(item, words)))
        yield Part("object", index, in_full(item))


def _relation_parts(graph: SceneGraph) -> Iterator[Part]:
    listed: dict[tuple[object, ...], tuple[Piece, ...]] = {}
    actors: dict[tuple[Piece, ...], set[int]] = {}
    for link in graph.links:
        actors.setdefault(link.verb, set()).add(link.subject)
    for index, link in enumerate(graph.links):
        # An encoder finds the hat in "man without hat", so a denial is no segment.
        ends: list[Link | SceneObject] = [link]
        ends += [graph.objects[end] for end in (link.subject, link.object) if end is not None]
        if any(each.negated or each.stance == "mentioned" for each in ends):
            continue
        subject = in_full(graph.objects[link.subject])
        # "cat sleeping (on rug)" stands alone, and "bowl filled (with soup)" needs its object.
        if link.preposition and join(link.verb).endswith("ing") and len(actors[link.verb]) == 1:
            yield Part("relation", index, subject + link.verb)
        target = () if link.object is None else in_full(graph.objects[link.object])
        pieces = subject + link.verb + link.preposition + target
        yield Part("relation", index, pieces)

        key = (link.subject, link.verb, link.preposition)
        joiner = (link.joiner,) if link.joiner else ()
        listed[key] = listed[key] + joiner + target if key in listed else pieces
        if link.joiner and listed[key] != pieces:
            yield Part("relation", index, listed[key])


def in_full(item: SceneObject) -> tuple[Piece, ...]:
    """Return an object's name with its count and all its attributes, in the order of a segment."""
    # "the slice of pizza is hot" is "hot slice of pizza".
    late = any(_of(item, word) for word in item.modifiers)
    modifiers = sorted(item.modifiers, key=lambda word: late and _start(word) < _start(item.head))
    words = _with_of(item, modifiers)
    for joiner in item.joiners:
        following = [i for i, word in enumerate(words) if _start(word) > _start(joiner)]
        if joiner.text != "of" and following and following[0] > 0:
            words.insert(following[0], joiner)
    return _with_name(item, [item.count, *words] if item.count else words)


def _with_of(item: SceneObject, attributes: list[Piece]) -> list[Piece]:
    return [piece for word in attributes for piece in (word, *_of(item, word))]


def _of(item: SceneObject, attribute: Piece) -> list[Piece]:
    """Return the "of" that follows a portion such as "slice"."""
    return [
        joiner
        for joiner in item.joiners
        if joiner.text == "of" and attribute.text in PORTIONS and _start(joiner) > _start(attribute)
    ][:1]


def _with_name(item: SceneObject, attributes: list[Piece]) -> tuple[Piece, ...]:
    pieces = [*attributes, item.head]
    return tuple(pieces if item.name_last else sorted(pieces, key=_start))


def _start(piece: Piece) -> int:
    return piece.span[0] if piece.span else 0
