"""Folders and shards as Hugging Face, WebDataset and img2dataset lay them out."""

import io
import json
import os
import pickle
import sys
import tarfile

import pandas as pd
import pytest
from toys import scene

from structscore.datasets import load_benchmark, load_folder, load_pairs
from structscore.datasets._api import find_table, iter_pairs
from structscore.samples._images import read_image

THINGS = ["red cat", "blue dog", "red dog"]


def png(thing):
    scene(thing).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())


def tar(path, members):
    path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, "w" if path.suffix == ".tar" else f"w:{path.suffix[1:]}") as archive:
        for name, data in members.items():
            info = tarfile.TarInfo(name)
            if isinstance(data, tuple):
                (info.type, info.linkname), data = data, b""
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return path


def sample(number):
    thing, key = THINGS[number], f"{number:09}"
    fields = json.dumps({"url": "https://example.invalid/a.jpg", "key": key}).encode()
    return {f"{key}.png": png(thing), f"{key}.json": fields, f"{key}.txt": thing.encode()}


def save(frame, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".jsonl":
        frame.to_json(path, orient="records", lines=True)
    else:
        getattr(frame, f"to_{path.suffix[1:]}")(path, index=False)


def assert_pairs(data, things=THINGS):
    images, captions = pickle.loads(pickle.dumps(data))
    assert captions == things
    assert [read_image(image) for image in images] == [scene(thing) for thing in things]


@pytest.mark.parametrize("name", ["metadata.jsonl", "metadata.csv", "metadata.parquet"])
def test_an_image_folder_with_metadata(tmp_path, name):
    for folder, thing in zip(("train/a", "train/b", "test"), THINGS, strict=True):
        put(tmp_path / folder / "0.png", png(thing))
        save(pd.DataFrame({"file_name": ["0.png"], "text": [thing]}), tmp_path / folder / name)
    assert_pairs(load_pairs(tmp_path / "test"), THINGS[2:])
    assert_pairs(load_pairs(tmp_path, split="train"), THINGS[:2])
    assert load_folder(tmp_path / "test").captions == [THINGS[2:]]
    with pytest.raises(ValueError, match=r"splits \['test', 'train'\]"):
        load_pairs(tmp_path)


@pytest.mark.parametrize("suffix", [".tar", ".tar.gz", ".tar.xz", ".tar.bz2"])
def test_webdataset_shards_are_not_unpacked(tmp_path, suffix):
    mixed = dict(sorted((sample(0) | sample(1)).items(), key=lambda item: item[0][-3:]))
    last = {"._x.png": b"", "x.mask.png": b"", "x.PNG": png(THINGS[2]), "x.json": b'{"text": "no"}'}
    shards = [
        tar(tmp_path / f"0{suffix}", mixed),
        tar(tmp_path / f"1{suffix}", last | {"x.txt": b"red dog\n"}),
    ]
    assert_pairs(load_pairs(tmp_path))
    assert_pairs(load_pairs(shards))
    assert load_benchmark(shards[0]).ids == ["000000000", "000000001"]
    assert sorted(tmp_path.iterdir()) == shards


def test_a_shard_may_keep_its_captions_in_json(tmp_path):
    members = {"a.png": png("red cat"), "a.json": b'{"id": "a", "caption": "red cat"}'}
    assert_pairs(load_pairs(tar(tmp_path / "0.tar", members)), ["red cat"])


@pytest.mark.parametrize("length", [6144, 6200, 6700])
def test_a_shard_that_is_cut_short_keeps_its_whole_samples(tmp_path, length):
    path = tar(tmp_path / "0.tar", sample(0) | sample(1) | sample(2))
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(ValueError, match=r"0\.tar"):
        load_pairs(path)
    with pytest.warns(UserWarning, match="cannot be read to its end"):
        assert_pairs(load_pairs(path, on_error="skip"), THINGS[:2])


def test_a_sample_without_its_image_or_caption_is_named(tmp_path):
    path = tar(tmp_path / "0.tar", {"a.txt": b"a cat", "b.png": b""} | sample(0))
    with pytest.warns(UserWarning, match="Sample a .* one image .* Sample b .* no caption"):
        assert_pairs(load_pairs(path, on_error="skip"), THINGS[:1])


def test_shards_that_were_joined_are_read_whole(tmp_path):
    first = tar(tmp_path / "0.tar", sample(0) | sample(1)).read_bytes()
    same_key = {"000000000.png": png(THINGS[2]), "000000000.txt": THINGS[2].encode()}
    put(path := tmp_path / "joined.tar", first + tar(tmp_path / "1.tar", same_key).read_bytes())
    assert_pairs(load_pairs(path))


@pytest.mark.parametrize("tail", [0, 20480])
def test_zeros_in_place_of_samples_are_reported(tmp_path, tail):
    path = tar(tmp_path / "0.tar", sample(0) | sample(1) | sample(2))
    with tarfile.open(path) as archive:
        start, end = (archive.getmember(f"{i:09}.png").offset for i in (1, 2))
    data = path.read_bytes()
    put(path, data[:start] + (bytes(tail) or bytes(end - start) + data[end:]))
    with pytest.raises(ValueError, match="cannot be read to its end"):
        load_pairs(path)
    with pytest.warns(UserWarning, match=f"blank from byte {start:,}"):
        assert_pairs(load_pairs(path, on_error="skip"), THINGS[:1])


def test_keys_with_dots_and_links(tmp_path):
    members = {}
    for key, thing in zip(("d/cat", "d/cat.1", "d/cat.v2.final"), THINGS, strict=True):
        members |= {f"{key}.png": png(thing), f"{key}.txt": thing.encode()}
    members |= {"d/a.png": (tarfile.LNKTYPE, "d/cat.png"), "d/a.txt": (tarfile.SYMTYPE, "cat.txt")}
    assert_pairs(load_pairs(tar(tmp_path / "0.tar", members)), [*THINGS, THINGS[0]])


@pytest.mark.parametrize(
    "members",
    [
        {"cat.1.png": b"", "cat.2.txt": b"a cat"},
        {"my.cat.png": b"", "my.dog.txt": b"a dog"},
        {"cat.json": b'{"caption": "a cat"}'},
        {"cat.png": (tarfile.SYMTYPE, "gone.png"), "cat.txt": (tarfile.SYMTYPE, "gone.txt")},
    ],
)
def test_half_a_sample_is_reported(tmp_path, members):
    path = tar(tmp_path / "0.tar", sample(0) | members)
    with pytest.warns(UserWarning, match=r"Sample \S*cat"):
        assert_pairs(load_pairs(path, on_error="skip"), THINGS[:1])


@pytest.mark.parametrize("name", ["0.tar", "0.parquet"])
def test_a_shard_that_is_rewritten_is_not_read(tmp_path, name):
    def pack(number):
        if name == "0.tar":
            return tar(path, sample(number))
        return save(pd.DataFrame({"jpg": [png(THINGS[number])], "txt": [THINGS[number]]}), path)

    path = tmp_path / name
    pack(0)
    [image] = load_pairs(path).images
    pack(1), os.utime(path, (1, 1))
    with pytest.raises(ValueError, match="changed or gone since it was loaded"):
        read_image(image)


@pytest.mark.parametrize("statistics", [True, False])
def test_failed_downloads_in_parquet_are_skipped(tmp_path, statistics):
    rows = {"jpg": [png(THINGS[0]), None, png(THINGS[1])], "caption": [THINGS[0], "x", THINGS[1]]}
    path = tmp_path / "00000.parquet"
    pd.DataFrame(rows).to_parquet(path, row_group_size=2, write_statistics=statistics)
    with pytest.warns(UserWarning, match="Row 1 .* has no image"):
        assert_pairs(load_pairs(path, on_error="skip"), THINGS[:2])


@pytest.mark.parametrize("at_top", [False, True])
def test_splits_are_those_of_the_datasets_library(tmp_path, at_top):
    things = dict(zip(("Train", "val", "evaluation"), THINGS, strict=True))
    for folder, thing in things.items():
        put(tmp_path / folder / "0.png", png(thing))
        if not at_top:
            put(tmp_path / folder / "metadata.csv", f"file_name,text\n0.png,{thing}")
    if at_top:
        rows = "".join(f"{folder}/0.png,{thing}\n" for folder, thing in things.items())
        put(tmp_path / "metadata.csv", "file_name,text\n" + rows)
    with pytest.raises(ValueError, match=r"splits \['test', 'train', 'validation'\]"):
        load_pairs(tmp_path)
    for split, thing in zip(
        ("train", "validation", "test", "val"), [*THINGS, THINGS[1]], strict=True
    ):
        assert_pairs(load_pairs(tmp_path, split=split), [thing])


def test_a_card_names_the_splits(tmp_path):
    files = "".join(f"  - split: {name}\n    path: {name[0]}.csv\n" for name in ("easy", "hard"))
    put(tmp_path / "README.md", f"---\nconfigs:\n- config_name: x\n  data_files:\n{files}---\n")
    put(tmp_path / "e.csv", "a.png,a cat"), put(tmp_path / "h.csv", "b.png,a dog")
    assert load_pairs(tmp_path, split="hard").captions == ["a dog"]


def test_only_splits_need_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "datasets", None)
    tar(tmp_path / "train/0.tar", sample(0)), tar(tmp_path / "train/1.tar", sample(1))
    tar(tmp_path / "test/0.tar", sample(2))
    assert_pairs(load_pairs(tmp_path / "train"), THINGS[:2])
    for number in range(2):
        tar(tmp_path / f"one/data/test-{number:05}-of-00002.tar", sample(number))
    assert_pairs(load_pairs(tmp_path / "one"), THINGS[:2])
    tar(tmp_path / "two/festival/0.tar", sample(0)), tar(tmp_path / "two/trains/0.tar", sample(1))
    assert_pairs(load_pairs(tmp_path / "two"), THINGS[:2])
    with pytest.raises(ImportError, match=r"structscore\[hub\]"):
        load_pairs(tmp_path)


