"""The vectors of a model that the evidence is read against."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..encoders._api import WORD_PROMPT, Embeddings

# Everyday things of many kinds. What their vectors share says nothing of any one of them.
NOUNS = """man woman child crowd face hand hair shirt dress shoe hat coat dog cat horse cow bird
    fish insect monkey lion rabbit snake tree grass flower leaf forest field mountain rock sand sea
    river snow sky cloud fire garden house tower bridge wall roof window door fence stairs floor
    road railway shop stadium car bus train boat airplane bicycle wheel table chair bed shelf lamp
    mirror curtain carpet towel kitchen office plate cup bottle pan basket box bag candle bread
    cake meat egg soup fruit vegetable coffee computer phone camera screen clock machine tool rope
    ladder pole book paper pen map sign painting logo flag statue ball toy guitar helmet tent
    balloon ring key shadow pattern"""
_COUNTED = ("dog", "car", "cup", "chair", "bird", "apple", "book", "girl")
_FEW_AND_MANY = ("one {}", "two {}s", "four {}s", "five {}s")


def prompt(word: str) -> str:
    """Return the text whose vector stands for a word."""
    return WORD_PROMPT + word


@dataclass(frozen=True, eq=False, repr=False)
class Reference:
    """What is usual for a model.

    Attributes
    ----------
    centre : ndarray of shape (width,)
        The mean of many nouns, which is taken off every word.
    number : ndarray of shape (width,)
        The direction from few things to many.
    nouns : ndarray of shape (nouns, width) or None
        Those nouns, less the centre, unless the spread of their maps has been measured.
    spread : float or None
        The unit of every map: the standard deviation of those nouns' maps. With None, it is taken
        from each image, so that no range of similarities is assumed.
    images, captions : ndarray of shape (prototypes, width) or None
        Typical whole images and captions. They tell how well a text or an image matches anything.
    """

    centre: np.ndarray
    number: np.ndarray
    nouns: np.ndarray | None = None
    spread: float | None = None
    images: np.ndarray | None = None
    captions: np.ndarray | None = None

    @classmethod
    def encode(cls, embeddings: Embeddings) -> Reference:
        """Ask the model for what needs no pictures, which costs about 160 texts."""
        nouns = embeddings.texts([prompt(noun) for noun in NOUNS.split()])
        counted = [f"a photo of {n.format(noun)}" for n in _FEW_AND_MANY for noun in _COUNTED]
        few, many = np.split(embeddings.texts(counted), 2)
        return cls(nouns.mean(axis=0), (many - few).mean(axis=0), nouns - nouns.mean(axis=0))

    def words(self, embeddings: Embeddings, words: Sequence[str]) -> np.ndarray:
        """Return the vector of each word, less the centre."""
        return embeddings.texts([prompt(word) for word in words]) - self.centre

    def unit(self, regions: np.ndarray) -> float:
        """Return the unit of one image's maps."""
        if self.spread or self.nouns is None:
            return self.spread or 1.0
        return max(float(np.std(regions @ self.nouns.T)), 1e-4)
