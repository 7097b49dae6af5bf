"""Claims, on drawn pictures and a toy model that sees shapes by their colour and nothing else."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, logit
from toys import PIXELS, Spotter, draw, noise, scene, static, swaps

from structscore import CropSegmentScorer, Segments, make_pairs
from structscore.evidence._reference import NOUNS
from structscore.heads._api import find_head
from structscore.inspection import explain

SMALL = {"crop_sizes": [32, 56]}
CAT_LEFT_ABOVE = draw(("cat", 50, 50, 20), ("dog", 170, 170, 20))
THREE_CATS = draw(*[("cat", x, 50, 14) for x in (40, 110, 180)], ("dog", 60, 160, 40))


def chances(encoder, image, caption, kind, **params):
    claims = explain(CropSegmentScorer(encoder, **SMALL | params), image, caption).claims
    return claims["probability"][claims["kind"] == kind].to_numpy()


@pytest.mark.parametrize(
    ("image", "kind", "true", "false"),
    [
        (CAT_LEFT_ABOVE, "object", "a cat", "a hat"),
        (CAT_LEFT_ABOVE, "absence", "a cat with no hat", "a cat with no dog"),
        (CAT_LEFT_ABOVE, "absence", "no hats", "no cats"),
        (THREE_CATS, "count", "three cats and one dog", "one cat and three dogs"),
        (THREE_CATS, "attribute", "a small cat and a large dog", "a large cat and a small dog"),
        (CAT_LEFT_ABOVE, "position", "a cat to the left of a dog", "a cat to the right of a dog"),
        (CAT_LEFT_ABOVE, "position", "a dog below a cat", "a cat below a dog"),
        (CAT_LEFT_ABOVE, "position", "a dog in front of a cat", "a dog behind a cat"),
        (CAT_LEFT_ABOVE, "position", "a cat on the left", "a cat on the right"),
    ],
)
def test_the_true_claim_is_likely_and_the_false_one_is_not(image, kind, true, false):
    assert chances(Spotter(), image, true, kind).min() > 0.6
    assert chances(Spotter(), image, false, kind).max() < 0.4
    scorer = CropSegmentScorer(Spotter(), **SMALL)
    assert np.subtract(*scorer.similarity([image], [true, false])[0]) > 0


def test_presence_and_its_cost_against_the_documented_formula(bag):
    image, w = scene("red cat", "blue dog", size=(224, 224)), find_head("toy", "exact").weights
    halves, whole = np.array([[1, 0, 1, 0], [0, 1, 0, 1]]) / 2**0.5, np.full(4, 0.5)
    nouns = np.zeros((len(NOUNS.split()), 4))
    nouns[[NOUNS.split().index(name) for name in ("cat", "dog")], 2:] = np.eye(2)
    centred = nouns - nouns.mean(axis=0)
    cat = centred[NOUNS.split().index("cat")] / np.std(halves @ centred.T)
    statistics = {"bias": 1, "peak": halves[0] @ cat, "broad": halves[0] @ cat}
    statistics |= {"mean": np.mean(halves @ cat), "whole": whole @ cat}
    present = sum(w[f"presence.{name}"] * value for name, value in statistics.items())
    slope, shift = (w[f"score.{p}"] + w.get(f"score.{p}.absence", 0) for p in ("slope", "shift"))
    loss = np.exp(slope) * (np.logaddexp(0, present - shift) - np.logaddexp(0, -shift))

    scorer = CropSegmentScorer(bag, crop_sizes=[(112, 224)], overlap=False, foil_weight=0.3)
    result = explain(scorer, image, "no cat")
    absence = result.claims.query("kind == 'absence'")["probability"].item()
    assert logit(absence) == pytest.approx(-present, abs=1e-3)
    lost = 0.3 * expit(w["score.bias"] + loss)
    assert result.parts["share"].iloc[-1] == pytest.approx(-lost, abs=1e-5)


def test_a_claim_is_never_likelier_than_its_things():
    caption = "two red hats on a cat to the left of a dog"
    claims = explain(CropSegmentScorer(Spotter(), **SMALL), CAT_LEFT_ABOVE, caption).claims
    of_hats = claims[claims["text"].str.contains("hats")]
    assert {"object", "attribute", "count", "relation"} <= set(of_hats["kind"])
    assert of_hats["probability"].max() == of_hats["probability"].iloc[0] < 0.5
    assert claims.loc[claims["probability"].idxmin(), "text"] == "hats"


def test_one_of_the_alternatives_is_enough():
    [cat], [either], [neither] = (
        chances(Spotter(), draw(("cat", 50, 50, 20)), caption, "object")
        for caption in ("a cat", "a dog or a cat", "a dog or a hat")
    )
    assert either == pytest.approx(cat)
    assert neither < 0.5 < cat


def test_what_is_on_a_thing_is_above_it():
    hatted = draw(("hat", 100, 70, 20), ("cat", 100, 120, 24))
    true, false = (
        chances(Spotter(), hatted, c, "relation") for c in ("a hat on a cat", "a cat on a hat")
    )
    assert true > false + 0.1


def test_an_unmeasured_models_range_of_similarities_does_not_matter():
    class Squeezed(Spotter):
        def encode_images(self, images):
            vectors = super().encode_images(images)
            vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
            return np.column_stack([vectors, np.full(len(images), 10)])

        def encode_texts(self, texts):
            return np.pad(super().encode_texts(texts), ((0, 0), (0, 1)))

    wide, narrow = (
        explain(CropSegmentScorer(model, **SMALL), THREE_CATS, "a cat above a dog and a hat")
        for model in (Spotter(), Squeezed())
    )
    assert narrow.parts["similarity"].max() < 0.2 * wide.parts["similarity"].max()
    assert_allclose(narrow.claims["probability"], wide.claims["probability"], atol=1e-3)


def test_an_attribute_is_read_where_its_object_is_with_no_second_object(bag):
    image, halves = scene("red cat", "blue dog"), {"crop_sizes": [(112, 224)]}
    assert chances(bag, image, "a red cat", "attribute", **halves) > 0.8
    assert chances(bag, image, "a blue cat", "attribute", **halves) < 0.2


def test_a_denied_thing_is_absent_if_it_lacks_the_attribute(bag):
    image, halves = scene("red cat", "blue dog"), {"crop_sizes": [(112, 224)]}
    assert chances(bag, image, "no blue cat", "absence", **halves) > 0.8
    assert chances(bag, image, "no red cat", "absence", **halves) < 0.2


def test_a_role_is_judged_against_its_reverse():
    class Roles(Spotter):
        def encode_texts(self, texts):
            hats = ["cat dog hat" if text == "dog chasing cat" else text for text in texts]
            return super().encode_texts(hats)

    # The picture has no hat, so the phrase that is taken to have one fits worse.
    captions = ("dog chasing cat", "cat chasing dog")
    [false], [true] = (chances(Roles(), CAT_LEFT_ABOVE, caption, "role") for caption in captions)
    assert true > 0.8
    assert false < true - 0.05
    bias = find_head("toy", "exact").weights["role.bias"]
    assert logit(true) + logit(false) == pytest.approx(2 * bias, abs=1e-3)


def boxes_of(*things):
    corners = ("xmin", "ymin", "xmax", "ymax")
    return [
        {"label": label, "score": 0.99, "box": dict(zip(corners, box, strict=True))}
        for label, *box in things
    ]


def test_a_detectors_boxes_are_counted_and_only_for_a_count():
    image = draw(*[("cat", x, 50, 14) for x in (40, 110, 180)], background=static())
    calls = []

    def detector(seen):
        calls.append(seen.size)
        cats = [("cat", x - 14, 36, x + 14, 64) for x in (40, 110, 180)]
        return boxes_of(*cats, ("dog", 40, 140, 90, 200))

    counts = [
        chances(Spotter(), image, f"{count} cats", "count", detector=detector).item()
        for count in ("two", "three", "four")
    ]
    assert counts[1] > 0.8 > 0.5 > max(counts[0], counts[2])
    chances(Spotter(), image, "a cat and some dogs", "count", detector=detector)
    assert calls == [(224, 224)] * 3


@pytest.mark.parametrize("detector", [3, lambda image: [(0, 0, 5, 5)]])
def test_a_bad_detector_is_named(detector):
    with pytest.raises(TypeError, match="detector must"):
        CropSegmentScorer(Spotter(), detector=detector, **SMALL).similarity(
            [THREE_CATS], ["two cats"]
        )


def test_a_scorer_that_was_pickled_without_a_detector_still_scores(bag):
    scorer = CropSegmentScorer(bag, crop_sizes=[(112, 224)])
    del scorer.detector
    restored = pickle.loads(pickle.dumps(scorer))
    assert (restored.get_params()["detector"], restored.score(*swaps(1))) == (None, 1)


def test_hand_made_segments_get_the_captions_claims(bag):
    caption = Segments("a blue cat and a red dog", ["something else"])
    halves = {"crop_sizes": [(112, 224)]}
    assert chances(bag, scene("red cat", "blue dog"), caption, "attribute", **halves).max() < 0.1


@pytest.mark.parametrize("regions", ["patches", "pooled"])
def test_a_pair_scores_the_same_in_any_company(tiny_siglip, regions):
    images = [CAT_LEFT_ABOVE, THREE_CATS, noise(0), scene(*PIXELS)]
    captions = [
        "a red cat and a blue dog",
        "three cats and one dog",
        "a large cat chasing a small dog",
        "a cat without a hat above a dog",
    ]
    scorer = CropSegmentScorer(tiny_siglip, regions=regions, foil_weight=1)
    together = scorer.similarity(images, captions)
    alone = [[scorer.similarity([i], [c]).item() for c in captions] for i in images]
    assert_allclose(together, alone, atol=1e-4)
    assert_allclose(
        scorer.decision_function(make_pairs(images, captions)), np.diag(alone), atol=1e-4
    )
    assert (scorer.set_params(foil_weight=0).similarity(images, captions) - together).max() > 0.01


def test_a_new_caption_costs_one_text_for_each_new_phrase_and_word(tiny_siglip, passes):
    scorer = CropSegmentScorer(tiny_siglip, regions="patches")
    scorer.similarity([noise(0)], ["a red cat and a blue dog"])
    before = passes["texts"]
    scorer.similarity([noise(0)], ["a blue dog, a red cat and a blue lynx"])
    # The caption, "blue lynx" and "lynx".
    assert (passes["texts"] - before, passes["images"]) == (3, 1)


@pytest.mark.parametrize(
    "params", [{"foil_weight": -1}, {"global_weight": 1.5}, {"calibrate": "yes"}]
)
def test_bad_values_name_the_parameter(bag, params):
    with pytest.raises(ValueError, match=next(iter(params))):
        CropSegmentScorer(bag, **params).score(*swaps(1))
