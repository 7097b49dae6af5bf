"""Correct spaCy's tags where they cannot hold, in two passes.

Each rule gives a role to the word in its brackets; ``patterns`` explains the notation. The first
rule of a table that matches decides, so an exception stands above its rule. Words are corrected
from left to right, and a rule therefore sees the corrected roles of the words before it.
"""

from __future__ import annotations

from . import words as lexicon
from .patterns import Patterns
from .roles import OPENERS, Role, Word, at

_EXCEPTIONS = ("apart from", "aside from", "besides", "except", "except for", "other than")


class _Rules(Patterns):
    """A table from patterns to roles. A role of None stops the search, and changes nothing."""

    def __init__(self, roles: dict[str, Role | None]) -> None:
        super().__init__(*roles)
        self.roles = roles

    def role(self, words: list[Word], i: int) -> Role:
        return self.roles.get(self.find(words, i).pattern) or words[i].role


# What may stand before a word of a predicate: "is not very big and".
_AFTER_COPULA = "AUXILIARY (ADJECTIVE|ADVERB|CONJUNCTION|COMMA|NEGATION)*"
_ONE_NOUN = "a|an|one NOMINAL* NOUN&!NUMBERS"

_GRAMMAR = _Rules(
    {
        # Particular words, whatever their tags.
        "!NOUN [PLACES] NOUN": Role.NOUN,  # "front tire"
        "NOMINAL [FEATURES] NOMINAL": Role.ADJECTIVE,  # "long sleeve shirt"
        f"{_AFTER_COPULA} [MATERIALS] BREAK": Role.ADJECTIVE,  # "the seat is plastic"
        "NUMBER [other] NOMINAL": Role.ADJECTIVE,  # "two other men"
        "COPULAS [STATES] BREAK": Role.ADJECTIVE,  # "the lid is up"
        "COPULAS [STATES] and the": Role.ADJECTIVE,
        "ADJECTIVE [one|ones] !NOMINAL": Role.NOUN,  # "a blue one"
        # The word "can".
        "PRONOUN [AUXILIARY&can]": None,  # "you can"
        "ADJECTIVE|POSSESSIVE|ARTICLES|POSSESSIVES [AUXILIARY&can]": Role.NOUN,  # "a red can"
        "[AUXILIARY&can&!ENDS_NAME] /VB|NEGATION|ADVERB": None,  # "one can learn"
        "[AUXILIARY&can]": Role.NOUN,  # "a trash can on the street"
        # Words that are tagged as nouns.
        "!NOUN [NOUN&ADJECTIVE_FORM] NOMINAL": Role.ADJECTIVE,  # "a shirtless man"
        "[NOUN&PURPOSES] NOUN": None,  # "a wood dining table"
        "NOUN|AUXILIARY [NOUN&GERUND&!HYPHENATED]": Role.VERB,  # "a man surfing"
        f"{_ONE_NOUN} [NOUN&/NNS&-s] !(NOUN|VERB|AUXILIARY)": Role.VERB,  # "a dog rolls in mud"
        f"{_ONE_NOUN} [NOUN&/NNS] !NOUN": None,  # "a few tennis balls are"
        "NOUN [NOUN&-s] ARTICLES": Role.VERB,  # "the person waves an arm"
        f"{_ONE_NOUN} [NOUN&ACTION_FORM]": Role.VERB,  # "a surfer rides waves"
        "NOUN&(ANIMATE|COLOURS) [NOUN&ACTION_FORM]": Role.VERB,  # "the boy jumps"
        # Words that are tagged as verbs.
        "ADJECTIVE [VERB&looking] NOMINAL": Role.ADJECTIVE,  # "scary looking cloud"
        "NOMINAL [VERB&looking]": None,  # "a cat looking"
        "NOMINAL [VERB&covered] !NOMINAL": None,  # "a hill covered in snow"
        "NOMINAL [VERB&ADJECTIVE_ENDINGS] like": None,  # "a cake shaped like"
        "NOMINAL [VERB&ADJECTIVE_ENDINGS]": Role.ADJECTIVE,  # "snow covered hill"
        "to [VERB]": None,
        "[VERB&POSSESSION]": None,
        f"{_AFTER_COPULA} [VERB]": None,
        "OPENER|EDGE|PREPOSITION|VERB [VERB&!PARTICIPLE]": Role.NOUN,  # "a red slide"
        "OPENER|EDGE|PREPOSITION|VERB [VERB&ING_NOUNS]": Role.NOUN,  # "a tall building"
        "OPENER [VERB] NOMINAL|COMMA|CONJUNCTION": Role.ADJECTIVE,  # "a parked car"
        "OPENER&!NUMBER [VERB]": Role.NOUN,  # "a wooden carving", but "two sitting"
        "VERB [VERB&-ing]": None,  # "stands eating grass"
        "EDGE|PREPOSITION|VERB [VERB] NOMINAL": Role.ADJECTIVE,  # "with sliced bread"
        "ADJECTIVE COMMA [VERB] NOMINAL": Role.ADJECTIVE,  # "a huge, swirling whirlpool"
        "OPENER|PREPOSITION ADVERB [VERB&-ed] NOMINAL": Role.ADJECTIVE,  # "a warmly dressed man"
        "CONJUNCTION [VERB&-ed] NOMINAL": Role.ADJECTIVE,  # "a cut and sliced apple"
        # Words that are tagged as adjectives. One that ends its phrase is that phrase's noun.
        "[ADJECTIVE&NOUNS]": Role.NOUN,  # "oven door"
        "[ADJECTIVE&ANIMATE] GERUND|ADVERB|PREDICATES": Role.NOUN,  # "a female eating pizza"
        "in|wearing [ADJECTIVE&COLOURS] ACTION_FORM !NOUN": Role.NOUN,  # "in purple jumps"
        "in|wearing|CONJUNCTION [ADJECTIVE&COLOURS] GERUND !NOMINAL": Role.NOUN,  # "in red skiing"
        "[ADJECTIVE] NOMINAL|NUMBER": None,
        f"{_AFTER_COPULA} [ADJECTIVE]": None,
        "OPENER [ADJECTIVE] (VERB|ADVERB)&GERUND !NOMINAL": Role.NOUN,  # "an orange sitting on"
        "[ADJECTIVE] VERB|ADVERB": None,  # In "a red slide", the next word is the noun.
        "[ADJECTIVE] CONJUNCTION|COMMA CONJUNCTION? ADJECTIVE|ADVERB|PARTICIPLE": None,
        "OPENER|PREPOSITION|wearing|wears [ADJECTIVE]": Role.NOUN,  # "a red orange"
    }
)

