"""Make one scene graph of a caption's sentences, with one object for each thing."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from .._graph import Link, Piece, SceneGraph, SceneObject
from . import vocabulary
from . import words as lexicon
from .linking import LinkedSentence
from .phrases import Phrase
from .roles import Role

# How far back a mention looks for its thing, and how many attributes a thing gathers.
_MAX_CANDIDATES = 8
_MAX_ATTRIBUTES = 16


def merge(readings: Iterable[LinkedSentence]) -> SceneGraph:
    """Return the graph of all that the sentences say of things that can be seen."""
    scene = _GraphBuilder()
    for reading in readings:
        scene.add(reading)
    return SceneGraph(tuple(scene.objects), tuple(scene.links.values()))


class _GraphBuilder:
    def __init__(self) -> None:
        self.objects: list[SceneObject] = []
        self.links: dict[tuple[object, ...], Link] = {}
        self.named: dict[str, list[int]] = defaultdict(list)
        self.sides: dict[int, str] = {}
        """Where in the picture an object is said to be."""
        self.topics: list[int] = []
        """What a pronoun may stand for, with the likeliest last."""

    def add(self, reading: LinkedSentence) -> None:
        sides = {
            link.subject: link.preposition[-1].text
            for link in reading.links
            if link.object is None
            and link.preposition
            and link.predicate.endswith(lexicon.POSITIONS)
        }
        places: list[int | None] = []
        for position, mention in enumerate(reading.mentions):
            place = self.place(mention, places, sides.get(position))
            places.append(place)
            if place is not None and position in sides:
                self.sides[place] = sides[position]
        for link in reading.links:
            self.add_link(link, places, reading.mentions)
        self.topics = self.recent(places)[::-1]

    def recent(self, places: list[int | None]) -> list[int]:
        found = [i for i in places if i is not None and not self.objects[i].negated]
        return [*dict.fromkeys(found + self.topics[::-1])][:_MAX_CANDIDATES]

    def place(self, mention: Phrase, places: list[int | None], side: str | None) -> int | None:
        """Return the position of the object that a mention stands for, adding it if it is new."""
        item = mention.item
        if mention.role is Role.PRONOUN:
            fitting = (i for i in self.recent(places) if _fits(mention.text, self.objects[i]))
            index = next(fitting, None)
            if mention.text == "it":  # "It is sunny" is about no thing.
                looks = (piece for piece in item.modifiers if lexicon.class_of(piece.text))
                item = replace(item, modifiers=tuple(looks))
        elif not mention.seen or (item.negated and mention.is_another):
            return None
        else:
            index = self.earlier(mention, places, side)
            if index is None:
                self.named[vocabulary.singular(mention.last)].append(len(self.objects))
                self.objects.append(item)
                return len(self.objects) - 1
        if index is not None and not item.negated and item.stance == self.objects[index].stance:
            self.objects[index] = _combined(self.objects[index], item)
        return index

    def earlier(self, mention: Phrase, places: list[int | None], side: str | None) -> int | None:
        """Return the object that has been named before, if this mention can be of the same."""
        if mention.is_another:
            return None
        item, definite = mention.item, mention.determiner in lexicon.DEFINITE
        for index in reversed(self.named[vocabulary.singular(mention.last)][-_MAX_CANDIDATES:]):
            known = self.objects[index]
            is_same_form = (known.stance, known.choice) == (item.stance, item.choice)
            if not is_same_form and not (definite and known.stance == "asserted"):
                continue
            if known.negated != item.negated and not (definite and item.negated):
                continue
            # In one sentence, "a cat and a cat" are two. A bare tag that is repeated is one.
            repeated = mention.is_tag and item.attributes == known.attributes
            if index in places and not repeated:
                first = places.index(index)
                if not definite or (first == len(places) - 1 and item.modifiers):
                    continue
            if side and self.sides.get(index, side).split()[-1] != side.split()[-1]:
                continue
            if _agree(known, item):
                return index
        return None

    def add_link(self, link: Link, places: list[int | None], mentions: list[Phrase]) -> None:
        subject = places[link.subject]
        target = None if link.object is None else places[link.object]
        if subject is None or subject == target:
            return
        if link.object is not None and target is None:
            # "doing a trick" and "taking a photo" are actions, with nothing to look for.
            deed, verb = mentions[link.object], link.verb[-1].text if link.verb else ""
            acts = verb and not link.preposition and lexicon.is_animate(self.objects[subject].name)
            idle = verb.startswith(lexicon.EVOKING) or verb in lexicon.POSSESSION
            if not acts or idle or deed.role is not Role.NOUN:
                return
            link = replace(link, verb=(*link.verb, deed.item.head), joiner=None, mutual=False)
        elif link.object is None and link.predicate.startswith(lexicon.EVOKING):
            return
        key = (subject, link.predicate, target, link.negated)
        self.links.setdefault(key, replace(link, subject=subject, object=target))


def _fits(pronoun: str, item: SceneObject) -> bool:
    if pronoun in ("they", "them"):
        return bool(item.plural)
    return not item.plural and (pronoun == "it" or lexicon.is_animate(item.name))


def _agree(known: SceneObject, item: SceneObject) -> bool:
    """Whether two mentions of one noun differ in no number, kind, colour, size or material."""
    if known.name.split()[-1] != item.name.split()[-1]:
        return False
    if not (known.name.endswith(item.name) or item.name.endswith(known.name)):
        return False
    if known.quantity and item.quantity and known.quantity != item.quantity:
        return False
    first, second = _by_class(known), _by_class(item)
    return all(first[name] & second[name] for name in first.keys() & second.keys())


def _by_class(item: SceneObject) -> dict[str, set[str]]:
    classes = defaultdict(set)
    for piece in item.modifiers:
        if name := lexicon.class_of(piece.text):
            classes[name].add(piece.text.split()[-1])
    return classes


def _combined(known: SceneObject, item: SceneObject) -> SceneObject:
    modifiers = _union(known.modifiers, item.modifiers)
    counted = item if item.quantity and not known.quantity else known
    if (modifiers, item.denied, counted) == (known.modifiers, (), known):
        return known
    return replace(
        known,
        modifiers=modifiers,
        denied=_union(known.denied, item.denied),
        count=counted.count,
        quantity=counted.quantity,
        joiners=known.joiners + (item.joiners if set(item.modifiers) <= set(modifiers) else ()),
    )


def _union(first: tuple[Piece, ...], second: tuple[Piece, ...]) -> tuple[Piece, ...]:
    known = {piece.text for piece in first}
    new = tuple(piece for piece in second if piece.text not in known)
    return first + new if len(first) < _MAX_ATTRIBUTES else first
