"""What captioners and image generators write, as rows of the same table as any other source's."""

from __future__ import annotations

import base64
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from PIL.PngImagePlugin import PngImageFile

from ...samples._api import list_images
from .columns import DIALOGUE_NAMES, is_turn, items_of, names_an_image, parts_of
from .table import Record

# Stable Diffusion's web interfaces write the prompt, any negative prompt, and a line of settings.
_PARAMETERS = re.compile(
    r"(.*?)(?:^Negative prompt:.*?)?^Steps: \d+(,.*)", re.DOTALL | re.MULTILINE
)
_COMPBENCH_NAME = re.compile(r"([^_]+ [^_]+)_\d{6}")


def unwrapped(row: dict[str, Any] | str) -> dict[str, Any] | str:
    """Give columns to the image and the answer that a chat or a batch's output holds inside."""
    if isinstance(row, str):
        return row
    if "custom_id" in row and not isinstance(response := row.get("response", ""), str):
        body = response.get("body") if isinstance(response, Mapping) else None
        body = body if isinstance(body, Mapping) else {}
        if error := row.get("error") or body.get("error"):
            return f"is a request that failed ({error!s:.200}). Send it again."
        turns = [x.get("message", x) for x in body.get("choices") or body.get("output") or ()]
        key, said = row["custom_id"], list(filter(is_turn, turns))
        return {"image": key, "caption": said, "custom_id": key, "model": body.get("model")}
    turns = [x for key in DIALOGUE_NAMES for x in items_of(row.get(key)) if is_turn(x)]
    images = [image for turn in turns for part in parts_of(turn) if (image := _image_of(part))]
    return row | {"image": images} if images and not any(map(names_an_image, row)) else row


def _image_of(part: Mapping[str, Any]) -> Any:
    """Return the image in one part of a message, in OpenAI's, Qwen's or transformers' form."""
    if "image" not in str(part.get("type", "image")):
        return None
    image = next(filter(None, map(part.get, ("image", "image_url", "url", "path"))), None)
    image = image.get("url", image) if isinstance(image, Mapping) else image
    if isinstance(image, str) and re.fullmatch(r"data:image\S*;base64,[\w+/=]+", image, re.ASCII):
        return base64.b64decode(image.partition(",")[2] + "==")
    return unquote(image[7:]) if isinstance(image, str) and image[:7] == "file://" else image


def geneval_records(path: Path, records: Iterator[Record]) -> Iterator[Record]:
    """Repeat the prompt in one of GenEval's metadata files for each image in its ``samples``."""
    for place, row in records:
        if isinstance(row, str) or any(map(names_an_image, row)):
            yield place, row
            continue
        for image in list_images(path.with_name("samples")) or [None]:
            yield place, {"image": image, "prompt_id": path.parent.name} | row


def own_prompt(image: Path) -> dict[str, Any]:
    """Return the prompt in a PNG's ``parameters``, or else in a name such as T2I-CompBench's."""
    try:
        with PngImageFile(image) as png:
            found = prompt_in(png.info.get("parameters", ""))
    except (
        OSError,
        SyntaxError,
        ValueError,
    ):  # It is no PNG, or reading it will say what is wrong.
        found = {}
    match = _COMPBENCH_NAME.fullmatch(image.stem)
    return found or ({"caption": match[1]} if match else {})


def prompt_in(parameters: str) -> dict[str, Any]:
    """Return the prompt, seed and model if this text is a web interface's record of them."""
    if not (match := _PARAMETERS.fullmatch(parameters)):
        return {}
    settings = re.findall(r", (Seed|Model): ([^,\n]+)", match[2])
    return {"caption": match[1]} | {name.lower(): value for name, value in settings}
