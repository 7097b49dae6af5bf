"""The table of edits, with their codes and descriptions.

An editor's code, such as "NOUN-SG-E", joins a part of speech, a scope and the code of an edit.
The scope is "SG" (single) for the first word only, "sing" for singular nouns only, or absent.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from ._lists import Reposition, delete, opposite_size, other_count
from ._rules import Draw, Match, Permute, Recolour, Rule, Substitute, SwapNumbers
from ._wordnet import relative, usual_relative


class Edit(NamedTuple):
    """A row of the table.

    Attributes
    ----------
    name : str
        The value of `ContrastiveEditor`'s ``edit``.
    code : str
        Its abbreviation: "CA" for "color_all", "HE" for "hypernym".
    pos : str
        The parts of speech that it applies to.
    rule : callable
        Makes the `Rule` for one part of speech.
    description : str
        What it does. ``{which}`` stands for the scope, and ``{kind}`` for the part of speech.
    subject : str
        What a model must read to notice the edit.
    grammatical_rule : callable, optional
        Takes the place of ``rule`` with ``keep_grammar``.
    """

    name: str
    code: str
    pos: str
    rule: Callable[[str], Rule]
    description: str
    subject: str = "{kind}s"
    grammatical_rule: Callable[[str], Rule] | None = None


def _relative(relation: str, code: str, pos: str, description: str) -> Edit:
    """Return the row of an edit that replaces a word by its relative in WordNet."""
    rule, usual = (
        partial(Substitute, find=partial(f, relation)) for f in (relative, usual_relative)
    )
    return Edit(relation, code, pos, rule, description, grammatical_rule=usual)


_ORDER = "the order of {kind}s"

EDITS = (
    Edit(
        "color_all",
        "CA",
        "adj",
        partial(Recolour, all_colours=True),
        "Change {which} colour to a very different one",
        "colours",
    ),
    Edit(
        "color_in",
        "CI",
        "adj",
        partial(Recolour, all_colours=False),
        "Change {which} colour to another in the captions",
        "colours",
    ),
    Edit(
        "size",
        "S",
        "adj",
        partial(Substitute, find=opposite_size),
        "Change {which} size to its opposite",
        "sizes",
    ),
    _relative("antonym", "A", "adj noun verb", "Change {which} {kind} to its opposite"),
    _relative("hypernym", "HE", "noun verb", "Change {which} {kind} to a more general one"),
    _relative("hyponym", "HO", "noun verb", "Change {which} {kind} to a more specific one"),
    Edit("external", "E", "adj noun verb", Match, "Change {which} {kind} to an unrelated one"),
    Edit("external", "E", "adp", Draw, "Change {which} {kind} to a random one"),
    Edit(
        "external_by_tag",
        "E-comb",
        "noun verb",
        partial(Match, by_tag=True),
        "Change {which} {kind} to another of the same form",
    ),
    Edit("permute", "P", "adj verb adp num", Permute, "Shuffle the {kind}s", _ORDER),
    Edit(
        "permute",
        "P",
        "noun",
        partial(Permute, by_tag=True),
        "Shuffle singular and plural nouns separately",
        _ORDER,
    ),
    Edit("random_permute", "RP", "noun", Permute, "Shuffle all the nouns together", _ORDER),
    Edit(
        "singular_plural_swap",
        "SPS",
        "noun",
        SwapNumbers,
        "Swap singular nouns with plural nouns",
        _ORDER,
    ),
    Edit(
        "blank",
        "B",
        "adj noun verb adp num",
        partial(Substitute, find=delete),
        "Delete {which} {kind}",
    ),
    Edit(
        "count",
        "COUNT",
        "num",
        partial(Substitute, find=other_count),
        "Change {which} count to a different one",
    ),
    Edit(
        "spatial",
        "SPATIAL",
        "adp",
        Reposition,
        "Change {which} position to its opposite",
        "positions",
    ),
)

_PAPER = {
    "ADJ": "CA CI S A E P B SG-CA SG-CI SG-A SG-E SG-B",
    "NOUN": "E HE HO P SPS RP B E-sing B-sing SG-E SG-B",
    "VERB": "E E-comb HE HO A P B SG-A SG-E SG-B",
    "ADP": "E B SG-E SG-B",
}
CODES = tuple(f"{pos}-{code}" for pos, codes in _PAPER.items() for code in codes.split())
"""The codes of the paper's 37 edits."""

POS = ("adj", "noun", "verb", "adp", "num")
SCOPES = {"all": "{}", "single": "SG-{}", "singular": "{}-sing"}
GRAMMAR_SUFFIX = "+grammar"


def edits_for(pos: str) -> dict[str, Edit]:
    """Return the edits of one part of speech, by name."""
    return {edit.name: edit for edit in EDITS if pos in edit.pos.split()}


def scopes_for(pos: str, edit: Edit | None) -> list[str]:
    """Return the scopes that make sense. None stands for a user's own edit."""
    if edit is not None and edit.subject == _ORDER:
        return ["all"]
    return [scope for scope in SCOPES if scope != "singular" or pos == "noun"]


def make_code(pos: str, code: str, scope: str) -> str:
    """Spell an editor's code, as in "NOUN-SG-E"."""
    return f"{pos.upper()}-{SCOPES[scope].format(code)}"


BUILT_IN = {
    make_code(pos, edit.code, scope): (pos, edit, scope)
    for pos in POS
    for edit in edits_for(pos).values()
    for scope in scopes_for(pos, edit)
}
"""The part of speech, the edit and the scope of each code."""

_KINDS = {"adj": "adjective", "noun": "noun", "verb": "verb", "adp": "preposition", "num": "number"}
_WHICH = {"all": "each", "single": "the first", "singular": "each singular"}


def plain_name(code: str) -> str | None:
    """Say in words what a built-in edit does, or return None for any other code.

    >>> plain_name("NOUN-SG-B")
    'Delete the first noun'
    """
    if (plain := code.removesuffix(GRAMMAR_SUFFIX)) not in BUILT_IN:
        return None
    pos, edit, scope = BUILT_IN[plain]
    name = edit.description.format(which=_WHICH[scope], kind=_KINDS[pos])
    return f"{name}, keeping grammar" if code.endswith(GRAMMAR_SUFFIX) else name


def subject_of(name: str) -> str | None:
    """Say what the built-in edit of this plain name tests, or return None for any other name.

    >>> subject_of("Shuffle the adjectives"), subject_of("Delete each noun")
    ('the order of adjectives', 'nouns')
    """
    for code, (pos, edit, _) in BUILT_IN.items():
        if name in (plain_name(code), plain_name(code + GRAMMAR_SUFFIX)):
            return edit.subject.format(kind=_KINDS[pos])
    return None
