"""Group tagged words into noun phrases, prepositions and verbs."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

from .._graph import Piece, SceneObject
from . import vocabulary
from . import words as lexicon
from .patterns import Patterns
from .roles import NOMINAL, OPENERS, Role, Word, at, run_end, run_start

_OTHERS = ("another", "different", "other", "second", "third")
_LONGEST_POSITION = 5
_NO_OBJECT = SceneObject(Piece(""))

# The parts of a noun phrase, in their order.
_DETERMINER = Patterns("[DETERMINER of?]")  # "some of the"
_COMPOUND_ATTRIBUTE = Patterns(
    "[NUMBER legged|toned]",
    "[ADVERB ADJECTIVE]",  # "very tall"
    "[NOMINAL&SHADES ADJECTIVE&COLOURS]",  # "dark blue"
    "[NOMINAL ADJECTIVE&(ADJECTIVE_ENDINGS|FEATURES)]",  # "heart shaped"
)
_BEFORE_NAME = Patterns(
    "[COLLECTIVES of the?]",  # "group of"
    "[PORTIONS of ARTICLES?] NOMINAL",  # "slice of pizza" is one object.
    "[ADJECTIVE|NUMBER]",
    "ADJECTIVE [COMMA|CONJUNCTION CONJUNCTION?] ADJECTIVE|COLOURS",  # "red, white and blue"
    *_COMPOUND_ATTRIBUTE.tests,
)
# A name goes on in "polka dot red dress", but seldom after a plural or a living thing.
_REST_OF_NAME = Patterns("!(/NNS|ALIVE) [ADJECTIVE NOUN&!(/JJ|PLACES|QUALITIES) NOUN*]")
_MODIFIER = Patterns(
    "[!(DETERMINER|COMMA|PREPOSITION|INDEFINITE|INTENSIFIERS)]", "[INTENSIFIERS] NOUN|EDGE"
)
# The last word of "scary looking" and "green colored" adds nothing.
_FILLER = Patterns("!EDGE [looking]", "COLOURS [color|colored|colour|coloured]")

# What completes a preposition: "to its left", "to the left of".
_PLACE = Patterns(
    "[its|their left|right] !NOMINAL", "[the PLACES PLACES* of]", "[PLACES PLACES* of]"
)

# "dressed in pink and light blue"
_WEARING = Patterns("[in|wearing|wears]", "[clad|dressed in|wearing|wears]")
_WORN_COLOUR = Patterns("[(SHADES|all|and|,)&!COLOURS* COLOURS]")
# The colours describe what follows in "in blue jeans", but not in "men in gray stand near a cake".
_DESCRIBED = Patterns("[NOMINAL]", "[(SHADES|all|and|,)* ADJECTIVE]")
_ACTION = Patterns(
    "[/VBP&!VISIBLE] PREPOSITION|DETERMINER", "[ACTIONS|ACTION_FORM] PREPOSITION|DETERMINER"
)


@dataclass
class Phrase:
    """Adjacent words with one role.

    A NOUN phrase has ``item``. An ADJECTIVE phrase has no noun, and has its attributes in
    ``item`` under an empty name. ``is_visible`` is False for a noun that names nothing in the
    picture, ``is_frame`` is True for one that speaks of the picture itself or of its mood, and
    ``is_tag`` is True for one that stands alone in a list.
    """

    role: Role = Role.BREAK
    words: list[Word] = field(default_factory=lambda: [Word()])
    item: SceneObject = _NO_OBJECT
    is_visible: bool = True
    is_frame: bool = False
    is_tag: bool = False

    @cached_property
    def piece(self) -> Piece:
        """All the words as one piece."""
        return piece_of(self.words)

    @property
    def text(self) -> str:
        """All the words as one string."""
        return self.piece.text

    @property
    def last(self) -> str:
        """The last word of the name, or else of the phrase."""
        return (self.item.name or self.words[-1].text).rpartition(" ")[2]

    @property
    def determiner(self) -> str:
        """The "a", "the" or "his" that opens the phrase, or an empty string."""
        first = self.words[self.words[0].text == "all" and len(self.words) > 1]
        return first.text if first.role is Role.DETERMINER else ""

    @property
    def is_thing(self) -> bool:
        """Whether the phrase names something in the picture."""
        return self.role is Role.NOUN and self.is_visible

    @property
    def is_another(self) -> bool:
        """Whether the phrase says that its thing is not one that has been named."""
        stands_in = self.words[-1].text in ("one", "ones") and not self.item.negated
        return stands_in or any(word.text in _OTHERS for word in self.words)

    def update(self, **changes: Any) -> None:
        """Change some fields of ``item``."""
        self.item = replace(self.item, **changes)


def phrase_at(phrases: list[Phrase], i: int) -> Phrase:
    """Return phrase ``i``, or a clause break beyond either end."""
    return phrases[i] if 0 <= i < len(phrases) else Phrase()


def piece_of(words: list[Word]) -> Piece:
    """Return adjacent words as one piece, spaced as they are in the caption."""
    text = words[0].text
    for previous, word in pairwise(words):
        text += word.text if word.start == previous.end else f" {word.text}"
    return Piece(text, (words[0].start, words[-1].end))


def group(words: list[Word]) -> list[Phrase]:
    """Cut ``words`` into phrases, dropping those that play no part."""
    phrases = []
    i = 0
    while i < len(words):
        if _is_idiom(words, i):
            i += 3
            continue
        if (end := _worn_colour_end(words, i)) > i:
            worn = SceneObject(Piece(""), (piece_of(words[i:end]),), name_last=False)
            phrase = Phrase(Role.ADJECTIVE, words[i:end], worn)
        elif (end := _preposition_end(words, i)) > i:
            phrase = Phrase(Role.PREPOSITION, words[i:end])
        elif (end := _noun_phrase_end(words, i)) > i:
            phrase = _noun_phrase(words[i:end])
        else:
            phrase = Phrase(words[i].role, [words[i]])
        if phrase.role not in (Role.OTHER, Role.ADVERB):
            phrases.append(phrase)
        i += len(phrase.words)
        if phrase.role is Role.PREPOSITION and at(words, i - 2).text in ("its", "their"):
            phrases.append(Phrase(Role.PRONOUN, [replace(words[i - 2], text="it")]))
    return phrases


def _is_idiom(words: list[Word], i: int) -> bool:
    """Whether word ``i`` starts "side by side" or "hand in hand", which name no thing."""
    repeats = words[i].text == at(words, i + 2).text and words[i].role is not Role.NUMBER
    linked = at(words, i + 1).text in ("by", "in", "to") and at(words, i + 3).role is not Role.NOUN
    return repeats and linked and at(words, i - 1).role not in OPENERS


def _worn_colour_end(words: list[Word], i: int) -> int:
    """Return the end of "in white" or "dressed in pink and blue", or else ``i``."""
    start = _WEARING.find(words, i).end
    end = _WORN_COLOUR.skip(words, start) if start > i else start
    if end == start or (_DESCRIBED.match(words, end) and not _ACTION.match(words, end)):
        return i
    if at(words, end).role is Role.NOUN:
        words[end].role = Role.VERB
    return end


def _preposition_end(words: list[Word], i: int) -> int:
    """Return the end of "on", "out of", "next to" or "to the left of", or else ``i``."""
    while at(words, i).role is Role.PREPOSITION:
        i += 1
        if (end := _PLACE.find(words, i).end) > i:
            return end
        start = i + (at(words, i).text == "the")
        for end in range(min(start + _LONGEST_POSITION, len(words)), start, -1):
            found = lexicon.POSITION.search(text := piece_of(words[i - 1 : end]).text)
            is_whole = found and " " not in text[: found.start()].strip()
            if is_whole and at(words, end).role not in NOMINAL:
                return end + (at(words, end).text == "of")
    return i


def _noun_phrase_end(words: list[Word], i: int) -> int:
    """Return the end of the noun phrase that starts at word ``i``, or else ``i``."""
    name_start = _BEFORE_NAME.skip(words, _DETERMINER.skip(words, i))
    return _REST_OF_NAME.find(words, run_end(words, name_start, (Role.NOUN,))).end


def _noun_phrase(words: list[Word]) -> Phrase:
    name_start = run_start(words, len(words), (Role.NOUN,))
    count, modifiers, joiners = _attributes(words, name_start)
    named = name_start < len(words)
    head = piece_of(words[name_start:]) if named else Piece("")
    nobody = words[-1].text == "nobody" or piece_of(words).text == "no one"
    denied = [p for p in modifiers if p.text[:4] == "non-" and p.text[4:] in lexicon.DESCRIPTIVE]
    item = SceneObject(
        head=Piece("person", piece_of(words).span) if nobody else head,
        modifiers=tuple(piece for piece in modifiers if piece not in denied),
        count=count,
        quantity=lexicon.quantity(count.text) if count else None,
        negated=nobody or words[0].text == "no",
        joiners=tuple(joiners),
        plural=_is_plural(words),
        denied=tuple(Piece(piece.text[4:], piece.span) for piece in denied),
    )
    if named:
        return Phrase(Role.NOUN, words, item)
    return Phrase(Role.ADJECTIVE if modifiers else Role.PRONOUN, words, item)


def _attributes(
    words: list[Word], name_start: int
) -> tuple[Piece | None, list[Piece], list[Piece]]:
    """Return the count, the modifiers and the small words between them, before a name."""
    count: Piece | None = None
    modifiers: list[Piece] = []
    joiners: list[Piece] = []
    i = 0
    while i < name_start:
        before, word, end = at(words, i - 1), words[i], i + 1
        is_label = before.text in ("a", "an") and word.text.isdecimal()
        is_count = word.role is Role.NUMBER and not is_label and (not count or " of" in count.text)
        if word.text in lexicon.COLLECTIVES and at(words, end).text == "of":
            # What came before describes the group, so it belongs to the count.
            first, end = run_end(words, 0, (Role.DETERMINER,)), end + 1
            count, modifiers, joiners = piece_of(words[first:end]), [], []
        elif is_count and not _COMPOUND_ATTRIBUTE.match(words, i):
            end = run_end(words, end, (Role.NUMBER,))
            # "a set of five" is five, and "two rows of five" is not.
            count = count if count and count.text.endswith("s of") else piece_of(words[i:end])
        elif word.role is Role.CONJUNCTION or (
            word.text == "of" and before.text in lexicon.PORTIONS
        ):
            joiners.append(piece_of([word]))
        elif _MODIFIER.match(words, i):
            while end < name_start and _COMPOUND_ATTRIBUTE.match(words, end - 1):
                end += 1
            attribute = words[i:end]
            has_filler = _FILLER.match(attribute, len(attribute) - 1)
            modifiers.append(piece_of(attribute[:-1] if has_filler else attribute))
        i = end
    return count, modifiers, joiners


def _is_plural(words: list[Word]) -> bool | None:
    last = words[-1]
    if last.text in lexicon.PAIRED:
        return None
    inflected = last.text.endswith("s") and last.tag == "NNS"
    inflected = inflected or vocabulary.singular(last.text) != last.text
    counted = any((lexicon.quantity(word.text) or 0) > 1 for word in words[:2])
    if counted or (inflected and last.tag not in ("NN", "NNP")):
        return True
    is_one = words[0].text in ("a", "an", "one") and all(word.text != "of" for word in words)
    return False if is_one else None
