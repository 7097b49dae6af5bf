"""An image leaves an index only when it is removed, or has been seen to be gone."""

import gc
import json
import os
import shutil
import sys
from pathlib import Path

import pytest
from forks import in_child
from toys import noise

from structscore import GlobalScorer, ImageIndex
from structscore.cli import main
from structscore.samples._folders import list_images

needs_links = pytest.mark.skipif(os.name == "nt", reason="links need a privilege")
NAMES = ["a.png", "b.png", "drive/c.png", "drive/old/d.png"]


def put(folder, *names, seed=0):
    for number, name in enumerate(names, seed):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        noise(number, (8, 8)).save(folder / name, "PNG")


def names_of(paths, folder):
    return sorted(Path(path).relative_to(folder).as_posix() for path in paths)


def lock_out(monkeypatch, folder):
    """Make a folder unreadable, which permissions cannot do for root or on Windows."""
    scandir = os.scandir

    def refuse(path):
        if str(path) == str(folder):
            raise PermissionError(13, "Permission denied", str(path))
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refuse)


@pytest.fixture
def photos(tmp_path):
    put(tmp_path / "photos", *NAMES)
    return tmp_path / "photos"


@pytest.fixture(params=["temporary", "path"])
def index(request, bag, photos, tmp_path):
    path = tmp_path / "index" if request.param == "path" else None
    return ImageIndex(GlobalScorer(bag), path=path).fit(photos)


@pytest.fixture
def command(capsys, tiny_siglip, photos, monkeypatch):
    def command(*args):
        return main(list(map(str, args))), *capsys.readouterr()

    monkeypatch.chdir(photos.parent)
    assert command("index", photos, "--model", tiny_siglip, "--scorer", "global")[0] == 0
    return command


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_skipped_images_stay(index, photos, method):
    paths, expected = index.ids_.tolist(), index.search(["red cat"])
    photos.rename(photos.with_name("renamed"))
    with pytest.warns(UserWarning, match="Skipped 4"):
        getattr(index.set_params(on_error="skip"), method)(paths)
    assert list(index.skipped_) == paths
    assert [part.tolist() for part in index.search(["red cat"])] == [p.tolist() for p in expected]


def test_a_fit_that_reads_nothing_changes_nothing(index, photos, tmp_path):
    with pytest.raises(FileNotFoundError, match="unplugged' cannot be read"):
        index.fit(tmp_path / "unplugged")
    with pytest.raises(FileNotFoundError, match="does not exist"):
        index.fit([tmp_path / "unplugged"])
    with pytest.warns(UserWarning, match="Skipped 1"):
        index.set_params(on_error="skip").fit([tmp_path / "unplugged"])
    assert names_of(index.ids_, photos) == NAMES


def test_a_position_does_not_keep_the_image_that_it_had(bag):
    index = ImageIndex(GlobalScorer(bag), on_error="skip").fit([noise(0), noise(1)])
    with pytest.warns(UserWarning, match="Skipped 1"):
        assert index.fit([noise(2), b"broken"]).ids_.tolist() == [0]


def test_an_unreadable_subfolder_keeps_its_images(index, photos, monkeypatch):
    lock_out(monkeypatch, photos / "drive")
    with pytest.raises(PermissionError, match="drive' cannot be read"):
        index.fit(photos)
    (photos / "a.png").unlink()
    with pytest.warns(UserWarning, match="Skipped 1.*Permission denied"):
        index.set_params(on_error="skip").fit(photos)
    assert list(index.skipped_) == [str(photos / "drive")]
    assert names_of(index.ids_, photos) == NAMES[1:]


@pytest.mark.parametrize("leaves", ["folder", pytest.param("link", marks=needs_links)])
def test_an_unmounted_drive_keeps_its_images_until_its_folder_goes(index, photos, leaves):
    shutil.rmtree(drive := photos / "drive")
    drive.mkdir() if leaves == "folder" else drive.symlink_to(photos.with_name("nowhere"))
    with pytest.warns(UserWarning, match="Kept 2 image.*drive'"):
        assert names_of(index.fit(photos).ids_, photos) == NAMES
    drive.rmdir() if leaves == "folder" else drive.unlink()
    assert names_of(index.fit(photos).ids_, photos) == NAMES[:2]


