"""What a caption claims of its picture, and the checks that would bear each claim out."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Literal, NamedTuple

from ._english import words
from ._english.vocabulary import singular
from ._graph import Link, Piece, SceneGraph, SceneObject, Span, join, span_of
from ._render import Part

ClaimKind = Literal[
    "object",
    "attribute",
    "count",
    "position",
    "absence",
    "role",
    "relation",
    "text",
    "phrase",
    "repetition",
    "caption",
]

# How far along the caption an object looks for another to be compared with.
_NEIGHBOURS = 6
_BELONGING = frozenset({"of", "'s", "'", "\u2019s", "\u2019"})
_OWNING = words.POSSESSION | {"in", "dressed"} | _BELONGING - {"of"}
_NO_DEED = _OWNING | words.COPULAS | words.PLACING
_BOUND = re.compile(
    r"\b(?:least|than|about|approximately|nearly|almost|roughly|(most|up to|(?:one|1) (?:or|to))"
    rf"|(?:\d+|{'|'.join(words.NUMBERS)}) (?:or|to))\s+$",
    re.IGNORECASE,
)
_ON_NEXT = re.compile(r"\W*|\W+(?:is|are) \w+ (?:on|across|in) (?:\w+ ){1,3}", re.IGNORECASE)
_COMPARING = re.compile(r"(?<!other)(?<!rather) than$")
_HEADING = re.compile(r"(?:fac|fl[iy]|gaz|glanc|head|lean|look|mov|point|run|turn|walk)\w* to")
_NO_LOOKS = words.PORTIONS | words.STATES
_BODY = words.word_set(
    """arm back body chest ear eye face finger foot hand head knee lap leg mouth neck nose paw
    shoulder tail tongue tooth"""
)


class Thing(NamedTuple):
    """An object to look for: its name, what it is like, and what has or wears it."""

    name: str
    attributes: tuple[str, ...] = ()
    owner: str = ""


class Check(NamedTuple):
    """One question about a picture.

    Attributes
    ----------
    test : str
        Which evidence answers it.
    thing : Thing
    other : Thing or None
        The object that it is compared with, if there is one.
    word, other_word : str
        An attribute or a verb of the thing, and the one of the same class that the other has. For
        a role or a relation, the whole phrase and its reverse. For writing, what is written.
    value : (int, int)
        The two counts; 1 for larger and -1 for smaller; or a direction as (rightwards, downwards).
    """

    test: str
    thing: Thing
    other: Thing | None = None
    word: str = ""
    other_word: str = ""
    value: tuple[int, int] = (0, 0)


class Claim(NamedTuple):
    """One statement of a caption. It holds if all its checks pass or, if denied, unless they do.

    Attributes
    ----------
    kind : str
    text : str
        The statement in words.
    span : (int, int) or None
        Its place in the caption. For an attribute, that of the attribute's words.
    checks : tuple of Check
    foil : str
        What the picture would show if the claim were false.
    denied : bool
    alternatives : tuple of tuple of Check
        Other sets of checks, any of which will do in place of ``checks``.
    """

    kind: ClaimKind
    text: str
    span: Span | None
    checks: tuple[Check, ...]
    foil: str
    denied: bool = False
    alternatives: tuple[tuple[Check, ...], ...] = ()


def find_claims(graph: SceneGraph, text: str = "") -> list[Claim]:
    """Return the distinct claims of a caption, in the caption's order.

    Examples
    --------
    >>> from structscore import Segments
    >>> graph = Segments.from_graph("a black cat, a dog", {"cat": ["black"], "dog": []}).graph
    >>> [(claim.kind, claim.text) for claim in find_claims(graph)]
    [('attribute', 'black cat'), ('object', 'cat'), ('object', 'dog')]
    """
    finder = _ClaimFinder(with_true_counts(graph, text))
    claims = [claim for index in range(len(graph.objects)) for claim in finder.of_object(index)]
    claims += [claim for link in graph.links for claim in finder.of_link(link)]
    claims += [claim for piece in graph.writing for claim in finder.of_writing(piece, text)]
    distinct: dict[object, Claim] = {}
    for claim in sorted(claims, key=lambda claim: claim.span or (0, 0)):
        distinct.setdefault((claim.kind, claim.text, claim.checks[0].thing.owner), claim)
    return list(distinct.values())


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
    claimed = {singular(_last_word(item.name)) for item in graph.objects if _is_there(item)}
    distinct: dict[str, Span] = {}
    for piece in graph.unclaimed:
        if piece.span and singular(_last_word(piece.text)) not in claimed:
            distinct.setdefault(text[slice(*piece.span)].lower(), piece.span)
    return list(distinct.values())


def things_in(graph: SceneGraph | None, parts: Iterable[Part]) -> list[list[Thing]]:
    """Return, for each segment, the objects that it says are there, as it describes them."""
    finder = _ClaimFinder(graph or SceneGraph())
    there = {
        item.head: index
        for index, item in enumerate(finder.objects)
        if not item.negated and item.stance != "mentioned"
    }

    def named(part: Part) -> list[Thing]:
        if part.kind == "whole":
            return [finder.described(index) for index in there.values()]
        said = _visible(part.pieces)
        return [
            Thing(head.text, tuple(p.text for p in finder.seen[there[head]] if p in said))
            for head in part.pieces
            if head in there
        ]

    return list(map(named, parts))


def attribute_test(attribute: str) -> str:
    """Name the test for an attribute: "colour", "material" or "quality"."""
    last = _last_word(attribute)
    return (
        "colour" if last in words.COLOURS else "material" if last in words.MATERIALS else "quality"
    )


class _ClaimFinder:
    """A scene graph, with each object's visible attributes and its owner."""

    def __init__(self, graph: SceneGraph) -> None:
        self.objects = graph.objects
        self.options = list(map(_either, self.objects))
        self.seen = [
            _visible(piece for piece in item.modifiers if piece not in options)
            for item, options in zip(self.objects, self.options, strict=True)
        ]
        self.choices = defaultdict(list)
        self.shown = defaultdict(list)
        for index, item in enumerate(self.objects):
            self.choices[item.choice].append(index)
            if not item.negated:
                self.shown[singular(item.name)].append({piece.text for piece in self.seen[index]})
        self.comparatives: dict[Link, Piece] = {}
        self.owners: dict[int, int] = {}
        self.denials = {link.object: link for link in graph.links if link.negated}
        for link in graph.links:
            seen = self.seen[link.subject]
            if link.predicate.endswith("than") and seen and seen[-1].text in words.SIZES:
                self.comparatives[link] = seen.pop()
            if link.object is not None and not link.negated and link.stance == "asserted":
                if link.predicate == "of":
                    self.owners.setdefault(link.subject, link.object)
                elif _OWNING.issuperset(link.predicate.split()):
                    self.owners.setdefault(link.object, link.subject)

    def bare(self, index: int) -> Thing:
        owner = self.owners.get(index)
        return Thing(
            self.objects[index].name, (), "" if owner is None else self.objects[owner].name
        )

    def described(self, index: int) -> Thing:
        return Thing(self.objects[index].name, tuple(piece.text for piece in self.seen[index]))

    def others(self, index: int) -> Iterator[int]:
        """Yield the nearby objects that can be told from this one, and are no part of it."""
        near = range(max(0, index - _NEIGHBOURS), min(len(self.objects), index + _NEIGHBOURS + 1))
        for other in sorted(near, key=lambda other: abs(other - index)):
            is_part = self.owners.get(index) == other or self.owners.get(other) == index
            is_twin = self.bare(other) == self.bare(index)
            if _is_there(self.objects[other]) and not (is_part or is_twin):
                yield other

    def of_object(self, index: int) -> Iterator[Claim]:
        item = self.objects[index]
        if not _is_claimed(item):
            return
        if item.negated:
            yield from self.of_absence(index)
        elif item.choice is not None:
            yield from self.of_choice(self.choices[item.choice])
        else:
            yield from self.of_presence(index)
            yield from self.of_count(index)

    def of_presence(self, index: int) -> Iterator[Claim]:
        """Yield the claim that an object is there, and those of its attributes."""
        item, thing = self.objects[index], self.bare(index)
        yield Claim("object", item.name, item.head.span, (_presence(item),), f"no {item.name}")
        if (options := self.options[index]) and len(_visible(options)) == len(options):
            said = " or ".join(piece.text for piece in options)
            first, *rest = ((_attribute(thing, piece.text),) for piece in options)
            text, foil = f"{said} {item.name}", f"{item.name} not {said}"
            yield Claim("attribute", text, span_of(options), first, foil, alternatives=tuple(rest))
        for piece in self.seen[index]:
            yield self.of_attribute(index, piece)
        for piece in _visible(item.denied):
            text, foil = f"{item.name} not {piece.text}", f"{piece.text} {item.name}"
            checks = (_attribute(thing, piece.text),)
            yield Claim("attribute", text, piece.span, checks, foil, denied=True)

    def of_choice(self, options: list[int]) -> Iterator[Claim]:
        """Yield the claim that any one of some objects is there, as it is described."""
        items = [self.objects[index] for index in options]
        if not all(map(_is_claimed, items)):
            return
        first, *rest = (
            (_presence(item), *(_attribute(Thing(item.name), p.text) for p in self.seen[index]))
            for index, item in zip(options, items, strict=True)
        )
        text = " or ".join(join([*self.seen[index], self.objects[index].head]) for index in options)
        span = span_of(item.head for item in items)
        yield Claim("object", text, span, first, f"no {text}", alternatives=tuple(rest))

    def of_writing(self, piece: Piece, text: str) -> Iterator[Claim]:
        """Yield the claim that the thing named next, or else last, bears these words."""
        start, end = piece.span or (0, 0)
        heads = [
            (item, item.head.span)
            for item in self.objects
            if item.head.span and singular(item.name) not in ("letter", "text", "word")
        ]
        nearby = [item for item, (_, stop) in heads if stop <= start][-1:]
        nearby += [item for item, (place, _) in heads if place >= end][:1]
        if nearby[1:] and _ON_NEXT.fullmatch(text[end : (nearby[1].head.span or (0, 0))[0]]):
            nearby.reverse()
        if not nearby or _is_there(nearby[0]):
            name, writing = nearby[0].name if nearby else "picture", text[start:end] or piece.text
            check = Check("text", Thing(name), word=writing)
            said, foil = (f'{name} {verb} "{writing}"' for verb in ("says", "does not say"))
            yield Claim("text", said, piece.span, (check,), foil)

    def of_absence(self, index: int) -> Iterator[Claim]:
        item, link = self.objects[index], self.denials.get(index)
        said = {piece.text for piece in self.seen[index]}
        # "One has a hat and one has none" and "not three dogs" leave the thing in the picture.
        is_elsewhere = any(said <= other for other in self.shown[singular(item.name)])
        if is_elsewhere or (item.quantity or 0) > 1 or (link and _COMPARING.search(link.predicate)):
            return
        pieces = [*self.seen[index], item.head]
        checks = (_presence(item), *(_attribute(self.bare(index), word) for word in sorted(said)))
        text, foil = f"no {join(pieces)}", join(pieces)
        # "A dog not chasing a cat" is true beside a cat that it leaves alone.
        if link and _deed(link) and words.is_animate(actor := self.objects[link.subject].name):
            checks += (_action(actor, _deed(link)),)
            text, foil = f"{actor} {link.predicate} {foil}", f"{actor} {' '.join(_deed(link))}"
        yield Claim("absence", text, span_of(pieces), checks, foil, denied=True)

    def of_attribute(self, index: int, piece: Piece) -> Claim:
        name, check = self.objects[index].name, _attribute(self.bare(index), piece.text)
        foil, own = f"{name} not {piece.text}", self.described(index).attributes
        size = words.SIZES.get(_last_word(piece.text))
        rivals = (
            (other, rival.text)
            for other in self.others(index)
            for rival in self.seen[other]
            if rival.text not in own
            and piece.text not in self.described(other).attributes
            and attribute_test(rival.text) == check.test
            and words.SIZES.get(_last_word(rival.text)) == (size and -size)
        )
        if found := next(rivals, None):
            other, rival = found
            check = check._replace(other=self.bare(other), other_word=rival)
            check = check._replace(test="size", value=(size, 0)) if size else check
            swapped = {index: f"{rival} {name}", other: f"{piece.text} {self.objects[other].name}"}
            foil = " and ".join(swapped[place] for place in sorted(swapped))
        return Claim("attribute", f"{piece.text} {name}", piece.span, (check,), foil)

    def of_count(self, index: int) -> Iterator[Claim]:
        item, thing = self.objects[index], self.described(index)
        span = (item.count or item.head).span
        if any(piece.text in words.PORTIONS for piece in item.modifiers):
            return
        if item.count and item.quantity:
            check = Check("count", thing, value=(item.quantity, 0))
            counted = (o for o in self.others(index) if self.objects[o].quantity)
            if (other := next(counted, None)) is not None:
                value = (item.quantity, self.objects[other].quantity or 0)
                check = check._replace(other=self.described(other), value=value)
            text = f"{item.count.text} {item.name}"
            yield Claim("count", text, span, (check,), f"not {text}")
        elif item.plural is not None:
            one, many = f"one {item.name}", f"several {item.name}"
            text, foil = (many, f"not {many}") if item.plural else (one, f"more than {one}")
            check = Check("number", Thing(item.name), value=(1 if item.plural else -1, 0))
            yield Claim("count", text, span, (check,), foil)

    def of_action(self, link: Link) -> Iterator[Claim]:
        """Yield the claim that a link's subject does what its verb says, if one could see that."""
        name, verb = self.objects[link.subject].name, _deed(link)
        # "not sitting on the bench" may well be sitting elsewhere.
        is_open = link.negated and link.object is not None
        if words.is_animate(name) and not (is_open or words.LIGHT_VERBS.issuperset(verb)):
            doing, not_doing = f"{name} {' '.join(verb)}", f"{name} not {' '.join(verb)}"
            text, foil = (not_doing, doing) if link.negated else (doing, not_doing)
            check = _action(name, verb)
            yield Claim("attribute", text, span_of(link.verb), (check,), foil, link.negated)

    def of_link(self, link: Link) -> Iterator[Claim]:
        ends = [index for index in (link.subject, link.object) if index is not None]
        items = [self.objects[index] for index in ends]
        if link.stance != "asserted" or not _is_there(items[0]):
            return
        yield from self.of_action(link)
        names = [join([*self.seen[index], self.objects[index].head]) for index in ends]
        things = [self.described(index) for index in ends]
        if not _is_there(items[-1]) or len(set(things)) < len(things):
            return
        said = [*filter(None, [self.comparatives.get(link)]), *link.verb, *link.preposition]
        between = re.sub(r"\b(?:its|their) (left|right)$", r"the \1 of", join(said))
        text = " ".join([names[0], between, *names[1:]])
        foil = " ".join([names[-1], between, names[0]]) if names[1:] else f"not {text}"
        span, other = span_of(said), things[1] if things[1:] else None
        predicate = join(said).lower().split()
        places = words.places_in(join(link.preposition))
        size = next((words.SIZES[w] for w in predicate if w in words.SIZES), 0)
        is_heading = _HEADING.match(link.predicate)
        is_alive = all(words.is_animate(item.name) for item in items)
        if size and other and "than" in predicate:
            check = Check("larger", things[0], other, value=(size, 0))
            yield Claim("attribute", text, span, (check,), foil, link.negated)
        elif places and (other or (words.POSITION.search(link.predicate) and not is_heading)):
            checks = tuple(_placement(things[0], other, place) for place in places)
            yield Claim("position", text, span, checks, foil, link.negated)
        elif _deed(link) and other and not (link.mutual or link.negated) and is_alive:
            yield Claim("role", text, span, (Check("role", things[0], other, text, foil),), foil)
        elif other and link.predicate not in _BELONGING:
            phrase = " ".join(word for word in text.split() if not words.DENIAL.fullmatch(word))
            reverse = "" if link.mutual or link.negated else foil
            check = Check("relation", things[0], other, phrase, reverse)
            foil = phrase if link.negated else f"{names[0]} not {join(said)} {names[1]}"
            yield Claim("relation", text, span, (check,), foil, link.negated)


