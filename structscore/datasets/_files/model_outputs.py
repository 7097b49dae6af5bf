"""What captioners and image generators write, as rows of the same table as any other source's."""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from PIL.PngImagePlugin import PngImageFile

from ...samples._api import items_in, list_images
from .cells import is_message, parts_of
from .columns import DIALOGUE_NAMES, names_an_image
from .table import Record

# Stable Diffusion's web interfaces write the prompt, any negative prompt, and a line of settings.
_PARAMETERS = re.compile(r"(?sm)\A(.*?)(?:^Negative prompt:.*?)?(^Steps: \d+, [\w ]+: .*|\Z)")
# The inputs of ComfyUI's nodes that hold the prompt, or lead to it.
_GRAPH_TEXTS = ("text", "text_g", "t5xxl", "prompt")
_GRAPH_LINKS = ("conditioning", "cond1")
_COMPBENCH_NAME = re.compile(r"([^_]+ [^_]+)_\d{6}")

NO_PROMPT = "has no .txt file beside it. Add one, or move the image."


def flatten_row(row: dict[str, Any] | str) -> dict[str, Any] | str:
    """Give columns to the image and the answer that a chat or a batch's output holds inside."""
    if isinstance(row, str):
        return row
    if "custom_id" in row and not isinstance(response := row.get("response", ""), str):
        body = response.get("body") if isinstance(response, Mapping) else None
        body = body if isinstance(body, Mapping) else {}
        if error := row.get("error") or body.get("error"):
            return f"is a request that failed ({error!s:.200}). Send it again."
        items = items_in(body.get("choices", body.get("output")))
        turns = [item.get("message", item) for item in items if isinstance(item, Mapping)]
        key, messages = row["custom_id"], list(filter(is_message, turns))
        return {"image": key, "caption": messages, "custom_id": key, "model": body.get("model")}
    turns = [x for key in DIALOGUE_NAMES for x in items_in(row.get(key)) if is_message(x)]
    images = [image for turn in turns for part in parts_of(turn) if (image := _image_of(part))]
    return row | {"image": images} if images and not any(map(names_an_image, row)) else row


def _image_of(part: Mapping[str, Any]) -> Any:
    """Return the image in one part of a message, in OpenAI's, Qwen's or transformers' form."""
    if "image" not in str(part.get("type", "image")):
        return None
    image = next(filter(None, map(part.get, ("image", "image_url", "url", "path"))), None)
    image = image.get("url", image) if isinstance(image, Mapping) else image
    if isinstance(image, str) and re.match(r"data:image\S*;base64,", image):
        with suppress(ValueError):
            return base64.b64decode(image.partition(",")[2] + "==")
        return None
    return unquote(image[7:]) if isinstance(image, str) and image[:7] == "file://" else image


def geneval_records(path: Path, records: Iterator[Record]) -> Iterator[Record]:
    """Repeat the prompt in one of GenEval's metadata files for each image in its ``samples``."""
    for place, row in records:
        if isinstance(row, str) or any(map(names_an_image, row)):
            yield place, row
            continue
        images: list[Any] = list_images(path.with_name("samples"))
        for image in images or [None]:
            yield place, {"image": image, "prompt_id": path.parent.name} | row


def own_prompt(image: Path) -> dict[str, Any] | str:
    """Return the prompt in a PNG's text chunks or in its name, or else what is wrong."""
    with suppress(OSError, SyntaxError, ValueError), PngImageFile(image) as png:
        # Some interfaces write JSON there, each with keys of its own.
        if (text := png.info.get("parameters")) and not re.match(r'\{\s*"', text):
            return prompt_in(text)
        if graph := png.info.get("prompt"):
            return _graph_prompt(graph)
    match = _COMPBENCH_NAME.fullmatch(image.stem)
    return {"caption": match[1]} if match else NO_PROMPT


def _graph_prompt(text: str) -> dict[str, Any] | str:
    """Return the one text that feeds the positive side of the samplers in a ComfyUI graph."""
    found, seen = set(), set()
    try:
        nodes = {key: node.get("inputs", {}) for key, node in json.loads(text).items()}
        # A guider for one prompt, as Flux has, takes the model and no negative side.
        queue = [
            x for x in nodes.values() if "positive" in x or {"model", "conditioning"} <= set(x)
        ]
        for inputs in queue:
            links = [key for key in inputs if key.startswith(_GRAPH_LINKS) or key in _GRAPH_TEXTS]
            for name in ["positive"] if "positive" in inputs else links:
                if isinstance(value := inputs[name], str):
                    found.add(value.strip())
                elif isinstance(value, list) and name in _GRAPH_TEXTS:
                    # A node with more inputs computes its text, and the graph does not hold that.
                    [own] = nodes[str(value[0])].values()
                    found.add(own.strip())
                elif isinstance(value, list) and (key := str(value[0])) not in seen:
                    seen.add(key)
                    queue.append(nodes[key])
        [prompt] = found - {""}
    except (ValueError, LookupError, AttributeError, TypeError, RecursionError):
        return "has a ComfyUI graph without one fixed prompt. Put its caption in a .txt file."
    return {"caption": prompt}


def prompt_in(text: str) -> dict[str, Any]:
    """Return a text as the caption, or the prompt, seed and model of a web interface's record."""
    prompt, settings = _PARAMETERS.findall(text)[0]
    found = re.findall(r", (Seed|Model): ([^,\n]+)", settings)
    return {"caption": prompt} | {name.lower(): value for name, value in found}
