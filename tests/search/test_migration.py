"""Indexes of earlier formats open whole, and are migrated in one step on their first write."""

import json
import os
import pickle
import shutil
import sqlite3
from contextlib import closing
from itertools import count
from pathlib import Path

import pytest
from forks import killed
from index_fixture import SCENES, TEXTS, make_scorer, write_photos
from numpy.testing import assert_allclose
from toys import scene

from structscore import ImageIndex
from structscore.search._files import stamp_of

IDS = [*SCENES, 5]
pytestmark = pytest.mark.skipif(os.name == "nt", reason="the ids were written with slashes")


@pytest.fixture(params=["files-v1", "files-v2"])
def old(request, tmp_path, monkeypatch):
    """The index, in the working folder of its photographs, whose stamps git cannot keep."""
    monkeypatch.chdir(tmp_path)
    write_photos(tmp_path)
    shutil.copytree(Path(__file__).with_name(request.param), tmp_path / "index")
    with closing(sqlite3.connect("index/catalogue.sqlite")) as database, database:
        stamps = [(stamp_of(name), json.dumps(name)) for name in SCENES]
        database.executemany("UPDATE images SET stamp = ? WHERE id = ?", stamps)
    return tmp_path / "index"


def snapshot(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def check_whole(folder, more=()):
    """Assert that each image is there with its own score, and return the format's version."""
    index, images = ImageIndex.load(folder, make_scorer()), [*SCENES.values(), ["blue dog"]]
    assert index.ids_.tolist() == [*IDS, *more]
    expected = make_scorer().similarity([scene(*things) for things in images], TEXTS).T
    for ids, scores, row in zip(*index.search(TEXTS, among=IDS), expected, strict=True):
        assert_allclose(scores, row[[IDS.index(key) for key in ids]], atol=5e-3)
    return index._storage.settings()["version"]


def test_reading_changes_nothing(old):
    before = snapshot(old)
    assert check_whole(old) < 3
    assert len(ImageIndex.load(old, make_scorer()).search(TEXTS[0], distinct=True)[0]) == 5
    ImageIndex.load(old, make_scorer()).partial_fit([scene("red cat")]).save("copy")
    assert (check_whole("copy", [6]), snapshot(old)) == (3, before)


def test_a_pickled_index_still_reads_its_old_folder(old):
    index = ImageIndex.load(old, make_scorer())
    assert_allclose(pickle.loads(pickle.dumps(index)).search(TEXTS)[1], index.search(TEXTS)[1])


@pytest.mark.parametrize("write", ["partial_fit", "save"])
def test_the_first_write_migrates_it(old, write):
    index = ImageIndex.load(old, make_scorer()).set_params(path=old)
    getattr(index, write)(old if write == "save" else "photos")
    assert (check_whole(old), json.loads((old / "index.json").read_text())["version"]) == (3, 3)
    assert len([*old.glob("*.bin"), *old.glob("*.npz")]) == 2
    with pytest.raises(ValueError, match="another scorer"):
        index.set_params(scorer__calibrate=False).partial_fit("photos")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_migration_that_is_killed_at_any_step(old):
    index = ImageIndex(make_scorer(), path=old)
    for step in count():
        assert killed(lambda: index.partial_fit("photos"), step)
        if check_whole(old) == 3:
            break
    assert (step > 5, len(index.partial_fit("photos")), check_whole(old)) == (True, 5, 3)


def test_its_relative_ids_are_found_from_another_working_folder(old, tmp_path):
    index = ImageIndex(make_scorer(), path=old)
    Path("other/photos").mkdir(parents=True)
    scene("red cat").save("other/photos/a.png")
    os.chdir("other")
    index.partial_fit("photos")
    index._add(tmp_path / "photos", prune=True)
    assert check_whole(old, [str(tmp_path / "other/photos/a.png")]) == 3
    assert index.paths_[0] == str(tmp_path / "photos/a.png")


def test_its_relative_ids_on_an_unplugged_drive_stay(old, tmp_path):
    shutil.rmtree("photos/drive")
    os.mkdir("photos/drive")
    os.chdir("index")
    with pytest.warns(UserWarning, match="Kept 2"):
        assert len(ImageIndex(make_scorer(), path=old).fit(tmp_path / "photos")) == 4


def test_other_preprocessing_is_not_recorded_as_its_own(old):
    before, encoder = snapshot(old), (scorer := make_scorer()).encoder
    encoder.encode_images = lambda images: [[0, 0, 0, 1]] * len(images)
    with pytest.MonkeyPatch.context() as patch, pytest.raises(ValueError, match="another vector"):
        patch.setattr("structscore._once._objects", {})
        ImageIndex(scorer, path=old).partial_fit("photos")
    assert snapshot(old) == before


@pytest.mark.real_model
@pytest.mark.parametrize("name", ["siglip-v1", "siglip-v2"])
def test_the_default_model_with_the_scorer_that_was_recorded(name, tmp_path):
    """9fe844b wrote the first with the defaults, and 5c5e6a2 the second with a calibration."""
    folder = shutil.copytree(Path(__file__).with_name(name), tmp_path / "index")
    index, texts = ImageIndex.load(folder), ["an orange flower", "a tower above trees"]
    ids, scores = index.search(texts)
    assert ids.tolist() == [["flower", "temple"], ["temple", "flower"]]
    ImageIndex(index.scorer if name == "siglip-v2" else None, path=folder).partial_fit(
        [scene("red cat")]
    )
    assert_allclose(ImageIndex.load(folder).search(texts, among=ids[0])[1], scores, atol=2e-3)
