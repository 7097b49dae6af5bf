"""The verifier: on a toy model against scikit-learn's own classifier, and on the real one."""

import itertools
import pickle

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from PIL import Image
from scipy.special import expit, logit
from sklearn.calibration import CalibratedClassifierCV, CalibrationDisplay
from sklearn.datasets import load_sample_images
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import ConfusionMatrixDisplay, PrecisionRecallDisplay, RocCurveDisplay
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from structscore.scoring._scales import find_verifier_scales
from toys import PIXELS, BagOfWords, scene

from structscore import CaptionVerifier, CropSegmentScorer, Segmenter, make_pairs
from structscore.inspection import explain

IMAGES = {thing: scene(thing) for thing in PIXELS}
ROWS = list(itertools.product(PIXELS, PIXELS)) * 2
PAIRS = [(IMAGES[shown], f"a {said}") for shown, said in ROWS]
IS_TRUE = np.array([shown == said for shown, said in ROWS])


def toy(**params):
    return CaptionVerifier(BagOfWords("verifier"), **params)


@pytest.fixture(scope="module")
def fitted():
    return toy().fit(PAIRS, IS_TRUE)


@pytest.mark.filterwarnings("ignore:'C' was deprecated:FutureWarning")
def test_fit_is_a_logistic_regression_on_the_features():
    weights = np.arange(1, len(PAIRS) + 1)
    features = toy().transform(PAIRS)
    scaled = StandardScaler().fit(features, sample_weight=weights).transform(features)
    expected = LogisticRegression(C=0.3).fit(scaled, IS_TRUE, weights).predict_proba(scaled)
    verifier = toy(C=0.3).fit(PAIRS, IS_TRUE, sample_weight=weights)
    assert_allclose(verifier.predict_proba(PAIRS), expected, atol=1e-6)
    assert_allclose(pickle.loads(pickle.dumps(verifier)).predict_proba(PAIRS), expected, atol=1e-6)


def test_claims_and_features_come_from_the_scorers_evidence(fitted):
    pair = (scene("red cat", "blue dog"), "A red cat. It is calm. There is a red dog.")
    theirs = explain(CropSegmentScorer(fitted.encoder), *pair).claims.query("kind != 'count'")
    scales = find_verifier_scales("toy", "exact").claims
    slopes, shifts = np.array([scales[test] for test in ("colour", "presence") * 2]).T
    chances = expit(slopes * logit(theirs["probability"].to_numpy()) + shifts)

    claims = fitted.claims([PAIRS[0], pair]).query("row == 1")
    assert [pair[1][a:b] for a, b in zip(claims.start, claims.end, strict=True)] == [
        *("red", "cat", "red", "dog")
    ]
    assert_allclose(claims["probability"], chances, atol=1e-6)
    assert claims["probability"].argmin() == 2
    assert claims["right"].iloc[1] <= 16 <= claims["left"].iloc[3]

    features = dict(zip(fitted.get_feature_names_out(), fitted.transform([pair])[0], strict=True))
    # Each of the two sentences with a claim has two of the four words that the image shows.
    assert features["similarity"] == pytest.approx(0.5**0.5)
    assert features["log_doubt"] == pytest.approx(np.log(-np.log(chances).sum() / 2 + 0.02))
    assert features["weakest_attribute"] == pytest.approx(logit(chances[2]), abs=1e-4)
    assert features["weakest_claim"] - features["weakest_attribute"] == pytest.approx(
        0.6 * np.log(2)
    )
    assert features["weakest_position"] == 4


