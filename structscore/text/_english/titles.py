"""Read a shop's title, in which only the product is in the picture."""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise

from . import vocabulary
from . import words as lexicon
from .patterns import Patterns
from .phrases import Phrase, piece_of
from .roles import NOMINAL, Role, Word, at

_LOOKS = lexicon.COLOURS | lexicon.MATERIALS
_IN_NAME = Patterns("[NOMINAL|NUMBER|POSSESSIVE|STYLES]")


def is_bare_title(words: list[Word]) -> bool:
    """Whether a run of words is a product's name: it has a brand or a style, or names a garment."""
    if len(words) < 4 or any(word.role not in (*NOMINAL, Role.VERB) for word in words[:-1]):
        return False
    texts = [word.text for word in words]
    # Keywords name a wearer, several garments, or a colour for each thing: "red shirt blue hat".
    colours = [i for i, text in enumerate(texts) if text in lexicon.COLOURS]
    is_list = not lexicon.ANIMATE.isdisjoint(texts) or vocabulary.is_worn(texts[0])
    is_list = is_list or any(second - first > 1 for first, second in pairwise(colours))
    if vocabulary.is_worn(texts[-1]) and not is_list:
        return True
    if words[-1].role is not Role.NOUN or lexicon.is_animate(texts[-1]):
        return False
    return not (lexicon.STYLES.isdisjoint(texts[1:-1]) and vocabulary.is_word(texts[0]))


def name_alone(words: list[Word]) -> list[Word]:
    """Keep of a title's first run of words its last name, and the words for how that looks."""
    end = _IN_NAME.skip(words, 0)
    end += end == len(words) - 1 and vocabulary.is_worn(words[end].text)
    if vocabulary.is_worn(at(words, end - 1).text):
        words[end - 1].role = Role.NOUN
    while end and words[end - 1].role is not Role.NOUN:
        end -= 1
    if end < 3:
        return words
    first = words[end - 2].text
    start = end - 2 if vocabulary.is_word(first) and first not in lexicon.STYLES else end - 1
    looks = [word for word in words[:start] if word.text in lexicon.DESCRIPTIVE | lexicon.SHADES]
    return [replace(word, role=Role.ADJECTIVE) for word in looks] + words[start:]


def product_alone(phrases: list[Phrase]) -> list[Phrase]:
    """Keep the first thing, with its clause and what it comes "with", and drop the features.

    The colours and materials among the features describe the product.
    """
    things = [i for i, each in enumerate(phrases) if each.is_thing and not each.item.proper]
    if not things:
        return phrases
    product, kept, keeping = phrases[things[0]], [], True
    for phrase in phrases[things[0] :]:
        ends = phrase.role is Role.BREAK or phrase.text == "for"
        ends = ends or (phrase is phrases[-1] and phrase.last in _LOOKS and not phrase.item.name)
        keeping = phrase.text == "with" or (keeping and not ends)
        if keeping:
            kept.append(phrase)
        else:
            new = _LOOKS.difference(product.item.attributes)
            found = tuple(piece_of([word]) for word in phrase.words if word.text in new)
            product.update(modifiers=product.item.modifiers + found)
    return kept
