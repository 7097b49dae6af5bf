"""The model's answers: in memory, or in a folder with one small private file each."""

from __future__ import annotations

import hashlib
import json
import os
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..._once import user_cache
from .prompt import messages_for

FORMAT = 1

# Each answer was paid for and is small, so none is dropped.
_in_memory: dict[str, str] = {}


class Answer(NamedTuple):
    """What the model wrote, and the token limit that cut it short, if one did.

    A limit of -1 stands for the server's own, which holds when a request names none.
    """

    text: str
    cut_at: int | None = None


class AnswerCache:
    """The answers of one model, at one address and temperature. See `LLMParser`'s ``cache``."""

    def __init__(
        self, cache: bool | str | os.PathLike[str], url: str, model: str, temperature: float | None
    ) -> None:
        self.settings = (url, model, None if temperature is None else float(temperature))
        self.memory = _in_memory if cache is True else {}
        self.folder = None if isinstance(cache, bool) else Path(cache).expanduser()
        # The answers that are in the user's cache folder are read, and none is added to them.
        self.source = user_cache() / "llm" if cache is True else self.folder
        for shard in self.source.glob("[0-9a-f][0-9a-f]") if self.source else ():
            with suppress(OSError):  # It is another account's, or is read-only.
                if any(shard.glob("?" * 62 + ".json")):
                    shard.chmod(0o700)

    def get(self, caption: str, token_limit: int) -> Answer | None:
        """Return the stored answer, unless it is damaged or more tokens would now complete it."""
        if self.source is None:
            return None
        name = self._name(caption)
        try:
            entry = json.loads(self.memory.get(name) or (self.source / name).read_bytes())
            answer = Answer(entry["text"], entry["cut_at"])
            is_final = answer.cut_at in (None, token_limit) or entry["cut_at"] > token_limit > 0
        except (OSError, ValueError, KeyError, TypeError):
            return None
        return answer if is_final and isinstance(answer.text, str) else None

    def put(self, caption: str, answer: Answer) -> None:
        """Store an answer. Its file appears whole or not at all."""
        name, entry = self._name(caption), json.dumps({"format": FORMAT, **answer._asdict()})
        if self.folder is None:
            self.memory[name] = entry
        else:
            file = self.folder / name
            file.parent.mkdir(0o700, exist_ok=True)
            with tempfile.NamedTemporaryFile("w", dir=file.parent, delete=False) as scratch:
                scratch.write(entry)
            os.replace(scratch.name, file)

    def check_writable(self) -> None:
        """Raise now, before an answer is paid for, if it could not be kept."""
        try:
            if self.folder is not None:
                self.folder.mkdir(0o700, parents=True, exist_ok=True)
                tempfile.TemporaryFile(dir=self.folder).close()
        except OSError as error:
            raise OSError(
                f"Cannot store the model's answers in {self.folder}: {error}. "
                "Pass a folder that you can write to as cache, or cache=True."
            ) from error

    def _name(self, caption: str) -> str:
        """Return the path of an answer's file within the folder."""
        url, model, temperature = self.settings
        sampling = [] if temperature == 0 else [temperature]
        key = [FORMAT, f"{url}/chat/completions", model, messages_for(caption), *sampling]
        digest = hashlib.sha256(json.dumps(key).encode()).hexdigest()
        return f"{digest[:2]}/{digest[2:]}.json"
