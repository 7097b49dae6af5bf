"""The ways to ask an index, and the two ways in which it finds a shortlist."""

import io
import os
import shutil
import sys
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest
from forks import in_child
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps
from toys import PIXELS, Spotter, draw, noise, scene

from structscore import CropSegmentScorer, Encoder, GlobalScorer, ImageIndex
from structscore.search import _nearest, _ranking

THINGS = list(PIXELS)


@pytest.fixture
def index(bag):
    return ImageIndex(GlobalScorer(bag), shortlist=1).fit(list(map(scene, THINGS)), ids=THINGS)


def test_one_text_gives_one_row(index):
    ids, scores = index.search("red dog", 3)
    assert ids.tolist() == ["red dog", "red cat", "blue dog"]
    assert_allclose(scores, [1, 0.5, 0.5], atol=1e-6)


def test_among(index):
    assert index.search("red dog", 1, among={"blue cat", "blue dog"})[0].tolist() == ["blue dog"]
    assert index.search(["red"], among=["blue cat"] * 2)[0].tolist() == [["blue cat"]]
    assert [found.shape for found in index.search(["red"], among=[], min_score=0)] == [(1, 0)] * 2
    with pytest.raises(KeyError, match="among holds 'rat'"):
        index.search("red", among=["rat"])
    with pytest.raises(TypeError, match="Wrap it in a list"):
        index.search("red", among="red cat")


def test_min_score(index):
    assert index.search("red dog", min_score=0.6)[0].tolist() == ["red dog"]
    assert index.search("red dog", min_score=2)[0].tolist() == []
    ids, scores = index.search(["red dog", "cat"], min_score=0.6)
    assert ids.tolist() == [["red dog", None], ["red cat", "blue cat"]]
    assert_allclose(scores, [[1, np.nan], [0.5**0.5] * 2], atol=1e-6)
    with pytest.raises(ValueError, match="min_score must be"):
        index.search("cat", min_score=np.nan)


def test_copies_are_one_result(bag):
    first, second = noise(1), noise(2)
    first.resize((150, 100)).save(small := io.BytesIO(), "JPEG")
    images = [first] * 9 + [small.getvalue(), ImageOps.mirror(first), second]
    index = ImageIndex(GlobalScorer(bag), shortlist=2).fit(images)
    assert index.search_images(first, 3)[1].tolist() == pytest.approx([1] * 3)
    for k in (3, 12):
        ids = index.search_images(first, k, distinct=True)[0]
        assert sorted(ids.tolist()) == [0, 10, 11]
    ids, scores = index.search(["red", "dog"], distinct=True, among=[3, 4, 11])
    assert_allclose(scores, [index.vectors_[ids[0], 0], index.vectors_[ids[1], 3]], atol=1e-6)
    assert np.sort(ids).tolist() == [[3, 11]] * 2
    assert index.search("red", distinct=True, among=[])[0].tolist() == []


def test_copies_are_those_near_an_earlier_image_that_stays():
    random = np.random.default_rng(0)
    drift = random.integers(60, 190, (64, 3)) + random.integers(-20, 20, (200, 1, 3))
    kept = []
    for i, own in enumerate(drift):
        if all(np.abs(own - drift[j]).max() > 0.15 * own.std(axis=0).mean() for j in kept):
            kept.append(i)
    is_copy = _ranking._find_copies(np.arange(200), [x.astype("u1").tobytes() for x in drift])
    assert (np.flatnonzero(~is_copy).tolist(), 20 < len(kept) < 180) == (kept, True)


def test_many_near_copies_take_little_memory():
    random = np.random.default_rng(0)
    frames = random.integers(250, size=192) + random.integers(3, size=(2000, 192))
    tracemalloc.start()
    is_copy = _ranking._find_copies(np.arange(2000), [x.astype("u1").tobytes() for x in frames])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (np.flatnonzero(~is_copy).tolist(), peak < 2000 * 5000) == ([0], True)


