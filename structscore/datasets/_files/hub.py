"""Hugging Face's folders and their splits, as the ``datasets`` library reads them."""

from __future__ import annotations

import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ..._wording import worded

# No folder has splits unless a path has one of these, or its card lists them.
SPLIT_WORD = re.compile(r"train|val|dev|test|-of-")


def read_saved(folder: Path) -> Any:
    """Return what ``save_to_disk`` wrote to this folder, if it did."""
    is_saved = (folder / "dataset_dict.json").exists() or (
        (folder / "state.json").exists() and any(folder.glob("*.arrow"))
    )
    return _library(folder).load_from_disk(str(folder)) if is_saved else None


def splits_of(folder: Path, paths: Collection[Path]) -> dict[Path, str]:
    """Return the split of each file or folder of images under ``folder`` that belongs to one."""
    names = {
        (path / "0.png" if path.is_dir() else path).relative_to(folder): path for path in paths
    }
    patterns = _patterns_in_card(folder)
    if not patterns and not any(SPLIT_WORD.search(str(name)) for name in names):
        return {}
    files, splits = _library(folder).data_files, {}
    # The library lists every image dozens of times, so it is shown an empty copy of the layout.
    with TemporaryDirectory() as copy:
        for name in names:
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            (copy / name).touch()
        patterns = files.sanitize_patterns(patterns or files.get_data_patterns(copy))
        for split, pattern in ((s, p) for s in patterns for p in patterns[s] if p != "**"):
            with suppress(FileNotFoundError):
                for file in files.resolve_pattern(pattern, copy):
                    splits[names[Path(file).relative_to(copy)]] = str(split)
    return splits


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
