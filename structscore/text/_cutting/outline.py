"""Cut a text into sentences, and each sentence into phrases with a letter for each one's role."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import dropwhile, pairwise

from ...samples._api import normalise
from .._english import words as lexicon
from .._english.framing import without_framing
from .._english.lists import split_keywords
from .._english.phrases import Phrase, group, phrase_at
from .._english.reading import tag_sentences
from .._english.roles import Role, Word
from .._english.syntax import Sentence, sentences
from .._graph import Span
from .._markup import without_markup
from .._offsets import span_restorer
from .._parse import PIPELINE_LOCK, blank_runs
from .._resources import load_pipeline

_LETTERS = {
    Role.ADJECTIVE: "A",
    Role.AUXILIARY: "X",
    Role.BREAK: "B",
    Role.CONJUNCTION: "&",
    Role.NEGATION: "!",
    Role.NOUN: "N",
    Role.POSSESSIVE: "S",
    Role.PREPOSITION: "P",
    Role.RELATIVE: "R",
    Role.VERB: "V",
}
_CONNECTIVES = {"such as": "I", "including": "I", "as well as": "P", "along with": "P"}
_WORDS = {**_CONNECTIVES, "of": "O", "being": "G", ",": ",", ";": ";", ":": ";"}
_ITEM = r"[Nn](?:[SO][Nn])*"
_LIST = re.compile(rf"{_ITEM}(?:(?:,{_ITEM})*(?:,?&{_ITEM})+|(?:,N){{2,}})")
_FRONTED = re.compile(r",?(?:[PFGB][^,VXT]*,(?=.*[Nn]))*")
# The start of a main clause, up to its verb. A "that" opens a clause that cannot stand alone.
_SUBJECT = r",?(?:[PF][^R]*)?(?:T|[Nn](?:[^R]*[^R&,])?[VX])$"
_FINITE = re.compile(r"(?<![RXT!])[VXT]")


@dataclass
class Outline:
    """One sentence.

    Attributes
    ----------
    span : (int, int)
        Its place in the text, without its full stop.
    phrases : list of Phrase
        Their words have offsets into the text.
    starts : list of int
        Where each phrase starts, with the adverbs before it, and then where the sentence ends.
    code : str
        A letter for each phrase: N noun, n pronoun, A adjective, V finite verb, G participle or
        infinitive, X auxiliary, T "there is", P preposition, O "of", F place in the picture,
        I "including", R relative pronoun, B "while", S possessive, ! denial, and ``& , ;``.
    """

    span: Span
    phrases: list[Phrase]
    starts: list[int]
    code: str

    @cached_property
    def clauses(self) -> list[Span]:
        """The range of phrases of each clause or tag, without the connectives between them."""
        verbs = [match.start() for match in _FINITE.finditer(self.code)]
        joints = {match.span() for match in re.finditer(";+", self.code)}
        if not verbs:
            commas = (i for i, each in enumerate(self.phrases) if each.role is Role.BREAK)
            # A participle after the first tag is about that tag, and cannot open the sentence.
            joints |= {
                (i, i + 1)
                for i in dropwhile(lambda i: self.code.startswith(",G", i), commas)
                if self.code[i] == ","
            }
        for first, second in pairwise(verbs):
            for joint in (",?B", ",&", "&", ",") if ";" not in self.code[first:second] else ():
                pattern = re.compile(f"{joint}(?={_SUBJECT})")
                if found := list(pattern.finditer(self.code, first, second + 1)):
                    joints.add(found[-1].span())
                    break
        edges = [0, *(edge for joint in sorted(joints) for edge in joint), len(self.code)]
        return [
            (start, end) for start, end in zip(edges[::2], edges[1::2], strict=True) if start < end
        ]

    def clause(self, i: int) -> Span:
        """Return the clause that phrase ``i`` is in."""
        return next((each for each in self.clauses if i < each[1]), (0, len(self.code)))

    def body(self, i: int) -> int:
        """Return where that clause starts, after any opening such as "In the kitchen,"."""
        opening = _FRONTED.match(self.code, *self.clause(i))
        return opening.end() if opening else 0

    def items(self, i: int) -> list[Span]:
        """Return the items of the list of nouns that phrase ``i`` is in, or that one item."""
        (start, end), body = self.clause(i), self.body(i)
        scope = (body, end) if i >= body else (start, body)
        lists = (found.span() for found in _LIST.finditer(self.code, *scope))
        within = next((span for span in lists if span[0] <= i < span[1]), None)
        items = [item.span() for item in re.compile(_ITEM).finditer(self.code, *(within or scope))]
        return items if within else [item for item in items if item[0] <= i < item[1]]


def outlines(text: str) -> list[Outline]:
    """Return the sentences of a text in their order, and then what it lists as denied."""
    prose = without_markup(text)
    restore, found = span_restorer(prose), []
    for sentence in sentences(blank_runs(normalise(prose))):
        words: list[Word] = []
        for word in _words(sentence._replace(start=0)):
            first, last = sentence.start + word.start, sentence.start + word.end
            start, end = restore((first, last)) if first < last else (words[-1].end,) * 2
            words.append(replace(word, start=start, end=end))
        start, end = restore((sentence.start, sentence.start + len(sentence.text)))
        start, end = (
            end - len(prose[start:end].lstrip()),
            start + len(prose[start:end].rstrip(" ;")),
        )
        phrases = group(split_keywords(list(_with_connectives(words))))
        without_framing(phrases)  # This marks the nouns that are not visible.
        starts = [_start(text, words, phrases, i) for i in range(len(phrases))]
        code = "".join(_letter(prose[starts[i] :], phrases, i) for i in range(len(phrases)))
        found.append(Outline((start, end), phrases, [*starts, end], code))
    return found


@lru_cache(2**10)
def _words(sentence: Sentence) -> list[Word]:
    with PIPELINE_LOCK:
        return next(tag_sentences([sentence], load_pipeline()))


def _with_connectives(words: list[Word]) -> Iterator[Word]:
    """Make one word of "such as" and its like."""
    i = 0
    while i < len(words):
        runs = (words[i : i + length] for length in (3, 2, 1))
        run = next((r for r in runs if " ".join(w.text for w in r) in _CONNECTIVES), None)
        text = " ".join(word.text for word in run or ())
        yield Word(text, Role.BREAK, start=run[0].start, end=run[-1].end) if run else words[i]
        i += len(run) if run else 1


def _start(text: str, words: list[Word], phrases: list[Phrase], i: int) -> int:
    """A phrase starts with the adverbs and the brackets before it. A connective has none."""
    start, previous = phrases[i].words[0].start, phrases[i - 1].words[-1].end if i else 0
    if phrases[i].role in (Role.BREAK, Role.COMMA, Role.CONJUNCTION):
        return start
    start = min(word.start for word in words if min(previous, start) <= word.start)
    return len(text[:start].rstrip("([*"))


def _letter(ahead: str, phrases: list[Phrase], i: int) -> str:
    phrase, before = phrases[i], phrase_at(phrases, i - 1)
    letter = _WORDS.get(phrase.text) or _LETTERS.get(phrase.role, "n")
    if letter == "P" and lexicon.POSITION.search(phrase.text):
        return "F"
    if letter == "X" and ahead[:6].lower() == "there ":
        return "T"
    is_first = all(each.role not in (Role.VERB, Role.AUXILIARY) for each in phrases[:i])
    if phrase.text == "as well as" and not is_first:
        return "&"  # In a subject it is no "and", as the verb agrees with the first noun alone.
    is_finite = is_first and (phrase.words[0].tag == "VBD" or phrase.text in lexicon.ACTIONS)
    is_participle = letter == "V" and (
        before.role is Role.AUXILIARY or (phrase.words[0].is_participle and not is_finite)
    )
    return "G" if letter in "VX" and (before.text == "to" or is_participle) else letter
