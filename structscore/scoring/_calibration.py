"""The user's own images and captions, for a head to measure hubness against."""

from __future__ import annotations

import zlib
from dataclasses import dataclass

import numpy as np

from ..encoders._api import Embeddings
from ..heads._api import ModelStamp
from ..samples._api import Picture, Samples, text_of

_MAX_BANK = 10_000


@dataclass(frozen=True, eq=False, repr=False)
class Calibration:
    """The vectors of unlabelled whole images and whole captions, and the model that made them."""

    images: np.ndarray
    captions: np.ndarray
    model: ModelStamp | str

    @classmethod
    def learn(cls, embeddings: Embeddings, samples: Samples) -> Calibration:
        """Encode the distinct readable images and the distinct captions, whatever their order."""
        pictures = {p.key: p for p in samples.pictures if isinstance(p, Picture)}
        if not pictures:
            raise ValueError("calibrate=True needs images, and none in X can be read.")
        captions = sorted({str(text_of(text)) for text in samples.texts}, key=_checksum)
        return cls(
            embeddings.images([pictures[key] for key in sorted(pictures)[:_MAX_BANK]]),
            embeddings.texts(captions[:_MAX_BANK]),
            ModelStamp.of(embeddings),
        )

    def __repr__(self) -> str:
        return f"Calibration({len(self.images)} images, {len(self.captions)} captions)"


def _checksum(text: str) -> tuple[int, str]:
    """Order texts so that the first of them are a fair sample."""
    return zlib.crc32(text.encode(errors="surrogatepass")), text
