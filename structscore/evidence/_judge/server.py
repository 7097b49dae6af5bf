"""A judge behind an OpenAI-compatible server, read through its log probabilities."""

from __future__ import annotations

import base64
import io
import json
import math
import os
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from PIL import Image
from scipy.special import logsumexp

from ...samples._api import Picture
from ...text._api import chat_server, check_base_url
from .answers import JudgeBackend
from .prompt import INSTRUCTION, WORDS, prompt_for, word_of

_LONGEST_SIDE = 1024
_TOP_TOKENS = 20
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

    def __init__(
        self, model: str, base_url: str, api_key: HiddenKey | None, api_key_env: str | None
    ) -> None:
        sends_key = api_key is not None or api_key_env is not None
        self._url = check_base_url(base_url, sends_key=sends_key)
        self._key = _read_key(api_key, api_key_env) if sends_key else None
        self._model = model
        self.name = self.known_as = f"{model} at {self._url}"
        self.identity = f"{self.name}:{_LONGEST_SIDE}:{INSTRUCTION}"

    def answer(
        self, picture: Picture, questions: Sequence[str], kept: Any
    ) -> Iterator[list[float]]:
        """Yield each answer as it comes. A server can reuse the image, since it stands first."""
        image = {"type": "image_url", "image_url": {"url": _data_url(picture.read())}}
        with chat_server(self._url, self._key, _TIMEOUT_SECONDS, _RETRIES) as complete:
            for question in questions:
                content = [image, {"type": "text", "text": prompt_for(question)}]
                try:
                    reply = complete(
                        model=self._model,
                        messages=[{"role": "user", "content": content}],
                        max_tokens=1,
                        temperature=0,
                        logprobs=True,
                        top_logprobs=_TOP_TOKENS,
                    )
                except ValueError as error:
                    hint = "A judge must read images and give log probabilities."
                    raise ValueError(f"{error} {hint}") from None
                yield [self._log_odds(reply, question)]

    def _log_odds(self, reply: str, question: str) -> float:
        try:
            listed = json.loads(reply)["choices"][0]["logprobs"]["content"][0]["top_logprobs"]
            words = np.array([word_of(entry["token"]) for entry in listed])
            values = [
                -math.inf if entry["logprob"] is None else entry["logprob"] for entry in listed
            ]
            logprobs = np.array(values, float)
            # A word that is not listed is no likelier than any that is, nor than all the rest.
            bound = min(logprobs.min(), math.log(max(1 - np.exp(logprobs).sum(), 1e-7)))
        except (ValueError, LookupError, TypeError, AttributeError):
            raise ValueError(
                f"The judge {self.name!r} gave no log probabilities. Use a server and a model that "
                "support logprobs and top_logprobs in chat completions, as vLLM and llama.cpp do."
            ) from None
        if (logprobs[np.isin(words, WORDS)] <= _LOWEST_LOGPROB).all():
            raise ValueError(
                f"The judge {self.name!r} began its answer to {question!r:.200} with neither yes "
                "nor no. Use a model that answers at once, with any reasoning switched off."
            )
        yes, no = (logsumexp(logprobs[words == w]) if w in words else bound for w in WORDS)
        return float(np.subtract(*np.maximum([yes, no], _LOWEST_LOGPROB)))


def _read_key(api_key: HiddenKey | None, api_key_env: str | None) -> str:
    """Return the key. The errors quote neither parameter, as either may hold one by mistake."""
    if api_key is not None and api_key_env is not None:
        raise ValueError("Give api_key or api_key_env, not both.")
    key = os.environ.get(str(api_key_env)) if api_key is None else api_key.reveal()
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
    if max(image.size) > _LONGEST_SIDE:
        image = image.copy()
        image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE), Image.Resampling.LANCZOS)
    Image.fromarray(np.asarray(image)).save(file := io.BytesIO(), "JPEG", quality=95, subsampling=0)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
