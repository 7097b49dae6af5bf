"""The estimators among scikit-learn's own tools."""

import pickle
import warnings

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from packaging.version import Version
from scipy.stats import randint
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    GridSearchCV,
    HalvingGridSearchCV,
    RandomizedSearchCV,
    cross_val_score,
    cross_validate,
)
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks
from sklearn.utils.validation import check_is_fitted
from toys import PIXELS, noise, scene, swaps

from structscore import (
    CaptionCleaner,
    CaptionVerifier,
    ContrastiveEditor,
    CropSegmentScorer,
    Encoder,
    GlobalScorer,
    HardNegative,
    ImageIndex,
    Segmenter,
    make_pairs,
    similarity,
)
from structscore.metrics import get_scorer

THINGS = list(PIXELS)
IMAGES = [scene(thing) for thing in THINGS]
HALVES = [(112, 224)]
# Only crops that part the left half from the right can solve a swap.
GRID = [
    {"segmenter__granularity": ["none", "coarse"], "cropsegmentscorer__crop_sizes": [[224]]},
    {"segmenter__granularity": ["coarse"], "cropsegmentscorer__crop_sizes": [[(224, 112)], HALVES]},
]
BEST = {"segmenter__granularity": "coarse", "cropsegmentscorer__crop_sizes": HALVES}


@pytest.fixture
def pipeline(bag):
    return make_pipeline(Segmenter(), CropSegmentScorer(bag, crop_sizes=HALVES))


@pytest.mark.parametrize(
    "estimator",
    [
        Segmenter(),
        ContrastiveEditor(),
        GlobalScorer(),
        CropSegmentScorer(),
        CaptionVerifier(),
        CaptionCleaner(),
        ImageIndex(),
    ],
    ids=repr,
)
@pytest.mark.parametrize(
    "check",
    [
        "check_estimator_cloneable",
        "check_estimator_repr",
        "check_estimator_tags_renamed",
        "check_valid_tag_types",
        "check_no_attributes_set_in_init",
        "check_do_not_raise_errors_in_init_or_set_params",
        "check_mixin_order",
        "check_parameters_default_constructible",
        "check_get_params_invariance",
        "check_set_params",
    ],
)
def test_api_checks(estimator, check):
    getattr(estimator_checks, check)(type(estimator).__name__, clone(estimator))


@pytest.mark.parametrize(
    "make",
    [
        GlobalScorer,
        CropSegmentScorer,
        lambda encoder: CropSegmentScorer(encoder, aggregation="assignment"),
        lambda encoder: CropSegmentScorer(encoder, regions="exact", crop_sizes=HALVES),
    ],
)
def test_a_pairs_similarity_depends_on_that_pair_alone(tiny_siglip, make):
    scorer = make(Encoder(tiny_siglip, precision="float32", cache=False))
    pipeline = make_pipeline(Segmenter("fine"), scorer)
    X, y = [noise(i) for i in range(3)], ["a red cat and a blue dog", "two dogs on a rug", "cat"]
    full = similarity(pipeline, X, y)
    check_is_fitted(pipeline)

    assert_allclose(similarity(pipeline, X[::-1], y[::-1]), full[::-1, ::-1], atol=1e-5)
    assert_allclose(similarity(pipeline, X[1:2], y[:1]), full[1:2, :1], atol=1e-5)
    assert_allclose(pipeline.decision_function(make_pairs(X, y)), full.diagonal(), atol=1e-5)
    assert_allclose(similarity(pipeline, [X[:2]], [y[:2]])[0], full[:2, :2], atol=1e-5)
    assert_allclose(similarity(pipeline, X[:1], [HardNegative(*y[1:])]), full[:1, 1:], atol=1e-5)

    pickled = pickle.dumps(pipeline.fit(X, y).fit(X[:2], y[:2]))
    assert len(pickled) < 20_000
    assert_array_equal(similarity(pickle.loads(pickled), X, y), full)
    assert_array_equal(similarity(clone(pipeline), X, y), full)


def test_clones_share_a_black_box_and_copy_an_encoder(pipeline, bag):
    assert clone(pipeline)[-1].encoder is bag
    scorer = GlobalScorer(Encoder())
    assert clone(scorer).set_params(encoder__precision="float32").encoder.precision == "float32"
    assert scorer.encoder.precision == "auto"


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_grid_search(pipeline, n_jobs):
    X, y = swaps(4)
    search = GridSearchCV(pipeline, GRID, scoring=get_scorer("group"), cv=2, n_jobs=n_jobs)
    search.fit(X, y)
    assert search.best_params_ == BEST
    assert search.cv_results_["mean_test_score"].tolist() == [0, 0, 0, 1]
    assert_array_equal(similarity(search, X, y), similarity(pipeline, X, y))


def test_workers_read_relative_paths_from_the_callers_folder(bag, tmp_path, monkeypatch):
    for thing in THINGS[:2]:
        (tmp_path / thing).mkdir()
        monkeypatch.chdir(tmp_path / thing)
        scene(thing).save("a.png")
        scores = GlobalScorer(bag, n_jobs=2).similarity(["a.png"] * 2, [thing])
        assert_allclose(scores, 1, atol=1e-6)


def test_halving_search(pipeline):
    search = HalvingGridSearchCV(pipeline, GRID, cv=2, factor=2, min_resources=4, random_state=0)
    assert search.fit(*swaps(8)).best_params_ == BEST
    assert (search.n_iterations_, search.best_score_) == (2, 1)