def _is_claimed(item: SceneObject) -> bool:
    return item.stance == "asserted" and not item.proper


def _is_there(item: SceneObject) -> bool:
    """Whether the caption says outright that this very object is in the picture."""
    return _is_claimed(item) and not item.negated and item.choice is None


def _presence(item: SceneObject) -> Check:
    """A part of a body can be there and barely show, so it needs only a trace."""
    is_faint = singular(_last_word(item.name)) in _BODY
    return Check("trace" if is_faint else "presence", Thing(item.name))


def _either(item: SceneObject) -> list[Piece]:
    """Return the attributes that "or" joins, with those of their class that are listed before."""
    place = next((p.span for p in item.joiners if p.text == "or" and p.span), None)
    if place is None:
        return []
    before = [piece for piece in item.modifiers if piece.span and piece.span < place]
    options = before[-1:] + [p for p in item.modifiers if p.span and p.span > place][:1]
    kind = before and words.class_of(before[-1].text)
    return [piece for piece in before[:-1] if kind and words.class_of(piece.text) == kind] + options


def with_true_counts(graph: SceneGraph, text: str) -> SceneGraph:
    """Read "zero dogs" as a denial, and "at least two dogs" as no exact count."""

    def settle(item: SceneObject) -> SceneObject:
        if item.count and item.count.text in ("zero", "0"):
            return replace(item, negated=True)
        start = item.count.span[0] if item.count and item.count.span else 0
        if bound := _BOUND.search(text[:start][-20:]):
            return replace(item, quantity=None, plural=None if bound[1] else item.plural)
        return item

    return replace(graph, objects=tuple(map(settle, graph.objects)))


