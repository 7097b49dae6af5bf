"""Refusing an output file that cannot be written, or that would take the place of an input."""

from __future__ import annotations

import os
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..search import ImageIndex
from ..search._api import files_of

_INPUTS = ("data", "fit", "images", "tag_file", "image", "like")
_PAGES = ("report", "html")
_PICTURES = ("plot", "sheet")


def check_outputs(args: Namespace) -> None:
    """Raise, before any work, unless each output option can have the file that it names."""
    given = {name: value for name, value in vars(args).items() if value is not None}
    inputs = [
        Path(path).expanduser()
        for name in _INPUTS
        for path in (given[name] if isinstance(given.get(name), list) else [given.get(name)])
        if path is not None
    ]
    taken: set[str] = set()
    for name in (*_PAGES, *_PICTURES, "output", "rows"):
        if name not in given:
            continue
        path = Path(given[name]).expanduser()
        setattr(args, name, str(path))
        if name in _PICTURES and not path.suffix and not path.is_dir():
            path = Path(f"{str(path).rstrip('.')}.png")  # as Matplotlib names it
        if problem := _problem(name, path, inputs, taken, args):
            raise ValueError(f"--{name} {path} {problem}")
        taken.add(os.path.realpath(path))


def _problem(name: str, path: Path, inputs: list[Path], taken: set[str], args: Namespace) -> str:
    real = Path(os.path.realpath(path))
    is_writable = os.access(path if path.exists() else real.parent, os.W_OK)
    if path.is_dir() or not real.parent.is_dir() or not is_writable:
        return "cannot be written. Name a file in a folder that exists, and that you may write to."
    if str(real) in taken:
        return "is already the file of another option. Give each its own."
    if name == "output" and path.exists() and not path.is_file():
        return "is not an ordinary file. Name one, or leave the option out to print the results."
    data = args.data if name == "rows" else [getattr(args, "data", "")]
    if name in ("output", "rows") and _is_among(real.parents, map(os.path.expanduser, data)):
        return "lies in the folder that is read, and would be taken for data. Put it outside."
    if not path.is_file():
        return ""
    if _is_among([path], inputs) or (
        name == "sheet" and _is_among([path], files_of(ImageIndex.load(args.index)))
    ):
        return "is one of the inputs, and would be overwritten. Name another file."
    # A table may name images anywhere, so what counts is what the file holds.
    if name in _PAGES and not _is_page(real):
        return "is not an HTML page, and would be overwritten. Name another file, or delete it."
    if name == "rows" and path.stat().st_size:
        return "exists, and would be overwritten. Name another file, or delete it."
    return ""


def _is_among(paths: Iterable[Path], others: Iterable[Any]) -> bool:
    """Tell whether any of the paths is one of the others, by whatever link or spelling."""
    stats = [os.stat(other) for other in map(str, others) if os.path.exists(other)]
    return any(os.path.samestat(own, stat) for own in map(os.stat, paths) for stat in stats)


def _is_page(path: Path) -> bool:
    if path.suffix.lower() in (".html", ".htm") and path.stat().st_nlink == 1:
        return True
    with path.open("rb") as file:
        return file.read(14).lower() in (b"", b"<!doctype html")