def test_every_run_counts_its_changes(index, photos, caplog):
    assert index.changes_ == {"added": 4, "changed": 0, "removed": 0}
    (photos / "drive/old/d.png").rename(photos / "d.png")  # This leaves an empty folder.
    (photos / "a.png").unlink()
    put(photos, "b.png", seed=9)
    assert index.fit(photos).changes_ == {"added": 1, "changed": 1, "removed": 2}
    assert "1 added, 1 changed, 2 removed" in caplog.text
    assert index.partial_fit(photos).changes_ == {"added": 0, "changed": 0, "removed": 0}


@needs_links
def test_links_are_followed_and_loops_cut(photos, tmp_path):
    put(tmp_path, "elsewhere/e.png", "neighbour.png")
    links = {"alias": "drive", "far": "../elsewhere", "far/back": photos, "drive/up": tmp_path}
    for name, target in links.items():
        (photos / name).symlink_to(target)
    assert names_of(list_images(photos), photos) == [*NAMES, "far/e.png"]


def test_bins_are_left_out_and_unread_formats_counted(photos):
    put(photos, "@eaDir/a.png/thumb.jpg", "#recycle/x.png", "drive/$RECYCLE.BIN/y.png")
    put(photos, "1.dng", "2.NEF", "drive/3.nef", "4.mp4", "a.xmp", "#recycle/5.mp4")
    with pytest.warns(UserWarning, match=r"4 file.*: 1 \.dng, 1 \.mp4, 2 \.nef\.") as caught:
        assert names_of(list_images(photos), photos) == NAMES
    assert len(caught) == 1


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_leaves_its_parents_index_alone(bag):
    held = [ImageIndex(GlobalScorer(bag)).fit([noise(0), noise(1)])]
    assert in_child(lambda: held[0].partial_fit([noise(2)]).remove([0]).ids_.tolist() == [1, 2])
    assert in_child(lambda: held[0].fit([noise(2)]).ids_.tolist() == [0])
    assert in_child(lambda: held.clear() or gc.collect() >= 0)
    assert held[0].ids_.tolist() == [0, 1]
    folder = held.pop()._storage.folder
    assert not folder.exists()


def test_the_command_keeps_what_it_cannot_see_and_counts(command, photos, monkeypatch):
    put(photos.parent, "other/e.png", seed=7)
    assert command("index", "other")[2] == "structscore: 1 added, 0 changed, 0 removed.\n"
    shutil.rmtree("other")
    with monkeypatch.context() as patch:
        lock_out(patch, photos / "drive")
        assert command("index", photos)[0] == 1
        status, out, err = command("index", photos, "--on-error", "skip")
        assert (status, "holds 5" in out, "skipped: The folder" in err) == (0, True, True)
    shutil.rmtree(photos / "drive")
    (photos / "drive").mkdir()
    (photos / "a.png").unlink()
    _, out, err = command("index", photos)
    assert ("holds 4" in out, "Kept 2" in err, "1 removed" in err) == (True, True, True)


@pytest.mark.parametrize(
    "options",
    [["--device", "cpu"], ["--precision", "float32"], ["--cache", "c"], ["--scorer", "global"]],
)
def test_the_command_uses_the_model_of_the_index(command, photos, options):
    put(photos, "new.png", seed=9)
    assert command("index", photos, *options)[:2] == (0, "structscore-index holds 5 images.\n")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse these names")
def test_search_prints_any_file_name_as_text(command, photos):
    names = [os.fsdecode(b"caf\xe9.png"), "\x1b[31m.png"]
    put(photos, *names, seed=8)
    command("index", photos)
    for form in ("table", "csv", "json"):
        status, out, _ = command("search", "a cat", "--format", form)
        assert (status, "caf\\udce9.png" in out) == (0, True)
        assert form == "csv" or "\x1b" not in out
    assert {Path(row["image"]).name for row in json.loads(out)} > set(names)
