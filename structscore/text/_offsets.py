"""Keep track of a caption's own offsets while its text is blanked out and normalised."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from ..samples._api import WORD, normalise
from ._graph import Piece, SceneGraph, Span


def blank(pattern: re.Pattern[str], text: str, mark: str = " ") -> str:
    """Replace each match by ``mark`` and then spaces, so that the text keeps its length."""
    return pattern.sub(lambda match: mark.ljust(len(match[0])), text)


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
    import regex  # type: ignore[import-untyped]

    for word in WORD.finditer(text):
        # Normalising may join or split characters, but only within one grapheme cluster.
        for cluster in regex.finditer(r"\X", text, pos=word.start(), endpos=word.end()):
            yield from [cluster.span()] * len(normalise(cluster[0]))
        yield (word.end(), word.end())
