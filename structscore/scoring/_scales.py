"""The numbers that turn a model's similarities into probabilities.

``benchmarks/fit_scales.py`` writes them to ``scales/``: one file for each measured model, and
one for all the others.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..encoders._api import WORD_PROMPT, Embeddings
from ._evidence import TESTS

FOLDER = Path(__file__).parent / "scales"
UNMEASURED, VERIFIER = "unmeasured", "verifier"
UNFITTED = (1.0, 0.0)
"""The factor and the shift for a group of claims that has none of its own: they change nothing."""

# Everyday things of many kinds. What their vectors share says nothing of any one of them.
_NOUNS = """man woman child crowd face hand hair shirt dress shoe hat coat dog cat horse cow bird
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


class Reference(NamedTuple):
    """The vectors of a model that word maps are read against.

    Attributes
    ----------
    centre : ndarray of shape (width,)
        The mean of many nouns, which is taken off every word.
    number : ndarray of shape (width,)
        The direction from few things to many.
    nouns : ndarray of shape (nouns, width) or None
        Those nouns, less the centre. None where the spread of their maps has been measured.
    """

    centre: np.ndarray
    number: np.ndarray
    nouns: np.ndarray | None

    @classmethod
    def encode(cls, embeddings: Embeddings) -> Reference:
        """Ask the model for them."""
        nouns = embeddings.texts([prompt(noun) for noun in _NOUNS.split()])
        counted = [f"a photo of {n.format(noun)}" for n in _FEW_AND_MANY for noun in _COUNTED]
        few, many = np.split(embeddings.texts(counted), 2)
        return cls(nouns.mean(axis=0), (many - few).mean(axis=0), nouns - nouns.mean(axis=0))

    def words(self, embeddings: Embeddings, words: Sequence[str]) -> np.ndarray:
        """Return the vector of each word, less the centre."""
        return embeddings.texts([prompt(word) for word in words]) - self.centre


@dataclass(frozen=True, eq=False)
class Scales:
    """One model's scales for one source of regions.

    Attributes
    ----------
    spread : float or None
        The unit of every map: the standard deviation of many nouns' maps. With None, it is taken
        from each image, so that no range of similarities is assumed.
    tests : dict
        For each test, the weights that turn its features into the log odds that it passes.
    doubts : dict
        For each group of claims, a weight and a shift. A claim's doubt is
        ``-weight * log(2 * sigmoid(log_odds + shift))``.
    saved : Reference or None
    """

    spread: float | None
    tests: dict[str, list[float]]
    doubts: dict[str, list[float]]
    saved: Reference | None = None

    def weights(self, test: str) -> Sequence[float]:
        """Return a test's fitted weights, or else those that it was written with."""
        return self.tests.get(test, TESTS[test].weights)

    def reference(self, embeddings: Embeddings) -> Reference:
        """Return the model's reference vectors, which cost 150 texts unless they were saved."""
        return self.saved or Reference.encode(embeddings)


class VerifierScales(NamedTuple):
    """The verifier's numbers, which ``benchmarks/fit_verifier.py`` writes.

    Attributes
    ----------
    claims : dict
        For each entry of ``Scales.doubts``, a slope and a shift for the log odds of a claim.
    head : list of float or None
        The intercept and the weights of the general features, if they fit this model.
    """

    claims: dict[str, list[float]]
    head: list[float] | None


def find_verifier_scales(model: str, source: str) -> VerifierScales:
    """Return the verifier's numbers. A claim's log odds mean the same for every model."""
    saved = _read(VERIFIER)
    return VerifierScales(saved["claims"], saved["heads"].get(model, {}).get(source))


def best_source(model: str) -> str:
    """Name the source of regions that is measured to be the best for a model, or "pooled"."""
    return _read(model).get("best", "pooled")


@cache
def find_scales(model: str, source: str) -> Scales:
    """Return the scales that were fitted to this model and source, or else the general ones."""
    own = _read(model)
    if source in own.get("sources", ()):
        centre, number = np.array([own["centre"], own["number"]], dtype=np.float32)
        saved = Reference(centre, number, None)
        return Scales(**own["sources"][source], doubts=own["doubts"], saved=saved)
    general = _read(UNMEASURED)
    sources = general["sources"]
    return Scales(**sources.get(source, sources["pooled"]), doubts=general["doubts"])


def file_of(model: str) -> Path:
    """Return where a model's scales are kept, if it has any."""
    return FOLDER / f"{model.replace('/', '--')}.json"


@cache
def _read(model: str) -> dict[str, Any]:
    path = file_of(model)
    return json.loads(path.read_bytes()) if path in FOLDER.iterdir() else {}
