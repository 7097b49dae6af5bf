"""An index's record of its scorer: the parameters as plain values, and what ``fit`` learnt."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.pipeline import make_pipeline

from ..encoders import Encoder
from ..samples._api import steps_of
from ..scoring import CropSegmentScorer, GlobalScorer
from ..scoring._api import restore_fitted
from ..text import Segmenter
from ._migration import fitted_for
from ._settings import Settings, are_near

Fitted = dict[str, np.ndarray]

_CLASSES = {kind.__name__: kind for kind in (CropSegmentScorer, GlobalScorer, Segmenter, Encoder)}
# These say how one machine runs the model, and so are not carried to the next.
_LOCAL = ("device", "batch_size", "cache", "runtime", "n_jobs")
_NAMES = ("encoder", "name_or_folder", "parser")  # Each may be a folder.
# These change no score, or else change the vectors, which are checked apart.
_NO_CHOICES = ("class", "encoder", "regions", "on_error")
_REFIT_DISTANCE = 0.1  # The same fit, in another precision, is within this.


def describe_scorer(estimator: Any) -> list[Any]:
    """Return each step as plain values. An object of the user's own is only named."""
    return [_as_values(step) for step in steps_of(estimator)]


def rebuild(folder: Path, settings: Settings, fitted: Fitted) -> Any:
    """Return the scorer that was recorded."""
    if not can_rebuild(settings["scorer"]):
        raise ValueError(
            f"The index in {folder} was made with an encoder, a parser or a step of your own, "
            "which a file cannot hold. Pass it again: ImageIndex.load(path, scorer=...)."
        )
    steps = [_from_values(step) for step in settings["scorer"]]
    if fitted:
        restore_fitted(steps[-1], fitted, fitted_for(settings))
    return make_pipeline(*steps) if len(steps) > 1 else steps[0]


def can_rebuild(steps: list[Any] | None) -> bool:
    """Tell whether a record holds nothing of the user's own."""
    return steps is not None and not _holds_own(steps)


def check_same_scorer(
    folder: Path, old: list[Any] | None, new: list[Any], learnt: Fitted, fitted: Fitted
) -> None:
    """Refuse to record a scorer in the place of one that scores otherwise."""
    was, now = _choices(old or new), _choices(new)
    if key := next((key for key in was | now if was.get(key, ...) != now.get(key, ...)), None):
        first, second = (repr(own[key]) if key in own else "the default" for own in (was, now))
        difference = f"its {key} is {first}, and this one's is {second}"
    elif not all(are_near(learnt[name], fitted.get(name), _REFIT_DISTANCE) for name in learnt):
        difference = "this one has not been fitted to the same data"
    else:
        return
    raise ValueError(
        f"The index in {folder} records another scorer: {difference}. To keep that scorer, use "
        "ImageIndex.load(path).set_params(path=path). To replace it, call ImageIndex.load(path, "
        "scorer).save(path, overwrite=True), or give --replace-scorer to structscore index."
    )


def _choices(steps: list[Any]) -> dict[str, Any]:
    """Return what sets these steps apart from the default ones."""
    choices: dict[str, Any] = {}
    for step in steps:
        if "own" in step:
            choices[f"step {step['own']}"] = "present"
        else:
            defaults = _as_values(_CLASSES[step["class"]]())
            own = (name for name in step if name not in _NO_CHOICES)
            choices |= {name: step[name] for name in own if step[name] != defaults.get(name)}
    return choices


def _holds_own(value: Any) -> bool:
    if isinstance(value, dict):
        return "own" in value or _holds_own(list(value.values()))
    return isinstance(value, list) and any(map(_holds_own, value))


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
