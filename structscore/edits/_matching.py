"""Pair each word with a distant one, by minimum-weight bipartite matching."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import numpy as np

from ._wordnet import ancestors, base_forms

_SRGB_TO_XYZ = np.array(
    [
        [0.4124564, 0.3575761, 0.1804375],
        [0.2126729, 0.7151522, 0.0721750],
        [0.0193339, 0.1191920, 0.9503041],
    ]
)


@dataclass(frozen=True)
class WordNetGraph:
    """Words of one part of speech, joined by their path similarity.

    ``measure`` puts the size of a weight into words, for `ContrastiveEditor.trace`.
    """

    pos: str
    measure = "WordNet path similarity {:.3f}"

    def weights(self, sources: Sequence[str], targets: Sequence[str]) -> np.ndarray:
        """Return the edges' weights: infinite between a word and a form of itself."""
        weights = path_similarities(sources, targets, self.pos)
        columns = _by_base_form(tuple(targets), self.pos)
        for i, source in enumerate(sources):
            for form in base_forms(source, self.pos):
                weights[i, columns.get(form, [])] = np.inf
        return weights


@dataclass(frozen=True)
class ColourGraph:
    """Named colours, joined by their negated distance."""

    measure = "CIELAB distance {:.1f}"

    def weights(self, sources: Sequence[str], targets: Sequence[str]) -> np.ndarray:
        """Return the edges' weights: infinite between two names of one colour."""
        distances = colour_distances(sources, targets)
        return np.where(distances > 0, -distances, np.inf)


Graph = WordNetGraph | ColourGraph


def path_similarities(sources: Sequence[str], targets: Sequence[str], pos: str) -> np.ndarray:
    """Return NLTK's path similarity between the first senses of words that WordNet holds.

    The shortest path between two senses runs through a shared ancestor. So each ancestor of a
    source gives a path to all the targets below it at once, where NLTK searches for each pair.
    """
    below = _descendants(tuple(targets), pos)
    lengths = np.full((len(sources), len(targets)), np.inf)
    for row, source in zip(lengths, sources, strict=True):
        for ancestor, steps_up in ancestors(source, pos).items():
            if ancestor in below:
                columns, steps_down = below[ancestor]
                row[columns] = np.minimum(row[columns], steps_up + steps_down)
    return 1 / (lengths + 1)


@lru_cache(32)
def _descendants(words: tuple[str, ...], pos: str) -> dict[str, np.ndarray]:
    """Return two rows for each ancestor: the positions of the words below it, and their steps."""
    below = group_by_key(
        (ancestor, (position, steps))
        for position, word in enumerate(words)
        for ancestor, steps in ancestors(word, pos).items()
    )
    return {ancestor: np.array(pairs).T.copy() for ancestor, pairs in below.items()}


@lru_cache(32)
def _by_base_form(words: tuple[str, ...], pos: str) -> dict[str, list[int]]:
    """Return, for each base form, the positions of the words that have it."""
    return group_by_key((form, i) for i, word in enumerate(words) for form in base_forms(word, pos))


def group_by_key(pairs: Iterable[tuple[Any, Any]]) -> dict[Any, list[Any]]:
    """Return the values of each key in (key, value) pairs, in their order."""
    groups: dict[Any, list[Any]] = {}
    for key, value in pairs:
        groups.setdefault(key, []).append(value)
    return groups


@cache
def named_colours() -> dict[str, np.ndarray]:
    """Return the CIELAB coordinates, under D65, of the 148 CSS colours that matplotlib names."""
    from matplotlib.colors import CSS4_COLORS, to_rgb

    return {name: _to_lab(np.array(to_rgb(code))) for name, code in sorted(CSS4_COLORS.items())}


def colour_distances(sources: Sequence[str], targets: Sequence[str]) -> np.ndarray:
    """Return the CIE76 difference, the distance in CIELAB, between each pair of named colours."""
    colours = named_colours()
    first, second = (np.reshape([colours[n] for n in side], (-1, 3)) for side in (sources, targets))
    # Rounding keeps the last bits of a platform's arithmetic from deciding a tie.
    return np.linalg.norm(first[:, None] - second, axis=-1).round(6)


def _to_lab(rgb: np.ndarray) -> np.ndarray:
    linear = np.where(rgb <= 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)
    xyz = _SRGB_TO_XYZ @ linear / _SRGB_TO_XYZ.sum(axis=1)
    x, y, z = np.where(xyz > (6 / 29) ** 3, np.cbrt(xyz), xyz * (29 / 6) ** 2 / 3 + 4 / 29)
    return np.array([116 * y - 16, 500 * (x - y), 200 * (y - z)])


def assign(weights: np.ndarray) -> list[tuple[int, int]]:
    """Return the lightest of the largest matchings. An infinite weight is a missing edge."""
    from scipy.optimize import linear_sum_assignment

    present = np.isfinite(weights)
    if not present.any():
        return []
    low, high = weights.min(), weights.max(where=present, initial=-np.inf)
    # One missing edge then costs more than any choice among the others can save.
    penalty = high + (high - low + 1) * min(weights.shape)
    rows, columns = linear_sum_assignment(np.where(present, weights, penalty))
    return [(int(i), int(j)) for i, j in zip(rows, columns, strict=True) if present[i, j]]


@lru_cache(maxsize=32)
def match(
    graph: Graph, sources: frozenset[str], targets: frozenset[str]
) -> dict[str, tuple[str, str]]:
    """Return each matched source's partner and the reason. Callers share the result."""
    rows, columns = _scrambled(sources, "source"), _scrambled(targets, "target")
    weights = graph.weights(rows, columns)
    return {
        rows[i]: (columns[j], f"optimal matching, {graph.measure.format(abs(weights[i, j]))}")
        for i, j in assign(weights)
    }


@lru_cache(2**12)
def farthest(graph: Graph, word: str, targets: frozenset[str]) -> tuple[str, str] | None:
    """Return the most distant target and the reason, or None if no target can replace the word."""
    columns = _scrambled(targets, "target")
    [weights] = graph.weights([word], columns)
    if not np.isfinite(weights).any():
        return None
    ties = np.flatnonzero(weights == weights.min())
    j = ties[_digest(word) % len(ties)]
    return columns[j], f"most distant candidate, {graph.measure.format(abs(weights[j]))}"


@lru_cache(32)
def _scrambled(words: frozenset[str], side: str) -> tuple[str, ...]:
    """Fix the order that settles ties. Alphabetical order would pair words that start alike."""
    return tuple(sorted(words, key=lambda word: (_digest(f"{side} {word}"), word)))


def _digest(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), "big")
