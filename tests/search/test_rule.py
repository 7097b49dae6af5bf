"""An index never loses an image, or another index, unasked."""

import os
import shutil
import tempfile
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from forks import killed
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test
from PIL import Image
from toys import BagOfWords, noise

from structscore import CropSegmentScorer, Encoder, GlobalScorer, ImageIndex
from structscore.cli import main

needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
SCORER = GlobalScorer(BagOfWords("bag"))


def paint(number):
    return Image.new("RGB", (2, 2), (number, 0, 0))


def put(path, number):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    paint(number).save(path)


def numbers(index):
    """Read back from each stored vector the number that its image was painted with."""
    vectors = index.vectors_.reshape(len(index), 4)
    return np.rint(255 * vectors[:, 0] / vectors[:, 2]).astype(int).tolist()


def held(folder):
    return sorted(numbers(ImageIndex.load(folder, SCORER)))


class Collection(RuleBasedStateMachine):
    """Two drives under one folder, an index of them, and a saved copy of that index."""

    drives = st.sampled_from(["A", "B"])

    def __init__(self):
        super().__init__()
        self.root, self.serial = Path(tempfile.mkdtemp()).resolve(), count(1)
        # By path: the number of a file's picture, and a number for the file itself.
        self.files, self.indexed, self.saved, self.offline = {}, {}, None, set()
        self.index = ImageIndex(SCORER, path=self.root / "index")
        for drive in "AB":
            self.write(drive, "0.png")
            self.add(drive, "a")

    def teardown(self):
        os.chdir(self.root.parent)
        shutil.rmtree(self.root)

    def path(self, drive, name):
        return str(self.root / "all" / drive / "a" / name)

    def visible(self, drives="AB"):
        there = set(drives) - self.offline
        return {path: file for path, file in self.files.items() if Path(path).parts[-3] in there}

    @rule(drive=drives, name=st.sampled_from(["0.png", "1.png"]))
    def write(self, drive, name):
        if drive not in self.offline:
            put(path := self.path(drive, name), number := next(self.serial))
            self.files[path] = number, number

    @rule(which=st.integers(0, 5), drive=drives, how=st.sampled_from(["move", "copy", "delete"]))
    def rearrange(self, which, drive, how):
        paths = [path for path in self.visible() if how == "copy" or Path(path).name != "0.png"]
        if paths and drive not in self.offline:
            old, new = paths[which % len(paths)], self.path(drive, f"x{next(self.serial)}.png")
            if how == "copy":
                self.files[shutil.copy2(old, new)] = self.files[old][0], next(self.serial)
            elif how == "move":
                self.files[shutil.move(old, new)] = self.files.pop(old)
            else:
                os.remove(old)
                del self.files[old]

    @rule(drive=drives)
    def plug_or_unplug(self, drive):
        os.chdir(self.root)
        if drive in self.offline:
            os.rmdir(f"all/{drive}")
            os.rename(drive, f"all/{drive}")
            self.offline.remove(drive)
        elif not self.offline:
            os.rename(f"all/{drive}", drive)
            os.mkdir(f"all/{drive}")
            self.offline.add(drive)

    @rule(drive=drives, spelling=st.sampled_from(["a", "a", "../{0}/./a", "{1}/all/{0}"]))
    def add(self, drive, spelling):
        if drive not in self.offline:
            os.chdir(self.root / "all" / drive)
            self.index.partial_fit(spelling.format(drive, self.root))
            self.indexed |= self.visible(drive)

    @rule(drive=drives)
    def remove(self, drive):
        if paths := sorted(self.indexed.keys() & self.visible(drive).keys()):
            self.index.remove(paths)
            self.indexed = {path: file for path, file in self.indexed.items() if path not in paths}

    @rule(relative=st.booleans())
    def fit(self, relative):
        os.chdir(self.root)
        self.index.fit("all" if relative else self.root / "all")
        self.indexed = self.after_fit()

    def after_fit(self):
        seen = self.visible()
        away = (path for path in self.indexed if Path(path).parts[-3] in self.offline)
        return seen | {p: self.indexed[p] for p in away if self.indexed[p] not in seen.values()}

    @rule(step=st.integers(0, 40))
    def kill_a_fit(self, step):
        killed(lambda: self.index.fit(self.root / "all"), step)
        found = self.read("index")
        assert self.after_fit().keys() & self.indexed.keys() <= found.keys()
        self.fit(relative=False)

    @rule(step=st.integers(0, 60))
    def kill_a_compaction(self, step):
        killed(lambda: self.index.save(self.root / "index"), step)

    @rule(step=st.integers(0, 60), overwrite=st.booleans())
    def save(self, step, overwrite):
        index, copy = ImageIndex.load(self.root / "index", SCORER), self.root / "copy"
        now = dict(zip(index.ids_.tolist(), numbers(index), strict=True))
        if self.saved and not overwrite and not self.saved.items() <= now.items():
            with pytest.raises(ValueError, match="overwrite=True"):
                index.save(copy)
        else:
            was_killed = killed(lambda: index.save(copy, overwrite=overwrite), step)
            found = self.read("copy", "ids_")
            assert found == now or (was_killed and found == self.saved)
            self.saved = found
        assert self.read("copy", "ids_") == self.saved

    @rule()
    def reopen(self):
        os.chdir(self.root)
        self.index = ImageIndex.load("index", SCORER).set_params(path="index")

    def read(self, name, keys="paths_"):
        try:
            index = ImageIndex.load(self.root / name, SCORER)
        except FileNotFoundError:
            return None
        return dict(zip(getattr(index, keys).tolist(), numbers(index), strict=True))

    @invariant()
    def holds_each_image_once(self):
        expected = {path: number for path, (number, _) in self.indexed.items()}
        assert (self.read("index"), len(self.index)) == (expected, len(expected))


