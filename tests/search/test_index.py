"""An index finds what the scorer would, and keeps up with a changing collection."""

import pickle
from functools import partial
from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from toys import PIXELS, BagOfWords, Plain, noise, scene, swaps

from structscore import CropSegmentScorer, Encoder, GlobalScorer, ImageIndex, Segmenter, similarity
from structscore.regions._api import factorise
from structscore.search import _building
from structscore.search._ranking import score_stored
from structscore.search._records import RecordLayout

THINGS = list(PIXELS)
IMAGES = [noise(seed, (60, 40)) for seed in range(7)]
TEXTS = ["a red cat and a blue dog", "a dog", "two cats left of one dog", "a cat without a hat"]
SCORERS = {
    "global": GlobalScorer,
    "default": CropSegmentScorer,
    "pipeline": lambda model: make_pipeline(
        Segmenter("fine"), CropSegmentScorer(model, aggregation="min", calibrate=True)
    ).fit(IMAGES[:2], TEXTS),
    "published": lambda model: CropSegmentScorer.as_published(model, crop_sizes=[112]),
}


@pytest.fixture
def scorer(bag):
    return CropSegmentScorer(bag, crop_sizes=[(112, 224)])


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "photos/more").mkdir(parents=True)
    for thing, name in zip(THINGS, ("a.png", "b.PNG", "c.png", "more/d.png"), strict=True):
        scene(thing).save(tmp_path / "photos" / name)
    (tmp_path / "photos/notes.txt").write_text("no image")
    return tmp_path / "photos"


@pytest.mark.parametrize("name", SCORERS)
def test_with_a_full_shortlist_and_no_compression_it_is_similarity(name, tiny_siglip, tmp_path):
    scorer = SCORERS[name](tiny_siglip)
    expected = similarity(scorer, IMAGES, TEXTS).T
    index = ImageIndex(scorer, compress=False).fit(IMAGES)
    index.save(tmp_path)
    for same in (index, ImageIndex.load(tmp_path), pickle.loads(pickle.dumps(index))):
        ids, scores = same.search(TEXTS, 5)
        assert_array_equal(ids, np.argsort(-expected)[:, :5])
        assert_allclose(scores, -np.sort(-expected)[:, :5], atol=1e-4)


def test_compression_keeps_the_scores_close(tiny_siglip):
    scorer = CropSegmentScorer(tiny_siglip, global_weight=0, foil_weight=0)
    ids, scores = ImageIndex(scorer).fit(IMAGES).search(TEXTS, 99)
    expected = np.take_along_axis(scorer.similarity(IMAGES, TEXTS).T, ids, axis=1)
    assert ids.shape == (4, 7)
    assert_allclose(scores, expected, atol=0.01)


@pytest.mark.parametrize("shape", [(30, 50), (50, 30)])
def test_factors_are_the_best_of_their_rank_but_for_rounding(shape):
    rows = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    scales, basis, mix = factorise(rows, 5)
    least = np.linalg.norm(np.linalg.svd(rows, compute_uv=False)[5:])
    assert np.linalg.norm(rows - mix.T * scales @ basis) == pytest.approx(least, rel=1e-3)


@pytest.mark.parametrize(("boxes", "is_grid"), [(196, True), (270, False), (86, False)])
def test_a_base_model_leaves_room_for_the_catalogue_in_24_kb(boxes, is_grid):
    assert 4 * 768 + RecordLayout.choose(768, boxes, is_grid, True).dtype.itemsize < 23_200


def test_only_the_shortlist_is_reranked(scorer):
    [pair], [captions] = swaps(1)
    images = [scene("red cat", "red cat", "blue dog"), scene("red cat"), *pair]
    index = ImageIndex(scorer, shortlist=2).fit(images)
    assert index.search(list(captions), 1)[0].tolist() == [[2], [3]]
    # The whole of image 0 is nearer to this than is any image that shows it in one half.
    assert index.set_params(shortlist=1).search(["red red cat cat blue dog"], 1)[0].item() == 0


