"""``learn=True``, on a toy model whose word maps mislead the general head."""

import itertools
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from sklearn.exceptions import NotFittedError

from structscore import CropSegmentScorer, HardNegative, ImageIndex, make_pairs
from structscore.inspection import explain

THINGS = ("cat", "dog", "horse", "cow", "bird", "fish", "tree", "car", "boat", "chair", "cup")


class Faint:
    """A picture's four quarters each show a thing, which its patch barely matches."""

    def encode_patches(self, images):
        grids = np.array([np.asarray(image.resize((2, 2), 0))[..., 0] // 20 for image in images])
        noise = np.random.default_rng(0).normal(size=(4, 64))
        patches = np.eye(64)[grids.reshape(-1, 4)] + noise * (np.arange(64) >= len(THINGS))
        return self.encode_images(images), patches

    def encode_images(self, images):
        return np.ones((len(images), 64))

    def encode_texts(self, texts):
        def vector(text):
            named = np.eye(64)[: len(THINGS)][[thing in text.split() for thing in THINGS]]
            other = np.random.default_rng(list(text.encode())).normal(size=64) / 8
            return named.sum(axis=0) if len(named) else other * (np.arange(64) >= len(THINGS))

        return np.array(list(map(vector, texts)))


def picture(things):
    quarters = np.repeat(np.uint8(20) * np.array(things, np.uint8).reshape(2, 2, 1), 3, axis=2)
    return Image.fromarray(quarters).resize((32, 32), 0)


SHOWN = np.random.default_rng(0).permutation(list(itertools.combinations(range(len(THINGS)), 4)))
IMAGES = [picture(things) for things in SHOWN[:70]]
CAPTIONS = [" and ".join(f"a {THINGS[thing]}" for thing in things[:3]) for things in SHOWN[:70]]


def scorer(**params):
    return CropSegmentScorer(Faint(), **{"crop_sizes": [112], "learn": True} | params)


def chances(estimator, row):
    """Return the probabilities of a thing that a picture shows, and of one that it does not."""
    absent = min(set(range(len(THINGS))) - set(SHOWN[row]))
    caption = f"a {THINGS[SHOWN[row][3]]} and a {THINGS[absent]}"
    return explain(estimator, IMAGES[row], caption).claims["probability"].to_numpy()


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


def test_hard_negatives_are_lessons_too():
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
    with pytest.raises(ValueError, match="other regions or another judge"):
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
