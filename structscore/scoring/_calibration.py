"""Hubness: how well an image or a phrase matches things that have nothing to do with it."""

from __future__ import annotations

import zlib
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from ..encoders._api import Embeddings
from ..heads._api import ModelStamp
from ..samples._api import Picture, Samples, text_of

_WEIGHT = 0.2
_TEMPERATURE = 0.03
_BLOCK = 1024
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

    def of_images(self, vectors: np.ndarray) -> np.ndarray:
        """Return what to subtract from all the scores of each image."""
        return _hubness(vectors, self.captions)

    def of_texts(self, vectors: np.ndarray) -> np.ndarray:
        """Return what to subtract from all the similarities of each phrase."""
        return _hubness(vectors, self.images)

    def __repr__(self) -> str:
        return f"Calibration({len(self.images)} images, {len(self.captions)} captions)"


def _hubness(vectors: np.ndarray, bank: np.ndarray) -> np.ndarray:
    """Return a share of the soft maximum of each vector's similarities to the bank."""
    soft = [
        logsumexp(vectors[start : start + _BLOCK] @ bank.T / _TEMPERATURE, axis=1, b=1 / len(bank))
        for start in range(0, len(vectors), _BLOCK)
    ]
    return (_WEIGHT * _TEMPERATURE * np.concatenate(soft)).astype(np.float32)


def _checksum(text: str) -> tuple[int, str]:
    """Order texts so that the first of them are a fair sample."""
    return zlib.crc32(text.encode(errors="surrogatepass")), text
