"""Find the loop into which a captioning model can fall."""

from __future__ import annotations

import re

from ._graph import Span
from ._markup import without_markup

_NGRAM = 4
# A loop is at least three copies of a run of up to 60 words, and six words in all.
_LOOP = re.compile(r"(.{1,60}?)\1{2,}", re.DOTALL)
_SHORTEST_LOOP = 6


def repeated_span(text: str) -> Span | None:
    """Return the place of the needless repeats of a degenerate text, or None for a sound one.

    A text is degenerate if it says the same words three times in a row, or if more than half of
    its word 4-grams are repeats. The span runs from the first repeat to the last.

    Examples
    --------
    >>> text = "a bus behind a bus behind a bus behind a"
    >>> text[slice(*repeated_span(text))]
    'a bus behind a bus behind a'
    >>> repeated_span("a red bus behind a red bus") is None
    True
    """
    words = list(re.finditer(r"\w+", without_markup(text)))
    codes: dict[str, str] = {}
    # One character stands for each word, so that a regular expression can find the loop.
    coded = "".join(codes.setdefault(word[0].lower(), chr(len(codes))) for word in words)
    for loop in _LOOP.finditer(coded):
        start, end = loop.end(1), loop.end()
        while end < len(coded) and coded[end] == coded[end - len(loop[1])]:
            end += 1
        if end - loop.start() >= _SHORTEST_LOOP:
            return words[start].start(), words[end - 1].end()
    first: dict[str, int] = {}
    starts = range(len(coded) - _NGRAM + 1)
    repeats = [i for i in starts if first.setdefault(coded[i : i + _NGRAM], i) != i]
    if 2 * len(repeats) > len(starts):
        return words[repeats[0]].start(), words[repeats[-1] + _NGRAM - 1].end()
    return None
