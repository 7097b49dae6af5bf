"""Folders and shards as Hugging Face, WebDataset and img2dataset lay them out."""

import io
import json
import pickle
import tarfile

import pandas as pd
import pytest
from toys import scene

from structscore.datasets import load_benchmark, load_folder, load_pairs
from structscore.datasets._api import find_table, stream_pairs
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
    with tarfile.open(path, "w:gz" if path.suffix == ".gz" else "w") as archive:
        for name, data in members.items():
            info = tarfile.TarInfo(name)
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


@pytest.mark.parametrize("suffix", [".tar", ".tar.gz"])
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
    shard("dev-00000-of-00001", THINGS[2])
    with pytest.raises(ValueError, match=r"splits \['dev', 'test'\]. Choose one with split"):
        load_benchmark(tmp_path)
    assert_pairs(load_benchmark(tmp_path, split="dev"), THINGS[2:])
    with pytest.raises(ValueError, match=r"split must be one of \['dev', 'test'\]"):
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
    pairs = stream_pairs(find_table(tmp_path / "rows.txt", "utf-8"), None, None)
    assert next(pairs) == (1, tmp_path / "a.png", "a cat")
    with pytest.raises(ValueError, match="is not text"):
        list(pairs)
