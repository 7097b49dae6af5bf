"""An index is written anew in its own folder, and is whole at every moment of that."""

import json
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from numpy.testing import assert_allclose, assert_array_equal
from toys import BagOfWords, noise, scene

from structscore import CropSegmentScorer, Encoder, GlobalScorer, ImageIndex, Segments
from structscore.search import _drafts, _settings
from structscore.search._api import update_folder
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
def old(scorer, photos, tmp_path, monkeypatch):
    """The folder of a format 1 index, made when the scorer's own choice was to pool."""
    with monkeypatch.context() as patch:
        patch.setattr(_settings, "VERSION", 1)
        patch.setattr("structscore.scoring._crop_segment.best_source", lambda name: "pooled")
        ImageIndex(scorer, path=tmp_path / "index").partial_fit(photos)
    return tmp_path / "index"


def check(index, version, regions, count=COUNT):
    """Assert that the index is of this kind, and that each image has its own score."""
    settings = index._storage.settings()
    assert (settings["version"], settings["vectors"]["regions"]) == (version, regions)
    ids, scores = index.search(QUERY, 99)
    model = index.scorer.encoder
    expected = CropSegmentScorer(model, regions=regions, foil_weight=0).similarity(ids, [QUERY])
    assert len(ids) == count
    assert_allclose(scores, expected[:, 0], atol=2e-3)


def test_format_1_stays_pooled_until_fit(old, scorer, photos, tmp_path):
    noise(99).save(extra := tmp_path / "extra.png")
    index = ImageIndex.load(old).partial_fit([extra]).remove([photos / "00.png"])
    index.save(old)
    for same in (ImageIndex.load(old), pickle.loads(pickle.dumps(index))):
        check(same, 1, "pooled")
    index = ImageIndex(scorer, path=old).fit(photos)
    assert index.changes_ == {"added": 1, "changed": 0, "removed": 1}
    check(index, 2, "patches")
    check(ImageIndex.load(old), 2, "patches")
    assert json.loads((old / "index.json").read_text())["version"] == 2
    names = {path.name for path in old.iterdir()} - {"draft.lock"}
    assert names == {"index.json", "catalogue.sqlite", "wholes-1.bin", "records-1.bin"}


def test_a_loaded_index_is_upgraded_and_saved_over_its_folder(old, photos):
    index = ImageIndex.load(old).fit(photos)
    check(ImageIndex.load(old), 1, "pooled")
    index.save(old)
    check(ImageIndex.load(old), 2, "patches")


def test_the_command_upgrades_the_images_of_other_folders_too(old, scorer, tmp_path):
    (tmp_path / "more").mkdir()
    noise(99).save(tmp_path / "more/a.png")
    update_folder(ImageIndex(scorer, path=old), tmp_path / "more")
    check(ImageIndex.load(old), 2, "patches", COUNT + 1)


@pytest.mark.filterwarnings("ignore:Skipped 1 image")
def test_an_image_that_cannot_be_read_puts_the_upgrade_off(old, scorer, photos):
    sound, index = (photos / "03.png").read_bytes(), ImageIndex(scorer, path=old, on_error="skip")
    (photos / "03.png").write_bytes(b"broken")
    with pytest.warns(UserWarning, match=r"keeps its pooled regions.*03\.png"):
        index.fit(photos)
    (photos / "03.png").write_bytes(sound)
    check(index, 1, "pooled")
    check(index.fit(photos), 2, "patches")


@pytest.mark.parametrize(
    ("owner", "name", "is_upgraded", "encoded_again"),
    [
        (Storage, "_append", False, COUNT - 16),
        (Storage, "adopt", False, 0),
        (Storage, "settle", True, 0),
        (_drafts, "_files", True, 0),
    ],
)
def test_an_upgrade_that_is_cut_short(
    old, scorer, photos, monkeypatch, passes, owner, name, is_upgraded, encoded_again
):
    step = getattr(owner, name)

    def cut(storage, *args):
        if name == "_append":
            is_due = (old / "wholes-1.bin").exists()
        else:
            is_due = name == "adopt" or Storage(old).generation()
        if is_due:
            raise KeyboardInterrupt
        return step(storage, *args)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(owner, name, cut)
        ImageIndex(scorer, path=old).fit(photos)
    check(ImageIndex.load(old), *((2, "patches") if is_upgraded else (1, "pooled")))
    passes["images"] = 0
    index = ImageIndex(scorer, path=old).fit(photos)
    assert passes["images"] == encoded_again
    check(index, 2, "patches")
    assert not (old / "wholes.bin").exists()


