import pickle
import tracemalloc

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.model_selection import GridSearchCV, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from toys import PIXELS, BagOfWords, scene

from structscore import (
    CaptionVerifier,
    GlobalScorer,
    HardNegative,
    Segmenter,
    make_pairs,
    metrics,
    similarity,
)
from structscore.metrics import evaluate, get_scorer, get_scorer_names

DOCUMENTS = ["black cat", "white dog", "red bird", "green frog"]
QUERIES = ["cat", "puppy", "bird", "frog"]  # "puppy" matches nothing
WEIGHTS = np.array([1, 3, 1, 1])


class SharedWords(BaseEstimator):
    def __init__(self, sign=1):
        self.sign = sign

    def fit(self, X, y=None, sample_weight=None):
        self.fitted_ = True
        return self

    def similarity(self, X, y):
        return self.sign * np.array([[len({*a.split()} & {*b.split()}) for b in y] for a in X])


class Fixed:
    def __init__(self, array=None):
        self.array, self.calls = array, 0

    def similarity(self, X, y):
        self.calls += 1
        return self.array


def images(*shades):
    return [np.full((8, 8, 3), shade, dtype=np.uint8) for shade in shades]


@pytest.mark.parametrize("name", get_scorer_names())
def test_each_name_is_its_pure_function(name):
    rng = np.random.default_rng(0)
    X, y = images(*range(20)), [f"caption {i}" for i in range(20)]
    if name == "accuracy":
        y, array = [HardNegative(text, "no") for text in y], rng.random((20, 2))
        expected = metrics.accuracy_score(array)
    elif name.startswith(("t2i_", "i2t_")):
        array = rng.random((20, 20)) + 0.3 * np.eye(20)
        stem, _, k = name[4:].partition("@")
        function = {
            "recall": metrics.recall_at_k,
            "ndcg": metrics.ndcg_at_k,
            "mrr": metrics.mean_reciprocal_rank,
            "map": metrics.mean_average_precision,
        }[stem]
        expected = function(array, direction=name[:3], **({"k": int(k)} if k else {}))
    else:
        X, y, array = [(x, x) for x in X], [(t, t) for t in y], rng.random((20, 2, 2))
        expected = getattr(metrics, f"{name}_score")(array)
    assert get_scorer(name)(Fixed(array), X, y) == expected


def test_an_image_on_several_rows_equals_several_captions_in_a_row():
    array = np.random.default_rng(0).random((3, 6))
    names = ["t2i_recall@1", "i2t_recall@2", "i2t_map", "t2i_ndcg@2"]
    grouped = [["a", "b"], ["c", "d"], ["e", "f"]]
    expected = get_scorer(names)(Fixed(array), images(0, 1, 2), grouped)
    flat = make_pairs(images(0, 0, 1, 1, 2, 2), list("abcdef"))
    assert get_scorer(names)(Fixed(array.repeat(2, axis=0)), flat) == expected
    relevant = np.eye(3).repeat(2, axis=1)
    assert expected["i2t_map"] == metrics.mean_average_precision(array, relevant, direction="i2t")


def test_a_shared_caption_is_one_query_with_the_mean_weight_of_its_rows():
    array = [[0, 0, 9], [9, 9, 0], [1, 1, 1]]
    result = evaluate(Fixed(array), images(0, 1, 2), ["a", "a", "b"], sample_weight=[1, 5, 1])
    assert result.per_sample["t2i_recall@1"].to_dict() == {0: 1, 2: 0}
    assert result.summary.loc["t2i_recall@1", "value"] == 3 / 4


def test_a_repeated_image_is_one_query_with_the_mean_weight_of_its_rows():
    model = Fixed([[0, 9, 1], [0, 9, 1], [9, 0, 1]])
    score = get_scorer("i2t_recall@1")(model, images(0, 0, 1), list("abc"), [1, 5, 1])
    assert score == 3 / 4


def test_evaluate_runs_the_model_once():
    model = Fixed(np.array([[[2, 1], [1, 2]], [[9, 8], [1, 2]]] * 10))
    result = evaluate(model, [tuple(images(0, 1))] * 20, [("a", "b")] * 20, ["group", "i2t"])
    assert model.calls == 1
    assert result.per_sample["group"].tolist() == [1, 0] * 10
    low, high = map(pytest.approx, binomtest(10, 20).proportion_ci())
    assert result.summary.to_dict("index") == {
        "group": {"value": 0.5, "low": low, "high": high},
        "i2t": {"value": 1, "low": pytest.approx(0.8316, abs=1e-4), "high": 1},
    }
    assert result.similarity is model.array


