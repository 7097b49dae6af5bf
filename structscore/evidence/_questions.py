"""A judge's findings: a yes-or-no question about each sentence, and about each check if asked."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..regions._api import padded_tensor
from ..samples._api import Picture
from ..text._api import Check
from ._batch import Tables
from ._judge import Answers, Judge, Quoted

if TYPE_CHECKING:
    from torch import Tensor

# The questions begin alike, since a judge reads a shared beginning once.
_SHOWS = 'Does the image show "{}"?'
_NUMBERS = "no one two three four five six seven eight nine ten".split()  # noqa: SIM905
_MOST_CHARACTERS = 1000
_MOST_LOG_ODDS = 10.0
# A judge's weight, and the answer that counts as neutral. ``benchmarks/judge.py --fit`` gives them.
_CALIBRATIONS = {Judge().name_or_folder: (0.38, 1.55)}
_UNMEASURED = (0.5, 0.0)


class AnswerBatch(NamedTuple):
    """What a judge says of the rows of a ``CaptionBatch``. A row that it was not asked has 0.

    Attributes
    ----------
    sentences, checks : tensor of shape (images, sentences) and (images, checks)
        What each answer adds to the log odds.
    as_said : tensor of shape (images, checks)
        The judge's own log odds of yes.
    is_asked : tensor of bool, shape (images, checks)
    """

    sentences: Tensor
    checks: Tensor
    as_said: Tensor
    is_asked: Tensor


@dataclass(frozen=True)
class JudgeSource:
    """Puts a set of captions to a judge, with all the questions about one image together."""

    answers: Answers

    def ask_ahead(
        self, pictures: Sequence[Picture], tables: Sequence[Tables], with_checks: bool
    ) -> None:
        """Ask about many pictures in one go, and about each once for all of its captions."""
        asked: dict[str, tuple[Picture, list[Quoted]]] = {}
        for picture, own in zip(pictures, tables, strict=True):
            questions = [q for row in _rows_of_questions(own, with_checks) for q in row]
            asked.setdefault(picture.key, (picture, []))[1].extend(questions)
        self.answers.ask_each(list(asked.values()))

    def encode(
        self, pictures: Sequence[Any], tables: Sequence[Tables], with_checks: bool, device: Any
    ) -> AnswerBatch:
        """Return the answers about each picture's own tables."""
        weight, neutral = _CALIBRATIONS.get(self.answers.known_as, _UNMEASURED)
        columns = []
        for picture, own in zip(pictures, tables, strict=True):
            if picture is None:
                raise ValueError(
                    "A judge needs the picture itself, and only its vectors were kept."
                )
            rows = _rows_of_questions(own, with_checks)
            heard = self.answers.ask(picture, [question for row in rows for question in row])
            each = np.split(
                heard.clip(-_MOST_LOG_ODDS, _MOST_LOG_ODDS), np.cumsum([*map(len, rows)])
            )
            said = np.array([yes[0] if len(yes) else 0.0 for yes in each[:-1]])
            # Where a question has rivals, the judge's leaning cancels in the difference.
            baseline = np.array([yes[1:].mean() if yes[1:].size else neutral for yes in each[:-1]])
            is_asked, split = np.array(list(map(bool, rows))), 1 + len(own.sentences)
            added = weight * (said - baseline) * is_asked
            columns.append((added[:split], added[split:], said[split:], is_asked[split:]))
        return AnswerBatch._make(padded_tensor(own, device) for own in zip(*columns, strict=True))


def _rows_of_questions(tables: Tables, with_checks: bool) -> list[list[Quoted]]:
    """Return the questions of each row of the sentences, and then of each row of the checks."""
    sentences = [[shows(text)] * affirms for text, affirms in tables.sentences]
    return [[], *sentences, [], *(_questions(c) if with_checks else [] for c in tables.checks)]


def _questions(check: Check) -> list[Quoted]:
    """Return a check's question, and then those of its rivals."""
    name, count = check.thing.name, check.value[0]
    if check.test in ("presence", "phrase"):
        return [shows(check.word or name)]
    words = [word for word in (check.word, check.other_word) if word]
    if check.test in ("colour", "material"):
        return [Quoted("Is the {}?", f"{name} {word}"[:_MOST_CHARACTERS]) for word in words]
    if check.test in ("quality", "size", "swap"):
        return [shows(f"{word} {name}") for word in words]
    if check.test == "action":
        return [shows(f"{name} {check.word}")]
    if check.test in ("role", "support", "relation", "caption"):
        reverse = [check.other_word] * (check.test == "role")
        return [shows(phrase) for phrase in (check.word, *reverse)]
    if check.test == "count":
        what = " ".join([*check.thing.attributes, check.other_word or name])
        counts = (n for n in (count, count - 1, count + 1) if n > 0 or n == count)
        spelled = (_NUMBERS[n] if n < len(_NUMBERS) else n for n in counts)
        return [Quoted("Are there exactly {} in the image?", f"{n} {what}") for n in spelled]
    if check.test == "text":
        return [Quoted('Does the text in the image say "{}"?', check.word[:_MOST_CHARACTERS])]
    # The maps know places and sizes better.
    return []


def shows(words: str) -> Quoted:
    return Quoted(_SHOWS, words[:_MOST_CHARACTERS])
