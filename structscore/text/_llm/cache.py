"""The model's answers on disk, one small file each."""

from __future__ import annotations

import hashlib
import json
import os
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from .client import SERVERS_LIMIT, Answer, Client
from .prompt import Messages

FORMAT = 1


@dataclass(frozen=True)
class AnswerCache:
    """The answers of one client's endpoint, model and temperature. With no folder, none is kept."""

    folder: Path | None
    client: Client

    def get(self, messages: Messages) -> Answer | None:
        """Return the stored answer, unless it is damaged or more tokens would now complete it."""
        if self.folder is None:
            return None
        try:
            entry = json.loads((self.folder / self._name(messages)).read_bytes())
            answer = Answer(entry["text"], entry["cut_at"])
            current = entry["format"] == FORMAT and isinstance(answer.text, str)
            limit = self.client.max_tokens or SERVERS_LIMIT
            complete = answer.cut_at is None or answer.cut_at == limit or answer.cut_at > limit > 0
        except (OSError, ValueError, KeyError, TypeError):
            return None
        return answer if current and complete else None

    def put(self, messages: Messages, answer: Answer) -> None:
        """Store an answer. Its file appears whole or not at all."""
        if self.folder is None:
            return
        file = self.folder / self._name(messages)
        scratch = file.with_name(f".{uuid.uuid4().hex}.tmp")
        with self._writing():
            file.parent.mkdir(parents=True, exist_ok=True)
            try:
                scratch.write_text(json.dumps({"format": FORMAT, **answer._asdict()}), "ascii")
                os.replace(scratch, file)
            finally:
                scratch.unlink(missing_ok=True)

    def check_writable(self) -> None:
        """Raise now, before an answer is paid for, if it could not be kept."""
        if self.folder is not None:
            with self._writing():
                self.folder.mkdir(parents=True, exist_ok=True)
                tempfile.TemporaryFile(dir=self.folder).close()

    def _name(self, messages: Messages) -> str:
        sampling = [] if self.client.temperature == 0 else [self.client.temperature]
        key = json.dumps([FORMAT, self.client.url, self.client.model, messages, *sampling])
        digest = hashlib.sha256(key.encode()).hexdigest()
        return f"{digest[:2]}/{digest[2:]}.json"

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise OSError(
                f"Cannot store the model's answers in {self.folder}: {error}. "
                "Pass a folder that you can write to as cache, or cache=False."
            ) from error
