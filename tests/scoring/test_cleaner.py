"""``CaptionCleaner``, with a verifier whose probabilities are given, and with a toy model."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from toys import PIXELS, BagOfWords, scene

from structscore import CaptionCleaner, CaptionVerifier, GlobalScorer, Segmenter, make_pairs
from structscore.scoring._api import clean_captions

CAT = scene("red cat")
TEXTS = ["a red cat", "a blue cat", "a dog"]
CLEANED, REMOVED = ["a red cat", "a cat", None], [[], ["blue"], ["a dog"]]


class Given:
    """A verifier for one caption, whose claims are (kind, text, words, probability)."""

    def __init__(self, *claims):
        self.given = claims

    def check(self, pairs):
        [caption] = pairs["text"]
        rows = [
            (0, kind, text, *((at := caption.index(w), at + len(w)) if w else (None, None)), p)
            for kind, text, w, p in self.given
        ]
        columns = ["row", "kind", "text", "start", "end", "probability"]
        return np.zeros(1), pd.DataFrame(rows, columns=columns)


@pytest.fixture(scope="module")
def verifier():
    return CaptionVerifier(BagOfWords()).fit([(scene(t), f"a {t}") for t in PIXELS] * 2)


@pytest.mark.parametrize(
    ("text", "claims", "expected"),
    [
        ("A red cup.", [("attribute", "red cup", "red", 0.49)], "A cup."),
        ("A red cup.", [("attribute", "red cup", "red", 0.5)], "A red cup."),
        ("A red cup.", [("attribute", "red cup", "red", np.nan)], "A red cup."),
        ("A red cup.", [("attribute", "red cup", None, 0.1)], None),
        ("What a day!", [("caption", "What a day!", "What a day!", 0.1)], None),
        ("Ein Hund und eine Katze.", [("object", "katze", "Katze", 0.1)], None),
        (
            "A boy runs in a soccer match.",
            [("phrase", "soccer match", "a soccer match", 0.1)],
            "A boy runs.",
        ),
        ("a bus near a bus near a bus", [("repetition", "", " near a bus near a bus", 0)], "a bus"),
        (
            "A dog sleeps on a sofa.",
            [("object", "sofa", "sofa", 0.9), ("relation", "dog on sofa", "on", 0.1)],
            "A dog sleeps.",
        ),
        (
            "A man holds a cup and a fork.",
            [("object", "cup", "cup", 0.1), ("relation", "man holds cup", "holds", 0.1)],
            "A man holds a fork.",
        ),
        (
            "A red cup and a fork.",
            [("attribute", "red cup", "red", 0.1), ("object", "fork", "fork", 0.1)],
            "A cup.",
        ),
    ],
)
def test_which_claims_are_cut(text, claims, expected):
    assert CaptionCleaner(Given(*claims)).transform([(CAT, text)])["text"][0] == expected


def test_the_threshold():
    cleaner = CaptionCleaner(Given(("attribute", "red cup", "red", 0.6)), threshold=0.7)
    assert cleaner.transform([(CAT, "A red cup.")])["text"][0] == "A cup."
    with pytest.raises(ValueError, match="threshold must be a number from 0 to 1; got 50"):
        cleaner.set_params(threshold=50).transform([(CAT, "A red cup.")])
    with pytest.raises(TypeError, match="verifier must be a CaptionVerifier"):
        CaptionCleaner(GlobalScorer()).transform([(CAT, "A red cup.")])


def test_the_table_keeps_its_index_and_columns_and_the_input_is_untouched(verifier):
    table = pd.DataFrame({"id": [7, 8, 9], "caption": TEXTS, "removed": False}, index=[5, 5, 1])
    table["image"] = make_pairs([CAT] * 3, TEXTS)["image"].to_numpy()
    before, cleaned = table.copy(), CaptionCleaner(verifier).fit_transform(table)
    assert list(cleaned) == ["image", "text", "removed", "id", "input_removed"]
    assert (cleaned["text"].tolist(), cleaned["removed"].tolist()) == (CLEANED, REMOVED)
    assert (cleaned.index.tolist(), cleaned["id"].tolist()) == ([5, 5, 1], [7, 8, 9])
    pd.testing.assert_frame_equal(table, before)


def test_every_form_of_pairs_and_of_verifier(verifier):
    tuples = [(CAT, text) for text in TEXTS]
    cleaner = CaptionCleaner(make_pipeline(Segmenter(), verifier))
    columns = {"image": [np.asarray(CAT)] * 3, "text": TEXTS}
    for pairs in (tuples, iter(tuples), columns, Segmenter().transform(tuples)):
        assert cleaner.transform(pairs)["text"].tolist() == CLEANED
    for twin in (clone(cleaner), pickle.loads(pickle.dumps(cleaner))):
        assert twin.transform(tuples)["text"].tolist() == CLEANED
    assert clone(cleaner).verifier[-1].encoder is verifier.encoder
    clone(cleaner).set_params(verifier__captionverifier__C=2)
    assert verifier.C == 1


def test_an_emptied_row_is_predicted_false_and_can_be_cleaned_again(verifier):
    cleaner, pairs = CaptionCleaner(verifier), make_pairs([CAT] * 3, TEXTS[::-1])
    cleaned = cleaner.transform(pairs)
    expected = [np.nan, *verifier.decision_function([(CAT, "a cat"), (CAT, "a red cat")])]
    for steps in ([cleaner], [cleaner, Segmenter()], [cleaner, cleaner]):
        pipeline = make_pipeline(*steps, verifier).set_output(transform="default")
        np.testing.assert_allclose(pipeline.decision_function(pairs), expected, atol=1e-5)
        assert pipeline.predict(pairs)[[0, 2]].tolist() == [False, True]
    assert verifier.predict(cleaned[:1]).tolist() == [False]
    assert set(verifier.claims(cleaned)["row"]) == {1, 2}
    twice = pd.concat([cleaned] * 2)
    assert clone(verifier).fit(twice, [0, 0, 1] * 2).predict(cleaned[::2]).tolist() == [0, 1]
    with pytest.raises(ValueError, match="Row 0 of X has a missing caption"):
        verifier.predict(cleaned.drop(columns="removed"))


def test_an_unreadable_image_does_not_pass_as_clean(verifier, tmp_path):
    pairs = make_pairs([tmp_path / "gone.png", CAT], ["a red cat"] * 2)
    with pytest.raises(Exception, match="Row 0 of X"):
        CaptionCleaner(verifier).transform(pairs)
    lenient = clone(CaptionCleaner(verifier)).set_params(verifier__on_error="nan")
    with pytest.warns(UserWarning, match="cannot be read"):
        cleaned = lenient.transform(pairs)
    assert cleaned["text"].tolist() == [None, "a red cat"]
    assert cleaned["removed"].tolist() == [["a red cat"], []]


def test_only_the_object_is_blamed_for_what_is_said_of_it(verifier):
    [cleaned] = clean_captions(verifier, make_pairs([CAT], ["a cat and a red dog"]), 0.5)
    assert (cleaned.text, [claim.text for claim in cleaned.claims]) == ("a cat", ["dog"])