def test_a_folder_from_save_to_disk(tmp_path):
    import datasets

    rows = {"image": [scene(thing) for thing in THINGS], "caption": THINGS}
    (dataset := datasets.Dataset.from_dict(rows)).save_to_disk(tmp_path / "one")
    datasets.DatasetDict(train=dataset, test=dataset.select([1])).save_to_disk(tmp_path / "two")
    assert_pairs(load_pairs(tmp_path / "one"))
    assert_pairs(load_pairs(tmp_path / "two", split="test"), THINGS[1:2])


@pytest.mark.parametrize("form", ["files", "webdataset"])
def test_img2datasets_output(tmp_path, form):
    for shard, members in (("00000", sample(0) | sample(1)), ("00001", sample(2))):
        urls = {"url": ["https://example.invalid/a.jpg"], "caption": ["gone"], "status": ["failed"]}
        save(pd.DataFrame(urls), tmp_path / f"{shard}.parquet")
        put(tmp_path / f"{shard}_stats.json", "{}")
        if form == "webdataset":
            tar(tmp_path / f"{shard}.tar", members)
        else:
            for name, data in members.items():
                put(tmp_path / shard / name, data)
    assert_pairs(load_pairs(tmp_path))
    assert_pairs(load_pairs(tmp_path / "00001.parquet"), THINGS[2:])
    assert load_folder(tmp_path).captions == [[thing] for thing in THINGS]


