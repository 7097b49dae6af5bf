"""What is saved opens again, is never mixed with other vectors, and is not trusted when damaged."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from toys import PIXELS, BagOfWords, Plain, draw, noise, scene

from structscore import CropSegmentScorer, Encoder, GlobalScorer, ImageIndex
from structscore.regions._outline import edge_map, find_discs
from structscore.search._records import RecordLayout

VERSION_1 = Path(__file__).parent / "index-v1"
"""Four images, saved by the first release. It is never written again."""
VERSION_2 = Path(__file__).parent / "index-v2"
"""The same four in format 2."""
VERSION_3 = Path(__file__).parent / "index-v3"


def toy_scorer(key="bag-1", **params):
    return CropSegmentScorer(BagOfWords(key), **({"crop_sizes": [(112, 224)]} | params))


def snapshot(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture(params=[VERSION_1, VERSION_2, VERSION_3], ids=["1", "2", "3"])
def saved(request, tmp_path):
    return Path(shutil.copytree(request.param, tmp_path / "index"))


def test_each_version_opens_whole_and_grows(saved):
    index = ImageIndex.load(saved, toy_scorer())
    assert index.ids_.tolist() == ["swap/a.png", "swap/b.png", 7, "caf\u00e9"]
    ids, scores = index.search(texts := ["a red cat and a blue dog", "red dog"], 2)
    assert ids.tolist() == [["swap/a.png", "swap/b.png"], ["caf\u00e9", "swap/b.png"]]
    swap = [scene("red cat", "blue dog"), scene("blue cat", "red dog")]
    expected = toy_scorer().similarity([*swap, scene("red dog")], texts)
    assert_allclose(scores, [expected[[0, 1], 0], expected[[2, 1], 1]], atol=5e-3)

    before = snapshot(saved)
    index.partial_fit([scene("blue dog")]).remove([7])
    assert snapshot(saved) == before
    index.save(saved)
    assert ImageIndex.load(saved, toy_scorer()).search(["blue dog"], 9)[0][0, 0] == 4


def test_the_documented_layout_reads_without_the_library():
    with closing(sqlite3.connect(VERSION_1 / "catalogue.sqlite")) as database:
        [(width, boxes, rank)] = database.execute("SELECT * FROM layout")
        [(slot,)] = database.execute("SELECT slot FROM images WHERE id = '\"swap/a.png\"'")
    fields = [("scales", "<f4", rank), ("basis", "i1", (rank, width)), ("mix", "i1", (rank, boxes))]
    record = np.fromfile(VERSION_1 / "records.bin", [*fields, ("edges", "u1", (56, 56))])[slot]
    whole = np.fromfile(VERSION_1 / "wholes.bin", "<f4").reshape(-1, width)[slot]
    regions = whole + record["mix"].T * record["scales"] @ record["basis"]
    assert_allclose(regions * 2**0.5, [[1, 0, 1, 0], [0.5**0.5] * 4, [0, 1, 0, 1]], atol=0.01)


def test_patches_and_discs_are_stored_as_documented():
    rng, layout = np.random.default_rng(0), RecordLayout.choose(768, 196, True, True)
    patches = (rng.normal(size=(196, 39)) @ rng.normal(size=(39, 768)) + 3).astype("f4")
    edges = edge_map(draw(("cat", 56, 56, 30), ("dog", 150, 170, 40)))
    data = layout.pack(patches[0], patches, edges)

    fields = [("step", "<f4"), ("centre", "i1", 768), ("scales", "<f4", 39), ("zeros", "u1", 39)]
    fields += [("basis", "u1", (39, 384)), ("mix", "u1", (39, 98))]
    [record] = np.frombuffer(data, [*fields, ("places", "u1", (48, 2)), ("radii", "<f2", 48)])
    basis, mix = (np.hstack([record[n] % 16, record[n] // 16]) * 1.0 for n in ("basis", "mix"))
    read = (mix.T - record["zeros"]) * record["scales"] @ (basis - 7.5)
    read += record["step"] * record["centre"]
    # Each factor's sixteen levels lose about 1% of the variance.
    assert ((read - patches) ** 2).mean() < 0.03 * patches.var(axis=0).mean()

    regions = SimpleNamespace(view=lambda vectors, whole, discs: (vectors, discs()))
    vectors, discs = layout.unpack(patches[0], data, regions)
    assert_allclose(vectors @ np.eye(768, dtype="f4"), read, atol=1e-3)
    assert len(discs) == 2
    assert_allclose(discs, find_discs(edges), atol=0.05)


@pytest.mark.parametrize(("is_grid", "compress"), [(True, True), (False, True), (True, False)])
def test_a_record_gives_the_similarities_of_its_restored_regions(is_grid, compress):
    rng, layout = np.random.default_rng(0), RecordLayout.choose(65, 49, is_grid, compress)
    whole, *regions = rng.normal(size=(50, 65)).astype("f4")
    data = layout.pack(whole, np.array(regions), np.zeros((56, 56), np.uint8))
    restored = layout.unpack(whole, data, SimpleNamespace(view=lambda *parts: parts[0]))
    texts = rng.normal(size=(3, 65)).astype("f4")
    assert_allclose(layout.similarities(whole, data, texts), restored @ texts.T, atol=1e-4)


@pytest.mark.parametrize("spread", [0, 1])
def test_patches_of_odd_sizes_and_of_a_blank_image(spread):
    rng, layout = np.random.default_rng(0), RecordLayout.choose(65, 49, True, True)
    patches = (spread * rng.normal(size=(49, 2)) @ rng.normal(size=(2, 65)) + 1).astype("f4")
    data = layout.pack(patches[0], patches, np.zeros((56, 56), np.uint8))
    vectors = layout.unpack(patches[0], data, SimpleNamespace(view=lambda *parts: parts[0]))
    assert np.abs(vectors @ np.eye(65, dtype="f4") - patches).mean() <= 0.2 * spread + 1e-6


@pytest.mark.parametrize(
    ("scorer", "message"),
    [
        (toy_scorer("bag-2"), "user:bag-1, and this one has .* user:bag-2"),
        (toy_scorer(crop_sizes=[112]), "3 boxes, and this one has 9 other"),
        (toy_scorer(center_crop=True), "center_crop=False"),
        (GlobalScorer(BagOfWords("bag-1")), "3 boxes"),
    ],
)
def test_other_vectors_are_refused(saved, scorer, message):
    before = snapshot(saved)
    for attempt in (
        lambda: ImageIndex.load(saved, scorer),
        lambda: ImageIndex(scorer, path=saved).fit([noise(0)]),
        lambda: ImageIndex(scorer).fit([noise(0)]).save(saved),
        lambda: ImageIndex.load(saved, toy_scorer()).set_params(scorer=scorer).search(["cat"]),
    ):
        with pytest.raises(ValueError, match=message):
            attempt()
    assert snapshot(saved) == before


def test_a_copy_of_the_model_is_the_same_model_and_other_weights_are_not(tiny_siglip, tmp_path):
    ImageIndex(GlobalScorer(tiny_siglip)).fit([noise(0)]).save(tmp_path / "index")
    copy = shutil.copytree(tiny_siglip, tmp_path / "copy", copy_function=shutil.copy)
    assert ImageIndex.load(tmp_path / "index", GlobalScorer(copy)).ids_.tolist() == [0]
    weights = copy / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4] + bytes(4))
    with pytest.raises(ValueError, match="was made with"):
        ImageIndex.load(tmp_path / "index", GlobalScorer(copy))


def test_other_preprocessing_is_another_model(tiny_siglip, tmp_path):
    model = shutil.copytree(tiny_siglip, tmp_path / "model")
    index = ImageIndex(GlobalScorer(model), path=tmp_path / "index").fit([noise(0)])
    file = model / "preprocessor_config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"image_mean": [0.1] * 3}))
    for attempt in (lambda: ImageIndex.load(index.path), lambda: index.partial_fit([noise(1)])):
        with pytest.raises(ValueError, match="Use the same model"):
            attempt()


class Drifting(BagOfWords):
    redness = 1.0

    def encode_images(self, images):
        return super().encode_images(images) * [self.redness, 1, 1, 1]


def test_an_encoder_without_a_key_is_known_by_a_probe(tmp_path):
    index = ImageIndex(GlobalScorer(encoder := Drifting()), path=tmp_path).fit([noise(0)])
    encoder.redness = 1.06
    index.partial_fit([noise(1)])
    encoder.redness = 1.13  # Each step is as small as rounding, and the two add up.
    for attempt in (
        lambda: index.partial_fit([noise(2)]),
        lambda: index.search("a cat"),
        lambda: index.search_images(noise(0)),
        lambda: ImageIndex.load(tmp_path, index.scorer),
    ):
        with pytest.raises(ValueError, match="Use the same model"):
            attempt()


def test_a_loaded_model_that_gets_a_hook_is_another_model(tiny_siglip):
    plain = Plain(tiny_siglip)
    index = ImageIndex(GlobalScorer(Encoder.from_model(plain.model, plain.processor)))
    index.fit([noise(0)]).partial_fit([noise(1)])
    plain.model.vision_model.post_layernorm.register_forward_hook(lambda _, __, output: -output)
    with pytest.raises(ValueError, match="Use the same model"):
        index.partial_fit([noise(2)])


def test_what_load_cannot_open_is_named(saved, tmp_path):
    with pytest.raises(ValueError, match=r"load\(path, scorer="):
        ImageIndex.load(saved)
    with pytest.raises(FileNotFoundError, match="holds no index"):
        ImageIndex.load(tmp_path)
    settings = json.loads((saved / "index.json").read_text())
    (saved / "index.json").write_text(json.dumps(settings | {"version": 4}))
    with pytest.raises(ValueError, match=r"format version 4.* Upgrade"):
        ImageIndex.load(saved, toy_scorer())


def flip(data):
    places = (data.find(mark) for mark in (b"swap/a", b"112"))
    place = next((place for place in places if place >= 0), len(data) // 2)
    return data[:place] + bytes([data[place] ^ 2]) + data[place + 1 :]


@pytest.mark.parametrize("name", ["index.json", "catalogue.sqlite", "wholes.bin", "records.bin"])
@pytest.mark.parametrize("harm", [flip, lambda data: data[: len(data) // 2], lambda data: b""])
def test_a_damaged_file_is_reported_by_name(saved, name, harm):
    (saved / name).write_bytes(harm((saved / name).read_bytes()))
    with pytest.raises(OSError, match=f"{name} is damaged"):
        ImageIndex.load(saved, toy_scorer()).search(["cat"])


def test_saving_to_a_new_folder_frees_what_was_removed(tmp_path):
    index = ImageIndex(toy_scorer(), path=tmp_path / "old").fit([scene(thing) for thing in PIXELS])
    index.remove([0, 1, 2]).save(tmp_path / "new")
    old, new = ((tmp_path / name / "records.bin").stat().st_size for name in ("old", "new"))
    assert old == 4 * new


def test_no_flipped_bit_in_the_catalogue_gives_a_bare_error_or_other_results(saved):
    file, index = saved / "catalogue.sqlite", ImageIndex.load(saved, toy_scorer())
    sound, expected = file.read_bytes(), index._read()
    places, errors = np.flatnonzero(np.frombuffer(sound, np.uint8)), 0
    for place in np.random.default_rng(0).choice(places, 300):
        file.write_bytes(sound[:place] + bytes([sound[place] ^ 128]) + sound[place + 1 :])
        try:
            found = index._storage.read()
            records = [found.records.row(slot).tobytes() for slot in found.slots]
        except OSError as error:
            assert "catalogue.sqlite" in str(error)
            errors += 1
        else:
            assert found.ids.tolist() == expected.ids.tolist()
            assert records == [expected.records.row(slot).tobytes() for slot in expected.slots]
    assert errors > 100
