"""Read a shop's title, in which only the product is in the picture."""

from __future__ import annotations

from dataclasses import replace

from . import words as lexicon
from .phrases import Phrase, piece_of
from .roles import Role

_LOOKS = lexicon.COLOURS | lexicon.MATERIALS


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
