"""``index.json``: the format's version, the model, and the scorer as plain values."""

from __future__ import annotations

import io
import json
import os
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.pipeline import make_pipeline

from ..encoders import Encoder
from ..samples._api import steps_of
from ..scoring import CropSegmentScorer, GlobalScorer
from ..scoring._api import BaseScorer, Calibration, Comparison, preferring
from ..text import Segmenter

VERSION = 2
SETTINGS, BANK = "index.json", "calibration.npz"

_CLASSES = {kind.__name__: kind for kind in (CropSegmentScorer, GlobalScorer, Segmenter, Encoder)}
# These say how one machine runs the model, and so are not carried to the next.
_LOCAL = ("device", "batch_size", "cache", "runtime", "n_jobs")
_NAMES = ("encoder", "name_or_folder", "parser")  # Each may be a folder.


def damaged(path: Path, cause: object) -> OSError:
    """Return the error for a file of an index that cannot be trusted."""
    return OSError(
        f"{path} is damaged: {cause}. Restore it from a copy, or index into a new folder."
    )


def describe(
    estimator: Any, comparison: Comparison, compress: bool, version: int
) -> dict[str, Any]:
    """Return the settings of an index that this scorer makes."""
    model = comparison.embeddings.model
    vectors: dict[str, Any] = {"revision": model.revision or model.name, "boxes": []}
    if regions := comparison.regions:
        vectors |= {"boxes": regions.boxes.tolist(), "regions": regions.method}
        vectors |= {"center_crop": regions.center_crop, "compress": bool(compress)}
    try:
        steps = [_as_values(step) for step in steps_of(estimator)]
    except TypeError:
        steps = None
    return {"version": version, "model": model.name, "vectors": vectors, "scorer": steps}


def as_stored(scorer: BaseScorer, stored: dict[str, Any] | None) -> BaseScorer:
    """Have a scorer that leaves the choice of regions open read the pooled ones of an index."""
    is_pooled = stored is not None and stored["vectors"].get("regions") == "pooled"
    return preferring(scorer, "pooled") if is_pooled else scorer


def check_same(folder: Path, stored: dict[str, Any], wanted: dict[str, Any]) -> None:
    """Refuse to mix vectors of two models, or of two ways to cut an image."""
    old, new = stored["vectors"], wanted["vectors"]
    key = next((key for key in old | new if old.get(key) != new.get(key)), None)
    if key is None:
        return
    if key == "revision":
        was, now = (f"{s['model']} at {s['vectors'][key]}" for s in (stored, wanted))
    elif key == "boxes":
        was, now = f"{len(old[key])} boxes", f"{len(new[key])} other boxes"
    else:
        was, now = (f"{key}={vectors.get(key)!r}" for vectors in (old, new))
    raise ValueError(
        f"The index in {folder} was made with {was}, and this one has {now}. Use the same model "
        "and crop settings, or another folder."
    )


def write(path: Path, settings: dict[str, Any], calibration: Calibration | None) -> None:
    """Replace the settings, each file in one step."""
    if calibration is not None:
        np.savez(bank := io.BytesIO(), images=calibration.images, captions=calibration.captions)
        replace_file(path.parent / BANK, bank.getvalue())
    whole = settings | {"calibrated": calibration is not None}
    lines = (
        f" {json.dumps(k)}: {json.dumps(v)}"
        for k, v in (whole | {"crc32": _checksum(whole)}).items()
    )
    replace_file(path, ("{\n" + ",\n".join(lines) + "\n}\n").encode())


def read(path: Path) -> dict[str, Any]:
    """Return the checked settings."""
    try:
        settings = json.loads(path.read_bytes())
        version = settings["version"]
    except (FileNotFoundError, NotADirectoryError):
        raise FileNotFoundError(
            f"{path.parent} holds no index: {SETTINGS} is missing. Pass the folder that was saved."
        ) from None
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


def rebuild(folder: Path, settings: dict[str, Any]) -> Any:
    """Return the scorer that the settings describe."""
    if settings["scorer"] is None:
        raise ValueError(
            f"The index in {folder} was made with an encoder, a parser or a step of your own, "
            "which a file cannot hold. Pass it again: ImageIndex.load(path, scorer=...)."
        )
    steps = [_from_values(step) for step in settings["scorer"]]
    if settings["calibrated"]:
        try:
            with open(folder / BANK, "rb") as file, np.load(file, allow_pickle=False) as bank:
                steps[-1].calibration_ = Calibration(
                    bank["images"], bank["captions"], settings["model"]
                )
        except Exception as error:  # zipfile, zlib and numpy each have their own.
            raise damaged(folder / BANK, error) from None
    return make_pipeline(*steps) if len(steps) > 1 else steps[0]


def _as_values(value: Any, is_name: bool = False) -> Any:
    if type(value) in _CLASSES.values():
        params = value.get_params(deep=False).items()
        return {"class": type(value).__name__} | {
            k: _as_values(v, k in _NAMES) for k, v in params if k not in (*_LOCAL, "detector")
        }
    if isinstance(value, (np.generic, np.ndarray)):
        return value.tolist()
    if isinstance(value, (list, tuple, range)):
        return [_as_values(item) for item in value]
    if isinstance(value, (str, os.PathLike)):
        is_folder = isinstance(value, os.PathLike) or (is_name and os.path.isdir(value))
        return os.path.abspath(os.path.expanduser(value)) if is_folder else value
    if value is None or isinstance(value, (int, float)):
        return value
    raise TypeError(value)


def _from_values(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return _CLASSES[value["class"]](
        **{k: _from_values(v) for k, v in value.items() if k != "class"}
    )


def _checksum(settings: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(settings, sort_keys=True).encode())


def replace_file(path: Path, *parts: Any) -> None:
    """Write a file so that it is there whole or not at all."""
    new = path.with_name(f"{path.name}.new")
    with new.open("wb") as file:
        file.writelines(parts)
        file.flush()
        os.fsync(file.fileno())
    new.replace(path)