def test_the_default_shortlist_follows_the_size_and_a_given_one_is_saved(scorer, tmp_path):
    for shortlist in (None, np.int64(3)):
        ImageIndex(scorer, shortlist=shortlist).fit(IMAGES).save(tmp_path)
        index = ImageIndex.load(tmp_path, scorer)
        with (
            mock.patch("structscore.search._ranking.default_shortlist", lambda count: count - 2),
            mock.patch("structscore.search._ranking.score_stored", wraps=score_stored) as scored,
        ):
            index.search("a red cat", 1)
        assert (index.shortlist, scored.call_args.args[3].shape) == (shortlist, (1, shortlist or 5))
    with pytest.raises(ValueError, match="shortlist must be"):
        ImageIndex(scorer, shortlist=0).fit(IMAGES)


def test_many_queries_with_small_shortlists_agree_with_one_at_a_time(tiny_siglip):
    index = ImageIndex(CropSegmentScorer(tiny_siglip), shortlist=2).fit(IMAGES)
    texts = [*TEXTS, *THINGS, "zebra", "x y z"]
    ids, scores = index.search(texts, 2)
    for text, own_ids, own_scores in zip(texts, ids, scores, strict=True):
        [alone_ids], [alone_scores] = index.search([text], 2)
        assert_array_equal(alone_ids, own_ids)
        assert_allclose(alone_scores, own_scores, atol=1e-4)


def test_ids_are_paths_positions_or_given(scorer, folder):
    index = ImageIndex(scorer).fit(folder)
    assert index.search(["blue dog"], 1)[0].item() == str(folder / "more/d.png")
    index.fit([scene("red cat")]).partial_fit([scene("red dog")]).remove([0])
    index.partial_fit([scene("blue cat")]).partial_fit([scene("blue dog")], ids=["mine"])
    assert index.ids_.tolist() == [1, 2, "mine"]
    assert index.search(THINGS[1:], 1)[0].ravel().tolist() == [2, 1, "mine"]
    index.partial_fit([scene("red cat")], ids=["mine"])
    assert index.search(["red cat"], 1)[0].item() == "mine"


def test_a_second_run_encodes_only_what_is_new_or_changed(folder, tmp_path):
    bag = BagOfWords(str(tmp_path))
    index = ImageIndex(GlobalScorer(bag), path=tmp_path / "index").fit(folder)
    (folder / "a.png").rename(folder / "moved.png")
    (folder / "b.PNG").unlink()
    scene("blue cat", size=(9, 9)).save(folder / "c.png")
    bag.n_images = 0
    index = clone(index).fit(folder)
    assert (bag.n_images, len(index.ids_)) == (1, 3)
    found = index.search(["red cat", "blue cat"], 1)[0].ravel().tolist()
    assert found == [str(folder / "moved.png"), str(folder / "c.png")]


def test_a_call_that_failed_gives_the_same_positions_when_repeated(tmp_path, monkeypatch):
    bag = BagOfWords(str(tmp_path))
    images, encode = [noise(seed, (8, 8)) for seed in range(40)], bag.encode_images
    index = ImageIndex(GlobalScorer(bag), path=tmp_path)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(bag, "encode_images", lambda batch: 1 / 0 if bag.n_images else encode(batch))
        index.partial_fit(images)
    assert (index.partial_fit(images).ids_.tolist(), bag.n_images) == (list(range(40)), 40)


@pytest.mark.parametrize(("batch_size", "expected"), [(7, [7] * 7 + [3]), (40, [40, 12])])
@pytest.mark.parametrize("scorer", [GlobalScorer, partial(CropSegmentScorer, regions="patches")])
def test_the_model_gets_batches_of_the_encoders_size(scorer, batch_size, expected, tiny_siglip):
    plain, sizes = Plain(tiny_siglip), []
    encoder = Encoder.from_model(plain.model, plain.processor, batch_size=batch_size)
    plain.model.vision_model.encoder.register_forward_hook(
        lambda _, __, output: sizes.append(len(output[0]))
    )
    ImageIndex(scorer(encoder)).fit([noise(seed, (8, 8)) for seed in range(52)])
    assert [size for size in sizes if size > 1] == expected  # A probe of the model is one image.


