"""The vectors of common words, which ship with the package for the model that takes shortcuts.

``benchmarks/make_words.py`` writes them to ``words/``.
"""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

import numpy as np

WORD_PROMPT = "a photo of a "
"""What is put before a word, or a name of a few words, to get its vector."""

FOLDER = Path(__file__).parent / "words"
# At a width of 768, rounding to this step leaves a cosine of 0.9998.
STEP = 0.002


class CommonWords:
    """A file of words, whose vectors are whole numbers of steps away from their mean."""

    def __init__(self, path: Path) -> None:
        with np.load(path) as file:
            self._mean, self._levels = file["mean"], file["levels"]
            self._rows = {WORD_PROMPT + word: row for row, word in enumerate(file["words"])}

    def get(self, texts: Iterable[str]) -> dict[str, np.ndarray]:
        """Return the unit vector of each of the texts that is a prompt with one of the words."""
        known = [text for text in texts if text in self._rows]
        steps = self._levels[[self._rows[text] for text in known]] * np.float32(STEP)
        vectors = self._mean + steps
        return dict(zip(known, vectors / np.linalg.norm(vectors, axis=1)[:, None], strict=True))


def file_of(model: str) -> Path:
    """Return where a model's words are, if it has any."""
    return FOLDER / f"{model.replace('/', '--')}.npz"