def test_it_works_with_scikit_learns_tools(fitted):
    assert cross_val_score(toy(), PAIRS, IS_TRUE, cv=2).tolist() == [1, 1]
    search = GridSearchCV(toy(), {"C": [1e-6, 1]}, cv=2).fit(PAIRS, IS_TRUE)
    assert search.cv_results_["mean_test_score"].tolist() == [0.75, 1]
    tuned = TunedThresholdClassifierCV(toy(C=1e-3), cv=2).fit(PAIRS, IS_TRUE)
    assert (tuned.best_score_, tuned.best_threshold_ < 0.3) == (1, True)
    table = make_pairs(*zip(*PAIRS, strict=True))
    calibrated = CalibratedClassifierCV(toy(), method="isotonic", cv=2).fit(table, IS_TRUE)
    assert_allclose(calibrated.predict_proba(table)[:, 1], IS_TRUE)
    assert make_pipeline(Segmenter(), toy()).fit(table, IS_TRUE).score(table, IS_TRUE) == 1

    def show(display, **options):
        return display.from_estimator(fitted, PAIRS, IS_TRUE, ax=Figure().subplots(), **options)

    assert show(RocCurveDisplay).roc_auc == show(PrecisionRecallDisplay).average_precision == 1
    assert show(ConfusionMatrixDisplay).confusion_matrix.tolist() == [[24, 0], [0, 8]]
    assert show(CalibrationDisplay, n_bins=5, strategy="uniform").prob_true[[0, -1]].tolist() == [
        0,
        1,
    ]


def test_labels_may_be_any_two():
    labels = np.where(IS_TRUE, "good", "bad")
    assert toy().fit(PAIRS, labels).predict(PAIRS).tolist() == labels.tolist()


def test_it_learns_from_true_pairs_alone():
    verifier = toy().fit([pair for pair, is_true in zip(PAIRS, IS_TRUE, strict=True) if is_true])
    assert (verifier.predict(PAIRS) == IS_TRUE).all()


def test_what_claims_nothing_visible_is_not_called_false(fitted):
    pairs = [(IMAGES["red cat"], "The overall mood is calm.")]
    assert (fitted.predict_proba(pairs).tolist(), fitted.predict(pairs).item()) == ([[0.5] * 2], 1)
    assert fitted.claims(pairs).columns.tolist() == [
        *("row", "kind", "text", "start", "end", "probability", "left", "top", "right", "bottom")
    ]


def test_another_model_asks_to_be_fitted(fitted):
    for method in ("predict", "predict_proba", "claims"):
        with pytest.raises(NotFittedError, match=r"no weights for BagOfWords .* fit\(pairs\)"):
            getattr(toy(), method)(PAIRS)

    class Other(BagOfWords):
        pass

    with pytest.raises(ValueError, match=r"now has Other .* Fit it again"):
        pickle.loads(pickle.dumps(fitted)).set_params(encoder=Other()).predict(PAIRS)


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (PAIRS[:2], [1, 1], "call fit.pairs. without y"),
        (PAIRS[:2], [1], "each of the 2 pairs"),
        (PAIRS[:3], [1, 0, None], "Row 2 of y is missing"),
        ([(IMAGES["red cat"], "hello")] * 3, None, "Only 0 of the 3 captions"),
        ([*PAIRS[:2], ("gone.jpg", "a red cat")], None, "Row 2 of X"),
    ],
)
def test_bad_input(X, y, message):
    with pytest.raises((ValueError, OSError), match=message):
        toy().fit(X, y)


@pytest.mark.real_model
def test_unfitted_on_photographs_and_to_the_end_of_a_paragraph():
    temple, flower = map(Image.fromarray, load_sample_images().images)
    opening = "The picture has a calm mood and a balanced composition. " * 8
    true = [
        (flower, "an orange flower"),
        (temple, "a tower above trees"),
        (temple, f"{opening}A tower stands among trees. There is a lake."),
    ]
    false = [
        (flower, "a blue flower"),
        (temple, "a tower and a giraffe"),
        (temple, f"{opening}A tower stands among trees. There is a zebra."),
    ]
    verifier = CaptionVerifier()
    assert verifier.predict(true + false).tolist() == [True] * 3 + [False] * 3
    claims = verifier.claims(false)
    weakest = claims.loc[claims.groupby("row")["probability"].idxmin()].itertuples()
    assert [false[c.row][1][c.start : c.end] for c in weakest] == ["blue", "giraffe", "zebra"]
