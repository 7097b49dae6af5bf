"""Hubness learnt from unlabelled data, and probabilities learnt from labels."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from toys import PIXELS, Plain, noise, scene

from structscore import CropSegmentScorer, Encoder, Segmenter, Segments, make_pairs, similarity

BANK = [noise(seed) for seed in range(5, 9)], ["a cat", "a red dog", "blue"]
IMAGES = [noise(0), noise(1)]
CAPTION = "a red cat and a blue dog"


def test_the_offsets_against_their_definition(tiny_siglip):
    plain = Plain(tiny_siglip)
    scorer = CropSegmentScorer(Encoder(tiny_siglip, precision="float32"), global_weight=0.6)
    before = scorer.fit(IMAGES).similarity(IMAGES, [CAPTION])[:, 0]

    def hubness(similarities):
        return 0.2 * 0.03 * np.log(np.exp(similarities.astype(float) / 0.03).mean(axis=1))

    of_images = hubness(plain.images(IMAGES) @ plain.texts(BANK[1]).T)
    of_texts = hubness(plain.texts(["red cat", "blue dog", CAPTION]) @ plain.images(BANK[0]).T)
    expected = before - of_images - 0.6 * of_texts[-1] - 0.4 * of_texts.mean()
    scorer.set_params(calibrate=True).fit(*BANK)
    assert_allclose(scorer.similarity(IMAGES, [CAPTION])[:, 0], expected, atol=1e-5)
    assert_allclose(
        scorer.decision_function(make_pairs(IMAGES, [CAPTION] * 2)), expected, atol=1e-5
    )


def test_the_bank_needs_no_pairing_and_survives_a_pickle(tiny_siglip):
    def fitted(images, captions):
        scorer = CropSegmentScorer(tiny_siglip, calibrate=True)
        return make_pipeline(Segmenter(), scorer).fit(images, captions)

    shuffled = pickle.loads(pickle.dumps(fitted(BANK[0][::-1] * 2, BANK[1][::-1])))
    assert_array_equal(*(similarity(p, IMAGES, [CAPTION]) for p in (fitted(*BANK), shuffled)))


def test_fit_changes_nothing_unless_asked(tiny_siglip):
    scorer = CropSegmentScorer(tiny_siglip)
    expected = scorer.similarity(IMAGES, [CAPTION])
    assert_array_equal(scorer.fit(IMAGES, ["a", "b"]).similarity(IMAGES, [CAPTION]), expected)
    with pytest.raises(NotFittedError, match=r"calibrate=True.* Call fit"):
        scorer.set_params(calibrate=True).similarity(IMAGES, [CAPTION])
    scorer.fit(*BANK).set_params(calibrate=False)
    assert_array_equal(scorer.similarity(IMAGES, [CAPTION]), expected)


def test_a_bank_needs_captions_and_belongs_to_its_model(tiny_siglip, tiny_clip):
    scorer = CropSegmentScorer(tiny_siglip, calibrate=True)
    with pytest.raises(ValueError, match="needs captions"):
        scorer.fit(IMAGES)
    with pytest.raises(ValueError, match="Fit it again"):
        scorer.fit(*BANK).set_params(encoder=tiny_clip).similarity(IMAGES, [CAPTION])


def test_scikit_learn_turns_scores_into_probabilities(bag):
    things = list(PIXELS)
    rows = [(seen, said) for seen in things for said in things] * 3
    pairs = make_pairs([scene(seen) for seen, _ in rows], [Segments(said) for _, said in rows])
    labels = np.array([seen == said for seen, said in rows])
    classifier = CalibratedClassifierCV(LogisticRegression(), cv=2)
    model = make_pipeline(CropSegmentScorer(bag, crop_sizes=[224]), classifier).fit(pairs, labels)
    probabilities = model.predict_proba(pairs)[:, 1]
    assert probabilities[labels].min() > 0.5 > probabilities[~labels].max()
