"""False captions and false checks, made from true ones."""

from __future__ import annotations

import random
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from sklearn.preprocessing import normalize
from sklearn.utils import check_random_state

from ...evidence._api import CHECK_TYPES, Captions, terms_of
from ...samples._api import normalise
from ...text._api import Check, singular

# The edits that make a caption false. Each caption gets one of those that change it.
_FALSIFYING: tuple[dict[str, Any], ...] = (
    {"pos": "noun", "edit": "external", "scope": "single"},
    {"pos": "noun", "edit": "permute"},
    {"pos": "adj", "edit": "color_in", "scope": "single"},
    {"pos": "adj", "edit": "antonym", "scope": "single"},
    {"pos": "verb", "edit": "external", "scope": "single"},
    {"pos": "num", "edit": "count", "scope": "single"},
    {"pos": "adp", "edit": "spatial", "scope": "single"},
)
_NEIGHBOURS = 60
_TRIES = 6
# Cosines of centred vectors. Words that lie between the two are synonyms, unless both are common
# and those who use one of them for a thing seldom use the other.
_UNRELATED, _SAME = 0.5, 0.85
_COMMON, _SELDOM = 20, 0.4


def false_twins(captions: list[str], random_state: Any) -> dict[int, str]:
    """Return, by row, a false twin of each caption that some edit changes."""
    from ...edits import ContrastiveEditor

    generator = check_random_state(random_state)
    seed = int(generator.randint(2**31 - 1))
    options: dict[str, Any] = {"keep_grammar": True, "random_state": seed}
    edited = [ContrastiveEditor(**edit | options).fit_transform(captions) for edit in _FALSIFYING]
    twins = {}
    for row, (caption, *versions) in enumerate(zip(captions, *edited, strict=True)):
        if changed := [
            str(text) for text in versions if normalise(text) not in ("", normalise(caption))
        ]:
            twins[row] = changed[generator.randint(len(changed))]
    return twins


class FalseChecks:
    """Draws, for a true check of an image, a similar one that only other images pass.

    A check counts as false if none of the image's captions says it, in any words.

    Parameters
    ----------
    true : sequence of list of Check
        For each image, the checks of its captions.
    wholes : ndarray of shape (images, width)
    captions : Captions
        With the vectors of all those checks.
    """

    def __init__(self, true: Sequence[list[Check]], wholes: np.ndarray, captions: Captions) -> None:
        self._true, self._captions, self._offsets = true, captions, wholes - wholes.mean(axis=0)
        self._described = [row for row, checks in enumerate(true) if checks]
        others = np.array(self._described, dtype=int)
        self._near = {
            row: others[np.argsort(-wholes[others] @ wholes[row])[1 : 1 + _NEIGHBOURS]].tolist()
            for row in self._described
        }
        self._said: dict[Any, list[Check]] = defaultdict(list)
        self._names: list[set[str]] = [set() for _ in true]
        self._words: dict[tuple[int, str], set[str]] = defaultdict(set)
        name_terms, word_terms = {}, {}
        for row, check in ((row, check) for row, each in enumerate(true) for check in each):
            name = singular(check.thing.name)
            if check.type in ("presence", "phrase"):
                self._names[row].add(name)
                name_terms[name] = terms_of(check)[0]
            elif CHECK_TYPES[check.type].encodes == "word" and check.word:
                self._words[row, name].add(check.word)
                word_terms[check.word] = terms_of(check)[1]
                self._said[check.type].append(check)
                self._said[check.type, name].append(check)
        self._is_like_name = _synonyms(name_terms, captions, self._names)
        self._is_like_word = _synonyms(word_terms, captions, list(self._words.values()))

    def draw(self, row: int, check: Check, generator: random.Random) -> Check | None:
        """Return a false twin of a true check of an image, if one is found in a few tries."""
        tries = (self._try(row, check, generator) for _ in range(_TRIES))
        return next((twin for twin in tries if twin and twin not in self._true[row]), None)

    def _try(self, row: int, check: Check, generator: random.Random) -> Check | None:
        if check.type in ("count", "one_or_many"):
            stated, wrong = check.value[0], -check.value[0]
            if check.type == "count":
                wrong = stated + generator.choice([-2, -1, -1, 1, 1, 2])
                wrong = wrong if wrong > 0 else stated + 1
            said = (c for c in self._true[row] if c[:2] == check[:2] and c.value[0] == wrong)
            return None if any(said) else check._replace(value=(wrong, check.value[1]))
        if check.type in self._said:
            return self._other_word(row, check, generator)
        rows = self._near[row] if self._near[row] and generator.random() < 0.7 else self._described
        checks = self._true[generator.choice(rows)]
        pool = [c for c in checks if c.type == check.type and bool(c.word) == bool(check.word)]
        twin = generator.choice(pool) if pool else None
        is_said = twin and self._is_like_name(singular(twin.thing.name), self._names[row])
        return None if is_said else twin

    def _other_word(self, row: int, check: Check, generator: random.Random) -> Check | None:
        """Give a thing the attribute of another in the image, or one that such things have."""
        name, chance = singular(check.thing.name), generator.random()
        names = (other for other in self._names[row] if self._is_like_name(name, [other]))
        said = set().union(*(self._words.get((row, other), ()) for other in (name, *names)))
        pool = self._said[check.type, name]
        pool = pool if len(pool) > 10 and chance < 0.85 else self._said[check.type]
        if chance < 0.25:
            pool = [c for c in self._true[row] if c.type == check.type and c != check] or pool
        # Of a few words, the one that best fits the whole image is often true of the background.
        twins = [
            check._replace(word=c.word) for c in generator.choices(pool, k=generator.randint(1, 4))
        ]
        twins = [twin for twin in twins if not self._is_like_word(twin.word, said)] or [check]
        twin = max(twins, key=lambda twin: self._fit(row, twin))
        if check.other_word and (generator.random() < 0.6 or twin.word == check.other_word):
            value = (-check.value[0], 0)
            twin = check._replace(word=check.other_word, other_word=check.word, value=value)
        return None if self._is_like_word(twin.word, said) else twin

    def _fit(self, row: int, check: Check) -> float:
        """Return how much better a check's word fits this image than the mean image."""
        return float(self._captions.centred_vector(terms_of(check)[1]) @ self._offsets[row])


def _synonyms(
    terms: dict[str, Any], captions: Captions, bags: Sequence[set[str]]
) -> Callable[[str, Iterable[Hashable]], bool]:
    """Return a test of whether a word may mean the same as any of some others.

    ``bags`` hold the words that different captions used of the same image, or of the same thing.
    """
    rows: dict[Any, int] = {word: row for row, word in enumerate(terms)}
    vectors = normalize(
        [*map(captions.centred_vector, terms.values()), captions.centred_vector(())]
    ).astype("f4")
    cells = np.reshape([(i, rows[word]) for i, bag in enumerate(bags) for word in bag], (-1, 2))
    used = csr_array((np.ones(len(cells), "f4"), cells.T.astype(int)), (len(bags), len(vectors)))
    counts, cosines = used.sum(axis=0), vectors @ vectors.T
    rarer = np.minimum.outer(counts, counts)
    are_told_apart = (rarer >= _COMMON) & ((used.T @ used).toarray() < _SELDOM * rarer)
    alike = (cosines > _SAME) | ((cosines > _UNRELATED) & ~are_told_apart)
    return lambda word, others: any(
        word == other or alike[rows.get(word, -1), rows.get(other, -1)] for other in others
    )
