"""A question asserts nothing. With a short answer, it is rewritten in place as a statement."""

from __future__ import annotations

import re

from .._offsets import blank

REFUTED = "\u00ac"
"""Opens a statement whose predicate is denied: "Is the car red? No." """

_AUXILIARY = r"(?:is|are|was|were|do|does|did|has|have|can|could|would|will|should)"
QUESTION = re.compile(
    rf"(?:\A|(?<=[.!?:;\n])|(?<=  ))(?:[ ]?)(?P<question>"
    rf"(?:{_AUXILIARY}(?:n['\u2019]t)?|what|which|where|who|whose|why|when|how)\b[^.!?\n]{{0,300}}"
    r")\?(?![\"\u201d])(?:[\s.;]*"
    r"(?P<answer>yes\b|\w+(?:[ ]and[ ]\w+)?(?=[ ]*(?:[.,!;\n]|\Z)))[ ]*[.,!;]?)?",
    re.IGNORECASE,
)
_EXISTS = re.compile(
    r"(?:\w+ (?:there|you (?:see|spot|find))|do\w* th\w+ (?:image|photo\w*|picture|scene) \w+"
    r"|(?:is|are) (?:this|that|it|these|they)(?= an? )|(?:is|are)(?= (?:an?|any) ))"
    r"(?: (?P<article>an?)\b| any\b)?",
    re.IGNORECASE,
)
_COLOUR = re.compile(r"wh\w+ (?:is the )?colou?r (?:is|are|of) ", re.IGNORECASE)
_HOW_MANY = re.compile(rf"(how many)( .+?)( {_AUXILIARY}\b.*)?", re.IGNORECASE)
_YES = re.compile(r"(?:\A|(?<=[.!?;\n])|(?<=  )) ?yes(?: ?[.,!;]|\s*\Z)", re.IGNORECASE)


def with_answers(text: str) -> str:
    """Blank out each question, or make of it and its answer what the two assert."""
    return blank(_YES, QUESTION.sub(_rewritten, text))


def _rewritten(match: re.Match[str]) -> str:
    """Return the statement at the length of the match, with the question's words in place."""
    question, answer = match["question"], (match["answer"] or "").lower()
    said, rest = "", match.string[match.end("question") + 1 : match.end()]
    if answer in ("yes", "no"):
        said, rest = _statement(question, is_denied=answer == "no"), ""
    elif answer and (colour := _COLOUR.match(question)):
        said = question[colour.end() :].rjust(len(question))
        rest = blank(re.compile(r"^[\s.;]+"), rest)
    elif 0 < len(answer) < 9 and (count := _HOW_MANY.fullmatch(question)):
        number = "no" if answer == "none" else answer
        said, rest = f"{number.rjust(count.end(1))}{count[2]}.", ""
    indent = " " * (match.start("question") - match.start())
    return (indent + said.ljust(len(question) + 1) + rest).ljust(len(match[0]))


def _statement(question: str, is_denied: bool) -> str:
    """Turn "is there a dog" into "a dog." or "no dog.", and "is it red" into "it red."."""
    if not (verb := re.match(rf"{_AUXILIARY}(?= )", question, re.IGNORECASE)):
        return ""
    if exists := _EXISTS.match(question):
        article = "no" if is_denied else exists["article"] or ""
        return f"{article.lower().rjust(exists.end())}{question[exists.end() :]}."
    return f"{(REFUTED * is_denied).ljust(verb.end())}{question[verb.end() :]}."
