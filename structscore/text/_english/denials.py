"""Carry a denial to all that depends on it."""

from __future__ import annotations

from dataclasses import replace

from .._graph import Link
from . import words as lexicon
from .linking import LinkedSentence
from .phrases import Phrase


def spread_denials(reading: LinkedSentence, *, denied: bool) -> LinkedSentence:
    """Mark what a sentence names only under a denial. With ``denied``, that is all of it."""
    mentions, links = reading.mentions, []
    for mention in mentions if denied else ():
        mention.update(negated=True)
    for link in reading.links:
        if link.object is not None:
            absent, target = mentions[link.subject].item.negated, mentions[link.object]
            if (absent and _depends(link, target)) or (link.negated and _is_denied(link, target)):
                target.update(negated=True)
            link = replace(link, negated=link.negated or target.item.negated)
        links.append(link)
    return LinkedSentence(mentions, links)


def _is_had(link: Link) -> bool:
    excluded = link.predicate.endswith(tuple(lexicon.EXCLUSIONS))
    return excluded or not lexicon.POSSESSION.isdisjoint(link.predicate.split())


def _depends(link: Link, target: Phrase) -> bool:
    """Tell the honey in "no jar of honey" from the beach in "no dogs on the beach"."""
    belongs = link.predicate == "of" or _is_had(link) or not link.preposition
    return belongs and target.determiner not in lexicon.DEFINITE


def _is_denied(link: Link, target: Phrase) -> bool:
    """Tell "not riding a horse" and "not in the water" from "not riding his horse"."""
    if _is_had(link):
        return True
    # "not to the left of a cup" says where the subject is, and the cup is there to say it by.
    if lexicon.places_in(link.predicate):
        return False
    if link.preposition and not link.mutual:
        return target.determiner not in lexicon.POSSESSIVES
    return target.determiner not in lexicon.DEFINITE
