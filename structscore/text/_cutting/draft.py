"""A text under repair, which knows where each of its characters came from."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

from .._english.words import article_for
from .._graph import Span
from .._markup import NONE, without_markup
from .._markup.containers import ESCAPE, EXCHANGE, without_containers

_BRACKET = re.compile(r"\(|\[|(?:: ?-?[\d.]+)?[)\]]|\*\*|\\?[\"\u201c\u201d]")
# Syntax that is left with nothing to apply to.
_EMPTY = re.compile(
    r"(?:, ?| )?[(\[]+ ?(?:: ?-?[\d.]+)?[)\]]+(?:-?\d[\d.]*)?|\*\*\*\*|(?<![^\s]) ?::-?[\d.]* ?"
    rf"| ?(?:--no|negative prompt:|(?<!\S)[-!]|^{NONE})(?: ?$|(?= --))|^[ ,]+",
    re.IGNORECASE | re.MULTILINE,
)
_EMPTY_ITEM = re.compile(r"""(?<=[\[,\s])(?<!: )(?:""|''),\s*|,\s*(?:""|'')(?=\s*\])""")


class Edit(NamedTuple):
    """Replace the characters from ``start`` to ``end``, usually by nothing."""

    start: int
    end: int
    new: str = ""


class Draft:
    """The current text, and the offset in the original of each character, or -1 for a new one."""

    def __init__(self, original: str) -> None:
        self.original = self.text = original
        self.origins = list(range(len(original)))
        unwrapped = without_containers(original)
        self.escapes = [range(*match.span()) for match in ESCAPE.finditer(original)]
        self.locked = {i for i in self.origins if unwrapped[i] != original[i]}
        """The syntax of JSON and of a chat, which no deletion touches."""
        self.locked.difference_update(*self.escapes)

    def find(self, origin: int) -> int | None:
        """Return where a character of the original is now, if it is left."""
        return self.origins.index(origin) if origin in self.origins else None

    def apply(self, edits: Iterable[Edit]) -> None:
        """Make the edits, and mend the capital or the article that each one disturbs."""
        for start, end, new in sorted(edits, reverse=True):
            locked = (i for i in range(start, end) if self.origins[i] in self.locked)
            kept = sorted({*locked, *self._unpaired(start, end)})
            first = re.search(r"[^\W\d]", self.text[start:end])
            opens = not re.search(r"[\w,] *$", self.text[max(0, start - 3) : start])
            left = "".join(self.text[i] for i in kept)
            self._splice(Edit(start, end, left + new), [self.origins[i] for i in kept])
            following = re.compile(r"[ *(]*(\w+)").match(self.text, start + len(left))
            if following and first and first[0].isupper() and opens and not left.strip("*("):
                at = following.start(1)
                self._splice(Edit(at, at + 1, self.text[at].upper()), [self.origins[at]])
            article = re.search(r"\b([Aa])n? ?$", self.text[max(0, start - 4) : start])
            if following and article:
                at, ending = start - len(article[0]) + 1, article_for(following[1])[1:]
                self._splice(Edit(at, at + ("n" in article[0]), ending))

    def _splice(self, edit: Edit, origins: Iterable[int] = ()) -> None:
        """Make one edit. ``origins`` are those of its first characters, and the others are new."""
        if self.text[edit.start : edit.end] != edit.new:
            self.text = self.text[: edit.start] + edit.new + self.text[edit.end :]
            self.origins[edit.start : edit.end] = [*origins, *[-1] * len(edit.new)][: len(edit.new)]

    def _unpaired(self, start: int, end: int) -> list[int]:
        """Return the brackets and quotation marks whose other half stays."""
        waiting: list[re.Match[str]] = []
        for mark in _BRACKET.finditer(self.text, start, end):
            if self.origins[mark.end() - 1] in self.locked:
                continue
            pair = waiting[-1][0][-1] + mark[0][-1] if waiting else ""
            if pair in ("()", "[]", "**", '""', "\u201c\u201d"):
                waiting.pop()
            else:
                waiting.append(mark)
        # The bracket of "1)" has no other half.
        kept = (mark for mark in waiting if mark[0][-1] != ")" or "(" in self.text[:start])
        return [i for mark in kept for i in range(*mark.span())]

    def tidy(self) -> None:
        """Delete the escapes, brackets, list items, lines and turns that a deletion emptied."""
        left = set(self.origins)
        for origin in (i for each in self.escapes if not left.issuperset(each) for i in each):
            if (at := self.find(origin)) is not None:
                self._splice(Edit(at, at + 1))
        is_json = bool(self.locked) and bool(re.search(r"""["']\s*[\]}:,]""", self.text))
        self._drop(m.span() for m in (_EMPTY_ITEM if is_json else _EMPTY).finditer(self.text))
        if not is_json:
            turns = (turn for turn in EXCHANGE.finditer(self.text) if turn["reply"] is not None)
            self._drop(turn.span() for turn in turns if not without_markup(turn["reply"]).strip())
            prose, lines = without_markup(self.text), re.finditer(r".*\n?", self.text)
            blank = (m for m in lines if not re.search(r"\w", prose[m.start() : m.end()]))
            self._drop(m.span() for m in blank if re.fullmatch(r"[\W\d]*(?:[\w ]+:\W*)?", m[0]))

    def _drop(self, spans: Iterable[Span]) -> None:
        """Delete those of the spans in which something was deleted before."""
        edges = [-1, *self.origins, len(self.original)]
        for start, end in sorted(spans, reverse=True):
            is_line = self.text[end - 1 : end] == "\n"
            run = edges[start : end + 2 - is_line]
            if run[-1] - run[0] >= len(run):
                self._splice(Edit(start, end))

    def removed(self) -> list[Span]:
        """Return the spans of the original whose words are gone, without their outer spaces."""
        left = set(self.origins)
        gone = "".join("\0" if i in left else each for i, each in enumerate(self.original))
        runs = re.finditer(r"[^\0\s](?:[^\0]*[^\0\s])?", gone)
        # An "an" that became "a" has lost no word.
        return [run.span() for run in runs if re.search(r"\w", run[0]) and run[0] != "n"]
