"""What an index records beside its images: the model, how images are cut, and the scorer."""

from __future__ import annotations

import json
import os
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from sklearn.pipeline import make_pipeline

from ..encoders import Encoder
from ..samples._api import identify_images, steps_of
from ..scoring import CropSegmentScorer, GlobalScorer
from ..scoring._api import Comparison
from ..text import Segmenter
from ._catalogue import damaged

Settings = dict[str, Any]
Fitted = dict[str, np.ndarray]

VERSION = 3
VERSION_FILE = "index.json"

_PROBE_DISTANCE = 0.045  # A cosine of 0.999, which leaves room for another device or precision.
_REFIT_DISTANCE = 0.1  # The same fit, in another precision, is within this.

_CLASSES = {kind.__name__: kind for kind in (CropSegmentScorer, GlobalScorer, Segmenter, Encoder)}
# These say how one machine runs the model, and so are not carried to the next.
_LOCAL = ("device", "batch_size", "cache", "runtime", "n_jobs")
_NAMES = ("encoder", "name_or_folder", "parser")  # Each may be a folder.
# These change no score, or else change the vectors, which ``check_same_vectors`` compares.
_NOT_COMPARED = ("class", "encoder", "regions", "on_error")


def describe(
    estimator: Any, comparison: Comparison, compress: bool, shortlist: int | None
) -> Settings:
    """Return the settings of an index. Those under "vectors" decide which vectors an image gets.

    Each step of the estimator is given as plain values. An object of the user's own is only named.
    """
    model = comparison.embeddings.model
    vectors: Settings = {"identity": model.identity or model.name, "boxes": []}
    if regions := comparison.regions:
        vectors |= {"boxes": regions.boxes.tolist(), "regions": regions.method}
        vectors |= {"center_crop": regions.center_crop, "compress": bool(compress)}
    return {
        "version": VERSION,
        "model": model.name,
        "vectors": vectors,
        "probe": None if model.identity else _encode_probe(comparison),
        "scorer": [_as_values(step) for step in steps_of(estimator)],
        "shortlist": shortlist,
    }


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
    for step in settings.get("scorer") or ():
        step.pop("zoom", None)  # Earlier releases recorded this parameter, which was always False.
    return settings


def _checksum(settings: Settings) -> int:
    return zlib.crc32(json.dumps(settings, sort_keys=True).encode())


def rebuild_scorer(folder: Path, settings: Settings, fitted: Fitted) -> Any:
    """Return the scorer that was recorded."""
    if not can_rebuild(settings["scorer"]):
        raise ValueError(
            f"The index in {folder} was made with an encoder, a parser or a step of your own, "
            "which a file cannot hold. Pass it again: ImageIndex.load(path, scorer=...)."
        )
    steps = [_from_values(step) for step in settings["scorer"]]
    if fitted:
        steps[-1]._restore(fitted, settings["vectors"]["identity"])
    return make_pipeline(*steps) if len(steps) > 1 else steps[0]


def can_rebuild(steps: list[Any] | None) -> bool:
    """Tell whether the description of a scorer holds no object of the user's own."""
    return steps is not None and '{"own": ' not in json.dumps(steps)


def merge_scorers(
    folder: Path, old: Any, new: list[Any], old_fitted: Fitted, fitted: Fitted
) -> list[Any]:
    """Return which of two descriptions of a scorer to store, or raise if they score differently.

    That is the new one, unless only the old one can be rebuilt.
    """
    was, now = _non_defaults(old or new), _non_defaults(new)
    if key := next((key for key in was | now if was.get(key, ...) != now.get(key, ...)), None):
        first, second = (repr(its[key]) if key in its else "the default" for its in (was, now))
        difference = f"its {key} is {first}, and this one's is {second}"
    elif not all(are_near(old_fitted[k], fitted.get(k), _REFIT_DISTANCE) for k in old_fitted):
        difference = "this one has not been fitted to the same data"
    else:
        return old if can_rebuild(old) and not can_rebuild(new) else new
    raise ValueError(
        f"The index in {folder} records another scorer: {difference}. To keep that scorer, use "
        "ImageIndex.load(path).set_params(path=path). To replace it, call ImageIndex.load(path, "
        "scorer).save(path, overwrite=True), or give --replace-scorer to structscore index."
    )


def _non_defaults(steps: list[Any]) -> dict[str, Any]:
    """Return the parameters that are not at their defaults, and the steps of the user's own."""
    choices: dict[str, Any] = {}
    for step in steps:
        if "own" in step:
            choices[f"step {step['own']}"] = "present"
        else:
            defaults = _as_values(_CLASSES[step["class"]]())
            names = (name for name in step if name not in _NOT_COMPARED)
            choices |= {name: step[name] for name in names if step[name] != defaults.get(name)}
    return choices


def _as_values(value: Any, is_name: bool = False) -> Any:
    if type(value) in _CLASSES.values():
        params = value.get_params(deep=False).items()
        return {"class": type(value).__name__} | {
            k: _as_values(v, k in _NAMES) for k, v in params if k not in _LOCAL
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
    return {"own": getattr(value, "__name__", type(value).__name__)}


def _from_values(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return _CLASSES[value["class"]](
        **{k: _from_values(v) for k, v in value.items() if k != "class"}
    )
