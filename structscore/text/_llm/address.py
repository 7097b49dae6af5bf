"""The address of an OpenAI-compatible server, and whether a key may be sent to it."""

from __future__ import annotations

import ipaddress
import re
from typing import Any
from urllib.parse import urlsplit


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
