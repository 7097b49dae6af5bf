"""Naming a parameter in a message as the caller knows it, which may be as a command's option."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

_terms: ContextVar[Mapping[str, str]] = ContextVar("terms")


def worded(term: str) -> str:
    """Return the caller's words for one of the library's terms.

    >>> with wording({"split=": "--split"}):
    ...     worded("split="), worded("subset=")
    ('--split', 'subset=')
    >>> worded("split=")
    'split='
    """
    return _terms.get({}).get(term, term)


@contextmanager
def wording(terms: Mapping[str, str]) -> Iterator[None]:
    """Have the messages that are made inside this block use these words."""
    token = _terms.set(terms)
    try:
        yield
    finally:
        _terms.reset(token)
