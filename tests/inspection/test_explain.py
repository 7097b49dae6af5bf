"""A score's parts, their boxes and their sum."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.pipeline import make_pipeline
from toys import Spotter, draw, noise, scene

from structscore import (
    ContrastiveEditor,
    CropSegmentScorer,
    GlobalScorer,
    Segmenter,
    Segments,
    similarity,
)
from structscore.inspection import explain

HALVES = [(112, 224)]
BOX = ["left", "top", "right", "bottom"]
IMAGE = scene("red cat", "blue dog", size=(400, 100))
CAPTIONS = ["a red cat and a blue dog", "a blue cat and a red dog"]


@pytest.mark.parametrize("aggregation", ["mean", "min", "softmin", "assignment"])
@pytest.mark.parametrize("calibrate", [False, True])
def test_the_parts_add_up_to_the_similarity(tiny_siglip, aggregation, calibrate):
    scorer = CropSegmentScorer(tiny_siglip, aggregation=aggregation, calibrate=calibrate)
    pipeline = make_pipeline(Segmenter("fine"), scorer).fit([noise(1), noise(2)], ["cat", "dog"])
    for caption in CAPTIONS:
        result = explain(pipeline, noise(0), caption)
        assert result.score == similarity(pipeline, [noise(0)], [caption]).item()
        assert result.parts["share"].sum() == pytest.approx(result.score, abs=1e-12)
        # Only rounding may have been folded into the plain term.
        [whole] = result.parts[result.parts["kind"] == "whole"].itertuples()
        assert whole.share == pytest.approx(0.75 * whole.similarity, abs=1e-6)
        segments = result.parts[result.parts["kind"] == "segment"]
        if aggregation in ("mean", "assignment"):
            expected = 0.25 * segments["similarity"] / len(segments)
            assert segments["share"].tolist() == pytest.approx(expected.tolist(), abs=1e-6)


def test_boxes_are_in_the_images_own_pixels(bag):
    parts = explain(CropSegmentScorer(bag, crop_sizes=HALVES), IMAGE, CAPTIONS[0]).parts
    assert parts["text"].tolist()[:2] == ["red cat", "blue dog"]
    assert parts[BOX][:2].to_numpy().tolist() == [[0, 0, 200, 100], [200, 0, 400, 100]]
    assert parts["share"].tolist()[:4] == pytest.approx([1 / 12] * 3 + [0.75])
    centred = explain(CropSegmentScorer.as_published(bag, crop_sizes=HALVES), IMAGE, CAPTIONS[0])
    assert centred.parts[BOX][:2].to_numpy().tolist() == [[150, 0, 200, 100], [200, 0, 250, 100]]


def test_the_weakest_segment_and_the_better_foil(bag):
    scorer = CropSegmentScorer(bag, crop_sizes=HALVES)
    assert explain(scorer, IMAGE, "a red cat and a red dog").weakest == "red dog"
    true, false = (explain(scorer, IMAGE, caption) for caption in CAPTIONS)
    assert true.foils.empty
    assert false.foils["text"].tolist() == ["red cat and blue dog"]
    assert -0.08 < false.parts["share"].iloc[-1] < -0.04 < -0.005 < true.parts["share"].iloc[-1]
    assert "fits better: red cat and blue dog" in repr(false)


def test_the_plain_scorer_an_editor_and_ones_own_aggregation(bag):
    pipeline = make_pipeline(ContrastiveEditor("adj", "blank"), GlobalScorer(bag))
    result = explain(pipeline.fit([IMAGE], ["a red cat"]), IMAGE, "a red cat")
    assert (result.caption, result.parts["share"].tolist()) == ("a cat", [pytest.approx(0.5)])
    own = explain(CropSegmentScorer(bag, crop_sizes=HALVES, aggregation=np.median), IMAGE, "a cat")
    assert own.parts["share"].isna().tolist() == [True, False, False]


def test_the_plot_draws_the_boxes_and_the_notebook_view_escapes(bag):
    caption = r"a red cat and a blue dog <script> $\x$"
    result = explain(CropSegmentScorer(bag, crop_sizes=HALVES), IMAGE, caption)
    ax = result.plot(Figure().subplots())
    assert ax.patches[0].get_bbox().bounds == pytest.approx((0, 0, 200, 100), abs=3)
    assert ax.get_legend().get_texts()[0].get_text().startswith("1.000  red cat")
    page = result._repr_html_()
    assert "&lt;script&gt;" in page
    assert "<script>" not in page


def labels_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_a_thing_that_is_not_found_has_no_box_and_the_legend_says_so():
    scorer = CropSegmentScorer(Spotter(), crop_sizes=[56])
    result = explain(scorer, draw(("cat", 56, 56, 28)), "a cat and a hat")
    ax = result.plot(Figure().subplots())
    assert [box.get_bbox().bounds for box in ax.patches] == [(28, 28, 56, 56)]
    assert labels_of(ax)[1].endswith("hat (not found)")
    assert "not found: hat" in repr(result)


def test_the_plot_counts_the_phrases_that_it_leaves_out(bag):
    caption = Segments("many things", [f"cat {number}" for number in range(20)])
    ax = explain(CropSegmentScorer(bag, crop_sizes=HALVES), IMAGE, caption).plot(
        Figure().subplots()
    )
    assert len(ax.patches) == 14
    assert "7 more phrases are not drawn" in labels_of(ax)


def test_heat_shades_each_thing_where_it_is(bag):
    result = explain(CropSegmentScorer(bag, crop_sizes=[56]), IMAGE, CAPTIONS[0])
    _, cat, dog = (i.get_array() for i in result.plot(Figure().subplots(), kind="heat").images)
    assert [layer[28, x, 3] for layer in (cat, dog) for x in (5, 50)] == [0.8, 0, 0, 0.8]
    with pytest.raises(ValueError, match="kind must be"):
        result.plot(kind="cloud")


def test_bad_input(bag):
    with pytest.raises(FileNotFoundError, match=r"gone\.jpg"):
        explain(GlobalScorer(bag, on_error="nan"), "gone.jpg", "a cat")
    with pytest.raises(TypeError, match="caption must be one str"):
        explain(GlobalScorer(bag), IMAGE, CAPTIONS)
    with pytest.raises(ValueError, match="image is the text"):
        explain(GlobalScorer(bag), "a cat", "a cat")
