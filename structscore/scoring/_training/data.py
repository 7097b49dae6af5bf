"""What a head is trained on: images with labelled checks, and pairs with what holds among them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...encoders._api import Embeddings
from ...samples._api import Picture, normalise, text_of
from ...text._api import Check
from .negatives import false_twins

TruePair = tuple[Picture, Any]

_RIVALS = 4


class Example(NamedTuple):
    """An image for the network, with true captions and any checks whose labels are known."""

    picture: Picture
    captions: Sequence[Any] = ()
    labelled: Sequence[tuple[Check, bool]] = ()


class TrainingSet:
    """Pairs are referenced by index. Each task counts equally, whatever its size.

    Attributes
    ----------
    pairs : list of (Picture, text, bool)
        If the last is True, the caption is taken to make no claim but that of its whole.
    rankings : dict
        For each task, pairs that should score above others, as (weight, winner, rivals).
    labels : dict
        For each task, pairs with whether the caption is true.
    twins : list of (int, int)
        A true and a false caption of one image. Every claim of the first holds, and of those that
        only the second makes, at least one does not.
    true_pairs : list of int
        Ordinary true captions, which set the level of the scores.
    """

    def __init__(self) -> None:
        self.pairs: list[tuple[Picture, Any, bool]] = []
        self.rankings: dict[str, list[tuple[float, int, list[int]]]] = defaultdict(list)
        self.labels: dict[str, list[tuple[int, bool]]] = defaultdict(list)
        self.twins: list[tuple[int, int]] = []
        self.true_pairs: list[int] = []
        self._indices: dict[tuple[str, Any, bool], int] = {}

    def index(self, picture: Picture, text: Any, as_whole: bool = False) -> int:
        """Return the index of a pair, which is added if it is new."""
        if (key := (picture.key, text, as_whole)) not in self._indices:
            self._indices[key] = len(self.pairs)
            self.pairs.append((picture, text, as_whole))
        return self._indices[key]

    def add_ranking(
        self, task: str, winner: TruePair, rivals: Sequence[TruePair], weight: float = 1.0
    ) -> None:
        """Add a pair that should score above some others."""
        if rivals:
            others = [self.index(*pair) for pair in rivals]
            self.rankings[task].append((weight, self.index(*winner), others))

    def add_twins(
        self, task: str, picture: Picture, true: Any, false: Any, as_whole: bool = False
    ) -> None:
        """Add a true caption and a false one, for their verdicts and their claims."""
        first, second = (self.index(picture, text, as_whole) for text in (true, false))
        self.labels[task] += [(first, True), (second, False)]
        self.twins.append((first, second))

    def add_choice(self, task: str, picture: Picture, true: Any, false: Any) -> None:
        """Add a true caption and a false one, to be ranked as well."""
        self.add_twins(task, picture, true, false)
        self.add_ranking(task, (picture, true), [(picture, false)])

    def add_edits(self, pairs: Sequence[TruePair]) -> None:
        """Set each true caption against a small edit of it."""
        for row, twin in false_twins([str(text_of(text)) for _, text in pairs], 0).items():
            self.add_choice("edits", *pairs[row], twin)

    def add_retrieval(
        self, embeddings: Embeddings, pairs: Sequence[TruePair], name: str = ""
    ) -> None:
        """Set each true pair against the other images and captions that are nearest to it."""
        generator, said = np.random.default_rng(0), [text_of(text) for _, text in pairs]
        pictures = list({picture.key: picture for picture, _ in pairs}.values())
        rows = {picture.key: row for row, picture in enumerate(pictures)}
        owners = np.array([rows[picture.key] for picture, _ in pairs])
        cosines = embeddings.images(pictures) @ embeddings.texts(said).T
        # A caption that two images share is true of both.
        words = np.unique(list(map(normalise, said)), return_inverse=True)[1]
        is_true = np.zeros((len(pictures), words.max() + 1), dtype=bool)
        is_true[owners, words] = True
        for column, pair in enumerate(pairs):
            (picture, text), row = pair, owners[column]
            self.true_pairs.append(self.index(*pair))
            others = np.flatnonzero(~is_true[:, words[column]])
            near = others[np.argsort(-cosines[others, column])[:_RIVALS]]
            self.add_ranking(f"{name}text to image", pair, [(pictures[i], text) for i in near])
            others = np.flatnonzero(~is_true[row, words])
            near = others[np.argsort(-cosines[row, others])[: 2 * _RIVALS]]
            self.add_ranking(f"{name}image to text", pair, [(picture, pairs[i][1]) for i in near])
            if len(others):
                other = pairs[generator.choice(near if column % 4 else others)][1]
                self.add_twins("other images", picture, text, other)
                if column % 3 == 0:
                    other = pairs[generator.choice(others if column % 2 else near)][1]
                    self.add_twins("whole captions", picture, text, other, as_whole=True)
