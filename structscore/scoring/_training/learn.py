"""``learn=True``: training a head on the user's own pairs."""

from __future__ import annotations

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...heads._api import Head, ModelStamp
from ...samples._api import Picture, Samples
from .._comparison import SegmentComparison
from .data import Example, TrainingSet
from .network import train_head
from .weights import fit_head

_FEWEST_IMAGES, _MOST_PAIRS, _MOST_HELD_OUT = 20, 5000, 500
_LEAST_MATCHED = 0.7  # Of the images, which must score their own caption above another's.
_IMPORTANCE = {"rank: text to image": 10, "rank: image to text": 10, "rank": 3, "claims": 30}
_PULL = 30.0  # Towards the weights that the fit starts from, divided by the number of true pairs.


def learn_head(comparison: SegmentComparison, samples: Samples) -> Head:
    """Train the comparison's head on the true pairs of some samples, and on their negatives.

    The named weights are fitted on images that the network has not seen.
    """
    examples, negatives = _examples(samples)
    if len(examples) < _FEWEST_IMAGES:
        raise ValueError(
            f"learn=True needs at least {_FEWEST_IMAGES} different images that can be read, and "
            f"gains from a few hundred; got {len(examples)}."
        )
    _check_matched(comparison, examples)
    count, training_set = min(len(examples) // 2, _MOST_HELD_OUT), TrainingSet()
    pairs = [(picture, text) for picture, texts, _ in examples[:count] for text in texts]
    training_set.add_retrieval(comparison.embeddings, pairs)
    training_set.add_edits(pairs[:: 1 + len(pairs) // 1000])
    for picture, true, false in negatives:
        training_set.add_choice("negatives", picture, true, false)
    head = train_head(comparison, examples[count:], epochs=6)
    head = fit_head(replace(comparison, head=head), training_set, _IMPORTANCE, _PULL / len(pairs))
    comparison.embeddings.too_long.clear()
    return replace(head, model=ModelStamp.of(comparison.embeddings))


def _examples(samples: Samples) -> tuple[list[Example], list[tuple[Picture, Any, Any]]]:
    """Return evenly spaced images with their true captions, shuffled, and any hard negatives."""
    assert samples.text_rows is not None
    rows: dict[int, list[Any]] = defaultdict(list)
    for row, text in zip(samples.text_rows.tolist(), samples.texts, strict=True):
        rows[row].append(text)
    examples: dict[str, Any] = {}
    negatives = []
    for item in range(0, len(samples.items), 1 + len(samples.texts) // _MOST_PAIRS):
        picture, texts = samples.pictures[item], rows[samples.item_rows[item]]
        if isinstance(picture, Picture):
            if samples.layout != "retrieval":
                true, false = texts[::-1] if samples.layout == "two_by_two" and item % 2 else texts
                negatives.append((picture, true, false))
                texts = [true]
            examples.setdefault(picture.key, Example(picture, [])).captions.extend(texts)
    return [examples[key] for key in sorted(examples)], negatives


def _check_matched(comparison: SegmentComparison, examples: Sequence[Example]) -> None:
    """Refuse pairs that are no pairs, from which a head would learn that anything is true."""
    some, generator = examples[:200], random.Random(0)
    rows = [
        (picture, [texts[0], generator.choice(others)])
        for picture, texts, _ in some
        if (others := [e.captions[0] for e in some if e.captions[0] not in texts])
    ]
    if not rows:
        raise ValueError("learn=True needs captions that differ from image to image.")
    scores = comparison.paired(*zip(*rows, strict=True))
    if (share := np.mean(np.sign(scores[:, 0] - scores[:, 1])) / 2 + 0.5) < _LEAST_MATCHED:
        raise ValueError(
            f"The images and the captions do not seem to match: only {share:.0%} of the images fit "
            "their own caption better than another's. learn=True needs true pairs, so check that "
            "the rows of X and y are in the same order."
        )
