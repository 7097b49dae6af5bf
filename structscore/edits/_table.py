"""The table of edits, and their codes."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from ._lists import Reposition, delete, opposite_size, other_count
from ._rules import Draw, Match, Permute, Recolour, Rule, Substitute, SwapNumbers
from ._wordnet import relative, usual_relative


class Edit(NamedTuple):
    """A row of the table. A rule takes the part of speech."""

    name: str
    code: str
    pos: str
    rule: Callable[[str], Rule]
    moves_words: bool = False
    grammatical_rule: Callable[[str], Rule] | None = None  # if keep_grammar needs another


def _relative(relation: str, code: str, pos: str) -> Edit:
    rule, usual = (
        partial(Substitute, find=partial(f, relation)) for f in (relative, usual_relative)
    )
    return Edit(relation, code, pos, rule, grammatical_rule=usual)


EDITS = (
    Edit("color_all", "CA", "adj", partial(Recolour, all_colours=True)),
    Edit("color_in", "CI", "adj", partial(Recolour, all_colours=False)),
    Edit("size", "S", "adj", partial(Substitute, find=opposite_size)),
    _relative("antonym", "A", "adj noun verb"),
    _relative("hypernym", "HE", "noun verb"),
    _relative("hyponym", "HO", "noun verb"),
    Edit("external", "E", "adj noun verb", Match),
    Edit("external", "E", "adp", Draw),
    Edit("external_by_tag", "E-comb", "noun verb", partial(Match, by_tag=True)),
    Edit("permute", "P", "adj verb adp num", Permute, moves_words=True),
    Edit("permute", "P", "noun", partial(Permute, by_tag=True), moves_words=True),
    Edit("random_permute", "RP", "noun", Permute, moves_words=True),
    Edit("singular_plural_swap", "SPS", "noun", SwapNumbers, moves_words=True),
    Edit("blank", "B", "adj noun verb adp num", partial(Substitute, find=delete)),
    Edit("count", "COUNT", "num", partial(Substitute, find=other_count)),
    Edit("spatial", "SPATIAL", "adp", Reposition),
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
    if edit is not None and edit.moves_words:
        return ["all"]
    return [scope for scope in SCOPES if scope != "singular" or pos == "noun"]


def make_code(pos: str, code: str, scope: str) -> str:
    """Spell an editor's code, as in "NOUN-SG-E"."""
    return f"{pos.upper()}-{SCOPES[scope].format(code)}"


PARAMETERS = {
    make_code(pos, edit.code, scope): {"pos": pos, "edit": edit.name, "scope": scope}
    for pos in POS
    for edit in edits_for(pos).values()
    for scope in scopes_for(pos, edit)
}

_KINDS = {"adj": "adjective", "noun": "noun", "verb": "verb", "adp": "preposition", "num": "number"}
_WHICH = {"all": "each", "single": "the first", "singular": "each singular"}
# By code, or by part of speech and code where that differs.
_PLAIN_NAMES = {
    "CA": "Change {which} colour to any distant one",
    "CI": "Change {which} colour to another in the data",
    "S": "Reverse {which} size",
    "A": "Change {which} {kind} to its opposite",
    "HE": "Make {which} {kind} more general",
    "HO": "Make {which} {kind} more specific",
    "E": "Change {which} {kind} to an unrelated one",
    "adp E": "Change {which} {kind} at random",
    "E-comb": "Change {which} {kind} to another of its form",
    "P": "Shuffle the {kind}s",
    "noun P": "Shuffle nouns of the same number",
    "RP": "Shuffle all the nouns",
    "SPS": "Swap singular with plural nouns",
    "B": "Delete {which} {kind}",
    "COUNT": "Change {which} count",
    "SPATIAL": "Reverse {which} position",
}
_SUBJECTS = {"CA": "colours", "CI": "colours", "S": "sizes", "SPATIAL": "positions"}


def plain_name(code: str) -> str | None:
    """Say in words what a built-in edit does, or return None for any other code.

    >>> plain_name("NOUN-SG-B")
    'Delete the first noun'
    """
    if (params := PARAMETERS.get(code.removesuffix(GRAMMAR_SUFFIX))) is None:
        return None
    pos = params["pos"]
    short = edits_for(pos)[params["edit"]].code
    name = _PLAIN_NAMES.get(f"{pos} {short}", _PLAIN_NAMES[short])
    name = name.format(which=_WHICH[params["scope"]], kind=_KINDS[pos])
    return f"{name}, keeping grammar" if code.endswith(GRAMMAR_SUFFIX) else name


def subject_of(name: str) -> str | None:
    """Say what the built-in edit of this plain name tests, or return None for any other name.

    >>> subject_of("Shuffle the adjectives"), subject_of("Reverse each size")
    ('the order of adjectives', 'sizes')
    """
    for code, params in PARAMETERS.items():
        if name in (plain_name(code), plain_name(code + GRAMMAR_SUFFIX)):
            edit, kind = edits_for(params["pos"])[params["edit"]], f"{_KINDS[params['pos']]}s"
            return f"the order of {kind}" if edit.moves_words else _SUBJECTS.get(edit.code, kind)
    return None