UPGRADE = """
import os, resource, sys
from structscore import CropSegmentScorer, Encoder, ImageIndex
from structscore.scoring import _crop_segment
from structscore.search._storage import Storage

model, folder, photos, trouble = sys.argv[1:]
_crop_segment.best_source = lambda name: "patches"
append = Storage._append

def append_and_die(*args):
    result = append(*args)
    if os.path.getsize(f"{folder}/wholes-1.bin") > 16 * 32 * 4:
        os.kill(os.getpid(), 9)
    return result

if trouble == "kill":
    Storage._append = append_and_die
else:
    resource.setrlimit(resource.RLIMIT_FSIZE, (16_000, -1))
scorer = CropSegmentScorer(Encoder(model, precision="float32"), foil_weight=0)
ImageIndex(scorer, path=folder).fit(photos)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX")
@pytest.mark.parametrize(("trouble", "left"), [("kill", COUNT - 16), ("full disk", COUNT)])
def test_an_upgrade_in_a_process_that_is_killed_or_out_of_space(
    old, scorer, photos, tiny_siglip, passes, trouble, left
):
    command = [sys.executable, "-c", UPGRADE, tiny_siglip, old, photos, trouble]
    ended = subprocess.run(command, capture_output=True, text=True)
    assert ended.returncode == -9 if trouble == "kill" else "finished batch" in ended.stderr
    check(ImageIndex.load(old), 1, "pooled")
    passes["images"] = 0
    index = ImageIndex(scorer, path=old).fit(photos)
    assert passes["images"] == left
    check(index, 2, "patches")


def test_regions_that_stay_the_same_are_not_encoded_again(tmp_path):
    folder = shutil.copytree(Path(__file__).parent / "index-v1", tmp_path / "index")
    scorer = CropSegmentScorer(BagOfWords("bag-1"), crop_sizes=[(112, 224)])
    before = ImageIndex.load(folder, scorer).rerank(["a red cat"], [["swap/a.png"]])[1]
    index = ImageIndex(scorer, path=folder).fit([scene("red cat", "blue dog")], ids=["swap/a.png"])
    assert (scorer.encoder.n_images, index._storage.settings()["version"]) == (0, 2)
    assert_allclose(ImageIndex.load(folder, scorer).search(["a red cat"])[1], before, atol=2e-3)


def test_saving_frees_space_in_place_and_an_earlier_reader_goes_on(bag, tmp_path):
    images = [noise(seed, (8, 8)) for seed in range(6)]
    index = ImageIndex(GlobalScorer(bag), path=tmp_path).fit(images)
    reader, vectors = ImageIndex.load(tmp_path, index.scorer), index.vectors_
    index.remove([0, 2, 3]).save(tmp_path)
    assert (tmp_path / "wholes-1.bin").stat().st_size == 3 * 16
    assert_array_equal(index.vectors_, vectors[[1, 4, 5]])
    assert_array_equal(reader.vectors_, vectors)
    assert index.partial_fit(images[:1]).ids_.tolist() == [1, 4, 5, 6]


def test_what_another_writer_adds_meanwhile_is_not_lost(bag, tmp_path, monkeypatch):
    index = ImageIndex(GlobalScorer(bag), path=tmp_path).fit([noise(0), noise(1)]).remove([0])
    adopt = Storage.adopt

    def interfere(*args):
        ImageIndex(GlobalScorer(bag), path=tmp_path).partial_fit([noise(2)], ids=["late"])
        adopt(*args)

    monkeypatch.setattr(Storage, "adopt", interfere)
    with pytest.raises(OSError, match="Another process changed"):
        index.save(tmp_path)
    assert ImageIndex.load(tmp_path, index.scorer).ids_.tolist() == [1, "late"]
