"""Find what a sentence does not say outright: its guesses, mentions, alternatives and denials.

A cue such as "probably" or "like" opens a scope, and the words in it are not asserted. A definite
noun is taken for granted, and so escapes: "perhaps asleep on the sofa" still claims the sofa.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from .._graph import Link, Piece, Stance, join
from . import words as lexicon
from .linking import LinkedSentence
from .lists import in_list
from .patterns import Patterns
from .phrases import Phrase, phrase_at
from .roles import NOMINAL, Role, Word, at, run_end, run_start

Stances = dict[int, Stance]
"""For the start of each word that is not asserted, what it is instead."""


def _cues(patterns: str) -> re.Pattern[str]:
    return re.compile(rf"(?:{'|'.join(patterns.split()).replace('_', ' ')}) ")


# What follows a hedge is guessed, to the end of its clause.
_HEDGE = _cues(
    r"""apparently likely maybe perhaps possibly potentially presumably probably seemingly
    commonly generally often typically usually if whether as_though so_that unclear
    imagin(?:es?|ing) wish(?:es|ing)? hop(?:es?|ing)(?!_of) pretend\w* wonder(?:s|ing)
    appear\w*_(?:to|that|as) seem\w* (?:suggest|indicat|impl[yi]|hint|signif)(?:e?s|e|ed|ing)?
    i_(?:think|believe|guess) (?:could|may|might|must|should|will|would|can|ca)"""
    r"(?!_(?:\w+_){0,3}(?:seen?|spot|spotted|observed?|found|noticed?)_)"
)
# What follows a comparison, a wish or a topic is only mentioned, to the end of its noun phrase.
_MENTION = _cues(
    r"""like unlike for about resembl\w+ (?:similar|akin|compared)_to as_\w+_as no_\w+er_than
    (?:reminiscent|typical|characteristic|search|anticipation|hopes?|need|dream\w*|think\w*)_of
    the_(?:form|shape|size|style|colou?r)_of(?=_an?_) (?:used|inspired|made|built|left)_by
    (?:afraid|fond|wary)_of way_to unseen invisible imaginary
    (?:allow|attract|invit|prevent|warn|advertis|promot|represent|encourag|remind)(?:e?s|ing)
    (?:want|need|await|expect|seek|discuss|symboli[sz]|evok|mimic)(?:e?s|e|ing)?"""
)
# So is what a describer adds after a comma: ", offering shelter to travellers".
_COMMENT = _cues(
    """adding allowing contributing conveying creating demonstrating drawing emphasizing enhancing
    ensuring enabling giving helping highlighting keeping lending making offering providing
    reflecting serving showcasing"""
)
_OUT_OF_VIEW = _cues(
    "(?:out_of|outside|outside_of|hidden_from)_(?:the_)?(?:frame|shot|sight|view)"
    " off(?:-|_)(?:camera|screen)"
)
_EXCEPTION = _cues("apart_from aside_from besides but except other_than")
_FINITE_VERB = Patterns("NOUN|PRONOUN|ADVERB [AUXILIARY]", "NOUN|PRONOUN|ADVERB [VERB&!PARTICIPLE]")
_INFINITIVE = Patterns(
    "[to] (VERB|AUXILIARY)&/VB",
    # Where an aim is likely, any word that can be a verb is one: "a rack to park bicycles".
    "NOUN|INTENDING [to] CAN_BE_VERB&!(VERB|AUXILIARY|-s)",
)
_IN_NOUN_PHRASE = (*NOMINAL, Role.DETERMINER, Role.NUMBER, Role.POSSESSIVE)
_NO_PLACE = ("about", "as", "for", "like", "of", "to")
# The prepositions that place a thing by a landmark, other than the mutual ones such as "near".
_BESIDE = lexicon.word_set(
    "against along amid amidst among amongst around between beyond outside over past toward towards"
) | {"ahead of", "away from", "in between", "outside of"}
_LONGEST_CUE = 6


def find_stances(words: list[Word]) -> Stances:
    """Return the stance of each word of a sentence that is not asserted."""
    # A mention is the weaker stance and sorts last, so it prevails where two scopes overlap.
    scopes = sorted(_scopes(words), key=lambda scope: scope[0])
    return {word.start: stance for stance, scope in scopes for word in scope}


def _scopes(words: list[Word]) -> Iterator[tuple[Stance, list[Word]]]:
    for i, word in enumerate(words):
        before, after = at(words, i - 1), at(words, i + 1)
        ahead = "".join(f"{each.text} " for each in words[i : i + _LONGEST_CUE])
        is_noun = word.role is Role.NOUN and after.text not in ("of", "at")
        if not is_noun and (cue := _HEDGE.match(ahead)):
            scope = _scope(words, i, i + cue[0].count(" "), is_clause=True)
            # "a possibly red car" is sure of the car.
            yield "guessed", scope[:2] if before.text in lexicon.ARTICLES else scope
            start = run_start(words, i, _IN_NOUN_PHRASE)
            if word.role is Role.AUXILIARY and words[start].text not in lexicon.DEFINITE:
                yield "guessed", words[start:i]  # "visitors can rest here"
        elif not is_noun and after.role is not Role.NUMBER and (cue := _MENTION.match(ahead)):
            yield "mentioned", _scope(words, i, i + cue[0].count(" "))
        elif before.text == "," and word.role is not Role.NOUN and _COMMENT.match(ahead):
            yield "guessed", _scope(words, i, i + 1, is_clause=True)
        elif (
            word.text == "as"
            and before.text not in ("such", "well")
            and _precedes_lone_noun(words, i)
        ):
            yield "mentioned", _scope(words, i, i + 1)
        elif word.text == "to" and _INFINITIVE.match(words, i):
            yield "guessed", _scope(words, i, i + 2)  # An aim may or may not be in the picture.
        elif _OUT_OF_VIEW.match(ahead):
            end = i - (before.text in lexicon.COPULAS)
            yield "guessed", words[run_start(words, end, _IN_NOUN_PHRASE) : i]
        elif word.text == "or" and before.role is after.role and before.role not in NOMINAL:
            yield "guessed", [before, after]  # "sitting or standing"
        elif _EXCEPTION.match(ahead) and (word.text != "but" or _precedes_lone_noun(words, i)):
            start = run_start(words, i, _IN_NOUN_PHRASE)
            if words[start].text == "no" and after.role is not Role.AUXILIARY:
                yield "mentioned", words[start:i]  # "no animals but a dog" denies no animals.


def _precedes_lone_noun(words: list[Word], i: int) -> bool:
    """Whether a noun with no verb follows: "dressed as a pirate", not "as a pirate watches"."""
    end = run_end(words, i + 1, _IN_NOUN_PHRASE)
    return at(words, end - 1).role is Role.NOUN and not _FINITE_VERB.match(words, end)


def _scope(words: list[Word], cue: int, start: int, *, is_clause: bool = False) -> list[Word]:
    """Return a cue's words and those that it governs, which begin at ``start``."""
    in_subject = cue > 0 and not any(_FINITE_VERB.match(words, i) for i in range(cue + 1))
    scope, named, escapes = words[cue:start], False, False
    for i in range(start, len(words)):
        before, word, after = words[i - 1], words[i], at(words, i + 1)
        listed = word.text == "," and (in_list(words, i) or before.role is Role.ADJECTIVE)
        listed = listed and at(words, i + 2).role is not Role.AUXILIARY
        is_break = word.role in (Role.BREAK, Role.COMMA) and i > start and word.text != "as"
        is_predicate = named and _FINITE_VERB.match(words, i) and (in_subject or not is_clause)
        is_next = word.text == "and" and after.role is Role.DETERMINER and not (named and is_clause)
        if (is_break and not listed) or is_predicate or is_next:
            break
        starts_phrase = word.role in (Role.PREPOSITION, Role.VERB) and word.text != "of"
        if named and starts_phrase and not is_clause:
            break
        if word.text in lexicon.DEFINITE and word.role is Role.DETERMINER:
            placed = before.role is Role.PREPOSITION and before.text not in _NO_PLACE
            owned = word.text in lexicon.POSSESSIVES and words[cue].text == "to"
            escapes = placed or ((is_clause or owned) and before.text != "for")
        escapes = escapes and word.role in _IN_NOUN_PHRASE
        named = named or word.role is Role.NOUN
        scope += [] if escapes else [word]
    return scope


