"""Output files: checking, before any work, that none would take the place of an input."""

from __future__ import annotations

import os
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..samples._api import items_in

_INPUTS = ("data", "fit", "images", "tag_file", "image", "like")
_OUTPUTS = ("report", "html", "plot", "sheet", "output", "rows")


def check_outputs(args: Namespace, other_inputs: Iterable[Any] = ()) -> None:
    """Raise unless each output option can have the file that it names, and expand that name."""
    options = vars(args)
    named = [options[name] for name in _INPUTS if options.get(name) is not None]
    inputs = [*other_inputs, *(path for value in named for path in items_in(value))]
    taken: set[str] = set()
    for name in (name for name in _OUTPUTS if options.get(name) is not None):
        path = Path(options[name]).expanduser()
        if name in ("plot", "sheet") and not path.suffix and not path.is_dir():
            path = Path(f"{str(path).rstrip('.')}.png")  # as Matplotlib names it
        options[name] = str(path)
        if problem := _problem(name, path, inputs, taken, args):
            raise ValueError(f"--{name} {path} {problem}")
        taken.add(os.path.realpath(path))


def _problem(
    name: str, path: Path, inputs: list[Any], taken: set[str], args: Namespace
) -> str | None:
    """Say why the option of this name cannot write to ``path``."""
    if path.is_file() and _is_among([path], inputs):
        return "is one of the inputs, and would be overwritten. Name another file."
    real = Path(os.path.realpath(path))
    is_writable = os.access(path if path.exists() else real.parent, os.W_OK)
    if path.is_dir() or not real.parent.is_dir() or not is_writable:
        return "cannot be written. Name a file in a folder that exists, and that you may write to."
    if str(real) in taken:
        return "is already the file of another option. Give each its own."
    if name == "output" and path.exists() and not path.is_file():
        return "is not an ordinary file. Name one, or leave the option out to print the results."
    if name in ("output", "rows") and _is_among(real.parents, items_in(args.data)):
        return "lies in the folder that is read, and would be taken for data. Put it outside."
    # A table may name images anywhere, so what counts is what the file holds.
    if name in ("report", "html") and path.is_file() and not _is_page(real):
        return "is not an HTML page, and would be overwritten. Name another file, or delete it."
    if name == "rows" and path.is_file() and path.stat().st_size:
        return "exists, and would be overwritten. Name another file, or delete it."
    return None


def _is_among(paths: Iterable[Path], others: Iterable[Any]) -> bool:
    """Tell whether any of the paths is one of the others, by whatever link or spelling."""
    stats = [os.stat(other) for other in map(os.path.expanduser, others) if os.path.exists(other)]
    return any(os.path.samestat(own, stat) for own in map(os.stat, paths) for stat in stats)


def _is_page(path: Path) -> bool:
    if path.suffix.lower() in (".html", ".htm") and path.stat().st_nlink == 1:
        return True
    with path.open("rb") as file:
        return file.read(14).lower() in (b"", b"<!doctype html")
