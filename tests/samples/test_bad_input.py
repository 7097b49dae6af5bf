"""Bad input is refused, by row or parameter, before anything is encoded."""

import io
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from toys import noise, scene

from structscore import (
    CropSegmentScorer,
    GlobalScorer,
    HardNegative,
    Segmenter,
    make_pairs,
    similarity,
)

CAT, DOG = scene("red cat"), scene("blue dog")
TEXTS = ["red cat", "blue dog"]


def truncated_jpeg():
    buffer = io.BytesIO()
    noise(0).save(buffer, "JPEG")
    return buffer.getvalue()[:2000]


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([CAT, DOG], TEXTS[:1], "X has 2 rows and y has 1"),
        ([], [], "X is empty"),
        (CAT, TEXTS, "Wrap it in a list"),
        (np.asarray(CAT), TEXTS, "looks like one image"),
        ([CAT, DOG], "ab", "y is a single str"),
        ([CAT, DOG], None, "no captions"),
        ([CAT, DOG], ["cat", " "], "Row 1 of y has an empty caption"),
        ([CAT, DOG], ["cat", None], "Row 1 of y has a missing caption"),
        ([CAT, DOG], pd.Series(["cat", np.nan]), "Row 1 of y has a missing caption"),
        ([CAT, DOG], ["cat", []], "Row 1 of y has no captions"),
        (TEXTS, [CAT, DOG], "Row 0 of y holds Image.*images first"),
        ([CAT, DOG], [("a", "b"), ("c", "d")], "Row 0 of y is a tuple.*HardNegative"),
        ([CAT, DOG], [HardNegative("a", "b"), "c"], "Row 1 of y differs"),
        ([(CAT, DOG), CAT], [("a", "b")] * 2, "Row 1 of X has 1 items"),
        ([(CAT, DOG)], ["a"], r"Row 0 of y must be \(caption0, caption1\)"),
        ([CAT], ["cat"], "nothing to rank.*similarity"),
        ([CAT, "absent.JPG"], TEXTS, "Row 1 of X: 'absent.JPG' does not exist"),
        ([CAT, "a blue dog"], TEXTS, "Row 1 of X: 'a blue dog' does not exist"),
        (pd.Series(["cat", "dog"], name="image"), TEXTS, "Row 0 of X: 'cat' does not exist"),
        (["https://example.invalid/a", "https://example.invalid/b"], TEXTS, "Row 0 .* is a URL"),
        ([CAT, None], TEXTS, "Row 1 of X: Got None"),
        ([CAT, b"junk"], TEXTS, "Row 1 of X: .*no known image format"),
        ([(CAT, DOG), (CAT, truncated_jpeg())], [TEXTS] * 2, "Row 1 of X: .*truncated"),
        ([CAT, np.full((9, 9, 3), -0.4)], TEXTS, "Row 1 of X: .*normalised"),
        (make_pairs([CAT, DOG], TEXTS), [0, 1], "y must be None"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@pytest.mark.parametrize("in_pipeline", [False, True])
def test_bad_samples(bag, X, y, message, in_pipeline):
    scorer = GlobalScorer(bag)
    if in_pipeline:
        scorer = make_pipeline(Segmenter(), CropSegmentScorer(bag))
        if X is TEXTS:
            message = "X and y both hold text|" + message
    with pytest.raises((TypeError, ValueError), match=message):
        scorer.score(X, y)
    assert (bag.n_images, bag.texts) == (0, [])


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"crop_sizes": [300]}, "crop_sizes holds 300, which is larger than the image"),
        ({"crop_sizes": [(56, 0)]}, r"crop_sizes holds \(56, 0\)"),
        ({"crop_sizes": 56.5}, "crop_sizes holds 56.5"),
        ({"crop_sizes": []}, "crop_sizes must be a size or a list"),
        ({"crop_sizes": [1]}, "50,176 crops"),
        ({"overlap": "yes"}, "overlap must be one of True, False; got 'yes'"),
        ({"stride": 1.5}, "stride must be"),
        (
            {"regions": "fast"},
            "regions must be one of 'auto', 'patches', 'pooled', 'exact'; got 'fast'",
        ),
        ({"aggregation": "max"}, "aggregation must be one of .* or a callable; got 'max'"),
        ({"temperature": 0}, "temperature must be"),
        ({"on_error": "skip"}, "on_error must be"),
        ({"encoder": 7}, "encoder must be a hub name"),
    ],
)
@pytest.mark.parametrize("method", ["fit", "score"])
def test_bad_parameters(bag, params, message, method):
    with pytest.raises((TypeError, ValueError), match=message):
        getattr(CropSegmentScorer(bag).set_params(**params), method)([CAT, DOG], TEXTS)
    assert (bag.n_images, bag.texts) == (0, [])


def test_a_stream_is_checked_to_its_end_first(bag):
    pairs = make_pairs([CAT] * 999 + ["absent.png"], ["cat"] * 1000)
    with pytest.raises(FileNotFoundError, match="Row 999"):
        GlobalScorer(bag).decision_function(pairs)
    assert bag.n_images == 0


def test_what_is_no_table_of_pairs(bag):
    with pytest.raises(ValueError, match="images has 2 rows and texts has 1"):
        make_pairs([CAT, DOG], ["cat"])
    with pytest.raises(TypeError, match=r"got the columns \['file', 'caption'\]"):
        GlobalScorer(bag).decision_function(pd.DataFrame({"file": ["a.png"], "caption": ["a"]}))
    with pytest.raises(ValueError, match="Row 0 of X has several captions"):
        GlobalScorer(bag).decision_function(make_pairs([CAT], [TEXTS]))


def test_regions_need_images(bag):
    with pytest.raises(TypeError, match="use GlobalScorer"):
        CropSegmentScorer(bag).score(TEXTS, TEXTS)


def test_an_array_too_large_for_memory(bag, monkeypatch):
    monkeypatch.setattr("structscore.samples._memory._memory_bytes", lambda: 1000)
    with pytest.raises(MemoryError, match=r"10 x 10 .*decision_function.*ImageIndex"):
        GlobalScorer(bag).similarity([CAT] * 10, ["cat"] * 10)
    assert len(GlobalScorer(bag).decision_function(make_pairs([CAT] * 10, ["cat"] * 10))) == 10


def test_similarity_needs_a_scorer(bag):
    with pytest.raises(TypeError, match="got Segmenter"):
        similarity(make_pipeline(Segmenter()), [CAT], ["cat"])
    with pytest.raises(ValueError, match="no best_estimator_"):
        similarity(GridSearchCV(GlobalScorer(bag), {}), [CAT], ["cat"])


@pytest.mark.parametrize("make", [GlobalScorer, partial(CropSegmentScorer, foil_weight=0)])
def test_on_error_nan_reports_the_rows_and_scores_the_rest(bag, make):
    scorer, X, y = make(bag, on_error="nan"), [CAT, b"junk", DOG], ["red cat", "cat", "blue dog"]
    with pytest.warns(UserWarning, match="1 image.*Row 1 of X") as record:
        scores = scorer.decision_function(make_pairs(X, y))
    assert len(record) == 1
    assert scores == pytest.approx([1, np.nan, 1], nan_ok=True)
    with pytest.warns(UserWarning, match="Row 1"):
        assert scorer.score(X, y) == pytest.approx(2 / 3)
    with pytest.warns(UserWarning, match="Row 0"):
        assert np.isnan(scorer.similarity([b"junk"], y)).all()
