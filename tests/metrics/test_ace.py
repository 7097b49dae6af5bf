"""ACE as a function, and as the scorer of a Pipeline that holds an editor."""

import math
import pickle

import pytest
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from toys import PIXELS, scene

from structscore import GlobalScorer, Segmenter, make_pairs
from structscore.edits import ContrastiveEditor
from structscore.metrics import ace_score, evaluate, get_scorer, normalized_ace_score

TEXTS = [f"a {thing}" for thing in PIXELS]
IMAGES = [scene(thing) for thing in PIXELS]


def test_values():
    assert ace_score(0.4, 0.3, 5000) == pytest.approx(5)
    assert ace_score(0.4, 0.5, 5000) == pytest.approx(5)
    assert ace_score(40, 30, 5000) == pytest.approx(5)
    assert ace_score(0.4, 0.4, 1) == 0
    assert normalized_ace_score(0.4, 0.3, 5000, 2500) == pytest.approx(0.125)
    assert normalized_ace_score(0.4, 0.3, 50, 25) == pytest.approx(0.125)


@pytest.mark.parametrize(("args", "cause"), [((0, 0.5, 3), "0 before"), ((1, 1, 0), "no word")])
def test_undefined(args, cause):
    with pytest.warns(UndefinedMetricWarning, match=cause):
        assert math.isnan(ace_score(*args))
    with pytest.warns(UndefinedMetricWarning, match=cause):
        assert math.isnan(normalized_ace_score(*args, 10))


@pytest.mark.parametrize(
    "bad", [{"before": -1}, {"after": math.nan}, {"n_words": 1.5}, {"n_captions": 0}]
)
def test_bad_arguments_are_named(bad):
    with pytest.raises(ValueError, match=f"{next(iter(bad))} must be"):
        normalized_ace_score(**{"before": 1, "after": 0, "n_words": 1, "n_captions": 1} | bad)


def test_the_scorer(bag):
    # The two red captions now find the blue picture, and their own comes level with another.
    editor = ContrastiveEditor("adj", {"red": "blue"})
    pipeline = make_pipeline(editor, GlobalScorer(bag)).fit(IMAGES, TEXTS)
    scorer = get_scorer(["ace", "normalized_ace", "ace_t2i_recall@2", "t2i_recall@1"])
    expected = {
        "ace": 25_000,
        "normalized_ace": 1,
        "ace_t2i_recall@2": 25_000,
        "t2i_recall@1": 0.5,
    }
    assert pickle.loads(pickle.dumps(scorer))(pipeline, IMAGES, TEXTS) == expected
    assert bag.n_images == 4
    assert scorer(pipeline, make_pairs(IMAGES, TEXTS)) == expected
    assert scorer(pipeline, IMAGES * 2, TEXTS * 2) == expected
    assert get_scorer("ace")(pipeline, IMAGES, TEXTS, sample_weight=[1, 3, 1, 3]) == 12_500


def test_both_directions_with_weights_agree_with_the_plain_metrics(bag):
    X, y, weights = [*IMAGES, IMAGES[0]], [*TEXTS, "a red thing"], [1, 2, 3, 4, 5]
    plain = make_pipeline(Segmenter(), GlobalScorer(bag))
    edited = make_pipeline(ContrastiveEditor("adj", {"red": "blue"}), plain).fit(X, y)
    names = ["t2i_mrr", "i2t_mrr", "i2t_recall@1"]
    before, after = (get_scorer(names)(model, X, y, weights) for model in (plain, edited))
    found = get_scorer([f"ace_{name}" for name in names])(edited, X, y, weights)
    expected = [ace_score(before[name], after[name], 3) for name in names]
    assert list(found.values()) == pytest.approx(expected)
    assert len(set(expected)) == 3


def test_a_later_editor_counts_on_the_earlier_ones_output(bag):
    editors = [ContrastiveEditor("adj", edit) for edit in ({"red": "green"}, {"green": "blue"})]
    pipeline = make_pipeline(*editors, GlobalScorer(bag)).fit(IMAGES, TEXTS)
    assert get_scorer("ace")(pipeline, IMAGES, TEXTS) == 12_500


def test_a_search_finds_the_edit_that_matters(bag):
    pipeline = make_pipeline(ContrastiveEditor("adj", apply_to="y"), GlobalScorer(bag))
    grid = {"contrastiveeditor__edit": [{"red": "red big"}, {"red": "blue"}]}
    search = GridSearchCV(pipeline, grid, scoring=get_scorer("ace"), cv=2).fit(TEXTS, TEXTS)
    assert search.cv_results_["mean_test_score"].tolist() == [0, 50_000]
    assert get_scorer("ace")(search, TEXTS, TEXTS) == 25_000


def test_misuse_names_the_next_step(bag):
    with pytest.raises(ValueError, match="holds an editor"):
        get_scorer("ace")(GlobalScorer(bag), IMAGES, TEXTS)
    corpus_editor = make_pipeline(ContrastiveEditor(apply_to="X"), GlobalScorer(bag))
    with pytest.raises(ValueError, match="apply_to='y'"):
        get_scorer("ace")(corpus_editor, TEXTS, TEXTS)
    with pytest.raises(ValueError, match="Unknown metric 'recall'"):
        get_scorer("ace_recall")
    with pytest.raises(ValueError, match=r"use get_scorer\('ace'\)"):
        evaluate(GlobalScorer(bag), IMAGES, TEXTS, "ace")
