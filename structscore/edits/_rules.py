"""The kinds of edit: which word becomes which, and why.

Pickled editors name these classes and their attributes.
"""

from __future__ import annotations

import copy
import random
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ._matching import ColourGraph, Graph, WordNetGraph, farthest, match, named_colours
from ._wordnet import base_forms
from ._words import TaggedWord

Replacement = tuple[str, str] | None
"""A replacement and its reason, or None to leave the word alone."""


class Change(NamedTuple):
    """One word's replacement, which is empty for a deletion."""

    word: TaggedWord
    replacement: str
    reason: str
    agreement: bool = False


@dataclass(eq=False)
class Rule:
    """An edit of one part of speech. A vocabulary is a set of (word, tag) pairs."""

    pos: str

    def select(self, words: Sequence[TaggedWord]) -> list[TaggedWord]:
        """Return the words of a caption that the edit is about."""
        return [word for word in words if word.pos == self.pos]

    def fit(self, vocabulary: set[tuple[str, str]]) -> dict[Any, str]:
        """Learn from a vocabulary, and return the substitutions that hold in every caption."""
        return {}

    def prepare(self, captions: Sequence[Sequence[TaggedWord]]) -> Rule:
        """Return a rule that is ready for these captions' words. This one stays as it is."""
        return self

    def changes(self, words: list[TaggedWord], seed: str) -> Iterable[Change]:
        """Return the changes to one caption's selected words, in the caption's order."""
        raise NotImplementedError


@dataclass(eq=False)
class Substitute(Rule):
    """Replace each word by what a function of the word and its part of speech finds."""

    find: Callable[[str, str], Replacement]

    def fit(self, vocabulary: set[tuple[str, str]]) -> dict[Any, str]:
        words = sorted({text for text, _ in vocabulary})
        return {w: found[0] for w in words if (found := self.find(w, self.pos)) and found[0] != w}

    def changes(self, words: list[TaggedWord], seed: str) -> Iterator[Change]:
        for word in words:
            if found := self.find(word.text, self.pos):
                yield Change(word, *found)


class Match(Rule):
    """Replace each word by its partner in a matching of the vocabulary, or one for each tag."""

    def __init__(self, pos: str, by_tag: bool = False) -> None:
        super().__init__(pos)
        self.by_tag = by_tag
        self.graph: Graph = WordNetGraph(pos)
        self.targets: dict[str, frozenset[str]] = {}
        self.partners: dict[tuple[str, str], tuple[str, str]] = {}

    def fit(self, vocabulary: set[tuple[str, str]]) -> dict[Any, str]:
        for group, sources in self._nodes(vocabulary).items():
            self.targets[group] = self._targets(sources)
            matched = match(self.graph, frozenset(sources), self.targets[group])
            self.partners.update(((word, group), found) for word, found in matched.items())
        self.partners = self._extended(vocabulary)
        return {
            key if self.by_tag else key[0]: found[0] for key, found in sorted(self.partners.items())
        }

    def prepare(self, captions: Sequence[Sequence[TaggedWord]]) -> Rule:
        ready = copy.copy(self)
        ready.partners = self._extended({(w.text, w.tag) for words in captions for w in words})
        return ready

    def changes(self, words: list[TaggedWord], seed: str) -> Iterator[Change]:
        for word in words:
            if found := self.partners.get((word.text, word.tag if self.by_tag else "")):
                yield Change(word, *found)

    def _nodes(self, vocabulary: set[tuple[str, str]]) -> dict[str, set[str]]:
        groups = defaultdict(set)
        for text, tag in vocabulary:
            if base_forms(text, self.pos):
                groups[tag if self.by_tag else ""].add(text)
        return groups

    def _targets(self, sources: set[str]) -> frozenset[str]:
        return frozenset(sources)

    def _extended(self, vocabulary: set[tuple[str, str]]) -> dict[tuple[str, str], tuple[str, str]]:
        """Return the partners, with one for each word that the matching does not hold."""
        partners = dict(self.partners)
        for group, nodes in self._nodes(vocabulary).items():
            # A tag that offers no partner borrows from the other tags.
            for targets in (self.targets.get(group), frozenset().union(*self.targets.values())):
                missing = [word for word in nodes if (word, group) not in partners]
                if missing and targets:
                    found = farthest(self.graph, missing, targets)
                    partners.update(((word, group), partner) for word, partner in found.items())
        return partners


