"""Similarities from a scorer, a Pipeline or a fitted search."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline

from ._layout import Samples, read_samples


class SampleScorer(Protocol):
    """A scorer that can be handed samples, so that their images are not read a second time."""

    def _similarity(self, samples: Samples) -> np.ndarray: ...


def similarity(estimator: Any, X: Any, y: Any = None) -> np.ndarray:
    """Compute the similarities of images and captions.

    Parameters
    ----------
    estimator : scorer, Pipeline that ends in one, or fitted search over either
    X : sequence of images, image pairs or texts; or a pair table
    y : sequence of captions, lists of captions, HardNegative or caption pairs
        None if ``X`` is a pair table.

    Returns
    -------
    ndarray of float32
        Of shape (images, captions) for flat rows, which may differ in number; (n, 2) for
        ``HardNegative`` rows; (n, 2, 2) as instance, image, caption for two-by-two rows.
    """
    scorer, X = final_step(estimator, X)
    return scorer.similarity(X, y)


def compare(
    estimator: Any, X: Any, y: Any = None, check: Callable[[Samples], None] | None = None
) -> tuple[Samples, np.ndarray]:
    """Return the samples and their similarities, calling ``check`` before the model runs."""
    scorer, X = final_step(estimator, X)
    samples = read_samples(X, y)
    if check is not None:
        check(samples)
    if takes_samples(scorer):
        return samples, compare_samples(scorer, samples)
    return samples, np.asarray(scorer.similarity(X, y))


def takes_samples(scorer: Any) -> bool:
    """Tell whether ``compare_samples`` can use this scorer."""
    return hasattr(scorer, "_similarity")


def compare_samples(scorer: SampleScorer, samples: Samples) -> np.ndarray:
    """Return ``scorer.similarity`` for samples that have been read."""
    return scorer._similarity(samples)


def steps_of(estimator: Any) -> list[Any]:
    """Return the steps inside nested Pipelines and fitted searches, the scorer last."""
    if isinstance(estimator, Pipeline):
        steps = [step for _, step in estimator.steps if step is not None and step != "passthrough"]
        return [inner for step in steps for inner in steps_of(step)]
    if hasattr(estimator, "best_estimator_") and not hasattr(estimator, "similarity"):
        return steps_of(estimator.best_estimator_)
    return [estimator]


def final_step(estimator: Any, X: Any) -> tuple[Any, Any]:
    """Return the scorer inside ``estimator``, and ``X`` as that scorer would receive it."""
    if isinstance(estimator, Pipeline):
        for _, step in estimator.steps[:-1]:
            if step is not None and step != "passthrough":
                X = step.transform(X)
        return final_step(estimator.steps[-1][1], X)
    if hasattr(estimator, "similarity"):
        return estimator, X
    if hasattr(estimator, "best_estimator_"):
        return final_step(estimator.best_estimator_, X)
    if hasattr(estimator, "refit"):
        raise NotFittedError(
            f"This {type(estimator).__name__} has no best_estimator_. Fit it with refit on."
        )
    raise TypeError(
        "estimator must be a scorer, a Pipeline that ends in one, or a fitted search; "
        f"got {type(estimator).__name__}."
    )
