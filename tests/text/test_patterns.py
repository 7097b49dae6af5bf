"""The notation in which the English rules are written."""

import re

import pytest

from structscore.text._english import corrections, lists, patterns, phrases, stance, tagging, titles
from structscore.text._english.patterns import Patterns
from structscore.text._english.roles import Role, Word

WORDS = [
    Word("two", Role.NUMBER),
    Word("big", Role.ADJECTIVE),
    Word("red", Role.ADJECTIVE),
    Word("dogs", Role.NOUN, "NNS"),
    Word("running", Role.VERB),
]


@pytest.mark.parametrize(
    ("pattern", "start", "end"),
    [
        ("[two]", 0, 1),
        ("[three]", 0, 0),
        ("EDGE [NUMBER ADJECTIVE* NOUN] -ing EDGE", 0, 4),
        ("[DETERMINER? NUMBER]", 0, 1),
        ("[SIZES|COLOURS ADJECTIVE&!SIZES]", 1, 3),
        ("[!(SIZES|COLOURS)]", 1, 1),
        ("NUMBER ADJECTIVE* [/NNS&ALIVE]", 3, 4),
        ("NUMBER ADJECTIVE [NOUN]", 3, 3),
        ("[NOUN] PREPOSITION", 3, 3),
    ],
)
def test_the_end_of_a_match(pattern, start, end):
    assert Patterns(pattern).find(WORDS, start).end == end


def test_the_first_pattern_that_matches_counts():
    assert Patterns("[NOUN]", "[big]", "[big red]").find(WORDS, 1) == ("[big]", 2)


def test_skip_passes_matches_in_a_row():
    assert Patterns("[ADJECTIVE]", "[NUMBER]").skip(WORDS, 0) == 3


def test_every_class_that_a_rule_names_exists():
    """A misspelt class has no members, so its rule would silently never match."""
    modules = (corrections, lists, phrases, stance, tagging, titles)
    tables = [each for m in modules for each in vars(m).values() if isinstance(each, Patterns)]
    text = " ".join(pattern for table in tables for pattern in table.tests)
    known = {*Role.__members__, *patterns._WORD_LISTS, *patterns._further_classes(Word())}
    assert set(re.findall(r"(?<!/)\b[A-Z_]+\b", text)) <= known
