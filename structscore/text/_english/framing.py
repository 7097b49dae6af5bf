"""Set aside the words that claim nothing one could see: mood, layout, style, "a photo of"."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby

from . import vocabulary
from . import words as lexicon
from .phrases import Phrase, phrase_at
from .roles import Role
from .vocabulary import Kind

_BEFORE_VERB = (Role.AUXILIARY, Role.NEGATION, Role.PRONOUN)
_FRAMES = lexicon.CRAFT | lexicon.GENERIC | lexicon.MAKERS | lexicon.MEDIA | lexicon.PLACES
_ALWAYS_THINGS = lexicon.ANIMATE | lexicon.MATERIALS | lexicon.ING_NOUNS


def without_framing(phrases: list[Phrase]) -> list[Phrase]:
    """Return a sentence's phrases without those that only frame the scene.

    A noun that cannot be seen stays if the sentence needs it, and is marked as not ``is_visible``.
    """
    clauses = [list(run) for _, run in groupby(phrases, lambda each: each.role is Role.BREAK)]
    for clause in clauses:
        _mark_invisible(clause, is_listed=len(clauses) > 1)
    return [phrase for clause in clauses for phrase in _trimmed(clause)]


def unclaimed(phrases: list[Phrase]) -> Iterator[Phrase]:
    """Yield the nouns that are invisible or in doubt, other than frames, names and denials."""
    is_denied = False
    for i, phrase in enumerate(phrases):
        item, before, after = phrase.item, phrase_at(phrases, i - 1), phrase_at(phrases, i + 1)
        denies = phrase.role is Role.NEGATION or phrase.text in lexicon.EXCLUSIONS or item.negated
        is_denied = denies or (is_denied and phrase.role is not Role.BREAK)
        is_claimed = phrase.is_visible and item.stance == "asserted"
        if is_denied or is_claimed or phrase.role is not Role.NOUN:
            continue
        # "In addition, ...", "the presence of a dog"
        is_connective = (
            after.text == "of"
            or after.role is Role.POSSESSIVE
            or (i == 1 and before.role is Role.PREPOSITION and _is_bare(phrase))
        )
        is_frame = phrase.is_frame or vocabulary.singular(phrase.last) in _FRAMES
        if not (is_connective or is_frame or item.proper or item.choice is not None):
            yield phrase


def _mark_invisible(clause: list[Phrase], is_listed: bool) -> None:
    """Mark each noun that is a frame, an abstraction, a proper name or a doubtful reading."""
    abstract = evoked = False
    for i, phrase in enumerate(clause):
        before = phrase_at(clause, i - 1)
        if phrase.role is Role.VERB:
            abstract = evoked = phrase.text.startswith(lexicon.EVOKING)
        elif phrase.role is Role.PREPOSITION and phrase.text not in ("of", "to", "between"):
            abstract = False
        elif phrase.role is Role.NOUN:
            is_tag = is_listed and i == 0 and not phrase.determiner
            is_frame = _is_the_picture(clause, i) or _is_no_sign_of(clause, i) or _is_layout(phrase)
            if is_frame or (is_tag and _is_style(clause)):
                phrase.is_visible, phrase.is_frame = False, True
            else:
                # "depth of field" names no field.
                idiom = abstract and before.text == "of" and _is_bare(phrase)
                phrase.is_visible = not idiom and _is_visible(phrase, abstract, is_tag)
                abstract = not phrase.is_visible
                phrase.is_frame = idiom or evoked or (abstract and is_tag and len(clause) == 1)
            if not phrase.is_visible and before.role is Role.POSSESSIVE:
                phrase_at(clause, i - 2).is_visible = False
            if phrase.is_visible and _is_proper(phrase):
                phrase.update(proper=True)
            elif phrase.is_visible and _is_doubtful(phrase, phrase_at(clause, i + 1)):
                phrase.update(stance="guessed")


def _is_the_picture(clause: list[Phrase], i: int) -> bool:
    """Tell "a photo of a dog" and "in the picture" from "a picture on the wall"."""
    phrase, before, after = clause[i], phrase_at(clause, i - 1), phrase_at(clause, i + 1)
    if phrase.text == "the camera":  # The one that took the picture.
        return before.text in ("at", "faces", "facing", "for", "from", "to", "toward", "towards")
    if vocabulary.singular(phrase.last) not in lexicon.MEDIA:
        return False
    if before.role is Role.PREPOSITION and phrase.determiner in ("the", "this"):
        return before.text.endswith(("in", "of", "across", "throughout", "to"))
    if before.text in ("for", "take", "takes", "taking"):
        return True
    if any(each.is_thing for each in clause[:i]) or phrase.item.plural:
        return False
    verbs = (each for each in clause[i + 1 : i + 4] if each.role is Role.VERB)
    if after.text == "of" or any(verb.text.startswith(lexicon.SHOWING) for verb in verbs):
        return True
    placed = Role.PREPOSITION in (after.role, phrase_at(clause, i + 2).role)
    return phrase.determiner == "this" or (phrase.last in lexicon.PICTURES and not placed)


def _is_no_sign_of(clause: list[Phrase], i: int) -> bool:
    is_sign = clause[i].last in ("sign", "signs") and not _is_described(clause[i])
    is_denied = clause[i].item.negated or clause[i].determiner == "any"
    return is_sign and is_denied and phrase_at(clause, i + 1).text == "of"


def _is_layout(phrase: Phrase) -> bool:
    """Tell "the top" from "a red top" and "his back"."""
    if phrase.text.endswith("middle ground"):
        return True
    if phrase.last.removesuffix("s") not in lexicon.PLACES - {"edge", "end"}:
        return False
    owned = phrase.determiner in lexicon.POSSESSIVES
    named = phrase.item.name.split()[0].removesuffix("s") not in lexicon.PLACES
    return not (owned or named or _is_described(phrase))


def _is_style(clause: list[Phrase]) -> bool:
    """Whether a tag is about how the picture is made, or is a feature such as "oven safe"."""
    phrase, after = clause[0], phrase_at(clause, 1)
    if len(clause) == 2 and (after.role is Role.ADJECTIVE or after.text.endswith("ed")):
        return not (
            after.last in lexicon.DESCRIPTIVE | lexicon.PREDICATES
            or lexicon.is_animate(phrase.last)
        )
    if (len(clause) > 1 and after.role is not Role.PRONOUN) or _is_coloured(phrase):
        return False
    if (noun := vocabulary.singular(phrase.last)) in lexicon.MEDIA | lexicon.TECHNIQUES:
        return noun in lexicon.MEDIA or not _is_name(phrase)
    unknown = vocabulary.kind_of(phrase.last) is None and not phrase.last.endswith("s")
    return (unknown and not phrase.item.modifiers) or vocabulary.is_opinion(phrase.text)


def _is_name(phrase: Phrase) -> bool:
    return len(phrase.words) > 1 and lexicon.is_name(phrase.words[-2].text, phrase.last)


def _is_coloured(phrase: Phrase) -> bool:
    return any(lexicon.class_of(word.text) in ("colour", "material") for word in phrase.words[:-1])


def _is_visible(phrase: Phrase, abstract: bool, is_tag: bool) -> bool:
    if not lexicon.CRAFT.isdisjoint((phrase.last, vocabulary.singular(phrase.last))):
        return False
    if vocabulary.singular(phrase.last) in lexicon.GENERIC:
        return _is_described(phrase) or bool(phrase.item.quantity)
    kind = Kind.THING if _is_name(phrase) else vocabulary.kind_of(phrase.last)
    if kind is Kind.IDEA:
        return _is_coloured(phrase) and not is_tag
    if kind in (Kind.EITHER, Kind.SELDOM) and not _is_described(phrase):
        return not abstract and not (kind is Kind.SELDOM and _is_bare(phrase))
    return True


def _is_doubtful(phrase: Phrase, after: Phrase) -> bool:
    """Whether the name may well be no thing, or the word no noun. It is then not claimed."""
    word = phrase.last
    is_maker = phrase.determiner == "the" and word in lexicon.MAKERS and not _is_described(phrase)
    if is_maker or len(word) == 1 or (word in lexicon.FIGURES and after.text == "of"):
        return True
    if _is_name(phrase) or word in _ALWAYS_THINGS:
        return False
    kind = vocabulary.kind_of(word)
    if kind is None:
        return vocabulary.is_word(word) or phrase.item.negated
    if kind is Kind.NAME:
        return phrase.determiner not in ("a", "an")  # "a labrador"
    return kind not in (Kind.BEING, Kind.THING) and not _is_coloured(phrase)


def _is_proper(phrase: Phrase) -> bool:
    if phrase.determiner in ("a", "an") or phrase.item.count or _is_described(phrase):
        return False
    kinds = {vocabulary.kind_of(phrase.item.name), vocabulary.kind_of(phrase.last)}
    is_person = vocabulary.is_person(phrase.item.name)
    unknown = kinds == {None} and _is_bare(phrase) and phrase.last not in lexicon.ANIMATE
    return Kind.NAME in kinds or unknown or (_is_bare(phrase) and is_person)


def _is_bare(phrase: Phrase) -> bool:
    return not (phrase.determiner or phrase.item.count or phrase.item.plural)


def _is_described(phrase: Phrase) -> bool:
    return any(piece.text.split()[-1] in lexicon.DESCRIPTIVE for piece in phrase.item.modifiers)


def _trimmed(clause: list[Phrase]) -> list[Phrase]:
    """Drop "a view of", "in the background" and "the image shows"."""
    kept: list[Phrase] = []
    for i, phrase in enumerate(clause):
        before, after = phrase_at(kept, len(kept) - 1), phrase_at(clause, i + 1)
        if phrase.text == "of" and not before.is_visible:
            if kept.pop().item.negated:  # "no sign of a dog"
                after.update(negated=True)
        elif not phrase.is_visible and before.role is Role.PREPOSITION and after.text != "of":
            kept.pop()
            position = Phrase(Role.PREPOSITION, before.words[:-1] or before.words)
            if phrase.last in lexicon.MEDIA and lexicon.POSITION.search(position.text):
                kept.append(position)  # "on the left of the picture"
        elif phrase.role is Role.VERB and phrase.text.startswith(lexicon.SHOWING):
            start = len(kept)
            while start and kept[start - 1].role in _BEFORE_VERB:
                start -= 1
            subject = phrase_at(kept, start - 1)
            is_viewer = any(each.text in ("we", "you") for each in kept)
            if start and subject.is_visible and not is_viewer:
                kept.append(phrase)
            else:
                denial = [each for each in kept[start:] if each.role is Role.NEGATION]
                kept[start - (not subject.is_visible) :] = [Phrase(Role.AUXILIARY), *denial]
        else:
            kept.append(phrase)
    return kept
