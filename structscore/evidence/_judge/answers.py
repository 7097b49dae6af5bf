"""A judge's answers, each checked and each computed once."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Protocol

import numpy as np
from PIL import Image

from ..._progress import progress
from ...encoders._api import Cache, Store, open_caches
from ...samples._api import Picture
from .prompt import MAX_QUESTION_BYTES
from .quoting import Quoted


class JudgeBackend(Protocol):
    """What computes the answers. Backends with one ``identity`` give the same."""

    name: str
    known_as: str
    identity: Any

    def run(self, ask: Callable[[Any], Any], images: Sequence[Any]) -> Iterator[Any]:
        """Yield ``ask(image)`` for each in order. Several may be under way at once."""
        return map(ask, images)

    def answer(
        self, picture: Picture, questions: Sequence[str], kept: Cache | Store
    ) -> Iterable[Any]:
        """Yield the log odds of yes in the questions' order, a few at a time.

        What was made of the image may be ``kept``, for later questions.
        """


class FunctionJudge(JudgeBackend):
    """A user's function. It may change at any time, so its answers last for one call."""

    identity = None

    def __init__(self, function: Callable[[Image.Image, list[str]], Any]) -> None:
        self._function = function
        self.name = getattr(function, "__name__", type(function).__name__)
        self.known_as = f"function {self.name}"

    def answer(self, picture: Picture, questions: Sequence[str], kept: Any) -> Iterator[np.ndarray]:
        result = self._function(picture.read().copy(), list(questions))
        values = np.asarray(result.tolist() if hasattr(result, "tolist") else result)
        if values.dtype.kind not in "fiu" or values.shape != (len(questions),):
            raise ValueError(
                f"The judge {self.name!r} must return one number for each of its {len(questions)} "
                f"questions, the log odds of yes; got {result!r:.80}."
            )
        yield values


class Answers:
    """An opened judge: answers come from the cache, or else from the backend.

    Attributes
    ----------
    name : str
        For messages.
    known_as : str
        The default model's hub name, for its weights only.
    identity : str or None
        A digest of all that the answers depend on. A function has none.
    """

    def __init__(self, backend: JudgeBackend, cache: Any, owner: Any) -> None:
        self._backend, self.name, self.known_as = backend, backend.name, backend.known_as
        self.identity = backend.identity and _digest(backend.identity)
        self._kept, _ = open_caches(cache, self.identity, owner)

    def ask(self, picture: Picture, questions: Sequence[str | Quoted]) -> np.ndarray:
        """Return the log odds of yes, as float32 of shape (questions,)."""
        readings = [q.readings() if isinstance(q, Quoted) else [q] for q in questions]
        rows = [[_checked(text, row) for text in texts] for row, texts in enumerate(readings)]
        answers = self._answers(picture, [text for texts in rows for text in texts])
        return np.array([min(answers[text] for text in texts) for texts in rows], np.float32)

    def ask_each(self, asked: Sequence[tuple[Picture, Sequence[Quoted]]]) -> None:
        """Put the answers about several pictures in the cache, where ``ask`` finds them."""
        with progress(len(asked), "Judging", "image") as bar:
            for _ in self._backend.run(lambda pair: self.ask(*pair), asked):
                bar.update()

    def _answers(self, picture: Picture, texts: list[str]) -> dict[str, float]:
        prefix = f"answer:{self.identity}:{picture.pixel_key}"
        keys = {text: f"{prefix}:{_digest(text)}" for text in texts}
        known = self._kept.get(keys.values())
        if left := [text for text, key in keys.items() if key not in known]:
            waiting = iter(left)
            for batch in self._backend.answer(picture, left, self._kept):
                with np.errstate(over="ignore"):
                    pairs = list(zip(np.array(batch, np.float32)[:, None], waiting, strict=False))
                sound = {keys[text]: value for value, text in pairs if np.isfinite(value)}
                self._kept.put(sound)
                known |= sound
                for value, text in pairs:
                    if keys[text] not in sound:
                        raise ValueError(
                            f"The judge {self.name!r} answered {value[0]} to {text!r:.200}. An "
                            "answer must be finite log odds: clip those of a function, and run "
                            "a model with precision='float32'."
                        )
        return {text: known[key][0] for text, key in keys.items()}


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
