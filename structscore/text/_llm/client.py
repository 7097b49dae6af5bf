"""One request to a chat completions endpoint, with its retries."""

from __future__ import annotations

import json
import os
import re
import ssl
import threading
import time
from dataclasses import dataclass
from datetime import timezone
from email.utils import parsedate_to_datetime
from http.client import HTTPException, IncompleteRead
from typing import Any, NamedTuple
from urllib.error import HTTPError
from urllib.request import HTTPRedirectHandler, ProxyHandler, Request

import tenacity

from ..._network import opener
from .address import is_local
from .prompt import Messages

FIRST_WAIT = 0.5
MAX_WAIT = 120.0
MAX_BYTES = 2**22
SERVERS_LIMIT = -1
"""Stands for the token limit when a request names none."""
_RETRIED = (408, 409, 429, 500, 502, 503, 504, 529)
# Gemini puts its wait in the body, as a google.rpc.RetryInfo.
_RETRY_DELAY = re.compile(r'"retryDelay"\s*:\s*"([0-9.]+)s"')
# Shorter keys are placeholders such as "ollama", and may well be words of a caption.
_SHORTEST_SECRET = 8


class Answer(NamedTuple):
    """What the model wrote, and the token limit that cut it short, if one did."""

    text: str
    cut_at: int | None = None


class _Response(NamedTuple):
    status: int
    body: str
    retry_after: str | None


class _Failure(NamedTuple):
    """An attempt that failed, and the seconds to wait before another. None forbids another."""

    cause: str
    advice: str
    pause: float | None = 0.0


class _NoRedirects(HTTPRedirectHandler):
    def redirect_request(self, *args: Any, **kwargs: Any) -> None:
        """Decline: following would take the key and the caption to an address nobody named."""


