"""Read a shop's title, in which only the product is in the picture."""

from __future__ import annotations

from dataclasses import replace

from . import vocabulary
from . import words as lexicon
from .phrases import Phrase, piece_of
from .roles import NOMINAL, Role, Word, at

_LOOKS = lexicon.COLOURS | lexicon.MATERIALS
_STYLES = frozenset(
    "cut fit heel hem leg length neck print rise sleeve style toe waist wash".split()  # noqa: SIM905
)
_IN_NAME = (*NOMINAL, Role.NUMBER, Role.POSSESSIVE)


def is_bare_title(words: list[Word]) -> bool:
    """Whether a run of words is a product's name: it starts with a brand, or gives a style."""
    if len(words) < 4 or any(word.role not in (*NOMINAL, Role.VERB) for word in words):
        return False
    if words[-1].role is not Role.NOUN or lexicon.is_animate(words[-1].text):
        return False
    is_styled = any(word.text in _STYLES for word in words[1:-1])
    return is_styled or not vocabulary.is_word(words[0].text)


def name_alone(words: list[Word]) -> list[Word]:
    """Keep of a title's first run of words its last name, and the words for how that looks."""
    end = 0
    while at(words, end).role in _IN_NAME or at(words, end).text in _STYLES:
        end += 1
    while end and words[end - 1].role is not Role.NOUN:
        end -= 1
    start = max(0, end - 2)
    if end < 3:
        return words
    start += words[start].text in _STYLES or not vocabulary.is_word(words[start].text)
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
        if phrase.role is Role.BREAK or phrase.text == "for":
            keeping = False
        if keeping or phrase.text == "with":
            kept.append(phrase)
            keeping = True
        else:
            looks = (word for word in phrase.words if word.text in _LOOKS)
            found = tuple(
                piece_of([word]) for word in looks if word.text not in product.item.attributes
            )
            product.item = replace(product.item, modifiers=product.item.modifiers + found)
    return kept