_MEANING = _Rules(
    {
        # Words that deny or exclude.
        "anything|everything [but]": Role.PREPOSITION,
        "!DETERMINER [EXCLUSIONS&!but] STARTS_PHRASE": Role.PREPOSITION,  # "missing a wheel"
        "[NEGATION] just|only": Role.OTHER,
        "[neither]": Role.NEGATION,
        "[nor] PREPOSITION": Role.NEGATION,
        "[nowhere] near|close": Role.NEGATION,
        "[nobody]": Role.NOUN,
        "no [one]": Role.NOUN,
        # Verbs and other predicates that were taken for something else.
        "NOUN|AUXILIARY [PREDICATES] (BREAK|PREPOSITION)&!of": Role.ADJECTIVE,  # "a cat outside"
        "[has|have] STARTS_PHRASE": Role.VERB,
        "[ADJECTIVE&ANIMATE] NOUN&-s&CAN_BE_VERB&!VISIBLE": Role.NOUN,  # "a baby laughs"
        "NOUN&ANIMATE [NOUN&-s&CAN_BE_VERB&!VISIBLE]": Role.VERB,
        "[NOUN&!CAN_BE_VERB]": None,
        "[NOUN&ENDS_NAME]": None,
        "[NOUN] of": None,
        "NOUN&PEOPLE [NOUN] PREPOSITION|ADVERB": Role.VERB,  # "a man skis down a hill"
        # "the bus drives past", but "a fruit stand on the street"
        "NOUN [NOUN&(POSTURE_FORM|ACTION_FORM)&!stand] PREPOSITION|ADVERB": Role.VERB,
        # A plural is seldom the first half of a name: "finches perch on a fence".
        "a|an NOMINAL* [NOUN]": None,
        "NOUN&/NNS&(ALIVE|THING) [NOUN&!-s] PREPOSITION|ADVERB|DETERMINER": Role.VERB,
        # Nouns that were taken for something else.
        "[!(ADJECTIVE|VERB|ADVERB|OTHER)]": None,
        "[ALPHABETIC&!KNOWN] NOUN&!KNOWN": Role.NOUN,  # "a shiba inu"
        "BEFORE_PREPOSITION to [VERB&THING]": Role.NOUN,  # "next to sink"
        "to [VERB&THING&ING_NOUNS]": Role.NOUN,  # "steps up to building"
        "[OPINION] ALIVE&ENDS_NAME": Role.NOUN,  # "a german shepherd"
        "NOUN&ALIVE [VERB]": None,
        "NOUN [ENDS_NAME&!COLOURS] !STARTS_PHRASE": Role.NOUN,  # "a ski lift"
        "[!VISIBLE]": None,
        "[-ing]": None,
        "BREAK|COMMA [FRUITS] !(STARTS_PHRASE|CONJUNCTION)": Role.NOUN,  # "apple, orange, fig"
        "[COLOURS|QUALITIES]": None,
        "BREAK|CONJUNCTION [ADJECTIVE&!(MATERIALS|FEATURES)] PREPOSITION": Role.NOUN,  # "remote on"
        "EDGE [ADJECTIVE] EDGE": Role.NOUN,  # "remote"
        "[ADJECTIVE&!(MATERIALS|FEATURES|CAN_BE_ADJECTIVE)]": Role.NOUN,  # "pizza box"
        "[ADJECTIVE&!(MATERIALS|FEATURES)]": None,
        "ARTICLES ADJECTIVE* [ADVERB] !STARTS_PHRASE": Role.NOUN,  # "a large tattoo"
        "BREAK&(EDGE|,|;) [VISIBLE] BREAK": Role.NOUN,  # A tag of one word.
    }
)


