"""The forms of a pair table, and files that change during a call."""

import os

import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.pipeline import make_pipeline
from toys import scene

from structscore import CropSegmentScorer, GlobalScorer, Segmenter, make_pairs
from structscore.samples import _identity
from structscore.samples._api import ImageError, identify_images, read_pairs

TEXTS = ["a red cat", "a red cat", "a blue dog"]
IMAGES = [scene("red cat"), scene("blue dog"), scene("blue dog")]


@pytest.mark.parametrize("column", ["text", "caption"])
@pytest.mark.parametrize("kind", ["DataFrame", "Dataset"])
def test_every_estimator_takes_a_dataset_and_a_caption_column(bag, kind, column):
    import datasets

    pairs, columns = make_pairs(IMAGES, TEXTS), {"id": [3, 4, 5], "image": IMAGES, column: TEXTS}
    table = pd.DataFrame(columns) if kind == "DataFrame" else datasets.Dataset.from_dict(columns)
    pipe = make_pipeline(Segmenter(), CropSegmentScorer(bag, crop_sizes=[112]))
    for method in (
        GlobalScorer(bag).decision_function,
        pipe.decision_function,
        pipe.score,
        lambda X: read_pairs(X).texts,
    ):
        assert_array_equal(method(table), method(pairs))


def test_a_file_that_vanishes_while_it_is_checked(tmp_path, monkeypatch):
    scene("red cat").save(path := tmp_path / "a.png")

    def is_file(source):
        if found := os.path.isfile(source):
            path.unlink()
        return found

    monkeypatch.setattr(_identity, "is_file", is_file)
    [error] = identify_images([path])
    assert isinstance(error, ImageError) and "a.png" in str(error)


def test_a_file_that_is_replaced_is_not_read_under_its_old_name(tmp_path):
    scene("red cat").save(path := tmp_path / "a.png")
    list(identify_images([path]))
    [picture] = identify_images([path])
    scene("blue dog").save(path), os.utime(path, (1, 1))
    with pytest.raises(ImageError, match=r"a\.png changed"):
        picture.read()
