"""Similarities from a scorer, a Pipeline or a fitted search."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline

from ._layout import Samples, read_samples
from ._rows import make_pairs


def similarity(estimator: Any, X: Any, y: Any = None) -> np.ndarray:
    """Compute the similarities of images and captions.

    Parameters
    ----------
    estimator : scorer, Pipeline that ends in one, or fitted search over either
        A `CaptionVerifier` counts as a scorer. Its similarity is the log odds of a true caption.
    X : images, image pairs, texts or a pair table
        One row for each sample: an image, the two images of a swap, or a document. A table
        of pairs, as ``make_pairs`` returns it, holds the captions too.
    y : sequence of captions, lists of captions, HardNegative or caption pairs
        The texts for each row of ``X``. Leave it out if ``X`` is a table of pairs.

    Returns
    -------
    ndarray of float32
        For single images, the shape is (images, captions), and the two numbers may differ. For
        ``HardNegative`` rows it is (n, 2), with the true caption first. For rows of two images
        and two captions it is (n, 2, 2), indexed by row, image and caption.
    """
    scorer, X = final_step(estimator, X)
    if _is_verifier(scorer):
        return _log_odds(scorer, read_samples(X, y, paired=False))
    return scorer.similarity(X, y)


def compare(scorer: Any, samples: Samples, X: Any, y: Any) -> np.ndarray:
    """Return the similarities of samples. A user's own scorer is given ``X`` and ``y`` instead."""
    if _is_verifier(scorer):
        return _log_odds(scorer, samples)
    if hasattr(scorer, "_similarity"):
        return scorer._similarity(samples)
    return np.asarray(scorer.similarity(X, y))


def _is_verifier(estimator: Any) -> bool:
    return hasattr(estimator, "claims") and not hasattr(estimator, "similarity")


def _log_odds(verifier: Any, samples: Samples) -> np.ndarray:
    """Ask a verifier about each image with all the captions, or with those of its own row."""
    n_groups = 1 if samples.layout == "retrieval" else samples.n_rows
    images, texts = np.broadcast_arrays(
        np.arange(len(samples.items)).reshape(n_groups, -1, 1),
        np.arange(len(samples.texts)).reshape(n_groups, 1, -1),
    )
    pairs = make_pairs(
        [samples.items[i] for i in images.flat], [samples.texts[i] for i in texts.flat]
    )
    shape = images.shape if samples.layout == "two_by_two" else (-1, images.shape[-1])
    return np.asarray(verifier.decision_function(pairs), dtype=np.float32).reshape(shape)


def steps_of(estimator: Any) -> list[Any]:
    """Return the steps inside nested Pipelines and fitted searches, the scorer last."""
    if isinstance(estimator, Pipeline):
        steps = [step for _, step in estimator.steps if step is not None and step != "passthrough"]
        return [inner for step in steps for inner in steps_of(step)]
    if hasattr(estimator, "best_estimator_") and not hasattr(estimator, "similarity"):
        return steps_of(estimator.best_estimator_)
    return [estimator]


def check_pairs(verifier: Any, pairs: pd.DataFrame) -> tuple[np.ndarray, pd.DataFrame]:
    """Return the log odds that each caption is true, and the table of their claims."""
    *steps, last = steps_of(verifier)
    if not hasattr(last, "check"):
        raise TypeError(
            "verifier must be a CaptionVerifier, or a Pipeline that ends in one; "
            f"got {type(last).__name__}."
        )
    for step in steps:
        pairs = step.transform(pairs)
    return last.check(pairs)


def final_step(estimator: Any, X: Any) -> tuple[Any, Any]:
    """Return the scorer inside ``estimator``, and ``X`` as that scorer would receive it."""
    *steps, scorer = steps_of(estimator)
    if hasattr(scorer, "similarity") or _is_verifier(scorer):
        for step in steps:
            X = step.transform(X)
        return scorer, X
    if hasattr(scorer, "refit"):
        raise NotFittedError(
            f"This {type(scorer).__name__} has no best_estimator_. Fit it with refit on."
        )
    raise TypeError(
        "estimator must be a scorer, a Pipeline that ends in one, or a fitted search; "
        f"got {type(scorer).__name__}."
    )
