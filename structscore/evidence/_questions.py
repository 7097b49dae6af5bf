"""A judge's findings: a yes-or-no question about each sentence, and about each check if asked."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from .._progress import progress
from ..samples._api import Picture
from ..text._api import Check, Claim
from ._batch import Tables
from ._check_types import checks_in
from ._judge import Answers, Quoted, Trust

_NUMBERS = "no one two three four five six seven eight nine ten".split()  # noqa: SIM905
# No answer about a whole sentence may outvote these types of check. Small judges guess at places.
_LEFT_TO_THE_MAPS = ("position", "repetition")


class Judgement(NamedTuple):
    """What a judge says of the rows of some ``Tables``. A row that it was not asked about has 0.

    The fields are arrays for one image, or tensors with a first axis of images for a batch.

    Attributes
    ----------
    sentences, checks : of shape (sentences,) and (checks,)
        What each answer adds to the log odds, as far as the judge is trusted.
    raw_sentences, raw_checks : of the same shapes
        The judge's own log odds.
    is_asked : of bool, shape (checks,)
    """

    sentences: Any
    checks: Any
    raw_sentences: Any
    raw_checks: Any
    is_asked: Any


def ask_judge(
    judge: Answers, pictures: Sequence[Picture], tables: Sequence[Tables], ask_every_check: bool
) -> list[Judgement]:
    """Ask about each picture's tables. All the questions about one picture are put together.

    Without ``ask_every_check``, the only checks that are asked about are those of the sentences
    that cannot be asked about as a whole.
    """
    about_checks = [_check_questions(one, ask_every_check) for one in tables]
    distinct = {picture.key: picture for picture in pictures}
    questions: dict[str, list[Quoted]] = defaultdict(list)
    for picture, one, by_check in zip(pictures, tables, about_checks, strict=True):
        whole = (Quoted(text) for text, claims in one.sentences if not _is_split(claims))
        questions[picture.key] += chain(whole, *by_check.values())

    def ask(key: str) -> dict[Quoted, float]:
        return dict(zip(questions[key], judge.ask(distinct[key], questions[key]), strict=True))

    answers = {}
    with progress(len(distinct), "Judging", "image") as bar:
        for key, heard in zip(distinct, judge.backend.run(ask, list(distinct)), strict=True):
            answers[key] = heard
            bar.update()
    return [
        _judgement(one, by_check, answers[picture.key], judge.trust)
        for picture, one, by_check in zip(pictures, tables, about_checks, strict=True)
    ]


def _judgement(
    tables: Tables, by_check: dict[Check, list[Quoted]], answers: dict[Quoted, float], trust: Trust
) -> Judgement:
    """Turn the answers about one picture into evidence for the rows of its tables."""

    sentences, checks = _evidence(tables, by_check, answers, trust)
    return Judgement(
        sentences,
        checks,
        raw_sentences=_evidence(tables, by_check, answers, Trust())[0],
        raw_checks=np.array([0.0, *(answers[q[0]] if q else 0.0 for q in by_check.values())]),
        is_asked=np.array([False, *map(bool, by_check.values())]),
    )


def _evidence(
    tables: Tables, by_check: dict[Check, list[Quoted]], answers: dict[Quoted, float], trust: Trust
) -> tuple[np.ndarray, np.ndarray]:
    """Return what the answers add to the log odds of each sentence, and of each check."""

    def weigh(questions: list[Quoted]) -> float:
        # Where a question has rivals, it is the difference that counts.
        first, *rivals = trust.evidence(np.array([answers[q] for q in questions]))
        return first - np.mean(rivals or 0)

    checks = {check: weigh(asked) if asked else 0.0 for check, asked in by_check.items()}
    sentences = (
        _weakest_claim(claims, checks) if _is_split(claims) else weigh([Quoted(text)])
        for text, claims in tables.sentences
    )
    return np.array([0.0, *sentences]), np.array([0.0, *checks.values()])


def _is_split(claims: list[Claim]) -> bool:
    """Tell whether a sentence is asked about claim by claim: if it has a denial or a place."""
    is_left = any(check.type in _LEFT_TO_THE_MAPS for check in checks_in(claims))
    return is_left or any(claim.denied for claim in claims)


def _weakest_claim(claims: list[Claim], evidence: dict[Check, float]) -> float:
    """Return the evidence for a sentence's weakest claim, from the evidence for its checks."""

    def of_option(checks: tuple[Check, ...]) -> float:
        # That a noun is singular or plural is too little to hold a sentence back.
        return min((evidence[c] for c in checks if c.type != "one_or_many"), default=np.inf)

    def of_claim(claim: Claim) -> float:
        best = max(map(of_option, (claim.checks, *claim.alternatives)))
        return -best if claim.denied else best

    return min(map(of_claim, claims))


def _check_questions(tables: Tables, ask_every_check: bool) -> dict[Check, list[Quoted]]:
    """Return the questions about each check, in the order of the rows."""
    needed = {c for _, claims in tables.sentences if _is_split(claims) for c in checks_in(claims)}
    return {c: _questions(c) if ask_every_check or c in needed else [] for c in tables.checks}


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
    # The judge is not asked about any other type. These include places, where the maps do better.
    return []