@pytest.mark.parametrize("n_repeats", [0, 1])
def test_evaluate_needs_little_more_memory_than_the_matrix(n_repeats):
    n, names = 4000, ["t2i_recall@1", "i2t_recall@1"]
    vectors = np.random.default_rng(0).normal(size=(n, 16)).astype(np.float32)

    class Lookup:
        def encode_texts(self, texts):
            return vectors[[int(text.split()[1]) for text in texts]]

    X, y = ([f"{side} {i % n}" for i in range(n + n_repeats)] for side in ("document", "query"))
    evaluate(GlobalScorer(Lookup()), X[:5], y[:5], names)  # This imports what the run needs.
    tracemalloc.start()
    try:
        result = evaluate(GlobalScorer(Lookup()), X, y, names)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert result.summary["value"].tolist() == [1, 1]
    assert peak < 1.4 * result.similarity.nbytes


def test_a_list_of_names_runs_the_model_once():
    model = Fixed([[9, 8], [1, 2]])
    scores = get_scorer(["t2i_mrr", "i2t_mrr"])(model, images(0, 1), ["a", "b"])
    assert (scores, model.calls) == ({"t2i_mrr": 0.75, "i2t_mrr": 1}, 1)


def test_cross_validation():
    model, recall = make_pipeline(SharedWords()), get_scorer("t2i_recall@1")
    assert cross_val_score(model, DOCUMENTS, QUERIES, scoring=recall, cv=2).tolist() == [0.5, 1]
    for scoring in (get_scorer(["t2i_mrr", "i2t_map"]), {"t2i_mrr": get_scorer("t2i_mrr")}):
        results = cross_validate(model, DOCUMENTS, QUERIES, scoring=scoring, cv=2)
        assert results["test_t2i_mrr"].tolist() == [0.75, 1]


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("form", ["name", "list", "dict"])
def test_weighted_grid_search(routing, form):
    name = "t2i_recall@1"
    with config_context(enable_metadata_routing=routing):
        model, scorer = SharedWords(), get_scorer([name] if form == "list" else name)
        if routing:
            model.set_fit_request(sample_weight=False)
            scorer.set_score_request(sample_weight=True)
        scorer = pickle.loads(pickle.dumps(scorer))
        search = GridSearchCV(
            model,
            {"sign": [-1, 1]},
            scoring={name: scorer} if form == "dict" else scorer,
            refit=True if form == "name" else name,
            cv=2,
        ).fit(DOCUMENTS, QUERIES, sample_weight=WEIGHTS)
    assert search.best_params_ == {"sign": 1}
    assert search.best_score_ == (1 / 4 + 1) / 2
    assert get_scorer(name)(search, DOCUMENTS, QUERIES) == 3 / 4


def test_routing_follows_the_request():
    def run(scorer, **params):
        model = SharedWords().set_fit_request(sample_weight=False)
        return cross_val_score(model, DOCUMENTS, QUERIES, scoring=scorer, cv=2, params=params)[0]

    scorer = get_scorer("t2i_recall@1")
    with pytest.raises(RuntimeError, match="enable_metadata_routing=True"):
        scorer.set_score_request(sample_weight=True)
    with config_context(enable_metadata_routing=True):
        assert run(scorer) == 1 / 2
        with pytest.raises(UnsetMetadataPassedError):
            run(scorer, sample_weight=WEIGHTS)
        assert run(scorer.set_score_request(sample_weight="trust"), trust=WEIGHTS) == 1 / 4


@pytest.mark.parametrize(
    ("scoring", "error", "message"),
    [
        ("grop", ValueError, "Unknown metric 'grop'. Did you mean 'group'"),
        (["group", "t2i_mrr@3"], ValueError, "Unknown metric 't2i_mrr@3'"),
        ("t2i_recall", ValueError, "needs a cut-off"),
        ("t2i_recall@K", ValueError, "needs a cut-off"),
        ("i2t_ndcg@0", ValueError, "needs a cut-off"),
        ([], ValueError, "scoring is empty"),
        (None, TypeError, "scoring must be"),
        ([1], TypeError, "must be a string"),
    ],
)
def test_bad_names(scoring, error, message):
    with pytest.raises(error, match=message):
        get_scorer(scoring)