@needs_fork
@pytest.mark.filterwarnings("ignore:Kept")
def test_any_sequence_of_changes(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    options = {"derandomize": True, "database": None, "suppress_health_check": list(HealthCheck)}
    run_state_machine_as_test(
        Collection,
        settings=settings(max_examples=12, stateful_step_count=25, deadline=None, **options),
    )


@pytest.fixture
def work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    put("one/a/1.png", 1)
    put("two/a/1.png", 2)
    return tmp_path


def test_a_relative_path_to_the_index_outlasts_a_chdir(work):
    index = ImageIndex(SCORER, path="index").fit("one")
    os.chdir("two")
    index.partial_fit("a")
    assert held(work / "index") == [1, 2]


@pytest.mark.filterwarnings("ignore:Kept 1")
def test_relative_ids_of_an_unplugged_drive_outlast_a_chdir(work):
    ImageIndex(SCORER, path="index").fit(".")
    shutil.rmtree("one/a")
    os.chdir("two")
    assert sorted(numbers(ImageIndex(SCORER, path=work / "index").fit(work))) == [1, 2]


def test_one_relative_path_from_two_working_folders(work):
    for folder in ("one", "two", "one", "two"):
        os.chdir(work / folder)
        index = ImageIndex(SCORER, path=work / "index").partial_fit([Path("a/1.png")])
    assert numbers(index) == [1, 2]
    assert index.ids_.tolist() == [str(Path("a/1.png")), str(work / "two/a/1.png")]


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege")
def test_every_spelling_is_one_image(work):
    os.symlink("one", "link")
    index = ImageIndex(SCORER).fit(["one/a/1.png", "./one/a/1.png"])
    put("one/a/1.png", 3)
    for spelling in ("link", work / "one", "two/../one"):
        index.partial_fit(spelling)
    assert (index.ids_.tolist(), numbers(index)) == (["one/a/1.png"], [3])
    assert index.search("red", among=["link/a/1.png"])[0].tolist() == ["one/a/1.png"]
    assert len(index.remove([work / "one/a/1.png"])) == 0


def test_a_collection_that_is_moved_keeps_its_ids(work):
    os.chdir("one")
    index = ImageIndex(SCORER).fit("a")
    os.chdir(work)
    shutil.copytree("one", "three")
    shutil.rmtree("one")
    os.chdir("three")
    assert index.partial_fit("a").paths_.tolist() == [str(work / "three/a/1.png")]


def test_a_file_that_carries_one_upload_after_another(work):
    index = ImageIndex(SCORER)
    for number, ids in enumerate((["first"], ["second"], None)):
        put("upload.png", 100 * number)
        index.partial_fit(["upload.png"], ids=ids)
    assert numbers(index) == [0, 100, 200]


def test_the_rows_of_a_second_dataset_replace_nothing():
    datasets = pytest.importorskip("datasets")
    from structscore.datasets import load_pairs

    first, second = (
        load_pairs(datasets.Dataset.from_dict({"image": [paint(n)], "text": ["x"]})).images
        for n in (1, 2)
    )
    index = ImageIndex(SCORER).partial_fit(first)
    with pytest.raises(ValueError, match="Pass ids"):
        index.partial_fit(second)
    assert numbers(index) == [1]


@pytest.mark.filterwarnings("ignore:Kept 1")
def test_copies_do_not_stand_in_for_an_offline_drive(work):
    index = ImageIndex(SCORER).fit(work)
    shutil.copy2("one/a/1.png", "two/copy.png")
    shutil.rmtree("one/a")
    assert sorted(numbers(index.fit(work))) == [1, 1, 2]


def test_nor_do_they_for_the_command(work, tiny_siglip):
    main(["index", "one", "--model", str(tiny_siglip), "--scorer", "global"])
    shutil.copy2("one/a/1.png", "two/copy.png")
    shutil.rmtree("one")
    main(["index", "two"])
    assert len(ImageIndex.load("structscore-index")) == 3


def test_a_drive_whose_mount_point_goes_with_it(work, monkeypatch):
    monkeypatch.setattr(os.path, "ismount", lambda p: Path(p).name == "one" and os.path.isdir(p))
    index = ImageIndex(SCORER).fit(work)
    shutil.rmtree("one")
    with pytest.warns(UserWarning, match="Kept 1"):
        assert sorted(numbers(index.fit(work))) == [1, 2]


@pytest.mark.parametrize("other", [[1], [4, 5, 6]], ids=["fewer", "others under the same ids"])
def test_save_replaces_an_index_only_on_purpose(work, other):
    ImageIndex(SCORER, path="index").fit(list(map(paint, [1, 2, 3])))
    small = ImageIndex(SCORER).fit(list(map(paint, other)))
    with pytest.raises(ValueError, match="overwrite=True"):
        small.save("index")
    with pytest.raises(ValueError, match="overwrite=True"):
        small.set_params(path="index").partial_fit("one")
    assert held("index") == [1, 2, 3]
    small.save("index", overwrite=True)
    assert held("index") == other


def test_what_a_loaded_index_took_out_it_may_take_out_of_its_folder(work):
    ImageIndex(SCORER, path="index").fit(list(map(paint, [1, 2, 3])))
    ImageIndex.load("index", SCORER).remove([0]).partial_fit([paint(4)], ids=[1]).save("index")
    assert held("index") == [3, 4]
    ImageIndex.load("index", SCORER).fit("one").save("index")
    assert held("index") == [1]


def test_the_recorded_scorer_is_replaced_only_on_purpose(work, tiny_siglip, capsys):
    def fit(scorer):
        return ImageIndex(scorer, path="structscore-index").fit("one")

    def recorded():
        return ImageIndex.load("structscore-index").scorer

    def calibrated(seed):
        return CropSegmentScorer(tiny_siglip, calibrate=True).fit([noise(seed)], ["a cat"])

    fit(calibrated(0))
    fit(calibrated(0).set_params(encoder=Encoder(tiny_siglip, batch_size=2)))
    for other in (CropSegmentScorer(tiny_siglip), calibrated(1)):
        with pytest.raises(ValueError, match=r"another scorer.*overwrite=True"):
            fit(other)
        with pytest.raises(ValueError, match="another scorer"):
            ImageIndex(other).fit("one").save("structscore-index")
    assert main(["index", "two", "--model", str(tiny_siglip)]) == 0
    assert main(["index", "two", "--set", "foil_weight=0"]) == 1
    assert ("--replace-scorer" in capsys.readouterr().err, recorded().calibrate) == (True, True)
    assert main(["index", "two", "--set", "foil_weight=0", "--replace-scorer"]) == 0
    assert (recorded()[-1].foil_weight, len(ImageIndex.load("structscore-index"))) == (0, 2)


def test_additions_outlast_the_saving_of_an_earlier_copy(work):
    writer = ImageIndex(SCORER, path="index").fit("one")
    copy = ImageIndex.load("index", SCORER).partial_fit([paint(3)])
    writer.partial_fit("two")
    with pytest.raises(ValueError, match="holds 1 image"):
        copy.save("index")
    assert held("index") == [1, 2]


@pytest.mark.parametrize("rewrite", ["compact", "save a copy"])
def test_what_is_added_at_any_moment_of_a_rewrite_is_kept(work, monkeypatch, rewrite):
    from structscore.search import _storage

    ImageIndex(SCORER, path="start").fit([paint(1), paint(2)]).remove([0])
    transaction, outcomes = _storage.transaction, set()
    for step in count():
        folder, steps = shutil.copytree("start", f"index{step}"), count()
        index = ImageIndex.load(folder, SCORER)
        index = index if rewrite == "compact" else index.partial_fit([paint(2)], ids=[1])

        def interrupted(*args, step=step, steps=steps, folder=folder, **options):
            if next(steps) == step:
                ImageIndex(SCORER, path=folder).partial_fit([paint(9)], ids=["late"])
            return transaction(*args, **options)

        with monkeypatch.context() as patch:
            patch.setattr(_storage, "transaction", interrupted)
            try:
                outcomes.add(index.save(folder))
            except (OSError, ValueError):
                outcomes.add("refused")
        if next(steps) <= step:
            break
        assert held(folder) == [2, 9]
    assert outcomes == {None, "refused"}


def test_a_writer_stops_when_its_index_is_replaced_by_one_of_another_model(work):
    class Interrupted(BagOfWords):
        def encode_images(self, images):
            ImageIndex(SCORER).fit("two").save("index", overwrite=True)
            return super().encode_images(images)

    with pytest.raises(OSError, match="Another process rewrote"):
        ImageIndex(GlobalScorer(Interrupted("other")), path="index").fit("one")
    assert held("index") == [2]


@pytest.mark.parametrize("are_first", [True, False])
def test_the_users_files_are_left_alone(work, are_first):
    names = ["index-0.json", "index-1.json", "index-2.json", "catalogue-1.sqlite", "draft.lock"]
    names += ["records-1.bin", "wholes-02.bin", "wholes-2.faiss", "index.json.new"]
    index = ImageIndex(SCORER, path="index")
    os.mkdir("index") if are_first else index.fit("one")
    for name in (names := names + ["records.bin"] * are_first):
        Path("index", name).write_text("mine")
    for number in range(3):
        index.fit([paint(number), paint(9)]).remove([1]).save("index")
    assert held("index") == [2]
    assert {Path("index", name).read_text() for name in names} == {"mine"}
    assert len(list(Path("index").glob("*.bin"))) == 4 + are_first


@pytest.mark.parametrize("name", ["index.json", "catalogue.sqlite"])
def test_a_file_of_the_users_under_an_indexs_name_is_not_replaced(work, name):
    Path(name).write_text('{"mine": "a text that is long enough to be taken for a header"}')
    with pytest.raises(OSError, match=name):
        ImageIndex(SCORER).fit("one").save(".", overwrite=True)
    assert "mine" in Path(name).read_text()


@needs_fork
@pytest.mark.parametrize("before", [None, [7]])
def test_a_save_that_is_killed_is_whole_or_absent(work, before):
    index, seen = ImageIndex(SCORER).fit([paint(1), paint(2)]), []
    if before:
        ImageIndex(SCORER, path="copy").fit([paint(7)])
    options = {"overwrite": True} if before else {}
    for step in count():
        was_killed = killed(lambda: index.save("copy", **options), step)
        try:
            seen.append(held("copy"))
        except FileNotFoundError:
            seen.append(None)
        if seen[-1] != before or not was_killed:
            break
    assert (step > 10, seen[-1]) == (True, [1, 2])
    index.save("copy")
    assert held("copy") == [1, 2]
