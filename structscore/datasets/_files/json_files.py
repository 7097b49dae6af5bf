"""JSON Lines, and the JSON layouts of COCO, Karpathy's splits and mappings from images."""

from __future__ import annotations

import json
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from .cells import is_message, looks_like_image
from .columns import names_a_caption, names_an_image
from .table import HEAD_ROWS, Record


def json_records(path: Path, lines: Iterator[str]) -> tuple[Iterator[Record], str]:
    """Return the rows, one on each line or in one document, and what their places count."""
    head = list(islice(lines, HEAD_ROWS))
    lines, filled = chain(head, lines), list(filter(str.strip, head)) or [""]
    is_named = path.suffix.lower() in (".jsonl", ".ndjson") and filled[0].strip() not in ("[", "{")
    if is_named or (filled[1:] and isinstance(_parse(filled[0]), dict)):
        return ((n, _parse(x)) for n, x in enumerate(lines, 1) if x.strip()), "Line"
    text = "".join(lines)
    try:
        return iter(list(_records(_decode(text)))), "Entry"
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} cannot be read as JSON: {error}. Correct it.") from None
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError(
            f"{path} is not laid out as COCO's captions, Karpathy's splits or a list of objects "
            f"({type(error).__name__}: {error}). Pass the file that holds the captions."
        ) from None


def _object(pairs: list[tuple[Any, Any]], kind: str = "key") -> dict[Any, Any]:
    found = dict(pairs)
    for key, value in pairs if len(found) < len(pairs) else ():
        if found[key] != value:
            raise ValueError(
                f"the {kind} {key!r} has two values, {value!r:.60} and {found[key]!r:.60}"
            )
    return found


_decode = json.JSONDecoder(object_pairs_hook=_object).decode


def _parse(line: str) -> dict[str, Any] | str:
    try:
        return _row(_decode(line))
    except (ValueError, RecursionError) as error:
        return f"is not valid JSON ({error}). Correct it."


def _row(value: Any) -> dict[str, Any] | str:
    if _is_conversation(value):
        return {"messages": value}
    advice = 'is no JSON object. Write it as {"image": ..., "caption": ...}.'
    return value if isinstance(value, dict) else advice


def _is_conversation(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(map(is_message, value))


def _is_row(value: Any) -> bool:
    """Tell whether an object names its own image, so that its keys are columns."""
    return isinstance(value, dict) and any(
        names_an_image(key) or looks_like_image(cell) or _is_conversation(cell)
        for key, cell in value.items()
    )


def _records(document: Any) -> Iterator[Record]:
    if isinstance(document, list):
        yield from enumerate(map(_row, [document] if _is_conversation(document) else document))
    elif isinstance(document.get("annotations"), list):
        names = _object([(i["id"], i["file_name"]) for i in document["images"]], "image id")
        for i, note in enumerate(map(_row, document["annotations"])):
            if isinstance(note, dict):
                note["image"] = names.get(note.get("image_id"))
            yield i, note
    elif isinstance(document.get("images"), list) and "messages" not in document:
        for i, image in enumerate(document["images"]):
            name = "/".join(filter(None, [image.get("filepath"), image["filename"]]))
            texts = [sentence.get("raw") for sentence in image["sentences"]]
            yield i, {"image": name, "caption": texts, "split": image.get("split")}
    elif _is_row(document) and any(map(names_a_caption, document)):
        yield 0, document
    else:
        for name, value in document.items():
            cells = value if isinstance(value, dict) else {"caption": value}
            yield name, value if _is_row(value) else {"image": name} | cells
