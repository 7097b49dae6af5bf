"""The way back from the normalised caption, which is parsed, to the caption's own offsets."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterator

from ..samples._api import WORD, normalise
from ._graph import Piece, SceneGraph, Span


def restore_spans(graph: SceneGraph, text: str) -> SceneGraph:
    """Move spans that index ``normalise(text)`` so that they index ``text``."""
    if text.isascii() and normalise(text) == text.lower():
        return graph
    origins = list(_origins(text))

    def move(piece: Piece) -> Piece:
        if piece.span is None:
            return piece
        start, end = piece.span
        return Piece(piece.text, (origins[start][0], origins[end - 1][1]))

    return graph.map_pieces(move)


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
    if unicodedata.combining(character):
        return True
    return len(normalise(cluster + character)) < len(normalise(cluster)) + len(normalise(character))
