"""Hugging Face's folders and their splits, as the ``datasets`` library reads them."""

from __future__ import annotations

import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ..._wording import worded

# A folder has splits only if a path has one of these words, or if its dataset card lists them.
SPLIT_WORD = re.compile(
    r"[^/]+(?=-\d{5}-of-)|(?<![a-z])(?:train|val|dev|test|eval)(?:ing|id|idation|uation)?(?![a-z])"
)


def read_saved(folder: Path) -> Any:
    """Return what ``save_to_disk`` wrote to this folder, if it did."""
    is_saved = (folder / "dataset_dict.json").exists() or (
        (folder / "state.json").exists() and any(folder.glob("*.arrow"))
    )
    return _library(folder).load_from_disk(str(folder)) if is_saved else None


def splits_of(folder: Path, paths: Collection[Path], split: str | None) -> dict[Path, str]:
    """Map each file or folder of images to its split, or return {} if there is no choice."""
    patterns = _patterns_in_card(folder)
    names = {x: (x / "0.png" if x.is_dir() else x).relative_to(folder).as_posix() for x in paths}
    names = names if patterns else {path: name.lower() for path, name in names.items()}
    words = {tuple(SPLIT_WORD.findall(name)) for name in names.values()} - {()}
    if len(patterns or words) < (1 if split else 2):
        return {}
    files, found = _library(folder).data_files, dict[Path, str]()
    # The library lists every image dozens of times, so it is shown an empty copy of the layout.
    with TemporaryDirectory() as copy:
        for name in names.values():
            Path(copy, name).parent.mkdir(parents=True, exist_ok=True)
            Path(copy, name).touch()
        patterns = files.sanitize_patterns(patterns or files.get_data_patterns(copy))
        for key, pattern in ((k, p) for k in patterns for p in patterns[k] if p != "**"):
            with suppress(FileNotFoundError):
                found |= dict.fromkeys(map(Path, files.resolve_pattern(pattern, copy)), str(key))
    splits = {path: found.get(Path(copy, name)) for path, name in names.items()}
    return {path: key for path, key in splits.items() if key}


def choose_split(source: Any, names: Collection[str], split: str | None) -> str:
    """Return the one of these splits that is meant, such as "validation" for "val"."""
    if split is None and len(names) > 1:
        raise ValueError(
            f"{source} holds the splits {sorted(names)}. Choose one with {worded('split=')}."
        )
    asked = str(split).lower()
    synonyms = [x for x in _library(source).data_files.SPLIT_KEYWORDS.values() if asked in x]
    for word in (asked, *(word for words in synonyms for word in words)):
        for name in names:
            if split is None or name.lower() == word:
                return name
    raise ValueError(f"{worded('split')} must be one of {sorted(names)}; got {split!r}.")


def _patterns_in_card(folder: Path) -> Any:
    """Return the files of each split, if the folder's card lists them."""
    card = folder / "README.md"
    if not card.is_file() or not re.search(rb"(?m)^configs:", card.read_bytes()):
        return None
    from huggingface_hub import DatasetCard

    configs = DatasetCard.load(card).data.get("configs") or []
    return configs[0].get("data_files") if len(configs) == 1 else None


def _library(source: Any) -> Any:
    try:
        import datasets.data_files
    except ImportError:
        raise ImportError(
            f"{source} is laid out as a Hugging Face dataset. Run `pip install "
            "'structscore[hub]'`, or pass the files that you want."
        ) from None
    return datasets
