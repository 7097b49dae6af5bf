"""Find the phrases that refer back to something, and what each of them refers to."""

from __future__ import annotations

import re
from collections.abc import Iterator

from .._english import vocabulary
from .._english import words as lexicon
from .._english.phrases import Phrase
from .outline import Outline

_PERSON = lexicon.word_set("he her herself him himself his she")
_THING = lexicon.word_set("it its itself")
_MANY = lexicon.word_set("their them themselves they")
_PARTITIVE = lexicon.word_set("all another both each most one other others some two three")
_FRAMES = lexicon.MEDIA | lexicon.CRAFT
# An "it" that leads to a clause or the weather, or else to an indefinite noun.
_DUMMY = re.compile(
    r"it (?:is|was|(?:appear|feel|look|seem)\w*(?: to be| like)?) "
    r"(?:an? |(?P<always>(?:\w+ly |\w+ble |clear )?that|as|there|they|(?<=like )the"
    r"|cloudy|raining|snowing|sunny)\b)"
)


def noun_of(phrase: Phrase) -> str:
    """Return the last word of a phrase's name, in the singular."""
    return vocabulary.singular(phrase.last)


def references(sentences: list[Outline]) -> Iterator[tuple[Phrase, list[Phrase]]]:
    """Yield each phrase that refers back, with the earlier mentions of which it needs one."""
    named: list[Phrase] = []
    previous: list[Phrase] = []
    for sentence in sentences:
        topics: list[Phrase] = []
        for i, (letter, phrase) in enumerate(zip(sentence.code, sentence.phrases, strict=True)):
            if letter not in "Nn" or _is_dummy(sentence.phrases[i:]):
                continue
            meant = _antecedents(phrase, letter == "n", topics, previous, named)
            if nouns := set(map(noun_of, meant)):
                is_contrast = phrase.text.startswith("the other")
                yield phrase, meant if is_contrast else [p for p in named if noun_of(p) in nouns]
            if phrase.is_thing and not phrase.item.negated:
                named.append(phrase)
                topics += [*meant[:1], phrase]
            elif letter == "n":
                topics += meant[:1]
        previous = topics or previous


def _is_dummy(phrases: list[Phrase]) -> bool:
    """Tell "it looks like a party" and "it seems that they are late" from "it is a poodle"."""
    found = _DUMMY.match(" ".join(each.text for each in phrases))
    are_things = (p.is_thing and p.item.stance == "asserted" for p in phrases if p.item.name)
    return bool(found and (found["always"] or not next(are_things, True)))


def _antecedents(
    phrase: Phrase,
    is_pronoun: bool,
    topics: list[Phrase],
    previous: list[Phrase],
    named: list[Phrase],
) -> list[Phrase]:
    """Prefer this sentence to the last, and in each the first noun that agrees."""
    said = {word.text for word in phrase.words} if is_pronoun else {phrase.determiner}
    near = topics + previous
    if phrase.text.startswith("the other") and not phrase.item.plural:
        return [p for p in near if p.text.startswith("one")][:1]
    if said & _PERSON:
        people = (p for p in near + named[::-1] if lexicon.is_animate(p.last))
        return [p for p in people if not p.item.plural][:1]
    if said & _THING:
        return [p for p in near if not p.item.plural and p.last not in lexicon.PEOPLE][:1]
    if said & _MANY or (said & _PARTITIVE if is_pronoun else phrase.last == "others"):
        plurals = [] if said == {"another"} else [p for p in near if p.item.plural]
        return (plurals or near)[:1]
    same = [p for p in named if noun_of(p) == noun_of(phrase)]
    if said & {"both", "this", "these", "those"} and not topics and noun_of(phrase) not in _FRAMES:
        return same or previous[:1]
    return same if phrase.is_another else []
