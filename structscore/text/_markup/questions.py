"""A question asserts nothing. With a short answer, it is rewritten in place as a statement."""

from __future__ import annotations

import re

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
    r"(?: an?\b| any\b)?",
    re.IGNORECASE,
)
_COLOUR = re.compile(r"wh\w+ (?:is the )?colou?r (?:is|are|of) ", re.IGNORECASE)
_HOW_MANY = re.compile(rf"(how many)( .+?)( {_AUXILIARY}\b.*)?", re.IGNORECASE)
_YES = re.compile(r"(?:\A|(?<=[.!?;\n])|(?<=  )) ?yes(?: ?[.,!;]|\s*\Z)", re.IGNORECASE)


def with_answers(text: str) -> str:
    """Blank out each question, or make of it and its answer what the two assert."""
    return _YES.sub(lambda yes: " " * len(yes[0]), QUESTION.sub(_statement, text))


def _statement(match: re.Match[str]) -> str:
    question, answer = match["question"], (match["answer"] or "").lower()
    indent, rest = (
        " " * (match.start("question") - match.start()),
        match.string[match.end("question") + 1 : match.end()],
    )
    said = ""
    if answer in ("yes", "no"):
        rest = ""
        if not (verb := re.match(rf"{_AUXILIARY}(?= )", question, re.IGNORECASE)):
            said = ""
        elif exists := _EXISTS.match(question):
            article = re.search(r"\b(?:an?)?$", exists[0].lower())
            lead = "no" if answer == "no" else article[0] if article else ""
            said = f"{lead.rjust(exists.end())}{question[exists.end() :]}."
        else:
            said = f"{(REFUTED * (answer == 'no')).ljust(verb.end())}{question[verb.end() :]}."
    elif answer and (colour := _COLOUR.match(question)):
        said, rest = (
            " " * colour.end() + question[colour.end() :],
            re.sub(r"^[\s.;]+", lambda gap: " " * len(gap[0]), rest),
        )
    elif 0 < len(answer) < 9 and (count := _HOW_MANY.fullmatch(question)):
        number = "no" if answer == "none" else answer
        said, rest = f"{number.rjust(count.end(1))}{count[2]}.", ""
    return (indent + said.ljust(len(question) + 1) + rest).ljust(len(match[0]))