def _deed(link: Link) -> list[str]:
    """Return the words of a link's verb that name something one could see being done."""
    verb = (word for word in join(link.verb).split() if not words.DENIAL.fullmatch(word))
    return [word for word in verb if word not in _NO_DEED]


def _action(name: str, verb: list[str]) -> Check:
    return Check("action", Thing(name), word=" ".join([_in_progress(verb[0]), *verb[1:]]))


def _placement(thing: Thing, other: Thing | None, place: str) -> Check:
    test = "depth" if place in words.DEPTHS else "position"
    return Check(test, thing, other, value=words.DIRECTIONS[place])


def _attribute(thing: Thing, word: str) -> Check:
    return Check(attribute_test(word), thing, word=word)


def _visible(attributes: Iterable[Piece]) -> list[Piece]:
    """Return those that a picture could show, with "in white" as "white"."""
    return [
        piece._replace(text=piece.text.removeprefix("in "))
        for piece in attributes
        if _last_word(piece.text) not in _NO_LOOKS and words.is_visible_attribute(piece.text)
    ]


@lru_cache(2**12)
def _in_progress(verb: str) -> str:
    """Return "watching" for "watches", which a model would take for the noun."""
    if verb.endswith(("ing", "ed")):
        return verb
    from lemminflect import getAllLemmas, getInflection  # type: ignore[import-untyped]

    lemmas = getAllLemmas(verb, "VERB").get("VERB")
    return getInflection(lemmas[0], "VBG")[0] if lemmas else verb


def _last_word(text: str) -> str:
    return text.lower().replace("-", " ").rstrip().rpartition(" ")[2]
