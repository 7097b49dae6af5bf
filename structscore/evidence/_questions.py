"""Evidence from a judge: each check as a yes-or-no question, and each caption as a whole."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ..samples._api import Picture
from ..text._api import Check
from ._judge import Answers, Quoted
from ._maps import WHOLE, Found, WordMaps
from ._queries import Query
from ._tests import checks_in

# The questions begin alike, since a judge reads a shared beginning once.
_SHOWS = 'Does the image show "{}"?'
_NUMBERS = "no one two three four five six seven eight nine ten".split()  # noqa: SIM905
_MOST_CHARACTERS = 1000
_MOST_LOG_ODDS = 10.0


@dataclass(frozen=True)
class JudgeSource:
    """Asks all of an image's questions at once."""

    answers: Answers

    def ask_ahead(self, pairs: Iterable[tuple[Picture, Iterable[Query]]]) -> None:
        """Ask about many pictures in one go, and about each once for all of its captions."""
        asked: dict[str, tuple[Picture, list[Quoted]]] = {}
        for picture, captions in pairs:
            asked.setdefault(picture.key, (picture, []))[1].extend(_all_questions(captions))
        self.answers.ask_each(list(asked.values()))

    def __call__(self, maps: WordMaps) -> Found:
        """Yield ``judge``, the log odds of yes, and ``judge_lead``, its lead over the rivals'."""
        queries, picture = maps.queries, maps.view.picture
        if picture is None:
            raise ValueError("A judge needs the picture itself, and only its vectors were kept.")
        asked = {test: list(map(_questions, own)) for test, own in queries.claims.checks.items()}
        wholes = list(map(ask_whole, queries.each))
        distinct = _all_questions(queries.each)
        heard = self.answers.ask(picture, distinct)
        yes = dict(zip(distinct, heard.clip(-_MOST_LOG_ODDS, _MOST_LOG_ODDS), strict=True))
        for test, rows in asked.items():
            if rows[0]:
                own = np.array([yes[row[0]] for row in rows])
                rivals = np.array([np.mean([yes[q] for q in row[1:] or row]) for row in rows])
                yield test, {"judged": 1, "judge": own, "judge_lead": own - rivals}
        # The lowest counts, so that no added sentence can talk the judge round.
        lowest = np.array([min(yes[question] for question in row) for row in wholes])
        yield WHOLE, {"judged": queries.affirms, "judge": queries.affirms * lowest}


def ask_whole(query: Query) -> list[Quoted]:
    """Return the question about each sentence of a caption that claims something."""
    return list(map(_shows, query.sentences))


def _all_questions(captions: Iterable[Query]) -> list[Quoted]:
    questions = []
    for query in captions:
        questions += ask_whole(query)
        questions += [q for check in checks_in(query.claims) for q in _questions(check)]
    return list(dict.fromkeys(questions))


def _questions(check: Check) -> list[Quoted]:
    """Return a check's question, and then those of its rivals."""
    name, count = check.thing.name, check.value[0]
    if check.test == "presence":
        return [_shows(name)]
    words = [word for word in (check.word, check.other_word) if word]
    if check.test in ("colour", "material"):
        return [Quoted("Is the {}?", f"{name} {word}"[:_MOST_CHARACTERS]) for word in words]
    if check.test in ("quality", "size", "swap"):
        return [_shows(f"{word} {name}") for word in words]
    if check.test == "action":
        return [_shows(f"{name} {check.word}")]
    if check.test in ("role", "support", "relation", "caption"):
        reverse = [check.other_word] * (check.test == "role")
        return [_shows(phrase) for phrase in (check.word, *reverse)]
    if check.test == "count":
        what = " ".join([*check.thing.attributes, name])
        counts = (n for n in (count, count - 1, count + 1) if n > 0 or n == count)
        spelled = (_NUMBERS[n] if n < len(_NUMBERS) else n for n in counts)
        return [Quoted("Are there exactly {} in the image?", f"{n} {what}") for n in spelled]
    if check.test == "text":
        return [Quoted('Does the text in the image say "{}"?', check.word[:_MOST_CHARACTERS])]
    # The maps know places and sizes better.
    return []


def _shows(words: str) -> Quoted:
    return Quoted(_SHOWS, words[:_MOST_CHARACTERS])
