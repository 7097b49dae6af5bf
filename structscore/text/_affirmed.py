"""A caption without its markup and what it denies, which a text encoder would read as there."""

from __future__ import annotations

import re
from typing import NamedTuple

from ..samples._api import normalise
from ._claims import Claim
from ._english import words
from ._english.syntax import sentences
from ._graph import SceneGraph, Span, span_of
from ._markup import DENIED_LABEL, NONE, REFUTED, without_markup
from ._offsets import span_restorer
from ._render import in_full
from ._things import with_exact_counts

_NOTHING = "a photo"
_SMALL_WORDS = words.DETERMINERS | words.CONJUNCTIONS | words.COPULAS | words.RELATIVES
_BEFORE_DENIAL = re.compile(
    rf"{words.DENIAL.pattern}|{'|'.join(_SMALL_WORDS)}|--no|with|of|there|do|does|has|have|\W*"
    r"|besides|except|excluding|other|than|non-"
)
_AFTER_DENIAL = re.compile(rf"(?<=\0)(?:[\"\u201d)]|-free\b|{NONE}\b)", re.IGNORECASE)


class Sentence(NamedTuple):
    """A sentence's place in its caption, and what it affirms, which may be nothing."""

    span: Span
    affirmed: str


def affirmed(text: str, graph: SceneGraph, within: Span | None = None) -> str:
    """Return what a caption, or the part of it ``within`` a span, says is there.

    Examples
    --------
    >>> from structscore import Segments
    >>> objects = ["street", {"name": "cars", "negated": True}]
    >>> affirmed(text := "a street with no cars", Segments.from_graph(text, objects).graph)
    'a street'
    """
    graph, prose = with_exact_counts(graph, text), without_markup(text)
    part = slice(*within) if within else slice(None)
    cuts = _denied_spans(graph) + [label.span() for label in DENIED_LABEL.finditer(prose)]
    prose = prose.replace(REFUTED, " ")
    if not cuts:
        return text[part] if prose == text else _tidy(prose[part]) or text[part]
    marked = list(prose.replace("\0", " "))
    for start, end in cuts:
        marked[start:end] = "\0" * (end - start)
    # The small words that lead up to a cut go with it.
    *pieces, rest = re.split("\0+", _AFTER_DENIAL.sub("", "".join(marked[part])))
    kept: list[str] = []
    for before in map(str.split, pieces):
        while before and _BEFORE_DENIAL.fullmatch(before[-1].lower().lstrip("(")):
            before.pop()
        kept += before
    left = _tidy(" ".join([*kept, rest]))
    is_all_denied = all(item.negated and item.stance == "asserted" for item in graph.objects)
    is_empty = is_all_denied and all(map(_is_filler, re.findall(r"\w+", left.lower())))
    return _NOTHING if is_empty or not left else left


def sentence_spans(text: str) -> list[Span]:
    """Return the place of each sentence, with its closing punctuation.

    Examples
    --------
    >>> sentence_spans("A dog runs. It is brown!")
    [(0, 11), (12, 24)]
    """
    prose = without_markup(text)
    parts, restore = sentences(normalise(prose)), span_restorer(prose)
    spans = [restore((s.start, s.start + len(s.text))) for s in parts if not s.denied]
    found = []
    for start, end in spans:
        part = prose[start:end]
        end = start + len(part.rstrip())
        closing = len(rest := prose[end : end + 4]) - len(rest.lstrip('.!?"\u201d'))
        found.append((start + len(part) - len(part.lstrip()), end + closing))
    return found or [(0, len(text))]


def affirmed_sentences(text: str, graph: SceneGraph, claims: list[Claim]) -> list[Sentence]:
    """Return the sentences that make a claim. A caption of one sentence stays whole."""
    spans, found = sentence_spans(text), []
    if len(spans) > 1 and all(claim.kind != "caption" for claim in claims):
        for start, end in spans:
            if any(claim.span and start <= claim.span[0] < end for claim in claims):
                part = affirmed(text, graph, (start, end)).strip()
                is_empty = part == _NOTHING or not any(map(str.isalpha, part))
                found.append(Sentence((start, end), "" if is_empty else part))
    return found or [Sentence((spans[0][0], spans[-1][1]), affirmed(text, graph))]


def _tidy(prose: str) -> str:
    """Close up the spaces and the punctuation around what was blanked out."""
    closed = re.sub(r"\(\s*\)", " ", prose)
    closed = re.sub(r"\s?([.,;|])(?:\s?[.,;|])*(?!\S)", r"\1", " ".join(closed.split()))
    return closed.lstrip(".,; ").rstrip(",;|- ")


def _denied_spans(graph: SceneGraph) -> list[Span]:
    """Return the places of the denied objects and attributes, and of the words that link them."""
    objects = graph.objects
    denied: set[int | None] = {
        i for i, item in enumerate(objects) if item.negated and item.stance == "asserted"
    }
    pieces = [piece for item in objects for piece in item.denied]
    for link in (link for link in graph.links if link.stance == "asserted"):
        target = None if link.object is None else objects[link.object]
        # The trees of "not near trees" go too, with whatever they have.
        if target and target.stance == "mentioned" and (link.negated or link.subject in denied):
            denied.add(link.object)
        to_absence = link.object in denied or (target and target.negated)
        # "no dog in the park" still speaks of being in the park.
        if objects[link.subject].negated and not to_absence:
            pieces += link.verb
        elif link.negated or to_absence:
            pieces += link.verb + link.preposition
    spans = [span_of(in_full(item)) for i, item in enumerate(objects) if i in denied]
    return list(filter(None, spans + [piece.span for piece in pieces]))


def _is_filler(word: str) -> bool:
    """Tell what is left of "the image shows no dog" from what is left of "tools but no saw"."""
    from spacy.lang.en.stop_words import STOP_WORDS

    lists = (STOP_WORDS, words.MEDIA, words.PLACING, ("visible", "absent", "negative", "prompt"))
    return any(word in each for each in lists) or word.startswith(words.SHOWING)
