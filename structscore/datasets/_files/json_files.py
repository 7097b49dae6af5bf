"""JSON Lines, and the JSON layouts of COCO, Karpathy's splits, LLaVA and SugarCrepe."""

from __future__ import annotations

import json
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from .columns import looks_like_image
from .table import Record, Table
from .text_files import TextFile

_NO_OBJECT = 'is no JSON object. Write it as {"image": ..., "caption": ...}.'


def read_json(file: TextFile) -> Table:
    """Read one object on each line, as it is needed, or one whole JSON document."""
    path = file.path
    lines = ((n, line) for n, line in enumerate(file, 1) if line.strip())
    head, suffix = list(islice(lines, 2)), path.suffix.lower()
    is_one_line = len(head) == 1 and suffix == ".json"
    if suffix in (".jsonl", ".ndjson") or (
        not is_one_line and isinstance(_parse(head[0][1]), dict)
    ):
        return Table(path, ((n, _parse(x)) for n, x in chain(head, lines)), "Line", path.parent)
    text = "".join(file)
    try:
        document = _decode(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not valid JSON: {error}. Correct it.") from None
    try:
        return Table(path, list(_records(path, document)), "Entry", path.parent)
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError(
            f"{path} is not laid out as COCO's captions, Karpathy's splits or a list of objects "
            f"({type(error).__name__}: {error}). Pass the file that holds the captions."
        ) from None


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        for key, value in pairs:
            if found[key] != value:
                raise ValueError(f"the key {key!r} has two values")
    return found


_decode = json.JSONDecoder(object_pairs_hook=_object).decode


def _parse(line: str) -> dict[str, Any] | str:
    try:
        return _row(_decode(line))
    except (ValueError, RecursionError) as error:
        return f"is not valid JSON ({error}). Correct it."


def _row(value: Any) -> dict[str, Any] | str:
    return value if isinstance(value, dict) else _NO_OBJECT


def _records(path: Path, document: Any) -> Iterator[Record]:
    if isinstance(document, list):
        yield from enumerate(map(_row, document))
    elif "annotations" in document:
        names: dict[Any, str] = {}
        for image in document["images"]:
            if names.setdefault(key := image["id"], name := image["file_name"]) != name:
                raise ValueError(
                    f"{path} gives the image id {key!r} to both {names[key]!r} and {name!r}. "
                    "Give each image its own."
                )
        for i, note in enumerate(map(_row, document["annotations"])):
            if not isinstance(note, str):
                note = {"image": names.get(note.get("image_id")), "caption": note.get("caption")}
            yield i, note
    elif isinstance(document.get("images"), list):
        for i, image in enumerate(document["images"]):
            name = "/".join(filter(None, [image.get("filepath"), image["filename"]]))
            for sentence in image["sentences"]:
                yield (
                    i,
                    {"image": name, "caption": sentence.get("raw"), "split": image.get("split")},
                )
    elif any(map(looks_like_image, document)):
        for name, value in document.items():
            if isinstance(value, dict) and any(map(looks_like_image, value.values())):
                yield name, value
            elif looks_like_image(name):
                cells = value if isinstance(value, dict) else {"caption": value}
                yield name, {"image": name} | cells
            else:
                yield name, "is not the name of an image, as other keys are. Correct or drop it."
    elif all(isinstance(record, dict) for record in document.values()):
        yield from document.items()
    else:
        yield 0, document
