"""A caption together with its segments."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from .._validation import check_option
from ..samples._api import Caption, normalise, original_of
from ._graph import Piece, Relation, SceneGraph, SceneObject
from ._handmade import read_graph, read_strings
from ._render import GRANULARITIES, Part, render, whole


class Segments(Caption):
    """A caption and the short phrases that it is scored by.

    Iterating gives the segment strings. The full caption is always among them, once, and last.

    Parameters
    ----------
    text : str
        The caption.
    segments : iterable of str, default=()
        Your own segments. Repeats are dropped, whatever their case and spacing.

    Attributes
    ----------
    text : str
        The caption, as it was given.
    objects : tuple
        What the caption names, each with ``name``, ``attributes`` and ``negated``.
    relations : tuple of (subject, predicate, object)
        Named tuples of strings. ``object`` is None in "cat sleeping".
    graph : SceneGraph or None
        The objects and relations with their places in ``text``. None for hand-made segments.
    parts : tuple of Part
        For each segment, its words and the object or relation that it came from.

    Examples
    --------
    >>> list(Segments("a black cat and a white dog", ["black cat", "white dog"]))
    ['black cat', 'white dog', 'a black cat and a white dog']
    """

    # There is no __getitem__ on purpose: with one, numpy would unpack a Segments into a row.

    def __init__(self, text: str, segments: Iterable[str] = ()) -> None:
        if not isinstance(text, str):
            raise TypeError(f"text must be the caption, as a str; got {text!r}.")
        if not original_of(text).strip():
            raise ValueError("text is empty. Pass the caption that the segments belong to.")
        distinct: dict[str, str] = {}
        for segment in read_strings(segments, "segments"):
            distinct.setdefault(normalise(segment), segment)
        distinct.pop(normalise(text), None)
        given = (Part("given", None, (Piece(segment),)) for segment in distinct.values())
        self.text = text
        self.graph: SceneGraph | None = None
        self.parts: tuple[Part, ...] = (*given, whole(text))

    @classmethod
    def from_graph(
        cls,
        text: str,
        objects: Mapping[str, Iterable[str]] | Iterable[Any] | SceneGraph,
        relations: Iterable[Sequence[Any]] = (),
        *,
        granularity: str = "coarse",
    ) -> Segments:
        """Build segments from your own scene graph.

        Parameters
        ----------
        text : str
            The caption.
        objects : dict, list or SceneGraph
            ``{name: attributes}``, or a list in which each object is a name, a
            ``(name, attributes)`` pair, or a dict with "name" and optionally "attributes" and
            "negated". The ``graph`` of other Segments is taken as it is, with its relations.
        relations : iterable of (subject, predicate, object), default=()
            Each end is an object's name or its position in ``objects``. The object may be None.
        granularity : {"coarse", "mid", "fine", "none"}, default="coarse"
            As in `Segmenter`, which renders the graph again at its own granularity.

        Returns
        -------
        Segments
            The caption with its graph, and the segments rendered from that.

        Examples
        --------
        >>> objects = {"cat": ["black"], "rug": ["red"]}
        >>> list(Segments.from_graph("A black cat naps on a red rug", objects, [(0, "on", 1)]))
        ['black cat', 'red rug', 'black cat on red rug', 'A black cat naps on a red rug']
        """
        check_option("granularity", granularity, GRANULARITIES)
        self = cls(text)
        if not isinstance(objects, SceneGraph):
            objects = read_graph(text, objects, relations)
        elif relations:
            raise ValueError("A SceneGraph holds its own relations. Leave `relations` out.")
        self.graph = objects
        self.parts = render(text, objects, granularity)
        return self

    @property
    def objects(self) -> tuple[SceneObject, ...]:
        """What the caption names."""
        return self.graph.objects if self.graph else ()

    @property
    def relations(self) -> tuple[Relation, ...]:
        """The (subject, predicate, object) triples."""
        return self.graph.relations if self.graph else ()

    def __iter__(self) -> Iterator[str]:
        return (part.text for part in self.parts)

    def __len__(self) -> int:
        return len(self.parts)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Segments):
            return NotImplemented
        return (self.original, self.parts, self.graph) == (other.original, other.parts, other.graph)

    def __hash__(self) -> int:
        return hash(self.parts)

    def __repr__(self) -> str:
        return f"Segments({str(self.text)!r}, {list(self)[:-1]!r})"
