"""The baseline: one vector for the image, one for the caption."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..encoders._api import DEFAULT_ENCODER, Embeddings, open_embeddings
from ..evidence._api import distinct_rows
from ..regions._api import View
from ..samples._api import Picture, Samples, text_of
from ._base import BaseScorer
from ._breakdown import ScoreBreakdown, Share


class GlobalScorer(BaseScorer):
    """The cosine similarity of the whole image and the whole caption.

    With texts in ``X`` it compares texts. After a ``Segmenter`` it uses the full caption.

    Parameters
    ----------
    encoder : str, path, Encoder or object, default="google/siglip2-base-patch16-224"
        A hub name, a folder, an ``Encoder``, or your own object with ``encode_images`` and
        ``encode_texts``.
    on_error : {"raise", "nan"}, default="raise"
        With "nan", the pairs of an unreadable image score NaN, with one warning.
    n_jobs : int, optional
        How many of joblib's workers share the images. Each loads the model once.

    Examples
    --------
    >>> from sklearn.datasets import load_sample_images
    >>> GlobalScorer().score(load_sample_images().images, ["a temple", "a flower"])
    1.0
    """

    def __init__(
        self, encoder: Any = DEFAULT_ENCODER, *, on_error: str = "raise", n_jobs: int | None = None
    ) -> None:
        self.encoder = encoder
        self.on_error = on_error
        self.n_jobs = n_jobs

    def _open(self) -> WholeComparison:
        return WholeComparison(open_embeddings(self.encoder))


@dataclass
class WholeComparison:
    """Cosines between whole items and whole texts."""

    embeddings: Embeddings
    regions: None = None

    def expect(self, samples: Samples) -> None:
        """Accept images and texts alike."""

    def embed(self, texts: Sequence[Any], by_sentence: bool = False) -> np.ndarray:
        return self.embeddings.texts([text_of(text) for text in texts])

    def leads(self, queries: np.ndarray) -> list[np.ndarray]:
        return list(queries[:, None])

    def matrix(self, items: Sequence[Any], queries: np.ndarray) -> np.ndarray:
        queries, columns = distinct_rows(queries)
        candidates, rows = distinct_rows(self._items(items))
        result = candidates @ queries.T
        if len(queries) < len(columns):
            result = result.take(columns, axis=1)
        return result[rows] if len(candidates) < len(rows) else result

    def scores(self, view: View, queries: np.ndarray) -> np.ndarray:
        return queries @ view.whole

    def log_odds(self, view: View, queries: np.ndarray) -> np.ndarray:
        raise ValueError("GlobalScorer gives no probabilities. Use CropSegmentScorer.")

    def paired(self, items: Sequence[Any], texts: Sequence[Sequence[Any]]) -> np.ndarray:
        queries = self.embed([text for row in texts for text in row])
        queries = queries.reshape(len(items), -1, queries.shape[1])
        return (queries * self._items(items)[:, None]).sum(axis=2)

    def breakdown(self, picture: Picture, text: Any, size: tuple[int, int]) -> ScoreBreakdown:
        score, box = float(self.matrix([picture], self.embed([text])).item()), (0, 0, *size)
        return ScoreBreakdown(score, [Share("whole", text_of(text), box, score, score)], [], box)

    def _items(self, items: Sequence[Any]) -> np.ndarray:
        if isinstance(items[0], Picture):
            return self.embeddings.images(items)
        return self.embeddings.texts([text_of(item) for item in items], "document")
