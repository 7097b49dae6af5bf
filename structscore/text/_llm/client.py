"""The settings of a request for a scene graph, and what comes back."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from .prompt import Messages

SERVERS_LIMIT = -1
"""Stands for the token limit when a request names none."""


class Answer(NamedTuple):
    """What the model wrote, and the token limit that cut it short, if one did."""

    text: str
    cut_at: int | None = None


@dataclass(frozen=True)
class Client:
    """The settings that an answer depends on. ``url`` ends in "/chat/completions"."""

    url: str
    model: str
    temperature: float | None
    max_tokens: int | None
    max_tokens_field: str

    def ask(self, complete: Callable[..., str], messages: Messages) -> Answer | None:
        """Return the model's answer, or None if the server withheld it."""
        options = {"temperature": self.temperature, self.max_tokens_field: self.max_tokens}
        sent = {name: value for name, value in options.items() if value is not None}
        try:
            reply = complete(model=self.model, messages=messages, stream=False, **sent)
        except ValueError as error:
            raise ValueError(
                f"{error} It was asked {messages[-1]['content'][:200]!r}. OpenAI's reasoning "
                "models need temperature=None and max_tokens_field='max_completion_tokens'."
            ) from None
        if '"choices"' not in reply:
            raise ValueError(
                f"{self.url} answered {reply!r:.200}, which is no chat completion. "
                "Check base_url, which usually ends in /v1."
            )
        try:
            choice = json.loads(reply)["choices"][0]
            text = choice["message"].get("content") or ""
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            return None
        is_cut = choice.get("finish_reason") == "length"
        cut_at = (self.max_tokens or SERVERS_LIMIT) if is_cut else None
        return Answer(text, cut_at) if isinstance(text, str) else None


def read_key(api_key_env: str) -> str:
    """Return the key in an environment variable."""
    key = os.environ.get(api_key_env, "").strip()
    if not re.fullmatch(r"[!-~]+", key):
        # Anything but an upper-case name may be the key itself, passed by mistake.
        name = api_key_env if api_key_env.isupper() else "that api_key_env names"
        problem = "holds spaces or characters that no key has" if key else "is not set"
        raise ValueError(
            f"The environment variable {name} {problem}. Set it to your key, or pass "
            "api_key_env=None for a server that needs none."
        )
    return key
