"""Pairs are read a chunk ahead of the model, and nothing is hashed or stored in vain."""

import io
import threading
import time

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from toys import BagOfWords, Spotter, draw, noise, scene

from structscore import CropSegmentScorer, Encoder, GlobalScorer, make_pairs
from structscore.encoders._cache import Cache
from structscore.samples import _identity, _images
from structscore.scoring import _stream
from structscore.text import _parse


def png(image):
    image.save(file := io.BytesIO(), "PNG")
    return file.getvalue()


CATS = [png(scene("red cat", size=(8, 8 + n))) for n in range(10)]


@pytest.fixture(autouse=True)
def chunks_of_two(monkeypatch):
    monkeypatch.setattr("structscore.scoring._stream.HELD_IMAGES", 2)
    monkeypatch.setattr("structscore.encoders._model.Model.image_batch", 2)


def test_one_chunk_is_decoded_and_parsed_while_the_model_runs(monkeypatch):
    decoded, seen, parsed = [], [], threading.Semaphore(0)
    decode, parse = _images.decode, _parse._parse_new

    def parse_and_tell(texts, pipeline):
        if texts and threading.current_thread() is not threading.main_thread():
            parsed.release()
        return parse(texts, pipeline)

    class Waiting(BagOfWords):
        def encode_images(self, images):
            seen.append(len(decoded))
            assert len(seen) > 1 or parsed.acquire(timeout=60)
            return super().encode_images(images)

    monkeypatch.setattr(_images, "decode", lambda *args: decoded.append(1) or decode(*args))
    monkeypatch.setattr(_parse, "_parse_new", parse_and_tell)
    pairs = make_pairs(CATS, [f"a red cat in stream {n}" for n in range(10)])
    CropSegmentScorer(Waiting(), crop_sizes=[224], foil_weight=0).decision_function(pairs)
    assert seen[0] <= 4 and len(decoded) == 10


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_a_damaged_file_in_a_later_chunk_is_named_by_its_row(bag, n_jobs):
    pairs = make_pairs([*CATS[:6], b"junk", b"junk", CATS[8], b"more"], ["red cat"] * 10)
    with joblib.parallel_config("threading"):
        with pytest.raises(ValueError, match=r"Row 6 of X: .*no known image format"):
            GlobalScorer(bag, n_jobs=n_jobs).decision_function(pairs)
        with pytest.warns(UserWarning, match="3 image.*Row 6.*Row 7.*Row 9") as record:
            scores = GlobalScorer(bag, n_jobs=n_jobs, on_error="nan").decision_function(pairs)
    assert len(record) == 1
    assert_allclose(scores, [1] * 6 + [np.nan, np.nan, 1, np.nan], atol=1e-6)


@pytest.mark.filterwarnings("error")
def test_the_first_damaged_row_is_named_even_if_a_worker_meets_a_later_one_sooner(bag, monkeypatch):
    later_has_failed, check = threading.Event(), _stream.check_items

    def check_in_reverse(rows, items, on_error):
        if 0 in rows:
            assert later_has_failed.wait(60)
            time.sleep(0.2)
        elif 2 in rows:
            later_has_failed.set()
        return check(rows, items, on_error)

    monkeypatch.setattr(_stream, "check_items", check_in_reverse)
    pairs = make_pairs([b"junk", CATS[0], b"more", *CATS], ["red cat"] * 13)
    with joblib.parallel_config("threading"), pytest.raises(ValueError, match="Row 0 of X"):
        GlobalScorer(bag, n_jobs=2).decision_function(pairs)


@pytest.mark.parametrize("absent", ["absent.png", "https://example.invalid/a.png", None])
def test_what_is_missing_is_found_before_any_work(tiny_siglip, passes, monkeypatch, absent):
    monkeypatch.setattr("structscore.encoders._encoder.HELD_IMAGES", 2)
    encoder, images = Encoder(tiny_siglip), [*CATS, absent]
    with pytest.raises(ValueError, match="Row 10 of X"):
        GlobalScorer(encoder).decision_function(make_pairs(images, ["a cat"] * 11))
    with pytest.raises(ValueError, match="Row 10 of images"):
        encoder.encode_images(images)
    assert passes == {"images": 0, "texts": 0}


@pytest.mark.parametrize(("cache", "hashed", "stored"), [(False, 0, 4), (True, 9, 9)])
def test_pixels_are_hashed_and_tokens_stored_only_for_later_use(
    tiny_siglip, passes, monkeypatch, cache, hashed, stored
):
    digests, keys, digest, put = [], [], _identity._digest, Cache.put
    monkeypatch.setattr(_identity, "_digest", lambda image: digests.append(1) or digest(image))
    monkeypatch.setattr(Cache, "put", lambda self, new: keys.extend(new) or put(self, new))
    # A chunk is a batch of four, and only the first has an image that comes again.
    files = [png(noise(seed, (32, 32))) for seed in (*range(9), 0)]
    scorer = CropSegmentScorer(Encoder(tiny_siglip, cache=cache, batch_size=4), regions="patches")
    scores = scorer.decision_function(make_pairs(files, ["a red cat"] * 10))
    assert scores[0] == pytest.approx(scores[9], abs=1e-5) and len(set(scores[:9])) == 9
    assert len(digests) == hashed + cache
    assert (passes["images"], sum(":patches:" in k and ":regions" not in k for k in keys)) == (
        9,
        stored,
    )


def test_equal_images_tie_in_any_form_and_in_any_chunk(tiny_siglip, passes, monkeypatch):
    monkeypatch.setattr("structscore.scoring._base.share_out", lambda rows, *_: [[r] for r in rows])
    forms = [png(noise(0)), noise(1), noise(0), np.asarray(noise(0))]
    scorer = CropSegmentScorer(Encoder(tiny_siglip, cache=False), regions="patches")
    scores = scorer.similarity(forms, ["a cat", "two dogs"])
    assert_array_equal(scores[[0, 0]], scores[2:])
    assert passes["images"] == 2


def test_the_images_of_an_instance_tie_in_any_form(tiny_siglip, passes):
    scorer = GlobalScorer(Encoder(tiny_siglip, cache=False))
    [scores] = scorer.similarity([(png(noise(0)), noise(0))], [("a cat", "a dog")])
    assert (scores[0].tolist(), passes["images"]) == (scores[1].tolist(), 1)


def test_a_detector_sees_only_the_images_whose_own_caption_counts():
    widths, images = [], [draw(("cat", 50, 50, 20)).resize((200 + n, 200)) for n in range(2)]
    scorer = CropSegmentScorer(
        Spotter(), crop_sizes=[112], detector=lambda image: widths.append(image.width) or []
    )
    scorer.decision_function(make_pairs(images, ["a hat", "three cats"]))
    assert widths == [201]
