"""The verifier: on a toy model against scikit-learn's own classifier, and on the real one."""

import itertools
import pickle
import shutil

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from PIL import ExifTags, Image
from safetensors.numpy import load_file, save_file
from scipy.special import logit
from sklearn.calibration import CalibratedClassifierCV, CalibrationDisplay
from sklearn.datasets import load_sample_images
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import ConfusionMatrixDisplay, PrecisionRecallDisplay, RocCurveDisplay
from sklearn.model_selection import (
    GridSearchCV,
    TunedThresholdClassifierCV,
    cross_val_predict,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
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


def test_a_claim_has_one_probability_whoever_asks(fitted):
    pair = (scene("red cat", "blue dog"), "A red cat. It is calm. There is a red dog.")
    theirs = explain(CropSegmentScorer(fitted.encoder), *pair).claims
    log_odds, claims = fitted.check([PAIRS[0], pair])
    claims = claims.query("row == 1").drop(columns="row").reset_index(drop=True)
    assert_frame_equal(claims, theirs)
    assert_allclose(log_odds, fitted.decision_function([PAIRS[0], pair]))
    words = [pair[1][a:b] for a, b in zip(claims.start, claims.end, strict=True)]
    assert words == ["cat", "red", "dog", "red"]
    assert claims["probability"].argmin() == 3
    assert claims["right"].iloc[0] <= 16 <= claims["left"].iloc[2]

    features = dict(zip(fitted.get_feature_names_out(), fitted.transform([pair])[0], strict=True))
    # Each of the two sentences with a claim has two of the four words that the image shows.
    assert features["similarity"] == pytest.approx(0.5**0.5)
    assert features["weakest_attribute"] == pytest.approx(logit(claims["probability"].min()))
    assert features["weakest_position"] == 4
    doubt = -np.log(claims["probability"]).sum() / 2
    assert features["log_doubt"] == pytest.approx(np.log(doubt + 0.02), abs=1e-5)
    assert features["weakest_claim"] - features["weakest_attribute"] == pytest.approx(
        0.6 * np.log(2)
    )


def test_each_sentence_has_a_verdict():
    text = "A red cat.  The mood is calm. There is a blue cat! There is no dog."
    table = toy().fit(PAIRS, IS_TRUE).sentences([PAIRS[0], (IMAGES["red cat"], text)])
    assert table.columns.tolist() == ["row", "start", "end", "text", "probability"]
    assert table["row"].tolist() == [0, 1, 1, 1, 1]
    said = ["A red cat.", "The mood is calm.", "There is a blue cat!", "There is no dog."]
    assert table["text"].tolist() == ["a red cat", *said]
    assert [text[start:end] for start, end in table[["start", "end"]].to_numpy()[1:]] == said
    alone, true, idle, false, denial = table["probability"]
    assert (true == pytest.approx(alone), np.isnan(idle)) == (True, True)
    assert false < min(true, denial)


def test_a_loop_is_false_whatever_the_image_shows(fitted):
    pair = (IMAGES["red cat"], "a cat behind a cat behind a cat behind a cat behind a")
    assert not fitted.predict([pair]).item()
    assert fitted.claims([pair]).set_index("kind").loc["repetition", "probability"] < 0.001


def test_it_verifies_with_any_scorer_or_pipeline():
    pair = (scene("red cat", "blue dog"), "a big red cat and a red dog")
    scorer = CropSegmentScorer(BagOfWords("verifier"), crop_sizes=[(112, 224)])
    pipeline = make_pipeline(Segmenter("fine"), scorer)
    verifier = CaptionVerifier(scorer=pipeline).fit(PAIRS, IS_TRUE)
    assert_frame_equal(verifier.claims([pair]).drop(columns="row"), explain(pipeline, *pair).claims)
    features = [CaptionVerifier(scorer=s).transform([pair])[0, -1] for s in (scorer, pipeline)]
    assert len({*features, toy().transform([pair])[0, -1]}) == 3
    grid = {"scorer__crop_sizes": [[224], [112]]}
    assert (
        GridSearchCV(CaptionVerifier(scorer=scorer), grid, cv=2).fit(PAIRS, IS_TRUE).best_score_
        == 1
    )
    assert scorer.crop_sizes == [(112, 224)]
    with pytest.raises(ValueError, match="set regions on that scorer"):
        CaptionVerifier(scorer=scorer, regions="exact").predict([pair])
    with pytest.raises(TypeError, match=r"scorer must be a CropSegmentScorer.*got Segmenter"):
        CaptionVerifier(scorer=Segmenter()).predict([pair])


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


@pytest.mark.parametrize(
    ("true", "false", "pos_label"),
    [(True, False, None), (1, -1, 1), ("good", "bad", None), ("yes", "no", "yes")],
)
def test_the_classes_are_sorted_and_the_second_means_true(true, false, pos_label):
    labels, table = np.where(IS_TRUE, true, false), make_pairs(*zip(*PAIRS, strict=True))
    verifier = toy(pos_label=pos_label).fit(PAIRS, labels)
    assert verifier.predict(PAIRS).tolist() == labels.tolist()
    assert verifier.classes_.tolist() == [false, true]
    assert cross_val_score(verifier, table, labels, cv=2, scoring="roc_auc").tolist() == [1, 1]
    for probabilities in (
        verifier.predict_proba(table),
        cross_val_predict(verifier, table, labels, cv=2, method="predict_proba"),
        CalibratedClassifierCV(verifier, cv=2).fit(table, labels).predict_proba(table),
    ):
        assert ((probabilities[:, 1] > 0.5) == IS_TRUE).all()


@pytest.mark.parametrize(("true", "false"), [("correct", "incorrect"), (0, 1), (False, True)])
def test_a_true_label_that_sorts_first_is_refused_with_the_fix(true, false):
    labels = np.where(IS_TRUE, true, false)
    for pos_label, cause in ((None, "against the evidence"), (true, "must sort last")):
        with pytest.raises(ValueError, match=f"{cause}.* y == {true!r}"):
            toy(pos_label=pos_label).fit(PAIRS, labels)
    with pytest.raises(ValueError, match=f"y == {true!r}"):
        cross_val_predict(toy(pos_label=true), PAIRS, labels, cv=2, method="predict_proba")


def test_pos_label_confirms_labels_that_run_against_the_evidence():
    labels = np.where(IS_TRUE, "keep", "reject")
    assert toy(pos_label="reject").fit(PAIRS, labels).score(PAIRS, labels) == 1
    with pytest.raises(ValueError, match=r"pos_label must be one of .*got 'kept'"):
        toy(pos_label="kept").fit(PAIRS, labels)


def test_an_unreadable_image_passes_nothing_and_warns_once(fitted):
    table = pd.DataFrame([*PAIRS, ("gone.jpg", "a red cat")], columns=["image", "caption"])
    with pytest.warns(UserWarning, match="Row 32 of X") as warned:
        verifier = toy(on_error="nan").fit(table, [*IS_TRUE, True])
        log_odds, claims = verifier.check(table)
        assert not verifier.predict(table)[-1]
    assert len(warned) == 3
    assert_allclose(log_odds, [*fitted.decision_function(PAIRS), np.nan])
    assert claims["row"].max() == 31


def test_it_takes_a_hugging_face_dataset(fitted):
    from datasets import Dataset

    images, captions = zip(*PAIRS[:4], strict=True)
    rows = Dataset.from_dict({"image": images, "caption": captions})
    assert fitted.predict(rows).tolist() == IS_TRUE[:4].tolist()


def test_it_takes_a_dict_of_columns(fitted):
    import pyarrow as pa
    from datasets import Dataset

    images, texts = map(list, zip(*PAIRS[:4], strict=True))
    expected = fitted.predict_proba(PAIRS[:4])
    for batch in (
        {"image": images, "text": texts},
        {"caption": pa.array(texts), "image": images},
        {"image": np.stack(images), "text": np.array(texts), "vectors": np.ones((4, 2, 3))},
    ):
        assert_allclose(fitted.predict_proba(batch), expected)
        assert_allclose(make_pipeline(Segmenter(), fitted).predict_proba(batch), expected)
    rows = Dataset.from_dict({"image": images, "text": texts}).map(
        lambda batch: {"p": fitted.predict_proba(batch)[:, 1]}, batched=True, new_fingerprint="p"
    )
    assert_allclose(list(rows["p"]), expected[:, 1])
    with pytest.raises(ValueError, match=r"X\['image'\] has 4 rows and X\['text'\] has 3"):
        fitted.predict({"image": images, "text": texts[:3]})
    with pytest.raises(TypeError, match=r"X\['image'\] is a single"):
        fitted.predict({"image": images[0], "text": texts[0]})


def test_a_fit_follows_the_models_weights_and_not_its_folder(tiny_siglip, tmp_path):
    first = shutil.copytree(tiny_siglip, tmp_path / "first")
    verifier = CaptionVerifier(first, pos_label=True).fit(PAIRS[:8], IS_TRUE[:8])
    scorer = CropSegmentScorer(first, calibrate=True).fit(PAIRS[:8])
    expected = [each.decision_function(PAIRS[:2]) for each in (verifier, scorer)]
    moved = first.rename(tmp_path / "moved")
    for each, scores in zip((verifier, scorer), expected, strict=True):
        assert_allclose(each.set_params(encoder=moved).decision_function(PAIRS[:2]), scores)

    weights = shutil.copytree(moved, first) / "model.safetensors"
    save_file({name: -tensor for name, tensor in load_file(weights).items()}, tmp_path / "other")
    (tmp_path / "other").replace(weights)
    for each in (verifier, scorer):
        with pytest.raises(ValueError, match=r"other weights under the name .* Fit it again"):
            each.set_params(encoder=first).decision_function(PAIRS[:2])


def test_it_learns_from_true_pairs_alone():
    verifier = toy().fit([pair for pair, is_true in zip(PAIRS, IS_TRUE, strict=True) if is_true])
    assert (verifier.predict(PAIRS) == IS_TRUE).all()


def test_a_caption_with_no_other_claim_claims_its_whole(fitted):
    pairs = [(IMAGES["red cat"], "The overall mood is calm.")]
    assert not fitted.predict(pairs).item()
    assert fitted.claims(pairs)[["kind", "start", "end"]].to_numpy().tolist() == [
        ["caption", 0, 25]
    ]
    assert fitted.claims(pairs).columns.tolist() == [
        *("row", "kind", "text", "start", "end", "probability", "left", "top", "right", "bottom")
    ]


def test_another_model_asks_to_be_fitted(fitted):
    for method in ("predict", "predict_proba", "claims"):
        with pytest.raises(NotFittedError, match=r"no weights for BagOfWords .* fit\(pairs\)"):
            getattr(toy(), method)(PAIRS)

    class Other(BagOfWords):
        pass

    with pytest.raises(ValueError, match=r"now has Other. Fit it again"):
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
    opening = (
        "The picture has a calm mood and a balanced composition. Its atmosphere is peaceful. "
        "It evokes a sense of history and tradition. The overall impression is one of harmony. "
        "It conveys a feeling of serenity. The style is timeless, and the tone is gentle. "
        "It suggests a moment of quiet reflection. The effect is memorable and inspiring. "
        "It captures the essence of a leisurely afternoon. "
    )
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


@pytest.mark.real_model
def test_what_is_no_description_is_false_and_another_language_is_read():
    flower = load_sample_images().images[1]
    true = ["Eine orangefarbene Blume", "Uma flor laranja no jardim", "dahlia"]
    false = [
        *("Error 429: rate limit exceeded", "I'm sorry, I can't help with that.", "asdf qwer zxcv"),
        *("No caption provided", "She is swimming underwater.", "ramen", "Shiba Inu"),
        *("Ein Hund spielt im Schnee", "Um cachorro no parque", "a red hat"),
    ]
    verdicts = CaptionVerifier().predict([(flower, caption) for caption in true + false])
    assert [c for c, is_true in zip(true + false, verdicts, strict=True) if is_true] == true


@pytest.mark.parametrize(("orientation", "size"), [(1, [2401, 1700]), (6, [1700, 2401])])
def test_boxes_are_in_the_upright_pixels_of_a_large_jpeg(fitted, tmp_path, orientation, size):
    (exif := Image.Exif())[ExifTags.Base.Orientation] = orientation
    scene("red cat", size=(2401, 1700)).save(path := tmp_path / "large.jpg", exif=exif)
    # The second call knows the file, and decodes it again.
    for _ in range(2):
        claims = fitted.claims([(path, "wonderful")])
        assert claims[["left", "top", "right", "bottom"]].to_numpy().tolist() == [[0, 0, *size]]
