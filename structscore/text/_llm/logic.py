"""Give a model's scene graph the logical form that the English rules find in the same caption.

The model says what belongs to what. Number, denial, names, stance and choices are read from the
caption's words, so that a caption makes the same claims with either parser.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from .._graph import Link, Piece, SceneGraph, SceneObject


def with_logic(graph: SceneGraph, ruled: SceneGraph) -> SceneGraph:
    """Return the model's ``graph`` with the logical form of ``ruled``."""
    objects = tuple(_object(item, ruled) for item in graph.objects)
    return replace(ruled, objects=objects, links=tuple(_link(link, ruled) for link in graph.links))


def _object(item: SceneObject, ruled: SceneGraph) -> SceneObject:
    twins = [each for each in ruled.objects if _overlap([each.head], [item.head])]
    if not twins and _overlap([item.head], ruled.asides):
        return replace(item, stance="mentioned")
    twins += [each for each in ruled.objects if each.name == item.name]
    twin = twins[0] if twins else item
    counted = twin if twin.count else item
    unsaid = [*twin.denied, *ruled.asides, *filter(None, [twin.count])]
    # A model may take the "no" of "a no parking sign" for a denial.
    is_denied = item.negated and not _overlap([item.head, *item.modifiers], ruled.writing)
    return replace(
        twin,
        head=twin.head if _overlap([item.head], ruled.asides) else item.head,
        modifiers=tuple(piece for piece in item.modifiers if not _overlap([piece], unsaid)),
        joiners=item.joiners,
        name_last=item.name_last,
        count=counted.count,
        quantity=counted.quantity,
        negated=twin.negated or is_denied,
    )


def _link(link: Link, ruled: SceneGraph) -> Link:
    said = link.verb + link.preposition
    twin = next(
        (each for each in ruled.links if _overlap(each.verb + each.preposition, said)), link
    )
    stance = "guessed" if twin is link and _overlap(said, ruled.asides) else twin.stance
    return replace(link, negated=link.negated or twin.negated, stance=stance)


def _overlap(first: Iterable[Piece], second: Iterable[Piece]) -> bool:
    spans = [piece.span for piece in second if piece.span]
    return any(
        p.span and p.span[0] < end and start < p.span[1] for p in first for start, end in spans
    )