def correct(words: list[Word]) -> list[Word]:
    """Correct the roles in place by the grammar, and return the words.

    The edits use this pass alone.
    """
    for i, word in enumerate(words):
        before, after = at(words, i - 1), at(words, i + 1)
        word.ends_name = lexicon.is_name(before.text, word.text)
        if lexicon.is_fixed_name(word.text, after.text):
            word.role = after.role = Role.NOUN
        elif lexicon.BEFORE_PREPOSITION.get(word.text) == after.text and before.role not in OPENERS:
            word.role = Role.PREPOSITION  # "next to"
        else:
            word.role = _GRAMMAR.role(words, i)
    return words


def correct_with_wordnet(words: list[Word]) -> list[Word]:
    """Correct further roles in place, by what each word can mean, and return the words."""
    for i, word in enumerate(words):
        after = at(words, i + 1)
        pair = f"{word.text} {after.text}"
        is_comparison = pair.endswith("er than") and word.text != "other"
        if (pair in _EXCEPTIONS or word.text in _EXCEPTIONS) and not _excludes(words, i):
            word.role = Role.BREAK
            after.role = Role.OTHER if pair in _EXCEPTIONS else after.role
        elif is_comparison or (pair in lexicon.EXCLUSIONS and at(words, i - 1).role not in OPENERS):
            word.role = after.role = Role.PREPOSITION
        else:
            word.role = _MEANING.role(words, i)
    return words


def _excludes(words: list[Word], i: int) -> bool:
    """Tell "animals other than dogs" from "no animals other than dogs" and "empty but for"."""
    before = at(words, i - 1 - (at(words, i - 1).text == ","))
    if words[i].text == "besides" and at(words, i + 1).role in (Role.DETERMINER, Role.NUMBER):
        return False  # It is often written for "beside".
    is_denied = any(word.text in ("no", "nothing", *lexicon.NEGATIONS) for word in words[:i])
    return (before.role is Role.NOUN or before.text.endswith("thing")) and not is_denied
