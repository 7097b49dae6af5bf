"""The table of evidence for one image and some captions, and the sources that fill it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ._detections import read_detections
from ._logic import Logic
from ._maps import WHOLE, Columns, Found, WordMaps
from ._outlines import read_outlines
from ._whole import read_whole
from ._word_maps import read_maps

EvidenceSource = Callable[[WordMaps], Found]

SOURCES: list[EvidenceSource] = [
    read_whole,
    read_maps,
    read_outlines,
    read_detections,
]


class Evidence(NamedTuple):
    """What the sources found. A column that a source leaves out counts as 0.

    Attributes
    ----------
    checks : dict
        For each test, its columns. A test that no source answers has none.
    sizes : dict
        For each test, how many checks it has.
    whole : dict
        The columns that have one number for each caption.
    logic : Logic
    is_checked : ndarray of bool, shape (distinct claims,)
        Whether every check of the claim has some evidence.
    """

    checks: dict[str, Columns]
    sizes: dict[str, int]
    whole: Columns
    logic: Logic
    is_checked: np.ndarray

    @classmethod
    def gather(cls, maps: WordMaps, more: Iterable[EvidenceSource] = ()) -> Evidence:
        """Ask every source, and then any others."""
        plan = maps.queries.claims
        found: dict[str, Columns] = {name: {} for name in (WHOLE, *plan.checks)}
        for source in (*SOURCES, *more):
            for name, columns in source(maps):
                found[name] |= columns
        whole, sizes = found.pop(WHOLE), {test: len(own) for test, own in plan.checks.items()}
        return cls.of(found, sizes, whole, plan.logic)

    @classmethod
    def of(
        cls, checks: dict[str, Columns], sizes: dict[str, int], whole: Columns, logic: Logic
    ) -> Evidence:
        """Return the table of these columns."""
        answered = np.repeat([*(bool(checks[test]) for test in sizes), True], [*sizes.values(), 1])
        is_checked = answered[logic.options].all(axis=1)[logic.claims].all(axis=1)
        return cls(checks, sizes, whole, logic, is_checked)

    def only(self, is_kept: Callable[[str], bool]) -> Evidence:
        """Return the table with some of its checks' columns, chosen by name."""
        checks = {
            test: {name: column for name, column in columns.items() if is_kept(name)}
            for test, columns in self.checks.items()
        }
        return self.of(checks, self.sizes, self.whole, self.logic)

    @classmethod
    def stack(cls, tables: Sequence[Evidence]) -> Evidence:
        """Join the tables of several images, with their captions one after another."""
        tests = list(dict.fromkeys(test for table in tables for test in table.sizes))
        sizes = np.array([[table.sizes.get(test, 0) for test in tests] for table in tables])
        starts = (np.cumsum(sizes.T) - sizes.T.ravel()).reshape(sizes.T.shape).T
        places = [
            np.concatenate([own[tests.index(t)] + np.arange(n) for t, n in table.sizes.items()])
            for table, own in zip(tables, starts, strict=True)
        ]
        checks = {
            test: _joined([table.checks.get(test, {}) for table in tables], lengths)
            for test, lengths in zip(tests, sizes.T, strict=True)
        }
        logics = [table.logic for table in tables]
        return cls(
            checks,
            dict(zip(tests, sizes.sum(axis=0).tolist(), strict=True)),
            _joined([table.whole for table in tables], [logic.captions for logic in logics]),
            Logic.stack(logics, places),
            np.concatenate([table.is_checked for table in tables]),
        )

    def reordered(self, places: np.ndarray) -> Evidence:
        """Return the same with each caption moved to its place."""
        whole: Columns = {
            name: np.asarray(column)[np.argsort(places)] for name, column in self.whole.items()
        }
        return self._replace(
            whole=whole, logic=self.logic._replace(owners=places[self.logic.owners])
        )


def _joined(tables: list[Columns], lengths: Iterable[int]) -> Columns:
    parts = list(zip(tables, lengths, strict=True))
    return {
        name: np.concatenate([np.broadcast_to(t.get(name, 0), n) for t, n in parts], dtype="f4")
        for name in dict.fromkeys(name for table in tables for name in table)
    }