def test_search_images(index, tmp_path):
    scene("blue dog").save(path := tmp_path / "a.png")
    for image in (path, str(path), scene("blue dog"), np.asarray(scene("blue dog"))):
        assert index.search_images(image, 1)[0].tolist() == ["blue dog"]
    ids, scores = index.search_images([path, scene("red cat")], 1, among=["red cat", "blue cat"])
    assert ids.tolist() == [["blue cat"], ["red cat"]]
    assert_allclose(scores, [[0.5], [1]], atol=1e-6)
    with pytest.raises(FileNotFoundError, match="by words, use search"):
        index.search_images("a blue dog")


def test_an_image_is_not_read_as_words(index, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("my cat.png", "cat"):
        scene("red cat").save(name, "PNG")
    for query in ("my cat.png", "gone.JPG", "./cat", tmp_path / "cat", scene("red cat")):
        for texts in (query, ["dog", query]):
            with pytest.raises(TypeError, match="use search_images"):
                index.search(texts)
    assert index.search(["cat", "cat as in logo.png"], 1)[0].tolist() == [["red cat"]] * 2


def test_len_and_vectors_follow_the_ids(index):
    index.remove(["blue cat", "red dog"]).partial_fit([scene("red cat")], ids=["again"])
    assert len(index) == 3
    assert_allclose(index.vectors_ * 2**0.5, [[1, 0, 1, 0], [0, 1, 0, 1], [1, 0, 1, 0]], atol=1e-6)
    assert ImageIndex()
    assert not hasattr(ImageIndex(), "vectors_")


def test_the_shortlist_avoids_what_is_denied():
    scorer = CropSegmentScorer(Spotter(), crop_sizes=[112], overlap=False)
    with_dog = [draw(("cat", 56, 56, 50), ("dog", 168, 168, radius)) for radius in (20, 22, 24)]
    with_hat = draw(("cat", 56, 56, 50), ("hat", 168, 168, 26))
    index = ImageIndex(scorer, shortlist=1).fit([*with_dog, with_hat])
    assert index.search("a cat", 1)[0].item() == 0
    assert index.search("a cat and no dog", 1)[0].item() == 3


@pytest.mark.parametrize("foil_weight", [0, 0.08])
@pytest.mark.parametrize(("options", "blue"), [({"global_weight": 0.25}, 0), ({}, 60)])
def test_the_shortlist_looks_for_each_object_in_the_regions(options, blue, foil_weight):
    weights = options | {"foil_weight": foil_weight}
    scorer = CropSegmentScorer(Spotter(), crop_sizes=[112], overlap=False, **weights)
    # A blend of the two colours is nearer to the query as a whole, but shows neither thing.
    # The default weighs the whole image more, and prefers the things only to a less exact blend.
    blends = [Image.new("RGB", (8, 8), (200, 200 + i, blue)) for i in range(5)]
    images = [*blends, draw(("cat", 56, 56, 55), ("dog", 168, 168, 50))]
    index, query = ImageIndex(scorer, shortlist=1).fit(images), "a cat and a dog"
    assert GlobalScorer(Spotter()).similarity(images, [query]).argmin() == 5
    assert index.search(query, 1)[0].item() == scorer.similarity(images, [query]).argmax() == 5


class Scatter:
    """Gives each image and each text a random vector of its own."""

    def encode_images(self, images):
        return [np.random.default_rng(list(i.tobytes())).normal(size=33) for i in images]

    def encode_texts(self, texts):
        return [np.random.default_rng(list(text.encode())).normal(size=33) for text in texts]


@pytest.fixture(scope="module")
def large_folder(tmp_path_factory):
    if not _nearest._has_faiss():
        pytest.skip("needs FAISS")
    images = list(np.arange(1000, dtype="<u4").view(np.uint8).reshape(-1, 1, 4))
    folder = tmp_path_factory.mktemp("large")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_nearest, "APPROXIMATE_FROM", 600)
        patch.setattr("structscore.search._building.MIN_BATCH", 1000)
        ImageIndex(GlobalScorer(Scatter()), path=folder, shortlist=3).fit(images)
    return folder


