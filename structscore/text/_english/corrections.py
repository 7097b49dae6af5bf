"""Correct spaCy's tags where they cannot hold."""

from __future__ import annotations

from . import words as lexicon
from .roles import NOMINAL, OPENERS, Role, Word, at, word_before


def correct(words: list[Word]) -> list[Word]:
    """Correct the roles in place, from left to right, and return the words."""
    for i, word in enumerate(words):
        word.role = _corrected_role(words, i)
    return words


def _corrected_role(words: list[Word], i: int) -> Role:
    """Return the role of word ``i``, given its neighbours. Those before it are corrected."""
    before, word, after = at(words, i - 1), words[i], at(words, i + 1)
    name = f"{word.text} {after.text}"
    if name in lexicon.FIXED_NAMES or name[:-1] in lexicon.FIXED_NAMES:
        after.role = Role.NOUN
        return Role.NOUN
    if lexicon.BEFORE_PREPOSITION.get(word.text) == after.text and before.role not in OPENERS:
        return Role.PREPOSITION
    if word.text in lexicon.PLACES and after.role is Role.NOUN and before.role is not Role.NOUN:
        return Role.NOUN  # "front tire"
    if word.text in lexicon.FEATURES and before.role in NOMINAL and after.role is Role.NOUN:
        return Role.ADJECTIVE
    if word.text in lexicon.MATERIALS and after.role is Role.BREAK and _follows_copula(words, i):
        return Role.ADJECTIVE
    if word.text == "other" and before.role is Role.NUMBER and after.role in NOMINAL:
        return Role.ADJECTIVE
    if _is_state(words, i):
        return Role.ADJECTIVE
    if word.role is Role.NOUN:
        if after.role in NOMINAL and before.role is not Role.NOUN and _looks_like_adjective(word):
            return Role.ADJECTIVE
        return Role.VERB if _noun_is_verb(words, i) else Role.NOUN
    if word.role is Role.VERB:
        return _role_of_verb(words, i)
    if word.role is Role.ADJECTIVE:
        is_noun = word.text in lexicon.NOUNS or _adjective_is_noun(words, i)
        return Role.NOUN if is_noun else Role.ADJECTIVE
    if word.text == "can" and word.role is Role.AUXILIARY:
        # "a red can", "a trash can on the street"
        helps = after.role in (Role.AUXILIARY, Role.NEGATION) or before.role is Role.PRONOUN
        leads_on = after.tag == "VB" or after.text.endswith(("ly", "also", "still"))
        is_named = before.role in OPENERS or lexicon.is_name(before.text, word.text)
        return Role.AUXILIARY if helps or (leads_on and not is_named) else Role.NOUN
    if word.text in ("one", "ones") and before.role is Role.ADJECTIVE and after.role not in NOMINAL:
        return Role.NOUN
    return word.role


def _is_state(words: list[Word], i: int) -> bool:
    """Whether a particle ends "the lid is up" or "with her arms out"."""
    after = at(words, i + 1)
    ends = after.role is Role.BREAK or (after.text, at(words, i + 2).text) == ("and", "the")
    if words[i].text not in lexicon.STATES or not ends:
        return False
    follows_noun = at(words, i - 1).role is Role.NOUN and words[i].role is not Role.NOUN
    opener = word_before(words, i, skipping=(*NOMINAL, Role.DETERMINER, Role.NUMBER))
    is_had = follows_noun and opener.text in ("has", "have", "with")
    return is_had or at(words, i - 1).text in lexicon.COPULAS


def _looks_like_adjective(word: Word) -> bool:
    return len(word.text) > 5 and word.text.endswith(("ed", "ful", "less", "ous", "ish"))


def _noun_is_verb(words: list[Word], i: int) -> bool:
    before, word, after = at(words, i - 1), words[i], at(words, i + 1)
    if word.text.endswith("ing") and word.text not in lexicon.ING_NOUNS and "-" not in word.text:
        is_purpose = word.text in lexicon.PURPOSES and after.role is Role.NOUN
        return before.role in (Role.NOUN, Role.AUXILIARY) and not is_purpose
    if before.role is not Role.NOUN:
        return False
    opener = word_before(words, i, skipping=NOMINAL)
    singular = opener.text in ("a", "an", "one") and before.text not in lexicon.NUMBERS
    if singular and word.tag == "NNS" and after.role is not Role.NOUN:
        return word.text.endswith("s") and after.role not in (Role.VERB, Role.AUXILIARY)
    can_act = singular or before.text in lexicon.ANIMATE or before.text in lexicon.COLOURS
    return can_act and lexicon.is_action(word.text)


