"""The vectors of a model that the evidence is read against."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..encoders._api import WORD_PROMPT, Embeddings
from ._check_types import CHECK_TYPES

# Everyday things of many kinds. What their vectors share says nothing of any one of them.
NOUNS = """man woman child crowd face hand hair shirt dress shoe hat coat dog cat horse cow bird
    fish insect monkey lion rabbit snake tree grass flower leaf forest field mountain rock sand sea
    river snow sky cloud fire garden house tower bridge wall roof window door fence stairs floor
    road railway shop stadium car bus train boat airplane bicycle wheel table chair bed shelf lamp
    mirror curtain carpet towel kitchen office plate cup bottle pan basket box bag candle bread
    cake meat egg soup fruit vegetable coffee computer phone camera screen clock machine tool rope
    ladder pole book paper pen map sign painting logo flag statue ball toy guitar helmet tent
    balloon ring key shadow pattern"""
NOUN_COUNT = len(NOUNS.split())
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
    bank : ndarray of shape (words, width) or None
        Those nouns and then common attributes, less the centre. A word competes with its nearest.
        The last row is the direction from few things to many.
    spread : float or None
        The unit of every map: the standard deviation of those nouns' maps. With None, it is taken
        from each image, so that no range of similarities is assumed.
    images, captions : ndarray of shape (prototypes, width) or None
        Typical whole images and captions, against which hubness is measured.
    typical : ndarray of shape (prototypes + 1, width) or None
        The typical images that the head was trained with, and last their mean region. They tell
        how high a word's map runs in any image.
    """

    centre: np.ndarray
    bank: np.ndarray | None = None
    spread: float | None = None
    images: np.ndarray | None = None
    captions: np.ndarray | None = None
    typical: np.ndarray | None = None

    @classmethod
    def encode(cls, embeddings: Embeddings) -> Reference:
        """Ask the model for what needs no pictures, which costs 190 texts."""
        attributes = (
            check_type.sense.format(word)
            for check_type in CHECK_TYPES.values()
            for word in check_type.rivals
        )
        bank = embeddings.texts(list(map(prompt, [*NOUNS.split(), *attributes])))
        centre = bank[:NOUN_COUNT].mean(axis=0)
        counted = [f"a photo of {n.format(noun)}" for n in _FEW_AND_MANY for noun in _COUNTED]
        few, many = np.split(embeddings.texts(counted), 2)
        return cls(centre, np.vstack([bank - centre, (many - few).mean(axis=0)]))

    def words(self, embeddings: Embeddings, words: Sequence[str]) -> np.ndarray:
        """Return the vector of each word, less the centre."""
        return embeddings.texts([prompt(word) for word in words]) - self.centre

    def usual(self, vectors: np.ndarray) -> np.ndarray:
        """Return, with shape (vectors, 3), how each text matches typical images.

        The columns are the mean and the standard deviation of its similarity to whole images, and
        its mean similarity to a region. Each is 0 if it has not been measured.
        """
        if self.typical is None:
            return np.zeros((len(vectors), 3))
        wholes, region = np.hsplit(vectors @ self.typical.T, [-1])
        return np.column_stack([wholes.mean(axis=1), wholes.std(axis=1), region])


def soft_maximum(vectors: np.ndarray, others: np.ndarray, temperature: float) -> np.ndarray:
    """Return ``t * log(mean(exp(s / t)))`` of each vector's similarities to the others."""
    blocks = np.split(vectors, range(1024, len(vectors), 1024))
    # Similarities are at most 1, so at the usual temperature float64 holds their exponentials.
    means = [np.exp(some @ others.T / temperature, dtype=float).mean(axis=1) for some in blocks]
    return temperature * np.log(np.concatenate(means))
