"""The audit's figures: by hand, against a Pipeline with the editor in it, and their cost."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.exceptions import NotFittedError, UndefinedMetricWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from toys import PIXELS, noise, scene, swaps

from structscore import (
    CropSegmentScorer,
    Encoder,
    GlobalScorer,
    HardNegative,
    Segmenter,
    make_pairs,
)
from structscore.edits import CODES, ContrastiveEditor
from structscore.inspection import audit, audit_report, compare_audits, unmoved_captions
from structscore.metrics import _trials, get_scorer, get_scorer_names
from structscore.metrics._names import get_metric
from structscore.samples._captions import flatten_captions

TEXTS = [f"a {thing}" for thing in PIXELS]
IMAGES = [scene(thing) for thing in PIXELS]


def to_blue(caption):
    return caption.replace("red", "blue")


def to_the(caption):
    return caption.replace("a ", "the ")


def shared_words(documents, queries):
    return [[len(set(d.split()) & set(q.split())) for q in queries] for d in documents]


class SharedWords:
    """A scorer from outside the package, for every layout."""

    def similarity(self, X, y):
        if isinstance(y[0], HardNegative):
            pairs = zip(X, y, strict=True)
            return [shared_words([x], [row.caption, row.negative])[0] for x, row in pairs]
        if isinstance(y[0], tuple):
            return [shared_words(*row) for row in zip(X, y, strict=True)]
        return shared_words(X, flatten_captions(y, "y"))


class Hashed:
    """An encoder whose vectors are sums of random ones, one for each word."""

    def encode_texts(self, texts):
        return [
            sum(np.random.default_rng(list(word.encode())).normal(size=12) for word in t.split())
            for t in texts
        ]


def random_samples(layout):
    rng = np.random.default_rng(0)
    things = itertools.product(["red", "blue", "old"], ["cat", "dog", "car"], ["bed", "road"])
    texts = [f"a {colour} {noun} on a {place}" for colour, noun, place in things]
    documents = [f"{text} {rng.choice(texts)[2:10]}" for text in texts]
    others = rng.permutation(len(texts))
    if layout == "choice":
        return documents, [HardNegative(texts[i], texts[j]) for i, j in enumerate(others)]
    if layout == "two_by_two":
        return [[(rows[i], rows[j]) for i, j in enumerate(others)] for rows in (documents, texts)]
    # Repeated documents, repeated queries, and several queries to a row.
    rows = [[text, text[2:]] if i % 4 == 0 else text for i, text in enumerate(texts)]
    return [*documents, documents[0], documents[1]], [*rows, "some bed", texts[5]]


@pytest.mark.parametrize("X", [IMAGES, TEXTS], ids=["images", "texts"])
def test_figures_by_hand(bag, X):
    table = audit(GlobalScorer(bag), X, TEXTS, [to_blue, to_the])
    assert table.index.name == "code"
    assert table.drop(columns=table.filter(regex="_(low|high|needed)$").columns).to_dict(
        "list"
    ) == {
        "ace": [25_000, 0],
        "normalized_ace": [1, 0],
        "n_words": [2, 4],
        "before": [1, 1],
        "after": [0.5, 1],
        "n_edited": [2, 4],
        "n_unmoved": [0, 4],
        "direction": ["down", "none"],
        "signed_ace": [25_000, 0],
        "clear": [False, False],
        "score_drop": pytest.approx([0.5, 0], abs=1e-6),
        "name": ["to_blue", "to_the"],
        "example": ["a red cat → a blue cat", "a red → the red"],
    }
    # Four queries that did not move cannot rule out a large effect.
    assert table.loc["to_the", "ace_low"] == 0 and table.loc["to_the", "ace_high"] > 20_000


@pytest.mark.parametrize("name", [name for name in get_scorer_names() if "@10" not in name])
def test_every_metric_agrees_with_scoring_everything_again(name, monkeypatch):
    monkeypatch.setattr(_trials, "_BLOCK_CELLS", 100)
    X, y = random_samples(get_metric(name).layout)
    scorer = GlobalScorer(Hashed())
    editor = ContrastiveEditor("adj", {"red": "blue", "old": ""}, apply_to="y")
    row = audit(scorer, X, y, editor, scoring=name, n_resamples=1).iloc[0]
    pipeline = make_pipeline(editor, scorer).fit(X, y)
    assert row["before"] == pytest.approx(get_scorer(name)(scorer, X, y))
    assert row["after"] == pytest.approx(get_scorer(name)(pipeline, X, y))


@pytest.mark.parametrize("name", ["t2i_map", "i2t_mrr", "accuracy", "tneg2i", "group"])
def test_a_function_and_a_foreign_scorer(name, monkeypatch):
    monkeypatch.setattr(_trials, "_BLOCK_CELLS", 100)
    X, y = random_samples(get_metric(name).layout)
    table = audit(shared_words, X, y, to_blue, scoring=name)
    assert table["before"].item() == pytest.approx(get_scorer(name)(SharedWords(), X, y))
    assert table["after"].item() < table["before"].item()
    pd.testing.assert_frame_equal(table, audit(SharedWords(), X, y, to_blue, scoring=name))


def test_pipelines_searches_and_pair_tables(bag):
    expected = audit(GlobalScorer(bag), IMAGES, TEXTS, to_blue)
    inner = make_pipeline(Segmenter(), "passthrough", GlobalScorer(bag))
    search = GridSearchCV(inner, {"segmenter__granularity": ["fine"]}, cv=2).fit(IMAGES, TEXTS)
    nested = make_pipeline(FunctionTransformer(list), inner)
    for estimator, data in itertools.product(
        (inner, search, nested),
        [(IMAGES, TEXTS), (TEXTS, TEXTS), (make_pairs(IMAGES, TEXTS), None)],
    ):
        pd.testing.assert_frame_equal(audit(estimator, *data, to_blue), expected)
    assert inner[0].apply_to == "auto"


def test_the_edit_comes_before_the_segmenter(bag):
    pipeline = make_pipeline(Segmenter(), CropSegmentScorer(bag))
    edits = {"colours": lambda text: text.replace("red", "big").replace("blue", "big")}
    row = audit(pipeline, *swaps(2), edits).loc["colours"]
    assert row[["before", "after", "n_words"]].tolist() == [1, 0, 8]


def test_all_37_by_default():
    texts = ["two small black dogs run in a field", "an old man sits on a red bench"]
    with pytest.warns(UndefinedMetricWarning, match="VERB-P: no word changed") as caught:
        table = audit(shared_words, texts, texts)
    assert len(caught) == 1
    assert list(table.index) == list(CODES)
    assert len(set(table["name"]) - set(CODES)) == 37
    assert table.loc[["ADJ-B", "ADJ-SG-B", "ADP-B"], "n_words"].tolist() == [4, 2, 2]
    assert table["ace"].isna().tolist() == (table["n_words"] == 0).tolist()


def test_an_editor_is_fitted_as_a_clone_unless_it_is_fitted():
    fresh = ContrastiveEditor.from_code("ADJ-CI", apply_to="X")
    fitted = ContrastiveEditor.from_code("ADJ-CI").fit(["a black cat", "a white dog"])
    documents = ["cat", "dog"]
    table = audit(shared_words, documents, ["a red cat", "a blue dog"], {"a": fresh, "b": fitted})
    colours = [text.split()[1] for text in unmoved_captions(table)["edited"]]
    assert colours[:2] == ["blue", "red"]
    assert set(colours[2:]) <= {"black", "white"}
    assert not hasattr(fresh, "substitutions_")


def test_an_edit_may_empty_a_caption_or_make_two_equal(bag):
    edits = {"empty": lambda text: "", "equal": to_blue}
    table = audit(GlobalScorer(bag), IMAGES, TEXTS, edits, scoring="i2t_recall@1")
    assert table[["n_words", "after"]].to_numpy().tolist() == [[12, 0], [2, 0]]


@pytest.mark.parametrize("scoring", ["t2i_recall@1", "i2t_recall@1"])
def test_nothing_is_encoded_or_hashed_twice(bag, scoring, monkeypatch):
    from structscore.samples import _identity

    hashed, digest = [], _identity._digest
    monkeypatch.setattr(_identity, "_digest", lambda image: hashed.append(1) or digest(image))
    audit(GlobalScorer(bag), IMAGES, TEXTS, [to_blue, to_the], scoring=scoring)
    assert (bag.n_images, len(hashed)) == (4, 4)
    assert sorted(bag.texts) == sorted(TEXTS + [to_the(text) for text in TEXTS])


def test_an_encoder_without_a_cache_sees_each_image_once(tiny_siglip, passes):
    scorer = GlobalScorer(Encoder(tiny_siglip, cache=False))
    audit(scorer, [noise(i) for i in range(4)], TEXTS, [to_blue, to_the], scoring="t2i_mrr")
    assert passes == {"images": 4, "texts": 8}


def test_a_function_gets_all_documents_and_only_changed_queries():
    calls = []

    def recorded(documents, queries):
        calls.append((documents, queries))
        return sparse.csr_array(shared_words(documents, queries))

    audit(recorded, TEXTS, TEXTS, to_blue, distractors=["a bird"])
    assert calls == [([*TEXTS, "a bird"], q) for q in (TEXTS, ["a blue cat", "a blue dog"])]


def test_distractors(bag):
    X, y = IMAGES[::2], TEXTS[::2]
    assert audit(GlobalScorer(bag), X, y, to_blue)["after"].item() == 1
    assert audit(GlobalScorer(bag), X, y, to_blue, distractors=IMAGES[1::2])["after"].item() == 0
    # A copy of a true image is that image.
    assert audit(GlobalScorer(bag), X, y, to_blue, distractors=X)["before"].item() == 1


def test_three_ways_to_say_that_several_documents_are_relevant():
    first, second, third, other = "red cat asleep", "red kitten", "dog", "blue cat"
    relevant = np.array([[1, 0], [1, 0], [0, 1], [0, 0]], dtype=bool)
    for X, y, options in [
        ([first, second, third], ["red cat", "red cat", "dog"], {"distractors": [other]}),
        ([[first, second], third], ["red cat", "dog"], {"distractors": [other]}),
        ([first, second, third, other], ["red cat", "dog"], {"relevant": relevant}),
    ]:
        row = audit(shared_words, X, y, to_blue, scoring="t2i_map", **options).iloc[0]
        # The relevant documents fall from ranks 1 and 3 to ranks 2 and 4.
        assert row[["before", "after", "n_words"]].tolist() == pytest.approx([11 / 12, 3 / 4, 1])


def test_unmoved_captions_are_changed_ones_with_the_best_rank_first():
    documents = ["red cat", "blue cat", "red dog", "bird"]
    queries = ["a cat", "a blue cat", "red dog", "a bird in a tree"]
    table = audit(shared_words, documents, queries, to_the)
    assert unmoved_captions(table).drop(columns="code").to_numpy().tolist() == [
        [3, 1, 2, "a bird in a tree", "the bird in the tree"],
        [1, 1, 1, "a blue cat", "the blue cat"],
        [0, 2, 1, "a cat", "the cat"],
    ]
    table = audit(shared_words, documents, queries, to_the, max_examples=1)
    assert (table["n_unmoved"].item(), unmoved_captions(table)["row"].tolist()) == (3, [3])


def test_a_captions_rank_from_image_to_text_and_in_a_choice():
    # "red cat" still leads for its document; "red dog" now ties with "dog bowl".
    X, y = ["red cat", "red dog", "bowl"], ["a red cat", "a red dog", "dog bowl"]
    table = audit(shared_words, X, y, to_blue, scoring="i2t_recall@1")
    assert unmoved_captions(table)[["row", "rank"]].to_numpy().tolist() == [[0, 1]]
    y = [HardNegative("red cat", "dog"), HardNegative("red dog", "dog")]
    table = audit(shared_words, X[:2], y, to_blue)
    assert unmoved_captions(table)[["row", "rank"]].to_numpy().tolist() == [[0, 1]]


def told(before, afters, words, **options):
    """Audit a model that finds query i if ``before[i]``, and after edit k if ``afters[k][i]``."""

    def model(documents, queries):
        scores = np.zeros((len(documents), len(queries)))
        for column, (i, *marks) in enumerate(map(str.split, queries)):
            scores[int(i), column] = (afters[int(marks[0])] if marks else before)[int(i)]
        return scores

    texts = [str(i) for i in range(len(before))]
    edits = {k: lambda text, k=k: text + f" {k}" * words[int(text)] for k in range(len(afters))}
    return audit(model, texts, texts, edits, **options)


def test_the_interval_is_near_scipys_paired_one_and_is_folded_at_zero():
    rng = np.random.default_rng(0)
    before = (rng.random(400) < 0.6).astype(float)
    words = rng.integers(1, 4, size=400)
    worse, mixed = before * (rng.random(400) < 0.7), rng.permutation(before)
    table = told(before, [worse, mixed], words, confidence_level=0.9, n_resamples=4000)
    found = table[["ace_low", "ace_high"]].to_numpy()

    def effect(before, after, words, axis):
        return (before - after).sum(axis) / before.sum(axis) / words.sum(axis) * 1e5

    # Two intervals that hold together at 90% each have 95%.
    options = {"paired": True, "method": "percentile", "confidence_level": 0.95, "random_state": 0}
    expected = [
        stats.bootstrap((before, after, words), effect, **options).confidence_interval
        for after in (worse, mixed)
    ]
    np.testing.assert_allclose(found[0], expected[0], rtol=0.05)
    np.testing.assert_allclose(found[1], [0, np.abs(expected[1]).max()], rtol=0.06)


def test_an_edit_that_raises_the_metric_says_so():
    before = np.arange(40) < 20
    table = told(before, [np.arange(40) < 30, np.arange(40) < 10], [1] * 40)
    assert table[["ace", "signed_ace", "direction", "clear"]].to_numpy().tolist() == [
        [1250, -1250, "up", True],
        [1250, 1250, "down", True],
    ]
    assert table.loc["0", "signed_ace_high"] == -table.loc["0", "ace_low"] < 0
    assert table["queries_needed"].isna().all()


def test_a_handful_of_queries_is_never_clear():
    row = told([1] * 3, [[0] * 3], [1] * 3).iloc[0]
    assert row["ace_low"] == 0 and not row["clear"]
    # With none moved, 3 of 60 still might be: that is the 5% that an interval must come down to.
    assert told([1] * 10, [[1] * 10], [1] * 10)["queries_needed"].item() == pytest.approx(60, abs=1)
    assert np.isnan(told([1] * 60, [[1] * 60], [1] * 60)["queries_needed"].item())


def test_more_queries_of_one_document_do_not_narrow_the_interval():
    def interval(n_copies):
        documents = [f"thing{i} {'red' * (i < 10)}" for i in range(30)]
        queries = [[f"{document} copy{k}" for k in range(n_copies)] for document in documents]
        row = audit(shared_words, documents, queries, lambda q: "x" if "red" in q else q).iloc[0]
        return row[["signed_ace_low", "signed_ace_high"]].to_numpy(float) * n_copies

    np.testing.assert_allclose(interval(5), interval(1))


def test_two_audits_are_compared_query_by_query():
    before, places = [1] * 200, np.arange(200)
    tables = {
        "a": told(before, [places < 90, places < 50], [1] * 200),
        "b": told(before, [places < 105, places < 50], [1] * 200),
    }
    assert tables["a"]["signed_ace_low"].iloc[0] < tables["b"]["signed_ace_high"].iloc[0]
    found = compare_audits(tables).loc["a", "b"]
    assert found["difference"].tolist() == pytest.approx([15 / 200 / 200 * 1e5, 0])
    assert found["clear"].tolist() == [True, False]
    expected = stats.ttest_1samp([1] * 15 + [0] * 185 + [-1], 0).confidence_interval(0.975)
    assert found["low"].iloc[0] == pytest.approx(expected.low / 200 * 1e5)
    assert "+37.50" in audit_report(tables)
    assert len(compare_audits(tables | {"b": tables["b"][:1]})) == 1
    for other in (told(before[1:], [places < 90], [1] * 199), told(before, [before], [2] * 200)):
        with pytest.raises(ValueError, match=r"No edit can be compared.*same queries"):
            compare_audits(tables | {"b": other})


def test_the_queries_needed_are_about_enough():
    def row(count):
        before, after = np.resize([1, 1, 1, 0, 0], count), np.resize([1, 1, 0, 1, 0], count)
        return told(before, [after], [1] * count).iloc[0]

    needed = int(row(200)["queries_needed"])
    normalized = row(needed)[["signed_ace_low", "signed_ace_high"]] * needed / 1e5
    assert normalized.tolist() == pytest.approx([-0.05, 0.05], abs=0.007)


@pytest.mark.parametrize("scoring", ["t2i_recall@1", "i2t_recall@1"])
def test_the_true_score_falls_where_no_rival_differs_in_the_word(scoring):
    texts = ["red cat", "red red dog", "old bird"]
    row = audit(shared_words, texts, texts, to_blue, scoring=scoring).iloc[0]
    assert row[["ace", "n_unmoved", "score_drop"]].tolist() == [0, 2, 1]
    assert row["score_drop_low"] < 0  # Two captions are too few to be sure.


def dropped(drops):
    """Audit a model whose true scores fall by these amounts, and whose other queries are kept."""
    after = [*(1 - np.array(drops)), 1, 1]
    return told([1] * len(after), [after], [1] * len(drops) + [0, 0], n_resamples=1)


def test_one_edited_caption_gives_its_score_drop_no_interval():
    table = dropped([0.014])
    assert table["score_drop"].item() == pytest.approx(0.014)
    assert table[["score_drop_low", "score_drop_high"]].isna().all(axis=None)
    assert "Too few captions were edited" in audit_report(table)


@pytest.mark.parametrize("drops", [[0.01, 0.02], [-0.01, -0.02, -0.04]])
def test_the_interval_of_a_few_score_drops_contains_students(drops):
    row, expected = dropped(drops).iloc[0], stats.ttest_1samp(drops, 0).confidence_interval()
    assert row["score_drop_low"] < expected.low + 1e-9
    assert row["score_drop_high"] > expected.high - 1e-9


def test_only_true_pairs_count_in_the_score_drop():
    X = ["big red cat", "red dog"]
    edits = {"cut": lambda text: text.split()[-1]}
    y = [HardNegative("big red cat", "red dog"), HardNegative("red dog", "old blue cat")]
    assert audit(shared_words, X, y, edits)["score_drop"].item() == 1.5
    assert audit(shared_words, [tuple(X)], [tuple(X)], edits)["score_drop"].item() == 1.5
    table = audit(shared_words, [X, "bird"], ["big red cat", "bird"], edits)
    assert table["score_drop"].item() == 1.5


def test_each_edit_has_a_name_and_an_example():
    texts = ["a small dog runs", "we saw a small dog", "a big red cat", "a bird"]
    edits = {"ADJ-S": "ADJ-S", "mine": ContrastiveEditor("adj", "blank"), "own": str.upper}
    assert audit(shared_words, texts, texts, edits)[["name", "example"]].to_numpy().tolist() == [
        ["Change each size to its opposite", "a small dog → a large dog"],
        ["Delete each adjective", "a small dog → a dog"],
        ["own", "a small dog runs → A SMALL DOG RUNS"],
    ]


def test_a_metric_of_zero_gives_nan():
    with pytest.warns(UndefinedMetricWarning, match="0 before any edit"):
        table = audit(lambda d, q: np.ones((len(d), len(q))), TEXTS, TEXTS, to_blue)
    assert table[["ace", "ace_low", "ace_high", "normalized_ace"]].isna().all(axis=None)


def test_a_scorers_warning_comes_once(bag):
    scorer = GlobalScorer(bag, on_error="nan")
    with pytest.warns(UserWarning, match="Row 3 of X") as caught:
        table = audit(scorer, [*IMAGES[:3], "absent.png"], TEXTS, [to_blue, to_the])
    assert len(caught) == 1
    assert table.loc["to_the", ["before", "n_unmoved"]].tolist() == [0.75, 3]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"estimator": lambda d, q: shared_words(q, d)}, r"\(4, 3\); got \(3, 4\). Transpose"),
        ({"estimator": lambda d, q: None}, "must return .* real numbers.*got NoneType"),
        ({"estimator": "some/model"}, r"pass GlobalScorer\(name\)"),
        ({"estimator": GridSearchCV(GlobalScorer(), {})}, "no best_estimator_"),
        ({"edits": []}, "edits is empty"),
        ({"edits": ["ADJ-Z"]}, "got 'ADJ-Z'"),
        ({"edits": ["ADJ-B", "ADJ-B"]}, "two entries called 'ADJ-B'"),
        ({"edits": [3]}, "Each of edits"),
        ({"edits": {"none": lambda text: None}}, "'none' returned NoneType for 'a red cat'"),
        ({"scoring": "group"}, "measures two-by-two"),
        ({"scoring": "ace"}, "Name the metric itself"),
        ({"y": None}, "no captions"),
        ({"y": TEXTS[:3]}, "X has 4 rows and y has 3.*distractors"),
        ({"y": [*TEXTS[:3], " "]}, "Row 3 of y has an empty caption"),
        ({"X": TEXTS[:1], "y": TEXTS[:1]}, "nothing to rank"),
        ({"distractors": ["a bird", None]}, "Row 1 of distractors"),
        ({"X": IMAGES, "distractors": ["a bird"]}, "Row 0 of distractors is the text"),
        ({"distractors": ["a bird"], "scoring": "i2t_mrr"}, "Drop distractors"),
        ({"relevant": np.eye(3)}, r"relevant must.*\(4, 4\); got \(3, 3\)"),
        ({"relevant": np.diag([1, 1, 0, 1])}, "row 2 of y has no relevant document"),
        ({"max_examples": -1}, "max_examples"),
        ({"confidence_level": 95}, "confidence_level"),
    ],
)
def test_bad_input_is_named(change, message):
    arguments = {"estimator": shared_words, "X": TEXTS, "y": TEXTS, "edits": to_blue}
    with pytest.raises((TypeError, ValueError, NotFittedError), match=message):
        audit(**arguments | change)