@pytest.mark.parametrize("scoring", [None, get_scorer("t2i_mrr")])
def test_a_halving_search_warns_of_tiny_galleries(bag, scoring):
    images = [scene(THINGS[i % 4], size=(32, 32 + i)) for i in range(40)]
    texts = [f"{THINGS[i % 4]} {i}" for i in range(40)]
    grid = {"on_error": ["raise", "nan"]}
    search = HalvingGridSearchCV(GlobalScorer(bag), grid, scoring=scoring, cv=2, random_state=0)
    with pytest.warns(UserWarning, match="gallery holds .* min_resources"):
        search.set_params(min_resources="smallest").fit(images, texts)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert search.set_params(min_resources=40).fit(images, texts).n_resources_ == [40]


def test_a_randomized_search_draws_one_crop_size(pipeline):
    sizes = {"cropsegmentscorer__crop_sizes": randint(112, 113)}
    search = RandomizedSearchCV(pipeline, sizes, n_iter=1, cv=2).fit(IMAGES, THINGS)
    pipeline.set_params(cropsegmentscorer__crop_sizes=[112])
    assert_array_equal(similarity(search, IMAGES, THINGS), similarity(pipeline, IMAGES, THINGS))


def test_pipelines_run_when_every_transformer_gives_a_dataframe(pipeline, bag):
    pairs, labels = make_pairs(IMAGES * 2, THINGS + THINGS[::-1]), [1] * 4 + [0] * 4
    edited = make_pipeline(ContrastiveEditor("adj", "blank"), *pipeline)
    expected = similarity(clone(edited).fit(IMAGES, THINGS), IMAGES, THINGS)
    with sklearn.config_context(transform_output="pandas"):
        assert pipeline.fit(IMAGES, THINGS).score(IMAGES, THINGS) == 1
        assert_array_equal(similarity(edited.fit(IMAGES, THINGS), IMAGES, THINGS), expected)
        search = GridSearchCV(pipeline, GRID, scoring=get_scorer("group"), cv=2)
        assert search.fit(*swaps(2)).best_params_ == BEST
        assert list(pipeline.fit_transform(pairs)) == ["similarity"]
        for steps in ([CaptionVerifier(bag)], [CaptionVerifier(bag), LogisticRegression()]):
            assert make_pipeline(Segmenter(), *steps).fit(pairs, labels).score(pairs, labels) == 1
        assert ImageIndex(pipeline).fit(IMAGES).search(THINGS[2], k=1)[0].tolist() == [2]


def test_cross_validation_ranks_within_the_fold(pipeline):
    captions = [*THINGS[:2], *THINGS[:1:-1]]
    assert cross_val_score(pipeline, IMAGES, captions, cv=2).tolist() == [1, 0]
    assert cross_val_score(pipeline, make_pairs(IMAGES, captions), cv=2).tolist() == [1, 0]
    choices = [HardNegative(caption, "red cat") for caption in THINGS]
    assert cross_val_score(pipeline, IMAGES, choices, cv=2).tolist() == [0.5, 1]
    lists = [[thing, f"a {thing}"] for thing in THINGS]
    assert cross_val_score(pipeline, IMAGES, lists, cv=2).tolist() == [1, 1]

    scoring = get_scorer(["t2i_recall@1", "i2t_mrr"])
    results = cross_validate(pipeline, IMAGES, captions, cv=2, scoring=scoring)
    assert results["test_t2i_recall@1"].tolist() == [1, 0]
    assert results["test_i2t_mrr"].tolist() == [1, 0.5]


def test_a_search_with_several_metrics(pipeline):
    search = GridSearchCV(pipeline, GRID, scoring=get_scorer(["i2t", "group"]), refit="group", cv=2)
    assert search.fit(*swaps(2)).best_params_ == BEST
    assert search.cv_results_["mean_test_i2t"].tolist() == [0, 0, 0, 1]


def test_metadata_routing(pipeline):
    choices = [HardNegative(caption, "red cat") for caption in THINGS]
    weights = {"sample_weight": np.array([1, 3, 1, 1])}
    with sklearn.config_context(enable_metadata_routing=True):
        # Before 1.8, a Pipeline routes sample_weight=None, and so needs requests of its own.
        if Version(sklearn.__version__) >= Version("1.8"):
            assert pipeline.score(IMAGES, choices) == 0.75
        else:
            pipeline.set_score_request(sample_weight=True)
        pipeline[-1].set_score_request(sample_weight=True)
        scoring = get_scorer("accuracy").set_score_request(sample_weight=True)
        for chosen in (None, scoring):
            scores = cross_val_score(
                pipeline, IMAGES, choices, cv=2, params=weights, scoring=chosen
            )
            assert scores.tolist() == [0.75, 1]


def test_a_scorer_is_a_column_and_feeds_a_classifier(pipeline, bag):
    pairs = make_pairs(IMAGES * 2, THINGS + THINGS[::-1]).assign(year=range(8))
    pairs.index += 10
    labels = [1] * 4 + [0] * 4
    columns = ColumnTransformer(
        [("crops", pipeline, ["image", "text"]), ("whole", GlobalScorer(bag), ["image", "text"])],
        remainder="passthrough",
    )
    expected = np.column_stack([pipeline.decision_function(pairs), labels, range(8)])
    assert_allclose(columns.fit_transform(pairs), expected, atol=1e-6)
    table = columns.set_output(transform="pandas").fit_transform(pairs)
    assert list(table.columns) == ["crops__similarity", "whole__similarity", "remainder__year"]
    assert list(table.index) == list(pairs.index)
    assert list(columns.get_feature_names_out()) == list(table.columns)

    classifier = make_pipeline(Segmenter(), pipeline[-1], LogisticRegression())
    assert classifier.fit(pairs, labels).predict(pairs).tolist() == labels
    assert cross_val_score(classifier, pairs, labels, cv=2).tolist() == [1, 1]
