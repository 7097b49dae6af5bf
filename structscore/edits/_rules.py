"""The kinds of edit: which word becomes which, and why.

Pickled editors name these classes and their attributes.
"""

from __future__ import annotations

import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ._matching import (
    ColourGraph,
    Graph,
    WordNetGraph,
    farthest,
    group_by_key,
    match,
    named_colours,
)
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

    def changes(self, words: list[TaggedWord], seed: str) -> Iterable[Change]:
        """Return the changes to one caption's selected words, in any order."""
        return (Change(word, *found) for word in words if (found := self.replace(word)))

    def replace(self, word: TaggedWord) -> Replacement:
        """Return what one word becomes in any caption."""
        raise NotImplementedError


@dataclass(eq=False)
class Substitute(Rule):
    """Replace each word by what a function of the word and its part of speech finds."""

    find: Callable[[str, str], Replacement]

    def fit(self, vocabulary: set[tuple[str, str]]) -> dict[Any, str]:
        words = sorted({text for text, _ in vocabulary})
        return {w: found[0] for w in words if (found := self.find(w, self.pos)) and found[0] != w}

    def replace(self, word: TaggedWord) -> Replacement:
        return self.find(word.text, self.pos)


class Match(Rule):
    """Replace each word by its partner in a matching of the vocabulary.

    With ``by_tag``, the words of each Penn tag are a *group* with a matching of its own.
    Otherwise all words are in the group "".
    """

    def __init__(self, pos: str, by_tag: bool = False) -> None:
        super().__init__(pos)
        self.by_tag = by_tag
        self.graph: Graph = WordNetGraph(pos)
        self.targets: dict[str, frozenset[str]] = {}
        self.partners: dict[tuple[str, str], tuple[str, str]] = {}

    def fit(self, vocabulary: set[tuple[str, str]]) -> dict[Any, str]:
        groups = self._groups(vocabulary)
        for group, sources in groups.items():
            self.targets[group] = self._targets(sources)
            matched = match(self.graph, frozenset(sources), self.targets[group])
            self.partners.update(((word, group), found) for word, found in matched.items())
        return {
            (word, group) if self.by_tag else word: found[0]
            for word, group in sorted((word, group) for group in groups for word in groups[group])
            if (found := self._partner(word, group))
        }

    def replace(self, word: TaggedWord) -> Replacement:
        group = word.tag if self.by_tag else ""
        return self._partner(word.text, group) if base_forms(word.text, self.pos) else None

    def _groups(self, vocabulary: set[tuple[str, str]]) -> dict[str, list[str]]:
        known = ((text, tag) for text, tag in vocabulary if base_forms(text, self.pos))
        return group_by_key((tag if self.by_tag else "", text) for text, tag in known)

    def _targets(self, sources: list[str]) -> frozenset[str]:
        return frozenset(sources)

    def _partner(self, word: str, group: str) -> Replacement:
        """A word outside the matching takes the farthest target of its group, or else of any."""
        return (
            self.partners.get((word, group))
            or farthest(self.graph, word, self.targets.get(group, frozenset()))
            or farthest(self.graph, word, frozenset().union(*self.targets.values()))
        )


class Recolour(Match):
    """Match the vocabulary's colours with one another, or with all the named colours."""

    def __init__(self, pos: str, all_colours: bool) -> None:
        super().__init__(pos)
        self.all_colours = all_colours
        self.graph = ColourGraph()

    def replace(self, word: TaggedWord) -> Replacement:
        found = {c: partner for c in _colours_in(word.text) if (partner := self._partner(c, ""))}
        parts = (found[part][0] if part in found else part for part in word.text.split("-"))
        return ("-".join(parts), "; ".join(why for _, why in found.values())) if found else None

    def _groups(self, vocabulary: set[tuple[str, str]]) -> dict[str, list[str]]:
        return {"": [colour for text, _ in vocabulary for colour in _colours_in(text)]}

    def _targets(self, sources: list[str]) -> frozenset[str]:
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

    def changes(self, words: list[TaggedWord], seed: str) -> Iterator[Change]:
        draw = random.Random(seed).random
        shuffled = sorted(words, key=lambda _: draw())
        for group in group_by_key((self.by_tag and word.tag, word) for word in shuffled).values():
            # With equal words side by side, a turn by the longest run leaves the fewest in place.
            runs = group_by_key((word.text, word) for word in group).values()
            ring = [word for run in runs for word in run]
            turn = max(map(len, runs))
            yield from map(_moved, ring, ring[turn:] + ring[:turn])


class SwapNumbers(Rule):
    """Exchange the places of the first singular and the first plural noun, and so on."""

    def changes(self, words: list[TaggedWord], seed: str) -> list[Change]:
        singulars = [word for word in words if word.tag == "NN"]
        plurals = [word for word in words if word.tag == "NNS"]
        return [*map(_moved, singulars, plurals), *map(_moved, plurals, singulars)]


def _moved(place: TaggedWord, word: TaggedWord) -> Change:
    return Change(place, word.text, f"moved from character {word.start}")
