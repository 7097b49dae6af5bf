"""What kind of thing a word names, from a table that ``tools/word_classes.py`` made of WordNet."""

from __future__ import annotations

import gzip
import re
import unicodedata
from enum import Enum
from functools import cache, lru_cache
from pathlib import Path

TABLE = Path(__file__).with_name("word_classes.txt.gz")

_ENDINGS = (("s", ""), ("es", ""), ("ies", "y"), ("ves", "f"), ("ves", "fe"), ("men", "man"))
_IRREGULAR = {
    "cacti": "cactus",
    "children": "child",
    "feet": "foot",
    "geese": "goose",
    "leaves": "leaf",
    "mice": "mouse",
    "oxen": "ox",
    "people": "person",
    "teeth": "tooth",
}


class Kind(Enum):
    """What a noun usually names."""

    BEING = "being"
    """A person or an animal."""
    THING = "thing"
    """Anything else that one can see."""
    EITHER = "either"
    """More often something that one cannot see, but sometimes a thing: "game", "light"."""
    SELDOM = "seldom"
    """A thing only in a rare sense: "style", "movement"."""
    IDEA = "idea"
    """Nothing that one can see."""
    NAME = "name"
    """One person or place."""


@cache
def _classes() -> dict[str, frozenset[str]]:
    lines = gzip.decompress(TABLE.read_bytes()).decode().splitlines()
    rows = (line.split() for line in lines if not line.startswith("#"))
    return {row[0]: frozenset(row[1:]) for row in rows}


def _stems(word: str) -> tuple[str, ...]:
    """Return the word, and then what it would be the plural or the third person of."""
    endings = _ENDINGS if len(word) > 2 and not word.endswith("ss") else ()
    regular = [word.removesuffix(old) + new for old, new in endings if word.endswith(old)]
    return (word, _IRREGULAR[word], *regular) if word in _IRREGULAR else (word, *regular)


@lru_cache(2**14)
def kind_of(noun: str) -> Kind | None:
    """Return the most visible kind of a noun and its singular, or None if WordNet lacks it."""
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", noun))
    if kind := listed_kind(plain.replace(" ", "_")):
        return kind
    # A newer word is often made of two old ones: "smartphone", "wetsuit".
    for cut in range(3, min(len(plain) - 3, 12)):
        first, second = plain[:cut], plain[cut:]
        if listed_kind(second) is Kind.THING and (listed_kind(first) or is_adjective(first)):
            return Kind.THING
    return None


def listed_kind(noun: str) -> Kind | None:
    """Return the kind of a noun that WordNet lists as it is spelled."""
    forms = (noun, singular(noun))
    return next((kind for kind in Kind if not _classes()[kind.value].isdisjoint(forms)), None)


@lru_cache(2**14)
def singular(noun: str) -> str:
    """Return the singular of a noun, or the noun itself if it has no other."""
    stems = _stems(noun)[1:]
    common = [_classes()[kind.value] for kind in Kind if kind is not Kind.NAME]
    known = (stem for stem in stems if any(stem in nouns for nouns in common))
    return next(known, noun)


def is_thing(noun: str) -> bool:
    """Whether the noun has a common sense that one can see."""
    return kind_of(noun) in (Kind.BEING, Kind.THING, Kind.EITHER)


def is_compound(first: str, second: str) -> bool:
    """Whether two words are the name of one thing: "wine glass", "cutting board"."""
    return not _classes()["compound"].isdisjoint(_stems(f"{first}_{second}"))


def is_person(name: str) -> bool:
    """Whether the words are a given name and a surname, which may be a common noun: "peter fox"."""
    first, _, rest = name.partition(" ")
    return bool(rest) and first in _classes()["given"] and not is_compound(first, rest)


def is_worn(noun: str) -> bool:
    """Whether the noun can name clothes, shoes or jewellery."""
    return not _classes()["worn"].isdisjoint(_stems(noun))


def is_verb(word: str) -> bool:
    """Whether the word can be a verb in the present tense."""
    return not _classes()["verb"].isdisjoint(_stems(word))


@lru_cache(2**14)
def is_word(word: str) -> bool:
    """Whether WordNet has the word, or a verb of which it is a form, other than as a name."""
    known = kind_of(word) not in (None, Kind.NAME) or is_adjective(word.removesuffix("ly"))
    stem = re.sub("(?:ing|ed)$", "", word)
    forms = (stem, f"{stem}e", stem[:-1], f"{stem[:-1]}y")
    is_inflected = stem != word and len(stem) > 1 and not _classes()["verb"].isdisjoint(forms)
    return word.isascii() and (known or is_verb(word) or is_inflected)


def is_adjective(word: str) -> bool:
    """Whether the word can be an adjective."""
    return word in _classes()["look"] or is_opinion(word)


def is_opinion(word: str) -> bool:
    """Whether the word is an adjective that judges or classifies, and describes no look."""
    return word in _classes()["opinion"]
