"""A judge behind an OpenAI-compatible server, read through its log probabilities."""

from __future__ import annotations

import base64
import io
import math
import os
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from PIL import Image
from scipy.special import logsumexp

from ...samples._api import Picture
from ...text._api import check_base_url, is_local
from .prompt import INSTRUCTION, WORDS, prompt_for, word_of

_LONGEST_SIDE = 1024
_TOP_TOKENS = 20
# Servers write a probability of zero as null, -9999 or minus infinity.
_LOWEST_LOGPROB = -30.0
# The openai package adds keys, accounts and other headers from the environment. None is sent.
_SENT_HEADERS = ("host", "accept", "accept-encoding", "content-type", "content-length")
# The package reads this one back, to tell what to return.
_RAW_HEADER = "x-stainless-raw-response"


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


class ServerJudge:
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
        try:
            import openai
        except ImportError as error:
            raise ImportError(
                "A judge on a server needs the openai package: pip install 'structscore[openai]'."
            ) from error
        image = {"type": "image_url", "image_url": {"url": _data_url(picture.read())}}
        transport = openai.DefaultHttpxClient(
            follow_redirects=False,
            trust_env=not is_local(self._url),
            event_hooks={"request": [self._set_headers]},
        )
        with openai.OpenAI(base_url=self._url, api_key="unused", http_client=transport) as client:
            for question in questions:
                content: Any = [image, {"type": "text", "text": prompt_for(question)}]
                try:
                    reply = client.chat.completions.with_raw_response.create(
                        model=self._model,
                        messages=[{"role": "user", "content": content}],
                        max_tokens=1,
                        temperature=0,
                        logprobs=True,
                        top_logprobs=_TOP_TOKENS,
                    )
                except openai.APIError as error:
                    # Its text may quote the key.
                    raise self._failure(error) from None
                yield [self._log_odds(reply.http_response, question)]

    def _set_headers(self, request: Any) -> None:
        for name in set(request.headers) - {*_SENT_HEADERS, _RAW_HEADER}:
            del request.headers[name]
        request.headers["user-agent"] = "structscore"
        if self._key:
            request.headers["authorization"] = f"Bearer {self._key}"

    def _log_odds(self, response: Any, question: str) -> float:
        try:
            listed = response.json()["choices"][0]["logprobs"]["content"][0]["top_logprobs"]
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

    def _failure(self, error: Any) -> Exception:
        status = getattr(error, "status_code", None)
        start = f"The judge {self.name!r} answered HTTP {status}"
        if status is None:
            return ConnectionError(
                f"The judge {self.name!r} cannot be reached ({type(error.__cause__).__name__}). "
                "Check that the server is running at base_url."
            )
        # Some servers report a wrong key as a bad request, and quote a part of it.
        if status in (401, 403) or re.search("api[ _]key", error.response.text, re.IGNORECASE):
            problem = "it refused the key" if self._key else "it needs a key"
            return PermissionError(f"{start}: {problem}. Give a valid api_key or api_key_env.")
        if status < 400:
            return ConnectionError(f"{start}, a redirect. Give the final address as base_url.")
        body = str(error.body).replace(self._key or "[key]", "[key]")
        if status >= 500 or status in (408, 429):
            return ConnectionError(f"{start}: {body!r:.300}. Try again when the server is well.")
        return ValueError(
            f"{start}: {body!r:.300}. Check base_url, which usually ends in /v1, and that the "
            "server has a model of that name that reads images and gives log probabilities."
        )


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
