"""The warning for a halving search that compares its candidates on tiny galleries."""

from __future__ import annotations

import traceback
import warnings

# In a smaller gallery nearly every candidate ranks every query first.
_SMALL_GALLERY = 20


def warn_of_small_gallery(name: str, size: int) -> None:
    """Warn if scikit-learn has subsampled the data until a retrieval metric says little."""
    if size < _SMALL_GALLERY and _is_subsampled():
        warnings.warn(
            f"{name} is measured on a subsample whose gallery holds {size} item(s). Most "
            "candidates tie on so few, and then their order decides. In a halving search, set "
            f"min_resources to at least {_SMALL_GALLERY} times the number of folds, or use "
            "GridSearchCV.",
            stacklevel=2,
        )


def _is_subsampled() -> bool:
    """Tell whether scikit-learn is scoring a split that leaves out some rows.

    A scorer is given only its fold, so the split is read from the calling frame, which a
    search's worker processes have too.
    """
    return any(
        len(scope["train"]) + len(scope["test"]) < len(scope["X"])
        for frame, _ in traceback.walk_stack(None)
        if frame.f_globals.get("__name__", "").startswith("sklearn.model_selection")
        and {"X", "train", "test"} <= set(scope := frame.f_locals)
    )