def _role_of_verb(words: list[Word], i: int) -> Role:
    before, word, after = at(words, i - 1), words[i], at(words, i + 1)
    continues = after.role in NOMINAL
    if word.text in lexicon.ADJECTIVE_ENDINGS and before.role in NOMINAL:
        # "snow covered hill" and "scary looking cloud", but "hill covered in snow", "cat looking"
        if word.text == "looking":
            return Role.ADJECTIVE if continues and before.role is Role.ADJECTIVE else Role.VERB
        is_verb = word.text == "covered" or after.text == "like"
        return Role.VERB if is_verb and not continues else Role.ADJECTIVE
    if before.text == "to" or word.text in lexicon.POSSESSION or _follows_copula(words, i):
        return Role.VERB
    if before.text in lexicon.COLOURS and at(words, i - 2).text in ("in", "wearing"):
        return Role.VERB if after.role is not Role.NOUN else Role.ADJECTIVE
    if before.role in OPENERS:
        if not word.is_participle or word.text in lexicon.ING_NOUNS:
            return Role.NOUN
        if continues or after.role in (Role.COMMA, Role.CONJUNCTION):
            return Role.ADJECTIVE
        return Role.VERB if before.role is Role.NUMBER else Role.NOUN
    if i == 0 or before.role in (Role.PREPOSITION, Role.VERB):
        if word.is_participle and word.text not in lexicon.ING_NOUNS:
            is_chained = word.text.endswith("ing") and before.role is Role.VERB
            return Role.ADJECTIVE if continues and not is_chained else Role.VERB
        return Role.NOUN
    listed = before.role is Role.COMMA and at(words, i - 2).role is Role.ADJECTIVE
    if continues and (listed or (before.role is Role.CONJUNCTION and word.text.endswith("ed"))):
        return Role.ADJECTIVE
    return Role.VERB


def _follows_copula(words: list[Word], i: int) -> bool:
    """Whether only adjectives and their glue lie between a form of "be" and word ``i``."""
    glue = (Role.ADJECTIVE, Role.ADVERB, Role.CONJUNCTION, Role.COMMA, Role.NEGATION)
    return word_before(words, i, skipping=glue).role is Role.AUXILIARY


def _starts_action(words: list[Word], i: int) -> bool:
    """Whether word ``i`` is a verb in "-ing" that no noun follows."""
    text = at(words, i).text
    is_gerund = text.endswith("ing") and text not in lexicon.ING_NOUNS
    return is_gerund and at(words, i + 1).role not in NOMINAL


def _adjective_is_noun(words: list[Word], i: int) -> bool:
    """Whether the word ends a noun phrase that has no other noun: "a red orange", "in white"."""
    before, word, after = at(words, i - 1), words[i], at(words, i + 1)
    worn = before.text in ("in", "wearing") or before.role is Role.CONJUNCTION
    acts = lexicon.is_action(after.text) and at(words, i + 2).role is not Role.NOUN
    acts = _starts_action(words, i + 1) or (acts and before.role is not Role.CONJUNCTION)
    if worn and acts and word.text in lexicon.COLOURS:
        return True
    is_gerund = after.text.endswith("ing") and after.text not in lexicon.ING_NOUNS
    if is_gerund and word.text in lexicon.ANIMATE:
        return True  # "a female eating pizza"
    if after.role in (*NOMINAL, Role.NUMBER) or _follows_copula(words, i):
        return False
    if after.role in (Role.CONJUNCTION, Role.COMMA):
        following = at(words, i + 2 + (at(words, i + 2).role is Role.CONJUNCTION))
        if following.role in (Role.ADJECTIVE, Role.ADVERB) or following.is_participle:
            known = word.text in lexicon.DESCRIPTIVE or "-" in word.text
            return not known and before.text in lexicon.DESCRIPTIVE and after.text != ","
    if after.role in (Role.VERB, Role.ADVERB):
        # In "a red slide", the next word is the noun, whatever its tag.
        return before.role in OPENERS and _starts_action(words, i + 1)
    return before.role in (*OPENERS, Role.PREPOSITION) or before.text in ("wearing", "wears")
