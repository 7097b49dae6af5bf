"""How the checks of some captions make up their claims, as arrays."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from ..text._api import Check, Claim
from ._tests import group_of, groups

T = TypeVar("T", bound=Hashable)


class Logic(NamedTuple):
    """A claim holds if all the checks of any of its options pass or, if denied, unless they do.

    Attributes
    ----------
    options : ndarray of shape (distinct options, most checks)
        Positions among the checks, which lie test after test. -1 fills a row.
    claims : ndarray of shape (distinct claims, most options)
        Positions among the options. The first fills a row.
    denied : ndarray of bool, shape (distinct claims,)
    groups : ndarray of shape (distinct claims,)
        Positions in ``groups()``.
    members, owners : ndarray of shape (claims,)
        For each claim of each caption in turn, its distinct claim and its caption.
    captions : int
        How many there are.
    """

    options: np.ndarray
    claims: np.ndarray
    denied: np.ndarray
    groups: np.ndarray
    members: np.ndarray
    owners: np.ndarray
    captions: int

    @classmethod
    def of(cls, each: Sequence[list[Claim]]) -> tuple[dict[str, list[Check]], Logic]:
        """Return the distinct checks of each test, and the logic of these captions' claims."""
        flat = [claim for claims in each for claim in claims]
        distinct, members = number((c.checks, c.alternatives, c.denied) for c in flat)
        options, _ = number(option for first, rest, _ in distinct for option in (first, *rest))
        by_test: dict[str, list[Check]] = {}
        for check in dict.fromkeys(check for option in options for check in option):
            by_test.setdefault(check.test, []).append(check)
        checks = {c: i for i, c in enumerate(c for some in by_test.values() for c in some)}
        places, names = {option: i for i, option in enumerate(options)}, groups()
        firsts = np.unique(members, return_index=True)[1]
        return by_test, cls(
            _padded([[checks[check] for check in option] for option in options]),
            _filled([[places[option] for option in (first, *rest)] for first, rest, _ in distinct]),
            np.array([denied for *_, denied in distinct]),
            np.array([names.index(group_of(flat[first])) for first in firsts]),
            members,
            np.repeat(np.arange(len(each)), list(map(len, each))),
            len(each),
        )

    @classmethod
    def stack(cls, logics: Sequence[Logic], checks: Sequence[np.ndarray]) -> Logic:
        """Join several, given the new position of each one's checks."""
        options: list[list[int]] = []
        claims: list[list[int]] = []
        members, owners, captions = [], [], 0
        for logic, places in zip(logics, checks, strict=True):
            members.append(logic.members + len(claims))
            owners.append(logic.owners + captions)
            claims += (logic.claims + len(options)).tolist()
            options += np.append(places, -1)[logic.options].tolist()
            captions += logic.captions
        return cls(
            _padded(options),
            _filled(claims),
            np.concatenate([logic.denied for logic in logics]),
            np.concatenate([logic.groups for logic in logics]),
            np.concatenate(members),
            np.concatenate(owners),
            captions,
        )


def number(items: Iterable[T]) -> tuple[list[T], np.ndarray]:
    """Return the distinct items, and each item's position among them."""
    numbers: dict[T, int] = {}
    positions = np.array([numbers.setdefault(item, len(numbers)) for item in items], dtype=np.intp)
    return list(numbers), positions


def _padded(rows: list[list[int]]) -> np.ndarray:
    width = max(map(len, rows))
    return np.array([row + [-1] * (width - len(row)) for row in rows], dtype=np.intp)


def _filled(rows: list[list[int]]) -> np.ndarray:
    padded = _padded(rows)
    return np.where(padded < 0, padded[:, :1], padded)
