"""A judge behind an OpenAI-compatible server, read through its log probabilities."""

from __future__ import annotations

import base64
import io
import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Semaphore
from typing import Any

import numpy as np
from PIL import Image
from scipy.special import logsumexp

from ..._once import load_once
from ...samples._api import Picture
from ...text._api import chat_server, check_base_url
from .answers import JudgeBackend
from .prompt import (
    INSTRUCTION,
    LONGEST_SIDE,
    WORDS,
    check_answered,
    limit_size,
    prompt_for,
    word_of,
)

_ONE_TOKEN = {"max_tokens": 1, "temperature": 0}
# Servers differ in the fields that they accept, and in how reasoning is switched off. Each server
# gets the first of these dialects to which it answers yes or no.
_DIALECTS: tuple[dict[str, Any], ...] = (
    # vLLM and llama.cpp
    _ONE_TOKEN | {"top_logprobs": 20, "chat_template_kwargs": {"enable_thinking": False}},
    # OpenAI's models that do not reason
    _ONE_TOKEN | {"top_logprobs": 20},
    # Alibaba
    _ONE_TOKEN | {"top_logprobs": 5, "enable_thinking": False},
    # Azure
    _ONE_TOKEN | {"top_logprobs": 5},
    # OpenAI's reasoning models, which refuse a limit that cuts their answer short
    {"max_completion_tokens": 16, "top_logprobs": 5, "reasoning_effort": "none"},
)
# Servers write a probability of zero as null, -9999 or minus infinity.
_LOWEST_LOGPROB = -30.0
# A server on a busy CPU takes minutes for an image, and starts again if the request is repeated.
_TIMEOUT_SECONDS = 600
_RETRIES = 2


class HiddenKey:
    """An API key that no repr shows and no pickle holds. Clones share it."""

    def __init__(self, value: Any = None) -> None:
        self.reveal = lambda: value

    def __repr__(self) -> str:
        return "<hidden>"

    def __reduce__(self) -> tuple[Any, ...]:
        return HiddenKey, ()

    def __deepcopy__(self, memo: Any) -> HiddenKey:
        return self


class ServerJudge(JudgeBackend):
    """Asks for one token for each question, and for the likeliest tokens in its place."""

    def __init__(self, judge: Any) -> None:
        self._key, self._model = _read_key(judge), os.fspath(judge.name_or_folder)
        self._url = check_base_url(judge.base_url, sends_key=self._key is not None)
        self._max_concurrent, self._slots = judge.max_concurrent, Semaphore(judge.max_concurrent)
        self.name, self._extra_body = f"{self._model} at {self._url}", dict(judge.extra_body or {})
        extra = json.dumps(self._extra_body, sort_keys=True) if self._extra_body else ""
        self.identity = f"{self.name}:{LONGEST_SIDE}:{INSTRUCTION}{extra}"
        self._accepted: list[dict[str, Any]] = load_once(("dialect", self.identity), list)

    def run(self, ask: Callable[[Any], Any], images: Sequence[Any]) -> Iterator[Any]:
        with ThreadPoolExecutor(self._max_concurrent) as pool:
            yield from pool.map(ask, images)

    def answer(self, picture: Picture, questions: Sequence[str], kept: Any) -> Iterator[Any]:
        """Yield the answers in order. The first is asked alone, so that the image is cached."""
        image = {"type": "image_url", "image_url": {"url": _data_url(picture.read())}}
        with chat_server(self._url, self._key, _TIMEOUT_SECONDS, _RETRIES) as complete:
            ask = partial(self._ask, complete, image)
            yield ask(questions[0])
            yield from self.run(ask, questions[1:])

    def _ask(self, complete: Callable[..., str], image: Any, question: str) -> Any:
        content = [image, {"type": "text", "text": prompt_for(question)}]
        request = {"model": self._model, "messages": [{"role": "user", "content": content}]}
        failures = []
        for dialect in self._accepted[:1] or _DIALECTS:
            fields = request | {"logprobs": True} | dialect | self._extra_body
            try:
                with self._slots:
                    reply = complete(**{k: v for k, v in fields.items() if v is not None})
                log_odds = self._log_odds(reply, question)
                self._accepted[:] = [dialect]
                return [(question, log_odds)]
            except ValueError as error:
                failures.append(str(error))
        raise ValueError(
            "\n".join(dict.fromkeys(failures)) + " A judge must read images and give log "
            "probabilities. If its server needs other fields in the request, pass extra_body."
        )

    def _log_odds(self, reply: str, question: str) -> float:
        try:
            listed = json.loads(reply)["choices"][0]["logprobs"]["content"][0]["top_logprobs"]
            words = np.array([word_of(entry["token"]) for entry in listed])
            logprobs = np.array(
                [-np.inf if e["logprob"] is None else e["logprob"] for e in listed], float
            )
            # A word that is not listed is no likelier than any that is, nor than all the rest.
            bound = min(logprobs.min(), np.log(max(1 - np.exp(logprobs).sum(), 1e-7)))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise ValueError(
                f"The judge {self.name!r} gave no log probabilities. Use a server and a model that "
                "support logprobs and top_logprobs in chat completions, as vLLM and llama.cpp do."
            ) from None
        answered = logsumexp([_LOWEST_LOGPROB, *logprobs[np.isin(words, WORDS)]])
        likeliest = listed[logprobs.argmax()]["token"]
        check_answered(self.name, question, likeliest, answered - logprobs.max())
        yes, no = (logsumexp(logprobs[words == w]) if w in words else bound for w in WORDS)
        return float(np.subtract(*np.maximum([yes, no], _LOWEST_LOGPROB)))


def _read_key(judge: Any) -> str | None:
    """Return the key. The errors quote neither parameter, as either may hold one by mistake."""
    if (api_key := judge.api_key) is None and judge.api_key_env is None:
        return None
    if api_key is not None and judge.api_key_env is not None:
        raise ValueError("Give api_key or api_key_env, not both.")
    key = os.environ.get(str(judge.api_key_env)) if api_key is None else api_key.reveal()
    if key is None:
        raise ValueError(
            "api_key_env must be the name of an environment variable that is set."
            if api_key is None
            else "A pickled Judge holds no api_key. Set it again with set_params, or give "
            "api_key_env, which also reaches other processes."
        )
    if not (isinstance(key, str) and re.fullmatch(r"[!-~]+", key.strip())):
        raise ValueError("The API key must be a str of ASCII characters, with no spaces.")
    return key.strip()


def _data_url(image: Image.Image) -> str:
    """Encode the pixels alone, without the file's metadata."""
    pixels = Image.fromarray(np.asarray(limit_size(image)))
    pixels.save(file := io.BytesIO(), "JPEG", quality=95, subsampling=0)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
