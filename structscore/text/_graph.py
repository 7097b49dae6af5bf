"""The scene graph of a caption, with the place of every word in that caption."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from ._english.words import GENITIVES, is_quantifier

Span = tuple[int, int]
Stance = Literal["asserted", "guessed", "mentioned"]
"""Only what is asserted is claimed. A hedge, an aim and a doubtful reading are guessed, and may
well be in the picture. What a comparison or a wish names is mentioned, and gives no segment."""


class Piece(NamedTuple):
    """One or more adjacent words of a caption.

    Attributes
    ----------
    text : str
        The words. A parser gives them in lower case.
    span : (int, int) or None
        Their start and end in the caption. None for hand-made words that it lacks.
    """

    text: str
    span: Span | None = None


@dataclass(frozen=True, slots=True, repr=False)
class SceneObject:
    """Something that a caption names.

    Attributes
    ----------
    head : Piece
        Its name, such as "cat" or "tennis racket".
    modifiers : tuple of Piece
        Its attributes other than the count.
    count : Piece or None
        The words that say how many: "three", "several", "group of".
    quantity : int or None
        The count as a number, where it is one.
    negated : bool
        Whether the caption says that it is absent, as in "no hat" and "without a hat".
    joiners : tuple of Piece
        The small words among its modifiers, as in "black and white" and "slice of pizza".
    name_last : bool
        Whether segments put the name after the attributes. If not, the caption's order holds.
    plural : bool or None
        True for a plural noun, False for a singular one after "a", "an" or "one", and None where
        the caption does not say.
    denied : tuple of Piece
        The attributes that the caption denies, as in "a car that is not red".
    proper : bool
        Whether it is the name of a person, a place or a brand, which a picture cannot bear out.
    stance : {"asserted", "guessed", "mentioned"}
    choice : int or None
        The objects with one value are alternatives, of which the caption claims any one.
    """

    head: Piece
    modifiers: tuple[Piece, ...] = ()
    count: Piece | None = None
    quantity: int | None = None
    negated: bool = False
    joiners: tuple[Piece, ...] = ()
    name_last: bool = True
    plural: bool | None = None
    denied: tuple[Piece, ...] = ()
    proper: bool = False
    stance: Stance = "asserted"
    choice: int | None = None

    @property
    def name(self) -> str:
        """The name, without attributes."""
        return self.head.text

    @property
    def is_claimed(self) -> bool:
        """Whether the caption asserts or denies it, and a picture could bear that out."""
        return self.stance == "asserted" and not self.proper

    @property
    def is_present(self) -> bool:
        """Whether the caption says outright that this very object is in the picture."""
        return self.is_claimed and not self.negated and self.choice is None

    @property
    def attribute_pieces(self) -> tuple[Piece, ...]:
        """The count, unless it is "one" or as vague as "several", and then the modifiers."""
        if self.count is None or is_quantifier(self.count.text):
            return self.modifiers
        return (self.count, *self.modifiers)

    @property
    def attributes(self) -> tuple[str, ...]:
        """The words of each attribute, with the count first."""
        return tuple(piece.text for piece in self.attribute_pieces)

    def __repr__(self) -> str:
        negated = ", negated=True" if self.negated else ""
        return f"SceneObject(name={self.name!r}, attributes={self.attributes!r}{negated})"


@dataclass(frozen=True, slots=True)
class Link:
    """A relation whose ends are positions in ``SceneGraph.objects``.

    Attributes
    ----------
    subject : int
    verb : tuple of Piece
        The verb with its negation and particles. Empty in "cat on rug".
    preposition : tuple of Piece
        Such as "on" or "to the left of". Empty in "cat chasing dog".
    object : int or None
        None in "cat sleeping" and "cube on the left".
    negated : bool
        Whether the caption denies the relation.
    joiner : Piece or None
        The "and" before the object, where it continues a list: "with seat and handle".
    mutual : bool
        Whether the relation holds both ways, as "next to" and "playing with" do.
    stance : {"asserted", "guessed", "mentioned"}
    """

    subject: int
    verb: tuple[Piece, ...] = ()
    preposition: tuple[Piece, ...] = ()
    object: int | None = None
    negated: bool = False
    joiner: Piece | None = None
    mutual: bool = False
    stance: Stance = "asserted"

    @property
    def predicate(self) -> str:
        """The verb and the preposition as one string."""
        return join(self.verb + self.preposition)


class Relation(NamedTuple):
    """A relation in words. ``object`` is None where there is none, as in "cat sleeping"."""

    subject: str
    predicate: str
    object: str | None


@dataclass(frozen=True, slots=True)
class SceneGraph:
    """The objects of a caption and the links between them.

    Attributes
    ----------
    objects : tuple of SceneObject
    links : tuple of Link
    writing : tuple of Piece
        What the caption says is written in the picture.
    asides : tuple of Piece
        The words that assert nothing of the scene, such as guesses and quotations.
    unclaimed : tuple of Piece
        The asserted noun phrases that may name no visible thing, such as "a soccer match".
    """

    objects: tuple[SceneObject, ...] = ()
    links: tuple[Link, ...] = ()
    writing: tuple[Piece, ...] = ()
    asides: tuple[Piece, ...] = ()
    unclaimed: tuple[Piece, ...] = ()

    def __setstate__(self, state: list[Any]) -> None:
        """Give its default to a field that an older pickle lacks."""
        SceneGraph.__init__(self, *state)

    @property
    def relations(self) -> tuple[Relation, ...]:
        """Each link in words."""
        names = [item.name for item in self.objects]
        return tuple(
            Relation(
                names[link.subject],
                link.predicate,
                None if link.object is None else names[link.object],
            )
            for link in self.links
        )

    def map_pieces(self, change: Callable[[Piece], Piece]) -> SceneGraph:
        """Return the same structure with ``change`` applied to every piece."""
        objects = tuple(
            replace(
                item,
                head=change(item.head),
                modifiers=tuple(map(change, item.modifiers)),
                count=item.count and change(item.count),
                joiners=tuple(map(change, item.joiners)),
                denied=tuple(map(change, item.denied)),
            )
            for item in self.objects
        )
        links = tuple(
            replace(
                link,
                verb=tuple(map(change, link.verb)),
                preposition=tuple(map(change, link.preposition)),
                joiner=link.joiner and change(link.joiner),
            )
            for link in self.links
        )
        rest = (self.writing, self.asides, self.unclaimed)
        return SceneGraph(objects, links, *(tuple(map(change, pieces)) for pieces in rest))


def join(pieces: Iterable[Piece]) -> str:
    """Join pieces with spaces, keeping a possessive ending on its noun."""
    return "".join(
        piece.text if piece.text in GENITIVES else f" {piece.text}" for piece in pieces
    ).strip()


def span_of(pieces: Iterable[Piece]) -> Span | None:
    """Return the shortest span that holds all the pieces that have one."""
    spans = [piece.span for piece in pieces if piece.span]
    return (min(start for start, _ in spans), max(end for _, end in spans)) if spans else None
