"""Fitting a head to true pairs: the lessons that they give, and the evidence for those."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from .._parallel import one_blas_thread
from ..evidence._api import Evidence, Queries, Reference, claims_in, read_captions
from ..heads._api import FOLDS, Head, Lessons, ModelStamp, adapt, fold_of
from ..samples._api import Picture, Samples, normalise, text_of
from ..text._api import SceneGraph
from ._comparison import SegmentComparison

TruePair = tuple[Picture, Any]

# The edits that make a caption false. Each caption gets one of those that change it.
_FALSIFYING: tuple[dict[str, Any], ...] = (
    {"pos": "noun", "edit": "external", "scope": "single"},
    {"pos": "noun", "edit": "permute"},
    {"pos": "adj", "edit": "color_in", "scope": "single"},
    {"pos": "adj", "edit": "antonym", "scope": "single"},
    {"pos": "verb", "edit": "external", "scope": "single"},
    {"pos": "num", "edit": "count", "scope": "single"},
    {"pos": "adp", "edit": "spatial", "scope": "single"},
)
_RIVALS = 4
_PROTOTYPES = 256
_MOST_PAIRS = 5000
_MOST_EDITS = 1000
_FEWEST_IMAGES = 20


def learn_head(comparison: SegmentComparison, samples: Samples) -> Head:
    """Adapt the comparison's head to the true pairs of some samples, and to their negatives."""
    lessons = Lessons()
    pairs = _true_pairs(samples, lessons)
    if (count := len({picture.key for picture, _ in pairs})) < _FEWEST_IMAGES:
        raise ValueError(
            f"learn=True needs at least {_FEWEST_IMAGES} different images that can be read, and "
            f"gains from a few hundred; got {count}."
        )
    add_retrieval(lessons, comparison, pairs)
    add_edits(lessons, pairs[:: 1 + len(pairs) // _MOST_EDITS])
    if not lessons.twins:
        raise ValueError("learn=True needs captions that differ from image to image.")
    references = measure(comparison, pairs)
    evidence = gather(comparison, lessons, references)
    weights = adapt(comparison.head, lessons, evidence, comparison.foil_weight, len(pairs))
    return Head(weights, references[-1], ModelStamp.of(comparison.embeddings))


def _true_pairs(samples: Samples, lessons: Lessons) -> list[TruePair]:
    """Return the true pairs of evenly spaced images, and make lessons of their negatives."""
    is_flat, pairs = samples.layout == "retrieval", []
    assert samples.text_rows is not None
    rows: dict[int, list[Any]] = defaultdict(list)
    for row, text in zip(samples.text_rows.tolist(), samples.texts, strict=True):
        rows[row].append(text)
    for item in range(0, len(samples.items), 1 + len(samples.texts) // _MOST_PAIRS):
        picture, own = samples.pictures[item], rows[samples.row_of(item)]
        if isinstance(picture, Picture) and is_flat:
            pairs += [(picture, text) for text in own]
        elif isinstance(picture, Picture):
            true, false = own[::-1] if samples.layout == "two_by_two" and item % 2 else own
            lessons.choose("negatives", picture, true, false)
            pairs.append((picture, true))
    return pairs


def false_twins(captions: list[str], random_state: Any) -> dict[int, str]:
    """Return, by row, a false twin of each caption that some edit changes."""
    from ..edits import ContrastiveEditor

    generator = check_random_state(random_state)
    seed = int(generator.randint(2**31 - 1))
    options: dict[str, Any] = {"keep_grammar": True, "random_state": seed}
    edited = [ContrastiveEditor(**edit | options).fit_transform(captions) for edit in _FALSIFYING]
    twins = {}
    for row, (caption, *versions) in enumerate(zip(captions, *edited, strict=True)):
        if changed := [
            str(text) for text in versions if normalise(text) not in ("", normalise(caption))
        ]:
            twins[row] = changed[generator.randint(len(changed))]
    return twins


def add_edits(lessons: Lessons, pairs: Sequence[TruePair]) -> None:
    """Set each true caption against a small edit of it."""
    for row, twin in false_twins([str(text_of(text)) for _, text in pairs], 0).items():
        lessons.choose("edits", *pairs[row], twin)


def add_retrieval(
    lessons: Lessons, comparison: SegmentComparison, pairs: Sequence[TruePair], name: str = ""
) -> None:
    """Set each true pair against the other images and captions of its fold."""
    generator = np.random.default_rng(0)
    for fold in range(FOLDS):
        if not (own := [pair for pair in pairs if fold_of(pair[0]) == fold]):
            continue
        pictures = list({picture.key: picture for picture, _ in own}.values())
        rows = {picture.key: row for row, picture in enumerate(pictures)}
        owners, said = np.array([rows[p.key] for p, _ in own]), [text_of(t) for _, t in own]
        images, texts = _vectors(comparison, pictures, said)
        cosines = images @ texts.T
        # A caption that two images share is true of both.
        words = np.unique(list(map(normalise, said)), return_inverse=True)[1]
        is_true = np.zeros((len(pictures), words.max() + 1), dtype=bool)
        is_true[owners, words] = True
        for column, (picture, text) in enumerate(own):
            row, true = owners[column], lessons.number(picture, text)
            others = np.flatnonzero(~is_true[:, words[column]])
            near = others[np.argsort(-cosines[others, column])[:_RIVALS]]
            lessons.rank(f"{name}text to image", true, [(pictures[i], text) for i in near])
            others = np.flatnonzero(~is_true[row, words])
            near = others[np.argsort(-cosines[row, others])[: 2 * _RIVALS]]
            lessons.rank(f"{name}image to text", true, [(picture, own[i][1]) for i in near])
            if len(others):
                other = own[generator.choice(near if column % 4 else others)][1]
                lessons.judge("other images", picture, text, other)
                if column % 3 == 0:
                    other = own[generator.choice(others if column % 2 else near)][1]
                    lessons.judge("whole captions", picture, text, other, as_whole=True)


def measure(comparison: SegmentComparison, pairs: Sequence[TruePair]) -> list[Reference]:
    """Return the reference of each fold, from the other folds' pairs, and then that of all."""
    from sklearn.cluster import KMeans

    def prototypes(vectors: np.ndarray) -> np.ndarray:
        distinct = np.unique(vectors, axis=0)
        if len(distinct) <= _PROTOTYPES:
            return distinct
        return KMeans(_PROTOTYPES, n_init=1, random_state=0).fit(distinct).cluster_centers_

    general, pictures = Reference.encode(comparison.embeddings), [picture for picture, _ in pairs]
    sample = list({picture.key: picture for picture in pictures}.values())
    views = comparison.regions.each(sample[:: 1 + len(sample) // 100])
    spread = float(np.mean([general.unit(view.vectors) for _, view in views]))
    images, texts = _vectors(comparison, pictures, [text_of(text) for _, text in pairs])
    folds = np.array(list(map(fold_of, pictures)))
    chosen = (folds != fold if (folds != fold).any() else folds >= 0 for fold in range(FOLDS + 1))
    measured = replace(general, nouns=None, spread=spread)
    return [
        replace(measured, images=prototypes(images[rows]), captions=prototypes(texts[rows]))
        for rows in chosen
    ]


def gather(
    comparison: SegmentComparison, lessons: Lessons, references: Sequence[Reference]
) -> Evidence:
    """Return the evidence of every pair of the lessons, in their order."""
    texts, numbers = {}, defaultdict(list)
    for number, (picture, text, _) in enumerate(lessons.pairs):
        texts[text if isinstance(text, str) else id(text)] = text
        numbers[picture.key].append(number)
    by_word = comparison.regions.is_grid
    read = dict(zip(texts, read_captions(list(texts.values()), by_word, True, True), strict=True))
    each = [read[text if isinstance(text, str) else id(text)] for _, text, _ in lessons.pairs]
    for number, query in enumerate(each):
        if comparison.global_weight == 1:
            each[number] = query = query._replace(mixtures=query.mixtures[-1:])
        if lessons.pairs[number].as_whole:
            claims = claims_in(SceneGraph(), query.segments.text, query.whole.text)
            each[number] = query._replace(claims=claims, sentences=[query.whole.text])
    queries = Queries.embed(comparison.embeddings, references[-1], each)
    # The fit finds the weight of the boxes' lead.
    comparison = replace(comparison, head=Head({"lead": 1.0}))
    groups, tables, order = list(numbers.values()), [], []
    pictures = [lessons.pairs[group[0]].picture for group in groups]
    for [position], view in comparison.regions.each(pictures):
        reference = references[fold_of(pictures[position])]
        own = replace(queries.take(groups[position]), reference=reference)
        with one_blas_thread():
            tables.append(comparison.evidence(view, own))
            tables[-1].whole.update(comparison.match(view, own).columns())
        order += groups[position]
    return Evidence.stack(tables).reordered(np.array(order))


def _vectors(
    comparison: SegmentComparison, pictures: Sequence[Picture], texts: Sequence[str]
) -> tuple[np.ndarray, np.ndarray]:
    return comparison.embeddings.images(pictures), comparison.embeddings.texts(texts)
