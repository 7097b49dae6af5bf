"""Nothing is encoded twice, and what is kept stays within bounds."""

import sqlite3
import zlib
from contextlib import closing

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from toys import BagOfWords, noise, scene

from structscore import CropSegmentScorer, Encoder, GlobalScorer, Segmenter, _once, make_pairs
from structscore.encoders._cache import FILE_NAME, Cache, Store

IMAGES = [noise(seed) for seed in range(4)]
CAPTIONS = ["a red cat", "a blue cat", "a red dog", "a blue dog"]


def test_a_grid_search_makes_one_pass_over_each_image(tiny_siglip, passes):
    grid = {
        "segmenter__granularity": ["none", "fine"],
        "cropsegmentscorer__overlap": [True, False],
        "cropsegmentscorer__crop_sizes": [[56], [112, 224]],
    }
    pipeline = make_pipeline(Segmenter(), CropSegmentScorer(tiny_siglip))
    GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(IMAGES, CAPTIONS)
    GlobalScorer(tiny_siglip).score(IMAGES, CAPTIONS)
    # Beside the captions and their segments: the reference words, "cat" and "dog" among them.
    assert passes == {"images": 4, "texts": len([*CAPTIONS, "cat", "dog"]) + 190}


def test_exact_crops_are_shared_between_settings(tiny_siglip, passes):
    scorer = CropSegmentScorer(tiny_siglip, regions="exact", crop_sizes=[112], overlap=False)
    scorer.similarity(IMAGES[:1], ["cat"])
    assert passes["images"] == 4 + 1  # The crops, and the whole image.
    clone(scorer).set_params(overlap=True).similarity(IMAGES[:1], ["cat"])
    assert passes["images"] == 9 + 1


def test_equal_pixels_are_one_image_whatever_holds_them(tiny_siglip, passes, tmp_path):
    path = tmp_path / "image.png"
    IMAGES[0].save(path)
    forms = [IMAGES[0], path, str(path), path.read_bytes(), np.asarray(IMAGES[0])]
    vectors = Encoder(tiny_siglip).encode_images(forms)
    assert passes["images"] == 1
    IMAGES[1].save(path)
    assert not np.allclose(Encoder(tiny_siglip).encode_images([path]), vectors[0])


def test_a_black_box_is_cached_across_calls_only_under_a_key(tmp_path):
    for key, expected in [(None, 2), (str(tmp_path), 1)]:
        bag = BagOfWords(key)
        for _ in range(2):
            clone(GlobalScorer(bag)).similarity([scene("red cat")] * 3, ["red cat"] * 3)
        assert (bag.n_images, len(bag.texts)) == (expected, expected)


def test_a_stream_encodes_each_thing_once_across_its_chunks(bag):
    images = [scene("red cat"), scene("blue dog")] * 400
    scores = GlobalScorer(bag).decision_function(make_pairs(images, ["red cat"] * 800))
    assert scores == pytest.approx([1, 0] * 400)
    assert (bag.n_images, bag.texts) == (2, ["red cat"])


@pytest.mark.parametrize(("keeps", "expected"), [(True, 4), (False, 8)])
def test_a_folder_outlives_the_process_cache(tiny_siglip, passes, tmp_path, keeps, expected):
    scorer = CropSegmentScorer(Encoder(tiny_siglip, cache=keeps and tmp_path / "kept"))
    first = scorer.similarity(IMAGES, CAPTIONS)
    _once._objects.pop("embeddings", None)
    assert_array_equal(scorer.similarity(IMAGES, CAPTIONS), first)
    assert passes["images"] == expected


def test_the_cache_spills_to_disk_and_drops_the_oldest_there():
    cache = Cache(memory_bytes=100_000, disk_bytes=1_000_000)
    arrays = {str(i): np.full((100, 100), i, dtype=np.float32) for i in range(60)}
    for key, array in arrays.items():
        cache.put({key: array})
    found = cache.get(arrays)
    assert list(cache._memory) == ["58", "59"]
    assert 20 <= len(found) <= 27
    assert set(found) == set(list(arrays)[-len(found) :])
    for key, array in found.items():
        assert_array_equal(array, arrays[key], strict=True)


@pytest.mark.parametrize("damage", [(b"SQLite", b"Sequel"), (b"\x07" * 64, b"\x08" * 64)])
def test_a_damaged_cache_is_reported_by_name(tmp_path, damage):
    Store(tmp_path).put({"key": np.full(64, 7, dtype=np.uint8)})
    file = tmp_path / FILE_NAME
    file.write_bytes(file.read_bytes().replace(*damage))
    with pytest.raises(OSError, match=f"{FILE_NAME}.*Delete"):
        Store(tmp_path).get(["key"])


@pytest.mark.parametrize("is_old", [False, True])
@pytest.mark.parametrize("change", ["dtype = '>f4'", "dtype = '<i4'", "shape = '[2, 7]'"])
def test_a_wrong_type_or_shape_is_noticed_also_in_the_first_releases_rows(tmp_path, change, is_old):
    def update(change):
        with closing(sqlite3.connect(tmp_path / FILE_NAME)) as database, database:
            database.execute(f"UPDATE arrays SET {change}")

    Store(tmp_path).put({"key": (array := np.ones((2, 3), np.float32))})
    if is_old:
        update(f"crc32 = {zlib.crc32(array.data)}")
    assert_array_equal(Store(tmp_path).get(["key"])["key"], array, strict=True)
    update(change)
    with pytest.raises(OSError, match=f"{FILE_NAME}.*Delete"):
        Store(tmp_path).get(["key"])


@pytest.mark.parametrize("lock", ["EXCLUSIVE", "IMMEDIATE"])
def test_a_cache_that_stays_locked_is_waited_for_once_and_used_again_later(tmp_path, caplog, lock):
    Store(tmp_path).put({"early": np.arange(3)})
    with closing(sqlite3.connect(tmp_path / FILE_NAME)) as other:
        other.execute(f"BEGIN {lock}")
        Store(tmp_path, wait=0.01).put({"lost": np.arange(3)})
        (store := Store(tmp_path, wait=3600)).put({"lost": np.arange(3)})
        readable = ["early"] if lock == "IMMEDIATE" else []
        assert list(store.get(["early"])) == readable
        assert bool(store.missing(["early"])) != bool(readable)
    store.put({"late": np.arange(3)})
    assert list(store.get(["early", "lost", "late"])) == ["early", "late"]
    assert caplog.text.count("goes on without it") == 1


def test_an_array_larger_than_the_memory_goes_to_disk():
    cache = Cache(memory_bytes=1000, disk_bytes=1_000_000)
    cache.put({"key": np.arange(2000)[::2]})
    assert_array_equal(cache.get(["key"])["key"], np.arange(2000)[::2])


def test_a_full_disk_is_reported_once_and_loses_nothing(tmp_path, caplog):
    store = Store(tmp_path)
    store.put({"early": np.arange(3)})
    store._connect().execute("PRAGMA max_page_count = 8")
    for key in "ab":
        store.put({key: np.zeros(100_000)})
    assert caplog.text.count("cannot be written") == 1
    assert list(Store(tmp_path).get(["early", "a", "b"])) == ["early"]