@dataclass(frozen=True)
class Client:
    """The settings of a request. The key is read anew for each, and is never stored."""

    url: str
    model: str
    api_key_env: str | None
    temperature: float | None
    max_tokens: int | None
    max_tokens_field: str
    timeout: float
    max_retries: int

    def ask(self, messages: Messages, stop: threading.Event) -> Answer | None:
        """Return the model's answer, or None if there is none in the reply or ``stop`` is set."""
        options = {"temperature": self.temperature, self.max_tokens_field: self.max_tokens}
        body = {"model": self.model, "messages": messages, "stream": False}
        body |= {name: value for name, value in options.items() if value is not None}
        backoff = tenacity.wait_exponential(FIRST_WAIT, MAX_WAIT) + tenacity.wait_random(
            0, FIRST_WAIT
        )

        def give_up(state: Any) -> None:
            cause, advice, _ = state.outcome.result()
            count = state.attempt_number
            raise ConnectionError(
                f"No answer from {self.url} in {count} attempt(s) ({cause}). {advice}"
            )

        def pause(state: Any) -> float | None:
            return state.outcome.result().pause

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_result(lambda result: isinstance(result, _Failure)),
            stop=lambda state: state.attempt_number > self.max_retries or pause(state) is None,
            wait=lambda state: max(backoff(state), pause(state) or 0),
            sleep=tenacity.sleep_using_event(stop),
            retry_error_callback=give_up,
        )
        return retrying(lambda: None if stop.is_set() else self._attempt(body))

    def _attempt(self, body: dict[str, Any]) -> Any:
        """Return what ``ask`` does, or a failure."""
        try:
            response = self._post(json.dumps(body).encode())
        except (OSError, HTTPException) as error:
            reason = getattr(error, "reason", error)
            return _Failure(
                self._hide_key(f"{type(reason).__name__}: {reason}"),
                "Check that the server is running at base_url, or raise timeout.",
                None if isinstance(reason, ssl.SSLCertVerificationError) else 0,
            )
        if response.status == 200:
            return self._read(response.body)
        if response.status not in _RETRIED:
            raise self._refusal(response, body["messages"])
        cause = f"HTTP {response.status}: {_summary(response.body)}"
        pause = max(
            map(seconds_to_wait, [response.retry_after, *_RETRY_DELAY.findall(response.body)])
        )
        if pause > MAX_WAIT:
            advice = f"The server asks for a pause of {pause:.0f} seconds. Try again after it."
            return _Failure(cause, advice, None)
        return _Failure(cause, "Try again later, lower max_concurrent or raise max_retries.", pause)

    def _post(self, body: bytes) -> _Response:
        headers = {"Content-Type": "application/json", "User-Agent": "structscore"}
        if key := self._key():
            headers["Authorization"] = f"Bearer {key}"
        handlers = _NoRedirects(), ProxyHandler({} if is_local(self.url) else None)
        deadline = time.monotonic() + self.timeout
        try:
            response = opener(*handlers).open(
                Request(self.url, body, headers), timeout=self.timeout
            )
        except HTTPError as error:
            response = error
        with response:
            data = b""
            while len(data) <= MAX_BYTES and (chunk := response.read1(2**16)):
                data += chunk
                if time.monotonic() > deadline:
                    raise TimeoutError("timed out")
            if response.length and len(data) <= MAX_BYTES:
                raise IncompleteRead(data, response.length)
            text = self._hide_key(data.decode(errors="replace"))
            return _Response(response.status, text, response.headers.get("Retry-After"))

    def _key(self) -> str:
        if self.api_key_env is None:
            return ""
        key = os.environ.get(self.api_key_env, "").strip()
        if not re.fullmatch(r"[!-~]+", key):
            # Anything but an upper-case name may be the key itself, passed by mistake.
            name = self.api_key_env if self.api_key_env.isupper() else "that api_key_env names"
            problem = "holds spaces or characters that no key has" if key else "is not set"
            raise ValueError(
                f"The environment variable {name} {problem}. Set it to your key, or pass "
                "api_key_env=None for a server that needs none."
            )
        return key

    def _hide_key(self, text: str) -> str:
        key = self._key()
        if len(key) < _SHORTEST_SECRET:
            return text
        escaped = json.dumps(key)[1:-1]
        for form in (key, escaped, escaped.replace("/", "\\/")):
            text = text.replace(form, "[key]")
        return text

    def _read(self, body: str) -> Answer | None:
        try:
            choice = json.loads(body)["choices"][0]
            text = choice["message"].get("content") or ""
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            return None
        is_cut = choice.get("finish_reason") == "length"
        cut_at = (self.max_tokens or SERVERS_LIMIT) if is_cut else None
        return Answer(text, cut_at) if isinstance(text, str) else None

    def _refusal(self, response: _Response, messages: Messages) -> Exception:
        start = f"{self.url} answered HTTP {response.status}"
        # Some servers report a wrong key as a bad request. Others quote part of it in the body.
        if response.status in (401, 403) or re.search(r"api[ _]key", response.body, re.IGNORECASE):
            if self.api_key_env is None:
                return PermissionError(
                    f"{start}: it needs a key. Put one in an environment variable, and give that "
                    "variable's name as api_key_env."
                )
            return PermissionError(
                f"{start}: it refused the key. Check that {self.api_key_env} holds a key for this "
                f"server, with access to the model {self.model!r}."
            )
        if 300 <= response.status < 400:
            return ConnectionError(
                f"{start}, a redirect, which is not followed. Give the final address as base_url."
            )
        return ValueError(
            f"{start} ({_summary(response.body)}) to {messages[-1]['content'][:200]!r}. Check "
            f"base_url, which usually ends in /v1, model={self.model!r} and max_tokens. OpenAI's "
            "reasoning models need temperature=None and max_tokens_field='max_completion_tokens'."
        )


def _summary(body: str) -> str:
    return " ".join(body.split())[:300] or "no details"


def seconds_to_wait(retry_after: str | None) -> float:
    """Read a Retry-After header, which holds seconds or a date. Anything else is 0."""
    value = (retry_after or "").strip()
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", value):
        return float(value)
    try:
        date = parsedate_to_datetime(value)
    except (ValueError, OverflowError):
        return 0.0
    return max(date.replace(tzinfo=date.tzinfo or timezone.utc).timestamp() - time.time(), 0.0)
