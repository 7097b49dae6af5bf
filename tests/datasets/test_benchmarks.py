"""The published benchmarks' layouts, with small files of our own."""

import io
import json
import pickle
import shutil

import pandas as pd
import pytest
from toys import scene, swaps

from structscore import CropSegmentScorer, GlobalScorer, HardNegative
from structscore.datasets import (
    load_benchmark,
    load_biscor,
    load_bivlc,
    load_sugarcrepe,
    load_winoground,
)
from structscore.metrics import evaluate, paired_test
from structscore.samples._images import read_image

IMAGES, CAPTIONS = swaps(3)


def png(image):
    image.save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def read(data):
    return [tuple(map(read_image, pair)) for pair in pickle.loads(pickle.dumps(data)).images]


@pytest.fixture
def winoground(tmp_path):
    (tmp_path / "images").mkdir()
    rows = []
    for key, pair, tag in zip((0, 1, 313), IMAGES, ("Object", "Both", "Object"), strict=True):
        row = {"id": key, "tag": "Noun", "collapsed_tag": tag}
        for i, image in enumerate(pair):
            image.save(tmp_path / "images" / f"ex_{key}_img_{i}.png")
            row |= {f"image_{i}": f"ex_{key}_img_{i}", f"caption_{i}": CAPTIONS[0][i]}
        rows.append(json.dumps(row))
    (tmp_path / "examples.jsonl").write_text("\n".join(rows))
    return tmp_path


@pytest.fixture
def bivlc():
    def cells(side):
        return [{"bytes": png(pair[side]), "path": None} for pair in IMAGES]

    captions, negatives = zip(*CAPTIONS, strict=True)
    return {
        "image": cells(0),
        "caption": list(captions),
        "negative_caption": list(negatives),
        "negative_image": cells(1),
        "type": ["swap", "add", "swap"],
        "subtype": ["att", "obj", "obj"],
    }


@pytest.mark.parametrize("zipped", [False, True])
def test_winoground(winoground, zipped):
    if zipped:
        shutil.make_archive(winoground / "images", "zip", winoground, "images")
        shutil.rmtree(winoground / "images")
    for data in (load_winoground(winoground), load_benchmark(winoground / "examples.jsonl")):
        assert (read(data), data.captions) == (IMAGES, CAPTIONS)
        assert (data.ids, data.tags) == ([0, 1, 313], ["Object", "Both", "Object"])


def test_the_171_are_the_untagged_but_one(winoground):
    (tags := winoground / "tags.json").write_text('{"0": ["Unusual Text"], "1": [], "313": []}')
    assert load_winoground(winoground, tag_file=tags).ids == [1]


def test_parquet_in_shards_and_row_groups(bivlc, tmp_path):
    frame = pd.DataFrame(bivlc)
    frame[:2].to_parquet(tmp_path / "test-0.parquet", row_group_size=1, index=False)
    frame[2:].to_parquet(tmp_path / "test-1.parquet", index=False)
    for data in (load_bivlc(tmp_path), load_biscor(tmp_path), load_benchmark(tmp_path)):
        assert (read(data), data.captions) == (IMAGES, CAPTIONS)
        assert png(IMAGES[0][0]) not in pickle.dumps(data)
    subset = load_bivlc(tmp_path, subset="swap")
    assert (read(subset), subset.tags) == (IMAGES[::2], ["swap_att", "swap_obj"])
    with pytest.raises(ValueError, match=r"subset must be one of \['add', 'swap'\]"):
        load_bivlc(tmp_path, subset="other")
    with pytest.raises(ValueError, match="no column 'image_0'"):
        load_winoground(tmp_path)


def test_a_hugging_face_dataset(bivlc):
    import datasets

    dataset = datasets.Dataset.from_dict(bivlc).cast_column("image", datasets.Image())
    data = load_benchmark(dataset.select([2, 0]))
    assert (read(data), data.tags) == ([IMAGES[2], IMAGES[0]], ["swap_obj", "swap_att"])
    choices = load_benchmark(dataset.remove_columns("negative_image"))
    assert choices.captions[0] == HardNegative(*CAPTIONS[0])
    both = datasets.DatasetDict(train=dataset.select([0]), test=dataset)
    assert read(load_benchmark(both, split="test")) == IMAGES
    with pytest.raises(ValueError, match="Choose one with split"):
        load_benchmark(both)


def test_sugarcrepe_and_its_breakdown(tmp_path, bag):
    (tmp_path / "val2017").mkdir()
    scene("red cat", "blue dog").save(tmp_path / "val2017/1.png")
    files = {"swap_att": [CAPTIONS[0]] * 2, "replace_obj": [("cat", "hen"), ("hen", "dog")]}
    for name, pairs in files.items():
        rows = [{"filename": "1.png", "caption": a, "negative_caption": b} for a, b in pairs]
        (tmp_path / f"{name}.json").write_text(json.dumps(dict(enumerate(rows)), indent=4))
    assert load_sugarcrepe(tmp_path / "swap_att.json").captions == [HardNegative(*CAPTIONS[0])] * 2

    data = load_sugarcrepe(tmp_path)
    scorers = GlobalScorer(bag), CropSegmentScorer(bag, crop_sizes=[(112, 224)])
    plain, ours = (evaluate(scorer, *data, groups=data.groups()) for scorer in scorers)
    assert ours.breakdown["value"].droplevel("metric").to_dict() == {
        ("tag", "replace_obj"): 0.5,
        ("tag", "swap_att"): 1,
        ("segmented", False): 0.5,
        ("segmented", True): 1,
    }
    first, second = ours.per_sample["accuracy"], plain.per_sample["accuracy"]
    test = paired_test(first.to_numpy(), second.to_numpy())
    assert (test.difference, test.p_value) == (0.5, 0.5)
    # All four entries are of one image, so they count as one sample.
    assert paired_test(first, second).p_value == 1


def test_a_skipped_instance_is_reported_at_the_callers_line(winoground):
    (winoground / "images/ex_1_img_1.png").unlink()
    with pytest.warns(UserWarning, match="Skipped 1 of 3 .*ex_1_img_1") as caught:
        data = load_winoground(winoground, on_error="skip")
    assert (data.ids, data.tags, caught[0].filename) == ([0, 313], ["Object"] * 2, __file__)