class Recolour(Match):
    """Match the vocabulary's colours with one another, or with all the named colours."""

    def __init__(self, pos: str, all_colours: bool) -> None:
        super().__init__(pos)
        self.all_colours = all_colours
        self.graph = ColourGraph()

    def changes(self, words: list[TaggedWord], seed: str) -> Iterator[Change]:
        for word in words:
            parts = word.text.split("-")
            found = {part: self.partners[part, ""] for part in parts if (part, "") in self.partners}
            if found and _colours_in(word.text):
                new = "-".join(found[part][0] if part in found else part for part in parts)
                yield Change(word, new, "; ".join(reason for _, reason in found.values()))

    def _nodes(self, vocabulary: set[tuple[str, str]]) -> dict[str, set[str]]:
        return {"": {colour for text, _ in vocabulary for colour in _colours_in(text)}}

    def _targets(self, sources: set[str]) -> frozenset[str]:
        return frozenset(named_colours() if self.all_colours else sources)


def _colours_in(word: str) -> list[str]:
    """Return the colours in "red" or "red-haired". In "snow-covered", snow is no colour."""
    return [part for part in word.split("-") if part in named_colours() and part != "snow"]


class Draw(Rule):
    """Replace each occurrence by another word of the vocabulary, at random."""

    def fit(self, vocabulary: set[tuple[str, str]]) -> dict[Any, str]:
        self.words = sorted({text for text, _ in vocabulary})
        return {}

    def changes(self, words: list[TaggedWord], seed: str) -> Iterator[Change]:
        draw = random.Random(seed).random
        for word in words:
            same = _SPELLINGS.get(word.text, word.text)
            if others := [other for other in self.words if _SPELLINGS.get(other, other) != same]:
                reason = "drawn at random from the vocabulary"
                yield Change(word, others[int(draw() * len(others))], reason)


_SPELLINGS = {
    "amidst": "amid",
    "amongst": "among",
    "besides": "beside",
    "thru": "through",
    "till": "until",
    "towards": "toward",
    "whilst": "while",
}


@dataclass(eq=False)
class Permute(Rule):
    """Shuffle a caption's words, or those of each tag, so that as many as possible change."""

    by_tag: bool = False

    def changes(self, words: list[TaggedWord], seed: str) -> list[Change]:
        draw = random.Random(seed).random
        shuffled = sorted(words, key=lambda _: draw())
        changes: list[Change] = []
        for group in _grouped(shuffled, lambda word: self.by_tag and word.tag):
            # With equal words side by side, a turn by the longest run leaves the fewest in place.
            runs = _grouped(group, lambda word: word.text)
            ring = [word for run in runs for word in run]
            turn = max(map(len, runs))
            changes += map(_moved, ring, ring[turn:] + ring[:turn])
        return sorted(changes, key=lambda change: change.word.start)


class SwapNumbers(Rule):
    """Exchange the places of the first singular and the first plural noun, and so on."""

    def changes(self, words: list[TaggedWord], seed: str) -> list[Change]:
        singulars = [word for word in words if word.tag == "NN"]
        plurals = [word for word in words if word.tag == "NNS"]
        changes = [*map(_moved, singulars, plurals), *map(_moved, plurals, singulars)]
        return sorted(changes, key=lambda change: change.word.start)


def _moved(place: TaggedWord, word: TaggedWord) -> Change:
    return Change(place, word.text, f"moved from character {word.start}")


def _grouped(
    words: list[TaggedWord], key: Callable[[TaggedWord], Hashable]
) -> list[list[TaggedWord]]:
    groups = defaultdict(list)
    for word in words:
        groups[key(word)].append(word)
    return list(groups.values())
