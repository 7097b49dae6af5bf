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
from weakref import WeakKeyDictionary

from .._locks import Lock
from ._checkpoint import Checkpoint, digest, read_json

Tokenize = Callable[[str, int], list[int]]

# Of SigLIP 2's tokenizer.json and of its SentencePiece model. The second loads 2 seconds sooner,
# and gives the same ids for printable ASCII with single spaces, and without "<" or "[".
_KNOWN_CHECKSUMS = [0x2BD1B96D, 0xDA2664BB]
_PLAIN_TEXT = re.compile(r"([!-;=-Z\\-~]+( |\Z))*")
_PROBE = "A photo of 2 Cats,  größe 一."

_vocabularies: WeakKeyDictionary[Any, str] = WeakKeyDictionary()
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
            return [self._tokenize(text, length) for text in texts]

    def pad(self, rows: list[list[int]], length: int, left: bool = False) -> list[list[int]]:
        """Fill each row up to ``length``."""
        fills = [[self._padding] * (length - len(row)) for row in rows]
        return [fill + row if left else row + fill for row, fill in zip(rows, fills, strict=True)]


def describe_tokenizer(tokenizer: Any) -> str:
    """Return a digest of a transformers tokenizer's words and of how it applies them."""
    with _lock:
        if tokenizer not in _vocabularies:
            words = tokenizer.convert_ids_to_tokens(list(range(tokenizer.vocab_size)))
            _vocabularies[tokenizer] = digest(words)
        added = sorted(
            w for w in tokenizer.get_added_vocab().items() if w[1] >= tokenizer.vocab_size
        )
        limits = (
            tokenizer.padding_side,
            tokenizer.truncation_side,
            min(tokenizer.model_max_length, 10**6),
        )
        ids = tokenizer.pad_token_id, tokenizer(_PROBE, verbose=False)["input_ids"]
        return digest(_vocabularies[tokenizer], added, limits, ids)


def _load_gemma(checkpoint: Checkpoint, settings: dict[str, Any]) -> tuple[Tokenize, int] | None:
    """Read SigLIP 2's tokenizer directly, which takes seconds less than through transformers."""
    is_gemma = settings.get("tokenizer_class") in ("GemmaTokenizer", "GemmaTokenizerFast")
    # transformers lets the settings overrule the file, so leave any other case to it.
    if not is_gemma or settings.get("add_bos_token"):
        return None
    # A model that is cached needs no network, so the second file comes only with the first.
    is_new = checkpoint.optional_file("tokenizer.json", download=False) is None
    if (path := checkpoint.optional_file("tokenizer.json")) is None:
        return None
    full = cache(partial(_read_json_tokenizer, path))
    pieces = _load_sentencepiece(checkpoint, path, download=is_new)

    def tokenize(text: str, length: int) -> list[int]:
        if pieces and _PLAIN_TEXT.fullmatch(text):
            return [*pieces.encode(text)[: length - 1], pieces.eos_id()]
        full().enable_truncation(length)
        return full().encode(text).ids

    if pieces:
        return tokenize, pieces.pad_id()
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


def _load_sentencepiece(checkpoint: Checkpoint, json_path: Path, download: bool) -> Any:
    """Return the SentencePiece model if it is known to agree with the JSON file, or else None."""
    with suppress(OSError):
        path = checkpoint.optional_file("tokenizer.model", download)
        if path and [zlib.crc32(p.read_bytes()) for p in (json_path, path)] == _KNOWN_CHECKSUMS:
            from sentencepiece import SentencePieceProcessor

            return SentencePieceProcessor(model_proto=path.read_bytes())
    return None


def _tokenize(tokenizer: Any, text: str, length: int) -> list[int]:
    return tokenizer(text, truncation=True, max_length=length)["input_ids"]