@pytest.mark.parametrize(
    ("name", "X", "y", "weights", "message"),
    [
        ("group", DOCUMENTS, QUERIES, None, "'group' measures two-by-two.*use: t2i_recall@K"),
        ("t2i_mrr", images(0), [HardNegative("a", "b")], None, "use: accuracy"),
        ("t2i_mrr", images(0), ["a"], None, "nothing to rank.*structscore.similarity"),
        ("t2i_mrr", images(0, 0), ["a", "b"], None, "nothing to rank"),
        ("t2i_mrr", images(0, 1), ["a", "a"], None, "nothing to rank"),
        ("i2t_mrr", images(0, 1), ["a", "a"], None, "nothing to rank"),
        ("t2i_mrr", DOCUMENTS, QUERIES, [1, 1], "one weight for each row of X"),
    ],
)
def test_errors_come_before_the_model_runs(name, X, y, weights, message):
    model = Fixed()
    with pytest.raises(ValueError, match=message):
        get_scorer(name)(model, X, y, sample_weight=weights)
    with pytest.raises(ValueError, match=message):
        evaluate(model, X, y, name, sample_weight=weights)
    assert model.calls == 0


def test_a_similarity_of_the_wrong_shape_is_refused():
    with pytest.raises(ValueError, match=r"shape \(4, 4\) for these X and y; got \(5, 5\)"):
        get_scorer("t2i_mrr")(Fixed(np.eye(5)), DOCUMENTS, QUERIES)


def test_the_captions_of_one_image_are_resampled_together():
    class Half:
        def similarity(self, X, y):
            return [[int(b.split()[0]) == i < 10 for row in y for b in row] for i in range(len(X))]

    def interval(each):
        captions = [[f"{i} {k}" for k in range(each)] for i in range(20)]
        return evaluate(Half(), [f"text {i}" for i in range(20)], captions).summary.iloc[0].tolist()

    assert interval(5) == interval(1) == pytest.approx([0.5, 0.3, 0.7], abs=0.051)


def test_a_query_takes_its_rows_group(bag):
    X, y = [scene("red cat"), scene("blue dog")], [["red cat", "blue"], ["dog"]]
    result = evaluate(GlobalScorer(bag), X, y, groups=["first", "second"])
    assert result.breakdown[["n", "value"]].to_numpy().tolist() == [[2, 0.5], [1, 1]]
    with pytest.raises(ValueError, match="groups has 1 rows and X has 2"):
        evaluate(GlobalScorer(bag), X, y, groups=["first"])


def test_a_missing_label_is_a_group_and_one_without_weight_has_no_value():
    groups, weights = ["b", None, "a", None], [1, 1, 0, 3]
    result = evaluate(SharedWords(), DOCUMENTS, QUERIES, groups=groups, sample_weight=weights)
    np.testing.assert_array_equal(
        result.breakdown[["n", "value"]], [[1, 1], [2, 0.75], [1, np.nan]]
    )


def test_a_verifier_is_measured_by_its_log_odds():
    scenes, texts = [scene(thing) for thing in PIXELS], [f"a {thing}" for thing in PIXELS]
    pairs = [(image, text) for image in scenes for text in texts]
    verifier = CaptionVerifier(BagOfWords()).fit(pairs, np.eye(4, dtype=bool).ravel())
    expected = verifier.decision_function(pairs).reshape(4, 4)
    found = similarity(make_pipeline(Segmenter(), verifier), scenes[:3], texts)
    np.testing.assert_allclose(found, expected[:3], rtol=1e-5)
    choices = [HardNegative(texts[i], texts[i - 1]) for i in range(4)]
    for X, y, values in [
        (scenes, texts, expected),
        (scenes, choices, [expected[i, [i, i - 1]] for i in range(4)]),
        ([scenes[:2], scenes[2:]], [texts[:2], texts[2:]], [expected[:2, :2], expected[2:, 2:]]),
    ]:
        result = evaluate(verifier, X, y)
        np.testing.assert_allclose(result.similarity, values, rtol=1e-5)
        assert result.summary["value"].item() == 1
