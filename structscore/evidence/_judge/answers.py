"""A judge's answers, each checked and each computed once."""

from __future__ import annotations

import hashlib
import logging
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from PIL import Image

from ...encoders._api import open_caches
from ...samples._api import Picture, identify_images
from .prompt import MAX_QUESTION_BYTES
from .quoting import Quoted
from .trust import PROBES, Trust

# By a model's identity, or by the id of a function for as long as it exists.
_trusts: dict[str | int, Trust] = {}


class JudgeBackend(Protocol):
    """What computes the answers. Backends with one ``identity`` give the same.

    The answers to the probes are kept in ``probe_store``, or without one like any others.
    """

    name: str
    identity: Any = None
    probe_store: Any = None

    def run(self, ask: Callable[[Any], Any], images: Sequence[Any]) -> Iterator[Any]:
        """Yield ``ask(image)`` for each in order. Several may be under way at once."""
        return map(ask, images)

    def answer(self, picture: Picture, questions: Sequence[str], kept: Any) -> Iterable[Any]:
        """Yield pairs of a question and its log odds of yes, a few at a time.

        What was made of the image may be ``kept``, for later questions.
        """


class FunctionJudge(JudgeBackend):
    """A user's function. It may change at any time, so its answers last for one call."""

    def __init__(self, function: Callable[[Image.Image, list[str]], Any]) -> None:
        self._function = function
        self.name = getattr(function, "__name__", type(function).__name__)

    def answer(self, picture: Picture, questions: Sequence[str], kept: Any) -> Iterator[Any]:
        result = self._function(picture.read().copy(), list(questions))
        values = np.asarray(result.tolist() if hasattr(result, "tolist") else result)
        if values.dtype.kind not in "fiu" or values.shape != (len(questions),):
            raise ValueError(
                f"The judge {self.name!r} must return one number for each of its {len(questions)} "
                f"questions, the log odds of yes; got {result!r:.80}."
            )
        yield zip(questions, values.tolist(), strict=True)


class Answers:
    """An opened judge: answers come from the cache, or else from the backend.

    Attributes
    ----------
    backend : JudgeBackend
    identity : str or None
        A digest of all that the answers depend on. A function has none.
    known_as : str
        What a fitted verifier recognises its judge by.
    """

    def __init__(self, backend: JudgeBackend, cache: Any, owner: Any) -> None:
        self.backend, self._owner = backend, owner
        self.identity = backend.identity and _digest(backend.identity)
        self.known_as = self.identity or f"function {backend.name}"
        self._kept, _ = open_caches(cache, self.identity, owner)

    @cached_property
    def trust(self) -> Trust:
        """What the probes say of this judge. They are asked once in a process."""
        if (key := self.identity or id(self._owner)) in _trusts:
            return _trusts[key]
        try:
            trust = Trust.from_probes(self._ask_probes())
        except Exception as error:
            if self.identity:
                raise
            trust = Trust()
            logging.getLogger("structscore").warning(
                "The judge %r raised %.200r on a probe picture, so its answers are taken at face "
                "value. To weigh them, call fit on a CaptionVerifier.",
                self.backend.name,
                error,
            )
        # A function that cannot be weakly referenced is probed in each call.
        with suppress(TypeError):
            if not self.identity:
                weakref.finalize(self._owner, _trusts.pop, key, None)
            _trusts[key] = trust
        return trust

    def ask(
        self, picture: Picture, questions: Sequence[str | Quoted], kept: Any = None
    ) -> np.ndarray:
        """Return the log odds of yes, as float32 of shape (questions,)."""
        readings = [q.readings() if isinstance(q, Quoted) else [q] for q in questions]
        rows = [[_checked(text, row) for text in texts] for row, texts in enumerate(readings)]
        prefix, kept = f"answer:{self.identity}:{picture.pixel_key}", kept or self._kept
        keys = {text: f"{prefix}:{_digest(text)}" for texts in rows for text in texts}
        known = kept.get(keys.values())
        left = [text for text, key in keys.items() if key not in known]
        for batch in map(dict, self.backend.answer(picture, left, kept) if left else ()):
            unsound = [text for text, value in batch.items() if not abs(value) < 1e38]
            new = {keys[t]: np.array([v], np.float32) for t, v in batch.items() if t not in unsound}
            kept.put(new)
            known |= new
            if unsound:
                raise ValueError(
                    f"The judge {self.backend.name!r} answered {batch[unsound[0]]} to "
                    f"{unsound[0]!r:.200}. An answer must be finite log odds: clip those of a "
                    "function, and run a model with precision='float32'."
                )
        return np.array([min(known[keys[t]][0] for t in texts) for texts in rows], np.float32)

    def _ask_probes(self) -> np.ndarray:
        from sklearn.datasets import load_sample_image

        pictures: Any = identify_images(list(map(load_sample_image, PROBES)))
        questions = ([Quoted(text) for pair in pairs for text in pair] for pairs in PROBES.values())
        asked = zip(pictures, questions, strict=True)
        return np.concatenate([self.ask(*each, self.backend.probe_store) for each in asked])


def _checked(question: Any, row: int) -> str:
    if not isinstance(question, str):
        raise TypeError(f"Question {row} must be a str; got {question!r:.60}.")
    data = question.encode(errors="replace")
    if not question.strip() or len(data) > MAX_QUESTION_BYTES:
        raise ValueError(
            f"Question {row}, {question[:60]!r}, has {len(data.strip()):,} bytes, and a judge "
            f"reads from 1 to {MAX_QUESTION_BYTES:,}. Ask about one sentence at a time."
        )
    return data.decode()


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:32]
