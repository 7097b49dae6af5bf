"""The types of check that a claim can need, and how each is put to the model."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from types import MappingProxyType
from typing import Literal, NamedTuple

from ..text._api import (
    Check,
    Claim,
    SceneGraph,
    Thing,
    find_claims,
    is_english,
    lexicon,
    repeated_span,
    sentence_spans,
    singular,
    unclaimed_phrases,
)


class CheckType(NamedTuple):
    """One type of check.

    The head can run a new type as soon as it is in ``CHECK_TYPES``. A judge is asked about it only
    if ``_questions`` in ``_questions.py`` has a case for it too.

    ``find`` only adds claims. To check in a new way what the parser already claims, such as a
    relation, give its check the new type in ``_with_refined_checks``.

    Attributes
    ----------
    rivals : tuple of str
        Common attributes of this type, for others to compete with. Each trained head stores the
        vectors of these words, so leave this empty in a new type unless you retrain the heads.
    sense : str
        How such a word is put to the model, so that "orange" is no fruit.
    encodes : {"word", "phrase", None}
        How the check's ``word`` and ``other_word`` are encoded: in the prompt for a word, as they
        are written, or not at all.
    reads : tuple of str
        The statistics that are computed for it, beside the summaries of its maps: "appearance"
        (attributes, numbers and the network) and "layout" (places, areas, outlines, detections).
    needs : tuple of str
        What its statistics need of an image beside the regions: "outlines" or "detections".
    find : callable
        Gives a caption's claims, from its scene graph and its text. Types may share one.
    weights : mapping
        Maps the name of a statistic, as ``heads/_statistics.py`` returns it, to a default weight.
        A name that is not computed for an image, or is misspelt, counts as 0. A head that was
        trained for this type uses its own weights instead. If there are none, only a judge can
        answer the check.
    """

    rivals: tuple[str, ...] = ()
    sense: str = "{}"
    encodes: Literal["word", "phrase"] | None = "word"
    reads: tuple[str, ...] = ("appearance", "layout")
    needs: tuple[str, ...] = ()
    find: Callable[[SceneGraph, str], Iterable[Claim]] = find_claims
    weights: Mapping[str, float] = MappingProxyType({})


def _attribute(rivals: str, sense: str = "{}") -> CheckType:
    return CheckType(tuple(rivals.split()), sense, reads=_APPEARANCE, weights=_ATTRIBUTE)


_APPEARANCE, _LAYOUT = ("appearance",), ("layout",)
_RESTING = re.compile(r" (?:on|onto|upon|atop|rides?|riding) ")
_PRESENCE = {"bias": -3.5, "peak": 0.7, "broad": 0, "mean": 0, "whole": 0.2, "value": 1.5}
_PRESENCE |= {"usual": 0, "usual_spread": 0}
_ATTRIBUTE = {"bias": 1.5, "word_wins": 1.5, "exchange": 1, "joint_exchange": 1}
_MANY = {"log_count": -0.5, "count_many": 0.5, "count_many_whole": 0.2}
_OFFSETS = {"peak_offset": 2, "area_offset": 1}
CHECK_TYPES = {
    "presence": CheckType(reads=_APPEARANCE, weights=_PRESENCE),
    "phrase": CheckType(reads=_APPEARANCE, weights=_PRESENCE | {"bias": -2}),
    "colour": _attribute(
        "black white gray brown red orange yellow green blue purple pink", "{} color"
    ),
    "material": _attribute(
        "wooden metal plastic glass stone brick paper leather cloth rubber", "{} material"
    ),
    "quality": _attribute("large small old young open empty striped wet round long dirty shiny"),
    "action": _attribute(
        "standing sitting lying walking running jumping eating looking playing", "someone {}"
    ),
    "size": CheckType(needs=("outlines",), weights=_ATTRIBUTE | {"area": 1, "outline_size": 3}),
    # Two attributes in another language. No training data has these, so they keep these weights.
    "foreign_attribute": CheckType(
        reads=_APPEARANCE, weights={"bias": 0.7, "exchange": 1.4, "joint_exchange": 2.0}
    ),
    "larger": CheckType(reads=_LAYOUT, needs=("outlines",), weights={"area": 2, "outline_size": 2}),
    "position": CheckType(reads=_LAYOUT, weights=_OFFSETS),
    "depth": CheckType(
        reads=_LAYOUT, needs=("outlines",), weights=_OFFSETS | {"bias": 1, "ground_offset": 1.5}
    ),
    # Whether a noun is rightly singular or plural.
    "one_or_many": CheckType(encodes=None, reads=_APPEARANCE, weights=_MANY),
    "count": CheckType(
        encodes=None,
        needs=("outlines", "detections"),
        weights={"bias": 0.3, "outline_count": 1, "outline_more": 1, "detection_count": 2} | _MANY,
    ),
    "role": CheckType(encodes="phrase", reads=(), weights={"bias": 1, "order": 0.5}),
    "rests_on": CheckType(encodes=None, reads=_LAYOUT, weights={"bias": 1, "higher": 0.5}),
    # Only a judge can check these two.
    "relation": CheckType(encodes=None, reads=()),
    "text": CheckType(encodes=None, reads=()),
    # A captioning model that has fallen into a loop describes nothing, whatever the image.
    "repetition": CheckType(encodes=None, reads=(), weights={"bias": -12}),
    "caption": CheckType(
        encodes="phrase",
        reads=(),
        weights={"bias": -5, "word_peak": 0.2, "word_whole": 0.7}
        | {"word_usual": 0, "word_usual_spread": 0},
    ),
}
TYPE_INDEX = {name: index for index, name in enumerate(CHECK_TYPES)}
"""The integer that stands for each type in a tensor."""
GROUPS = (*CHECK_TYPES, "absence", "exchange")
"""All the names that ``group_of`` gives."""


def claims_in(graph: SceneGraph, text: str, affirmed: str) -> list[Claim]:
    """Return a caption's claims in its order, each after the things that it is about.

    If there are none but those on writing, plurals or relations, one is added for the whole
    caption, without its denials.
    """
    finders = dict.fromkeys(check_type.find for check_type in CHECK_TYPES.values())
    claims = [
        _with_refined_checks(claim, graph, text) for find in finders for claim in find(graph, text)
    ]
    if all(claim.checks[0].type in ("text", "one_or_many", "relation") for claim in claims):
        check = Check("caption", Thing(""), word=affirmed)
        claims.append(Claim("caption", text, (0, len(text)), (check,), "something else"))
    else:
        claims += _phrase_claims(graph, text, [claim.span[0] for claim in claims if claim.span])
    if loop := repeated_span(text):
        check = Check("repetition", Thing(""))
        claims.append(Claim("repetition", text[slice(*loop)], loop, (check,), "no repetition"))
    spans = [claim.span or (0, 0) for claim in claims]
    places = [
        (max([span, *(spans[thing] for thing in things)]), claim.kind != "object", span)
        for claim, span, things in zip(claims, spans, object_claims_of(claims), strict=True)
    ]
    return [claims[i] for i in sorted(range(len(claims)), key=places.__getitem__)]


def _phrase_claims(graph: SceneGraph, text: str, starts: list[int]) -> Iterator[Claim]:
    """Yield the claim that each noun phrase which names no object fits the image all the same.

    A sentence in which no other claim ``starts``, such as "The mood is calm.", is an opinion.
    """
    spans = unclaimed_phrases(text, graph)
    for first, last in sentence_spans(text) if spans else ():
        if any(first <= start < last for start in starts):
            for span in (span for span in spans if first <= span[0] < last):
                words = text[slice(*span)].lower().split()
                name = " ".join(words[words[0] in lexicon.DETERMINERS :] or words)
                yield Claim("phrase", name, span, (Check("phrase", Thing(name)),), f"no {name}")


def _with_refined_checks(claim: Claim, graph: SceneGraph, text: str) -> Claim:
    """Give a check a more specific type, or its final wording, where its context calls for it."""

    def refine(check: Check) -> Check:
        if check.type == "trace":
            return check._replace(type="presence", value=(1, 0))
        # What follows "of" settles a word's sense, as in "the bank of a river".
        for link in graph.links if claim.kind == "object" else ():
            is_of_this_object = (
                link.predicate == "of" and graph.objects[link.subject].head.span == claim.span
            )
            if is_of_this_object and claim.span and link.object is not None:
                owner = graph.objects[link.object].name
                return check._replace(word=f"{check.thing.name} of {owner}")
        if check.type == "quality" and check.other and not is_english(text.lower()):
            return check._replace(type="foreign_attribute")
        # "X on Y" can be checked from positions, since X should be higher.
        if check.type == "relation" and _RESTING.search(check.word):
            check = check._replace(type="rests_on")
        if check.type in ("relation", "rests_on"):
            return check._replace(other_word="")
        # A plural would give a count away, so the image is asked about the singular.
        if check.type in ("count", "one_or_many"):
            name = check.thing.name
            return check._replace(thing=check.thing._replace(name=singular(name)), other_word=name)
        return check

    first, *rest = (tuple(map(refine, option)) for option in (claim.checks, *claim.alternatives))
    return claim._replace(checks=first, alternatives=tuple(rest))


def checks_in(claims: Iterable[Claim]) -> list[Check]:
    """Return the checks of all the claims' options."""
    options = (option for claim in claims for option in (claim.checks, *claim.alternatives))
    return [check for option in options for check in option]


