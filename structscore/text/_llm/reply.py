"""Turn a model's answer into a scene graph made only of the caption's words."""

from __future__ import annotations

import json
import re
from dataclasses import replace
from functools import lru_cache
from itertools import islice, pairwise
from typing import Any, NamedTuple

from ...samples._api import normalise
from .._english import words as lexicon
from .._english.language import is_english
from .._graph import Piece, SceneGraph, SceneObject
from .._handmade import read_graph, split_predicate
from .._render import in_full

_WORD = re.compile(r"\w+(?:['\u2019]t\b)?")
_DENIAL = re.compile(
    r"\b(no|not|never|neither|nor|none|without|missing|lack\w*|free|except|than)\b|n['\u2019]t\b"
)
_SKIPPED = lexicon.ARTICLES | lexicon.COPULAS
_FUNCTION_WORDS = _SKIPPED.union(
    lexicon.DETERMINERS, lexicon.CONJUNCTIONS, lexicon.CLAUSE_OPENERS, lexicon.RELATIVES
).union(lexicon.PRONOUNS, lexicon.PREPOSITIONS, ("there", "s"))
_MAX_STARTS = 50


class CheckedReply(NamedTuple):
    """A graph, or None if the answer is unusable, and whether anything had to be repaired."""

    graph: SceneGraph | None
    repaired: bool = False


def read_reply(caption: str, answer: str) -> CheckedReply:
    """Return the graph in ``answer``, with spans that index the normalised ``caption``."""
    answer = answer.rpartition("</think>")[2]
    without_trailing_commas = re.sub(r",\s*(?=[]}])", "", answer)
    if (reply := _find_json(without_trailing_commas)) is None:
        return CheckedReply(None)
    reader = _ReplyChecker(caption, repaired=without_trailing_commas != answer)
    for entry in reader.as_list(reply["objects"]):
        reader.add_object(entry)
    for entry in reader.as_list(reply.get("relations")):
        reader.add_relation(entry)
    graph = read_graph(caption, reader.objects, reader.relations)
    graph = replace(graph, objects=tuple(_in_order(item, caption) for item in graph.objects))
    usable = _covers(graph, caption) and not _names_overlap(graph)
    return CheckedReply(graph, reader.repaired) if usable else CheckedReply(None)


def _find_json(answer: str) -> dict[str, Any] | None:
    """Return the first graph in ``answer``, whatever prose or code fence surrounds it."""
    for brace in islice(re.finditer(r"\{", answer), _MAX_STARTS):
        try:
            value, _ = json.JSONDecoder().raw_decode(answer, brace.start())
        except (ValueError, RecursionError):
            continue
        if "objects" in value:
            return value
    return None


@lru_cache(2**12)
def _forms(word: str) -> set[str]:
    """Return spellings that ``word`` shares with its inflections, and a number with its digits."""
    from lemminflect import getAllLemmas  # type: ignore[import-untyped]

    if (number := lexicon.quantity(word)) is not None:
        return {str(number)}
    return {word, word.removesuffix("s")}.union(*getAllLemmas(word).values())


