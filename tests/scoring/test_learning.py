"""``learn=True``, on a toy model whose word maps mislead the general head."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from faint import CAPTIONS, IMAGES, SHOWN, THINGS, Faint, chances, picture
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

from structscore import (
    CaptionVerifier,
    CropSegmentScorer,
    HardNegative,
    ImageIndex,
    Segmenter,
    make_pairs,
    similarity,
)
from structscore.heads._api import Head


def scorer(**params):
    return CropSegmentScorer(Faint(), **{"crop_sizes": [112], "learn": True} | params)


@pytest.fixture(scope="module")
def fitted():
    return scorer().fit(IMAGES[:60], CAPTIONS[:60])


def test_it_learns_what_presence_looks_like_for_this_model(fitted):
    before, after = (
        [chances(s, row) for row in range(60, 70)] for s in (scorer(learn=False), fitted)
    )
    assert np.max(before) < 0.5
    assert np.min(after, axis=0)[0] > 0.5 > np.max(after, axis=0)[1]


def test_it_is_seeded_and_survives_a_pickle_and_an_index(fitted, tmp_path):
    expected = fitted.similarity(IMAGES[60:], CAPTIONS[60:])
    again = scorer().fit(make_pairs(IMAGES[:60], CAPTIONS[:60]))
    assert again.head_.weights == fitted.head_.weights
    assert_array_equal(
        pickle.loads(pickle.dumps(fitted)).similarity(IMAGES[60:], CAPTIONS[60:]), expected
    )
    index = ImageIndex(fitted, compress=False).fit(IMAGES[60:])
    assert_allclose(index.search(CAPTIONS[60], k=10)[1], np.sort(expected[:, 0])[::-1], atol=1e-6)


def test_hard_negatives_are_trained_on_too():
    rows = [
        HardNegative(true, false)
        for true, false in zip(CAPTIONS[:30], CAPTIONS[30:60], strict=True)
    ]
    true, false = chances(scorer().fit(IMAGES[:30], rows), 65)
    assert true > 0.5 > false


def test_a_head_belongs_to_its_model_and_its_regions(fitted):
    def changed(**params):
        return (
            pickle.loads(pickle.dumps(fitted))
            .set_params(**params)
            .similarity(IMAGES[:1], ["a cat"])
        )

    with pytest.raises(ValueError, match=r"other weights under the name Faint. Fit it again"):
        changed(encoder=Shifted())
    with pytest.raises(ValueError, match="fitted with other regions"):
        changed(regions="exact")


class Shifted(Faint):
    def encode_texts(self, texts):
        return np.roll(super().encode_texts(texts), 1, axis=1)


Shifted.__name__ = "Faint"


def test_it_asks_for_a_fit_and_for_enough_pairs():
    with pytest.raises(NotFittedError, match="learn=True"):
        scorer().similarity(IMAGES[:1], ["a cat"])
    with pytest.raises(ValueError, match="needs captions"):
        scorer().fit(IMAGES)
    with pytest.raises(ValueError, match=r"at least 20 different images .* got 3"):
        scorer().fit(IMAGES[:3] * 10, CAPTIONS[:30])


def test_captions_that_are_out_of_step_with_their_images_are_refused():
    with pytest.raises(ValueError, match=r"do not seem to match: only \d+% .* same order"):
        scorer().fit(IMAGES[:60], CAPTIONS[1:61])


def test_with_enough_images_it_trains_a_network_whose_verdicts_the_verifier_gives(tmp_path):
    generator = np.random.default_rng(0)
    shown = generator.permuted(SHOWN[:260], axis=1)
    images = list(map(picture, shown))
    captions = [
        " and ".join(f"a {THINGS[t]}" for t in generator.permutation(row)[:3]) for row in shown
    ]
    fitted = make_pipeline(Segmenter(), scorer()).fit(images[:240], captions[:240])
    assert fitted[-1].head_.network["term.weight"].shape[1] == 64

    pairs = [(images[row], f"a {thing}") for row in range(240, 260) for thing in THINGS]
    is_true = [thing in shown[row] for row in range(240, 260) for thing in range(len(THINGS))]
    verifier = CaptionVerifier(scorer=fitted)
    assert np.mean(verifier.predict(pairs) == is_true) > 0.95
    assert_array_equal(
        clone(verifier).decision_function(pairs[:9]), verifier.decision_function(pairs[:9])
    )
    fitted[-1].head_.save(tmp_path)
    stored = replace(Head.load(tmp_path), model=fitted[-1].head_.model)
    before, fitted[-1].head_ = similarity(fitted, images[-3:], captions[-3:]), stored
    assert_allclose(similarity(fitted, images[-3:], captions[-3:]), before, atol=1e-3)
