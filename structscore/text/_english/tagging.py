"""Give each word of an English caption a role, starting from spaCy's tags."""

from __future__ import annotations

from typing import TYPE_CHECKING

from . import words as lexicon
from .corrections import correct
from .patterns import Patterns
from .roles import Role, Word

if TYPE_CHECKING:
    from spacy.tokens import Doc, Token


_CLOSED_CLASSES = {
    **dict.fromkeys(lexicon.DETERMINERS, Role.DETERMINER),
    **dict.fromkeys(lexicon.COPULAS, Role.AUXILIARY),
    **dict.fromkeys(lexicon.CONJUNCTIONS, Role.CONJUNCTION),
    **dict.fromkeys([*lexicon.CLAUSE_OPENERS, *".!?;:"], Role.BREAK),
    **dict.fromkeys(lexicon.NEGATIONS, Role.NEGATION),
    **dict.fromkeys(lexicon.PRONOUNS, Role.PRONOUN),
    **dict.fromkeys(lexicon.PREPOSITIONS, Role.PREPOSITION),
    **dict.fromkeys([*lexicon.VAGUE_COUNTS, *lexicon.NUMBERS], Role.NUMBER),
    **dict.fromkeys(["someone", "somebody", "something"], Role.NOUN),
    ",": Role.COMMA,
}
_ROLE_OF_POS = {
    "ADJ": Role.ADJECTIVE,
    "ADP": Role.PREPOSITION,
    "ADV": Role.ADVERB,
    "AUX": Role.AUXILIARY,
    "DET": Role.DETERMINER,
    "INTJ": Role.NOUN,
    "NOUN": Role.NOUN,
    "NUM": Role.NUMBER,
    "PROPN": Role.NOUN,
    "VERB": Role.VERB,
    "X": Role.NOUN,
}
_PARTICLE = Patterns(
    "PARTICIPLE&!-ing [back|down|up] BREAK",  # "with her hair pulled back"
    "EDGE|OPENER PARTICIPLE&!-ing [back|down|up] NOMINAL",  # "a zipped up jacket"
)


def neutral_words(tokens: list[str]) -> list[str]:
    """Replace counts and describing words with stand-ins that spaCy reads reliably.

    A caption and its attribute swap then reach the model as the same sentence.
    """
    neutral, padded = list(tokens), [*tokens, ".", "."]
    for i in reversed(range(len(tokens))):
        before, (word, following, beyond) = padded[i - 1], padded[i : i + 3]
        if word == "an":
            neutral[i] = "a"
        elif (lexicon.quantity(word) or 0) > 1:
            neutral[i] = "two"
        elif word in lexicon.DESCRIPTIVE and before != "-":
            listed = following in ("and", "or", ",", "&") and neutral[i + 2 : i + 3] == ["red"]
            # "wood and metal bench", but not "green toy and red ball"
            listed = listed and (word in lexicon.COLOURS or before not in lexicon.DESCRIPTIVE)
            if listed or _can_be_described(word, following, beyond):
                neutral[i] = "red"
    return neutral


def _can_be_described(word: str, following: str, beyond: str) -> bool:
    is_function_word = following in _CLOSED_CLASSES or not following[0].isalpha()
    if is_function_word or lexicon.BEFORE_PREPOSITION.get(following) == beyond:
        return False
    if following in lexicon.DESCRIPTIVE or following in lexicon.ING_NOUNS:
        return True
    if following.endswith(("ing", "ed")) and len(following) > 5:
        return beyond.isalpha() and beyond not in _CLOSED_CLASSES
    return word in lexicon.COLOURS or not lexicon.is_action(following)


def tag_words(doc: Doc) -> list[Word]:
    """Return the words of a tagged caption, with their corrected roles."""
    return correct(words_of([(token.text, token.idx) for token in doc], doc))


def words_of(tokens: list[tuple[str, int]], parsed: Doc) -> list[Word]:
    """Return the words, given as text and offset, with the roles that spaCy's tags give them."""
    words: list[Word] = []
    for (text, start), analysis in zip(tokens, parsed, strict=True):
        role, end = _role(text, analysis), start + len(text)
        word = Word(text, role, analysis.tag_, start, end, analysis.i, analysis.head.i)
        if len(words) > 1 and words[-1].text == "-" and words[-2].end == words[-1].start:
            words.pop()
            words[-1].text += "-"
        if words and words[-1].text[1:].endswith("-") and text[0].isalnum() and text != "or":
            first = words.pop()
            describes = word.role is not Role.NOUN or word.text in lexicon.COLOURS
            word.role = Role.ADJECTIVE if describes else Role.NOUN
            word.text, word.start = first.text + word.text, first.start
            word.role = Role.NUMBER if lexicon.quantity(word.text) else word.role
        words.append(word)
    return words


def join_particles(words: list[Word]) -> list[Word]:
    """Make one word of "pulled back" at the end of a clause, and of "zipped up" before a noun."""
    joined: list[Word] = []
    for i, word in enumerate(words):
        if _PARTICLE.match(words, i):
            verb = joined[-1]
            verb.text, verb.end = f"{verb.text} {word.text}", word.end
            verb.role = Role.ADJECTIVE
        else:
            joined.append(word)
    return joined


def _role(text: str, analysis: Token) -> Role:
    if analysis.text == "red" != text:
        return Role.ADJECTIVE
    # A new word is never a pronoun, and "headset" is never a verb: "usb headset".
    is_thing = analysis.tag_ in ("VB", "VBP") and lexicon.is_only_thing(text)
    # A pronoun as its subject shows that it is a verb after all: "they cook".
    is_thing = is_thing and lexicon.PRONOUNS.isdisjoint(child.text for child in analysis.lefts)
    if (is_thing or (analysis.pos_ in ("DET", "PRON") and text.isalpha())) and not analysis.is_stop:
        return _CLOSED_CLASSES.get(text, Role.NOUN)
    if analysis.tag_ == "POS":
        return Role.POSSESSIVE
    if text in lexicon.RELATIVES:
        return Role.DETERMINER if analysis.dep_ == "det" else Role.RELATIVE
    if text in _CLOSED_CLASSES:
        return _CLOSED_CLASSES[text]
    if not any(character.isalnum() for character in text):
        return Role.OTHER
    if text in lexicon.COLOURS or (text in lexicon.QUALITIES and analysis.pos_ == "ADV"):
        return Role.ADJECTIVE
    return _ROLE_OF_POS.get(analysis.pos_, Role.OTHER)