def test_a_file_that_changes_while_it_is_encoded_is_not_stored(folder):
    class Interrupted(BagOfWords):
        def encode_images(self, images):
            noise(0).save(folder / "c.png")
            return super().encode_images(images)

    with pytest.raises(ValueError, match=r"c\.png' changed while"):
        ImageIndex(GlobalScorer(Interrupted("interrupted"))).fit(folder)


def test_a_broken_image_stops_the_run_early_or_is_listed(folder):
    bag = BagOfWords(str(folder))
    (folder / "z.jpg").write_bytes(b"broken")
    with pytest.raises(ValueError, match=r"z\.jpg.*on_error='skip'"):
        ImageIndex(GlobalScorer(bag)).fit(folder)
    assert bag.n_images == 0
    with pytest.warns(UserWarning, match="Skipped 1 image"):
        index = ImageIndex(GlobalScorer(bag), on_error="skip").fit(folder)
    assert (list(index.skipped_), len(index.ids_)) == ([str(folder / "z.jpg")], 4)


def test_a_file_that_vanishes_before_it_is_encoded(scorer, folder, monkeypatch):
    def identify_then_delete(images):
        digests = identify(images)
        (folder / "c.png").unlink()
        return digests

    identify = _building._identify
    monkeypatch.setattr("structscore.samples._identity._HELD_BYTES", 0)
    monkeypatch.setattr(_building, "_identify", identify_then_delete)
    with pytest.warns(UserWarning, match="Skipped 1 image"):
        index = ImageIndex(scorer, on_error="skip").fit(folder)
    assert (list(index.skipped_), len(index)) == ([str(folder / "c.png")], 3)
    assert index.search("blue dog", 1)[0].item() == str(folder / "more/d.png")
    scene("red dog").save(folder / "c.png")
    with pytest.raises(FileNotFoundError, match=r"c\.png.*on_error='skip'"):
        ImageIndex(scorer).fit(folder)


def test_rerank_takes_ids_and_paths(scorer, folder):
    paths = [str(folder / name) for name in ("a.png", "b.PNG", "c.png")]
    texts, candidates = ["red dog", "red cat"], [paths, paths[::-1]]
    expected = -np.sort(-scorer.similarity(paths, texts).T)
    for index in (ImageIndex(scorer), ImageIndex(scorer, compress=False).fit(paths[:2])):
        ids, scores = index.rerank(texts, candidates, 2)
        assert ids[:, 0].tolist() == [paths[2], paths[0]]
        assert_allclose(scores, expected[:, :2], atol=1e-6)
    with pytest.raises(KeyError, match="candidate 7 is no id"):
        index.rerank(["cat"], [[7]])


def test_bad_input(scorer):
    with pytest.raises(NotFittedError):
        ImageIndex(scorer).search(["cat"])
    with pytest.raises(ValueError, match="an id of its own"):
        ImageIndex(scorer).fit(IMAGES[:2], ids=["a", "a"])
    with pytest.raises(ValueError, match="detector=None"):
        ImageIndex(clone(scorer).set_params(detector=print)).fit(IMAGES)
    with pytest.raises(ValueError, match="detector=None"):
        ImageIndex(clone(scorer).set_params(detector=list)).fit(IMAGES)
    index = ImageIndex(scorer).fit(IMAGES[:2], ids=[2, 3])
    with pytest.raises(ValueError, match="position 2 is already an id"):
        index.partial_fit(IMAGES[2:])
    with pytest.raises(KeyError, match="no id 9, so nothing was removed"):
        index.remove([2, 9])
    with pytest.raises(ValueError, match="holds no images"):
        index.remove([2, 3]).search(["cat"])