def mark_stances(sentence: LinkedSentence, stances: Stances) -> None:
    """Give each thing and link the stance of its words, and drop the attributes not asserted."""

    def stance_of(*pieces: Piece) -> Stance:
        found = (stances.get(piece.span[0]) for piece in pieces if piece.span)
        return max(filter(None, found), default="asserted")

    for mention in sentence.mentions:
        if stance := stances.get(mention.words[-1].start):
            mention.update(stance=stance)
        else:
            mention.update(
                modifiers=tuple(p for p in mention.item.modifiers if stance_of(p) == "asserted"),
                denied=tuple(p for p in mention.item.denied if stance_of(p) == "asserted"),
            )
    for i, link in enumerate(sentence.links):
        sentence.links[i] = replace(link, stance=stance_of(*link.verb, *link.preposition))


def mark_choices(phrases: list[Phrase]) -> None:
    """Give the things that "or" joins one ``choice``: "a bus, a tram or a train"."""
    for i, phrase in enumerate(phrases):
        if phrase.text != "or":
            continue
        last = i + 1 + (phrase_at(phrases, i + 1).role is Role.PREPOSITION)
        first = i - 1 - (phrase_at(phrases, i - 1).text == ",")
        options = [phrase_at(phrases, first), phrase_at(phrases, last)]
        if any(option.role is not Role.NOUN for option in options):
            continue
        before, after = phrase_at(phrases, first - 1), phrase_at(phrases, last + 1)
        if before.text == after.text and before.role in (Role.PREPOSITION, Role.VERB):
            # "a man on a horse or a woman on a bike" is sure of none of the four.
            for each in phrases[max(0, first - 2) : last + 3]:
                each.update(stance="guessed")
        while phrase_at(phrases, first - 1).role is Role.COMMA and first > 1:
            first -= 2
            options.append(phrases[first])
        choice = options[0].item.choice or phrase.words[0].start
        for option in options:
            stance = option.item.stance if all(each.is_thing for each in options) else "guessed"
            option.update(choice=choice, stance=stance)


