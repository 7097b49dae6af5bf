"""Correct further tags for the scene graph, with WordNet's word classes as evidence."""

from __future__ import annotations

from . import vocabulary
from . import words as lexicon
from .roles import NOMINAL, OPENERS, Role, Word, at, word_before
from .vocabulary import Kind

_STARTS_PHRASE = (Role.DETERMINER, Role.NUMBER)
_EXCEPTIONS = ("apart from", "aside from", "besides", "except", "except for", "other than")


def reread(words: list[Word]) -> list[Word]:
    """Correct the roles of ``words`` in place, and return them."""
    for i, word in enumerate(words):
        word.role = _operator(words, i) or _name(words, i) or _verb(words, i) or word.role
    return words


def _operator(words: list[Word], i: int) -> Role | None:
    """Find the words that deny, exclude or compare."""
    before, word, after = at(words, i - 1), words[i], at(words, i + 1)
    pair = f"{word.text} {after.text}"
    if (pair in _EXCEPTIONS or word.text in _EXCEPTIONS) and not _excludes(words, i):
        after.role = Role.OTHER if pair in _EXCEPTIONS else after.role
        return Role.BREAK
    is_comparison = pair.endswith("er than") and word.text != "other"
    if is_comparison or (pair in lexicon.EXCLUSIONS and before.role not in OPENERS):
        after.role = Role.PREPOSITION
        return Role.PREPOSITION
    if word.text in lexicon.EXCLUSIONS and before.role is not Role.DETERMINER:
        return Role.PREPOSITION if after.role in (*NOMINAL, *_STARTS_PHRASE) else None
    if word.role is Role.NEGATION and after.text in ("just", "only"):
        return Role.OTHER
    if word.text == "neither":
        return Role.NEGATION
    if word.text == "nobody" or (before.text, word.text) == ("no", "one"):
        return Role.NOUN
    return None


def _excludes(words: list[Word], i: int) -> bool:
    """Tell "animals other than dogs" from "no animals other than dogs" and "empty but for"."""
    before = at(words, i - 1 - (at(words, i - 1).text == ","))
    if words[i].text == "besides" and at(words, i + 1).role in _STARTS_PHRASE:
        return False  # It is often written for "beside".
    is_denied = any(word.text in ("no", "nothing", *lexicon.NEGATIONS) for word in words[:i])
    return (before.role is Role.NOUN or before.text.endswith("thing")) and not is_denied


def _name(words: list[Word], i: int) -> Role | None:
    """Find the nouns that were taken for something else."""
    before, word, after = at(words, i - 1), words[i], at(words, i + 1)
    if word.role not in (Role.ADJECTIVE, Role.VERB, Role.ADVERB, Role.OTHER):
        return None
    if after.role is Role.NOUN and not any(vocabulary.is_word(w.text) for w in (word, after)):
        return Role.NOUN if word.text.isalpha() else None  # "a shiba inu"
    is_placed = (
        at(words, i - 2).text in lexicon.BEFORE_PREPOSITION or word.text in lexicon.ING_NOUNS
    )
    if before.text == "to" and word.role is Role.VERB and is_placed:
        return Role.NOUN if vocabulary.kind_of(word.text) is Kind.THING else None  # "next to sink"
    is_breed = vocabulary.is_opinion(word.text) and lexicon.is_animate(after.text)
    if is_breed and lexicon.is_name(word.text, after.text):
        return Role.NOUN  # "a german shepherd"
    ends = after.role not in (*NOMINAL, *_STARTS_PHRASE)
    if word.text in lexicon.ANIMATE and after.text in lexicon.PREDICATES:
        after.role = Role.ADJECTIVE
        return Role.NOUN  # "a baby asleep"
    if before.role is Role.NOUN and ends and lexicon.is_name(before.text, word.text):
        acts = word.role is Role.VERB and lexicon.is_animate(before.text)
        return None if acts or word.text in lexicon.COLOURS else Role.NOUN
    if not vocabulary.is_thing(word.text) or word.text.endswith("ing"):
        return None
    if word.text in lexicon.COLOURS | lexicon.QUALITIES:
        listed = before.role in (Role.BREAK, Role.COMMA) and after.role is not Role.CONJUNCTION
        return Role.NOUN if word.text in lexicon.FRUITS and listed and ends else None
    if word.role is Role.ADJECTIVE and word.text not in lexicon.MATERIALS | lexicon.FEATURES:
        # "pizza box" is a name, and the "remote" of "remote on couch" is a thing.
        alone = before.role in (Role.BREAK, Role.CONJUNCTION) and after.role is Role.PREPOSITION
        alone = alone or len(words) == 1
        return Role.NOUN if alone or not vocabulary.is_adjective(word.text) else None
    opens = before.role is Role.BREAK and before.text in ("", ",", ";")
    return Role.NOUN if opens and after.role is Role.BREAK else None


def _verb(words: list[Word], i: int) -> Role | None:
    """Find the verbs and other predicates that were taken for something else."""
    before, word, after = at(words, i - 1), words[i], at(words, i + 1)
    if word.text in lexicon.PREDICATES and after.role in (Role.BREAK, Role.PREPOSITION):
        said = before.role in (Role.NOUN, Role.AUXILIARY) and after.text != "of"
        return Role.ADJECTIVE if said else None
    if word.text in ("has", "have") and after.role in (*NOMINAL, *_STARTS_PHRASE):
        return Role.VERB
    if word.role is Role.NOUN and before.text in lexicon.ANIMATE and word.text.endswith("s"):
        is_only_verb = vocabulary.is_verb(word.text) and not vocabulary.is_thing(word.text)
        if is_only_verb and before.role in NOMINAL:
            before.role = Role.NOUN
            return Role.VERB  # "a baby laughs"
    may_be_verb = before.role is word.role is Role.NOUN and vocabulary.is_verb(word.text)
    if not may_be_verb or lexicon.is_name(before.text, word.text):
        return None
    leads_on = after.role in (Role.PREPOSITION, Role.ADVERB) and after.text != "of"
    is_action = word.text.removesuffix("s") in lexicon.POSTURES or lexicon.is_action(word.text)
    if leads_on and (before.text in lexicon.PEOPLE or (is_action and word.text != "stand")):
        return Role.VERB  # "a man skis down a hill", "the bus drives past"
    is_singular = word_before(words, i, skipping=NOMINAL).text in ("a", "an")
    # A plural is seldom the first half of a name: "finches perch on a fence".
    plural = before.tag == "NNS" and vocabulary.kind_of(before.text) in (Kind.BEING, Kind.THING)
    follows = after.role in (Role.PREPOSITION, Role.ADVERB, Role.DETERMINER) and after.text != "of"
    agrees = not word.text.endswith("s") and not is_singular
    return Role.VERB if plural and follows and agrees else None
