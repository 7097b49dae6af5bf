"""Turn a scene graph's objects, attributes, links and quotations into claims."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from .._once import paused_gc
from ._claims import Check, Claim, Thing
from ._english import words
from ._english.vocabulary import singular
from ._graph import Link, Piece, SceneGraph, SceneObject, join, span_of
from ._things import DescribedObjects, attribute_type, last_word, visible, with_exact_counts

_NO_ACTION = words.OWNING | words.COPULAS | words.PLACING | {"spotted"}
_WRITTEN_ON = re.compile(r"\W*|\W+(?:is|are) \w+ (?:on|across|in) (?:\w+ ){1,3}", re.IGNORECASE)
_COMPARING = re.compile(r"(?<!other)(?<!rather) than$")
_MOVING_TO = re.compile(r"(?:fac|fl[iy]|gaz|glanc|head|lean|look|mov|point|run|turn|walk)\w* to")
_BODY_PARTS = words.word_set(
    """arm back body chest ear eye face finger foot hand head knee lap leg mouth neck nose paw
    shoulder tail tongue tooth"""
)


def find_claims(graph: SceneGraph, text: str = "") -> list[Claim]:
    """Return the distinct claims of a caption, in the caption's order.

    Examples
    --------
    >>> from structscore import Segments
    >>> graph = Segments.from_graph("a black cat, a dog", {"cat": ["black"], "dog": []}).graph
    >>> [(claim.kind, claim.text) for claim in find_claims(graph)]
    [('attribute', 'black cat'), ('object', 'cat'), ('object', 'dog')]
    """
    finder = _ClaimFinder(with_exact_counts(graph, text))
    claims = [claim for index in range(len(graph.objects)) for claim in finder.of_object(index)]
    claims += [claim for link in graph.links for claim in finder.of_link(link)]
    claims += [claim for piece in graph.writing for claim in finder.of_writing(piece, text)]
    distinct: dict[object, Claim] = {}
    for claim in sorted(claims, key=lambda claim: claim.span or (0, 0)):
        distinct.setdefault((claim.kind, claim.text, claim.checks[0].thing.owner), claim)
    return list(distinct.values())


class _ClaimFinder(DescribedObjects):
    """Yields the claims of each part of a scene graph."""

    def __init__(self, graph: SceneGraph) -> None:
        super().__init__(graph)
        self.denials = {link.object: link for link in graph.links if link.negated}
        self.choices = defaultdict(list)
        self.shown = defaultdict(list)
        """For each noun, the attributes of each such object that is not denied."""
        for index, item in enumerate(self.objects):
            self.choices[item.choice].append(index)
            if not item.negated:
                noun = singular(item.name)
                for name in {noun, "person" if last_word(noun) in words.PEOPLE else noun}:
                    self.shown[name].append({piece.text for piece in self.attributes[index]})

    def name(self, index: int) -> str:
        """Return an object's name, after its visible attributes."""
        return join([*self.attributes[index], self.objects[index].head])

    def of_object(self, index: int) -> Iterator[Claim]:
        item = self.objects[index]
        if item.is_present:
            yield from self.of_presence(index)
            yield from self.of_count(index)
        elif item.is_claimed and item.negated:
            yield from self.of_absence(index)
        elif item.is_claimed:
            yield from self.of_choice(self.choices[item.choice])

    def of_presence(self, index: int) -> Iterator[Claim]:
        """Yield the claim that an object is there, and those of its attributes."""
        item, thing = self.objects[index], self.with_owner(index)
        yield Claim("object", item.name, item.head.span, (_presence(item),), f"no {item.name}")
        if (options := self.options[index]) and len(visible(options)) == len(options):
            said = " or ".join(piece.text for piece in options)
            first, *rest = ((_attribute(thing, piece.text),) for piece in options)
            text, foil = f"{said} {item.name}", f"{item.name} not {said}"
            yield Claim("attribute", text, span_of(options), first, foil, alternatives=tuple(rest))
        for piece in self.attributes[index]:
            yield self.of_attribute(index, piece)
        for piece in visible(item.denied):
            text, foil = f"{item.name} not {piece.text}", f"{piece.text} {item.name}"
            checks = (_attribute(thing, piece.text),)
            yield Claim("attribute", text, piece.span, checks, foil, denied=True)

    def of_choice(self, options: list[int]) -> Iterator[Claim]:
        """Yield the claim that any one of some objects is there, as it is described."""
        items = [self.objects[index] for index in options]
        if not all(item.is_claimed for item in items):
            return
        first, *rest = (
            (
                _presence(item),
                *(_attribute(Thing(item.name), p.text) for p in self.attributes[index]),
            )
            for index, item in zip(options, items, strict=True)
        )
        text = " or ".join(map(self.name, options))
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
        if nearby[1:] and _WRITTEN_ON.fullmatch(text[end : (nearby[1].head.span or (0, 0))[0]]):
            nearby.reverse()
        if not nearby or nearby[0].is_present:
            name, writing = nearby[0].name if nearby else "picture", text[start:end] or piece.text
            check = Check("text", Thing(name), word=writing)
            said, foil = (f'{name} {verb} "{writing}"' for verb in ("says", "does not say"))
            yield Claim("text", said, piece.span, (check,), foil)

    def of_absence(self, index: int) -> Iterator[Claim]:
        item, link = self.objects[index], self.denials.get(index)
        said = {piece.text for piece in self.attributes[index]}
        # "One has a hat and one has none" and "not three dogs" leave the thing in the picture.
        is_elsewhere = any(said <= other for other in self.shown[singular(item.name)])
        if is_elsewhere or (item.quantity or 0) > 1 or (link and _COMPARING.search(link.predicate)):
            return
        name, span = self.name(index), span_of([*self.attributes[index], item.head])
        checks = (
            _presence(item),
            *(_attribute(self.with_owner(index), word) for word in sorted(said)),
        )
        text, foil = f"no {name}", name
        # "A dog not chasing a cat" is true beside a cat that it leaves alone.
        if (
            link
            and _action_words(link)
            and words.is_animate(actor := self.objects[link.subject].name)
        ):
            checks += (_action(actor, _action_words(link)),)
            text, foil = (
                f"{actor} {link.predicate} {name}",
                f"{actor} {' '.join(_action_words(link))}",
            )
        yield Claim("absence", text, span, checks, foil, denied=True)

    def of_attribute(self, index: int, piece: Piece) -> Claim:
        name, check = self.objects[index].name, _attribute(self.with_owner(index), piece.text)
        foil, own = f"{name} not {piece.text}", self.with_attributes(index).attributes
        size = words.SIZES.get(last_word(piece.text))
        # Another object's attribute of the same class. The two are compared with their exchange.
        contrasts = (
            (other, contrast.text)
            for other in self.neighbours(index)
            for contrast in self.attributes[other]
            if contrast.text not in own
            and piece.text not in self.with_attributes(other).attributes
            and attribute_type(contrast.text) == check.type
            and words.SIZES.get(last_word(contrast.text)) == (size and -size)
        )
        if found := next(contrasts, None):
            other, contrast = found
            check = check._replace(other=self.with_owner(other), other_word=contrast)
            check = check._replace(type="size", value=(size, 0)) if size else check
            swapped = {
                index: f"{contrast} {name}",
                other: f"{piece.text} {self.objects[other].name}",
            }
            foil = " and ".join(swapped[place] for place in sorted(swapped))
        return Claim("attribute", f"{piece.text} {name}", piece.span, (check,), foil)

    def of_count(self, index: int) -> Iterator[Claim]:
        item, thing = self.objects[index], self.with_attributes(index)
        span = (item.count or item.head).span
        if any(piece.text in words.PORTIONS for piece in item.modifiers):
            return
        if item.count and item.quantity:
            check = Check("count", thing, value=(item.quantity, 0))
            counted = (o for o in self.neighbours(index) if self.objects[o].quantity)
            if (other := next(counted, None)) is not None:
                value = (item.quantity, self.objects[other].quantity or 0)
                check = check._replace(other=self.with_attributes(other), value=value)
            text = f"{item.count.text} {item.name}"
            yield Claim("count", text, span, (check,), f"not {text}")
        elif item.plural is not None:
            one, many = f"one {item.name}", f"several {item.name}"
            text, foil = (many, f"not {many}") if item.plural else (one, f"more than {one}")
            check = Check("one_or_many", Thing(item.name), value=(1 if item.plural else -1, 0))
            yield Claim("count", text, span, (check,), foil)

    def of_action(self, link: Link) -> Iterator[Claim]:
        """Yield the claim that a link's subject does what its verb says, if one could see that."""
        name, verb = self.objects[link.subject].name, _action_words(link)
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
        if link.stance != "asserted" or not items[0].is_present:
            return
        yield from self.of_action(link)
        names = list(map(self.name, ends))
        things = [self.with_attributes(index) for index in ends]
        # "not near trees" denies the relation, whether or not there are trees.
        is_open = link.negated and items[-1].stance == "mentioned" and not items[-1].negated
        if not (items[-1].is_present or is_open) or len(set(things)) < len(things):
            return
        said = [*filter(None, [self.comparatives.get(link)]), *link.verb, *link.preposition]
        between = re.sub(r"\b(?:its|their) (left|right)$", r"the \1 of", join(said))
        text = " ".join([names[0], between, *names[1:]])
        foil = " ".join([names[-1], between, names[0]]) if names[1:] else f"not {text}"
        span, other = span_of(said), things[1] if things[1:] else None
        predicate = join(said).lower().split()
        places = words.places_in(join(link.preposition))
        size = next((words.SIZES[w] for w in predicate if w in words.SIZES), 0)
        is_moving = _MOVING_TO.match(link.predicate)
        is_alive = all(words.is_animate(item.name) for item in items)
        if size and other and "than" in predicate:
            check = Check("larger", things[0], other, value=(size, 0))
            yield Claim("attribute", text, span, (check,), foil, link.negated)
        elif places and (other or (words.POSITION.search(link.predicate) and not is_moving)):
            checks = tuple(_placement(things[0], other, place) for place in places)
            yield Claim("position", text, span, checks, foil, link.negated)
        elif _action_words(link) and other and not (link.mutual or link.negated) and is_alive:
            yield Claim("role", text, span, (Check("role", things[0], other, text, foil),), foil)
        elif other and link.predicate not in ("of", *words.GENITIVES):
            phrase = " ".join(word for word in text.split() if not words.DENIAL.fullmatch(word))
            reverse = "" if link.mutual or link.negated else foil
            check = Check("relation", things[0], other, phrase, reverse)
            foil = phrase if link.negated else f"{names[0]} not {join(said)} {names[1]}"
            yield Claim("relation", text, span, (check,), foil, link.negated)


