"""What a head learns from: pairs of an image and a caption, and what should hold among them."""

from __future__ import annotations

import zlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from ..samples._api import Picture

FOLDS = 2


class Pair(NamedTuple):
    """With ``as_whole``, the caption is taken to make no claim but that of its whole."""

    picture: Picture
    text: Any
    as_whole: bool = False


def fold_of(picture: Picture) -> int:
    """Return which part an image is in. It is read against the prototypes of the other parts."""
    return zlib.crc32(picture.key.encode()) % FOLDS


@dataclass
class Lessons:
    """Pairs are known by their numbers. Each job counts equally, whatever its size.

    Attributes
    ----------
    pairs : list of Pair
    contests : dict
        For each job, pairs that should score above others, as (share, winner, rivals).
    labels : dict
        For each job, pairs with whether the caption is true.
    twins : dict
        For each job, a true and a false caption of one image. Every claim of the first holds, and
        of those that only the second makes, at least one does not.
    """

    pairs: list[Pair] = field(default_factory=list)
    contests: dict[str, list[tuple[float, int, list[int]]]] = field(
        default_factory=partial(defaultdict, list)
    )
    labels: dict[str, list[tuple[int, bool]]] = field(default_factory=partial(defaultdict, list))
    twins: dict[str, list[tuple[int, int]]] = field(default_factory=partial(defaultdict, list))
    _numbers: dict[tuple[str, Any, bool], int] = field(default_factory=dict)

    def number(self, picture: Picture, text: Any, as_whole: bool = False) -> int:
        """Return the number of a pair, which is added if it is new."""
        key = (picture.key, text if isinstance(text, str) else id(text), as_whole)
        if key not in self._numbers:
            self._numbers[key] = len(self.pairs)
            self.pairs.append(Pair(picture, text, as_whole))
        return self._numbers[key]

    def rank(
        self, job: str, winner: int, rivals: Sequence[tuple[Picture, Any]], share: float = 1.0
    ) -> None:
        """Add a pair that should score above some others."""
        if rivals:
            self.contests[job].append((share, winner, [self.number(*pair) for pair in rivals]))

    def judge(
        self, job: str, picture: Picture, true: Any, false: Any, as_whole: bool = False
    ) -> None:
        """Add a true caption and a false one, for their verdicts and their claims."""
        first, second = (self.number(picture, text, as_whole) for text in (true, false))
        self.labels[job] += [(first, True), (second, False)]
        self.twins[job].append((first, second))

    def choose(self, job: str, picture: Picture, true: Any, false: Any) -> None:
        """Add a true caption and a false one, to be ranked as well."""
        self.judge(job, picture, true, false)
        self.rank(job, self.number(picture, true), [(picture, false)])
