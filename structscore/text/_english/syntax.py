"""Cut a caption into sentences, and blank out what is syntax and not words.

Every replacement keeps the text's length, so that offsets still index the caption.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from .._markup import DENIED_LABEL
from .._offsets import blank
from . import vocabulary
from .quotations import quotations
from .words import ADJECTIVE_ENDINGS, COLOURS, FEATURES, SHADES, is_only_thing

GAP = "\t"
"""Stands where a bracket or a measure stood. It ends a name, but need not end a phrase."""

SEPARATOR = "\n"
"""Stands where a bar, a dash or a semicolon parted two tags or clauses."""

# Longer sentences are cut, so that the time for a caption grows in step with its length.
# The cut is at a comma if there is one, and else between two words.
_UP_TO_600_CHARACTERS = re.compile(r".{1,600}\Z|.{300,599}(?=,)|.{300,599}(?= )|.{600}", re.DOTALL)

_NUMBER = r"\d+(?:[.,/]\d+)?"
_UNITS = """cm count ct feet fl foot ft g gal gallons? gb ghz grams? inch inches kg l lbs? liters?
    litres? mah ml mm ounces? oz pack pcs pk qt quarts? tb tier v w watts?"""
_UNIT = rf"(?:(?:{'|'.join(_UNITS.split())})\b|in\b(?! [a-z])|[\"\u201d])"
_MEASURE = re.compile(
    rf"(?<![\w.])(?:{_NUMBER}{_UNIT}? ?[x\u00d7] ?){{0,2}}{_NUMBER}[ -]?{_UNIT}(?: oz\b)?"
    r"|\b(?:pack|set|box|case|lot) of \d+\b(?! [a-z])"
    r"|\b(?:sizes?|ages?):? (?:\d[\d.+-]*|x*[sml]\b)|\bx+[sl]\b"
    r"|\b(?:full|king|one|plus|queen|twin) size\b"
    rf"|[$\u00a3\u20ac]{_NUMBER}"
)
_COLOUR = f"(?:{'|'.join(sorted(COLOURS))})"
_FINISH = rf"(?:(?:{'|'.join(sorted(SHADES))}|matte) )?{_COLOUR}(?:/{_COLOUR})*"
# After a comma, a colour must end a title whose name has several words: "fig, orange" is a list.
_VARIANT = re.compile(
    rf"(?: [-|] |\(){_FINISH}(?: [-|] |\)|$)"
    rf"|^(?:[^\s,]+ ){{2}}.*, {_FINISH}\.?$|^[^\s,]+ .*, (?!lime|olive|orange){_FINISH}\.?$"
)
_BUYER = re.compile(
    r"\b(?:for )?(?:adults|boys|girls|kids|ladies|unisex|(?:wo)?men)(?:['\u2019]?s)?\b"
)
_NOISE = re.compile(
    "|".join(
        [
            r"(?<!\S)[@/]\w+|\.(?:avif|bmp|gif|heic|jpe?g|png|tiff?|webp)\b",
            r"\b(?:file|fig\.|figure|table|plate|imagine|prompt)(?: \d+| prompt)?:",
            r"\baraf+e?[ds]?\b",  # BLIP starts many captions with this, which is no word.
            r"\b[a-z]+-free\b|\bn/a\b|\bon (?:the other|the one|one) hand,",
            r"\beither\b(?! side| end)|\band/(?=or)|(?<=\bor )(?:maybe|perhaps|possibly|even)\b",
            rf"\b(?:1[89]|20)\d\d\b|\b{_NUMBER} ?%(?: off\b)?|\bf/{_NUMBER}",
            r"\b\d(?=(?:girl|boy)s?\b)",
        ]
    )
)
# Words that mix letters and digits: "8k", "d850", "ek-200". "2-story" is a word.
_CODE = re.compile(r"(?<![\w.-])(?=[\w.-]*(?:[a-z]-?\d|\d[a-z]))[\w-]+(?:\.\d\w*)?")
_LONG_WORD = re.compile(r"[^\s,;]{61,}")
_SEPARATOR = re.compile(r"[|;\u2022\u00b7]|(?<= )(?:-+|[/\u2013\u2014])(?= )")
_SYMBOLS = re.compile(r"[()\[\]{}#*]|[^\w\s\x21-\x7e\u0300-\u036f\u2019\u00ac]|[+=~^<>\\]")
_REPEATS = re.compile(r"(?<=[^\w\s]{2})[^\w\s]+")
# The ways to list what is not to be in the picture. The last group that matches holds the words.
_DENIED = [
    re.compile(pattern)
    for pattern in (
        r"(?:(?<!\S)(?:--|\u2014)no\b|\bnegative prompt:)(.*?)(?=\s(?:--|\u2014)[a-z]|$)",
        r"(?:(?<!\S)!|(?<= )-|^-(?=\"))(?:([a-z]+)\b|[\"\u201c]([^\"\u201d]{1,80})[\"\u201d])",
        r"(?<![\w-])(?!alcohol|dairy|fat|gluten|hands|sugar)([a-z]+)-free\b",
        r"\bnon-([a-z]+)\b",
        DENIED_LABEL,
    )
]
_SPACED_HYPHEN = re.compile(r"\b(?=([a-z]+) - ([a-z]+)\b)")
_END = re.compile(
    r"(?<!\b[a-z])(?<!\b(?:dr|mr|ms|mt|st|vs))(?<!\bmrs)\.(?!\w)"
    r"|(?<=[a-z]{3})\.(?=[a-z]{2}|a )|[!?]"
)


class Sentence(NamedTuple):
    """A sentence, or a list of tags, with its syntax blanked out.

    Attributes
    ----------
    text : str
    start : int
        Its offset in the caption.
    denied : bool
        Whether it lists what is not to be in the picture, as after ``--no``.
    is_title : bool
        Whether it is a shop's title: it has no article, and gives a size, a price or a colour.
    """

    text: str
    start: int
    denied: bool = False
    is_title: bool = False


def sentences(caption: str) -> Iterator[Sentence]:
    """Yield the sentences of a normalised caption."""
    denials = []

    def keep_denied(match: re.Match[str]) -> str:
        part = match[match.lastindex or 0]
        if match[0].startswith("non-") and not is_only_thing(part):
            return match[0]  # "non-red" denies an attribute.
        denials.append((part, match.start(match.lastindex or 0)))
        return GAP.ljust(len(match[0]))

    text = blank(_LONG_WORD, caption, GAP)
    for start, end, _ in quotations(text):
        text = text[:start] + GAP.ljust(end - start) + text[end:]
    for pattern in _DENIED:
        text = pattern.sub(keep_denied, text)
    yield from _split(text, 0, denied=False)
    for part, start in denials:
        yield from _split(part, start, denied=True)


def _split(text: str, offset: int, *, denied: bool) -> Iterator[Sentence]:
    # Millimetres alone are more often a lens in a prompt.
    is_measured = any(not match[0].endswith("mm") for match in _MEASURE.finditer(text))
    is_product = (
        is_measured
        or _VARIANT.search(text)
        or re.match(r"(?:\S+ ){0,2}(?:wo)?men['\u2019]?s ", text)
    )
    is_title = bool(is_product) and not re.search(r"\b(?:an?|the|is|are) ", text)
    if is_title:
        text = blank(_BUYER, text, GAP)
    text = blank(_SEPARATOR, blank(_NOISE, _rejoined(text), GAP), SEPARATOR).replace("_", " ")
    for pattern, mark in ((_MEASURE, GAP), (_CODE, GAP), (_SYMBOLS, GAP), (_REPEATS, " ")):
        text = blank(pattern, text, mark)
    text = re.sub(r"(?<=[a-z])/(?=[a-z])", ",", text)
    stops = [match.start() for match in _END.finditer(text)]
    for previous, stop in pairwise([-1, *stops, len(text)]):
        for part in _UP_TO_600_CHARACTERS.finditer(text, previous + 1, stop):
            if any(map(str.isalpha, part[0])):
                yield Sentence(part[0], offset + part.start(), denied, is_title)


def _rejoined(text: str) -> str:
    """Mend the "t - shirt" and "boy ' s" of a model's tokeniser, at the same length."""
    for match in _SPACED_HYPHEN.finditer(text):
        first, second = match.groups()
        is_tail = second in ADJECTIVE_ENDINGS | FEATURES and first not in COLOURS
        is_listed = any(map(vocabulary.listed_kind, (first + second, f"{first}-{second}")))
        is_name = is_listed or vocabulary.is_compound(first, second)
        if len(first) == 1 or "and" in (first, second) or is_tail or is_name:
            text = f"{text[: match.end(1)]}-  {text[match.start(2) :]}"
    return re.sub(r"(?<=[a-z]) ' s\b", "'s  ", text)
