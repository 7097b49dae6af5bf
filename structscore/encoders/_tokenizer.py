"""Turning texts into token ids."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from .._locks import Lock
from ._checkpoint import Checkpoint, read_json

Tokenize = Callable[[Sequence[str], int], list[list[int]]]


class Tokenizer:
    """A checkpoint's tokenizer, for any number of threads."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        path = checkpoint.optional_file("tokenizer_config.json")
        settings = read_json(path) if path else {}
        self._tokenize, self._padding = _load_gemma(checkpoint, settings) or _load_any(checkpoint)
        self.pads_left = settings.get("padding_side") == "left"
        # A fast tokenizer fails when two threads set its length at once.
        self._lock = Lock()

    def __call__(self, texts: Sequence[str], length: int) -> list[list[int]]:
        """Return at most ``length`` ids for each text, keeping the end token."""
        with self._lock:
            return self._tokenize(texts, length) if texts else []

    def pad(self, rows: list[list[int]], length: int, left: bool = False) -> list[list[int]]:
        """Fill each row up to ``length``."""
        fills = [[self._padding] * (length - len(row)) for row in rows]
        return [fill + row if left else row + fill for row, fill in zip(rows, fills, strict=True)]


def _load_gemma(checkpoint: Checkpoint, settings: dict[str, Any]) -> tuple[Tokenize, int] | None:
    """Read SigLIP 2's tokenizer directly, which takes seconds less than through transformers."""
    if settings.get("tokenizer_class") not in ("GemmaTokenizer", "GemmaTokenizerFast"):
        return None
    if (path := checkpoint.optional_file("tokenizer.json")) is None:
        return None
    import tokenizers

    try:
        tokenizer = tokenizers.Tokenizer.from_file(str(path))
    except Exception as error:  # The library raises no narrower type.
        raise OSError(f"{path} cannot be read ({error}). Get the model again.") from error
    tokenizer.no_padding()
    # transformers lets the settings overrule the file, so leave any other case to it.
    if settings.get("add_bos_token") or tokenizer.encode("").tokens != ["<eos>"]:
        return None

    def tokenize(texts: Sequence[str], length: int) -> list[list[int]]:
        tokenizer.enable_truncation(length)
        return [tokenizer.encode(text).ids for text in texts]

    return tokenize, tokenizer.token_to_id("<pad>")


def _load_any(checkpoint: Checkpoint) -> tuple[Tokenize, int]:
    from transformers import AutoTokenizer

    def load(source: str, **options: Any) -> Any:
        tokenizer = AutoTokenizer.from_pretrained(source, **options)
        # Without its files, transformers 5 makes a tokenizer that knows no words.
        if len(tokenizer) <= len(set(tokenizer.all_special_tokens)):
            raise OSError("its tokenizer files are missing.")
        return tokenizer

    tokenizer = checkpoint.load(load)

    def tokenize(texts: Sequence[str], length: int) -> list[list[int]]:
        return tokenizer(list(texts), truncation=True, max_length=length)["input_ids"]

    return tokenize, tokenizer.pad_token_id
