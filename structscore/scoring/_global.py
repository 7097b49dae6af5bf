"""The baseline: one vector for the image, one for the caption."""

from __future__ import annotations

from typing import Any

from ..encoders._api import DEFAULT_ENCODER, open_embeddings
from ._base import BaseScorer
from ._comparison import WholeComparison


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