@pytest.mark.parametrize("home", ["", "data"])
@pytest.mark.parametrize("suffix", [".parquet", ".jsonl"])
def test_a_hub_folder_and_its_splits(tmp_path, home, suffix):
    def shard(name, thing):
        put(tmp_path / "images" / f"{thing}.png", png(thing))
        frame = pd.DataFrame({"image": [f"images/{thing}.png"], "caption": [thing]})
        save(frame, tmp_path / home / f"{name}{suffix}")

    put(tmp_path / "dataset_infos.json", "{}")
    shard("test-00000-of-00002", THINGS[0]), shard("test-00001-of-00002", THINGS[1])
    assert_pairs(load_benchmark(tmp_path), THINGS[:2])
    shard("validation-00000-of-00001", THINGS[2])
    with pytest.raises(ValueError, match=r"splits \['test', 'validation'\]. Choose one with split"):
        load_benchmark(tmp_path)
    assert_pairs(load_benchmark(tmp_path, split="dev"), THINGS[2:])
    with pytest.raises(ValueError, match=r"split must be one of \['test', 'validation'\]"):
        load_benchmark(tmp_path, split="train")


@pytest.mark.parametrize("names", [("a.csv", "b.csv"), ("color/0.parquet", "size/0.parquet")])
def test_unrelated_tables_are_not_merged(tmp_path, names):
    for name in names:
        save(pd.DataFrame({"image": ["a.png"], "caption": ["a cat"]}), tmp_path / name)
    with pytest.raises(ValueError, match="several tables"):
        load_pairs(tmp_path)


@pytest.mark.parametrize("row", ["a.png,a cat\n", '{"image": "a.png", "text": "a cat"}\n'])
def test_the_first_pairs_come_before_the_last_line_is_read(tmp_path, row):
    put(tmp_path / "rows.txt", row * 5000 + "\0")
    pairs = iter_pairs(find_table(tmp_path / "rows.txt", "utf-8"), None, None)
    assert next(pairs) == (1, f"Line 1 of {tmp_path / 'rows.txt'}", tmp_path / "a.png", "a cat", {})
    with pytest.raises(ValueError, match="is not text"):
        list(pairs)
