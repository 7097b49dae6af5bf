"""Read a user's own scene graph, and find its words in the caption."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

from ..samples._api import normalise
from ._english import words as lexicon
from ._english.language import is_english
from ._graph import Link, Piece, SceneGraph, SceneObject
from ._offsets import restore_spans


def read_strings(values: Any, name: str) -> list[str]:
    """Return ``values`` as a list, raising unless each is a string with something in it."""
    return [_read_string(value, f"{name}[{i}]") for i, value in enumerate(_read_list(values, name))]


def read_graph(text: str, objects: Any, relations: Any) -> SceneGraph:
    """Check the arguments of ``Segments.from_graph`` and build their graph."""
    finder = _WordLocator(normalise(text))
    entries = objects.items() if isinstance(objects, Mapping) else objects
    items = [
        _read_object(entry, f"objects[{position}]", finder)
        for position, entry in enumerate(_read_list(entries, "objects"))
    ]
    links = [
        _read_relation(entry, f"relations[{position}]", items, finder)
        for position, entry in enumerate(_read_list(relations, "relations"))
    ]
    return restore_spans(SceneGraph(tuple(items), tuple(links)), text)


def split_predicate(predicate: str) -> tuple[str, str]:
    """Return the verb and the preposition of "sleeping on". Either may be empty."""
    words = predicate.split()
    starts = (*lexicon.PREPOSITIONS, *lexicon.BEFORE_PREPOSITION)
    cut = next((i for i, word in enumerate(words) if word.lower() in starts), len(words))
    return " ".join(words[:cut]), " ".join(words[cut:])


class _WordLocator:
    """Finds words in a normalised caption, preferring places that are not taken yet."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.taken: set[int] = set()

    def find(self, words: str, near: Piece | None = None, *, after: bool = False) -> Piece:
        pattern = rf"(?<!\w){re.escape(normalise(words))}(?!\w)"
        anchor = near.span[0] if near and near.span else 0
        span = min(
            (match.span() for match in re.finditer(pattern, self.text)),
            key=lambda span: (
                not self.taken.isdisjoint(range(*span)),
                after and span[0] < anchor,
                abs(span[1] - anchor),
            ),
            default=None,
        )
        if span:
            self.taken.update(range(*span))
        return Piece(words, span)


def _read_list(values: Any, name: str) -> list[Any]:
    if isinstance(values, (str, bytes, Mapping)) or not isinstance(values, Iterable):
        raise TypeError(f"{name} must be a list; got {values!r}. Put a single item in [ ].")
    return list(values)


def _read_string(value: Any, name: str) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{name} must be a str; got {value!r}.")
    if not normalise(value):
        raise ValueError(f"{name} is empty. Fill it in, or leave it out.")
    return str(value)


def _read_object(entry: Any, name: str, finder: _WordLocator) -> SceneObject:
    negated = False
    if isinstance(entry, str):
        entry = (entry, ())
    elif isinstance(entry, SceneObject):
        entry, negated = (entry.name, entry.attributes), entry.negated
    elif isinstance(entry, Mapping) and {"name"} <= set(entry) <= {"name", "attributes", "negated"}:
        entry, negated = (entry["name"], entry.get("attributes", ())), bool(entry.get("negated"))
    if not isinstance(entry, (tuple, list)) or len(entry) != 2:
        raise TypeError(
            f"{name} must be a name, a (name, attributes) pair, or a dict with 'name' and "
            f"optionally 'attributes' and 'negated'; got {entry!r}."
        )
    head = finder.find(_read_string(entry[0], f"The name of {name}"))
    pieces = [finder.find(word, head) for word in read_strings(entry[1], f"{name}.attributes")]
    count = next((p for p in pieces if lexicon.quantity(p.text.lower()) is not None), None)
    return SceneObject(
        head=head,
        modifiers=tuple(piece for piece in pieces if piece is not count),
        count=count,
        quantity=lexicon.quantity(count.text.lower()) if count else None,
        negated=negated,
    )


def _read_relation(entry: Any, name: str, items: list[SceneObject], finder: _WordLocator) -> Link:
    if not isinstance(entry, (tuple, list)) or len(entry) != 3:
        raise TypeError(
            f"{name} must be (subject, predicate, object), with None for no object; got {entry!r}."
        )
    predicate = _read_string(entry[1], f"The predicate of {name}")
    subject = _position(entry[0], name, items)
    target = None if entry[2] is None else _position(entry[2], name, items)
    verb, preposition = (
        (finder.find(part, items[subject].head, after=True),) if part else ()
        for part in split_predicate(predicate)
    )
    denials = set(filter(lexicon.DENIAL.fullmatch, predicate.lower().split()))
    # In Portuguese, "no" is a preposition.
    negated = bool(denials) and (denials != {"no"} or is_english(finder.text))
    mutual = lexicon.is_mutual(*split_predicate(predicate.lower()))
    return Link(subject, verb, preposition, target, negated, mutual=mutual)


def _position(end: Any, name: str, items: list[SceneObject]) -> int:
    names = [item.name for item in items]
    if isinstance(end, Integral) and 0 <= int(end) < len(items):
        return int(end)
    if isinstance(end, str) and names.count(end) == 1:
        return names.index(end)
    raise ValueError(
        f"{name} refers to {end!r}, which is not exactly one of the objects {names}. "
        "Give a name that occurs once, or a position in objects."
    )
