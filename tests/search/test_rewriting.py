"""An index is written anew in its own folder, and is whole at every moment of that."""

import pickle
from itertools import count

import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from toys import noise

from structscore import CropSegmentScorer, Encoder, GlobalScorer, ImageIndex, Segments
from structscore.search._storage import Storage

QUERY = Segments("red cat", ["blue"])
COUNT = 20


@pytest.fixture
def scorer(tiny_siglip, monkeypatch):
    """A scorer whose own choice is patches, as the default model's is."""
    monkeypatch.setattr("structscore.scoring._crop_segment.best_source", lambda name: "patches")
    return CropSegmentScorer(Encoder(tiny_siglip, precision="float32"), foil_weight=0)


@pytest.fixture
def photos(tmp_path):
    (tmp_path / "photos").mkdir()
    for seed in range(COUNT):
        noise(seed, (16, 16)).save(tmp_path / f"photos/{seed:02}.png")
    return tmp_path / "photos"


@pytest.fixture
def old(scorer, photos, tmp_path):
    """The folder of an index of pooled regions."""
    ImageIndex(clone(scorer).set_params(regions="pooled"), path=tmp_path / "index").fit(photos)
    return tmp_path / "index"


def check(index, regions, count=COUNT):
    """Assert that the index is of this kind, and that each image has its own score."""
    assert index._storage.settings()["vectors"]["regions"] == regions
    ids, scores = index.search(QUERY, 99)
    model = index.scorer.encoder
    expected = CropSegmentScorer(model, regions=regions, foil_weight=0).similarity(ids, [QUERY])
    assert len(ids) == count
    assert_allclose(scores, expected[:, 0], atol=2e-3)


def test_the_regions_stay_pooled_until_fit(old, scorer, photos, tmp_path):
    noise(99).save(extra := tmp_path / "extra.png")
    index = ImageIndex.load(old, scorer).partial_fit([extra]).remove([photos / "00.png"])
    index.save(old)
    for same in (ImageIndex.load(old), pickle.loads(pickle.dumps(index))):
        check(same, "pooled")
    index = ImageIndex(scorer, path=old).fit(photos)
    assert index.changes_ == {"added": 1, "changed": 0, "removed": 1}
    check(index, "patches")
    check(ImageIndex.load(old), "patches")
    names = {path.name for path in old.iterdir() if path.suffix != ".lock"}
    assert names == {"index.json", "catalogue.sqlite", "wholes-2.bin", "records-2.bin"}


def test_a_loaded_index_is_upgraded_and_saved_over_its_folder(old, scorer, photos):
    index = ImageIndex.load(old, scorer).fit(photos)
    check(ImageIndex.load(old), "pooled")
    index.save(old)
    check(ImageIndex.load(old), "patches")


def test_the_command_upgrades_the_images_of_other_folders_too(old, scorer, tmp_path):
    (tmp_path / "more").mkdir()
    noise(99).save(tmp_path / "more/a.png")
    ImageIndex(scorer, path=old)._add(tmp_path / "more", prune=True)
    check(ImageIndex.load(old), "patches", COUNT + 1)


@pytest.mark.filterwarnings("ignore:Skipped 1 image")
def test_an_image_that_cannot_be_read_puts_the_upgrade_off(old, scorer, photos):
    sound, index = (photos / "03.png").read_bytes(), ImageIndex(scorer, path=old, on_error="skip")
    (photos / "03.png").write_bytes(b"broken")
    with pytest.warns(UserWarning, match=r"keeps its pooled regions.*03\.png"):
        index.fit(photos)
    (photos / "03.png").write_bytes(sound)
    check(index, "pooled")
    check(index.fit(photos), "patches")


@pytest.mark.parametrize(("name", "calls", "left"), [("_append", 1, COUNT - 16), ("_adopt", 0, 0)])
def test_an_upgrade_that_is_cut_short(old, scorer, photos, monkeypatch, passes, name, calls, left):
    step, made = getattr(Storage, name), count()
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Storage, name, lambda *args: 1 / 0 if next(made) == calls else step(*args))
        ImageIndex(scorer, path=old).fit(photos)
    check(ImageIndex.load(old), "pooled")
    passes["images"] = 0
    index = ImageIndex(scorer, path=old).fit(photos)
    assert passes["images"] == left
    check(index, "patches")
    assert not (old / "wholes.bin").exists()


def test_saving_frees_space_in_place_and_an_earlier_reader_goes_on(bag, tmp_path):
    images = [noise(seed, (8, 8)) for seed in range(6)]
    index = ImageIndex(GlobalScorer(bag), path=tmp_path).fit(images)
    reader, vectors = ImageIndex.load(tmp_path, index.scorer), index.vectors_
    index.remove([0, 2, 3]).save(tmp_path)
    assert (tmp_path / "wholes-1.bin").stat().st_size == 3 * 16
    assert_array_equal(index.vectors_, vectors[[1, 4, 5]])
    assert_array_equal(reader.vectors_, vectors)
    assert index.partial_fit(images[:1]).ids_.tolist() == [1, 4, 5, 6]
