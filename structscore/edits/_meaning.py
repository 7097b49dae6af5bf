"""What ``keep_grammar`` leaves whole or alone, so that an edit changes a caption's meaning."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product

from ..text._api import lexicon
from ._rules import Change
from ._wordnet import compound_kinds
from ._words import TaggedWord

_NO_WORD = TaggedWord("", "other", "", 0, 0)
_LONGEST_NAME = 3
_LONGEST_CONJUNCT = 6
_LINKS = ("and", "or", "nor")
# These cannot stand before a count above one.
_SINGULAR = ("a", "an", "another", "any", "each", "every", "no", "that", "this", "which")
_AFTER_A = ("dozen", "few", "hundred")
_TIMES = ("am", "a.m.", "o'clock", "p.m.", "percent", "pm", "years")
_SIGNS = ("#", "$", "\u00a3", "\u20ac")
_LABELS = ("age", "aged", "chapter", "number", "numbered", "numbers", "page", "size")
# After a number, these make it a measure of the next noun: "two piece swimsuits".
_MEASURES = lexicon.word_set(
    """bedroom day decker door foot hour inch lane leg legged level meter metre mile minute month
    person piece point pound ring seat seater speed star storey story tier tone way week wheel
    wheeled wheeler year"""
)


def with_names_joined(words: Sequence[TaggedWord]) -> tuple[TaggedWord, ...]:
    """Make one noun of each name of several words, such as "hot dog" or "ice cream cone"."""
    joined: list[TaggedWord] = []
    end = len(words)
    while end:
        starts = range(max(0, end - _LONGEST_NAME), end - 1)
        start = next((i for i in starts if _is_name(words, i, end)), end - 1)
        head = words[end - 1]
        if start < end - 1:
            name = " ".join(word.text for word in words[start:end])
            tag = "NNS" if head.tag == "NNS" else "NN"
            head = TaggedWord(name, "noun", tag, words[start].start, head.end, words[start].gap)
        joined.append(head)
        end = start
    return tuple(reversed(joined))


def _is_name(words: Sequence[TaggedWord], start: int, end: int) -> bool:
    parts = words[start:end]
    first, head = parts[0], parts[-1]
    is_noun = head.pos == "noun" or head.text in lexicon.COLOURS  # as "cream" is taken to be
    if not is_noun or any(word.gap for word in parts[1:]):
        return False
    before = words[start - 1] if start else first
    # "a wading pool", and not "people riding horses"
    is_purpose = first.pos == "verb" and (before.pos == "adj" or before.text in lexicon.DETERMINERS)
    if first.pos not in ("adj", "noun") and not is_purpose:
        return False
    kinds = compound_kinds(" ".join(word.text for word in parts), head.text)
    if first.text in lexicon.COLOURS:  # "orange juice", and not "a yellow jacket"
        return any(kind == "noun.food" for kind, _ in kinds)
    if first.pos == "adj" and first.text in lexicon.DESCRIPTIVE | lexicon.SHADES:
        # An old man is a man, but a hot dog is no dog.
        is_thing = any(kind in ("noun.food", "noun.artifact") for kind, _ in kinds)
        return is_thing and not any(is_its_head for _, is_its_head in kinds)
    return bool(kinds)


def is_count(words: Sequence[TaggedWord], i: int) -> bool:
    """Tell "one dog" and "two of them" from "one another", "a one way sign" and "route 66"."""
    word = words[i]
    is_one = word.text in ("one", "1")
    before = words[i - 1] if i and not word.gap else _NO_WORD
    after = words[i + 1] if i + 1 < len(words) and not words[i + 1].gap else _NO_WORD
    head = counted_noun(words, i) if after.text else None
    is_label = before.text in _LABELS or (word.gap or before.text).endswith(_SIGNS)
    is_singular = (
        before.text in (_SINGULAR if is_one else ("a", "an")) and word.text not in _AFTER_A
    )
    is_measure = after.text in _MEASURES and (word.text != "one" or head != i + 1)
    if is_label or is_singular or is_measure or after.pos == "num" or after.text in _TIMES:
        return False
    if is_one:  # Not "a small one", "the one in front" or "formula one".
        is_described = before.pos in ("adj", "noun") and before.text not in ("just", "only")
        is_subject = after.tag == "VBZ" and before.text != "the"
        has_noun = head is not None and words[head].tag == "NN"
        return not is_described and (has_noun or is_subject or after.text == "of")
    if word.text.isdecimal():  # Not "in 2010" or "route 66".
        has_noun = head is not None or after.text == "of"
        return has_noun and len(word.text) <= 3 and before.tag != "NN"
    return bool(after.text) or before.tag != "NN"


def counted_noun(words: Sequence[TaggedWord], i: int) -> int | None:
    """Return the position of the noun that the word at ``i`` counts or determines."""
    head = None
    for j in range(i + 1, len(words)):
        word = words[j]
        if word.text in lexicon.CLAUSE_OPENERS or word.text == "another":
            break
        describes = word.pos == "adj" or word.tag in ("JJ", "RB", "VBN")
        describes = describes or (word.tag == "VBG" and words[i].text != "one")
        if word.pos == "noun":
            head = j
        elif head is not None or not (describes or (j > i + 1 and word.text in _LINKS)):
            break
    return head


def without_reorderings(words: Sequence[TaggedWord], changes: list[Change]) -> list[Change]:
    """Drop the changes that only reorder a list: "black and white" to "white and black"."""
    changes = [c for c in changes if not _is_reordered(c.word.text, c.replacement)]
    for length, start in product(range(1, _LONGEST_CONJUNCT + 1), range(len(words))):
        if len(changes) > 1 and len(items := _list_at(words, start, length)) > 1:
            new = {change.word: change.replacement.lower() for change in changes}
            moved = _exchanged([item for item in items if new.keys() & item], new)
            changes = [c for c in changes if not any(c.word in item for item in moved)]
    return changes


def _exchanged(
    items: list[Sequence[TaggedWord]], new: dict[TaggedWord, str]
) -> list[Sequence[TaggedWord]]:
    """Return the items of a list that the ``new`` words only make change places."""
    before = [_read(item, {}) for item in items]
    after = [_read(item, new) for item in items]
    kept = [item for i, item in enumerate(items) if after[i] in before and before[i] in after]
    if kept != items:
        return _exchanged(kept, new)
    return items if sorted(before) == sorted(after) else []


def _is_reordered(word: str, replacement: str) -> bool:
    return "-" in word and sorted(word.split("-")) == sorted(replacement.split("-"))


def _list_at(words: Sequence[TaggedWord], start: int, length: int) -> list[Sequence[TaggedWord]]:
    """Return the items, of so many words each, of the list that begins at ``start``."""
    items = []
    while start + length <= len(words):
        items.append(words[start : start + length])
        start += length
        if start == len(words):
            break
        gap = words[start].gap
        stacked = length == 1 and words[start - 1].pos == words[start].pos == "adj"
        if words[start].text in _LINKS:
            start += 1
        elif gap not in (",", "&", "/") and (gap or not stacked):
            break
    return items


def _read(item: Sequence[TaggedWord], new: dict[TaggedWord, str]) -> tuple[str, ...]:
    return tuple("a" if word.text == "an" else new.get(word, word.text) for word in item)
