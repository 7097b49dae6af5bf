"""Blank out what a model writes around its answer: reasoning, headings and Markdown."""

from __future__ import annotations

import re

from .._offsets import blank

NONE = r" {0,6}: {0,6}(?:none|no|absent|not (?:visible|present|shown))(?: visible| present| shown)?"
"""What follows a label to say that there is no such thing."""
DENIED_LABEL = re.compile(
    rf"(?<![^.;]) *?([a-z][a-z ,/'-]{{0,80}}?){NONE}(?= ?[.;]|$)", re.IGNORECASE
)

_FLAGS = re.IGNORECASE | re.MULTILINE
_THOUGHT = r"(?:think|thinking|thought|reasoning|analysis)"
_REASONING = re.compile(
    rf"<({_THOUGHT})>.*?(?:</\1>|\Z)|\A(?:(?!<{_THOUGHT}>).)*?</{_THOUGHT}>", _FLAGS | re.DOTALL
)
_TAG = re.compile(r"</?[a-z]\w{0,20} ?/?>|<\|\w{1,30}\|>|```\w*", _FLAGS)
_HEADING = re.compile(
    r"^[ \t]*(?:#{1,6} .*|\*\*[^*\n.]+\*\*:?|\w+(?: \w+){0,2}:)[ \t\r]*$(?<!prompt:)", _FLAGS
)
_BULLET = re.compile(r"^[ \t]*(?:[-*+>\u2022]|#{1,6}|\d{1,2}[.)]) (?=.*\w)", _FLAGS)
_NAME = r"\w[\w/&'-]{0,30}(?: [\w/&'-]{1,30}){0,3}"
_EMPHASISED_LABEL = re.compile(rf"(\*\*?|__){_NAME}(?::\1|\1:)")
_LABEL = re.compile(rf"(?:^|(?<=\0))(?!negative prompt|steps){_NAME}:(?= )", _FLAGS)
_ANSWER_LABEL = re.compile(
    r"\b(?:(?:final )?answer|assistant|caption|description|step \d+):", _FLAGS
)
_EMPHASIS = re.compile(r"\*+|`+|__+")
_DENYING = re.compile(rf"[\w\s/&'*-]+?{NONE.replace(' {0,6}', '[ *_]*')}\b(?! \w)", _FLAGS)


def without_markdown(text: str) -> str:
    """Return the text at the same length, with a full stop after each item of a list."""
    marked = _fill(_TAG, _fill(_REASONING, text))
    if any(map(str.isalpha, body := _fill(_HEADING, marked))):
        marked = body
    marked = _fill(_EMPHASISED_LABEL, _fill(_BULLET, _fill(_ANSWER_LABEL, marked)))
    # One "Tokyo: a street at night" is a caption, and several such lines are a form.
    if len(_LABEL.findall(marked)) > 1 or marked != text:
        marked = _fill(_LABEL, marked)
    marked = blank(_EMPHASIS, marked)
    if marked == text and not re.search(rf"\0|{NONE}\s*$", text, _FLAGS):
        return text
    return re.sub(r"(?<=[\w\")])(?:[^\S\n](?= *[\0\n])|\n)", ".", marked).replace("\0", " ")


def _fill(pattern: re.Pattern[str], text: str) -> str:
    """Fill each match with NUL. The label of "Vehicles: None" stays, to be denied."""

    def fill(match: re.Match[str]) -> str:
        if ":" in match[0] and _DENYING.match(text, match.start(), match.end() + 40):
            return re.sub(r"^[*_]+", lambda stress: "\0" * len(stress[0]), match[0])
        return "\0" * len(match[0])

    return pattern.sub(fill, text)
