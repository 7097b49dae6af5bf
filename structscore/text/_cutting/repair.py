"""Take each unsupported claim out of a text by the smallest deletion that claims nothing new."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from .._english import vocabulary
from .._english import words as lexicon
from .._graph import SceneGraph, Span, join
from .._markup import without_markup
from .._markup.containers import without_containers
from .._markup.questions import QUESTION
from .._parse import parse
from .._resources import load_pipeline
from .deletions import deletions
from .draft import Draft, Edit
from .outline import Outline, outlines
from .references import noun_of, references

_OPEN_WORDS = lexicon.DETERMINERS | lexicon.PREPOSITIONS | lexicon.CONJUNCTIONS | lexicon.COPULAS
_UNFINISHED = re.compile(rf"(?:,? (?:{'|'.join(sorted(_OPEN_WORDS))}))+$", re.IGNORECASE)
_CONTINUATION = re.compile(
    r"(?:additionally|also|besides|finally|furthermore|however|in addition|lastly|meanwhile"
    r"|moreover|overall), ",
    re.IGNORECASE,
)


def cut(
    text: str, spans: Sequence[Span], kinds: Sequence[str] = ()
) -> tuple[str | None, list[Span]]:
    """Delete the claims at ``spans`` from an English text, and then what refers to nothing.

    Parameters
    ----------
    text : str
    spans : sequence of (int, int)
        Each is a ``Claim.span``, or comes from `unclaimed_phrases` or `repeated_span`.
    kinds : sequence of str, optional
        The kind of each claim, and "repetition" for a loop. A thing goes wherever it is named,
        unless its kind is "count".

    Returns
    -------
    repaired : str or None
        None if nothing is left.
    removed : list of (int, int)
        The places in ``text`` of the deleted words, in order.

    Examples
    --------
    >>> cut("A cup, a fork and an egg lie on a mat.", [(21, 24)])
    ('A cup and a fork lie on a mat.', [(14, 24)])
    """
    claims = list(zip(spans, kinds or [""] * len(spans), strict=True))
    if wrong := [span for span in spans if not 0 <= span[0] < span[1] <= len(text)]:
        raise ValueError(f"Each span must lie within the text {text!r}; got {wrong[0]}.")
    if not claims:
        return text, []
    if (0, len(text)) in (span for span, kind in claims if kind in ("", "caption")):
        return None, [(0, len(text))]
    draft, sentences, graph = Draft(text), outlines(text), _graph(text)
    for span in sorted((span for span, kind in claims if kind == "repetition"), reverse=True):
        _cut_loop(draft, span)
    targets = {
        target
        for span, kind in claims
        if kind != "repetition"
        for target in _mentions(sentences, graph, span, kind)
    }
    for target in sorted(targets):
        _repair(draft, target)
    # "It is brown" goes when every mention of the dog has gone.
    for phrase, mentions in references(sentences):
        if all(draft.find(each.words[-1].start) is None for each in mentions):
            _repair(draft, (phrase.words[-1].start, phrase.words[-1].end))
    _cut_new_claims(draft)
    # A sentence that is now the first cannot start with "Additionally,".
    rest = outlines(draft.text) if sentences and draft.find(sentences[0].span[0]) is None else []
    if rest and (opening := _CONTINUATION.match(draft.text, rest[0].span[0])):
        draft.apply([Edit(*opening.span())])
    draft.tidy()
    left = _graph(draft.text)
    has_content = left.objects or left.unclaimed or not graph.objects
    if has_content and any(map(str.isalpha, without_markup(draft.text))):
        return draft.text.strip(), draft.removed()
    return None, [(0, len(text))]


def _graph(text: str) -> SceneGraph:
    return parse([text], load_pipeline())[0]


def _mentions(sentences: list[Outline], graph: SceneGraph, span: Span, kind: str) -> list[Span]:
    """Return the words at a span, and the places where the text says the same again."""
    nouns = [phrase for sentence in sentences for phrase in sentence.phrases if phrase.item.name]
    names = {item.head.span: item.name for item in graph.objects}
    found: list[Span] = []
    for phrase in nouns:
        same = [
            each
            for each in nouns
            if (noun_of(each), each.item.negated) == (noun_of(phrase), phrase.item.negated)
            and names.get(each.item.head.span, phrase.item.name) == phrase.item.name
        ]
        mentions = [phrase] if kind == "count" else [phrase, *same]
        if span[0] <= phrase.words[-1].start < span[1] and kind not in ("attribute", "text"):
            found += [(each.words[-1].start, each.words[-1].end) for each in mentions]
        said = [piece.text for piece in phrase.item.modifiers if piece.span == span]
        modifiers = (piece for each in mentions for piece in each.item.modifiers)
        found += [piece.span for piece in modifiers if piece.span and piece.text in said]
    return found or [span]


def _repair(draft: Draft, target: Span) -> None:
    """Delete the words at a span of the original, if they are still there."""
    if (start := draft.find(target[0])) is None:
        return
    text, span = draft.text, (start, start + target[1] - target[0])
    for question in QUESTION.finditer(without_containers(text).replace("\0", " ")):
        if question.start() <= start < question.end():
            return draft.apply([Edit(question.start("question"), question.end())])
    sentences = [each for each in outlines(text) if each.span[0] <= start]
    if not sentences:
        return draft.apply([Edit(*span)])
    sentence = max(sentences, key=lambda each: (start < each.span[1], each.span[0]))
    first, last = sentence.span
    # Try each deletion on a copy of the sentence, and take the first that claims nothing new.
    for edits in deletions(text, sentence, span):
        trial = Draft(without_markup(text)[first:last])
        trial.apply(Edit(max(a, first) - first, min(b, last) - first, new) for a, b, new in edits)
        if trial.find(start - first) is None and not _new_facts(trial.text, trial.original):
            return draft.apply(edits)
    return _cut_sentence(draft, sentence)


def _cut_sentence(draft: Draft, sentence: Outline) -> None:
    """Delete a sentence with its closing punctuation, and with the space on one side."""
    before, after = draft.text[: sentence.span[0]], draft.text[sentence.span[1] :]
    after = re.sub(r"^[ *]*[.!?;]+[\"\u201d)]?", "", after)
    if re.search(r"[.!?] +$", before):
        before = before.rstrip(" ")
    else:
        after = after.removeprefix(",").lstrip(" ")
    draft.apply([Edit(len(before), len(draft.text) - len(after))])


def _cut_loop(draft: Draft, span: Span) -> None:
    """Delete the repeats, and the words that led to them if the sentence then ends."""
    kept = draft.text[: span[0]].rstrip(" \n.,;")
    if not re.match(r" *\w", draft.text[span[1] :]):
        kept = kept[:-40] + _UNFINISHED.sub("", kept[-40:])
    draft.apply([Edit(len(kept), span[1])])


def _new_facts(text: str, original: str) -> list[Span | None]:
    """Return the places of what a text asserts and its original does not."""
    # The parser ends a clause at "as well as", but the list goes on.
    readings = (original, original.replace("as well as", "and"))
    known = {fact for reading in readings for fact, _ in _facts(_graph(reading))}
    return [span for fact, span in dict(_facts(_graph(text))).items() if fact not in known]


def _cut_new_claims(draft: Draft) -> None:
    """Delete each sentence that now says something new, as when "it" has a new antecedent."""
    for _ in range(len(outlines(draft.text))):
        new = list(filter(None, _new_facts(draft.text, draft.original)))
        holding = [s for s in outlines(draft.text) if new and s.span[0] <= new[0][0] <= s.span[1]]
        if not holding:
            return
        _cut_sentence(draft, holding[-1])


def _facts(graph: SceneGraph) -> Iterator[tuple[tuple[object, ...], Span | None]]:
    """Yield what a graph asserts, in parts that a deletion does not reword, with their places."""
    nouns = [vocabulary.singular(item.name.rpartition(" ")[2]) for item in graph.objects]
    for noun, item in zip(nouns, graph.objects, strict=True):
        if item.stance == "asserted":
            denied = item.negated and item.attributes
            yield (noun, denied, item.negated or item.choice is None), item.head.span
            yield from (((noun, "is", piece.text), piece.span) for piece in item.modifiers)
            yield from (((noun, "is not", piece.text), piece.span) for piece in item.denied)
    for link in (link for link in graph.links if link.stance == "asserted"):
        subject, said = nouns[link.subject], link.verb + link.preposition
        if link.verb:
            yield (subject, link.verb[0].text, link.negated), said[0].span
        if link.object is not None or link.preposition:
            target = None if link.object is None else nouns[link.object]
            yield (subject, join(link.preposition), target, link.negated), said[0].span