def _presence(item: SceneObject) -> Check:
    """A part of a body can be there and barely show, so it needs only a trace."""
    is_faint = singular(last_word(item.name)) in _BODY_PARTS
    return Check("trace" if is_faint else "presence", Thing(item.name))


def _action_words(link: Link) -> list[str]:
    """Return the words of a link's verb that name something one could see being done."""
    verb = (word for word in join(link.verb).split() if not words.DENIAL.fullmatch(word))
    return [word for word in verb if word not in _NO_ACTION]


def _action(name: str, verb: list[str]) -> Check:
    return Check("action", Thing(name), word=" ".join([_gerund(verb[0]), *verb[1:]]))


def _placement(thing: Thing, other: Thing | None, place: str) -> Check:
    check_type = "depth" if place in words.DEPTHS else "position"
    return Check(check_type, thing, other, value=words.DIRECTIONS[place])


def _attribute(thing: Thing, word: str) -> Check:
    return Check(attribute_type(word), thing, word=word)


@lru_cache(2**12)
def _gerund(verb: str) -> str:
    """Return "watching" for "watches", which a model would take for the noun."""
    if verb.endswith(("ing", "ed")):
        return verb
    library = _lemminflect()
    lemmas = library.getAllLemmas(verb, "VERB").get("VERB")
    return library.getInflection(lemmas[0], "VBG")[0] if lemmas else verb


@lru_cache
@paused_gc()
def _lemminflect() -> Any:
    """Return the library with both of its tables loaded."""
    import lemminflect  # type: ignore[import-untyped]

    lemminflect.getInflection(lemminflect.getAllLemmas("is")["AUX"][0], "VBG")
    return lemminflect
