"""The kinds of check that a claim can need, and how each is put to the model."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from types import MappingProxyType
from typing import Literal, NamedTuple

from ..text._api import Check, Claim, SceneGraph, Thing, find_claims, is_english


class ClaimTest(NamedTuple):
    """One kind of check.

    Attributes
    ----------
    rivals : tuple of str
        The words that an attribute of this kind competes with.
    sense : str
        How such a word is put to the model, so that "orange" is no fruit.
    encodes : {"word", "phrase", "caption", None}
        What the check's words are, if the model is to see them.
    find : callable
        Gives a caption's claims, from its scene graph and its text. Tests may share one.
    weights : mapping
        The weights of its columns, for a head that has none.
    """

    rivals: tuple[str, ...] = ()
    sense: str = "{}"
    encodes: Literal["word", "phrase", "caption"] | None = "word"
    find: Callable[[SceneGraph, str], Iterable[Claim]] = find_claims
    weights: Mapping[str, float] = MappingProxyType({})


def _words(words: str) -> tuple[str, ...]:
    return tuple(words.split())


_RESTING = re.compile(r" (?:on|onto|upon|atop|rides?|riding) ")
_QUALITIES = _words("large small old young open empty striped wet round long dirty shiny")
TESTS = {
    "presence": ClaimTest(),
    "colour": ClaimTest(
        _words("black white gray brown red orange yellow green blue purple pink"), "{} color"
    ),
    "material": ClaimTest(
        _words("wooden metal plastic glass stone brick paper leather cloth rubber"), "{} material"
    ),
    "quality": ClaimTest(_QUALITIES),
    "action": ClaimTest(
        _words("standing sitting lying walking running jumping eating looking playing"),
        "someone {}",
    ),
    "size": ClaimTest(_QUALITIES),
    # Two attributes in another language. No lesson has these, so they take the colours' weights.
    "swap": ClaimTest(weights={"bias": 0.7, "exchange": 1.4, "joint_exchange": 2.0}),
    "larger": ClaimTest(),
    "position": ClaimTest(),
    "depth": ClaimTest(),
    "number": ClaimTest(),
    "count": ClaimTest(),
    "role": ClaimTest(encodes="phrase"),
    "support": ClaimTest(encodes=None),
    "relation": ClaimTest(encodes=None),
    "text": ClaimTest(encodes=None),
    "caption": ClaimTest(encodes="caption"),
}


def claims_in(graph: SceneGraph, text: str, affirmed: str) -> list[Claim]:
    """Return a caption's claims in its order, each after the things that it is about.

    A caption that makes no other claim claims the whole of what it affirms.
    """
    finders = dict.fromkeys(test.find for test in TESTS.values())
    claims = [_sorted_out(claim, text) for find in finders for claim in find(graph, text)]
    if all(claim.checks[0].test in ("text", "number", "relation") for claim in claims):
        check = Check("caption", Thing(""), word=affirmed)
        claims.append(Claim("caption", text, (0, len(text)), (check,), "something else"))
    spans = [claim.span or (0, 0) for claim in claims]
    places = [
        (max([span, *(spans[thing] for thing in things)]), claim.kind != "object", span)
        for claim, span, things in zip(claims, spans, things_of(claims), strict=True)
    ]
    return [claims[i] for i in sorted(range(len(claims)), key=places.__getitem__)]


def _sorted_out(claim: Claim, text: str) -> Claim:
    """Give each check of a claim the test that answers it."""

    def sort(check: Check) -> Check:
        if check.test == "trace":
            return check._replace(test="presence", value=(1, 0))
        if check.test == "quality" and check.other and not is_english(text.lower()):
            return check._replace(test="swap")
        # This one relation shows in where its things are.
        if check.test == "relation" and _RESTING.search(check.word):
            return check._replace(test="support")
        return check

    first, *rest = (tuple(map(sort, option)) for option in (claim.checks, *claim.alternatives))
    return claim._replace(checks=first, alternatives=tuple(rest))


def checks_in(claims: Iterable[Claim]) -> list[Check]:
    """Return the checks of all the claims' options."""
    options = (option for claim in claims for option in (claim.checks, *claim.alternatives))
    return [check for option in options for check in option]


def things_of(claims: list[Claim]) -> list[list[int]]:
    """Return, for each claim of one caption, the positions of the objects that it is about."""
    objects: dict[str, int] = {}
    for position, claim in enumerate(claims):
        if claim.kind == "object" and not claim.alternatives:
            objects.setdefault(claim.checks[0].thing.name, position)

    def about(claim: Claim) -> list[int]:
        check = claim.checks[0]
        # The other thing of "a red cup and a blue plate" is only what the cup is set against.
        is_between = claim.kind in ("position", "role", "relation") or check.test == "larger"
        things = [check.thing, check.other if is_between else None]
        return [objects[thing.name] for thing in things if thing and thing.name in objects]

    return [[] if claim.kind in ("object", "absence") else about(claim) for claim in claims]


def group_of(claim: Claim) -> str:
    """Name the group whose weights say how much a claim counts towards its caption."""
    check = claim.checks[0]
    if claim.denied and check.test == "presence":
        return "absence"
    is_exchange = check.other and check.test in ("colour", "material", "swap")
    return "exchange" if is_exchange else check.test


def groups() -> list[str]:
    """Return all the names that ``group_of`` gives."""
    return [*TESTS, "absence", "exchange"]
