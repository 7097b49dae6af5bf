"""Correct spaCy's tags where they cannot hold, in two passes.

`correct` looks only at a word's neighbours. The edits and the scene graph both use it.
`correct_with_wordnet` then also asks what kind of word it is, for the scene graph alone.
"""

from __future__ import annotations

from . import vocabulary
from . import words as lexicon
from .roles import NOMINAL, OPENERS, Role, Word, at, word_before
from .vocabulary import Kind

_STARTS_PHRASE = (Role.DETERMINER, Role.NUMBER)
_EXCEPTIONS = ("apart from", "aside from", "besides", "except", "except for", "other than")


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
    if word.text in lexicon.FEATURES and before.role in NOMINAL and after.role in NOMINAL:
        return Role.ADJECTIVE
    if word.text in lexicon.MATERIALS and after.role is Role.BREAK and _follows_copula(words, i):
        return Role.ADJECTIVE
    if word.text == "other" and before.role is Role.NUMBER and after.role in NOMINAL:
        return Role.ADJECTIVE
    ends = after.role is Role.BREAK or (after.text, at(words, i + 2).text) == ("and", "the")
    if word.text in lexicon.STATES and before.text in lexicon.COPULAS and ends:
        return Role.ADJECTIVE  # "the lid is up"
    if word.role is Role.NOUN:
        describes = len(word.text) > 5 and word.text.endswith(("ed", "ful", "less", "ous", "ish"))
        if describes and after.role in NOMINAL and before.role is not Role.NOUN:
            return Role.ADJECTIVE
        return Role.VERB if _noun_is_verb(words, i) else Role.NOUN
    if word.role is Role.VERB:
        return _role_of_verb(words, i)
    if word.role is Role.ADJECTIVE:
        is_noun = word.text in lexicon.NOUNS or _adjective_is_noun(words, i)
        return Role.NOUN if is_noun else Role.ADJECTIVE
    if word.text == "can" and word.role is Role.AUXILIARY:
        # "a red can" and "a trash can on the street", but not "one can learn"
        leads_on = after.tag == "VB" or after.role in (Role.NEGATION, Role.ADVERB)
        is_opened = before.role in (Role.ADJECTIVE, Role.POSSESSIVE) or (
            before.text in lexicon.ARTICLES | lexicon.POSSESSIVES
        )
        is_modal = leads_on and not (is_opened or lexicon.is_name(before.text, word.text))
        return Role.AUXILIARY if is_modal or before.role is Role.PRONOUN else Role.NOUN
    if word.text in ("one", "ones") and before.role is Role.ADJECTIVE and after.role not in NOMINAL:
        return Role.NOUN
    return word.role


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
    takes_object = word.text.endswith("s") and after.text in lexicon.ARTICLES  # "waves an arm"
    return takes_object or (can_act and lexicon.is_action(word.text))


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
    # "a warmly dressed man", "a cut and sliced apple"
    is_graded = before.role is Role.ADVERB and at(words, i - 2).role in (*OPENERS, Role.PREPOSITION)
    describes = word.text.endswith("ed") and (is_graded or before.role is Role.CONJUNCTION)
    return Role.ADJECTIVE if continues and (listed or describes) else Role.VERB


def _follows_copula(words: list[Word], i: int) -> bool:
    """Whether only adjectives and their glue lie between a form of "be" and word ``i``."""
    glue = (Role.ADJECTIVE, Role.ADVERB, Role.CONJUNCTION, Role.COMMA, Role.NEGATION)
    return word_before(words, i, skipping=glue).role is Role.AUXILIARY


def _adjective_is_noun(words: list[Word], i: int) -> bool:
    """Whether the word ends a noun phrase that has no other noun: "a red orange", "in white"."""
    before, word, after, beyond = (at(words, i + step) for step in (-1, 0, 1, 2))
    is_gerund = after.text.endswith("ing") and after.text not in lexicon.ING_NOUNS
    is_predicate = is_gerund or after.role is Role.ADVERB or after.text in lexicon.PREDICATES
    if word.text in lexicon.ANIMATE and is_predicate:
        return True  # "a female eating pizza", "a baby asleep"
    acts = is_gerund and beyond.role not in NOMINAL
    is_worn = before.text in ("in", "wearing")
    if word.text in lexicon.COLOURS and (is_worn or before.role is Role.CONJUNCTION):
        is_action = is_worn and lexicon.is_action(after.text) and beyond.role is not Role.NOUN
        if is_action or acts:
            return True  # "a girl in purple jumps", "a man in black skiing"
    if after.role in (*NOMINAL, Role.NUMBER) or _follows_copula(words, i):
        return False
    if after.role in (Role.VERB, Role.ADVERB):
        # In "a red slide", the next word is the noun, whatever its tag.
        return before.role in OPENERS and acts
    if after.role in (Role.CONJUNCTION, Role.COMMA):
        following = at(words, i + 2 + (beyond.role is Role.CONJUNCTION))
        if following.role in (Role.ADJECTIVE, Role.ADVERB) or following.is_participle:
            return False
    return before.role in (*OPENERS, Role.PREPOSITION) or before.text in ("wearing", "wears")


def correct_with_wordnet(words: list[Word]) -> list[Word]:
    """Correct further roles in place, by what WordNet says of each word, and return the words."""
    for i, word in enumerate(words):
        role = _operator_role(words, i) or _noun_role(words, i) or _predicate_role(words, i)
        word.role = role or word.role
    return words


def _operator_role(words: list[Word], i: int) -> Role | None:
    """Find the words that deny, exclude or compare."""
    before, word, after = at(words, i - 1), words[i], at(words, i + 1)
    if word.text == "but":
        return Role.PREPOSITION if before.text in ("anything", "everything") else None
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
    return Role.NOUN if word.text == "nobody" or (before.text, word.text) == ("no", "one") else None


def _excludes(words: list[Word], i: int) -> bool:
    """Tell "animals other than dogs" from "no animals other than dogs" and "empty but for"."""
    before = at(words, i - 1 - (at(words, i - 1).text == ","))
    if words[i].text == "besides" and at(words, i + 1).role in _STARTS_PHRASE:
        return False  # It is often written for "beside".
    is_denied = any(word.text in ("no", "nothing", *lexicon.NEGATIONS) for word in words[:i])
    return (before.role is Role.NOUN or before.text.endswith("thing")) and not is_denied


def _noun_role(words: list[Word], i: int) -> Role | None:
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
    has_article = word_before(words, i, skipping=(Role.ADJECTIVE,)).text in lexicon.ARTICLES
    is_last = word.role is Role.ADVERB and has_article and ends  # "a large tattoo"
    return Role.NOUN if is_last or (opens and after.role is Role.BREAK) else None


def _predicate_role(words: list[Word], i: int) -> Role | None:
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
