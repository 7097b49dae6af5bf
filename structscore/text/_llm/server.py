"""Talk to an OpenAI-compatible server, sending a key only where it is safe."""

from __future__ import annotations

import ipaddress
import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

# The openai package adds keys, accounts and other headers from the environment. None is sent.
_SENT_HEADERS = {"host", "accept", "accept-encoding", "content-type", "content-length"}
# Shorter keys are placeholders such as "ollama", and may well be words of a caption.
_SHORTEST_SECRET = 8


@contextmanager
def chat_server(
    base_url: str, key: str | None, timeout: float, max_retries: int
) -> Iterator[Callable[..., str]]:
    """Yield a function that posts its keywords to "/chat/completions" and returns the reply's body.

    ``base_url`` comes from `check_base_url`. Threads may share the function. It raises
    PermissionError for a refused key, ValueError for a refused request, and else ConnectionError.
    """
    try:
        import openai
    except ImportError as error:
        raise ImportError(
            "A model on a server needs the openai package: pip install 'structscore[openai]'."
        ) from error

    def set_headers(request: Any) -> None:
        for name in set(request.headers) - _SENT_HEADERS:
            del request.headers[name]
        request.headers["user-agent"] = "structscore"
        request.headers.update({"authorization": f"Bearer {key}"} if key else {})

    def complete(**body: Any) -> str:
        try:
            return _without(key, client.post("/chat/completions", body=body, cast_to=str))
        except openai.APIError as error:
            raise _failure(error, base_url, key) from None  # Its text may quote the key.

    transport = openai.DefaultHttpxClient(
        follow_redirects=False,
        trust_env=not is_local(base_url),
        event_hooks={"request": [set_headers], "response": [_heed_retry_delay]},
    )
    options: dict[str, Any] = {"timeout": timeout, "max_retries": max_retries}
    with openai.OpenAI(base_url=base_url, api_key="-", http_client=transport, **options) as client:
        yield complete


def check_base_url(base_url: Any, *, sends_key: bool) -> str:
    """Return ``base_url`` up to "/chat/completions". The errors omit it, as it may hold a password.

    Examples
    --------
    >>> check_base_url("http://localhost:8000/v1/", sends_key=True)
    'http://localhost:8000/v1'
    """
    try:
        parts = urlsplit(base_url if isinstance(base_url, str) else "")
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or not re.fullmatch(r"[!-\[\]-~]+", base_url):
        raise ValueError(
            "base_url must be the http:// or https:// address of an OpenAI-compatible server, "
            "such as 'http://localhost:11434/v1'."
        )
    if "@" in parts.netloc or "?" in base_url or "#" in base_url:
        raise ValueError(
            "base_url must hold no user name, password or query. Put the key in an environment "
            "variable, and give that variable's name as api_key_env."
        )
    if sends_key and parts.scheme == "http" and not is_local(base_url):
        raise ValueError(
            "base_url must start with https:// when a key goes to another machine, because anyone "
            "on the way can read http://. Use the server's https:// address or a tunnel to "
            "localhost, or pass api_key_env=None if the server needs no key."
        )
    return base_url.rstrip("/").removesuffix("/chat/completions")


def is_local(url: str) -> bool:
    """Whether the address is this machine's own. A request to it must not go through a proxy."""
    host = urlsplit(url).hostname or ""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return address.is_loopback or address.is_unspecified


def _heed_retry_delay(response: Any) -> None:
    """Gemini puts its wait in the body, where the openai package does not look."""
    body = response.read() if response.status_code == 429 else b""
    if delay := re.search(rb'"retryDelay"\s*:\s*"([0-9.]+)s"', body):
        response.headers.setdefault("retry-after", delay[1].decode())


def _without(key: str | None, text: str) -> str:
    if key and len(key) >= _SHORTEST_SECRET:
        escaped = json.dumps(key)[1:-1]
        for form in (key, escaped, escaped.replace("/", "\\/")):
            text = text.replace(form, "[key]")
    return text


def _failure(error: Any, base_url: str, key: str | None) -> Exception:
    if (status := getattr(error, "status_code", None)) is None:
        return ConnectionError(
            f"No answer from {base_url} ({_without(key, repr(error.__cause__))}). "
            "Check that the server is running at base_url, and answers within the timeout."
        )
    start, body = f"{base_url} answered HTTP {status}", _without(key, error.response.text)
    if status >= 500 or status in (408, 409, 429):
        return ConnectionError(
            f"{start}{', a rate limit' if status == 429 else ''}: {body!r:.300}. Try again later, "
            "or lower max_concurrent."
        )
    # Some servers report a wrong key as a bad request, and quote a part of it.
    if status in (401, 403) or re.search("api[ _]key", body, re.IGNORECASE):
        problem = "it refused the key" if key else "it needs a key"
        return PermissionError(
            f"{start}: {problem}. As api_key_env, name an environment variable that holds a key "
            "for this server and model."
        )
    if status < 400:
        return ConnectionError(
            f"{start}, a redirect, which is not followed. Give the final address as base_url."
        )
    return ValueError(
        f"{start}: {body!r:.300}. Check base_url, which usually ends in /v1, and the model's name."
    )
