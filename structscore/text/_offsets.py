"""The way back from the normalised caption, which is parsed, to the caption's own offsets."""

from __future__ import annotations

import unicodedata
from collections.abc import Callable, Iterator

from ..samples._api import WORD, normalise
from ._graph import Piece, SceneGraph, Span


def span_restorer(text: str) -> Callable[[Span], Span]:
    """Return a function from a span of ``normalise(text)`` to the same words' span in ``text``."""
    if _keeps_offsets(text):
        return lambda span: span
    origins = list(_origins(text))
    return lambda span: (origins[span[0]][0], origins[span[1] - 1][1])


def restore_spans(graph: SceneGraph, text: str) -> SceneGraph:
    """Move a graph's spans from ``normalise(text)`` to ``text``."""
    if _keeps_offsets(text):
        return graph
    restore = span_restorer(text)
    return graph.map_pieces(lambda piece: Piece(piece.text, piece.span and restore(piece.span)))


def _keeps_offsets(text: str) -> bool:
    return text.isascii() and normalise(text) == text.lower()


def _origins(text: str) -> Iterator[Span]:
    """Yield, for each character of the normalised text, the span that it came from."""
    for word in WORD.finditer(text):
        origins: list[Span] = []
        start = word.start()
        for end in range(start + 1, word.end() + 1):
            if end == word.end() or not _combines(text[start:end], text[end]):
                origins += [(start, end)] * len(normalise(text[start:end]))
                start = end
        length = len(normalise(word.group()))
        yield from origins if len(origins) == length else [word.span()] * length
        yield (word.end(), word.end())


def _combines(cluster: str, character: str) -> bool:
    apart = len(normalise(cluster)) + len(normalise(character))
    return bool(unicodedata.combining(character)) or len(normalise(cluster + character)) < apart
