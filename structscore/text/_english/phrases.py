"""Group tagged words into noun phrases, prepositions and verbs."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

from .._graph import Piece, SceneObject
from . import vocabulary
from . import words as lexicon
from .roles import NOMINAL, OPENERS, Role, Word, at, run_end, run_start

_OTHERS = ("another", "different", "other", "second", "third")
_LONGEST_POSITION = 5
_ITS = ("its", "their")
_WORN = lexicon.COLOURS | lexicon.SHADES | {"all", "and", ","}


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
    item: SceneObject = field(default_factory=lambda: SceneObject(Piece("")))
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
        if phrase.role is Role.PREPOSITION and at(words, i - 2).text in _ITS:
            phrases.append(Phrase(Role.PRONOUN, [replace(words[i - 2], text="it")]))
    return phrases


def _is_idiom(words: list[Word], i: int) -> bool:
    """Whether word ``i`` starts "side by side" or "hand in hand", which name no thing."""
    repeats = words[i].text == at(words, i + 2).text and words[i].role is not Role.NUMBER
    linked = at(words, i + 1).text in ("by", "in", "to") and at(words, i + 3).role is not Role.NOUN
    return repeats and linked and at(words, i - 1).role not in OPENERS


def _worn_colour_end(words: list[Word], i: int) -> int:
    """Return the end of "in white" or "dressed in pink and blue", or else ``i``."""
    start = i + (words[i].text in ("clad", "dressed"))
    if at(words, start).text not in ("in", "wearing", "wears"):
        return i
    end = last = start + 1
    while (word := at(words, end)).text in _WORN:
        end += 1
        if word.text in lexicon.COLOURS:
            last = end
    after = at(words, last)
    describes = after.role in NOMINAL or (end > last and at(words, end).role is Role.ADJECTIVE)
    # "men in gray stand near a cake"
    leads_on = at(words, last + 1).role in (Role.PREPOSITION, Role.DETERMINER)
    is_verb = after.tag == "VBP" and not vocabulary.is_thing(after.text)
    acts = leads_on and (is_verb or after.text in lexicon.ACTIONS or lexicon.is_action(after.text))
    if last == start + 1 or (describes and not acts):
        return i
    if after.role is Role.NOUN:
        after.role = Role.VERB
    return last


def _preposition_end(words: list[Word], i: int) -> int:
    """Return the end of "on", "out of", "next to" or "to the left of", or else ``i``."""
    while at(words, i).role is Role.PREPOSITION:
        i += 1
        is_sideways = at(words, i).text in _ITS and at(words, i + 1).text in ("left", "right")
        if is_sideways and at(words, i + 2).role not in NOMINAL:
            return i + 2
        start = end = i + (at(words, i).text == "the")
        while at(words, end).text in lexicon.PLACES:
            end += 1
        if end > start and at(words, end).text == "of":
            return end + 1
        for end in range(min(start + _LONGEST_POSITION, len(words)), start, -1):
            found = lexicon.POSITION.search(text := piece_of(words[i - 1 : end]).text)
            is_whole = found and " " not in text[: found.start()].strip()
            if is_whole and at(words, end).role not in NOMINAL:
                return end + (at(words, end).text == "of")
    return i


def _noun_phrase_end(words: list[Word], i: int) -> int:
    while at(words, i).role is Role.DETERMINER:
        i += 2 if at(words, i + 1).text == "of" else 1  # "some of the"
    while True:
        word, after = at(words, i), at(words, i + 1)
        if word.text in lexicon.COLLECTIVES and after.text == "of":
            i += 2 + (at(words, i + 2).text == "the")
        elif _is_portion(words, i):
            i += 2 + (at(words, i + 2).text in lexicon.ARTICLES)
        elif word.role in (Role.ADJECTIVE, Role.NUMBER) or _is_glue(words, i):
            i += 1
        elif word.role is Role.NOUN and _starts_attribute(word, after):
            i += 2
        else:
            break
    end = run_end(words, i, (Role.NOUN,))
    # A name goes on in "polka dot red dress", but seldom after a plural or a living thing.
    last, adjective, noun = (at(words, end + step) for step in (-1, 0, 1))
    is_whole = last.tag == "NNS" or lexicon.is_animate(last.text)
    is_name = noun.tag != "JJ" and noun.text not in lexicon.PLACES | lexicon.QUALITIES
    goes_on = adjective.role is Role.ADJECTIVE and noun.role is Role.NOUN and not is_whole
    return run_end(words, end + 1, (Role.NOUN,)) if goes_on and is_name else end


def _is_portion(words: list[Word], i: int) -> bool:
    """Whether word ``i`` starts "slice of pizza", which is one object."""
    following = at(words, i + 2 + (at(words, i + 2).text in lexicon.ARTICLES))
    opens = at(words, i).text in lexicon.PORTIONS and at(words, i + 1).text == "of"
    return opens and following.role in NOMINAL


def _is_glue(words: list[Word], i: int) -> bool:
    """Whether word ``i`` is an adverb before an adjective, or stands between two adjectives."""
    before, word, after = at(words, i - 1), at(words, i), at(words, i + 1)
    if word.role is Role.ADVERB:
        return after.role is Role.ADJECTIVE
    if word.role is Role.COMMA and after.role is Role.CONJUNCTION:
        after = at(words, i + 2)
    elif word.role is Role.CONJUNCTION and before.role is Role.COMMA:
        before = at(words, i - 2)
    return (
        word.role in (Role.COMMA, Role.CONJUNCTION)
        and before.role is Role.ADJECTIVE
        and (after.role is Role.ADJECTIVE or after.text in lexicon.COLOURS)
    )


def _starts_attribute(word: Word, after: Word) -> bool:
    """Whether two words make one attribute: "dark blue", "very tall", "heart shaped"."""
    if word.role is Role.NUMBER:
        return after.text in ("legged", "toned")
    if word.role not in (*NOMINAL, Role.ADVERB) or after.role is not Role.ADJECTIVE:
        return False
    return (
        word.role is Role.ADVERB
        or (word.text in lexicon.SHADES and after.text in lexicon.COLOURS)
        or after.text in lexicon.ADJECTIVE_ENDINGS
        or after.text in lexicon.FEATURES
    )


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
        word, end = words[i], i + 1
        is_label = at(words, i - 1).text in ("a", "an") and word.text.isdecimal()
        is_count = word.role is Role.NUMBER and not is_label and (not count or " of" in count.text)
        if word.text in lexicon.COLLECTIVES and at(words, end).text == "of":
            # What came before describes the group, so it belongs to the count.
            first, end = run_end(words, 0, (Role.DETERMINER,)), end + 1
            count, modifiers, joiners = piece_of(words[first:end]), [], []
        elif is_count and not _starts_attribute(word, at(words, end)):
            end = run_end(words, end, (Role.NUMBER,))
            # "a set of five" is five, and "two rows of five" is not.
            count = count if count and count.text.endswith("s of") else piece_of(words[i:end])
        elif word.role is Role.CONJUNCTION or _is_portion(words, i - 1):
            joiners.append(piece_of([word]))
        elif _describes(word, is_last=end == name_start):
            while end < name_start and _starts_attribute(words[end - 1], words[end]):
                end += 1
            modifiers.append(piece_of(_without_filler(words[i:end])))
        i = end
    return count, modifiers, joiners


def _describes(word: Word, is_last: bool) -> bool:
    is_degree = word.text in lexicon.INTENSIFIERS and not is_last
    is_empty = is_degree or word.text in lexicon.INDEFINITE
    return word.role not in (Role.DETERMINER, Role.COMMA, Role.PREPOSITION) and not is_empty


def _without_filler(words: list[Word]) -> list[Word]:
    """Drop the last word of "green colored" and "scary looking"."""
    before, last = at(words, len(words) - 2).text, words[-1].text
    is_filler = last == "looking" or (last.startswith("colo") and before in lexicon.COLOURS)
    return words[:-1] if before and is_filler else words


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
