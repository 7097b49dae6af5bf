"""The baseline: one vector for the image, one for the caption."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..encoders._api import DEFAULT_ENCODER, Embeddings, open_embeddings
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

    def parse_ahead(self, rows: Sequence[Any]) -> None:
        """Parse nothing."""

    def embed(self, texts: Sequence[Any], with_claims: bool = False) -> np.ndarray:
        return self.embeddings.texts([text_of(text) for text in texts])

    def shortlist_vectors(self, queries: np.ndarray) -> list[np.ndarray]:
        return list(queries[:, None])

    def matrix(self, items: Sequence[Any], queries: np.ndarray) -> np.ndarray:
        queries, columns = _distinct_rows(queries)
        candidates, rows = _distinct_rows(self._items(items))
        result = candidates @ queries.T
        if len(queries) < len(columns):
            result = result.take(columns, axis=1)
        return result[rows] if len(candidates) < len(rows) else result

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


def _distinct_rows(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct rows, and each row's position among them.

    A matrix product may round equal rows differently, which would break a tie.

    Examples
    --------
    >>> _distinct_rows(np.array([[1, 2], [3, 4], [1, 2]]))[1]
    array([0, 1, 0])
    """
    seen: dict[bytes, int] = {}
    positions = np.array([seen.setdefault(row.tobytes(), len(seen)) for row in vectors])
    return vectors[np.unique(positions, return_index=True)[1]], positions