@pytest.fixture
def large(large_folder, tmp_path, monkeypatch):
    monkeypatch.setattr(_nearest, "APPROXIMATE_FROM", 600)
    monkeypatch.setattr(_nearest, "_MIN_PICKED", 80)
    shutil.copytree(large_folder, tmp_path, dirs_exist_ok=True)
    return ImageIndex.load(tmp_path, GlobalScorer(Scatter())).set_params(path=tmp_path)


def check_finds_the_nearest(index, among=None):
    texts = [f"query {number}" for number in range(20)]
    scores = np.array(Scatter().encode_texts(texts)) @ index.vectors_.T
    if among is not None:
        scores[:, ~np.isin(index.ids_, among)] = -np.inf
    assert_array_equal(
        index.search(texts, 3, among=among)[0], index.ids_[(-scores).argsort()[:, :3]]
    )
    assert index._storage.approximate is not None


def test_the_approximate_index_follows_changes(large, tmp_path):
    check_finds_the_nearest(large)
    saved = (tmp_path / "wholes.faiss").read_bytes()
    large.partial_fit([noise(0, (2, 2))], ids=[-1]).remove(range(0, 900, 3))
    assert (tmp_path / "wholes.faiss").read_bytes() == saved
    assert large.search_images(noise(0, (2, 2)), 1)[0].item() == -1
    for among in (None, large.ids_[100:], large.ids_[:9]):
        check_finds_the_nearest(large, among)
    large.save(tmp_path)
    assert [path.name for path in tmp_path.glob("*.faiss")] == ["wholes-1.faiss"]
    check_finds_the_nearest(ImageIndex.load(tmp_path, large.scorer))


@pytest.mark.parametrize("harm", [lambda data: data[:-99], lambda data: b"\1" + data[1:], bytes])
def test_damaged_codes_are_made_again(large, tmp_path, caplog, harm):
    sound = (path := tmp_path / "wholes.faiss").read_bytes()
    path.write_bytes(harm(sound))
    caplog.clear()
    check_finds_the_nearest(ImageIndex.load(tmp_path, large.scorer))
    assert ("Building the approximate" in caplog.text) == (harm is not bytes)
    large.save(tmp_path)
    assert path.read_bytes() == sound


@pytest.mark.parametrize("version", [None, "1.15.2"])
def test_without_a_sound_faiss_the_scan_is_exact_and_says_so(large, monkeypatch, version):
    if version:
        monkeypatch.setattr("faiss.__version__", version)
    else:
        monkeypatch.setattr(_nearest, "find_spec", lambda name: None)
    with pytest.warns(UserWarning, match=r"structscore\[faiss\]"):
        assert large.search_images(np.zeros((1, 4), np.uint8), 1)[0].item() == 0
    assert large._storage.approximate is None


def test_on_macos_faiss_is_never_loaded(large, monkeypatch):
    monkeypatch.setattr(_nearest, "sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setitem(sys.modules, "faiss", None)
    assert large.partial_fit([noise(0)]).search_images(noise(0), 1)[0].item() == 1000


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_searches_after_its_parent_has(large, tiny_siglip):
    import torch  # noqa: F401
    from threadpoolctl import threadpool_limits

    small = ImageIndex(GlobalScorer(Encoder(tiny_siglip, cache=False))).fit([noise(0)])

    def search():
        large.save(large.path / str(os.getpid()))  # This trains the codes.
        found = large.search_images(np.zeros((1, 4), np.uint8), 1)[0].item()
        return found == small.search(["a cat"] * 8 + THINGS)[0].max() == 0

    with threadpool_limits(2, "openmp"):
        assert search()
        assert in_child(search)
