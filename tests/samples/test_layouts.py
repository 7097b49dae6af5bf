"""Each form of X and y, by value. Two of the toy's phrases have cosine 1, 1/2 or 0."""

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline
from toys import scene, swaps

from structscore import (
    CropSegmentScorer,
    GlobalScorer,
    HardNegative,
    Segmenter,
    make_pairs,
    similarity,
)

THINGS = ["red cat", "blue cat", "blue dog"]
IMAGES = [scene(thing) for thing in THINGS]
COSINES = np.array([[1, 0.5, 0], [0.5, 1, 0.5], [0, 0.5, 1]])


@pytest.fixture(params=["global", "pipeline"])
def scorer(request, bag):
    if request.param == "global":
        return GlobalScorer(bag)
    return make_pipeline(Segmenter(), CropSegmentScorer(bag, crop_sizes=[112], foil_weight=0))


def test_true_pairs(scorer):
    assert_allclose(similarity(scorer, IMAGES, THINGS), COSINES, atol=1e-6)
    assert_allclose(similarity(scorer, IMAGES[:2], THINGS), COSINES[:2], atol=1e-6)
    assert scorer.score(IMAGES, THINGS) == 1
    crossed = ["blue cat", "red cat", "blue dog"]
    assert scorer.score(IMAGES, crossed) == pytest.approx(1 / 3)
    assert scorer.score(IMAGES, crossed, sample_weight=[1, 1, 6]) == pytest.approx(6 / 8)


def test_lists_of_captions_equal_repeated_rows(scorer):
    lists = [["red cat", "blue cat"], ["blue dog"]]
    assert_allclose(similarity(scorer, IMAGES[::2], lists), COSINES[::2], atol=1e-6)
    repeated = [IMAGES[0], IMAGES[0].copy(), IMAGES[2]]
    assert scorer.score(IMAGES[::2], lists) == scorer.score(repeated, THINGS) == 2 / 3


def test_hard_negatives(scorer):
    y = [HardNegative("red cat", "blue dog"), HardNegative("red cat", "blue cat")]
    assert_allclose(similarity(scorer, IMAGES[:2], y), [[1, 0], [0.5, 1]], atol=1e-6)
    assert scorer.score(IMAGES[:2], y) == 0.5


def test_two_by_two_is_instance_image_caption(scorer):
    X = [(IMAGES[0], IMAGES[1]), (IMAGES[0], IMAGES[2])]
    y = [("red cat", "blue dog"), ("red cat", "blue dog")]
    expected = [[[1, 0], [0.5, 0.5]], [[1, 0], [0, 1]]]
    assert_allclose(similarity(scorer, X, y), expected, atol=1e-6)
    assert scorer.score(X, y) == 0.5
    stacked = np.array([[np.asarray(image) for image in row] for row in X])
    assert_allclose(similarity(scorer, stacked, np.array(y)), expected, atol=1e-6)
    assert_allclose(similarity(scorer, stacked, pd.DataFrame(y)), expected, atol=1e-6)


def test_texts_against_texts(bag):
    assert_allclose(GlobalScorer(bag).similarity(THINGS, THINGS[:2]), COSINES[:, :2], atol=1e-6)
    assert GlobalScorer(bag).score(THINGS, ["red", "cat", "dog"]) == pytest.approx(2 / 3)


def test_a_pair_table(scorer):
    pairs = make_pairs(IMAGES, ["red cat"] * 3)
    assert_allclose(scorer.decision_function(pairs), COSINES[0], atol=1e-6)
    assert_allclose(scorer.score_samples(pairs), COSINES[0], atol=1e-6)
    assert_allclose(scorer.transform(pairs), COSINES[:, :1], atol=1e-6)
    assert scorer.score(make_pairs(IMAGES, THINGS)) == 1


@pytest.mark.parametrize("container", [list, tuple, iter, lambda rows: list(map(list, rows))])
def test_tuples_are_a_pair_table(scorer, container):
    rows = [(image, "red cat") for image in IMAGES]
    assert_allclose(scorer.decision_function(container(rows)), COSINES[0], atol=1e-6)
    assert_allclose(similarity(scorer, container(rows))[:, 0], COSINES[0], atol=1e-6)
    assert scorer.fit(rows, [1, 0, 0]).score(zip(IMAGES, THINGS, strict=True)) == 1


def test_two_images_or_two_texts_are_no_pair(bag, tmp_path):
    IMAGES[0].save(path := str(tmp_path / "a.png"))
    scorer = GlobalScorer(bag)
    rows = [(path, "red cat"), (path, "red IMG_2041.jpg")]
    for X in (rows, np.array(rows)):
        assert_allclose(scorer.decision_function(X), [1, 0.5**0.5], atol=1e-6)
    for X in ([(path, path)], [(path, IMAGES[1])], [("red cat", "blue dog")]):
        with pytest.raises(TypeError, match=r"\(image, text\) tuples"):
            scorer.decision_function(X)
        assert scorer.similarity(X, [("red cat", "blue dog")]).shape == (1, 2, 2)


def test_every_kind_of_image_and_container(scorer, tmp_path):
    paths = [tmp_path / f"{i}.png" for i in range(3)]
    for image, path in zip(IMAGES, paths, strict=True):
        image.save(path)
    bare = [str(path.with_suffix("")) for path in paths]
    for path, copy in zip(paths, bare, strict=True):
        (tmp_path / copy).write_bytes(path.read_bytes())
    stack = np.stack([np.asarray(image) for image in IMAGES])
    for X in [
        paths,
        bare,
        np.array(list(map(str, paths))),
        pd.Series(paths, index=[9, 3, 5]),
        pd.DataFrame({"file": paths}),
        [path.read_bytes() for path in paths],
        (image for image in IMAGES),
        stack,
        torch.from_numpy(stack).permute(0, 3, 1, 2) / 255,
    ]:
        assert_allclose(similarity(scorer, X, pd.Series(THINGS)), COSINES, atol=1e-6)


def test_a_constant_model_scores_zero(scorer, bag):
    vector = np.random.default_rng(0).normal(size=771)
    bag.encode_images = bag.encode_texts = lambda inputs: np.tile(vector, (len(inputs), 1))
    images = [scene("red cat", size=(8, 8 + i)) for i in range(13)]
    captions = [f"{i} red cats and a blue dog" for i in range(13)]
    assert scorer.score(images, captions) == 0
    assert scorer.score(images, [HardNegative(caption, "dog") for caption in captions]) == 0
    assert scorer.score(*swaps(3)) == 0
