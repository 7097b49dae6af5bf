"""What an index records beside its images: the format, the model, and how images are cut."""

from __future__ import annotations

import json
import os
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ..samples._api import identify_images
from ..scoring._api import Comparison
from ._catalogue import damaged

Settings = dict[str, Any]

VERSION = 3
VERSION_FILE = "index.json"

_PROBE_DISTANCE = 0.045  # A cosine of 0.999, which leaves room for another device or precision.


def describe_vectors(comparison: Comparison, compress: bool) -> Settings:
    """Return the settings that decide which vectors an image gets."""
    model = comparison.embeddings.model
    vectors: Settings = {"identity": model.identity or model.name, "boxes": []}
    if regions := comparison.regions:
        vectors |= {"boxes": regions.boxes.tolist(), "regions": regions.method}
        vectors |= {"center_crop": regions.center_crop, "compress": bool(compress)}
    probe = None if model.identity else _encode_probe(comparison)
    return {"version": VERSION, "model": model.name, "vectors": vectors, "probe": probe}


def check_same_vectors(folder: Path, stored: Settings, wanted: Settings) -> None:
    """Refuse to mix vectors of two models, or of two ways to cut an image."""
    old, new = stored["vectors"], wanted["vectors"]
    key = next((key for key in old | new if old.get(key) != new.get(key)), None)
    if key == "identity":
        was, now = (f"{s['model']} at {s['vectors'][key]}" for s in (stored, wanted))
    elif key == "boxes":
        was, now = f"{len(old[key])} boxes", f"{len(new[key])} other boxes"
    elif key is not None:
        was, now = (f"{key}={vectors.get(key)!r}" for vectors in (old, new))
    elif stored["probe"] and not are_near(stored["probe"], wanted["probe"], _PROBE_DISTANCE):
        was, now = stored["model"], "a model of that name that gives a test picture another vector"
    else:
        return
    raise ValueError(
        f"The index in {folder} was made with {was}, and this one has {now}. Use the same model "
        "and crop settings, or another folder, or replace it with save(path, overwrite=True)."
    )


def are_near(first: Any, second: Any, distance: float) -> bool:
    """Tell whether two arrays have one shape, and no two of their rows are further apart."""
    if np.shape(first) != np.shape(second):
        return False
    return bool((np.linalg.norm(np.subtract(first, second), axis=-1) <= distance).all())


def _encode_probe(comparison: Comparison) -> list[list[float]]:
    """Return the vectors of a fixed picture, by which a model without an identity is known."""
    y, x = np.mgrid[:160, :224]  # This picture belongs to the format.
    pixels = np.dstack([255 - x // 2, (x // 28 + y // 40) % 3 * 50, x * y % 97 + y // 2 + 40])
    pictures: Any = list(identify_images([Image.fromarray(pixels.astype(np.uint8))]))
    if (regions := comparison.regions) and regions.is_grid:
        [(_, view)] = regions.each(pictures)
        vectors = np.array([view.whole, view.vectors[0]])
    else:
        vectors = comparison.embeddings.images(pictures)
    return vectors.astype(float).round(5).tolist()


def dumps(settings: Settings) -> str:
    """Return the settings as JSON, with their checksum."""
    return json.dumps(settings | {"crc32": _checksum(settings)})


def loads(text: str | bytes, path: Path) -> Settings:
    """Return the checked settings that this file holds."""
    try:
        settings = json.loads(text)
        version = settings["version"]
    except (ValueError, KeyError, TypeError) as error:
        raise damaged(path, error) from None
    if version not in range(1, VERSION + 1):
        raise ValueError(
            f"{path} has format version {version}, and this release reads up to {VERSION}. "
            "Upgrade structscore."
        )
    if settings.pop("crc32", None) != _checksum(settings):
        raise damaged(path, "it fails its checksum")
    return settings


def _checksum(settings: Settings) -> int:
    return zlib.crc32(json.dumps(settings, sort_keys=True).encode())


def replace_file(path: Path, *parts: Any) -> None:
    """Write a file so that it is there whole or not at all."""
    new = path.with_name(f".structscore-{path.name}")
    with new.open("wb") as file:
        file.writelines(parts)
        file.flush()
        os.fsync(file.fileno())
    new.replace(path)
