"""Turning texts into token ids."""

from __future__ import annotations

import re
import sys
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

from .._locks import Lock
from ._checkpoint import Checkpoint, read_json

Tokenize = Callable[[Sequence[str], int], list[list[int]]]

# Of SigLIP 2's tokenizer.json and tokenizer.model. The second loads 2 seconds sooner, and
# gives the same ids for printable ASCII with single spaces, and without "<" or "[".
_TWIN_CHECKSUMS = (0x2BD1B96D, 0xDA2664BB)
_PLAIN_TEXT = re.compile(r"([!-;=-Z\\-~]+( |\Z))*")

# A fast tokenizer fails when two threads set its length at once.
_lock = Lock()


class Tokenizer:
    """A checkpoint's tokenizer, for any number of threads."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        is_siglip = checkpoint.config.get("model_type") in ("siglip", "siglip2")
        path = checkpoint.optional_file("tokenizer_config.json", download=is_siglip)
        settings = read_json(path) if path else {}
        if direct := _load_gemma(checkpoint, settings):
            self._tokenize, self._padding = direct
            self.pads_left = settings.get("padding_side") == "left"
            self.longest = settings.get("model_max_length") or sys.maxsize
        else:
            tokenizer = checkpoint.tokenizer()
            self._tokenize, self._padding = partial(_tokenize, tokenizer), tokenizer.pad_token_id
            self.pads_left = tokenizer.padding_side == "left"
            self.longest = tokenizer.model_max_length

    def __call__(self, texts: Sequence[str], length: int) -> list[list[int]]:
        """Return at most ``length`` ids for each text, keeping the end token."""
        with _lock:
            return self._tokenize(texts, length) if texts else []

    def pad(self, rows: list[list[int]], length: int, left: bool = False) -> list[list[int]]:
        """Fill each row up to ``length``."""
        fills = [[self._padding] * (length - len(row)) for row in rows]
        return [fill + row if left else row + fill for row, fill in zip(rows, fills, strict=True)]


def _load_gemma(checkpoint: Checkpoint, settings: dict[str, Any]) -> tuple[Tokenize, int] | None:
    """Read SigLIP 2's tokenizer directly, which takes seconds less than through transformers."""
    if settings.get("tokenizer_class") not in ("GemmaTokenizer", "GemmaTokenizerFast"):
        return None
    # transformers lets the settings overrule the file, so leave any other case to it.
    if settings.get("add_bos_token"):
        return None
    # A model that is cached needs no network, so the twin comes only with the first download.
    is_new = checkpoint.optional_file("tokenizer.json", download=False) is None
    if (path := checkpoint.optional_file("tokenizer.json")) is None:
        return None
    full = cache(partial(_read_json_tokenizer, path))

    def tokenize(texts: Sequence[str], length: int) -> list[list[int]]:
        full().enable_truncation(length)
        return [full().encode(text).ids for text in texts]

    twin = None
    with suppress(OSError):
        twin = checkpoint.optional_file("tokenizer.model", download=is_new)
    if twin and tuple(zlib.crc32(file.read_bytes()) for file in (path, twin)) == _TWIN_CHECKSUMS:
        return _through_twin(twin, tokenize)
    return (
        (tokenize, full().token_to_id("<pad>")) if full().encode("").tokens == ["<eos>"] else None
    )


def _read_json_tokenizer(path: Path) -> Any:
    import tokenizers

    try:
        tokenizer = tokenizers.Tokenizer.from_file(str(path))
    except Exception as error:  # The library raises no narrower type.
        raise OSError(f"{path} cannot be read ({error}). Get the model again.") from error
    tokenizer.no_padding()
    return tokenizer


def _through_twin(path: Path, other: Tokenize) -> tuple[Tokenize, int]:
    from sentencepiece import SentencePieceProcessor

    pieces = SentencePieceProcessor(model_proto=path.read_bytes())

    def tokenize(texts: Sequence[str], length: int) -> list[list[int]]:
        return [
            [*pieces.encode(text)[: length - 1], pieces.eos_id()]
            if _PLAIN_TEXT.fullmatch(text)
            else other([text], length)[0]
            for text in texts
        ]

    return tokenize, pieces.pad_id()


def _tokenize(tokenizer: Any, texts: Sequence[str], length: int) -> list[list[int]]:
    return tokenizer(list(texts), truncation=True, max_length=length)["input_ids"]
