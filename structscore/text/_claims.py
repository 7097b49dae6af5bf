"""What a caption claims of its picture, and the checks that would bear each claim out."""

from __future__ import annotations

from typing import Literal, NamedTuple

from ._graph import Span

ClaimKind = Literal[
    "object",
    "attribute",
    "count",
    "position",
    "absence",
    "role",
    "relation",
    "text",
    "phrase",
    "repetition",
    "caption",
]


class Thing(NamedTuple):
    """An object to look for: its name, what it is like, and what has or wears it."""

    name: str
    attributes: tuple[str, ...] = ()
    owner: str = ""


class Check(NamedTuple):
    """One question about a picture.

    Attributes
    ----------
    type : str
        A key of ``CHECK_TYPES``, which selects the measurement. The parser may also give "trace",
        which becomes a "presence" that passes on weaker evidence.
    thing : Thing
    other : Thing or None
        The object that it is compared with, if there is one.
    word, other_word : str
        An attribute or a verb of the thing, and the one of the same class that the other has. For
        a role or a relation, the whole phrase and its reverse. For writing, what is written.
    value : (int, int)
        For a count, the two things' counts. For a place, a direction as (rightwards, downwards).
        For a size, the first is 1 for larger and -1 for smaller. For the type "one_or_many", it
        is 1 for a plural and -1 for a singular.
    """

    type: str
    thing: Thing
    other: Thing | None = None
    word: str = ""
    other_word: str = ""
    value: tuple[int, int] = (0, 0)


class Claim(NamedTuple):
    """One statement of a caption.

    It holds if all its checks pass, or all those of one alternative. ``denied`` reverses that.

    Attributes
    ----------
    kind : str
        The label that users see. It also selects which of the verifier's features the claim enters.
        How the claim is measured depends on the ``type`` of its checks, and not on its kind.
    text : str
        The statement in words.
    span : (int, int) or None
        Its place in the caption. For an attribute, that of the attribute's words.
    checks : tuple of Check
    foil : str
        What the picture would show if the claim were false.
    denied : bool
    alternatives : tuple of tuple of Check
        Other sets of checks, any of which will do in place of ``checks``.
    """

    kind: ClaimKind
    text: str
    span: Span | None
    checks: tuple[Check, ...]
    foil: str
    denied: bool = False
    alternatives: tuple[tuple[Check, ...], ...] = ()
