"""A word's base forms, and its relatives and ancestors in WordNet."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from ..text._api import WORDNET_LOCK, lexicon, load_wordnet

PLURAL_ONLY = lexicon.word_set(
    "clothes glasses goggles pants rapids shorts stairs sunglasses tights trunks woods"
)
"""Plurals whose singular means something else."""

_POS = {"adj": "a", "noun": "n", "verb": "v"}
# A sense is too rare for a caption below this share of the first sense's uses.
_RARE_SENSE = 0.1
_THINGS = ("noun.animal", "noun.artifact", "noun.food")
_CACHE_SIZE = 2**16
# "stare" and not "star" is behind "staring", because "star" would double its last letter.
_DOUBLES = re.compile(r"[^aeiou][aeiou][^aeiouwxy]$")


@lru_cache(_CACHE_SIZE)
def base_forms(word: str, pos: str) -> tuple[str, ...]:
    """Return the WordNet entries that ``word`` may be a form of, the likeliest first."""
    with WORDNET_LOCK:
        # The public morphy() gives only the first entry, which for "men" is "work force".
        morphy = load_wordnet()._morphy
        spellings = [word, word.replace("-", "_").replace(" ", "_"), word.replace("-", "")]
        # WordNet writes "ice-cream_cone" and "highchair".
        spellings += [word.replace(" ", "-", 1).replace(" ", "_"), word.replace(" ", "")]
        forms: list[str] = next(filter(None, (morphy(s, _POS[pos]) for s in spellings)), [])

    def rank(form: str) -> tuple[bool, bool, int]:
        is_own_entry = form == word and (pos == "adj" or word in PLURAL_ONLY)
        lost_its_e = pos == "verb" and form + "e" in forms and bool(_DOUBLES.search(form))
        return not is_own_entry, lost_its_e, -len(_offsets(form, pos))

    return tuple(sorted(forms, key=rank))


def first_sense(word: str, pos: str) -> Any:
    """Return the commonest synset of a word that WordNet holds. The caller holds the lock."""
    return next(_senses(base_forms(word, pos)[0], pos))


@lru_cache(_CACHE_SIZE)
def relative(relation: str, word: str, pos: str, usual: bool = False) -> tuple[str, str] | None:
    """Return an antonym, hypernym or hyponym and its reason, from the first sense that has one."""
    forms = base_forms(word, pos)
    with WORDNET_LOCK:
        # A comparative has an entry of its own, but often only its base has an antonym.
        for form in forms if pos == "adj" else forms[:1]:
            for sense in _usual_senses(relation, form, pos) if usual else _senses(form, pos):
                lemmas = _related_lemmas(relation, sense, form)
                if usual and relation == "antonym":
                    lemmas.sort(key=lambda lemma: -lemma.count())
                for name in (lemma.name().lower().replace("_", " ") for lemma in lemmas):
                    is_other = name != word and set(forms).isdisjoint(base_forms(name, pos))
                    if is_other and len(name) > 1:
                        return name, f"{relation} of {sense.name()} in WordNet"
    return None


def usual_relative(relation: str, word: str, pos: str) -> tuple[str, str] | None:
    """Like ``relative``, but with the senses and the antonyms that a caption is likely to mean."""
    if pos == "adj" and word in lexicon.MATERIALS:  # Concrete walls are not unlike abstract ones.
        return None
    return relative(relation, word, pos, usual=relation == "antonym" or " " in word)


def _usual_senses(relation: str, form: str, pos: str) -> list[Any]:
    senses = list(_senses(form, pos))
    if relation != "antonym":  # WordNet's first hot dog is a show-off.
        return sorted(senses, key=lambda sense: sense.lexname() not in _THINGS)
    uses = [sum(lemma.count() for lemma in _own_lemmas(sense, form)) for sense in senses]
    return [sense for sense, n in zip(senses, uses, strict=True) if n >= _RARE_SENSE * uses[0]]


@lru_cache(_CACHE_SIZE)
def compound_kinds(name: str, head: str) -> tuple[tuple[str, bool], ...]:
    """For each sense of a noun of several words: its class, and if it is a kind of its head."""
    forms, heads = base_forms(name, "noun"), base_forms(head, "noun")
    with WORDNET_LOCK:
        of_head = {sense for form in heads for sense in _senses(form, "noun")}
        return tuple(
            (sense.lexname(), any(of_head.intersection(path) for path in sense.hypernym_paths()))
            for form in forms[:1]
            for sense in _senses(form, "noun")
        )


@lru_cache(_CACHE_SIZE)
def ancestors(word: str, pos: str) -> dict[str, int]:
    """Return each ancestor of a word's first sense, and the steps to it, as NLTK counts them."""
    with WORDNET_LOCK:
        # Only nouns share a root. NLTK simulates one for the other parts of speech.
        steps = first_sense(word, pos)._shortest_hypernym_paths(simulate_root=pos != "noun")
        return {ancestor.name(): count for ancestor, count in steps.items()}


def _offsets(form: str, pos: str) -> list[int]:
    """Return where the senses lie in the data file, without reading them as synsets() would."""
    return load_wordnet()._lemma_pos_offset_map[form][_POS[pos]]


def _senses(form: str, pos: str) -> Iterator[Any]:
    for offset in _offsets(form, pos):
        yield load_wordnet().synset_from_pos_and_offset(_POS[pos], offset)


def _own_lemmas(sense: Any, form: str) -> list[Any]:
    return [lemma for lemma in sense.lemmas() if lemma.name().lower() == form]


def _related_lemmas(relation: str, sense: Any, form: str) -> list[Any]:
    if relation == "antonym":
        own = _own_lemmas(sense, form)
        return sorted((a for lemma in own for a in lemma.antonyms()), key=lambda a: a.name())
    is_upward = relation == "hypernym"
    senses = (sense.hypernyms() or sense.instance_hypernyms()) if is_upward else sense.hyponyms()
    return [lemma for s in sorted(senses, key=lambda s: s.name()) for lemma in s.lemmas()]
