"""Showing a user's text as text, in a terminal or a plot."""

from __future__ import annotations

import re

# Control characters, line separators, overrides of the writing direction, the surrogates that
# stand for a file name's undecodable bytes, and the two code points that XML forbids.
_ACTIVE = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: object, keep: str = "") -> str:
    r"""Return ``str(text)`` with each character that acts on a terminal written as its escape.

    The characters in ``keep``, such as a line break, are left as they are.

    >>> print(printable("a \x1b[31mred\ncaf\u00e9"))
    a \x1b[31mred\ncafé
    """
    return _ACTIVE.sub(lambda m: m[0] if m[0] in keep else ascii(m[0])[1:-1], str(text))
