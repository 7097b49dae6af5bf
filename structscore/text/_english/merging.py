"""Make one scene graph of a caption's sentences, with one object for each thing."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from .._graph import Link, Piece, SceneGraph, SceneObject, join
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
    """Gathers the objects and links. A mention's *place* is its object's position."""

    def __init__(self) -> None:
        self.objects: list[SceneObject] = []
        self.links: dict[tuple[object, ...], Link] = {}
        self.named: dict[str, list[int]] = defaultdict(list)
        self.sides: dict[int, str] = {}
        """Where in the picture an object is said to be."""
        self.topics: list[int] = []
        """What a pronoun may stand for, with the likeliest last."""

    def add(self, reading: LinkedSentence) -> None:
        """Add the mentions and the links of one sentence."""
        sides = {
            link.subject: " ".join(lexicon.places_in(link.predicate))
            for link in reading.links
            if link.object is None and lexicon.POSITION.search(join(link.preposition))
        }
        placing = [link for link in reading.links if lexicon.places_in(join(link.preposition))]
        places: list[int | None] = []
        for position, mention in enumerate(reading.mentions):
            place = self.place(mention, places, sides.get(position))
            subjects = {link.subject for link in placing if link.object == position}
            if mention.role is Role.PRONOUN and subjects:  # "behind it" must leave no choice.
                own = {places[i] for i in subjects if i < position}
                near = ([i for i in some if i not in own] for some in (places, self.topics))
                found = next(filter(None, (self.fitting(mention, some) for some in near)), [])
                place = found[0] if len(set(found)) == 1 else None
            places.append(place)
            if place is not None and position in sides:
                self.sides[place] = sides[position]
        for link in reading.links:
            self.add_link(link, places, reading.mentions)
        self.topics = self.recent(places)[::-1]

    def recent(self, places: list[int | None]) -> list[int]:
        """Return what a pronoun may stand for: this sentence's objects, then earlier ones."""
        found = [i for i in places if i is not None and not self.objects[i].negated]
        return [*dict.fromkeys(found + self.topics[::-1])][:_MAX_CANDIDATES]

    def fitting(self, pronoun: Phrase, places: Iterable[int | None]) -> list[int]:
        """Return the objects that agree with a pronoun."""
        return [i for i in places if i is not None and _fits(pronoun.text, self.objects[i])]

    def place(self, mention: Phrase, places: list[int | None], side: str | None) -> int | None:
        """Return the position of the object that a mention stands for, adding it if it is new."""
        item = mention.item
        if mention.role is Role.PRONOUN:
            index = next(iter(self.fitting(mention, self.recent(places))), None)
            if mention.text == "it":  # "It is sunny" is about no thing.
                looks = (piece for piece in item.modifiers if lexicon.class_of(piece.text))
                item = replace(item, modifiers=tuple(looks))
        elif not mention.is_visible or (item.negated and mention.is_another):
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
            stance_fits = is_same_form or (definite and known.stance == "asserted")
            denial_fits = known.negated == item.negated or (definite and item.negated)
            side_fits = side is None or self.sides.get(index, side) == side
            # In one sentence, "a cat and a cat" are two. A bare tag that is repeated is one.
            is_repeated = mention.is_tag and item.attributes == known.attributes
            is_described_anew = index not in places[:-1] and item.modifiers
            if index in places and not is_repeated and (not definite or is_described_anew):
                continue
            if stance_fits and denial_fits and side_fits and _agree(known, item):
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
    shorter, longer = sorted((known.name.split(), item.name.split()), key=len)
    is_same_name = longer[-len(shorter) :] == shorter
    first, second = _by_class(known), _by_class(item)
    return is_same_name and all(first[name] & second[name] for name in first.keys() & second.keys())


def _by_class(item: SceneObject) -> dict[str, set[str]]:
    classes = defaultdict(set, {"count": {str(item.quantity)}} if item.quantity else {})
    for piece in item.modifiers:
        if name := lexicon.class_of(piece.text):
            classes[name].add(piece.text.split()[-1])
    return classes


def _combined(known: SceneObject, item: SceneObject) -> SceneObject:
    modifiers = _union(known.modifiers, item.modifiers)
    counted = item if item.quantity and not known.quantity else known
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
