"""A judge's findings: a yes-or-no question about each sentence, and about each check if asked."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._progress import progress
from ..regions._api import padded_tensor
from ..samples._api import Picture
from ..text._api import Check
from ._batch import Tables
from ._judge import Answers, Quoted, Trust

if TYPE_CHECKING:
    from torch import Tensor

_NUMBERS = "no one two three four five six seven eight nine ten".split()  # noqa: SIM905
# No answer about a whole sentence may outvote these types of check. Small judges guess at places.
_LEFT_TO_THE_MAPS = ("position", "repetition")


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

    @property
    def known_as(self) -> str:
        """What a fitted verifier recognises its judge by."""
        return self.answers.identity or f"function {self.answers.backend.name}"

    def ask_ahead(
        self, pictures: Sequence[Picture], tables: Sequence[Tables], with_checks: bool
    ) -> None:
        """Put the answers in the cache, asking about each picture once for all of its captions."""
        asked: dict[str, tuple[Picture, list[Quoted]]] = {}
        for picture, own in zip(pictures, tables, strict=True):
            questions = [q for row in _rows_of_questions(own, with_checks) for q in row]
            asked.setdefault(picture.key, (picture, []))[1].extend(questions)
        with progress(len(asked), "Judging", "image") as bar:
            for _ in self.answers.backend.run(lambda p: self.answers.ask(*p), [*asked.values()]):
                bar.update()

    def encode(
        self, pictures: Sequence[Any], tables: Sequence[Tables], with_checks: bool, device: Any
    ) -> AnswerBatch:
        """Return the evidence about each picture's own tables."""
        pairs = zip(pictures, tables, strict=True)
        rows = [self._read(*pair, with_checks, self.answers.trust) for pair in pairs]
        return AnswerBatch._make(padded_tensor(own, device) for own in zip(*rows, strict=True))

    def lowest_answer(self, picture: Any, tables: Tables) -> float:
        """Return the judge's own log odds for the sentence that it doubts most."""
        return float(self._read(picture, tables, False, Trust())[0][1:].min())

    def _read(
        self, picture: Picture, tables: Tables, with_checks: bool, trust: Trust
    ) -> tuple[np.ndarray, ...]:
        """Return one picture's part of each field of an ``AnswerBatch``."""
        rows = _rows_of_questions(tables, with_checks)
        heard = self.answers.ask(picture, [question for row in rows for question in row])
        said, added = np.zeros((2, len(rows)))
        for row, own in enumerate(np.split(heard, np.cumsum([*map(len, rows)])[:-1])):
            if len(own):
                # Where a question has rivals, it is the difference that counts.
                first, *rivals = trust.evidence(own)
                said[row], added[row] = own[0], first - np.mean(rivals or 0)
        is_asked, first_check = np.array(list(map(bool, rows))), 1 + len(tables.sentences)
        whole, checks = np.split(added, [first_check])
        sentences = np.where(_is_split(tables), _weakest_claims(tables, checks), whole)
        return sentences, checks, said[first_check:], is_asked[first_check:]


def _is_split(tables: Tables) -> np.ndarray:
    """Tell which sentences are asked about claim by claim: those with a denial or a place."""
    own: dict[str, Any] = tables.arrays
    is_left = np.array([False, *(check.type in _LEFT_TO_THE_MAPS for check in tables.checks)])
    is_apart = own["denied"] | is_left[own["options"][own["claims"]]].any(axis=(1, 2))
    return is_apart[own["sentence_claims"]].any(axis=1)


def _weakest_claims(tables: Tables, checks: np.ndarray) -> np.ndarray:
    """Return the evidence for each sentence's weakest claim. One that was not asked about has 0."""
    own: dict[str, Any] = tables.arrays
    # That a noun is singular or plural is too little to hold a sentence back.
    counts = np.array([False, *(check.type != "one_or_many" for check in tables.checks)])
    options = checks[own["options"]].min(1, where=counts[own["options"]], initial=np.inf)
    claims = options[own["claims"]].max(1, where=own["claims"] > 0, initial=-np.inf)
    claims, members = np.where(own["denied"], -claims, claims), own["sentence_claims"]
    return claims[members].min(1, where=members > 0, initial=np.inf)


def _rows_of_questions(tables: Tables, with_checks: bool) -> list[list[Quoted]]:
    """Return the questions of each row of the sentences, and then of each row of the checks."""
    own, is_split = tables.arrays, _is_split(tables)
    needed = set(own["options"][own["claims"][own["sentence_claims"][is_split]]].flat)
    sentences = (
        [] if is_split[row] else [Quoted(text)] for row, text in enumerate(tables.sentences, 1)
    )
    checks = (
        _questions(check) if with_checks or row in needed else []
        for row, check in enumerate(tables.checks, 1)
    )
    return [[], *sentences, [], *checks]


def _questions(check: Check) -> list[Quoted]:
    """Return a check's question, and then those of its rivals."""
    name, count = check.thing.name, check.value[0]
    words = [word for word in (check.word, check.other_word) if word]
    if check.type in ("presence", "phrase", "role", "rests_on", "relation", "caption"):
        return [Quoted(phrase) for phrase in words or [name]]
    if check.type in ("colour", "material"):
        return [Quoted(f"{name} {word}", "Is the {}?") for word in words]
    if check.type in ("quality", "size", "foreign_attribute"):
        return [Quoted(f"{word} {name}") for word in words]
    if check.type == "action":
        return [Quoted(f"{name} {check.word}")]
    if check.type == "count":
        what = " ".join([*check.thing.attributes, check.other_word or name])
        counts = (n for n in (count, count - 1, count + 1) if n > 0 or n == count)
        spelled = (_NUMBERS[n] if n < len(_NUMBERS) else n for n in counts)
        return [Quoted(f"{n} {what}", "Are there exactly {} in the image?") for n in spelled]
    if check.type == "text":
        return [Quoted(check.word, 'Does the text in the image say "{}"?')]
    # The maps know places and sizes better.
    return []