def subjects_of(claim: Claim) -> list[Thing]:
    """Return the one or two things that a claim is about.

    The check of "red cup" in "a red cup and a blue plate" names the plate only for comparison.
    """
    check = claim.checks[0]
    is_comparison = claim.kind in ("attribute", "count") and check.type != "larger"
    return [check.thing, *([check.other] if check.other and not is_comparison else [])]


def object_claims_of(claims: list[Claim]) -> list[list[int]]:
    """Return, for each claim of one caption, the positions of the objects that it is about."""
    objects: dict[str, int] = {}
    for position, claim in enumerate(claims):
        if claim.kind == "object" and not claim.alternatives:
            objects.setdefault(singular(claim.checks[0].thing.name), position)

    def about(claim: Claim) -> list[int]:
        names = [singular(thing.name) for thing in subjects_of(claim)]
        return [objects[name] for name in names if name in objects]

    return [
        [] if claim.kind in ("object", "absence", "phrase") else about(claim) for claim in claims
    ]


def group_of(claim: Claim) -> str:
    """Name the group whose weights say how much a claim counts towards its caption."""
    check = claim.checks[0]
    if claim.denied and check.type == "presence":
        return "absence"
    is_exchange = check.other and check.type in ("colour", "material", "foreign_attribute")
    return "exchange" if is_exchange else check.type