def spread_denials(sentence: LinkedSentence) -> None:
    """Mark each thing that a sentence names only under a denial, as absent or as mentioned."""
    for i, link in enumerate(sentence.links):
        if link.object is None:
            continue
        subject, target = sentence.mentions[link.subject], sentence.mentions[link.object]
        is_part = _depends(link, target)
        if _is_open_landmark(link, target) or (is_part and subject.item.stance == "mentioned"):
            target.update(stance="mentioned")
        elif (is_part and subject.item.negated) or (
            link.negated and _is_denied(link, subject, target)
        ):
            target.update(negated=True)
        if target.item.negated:
            sentence.links[i] = replace(link, negated=True)


def _is_beside(link: Link) -> bool:
    """Whether the link places its subject by a landmark, and neither in nor on it."""
    if not link.preposition or _is_possession(link):
        return False
    preposition = link.preposition[-1].text
    return preposition in _BESIDE or lexicon.is_mutual(join(link.verb), preposition)


def _is_open_landmark(link: Link, target: Phrase) -> bool:
    """Whether the link is like "not near trees", which is true with distant trees or with none."""
    is_named = target.role is Role.NOUN and not target.item.negated
    is_shown = target.determiner in lexicon.DEFINITE or "far" in link.predicate.split()
    return link.negated and _is_beside(link) and is_named and not is_shown


def _is_possession(link: Link) -> bool:
    excluded = link.predicate.endswith(tuple(lexicon.EXCLUSIONS))
    return excluded or not lexicon.POSSESSION.isdisjoint(link.predicate.split())


def _depends(link: Link, target: Phrase) -> bool:
    """Tell the honey in "no jar of honey" from the beach in "no dogs on the beach"."""
    belongs = link.predicate == "of" or _is_possession(link) or not link.preposition
    return belongs and target.determiner not in lexicon.DEFINITE


def _is_denied(link: Link, subject: Phrase, target: Phrase) -> bool:
    """Tell "not riding a horse" and "not in the water" from "not riding his horse"."""
    if _is_possession(link):
        return True
    # "not to the left of a cup" says where the subject is, and the cup is there to say it by.
    if lexicon.places_in(link.predicate) or _is_beside(link):
        return False
    # "a dog not in the water" asks for no water, but "the cat is not on the table" has a table.
    if link.preposition and subject.determiner not in lexicon.DEFINITE:
        return target.determiner not in lexicon.POSSESSIVES
    return target.determiner not in lexicon.DEFINITE
