"""Images are decoded once, and quantised weights outlive the process."""

import io
import pickle
import sqlite3

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from toys import noise

from structscore import CropSegmentScorer, Encoder, GlobalScorer, ImageIndex, _once
from structscore.encoders import _encoder, _words
from structscore.encoders._api import model_identity
from structscore.encoders._cache import FILE_NAME, Store
from structscore.encoders._tuned import building, linear
from structscore.encoders.families import _siglip
from structscore.samples import _identity, _images
from structscore.samples._layout import read_samples


def jpeg(seed, side=900, **options):
    grain = np.random.default_rng(seed).integers(256, size=(side, side, 3), dtype=np.uint8)
    image = Image.blend(noise(seed, (side, side)), Image.fromarray(grain), 0.5)
    image.save(file := io.BytesIO(), "JPEG", **options)
    return file.getvalue()


def decoded(data):
    return Image.open(io.BytesIO(data)).convert("RGB")


@pytest.fixture
def measured(tiny_siglip, monkeypatch, own_cache):
    """Treat the tiny model as the default one, and return a function that starts a new run."""
    if Encoder(tiny_siglip, device="cpu").describe()["runtime"] != "tuned":
        pytest.skip("no oneDNN")
    for module in (_encoder, _siglip):
        monkeypatch.setattr(module, "DEFAULT_IDENTITY", model_identity(tiny_siglip))
    ours = ("embeddings", "models", str(tiny_siglip))
    kept = {k: v for k, v in _once._objects.items() if not any(name in str(k) for name in ours)}

    def restart():
        monkeypatch.setattr(_once, "_objects", dict(kept))

    restart()
    return restart


@pytest.fixture
def decodings(monkeypatch):
    """Record the width of each image that is decoded."""
    widths, decode = [], _images.decode

    def recorded(*args):
        widths.append((image := decode(*args)).width)
        return image

    monkeypatch.setattr(_images, "decode", recorded)
    return widths


@pytest.mark.parametrize("job", ["score", "index"])
def test_each_image_is_decoded_once(tiny_siglip, measured, decodings, tmp_path, job):
    (path := tmp_path / "large.jpg").write_bytes(jpeg(0))
    images = [path, jpeg(1), jpeg(2, 800)]
    scorer = CropSegmentScorer(Encoder(tiny_siglip, device="cpu"))
    if job == "score":
        scorer.score(images, ["two cats", "three dogs", "a large cat and a small dog"])
    else:
        ImageIndex(scorer).fit(images)
    assert sorted(decodings) == [450, 450, 800]


@pytest.mark.parametrize(("room", "count"), [(2, 2), (0.5, 4)])
def test_only_images_that_cannot_be_held_are_decoded_again(
    tiny_siglip, measured, decodings, monkeypatch, room, count
):
    images, encoder = [jpeg(0), jpeg(1)], Encoder(tiny_siglip, device="cpu", cache=False)
    expected = encoder.encode_images(images)
    monkeypatch.setattr(_identity, "_HELD_BYTES", room * 4 * 450**2)
    decodings.clear()
    assert_array_equal(encoder.encode_images(images), expected)
    assert decodings == [450] * count


def test_a_picture_travels_to_a_worker_without_its_pixels():
    [picture] = _identity.identify_images([jpeg(0)])
    assert len(pickle.dumps(picture)) < len(jpeg(0)) + 1000


@pytest.mark.parametrize("precision", ["auto", "float32"])
@pytest.mark.parametrize("in_folder", [False, True])
def test_it_does_not_matter_whether_a_file_or_its_decoded_copy_came_first(
    tiny_siglip, measured, tmp_path, precision, in_folder
):
    forms, scores = [jpeg(0), decoded(jpeg(0))], []
    for order in (1, -1):
        measured()
        cache = tmp_path / str(order) if in_folder else True
        scorer = GlobalScorer(Encoder(tiny_siglip, device="cpu", precision=precision, cache=cache))
        scores.append([scorer.similarity([form], ["cat"]).item() for form in forms[::order]])
    assert scores[0] == scores[1][::-1]
    assert (scores[0][0] == scores[0][1]) == (precision == "float32")
    assert scores[0][0] == pytest.approx(scores[0][1], abs=0.05)