class _ReplyChecker:
    """Collects the arguments of ``read_graph``, noting whatever it changes or drops."""

    def __init__(self, caption: str, repaired: bool) -> None:
        self.caption = caption
        self.words = [word for word in _WORD.finditer(caption) if word[0] not in _SKIPPED]
        self.objects: list[dict[str, Any]] = []
        self.relations: list[tuple[int, str, int | None]] = []
        self.positions: dict[str, int | None] = {}
        """For each id and name, its object, or None if several have it."""
        self.repaired = repaired

    def as_list(self, value: Any) -> list[Any]:
        if isinstance(value, list):
            return value
        self.repaired |= bool(value)
        return [value] if value else []

    def locate(self, phrase: Any) -> str | None:
        """Return the caption's own wording of ``phrase``, or None. Any difference is a repair."""
        words = _WORD.findall(normalise(phrase)) if isinstance(phrase, str) else []
        wanted = [word for word in words if word not in _SKIPPED]
        size = len(wanted)
        runs = [self.words[i : i + size] for i in range(len(self.words) - size + 1) if size]
        found = [run for run in runs if [word[0] for word in run] == wanted]
        if not found:
            self.repaired = True
            found = [
                run
                for run in runs
                if all(_forms(a[0]) & _forms(b) for a, b in zip(run, wanted, strict=True))
            ]
        return self.caption[found[0][0].start() : found[0][-1].end()] if found else None

    def add_object(self, entry: Any) -> None:
        if not isinstance(entry, dict):
            entry, self.repaired = {"name": entry}, True
        located = map(self.locate, self.as_list(entry.get("attributes")))
        attributes = [words for words in dict.fromkeys(located) if words]
        given = entry.get("name")
        words = given.split() if isinstance(given, str) else []
        # "tabby cat" is "cat" if the caption has no "tabby".
        name = next(filter(None, (self.locate(" ".join(words[i:])) for i in range(-8, 0))), None)
        if name is None:
            return
        for attribute in attributes:
            if name.startswith(f"{attribute} "):
                name, self.repaired = name.removeprefix(f"{attribute} "), True
        negated = entry.get("negated") is True
        if negated and not _DENIAL.search(self.caption) and is_english(self.caption):
            negated, self.repaired = False, True
        item = {"name": name, "attributes": attributes, "negated": negated}
        if self.objects.count(item) >= self.caption.count(name):
            position, self.repaired = self.objects.index(item), True
        else:
            position = len(self.objects)
            self.objects.append(item)
        for label in (name, given, entry.get("id", name)):
            key = normalise(str(label))
            self.positions[key] = (
                position if self.positions.get(key, position) == position else None
            )

    def add_relation(self, entry: Any) -> None:
        if isinstance(entry, dict):
            entry = [entry.get(field) for field in ("subject", "predicate", "object")]
        if not (isinstance(entry, list) and len(entry) == 3 and isinstance(entry[1], str)):
            self.repaired = True
            return
        subject, target = (
            None if end is None else self.positions.get(normalise(str(end))) for end in entry[::2]
        )
        predicate = self.locate_predicate(entry[1])
        lost = target is None and entry[2] is not None
        if subject is None or not predicate or lost or subject == target:
            self.repaired = True
        elif (subject, predicate, target) not in self.relations:
            self.relations.append((subject, predicate, target))

    def locate_predicate(self, predicate: str) -> str | None:
        """Find the verb and the preposition, which need not be adjacent in the caption."""
        words = [word for word in normalise(predicate).split() if word not in lexicon.COPULAS]
        parts = [self.locate(part) for part in split_predicate(" ".join(words)) if part]
        return " ".join(filter(None, parts)) if all(parts) else None


def _in_order(item: SceneObject, caption: str) -> SceneObject:
    """Put the modifiers in the caption's order, with the "and" that stands between two."""
    modifiers = sorted(item.modifiers, key=lambda piece: piece.span or (0, 0))
    spans = [piece.span for piece in modifiers if piece.span]
    joiners = [
        Piece(word, (end + 1, start - 1))
        for (_, end), (start, _) in pairwise(spans)
        if (word := caption[end + 1 : start - 1]) in lexicon.CONJUNCTIONS
    ]
    return replace(item, modifiers=tuple(modifiers), joiners=tuple(joiners))


def _names_overlap(graph: SceneGraph) -> bool:
    """Whether one mention has become two objects, "black cat" and "cat"."""
    spans = sorted({item.head.span for item in graph.objects if item.head.span})
    return any(start < end for (_, end), (start, _) in pairwise(spans))


def _covers(graph: SceneGraph, caption: str) -> bool:
    """Whether the graph lies in the caption, and has more than half of its content words."""
    pieces = [piece for item in graph.objects for piece in in_full(item)]
    pieces += [piece for link in graph.links for piece in link.verb + link.preposition]
    spans = [piece.span for piece in pieces if piece.span]
    used = {place for span in spans for place in range(*span)}
    content = [word.start() for word in _WORD.finditer(caption) if word[0] not in _FUNCTION_WORDS]
    return len(spans) == len(pieces) and (
        not content or 2 * len(used.intersection(content)) > len(content)
    )
