"""The method's values: against plain transformers, brute force and sums done by hand."""

import itertools
import tracemalloc

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from PIL import Image
from sklearn.base import clone
from sklearn.datasets import load_sample_images
from sklearn.pipeline import make_pipeline
from toys import Plain, noise, scene, swaps

from structscore import (
    CropSegmentScorer,
    Encoder,
    GlobalScorer,
    Segmenter,
    Segments,
    make_pairs,
    similarity,
)
from structscore.datasets import load_sample_scenes
from structscore.heads._matching import aggregate, match
from structscore.regions._crops import PUBLISHED_SIZES, make_boxes

CAPTION = "a red cat and a blue dog"
SEGMENTS = ["red cat", "blue dog", CAPTION]


def paper_score(plain, image, sizes, divisor):
    width, height = (int(224 * side / min(image.size)) for side in image.size)
    left, top = (width - 224) // 2, (height - 224) // 2
    image = image.resize((width, height), Image.BICUBIC).crop((left, top, left + 224, top + 224))
    crops = [
        image.crop((x, y, x + w, y + h))
        for w, h in sizes
        for x in range(0, 225 - w, w // divisor)
        for y in range(0, 225 - h, h // divisor)
    ]
    if plain.model.config.model_type == "clip":
        crops = [crop.resize((32, 32), Image.BICUBIC) for crop in crops]
    return len(crops), (plain.images(crops) @ plain.texts(SEGMENTS).T).max(axis=0).mean()


@pytest.mark.parametrize("model", ["tiny_siglip", "tiny_clip"])
@pytest.mark.parametrize(("overlap", "n_crops"), [(True, 270), (False, 86)])
def test_as_published_is_the_papers_method(model, overlap, n_crops, request):
    folder, image = request.getfixturevalue(model), noise(0, (333, 250))
    sizes = [(32, 32), (56, 56), (112, 112), (224, 224), (56, 112), (112, 56)]
    count, expected = paper_score(Plain(folder), image, sizes, 2 if overlap else 1)
    scorer = CropSegmentScorer.as_published(folder).set_params(overlap=overlap).fit([image])
    assert count == len(scorer.boxes_) == n_crops
    assert scorer.similarity([image], [CAPTION]).item() == pytest.approx(expected, abs=1e-5)


@pytest.mark.real_model
def test_as_published_on_the_real_model():
    scorer, image = CropSegmentScorer.as_published(crop_sizes=[(112, 224)]), noise(0)
    _, expected = paper_score(Plain(scorer.encoder.name_or_folder), image, [(112, 224)], 2)
    assert scorer.similarity([image], [CAPTION]).item() == pytest.approx(expected, abs=1e-5)


@pytest.mark.real_model
def test_regions_bind_colours_where_the_plain_model_does_not():
    scenes = load_sample_scenes()
    chosen = [i for i, tag in enumerate(scenes.tags) if tag == "color"]
    X, y = [scenes.images[i] for i in chosen], [scenes.captions[i] for i in chosen]
    assert make_pipeline(Segmenter(), CropSegmentScorer()).score(X, y) >= 5 / 6
    assert GlobalScorer().score(X, y) <= 1 / 6


@pytest.mark.real_model
def test_claims_solve_the_other_sample_scenes_too():
    scenes = load_sample_scenes()
    chosen = [i for i, tag in enumerate(scenes.tags) if tag != "color"]
    X, y = [scenes.images[i] for i in chosen], [scenes.captions[i] for i in chosen]
    assert CropSegmentScorer().score(X, y) >= 3 / 6
    assert CropSegmentScorer(foil_weight=0).score(X, y) <= 1 / 6


def test_as_published_is_float32_and_leaves_the_given_encoder_alone():
    encoder = Encoder("some/model", precision="bfloat16", batch_size=3)
    published = CropSegmentScorer.as_published(encoder).encoder
    assert (published.precision, published.batch_size) == ("float32", 3)
    assert encoder.precision == "bfloat16"


def test_scores_worked_by_hand(bag):
    """A half matches its own words with cosine 1 and a half-right phrase with 1/2."""
    scorer = CropSegmentScorer.as_published(bag, crop_sizes=[(112, 224), 224], overlap=False)
    X, y = swaps(1)
    image = scene("red cat", "blue dog", size=(224, 224))
    whole_against_phrase = 2**-0.5
    expected = [[1, (2 * whole_against_phrase + 1) / 3]]
    assert_allclose(scorer.similarity([image], list(y[0])), expected, atol=1e-6)
    assert (scorer.score(X, y), GlobalScorer(bag).score(X, y)) == (1, 0)
    assert scorer.set_params(crop_sizes=[224]).score(X, y) == 0


def test_the_frame_covers_an_oblong_image_unless_it_is_centre_cropped(bag):
    image = scene("red cat", "blue dog", "blue dog", "blue dog", size=(400, 100))
    scorer = CropSegmentScorer.as_published(bag, crop_sizes=[56], overlap=False)
    assert scorer.similarity([image], ["red cat"]).item() == pytest.approx(0)
    scorer.set_params(center_crop=False)
    assert scorer.similarity([image], ["red cat"]).item() == pytest.approx(1)


@pytest.mark.parametrize("regions", ["pooled", "exact"])
def test_one_box_and_one_segment_is_the_global_score(tiny_siglip, regions):
    images, texts = [noise(0), noise(1)], [CAPTION, "a dog"]
    encoder = Encoder(tiny_siglip, precision="float32")
    pipeline = make_pipeline(
        Segmenter("none"),
        CropSegmentScorer(encoder, crop_sizes=[224], regions=regions, foil_weight=0),
    )
    plain = Plain(tiny_siglip)
    expected = plain.images(images) @ plain.texts(texts).T
    assert_allclose(similarity(pipeline, images, texts), expected, atol=1e-5)
    assert_allclose(GlobalScorer(encoder).similarity(images, texts), expected, atol=1e-5)


@pytest.mark.parametrize("regions", ["pooled", "exact"])
def test_global_weight_blends_in_the_plain_score(tiny_siglip, regions):
    images, texts = [noise(0), noise(1)], [CAPTION, "a dog"]
    encoder = Encoder(tiny_siglip, precision="float32")
    scorer = CropSegmentScorer(encoder, crop_sizes=[112], regions=regions, foil_weight=0)
    matched = scorer.set_params(global_weight=0).similarity(images, texts)
    whole = GlobalScorer(encoder).similarity(images, texts)
    assert np.abs(whole - matched).max() > 1e-3
    blend = scorer.set_params(global_weight=0.3).similarity(images, texts)
    assert_allclose(blend, 0.3 * whole + 0.7 * matched, atol=1e-5)


def test_hand_made_segments_are_the_ones_scored(bag):
    scorer = CropSegmentScorer.as_published(bag, crop_sizes=[224])
    score = scorer.similarity([scene("red cat")], [Segments("red cat", ["dog"])])
    assert score.item() == pytest.approx((1 + 0) / 2)


def test_auto_pools_for_siglip_alone(tiny_siglip, tiny_clip, bag):
    chosen = [CropSegmentScorer(e).fit([noise(0)]).regions_ for e in (tiny_siglip, tiny_clip, bag)]
    assert chosen == ["pooled", "exact", "exact"]
    with pytest.raises(ValueError, match="regions='pooled' needs a SigLIP"):
        CropSegmentScorer(tiny_clip, regions="pooled").fit([noise(0)])


@pytest.mark.real_model
def test_the_default_model_takes_patches_and_its_crop_and_segment_settings_count():
    photo, caption = load_sample_images().filenames[:1], ["a red tower above green trees by a lake"]
    pipe = make_pipeline(Segmenter(), CropSegmentScorer()).fit(photo)
    changes = [{"segmenter__granularity": "fine"}, {"cropsegmentscorer__overlap": False}, {}]
    scores = {similarity(clone(pipe).set_params(**c), photo, caption).item() for c in changes}
    assert (pipe[-1].regions_, len(scores)) == ("patches", 3)
    assert CropSegmentScorer(global_weight=0, foil_weight=0).fit(photo).regions_ == "pooled"


def test_the_cost_is_told_before_a_long_exact_run_and_not_once_it_is_cached(bag, caplog, tmp_path):
    bag.cache_key, told, encode = str(tmp_path), [], bag.encode_images
    bag.encode_images = lambda images: told.append("540 crops" in caplog.text) or encode(images)
    for _ in range(2):
        CropSegmentScorer.as_published(bag).score(*swaps(1))
    assert told[0]
    assert caplog.text.count("540 crops") == 1


@pytest.mark.parametrize(("stride", "lefts"), [(60, [0, 60, 120]), (0.25, range(0, 125, 25))])
def test_any_stride(stride, lefts):
    assert make_boxes([(100, 224)], True, stride).tolist() == [[x, 0, x + 100, 224] for x in lefts]


def test_the_grid_is_part_of_the_overlapping_boxes():
    grid, overlapping = (make_boxes(PUBLISHED_SIZES, overlap) for overlap in (False, True))
    assert set(map(tuple, grid)) < set(map(tuple, overlapping))


def aggregated(similarities, captions, aggregation):
    """Row 0 of a batch is padding."""
    table = torch.tensor(np.pad(similarities, ((1, 0), (0, 0))))[None]
    rows = torch.nn.utils.rnn.pad_sequence([torch.tensor(own) + 1 for own in captions], True)[None]
    matches, _ = match(table, rows, aggregation)
    return aggregate(matches, rows > 0, aggregation, 0.1)[0][0].numpy()


def test_the_papers_score_as_a_function_of_two_tensors():
    segments, crops = np.random.default_rng(0).normal(size=(2, 5, 8))
    expected = (segments @ crops.T).max(axis=1).mean()
    assert aggregated(segments @ crops.T, [range(5)], "mean").item() == pytest.approx(expected)


def best_assignment(rows):
    choices = itertools.permutations(range(rows.shape[1]), len(rows))
    return max(rows[range(len(rows)), choice].mean() for choice in choices)


@pytest.mark.parametrize(
    ("aggregation", "reference"),
    [
        ("mean", lambda rows: rows.max(axis=1).mean()),
        ("min", lambda rows: rows.max(axis=1).min()),
        ("softmin", lambda rows: -0.1 * np.log(np.mean(np.exp(-rows.max(axis=1) / 0.1)))),
        ("assignment", best_assignment),
        (np.median, lambda rows: np.median(rows.max(axis=1))),
    ],
)
def test_aggregations_against_their_definitions(aggregation, reference):
    similarities = np.random.default_rng(0).uniform(-1, 0, (6, 5))
    captions = [[0], [1, 2, 3], [5, 4, 0, 2], [3, 1]]
    actual = aggregated(similarities, captions, aggregation)
    assert_allclose(actual, [reference(similarities[rows]) for rows in captions])


def test_assignment_shares_regions_evenly_when_there_are_too_few():
    similarities = np.array([[0.9, 0.0], [0.8, 0.0], [0.7, 0.1]])
    score = aggregated(similarities, [[0, 1, 2]], "assignment")
    assert score.item() == pytest.approx((0.9 + 0.8 + 0.1) / 3)


def test_streaming_holds_no_vectors_for_finished_pairs(bag, monkeypatch):
    """Each pair's two 4,096-wide vectors take 32 kB; its bookkeeping takes far less."""
    monkeypatch.setattr("structscore.encoders._encoder._CALL_MEMORY_BYTES", 2**20)
    monkeypatch.setattr("structscore.scoring._stream.HELD_IMAGES", 32)
    bag.encode_images = bag.encode_texts = lambda inputs: np.ones((len(inputs), 4096))
    scorer, image = CropSegmentScorer(bag, crop_sizes=[224], foil_weight=0), scene("red cat")

    def peak(n):
        pairs = make_pairs([image] * n, [Segments(f"cat {i}", [f"dog {i}"]) for i in range(n)])
        tracemalloc.start()
        scorer.decision_function(pairs)
        result = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return result

    assert peak(500) - peak(100) < 400 * 2000
