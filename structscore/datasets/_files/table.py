"""The stream of rows that every reader gives."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import chain, count, islice, tee
from pathlib import Path
from typing import Any

from ..._wording import worded

# A row's line, position or key; and its cells by column, or else what is wrong with it.
Record = tuple[Any, dict[str, Any] | str]

HEAD_ROWS = 200


class Table:
    """Rows that can be iterated once. The first ones are read ahead, to find the columns.

    Attributes
    ----------
    name : str
    unit : str
        The word for a row in messages, such as "Line".
    folder : Path
        Where relative paths start.
    columns : dict of str to list
        Each column's cells in the first rows.
    """

    def __init__(self, name: Any, records: Iterable[Record], unit: str, folder: Path) -> None:
        self.name, self.unit, self.folder = str(name), unit, folder
        self._records, ahead = tee(records)
        head = list(islice((row for _, row in ahead if not isinstance(row, str)), HEAD_ROWS))
        if not head and (first := next(self._records, None)):
            raise ValueError(f"{self.where(first[0])} {first[1]}")
        if not head:
            raise ValueError(f"{name} has no rows. Pass a source with at least one caption.")
        self.columns = {key: [row.get(key) for row in head] for key in dict.fromkeys(chain(*head))}

    def __iter__(self) -> Iterator[Record]:
        return self._records

    def where(self, place: Any) -> str:
        """Name a row for a message."""
        return f"{self.unit} {place} of {self.name}"

    def find(self, name: str) -> str | None:
        """Return the column of this name, whatever its case and punctuation."""
        found = [key for key in self.columns if match_key(key) == match_key(name)]
        if name in found and f"{name} " not in found:
            return name
        if len(found) > 1:
            raise ValueError(f"{self.name} has {len(found)} columns {name!r}. Rename all but one.")
        return found[0] if found else None

    def require(self, name: str) -> str:
        """Return the column of this name, or raise."""
        if (found := self.find(name)) is None:
            raise ValueError(
                f"{self.name} has no column {name!r}. Its columns are {list(self.columns)}: "
                "correct the name, or pass another file."
            )
        return found

    def keep(self, column: str, wanted: Callable[[Any], bool], message: str) -> Table:
        """Return the rows whose cell in a column is wanted, and those that cannot be read.

        If no row is wanted, raise ``message``, with some of the column's values in place of "{}".
        """

        def records() -> Iterator[Record]:
            others: set[str] = set()
            matched = False
            for place, row in self:
                if isinstance(row, str) or wanted(row.get(column)):
                    matched |= not isinstance(row, str)
                    yield place, row
                elif len(others) < 10:
                    others.add(str(row.get(column)))
            if not matched:
                raise ValueError(message.replace("{}", str(sorted(others)), 1))

        return Table(self.name, records(), self.unit, self.folder)

    def select(self, column: str, value: str | None, parameter: str) -> Table:
        """Return the rows that have a parameter's value in a column, or all if it is None."""
        if value is None:
            return self
        message = f"{worded(parameter)} must be one of {{}}; got {value!r}."
        wanted = match_key(str(value))
        return self.keep(self.require(column), lambda cell: match_key(str(cell)) == wanted, message)


@lru_cache(maxsize=1024)
def match_key(name: str) -> str:
    """Return the form in which names are compared: without case, spaces or punctuation."""
    return re.sub(r"[\W_]+", "", name).casefold()


def unique_names(names: Iterable[Any]) -> list[str]:
    """Return a header's names, with spaces after those that repeat an earlier one."""
    seen: defaultdict[str, Iterator[int]] = defaultdict(count)
    return [name + " " * next(seen[name]) for name in map(str, names)]