def test_a_folder_knows_a_large_jpeg_by_its_pixels_in_float32(tiny_siglip, passes, tmp_path):
    encoder = Encoder(tiny_siglip, precision="float32", cache=tmp_path)
    assert_array_equal(encoder.encode_images([decoded(jpeg(0))]), encoder.encode_images([jpeg(0)]))
    assert passes["images"] == 1


@pytest.mark.parametrize("copy", [decoded(jpeg(0)), jpeg(0, comment="another file")], ids=type)
def test_metrics_take_a_large_jpeg_and_its_copy_for_one_image(copy):
    samples = read_samples([jpeg(0), jpeg(1), copy, jpeg(0)], list("abcd"))
    assert samples.item_ids.tolist() == [0, 1, 0, 0]


def test_nothing_of_a_text_is_left_in_the_users_cache(tiny_siglip, measured, tmp_path):
    def stored(caption):
        measured()
        CropSegmentScorer(tiny_siglip, regions="patches").similarity([noise(0)], [caption])
        files = (path for path in (tmp_path / "user" / "models").rglob("*") if path.is_file())
        return {path: path.read_bytes() for path in files}

    (words := tmp_path / "user" / "models" / "words").mkdir(parents=True)
    Store(words).put({"a word that was left behind": np.ones(3)})
    assert stored("a red cat") == stored("a blue dog")
    assert not words.exists()


@pytest.mark.skipif(not linear.has_int8(torch.float32), reason="no int8")
@pytest.mark.parametrize("trouble", [None, "damaged", "unwritable", "locked"])
def test_weights_are_quantised_once_if_they_can_be_kept(
    tiny_siglip, measured, monkeypatch, tmp_path, caplog, request, trouble
):
    calls, quantise = [], building.quantise_weight
    monkeypatch.setattr(building, "quantise_weight", lambda *a: calls.append(1) or quantise(*a))

    def vectors():
        measured()
        calls.clear()
        encoder = Encoder(tiny_siglip, device="cpu", precision="int8")
        return np.vstack([encoder.encode_images([noise(0)]), encoder.encode_texts(["a cat"])])

    expected, first = vectors(), len(calls)
    file = tmp_path / "user" / "models" / "weights" / FILE_NAME
    if trouble == "damaged":
        file.write_bytes(file.read_bytes().replace(b"|i1", b"|u1"))
    elif trouble == "unwritable":
        monkeypatch.setenv("STRUCTSCORE_CACHE", str(file))
    elif trouble == "locked":
        request.addfinalizer((other := sqlite3.connect(file)).close)
        other.execute("BEGIN EXCLUSIVE")
    assert_array_equal(vectors(), expected)
    assert first > 0
    assert len(calls) == (first if trouble else 0)
    notice = "goes on without it" if trouble == "locked" else "set STRUCTSCORE_CACHE"
    assert caplog.text.count(notice) == bool(trouble)


def test_common_words_are_looked_up_only_with_the_shortcuts(
    tiny_siglip, passes, measured, monkeypatch, tmp_path
):
    def encode(**params):
        mean, path = table.mean(axis=0), _words.file_of(str(tiny_siglip))
        levels = np.rint((table - mean) / 0.002).astype("i1")
        np.savez(path, words=["dog", "cat"], mean=mean, levels=levels)
        measured()
        passes["texts"] = 0
        return Encoder(tiny_siglip, device="cpu", cache=False, **params).encode_texts(texts)

    monkeypatch.setattr(_words, "FOLDER", tmp_path)
    texts, table = ["A photo of a cat", "cat", "a photo of a dog"], np.full((2, 32), 32**-0.5, "f4")
    table[1, :3] *= -1
    assert_allclose(encode()[[2, 0]], table, atol=0.0015)
    assert passes["texts"] == 1
    assert np.abs(encode(precision="float32")[[2, 0]] - table).max() > 0.1
    assert passes["texts"] == 3
