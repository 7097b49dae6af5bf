"""Estimators that earlier releases pickled load, and answer as they did."""

import pickle
import shutil

import numpy as np
import pytest
import released_heads
import released_verifiers
import released_word_labels
from released import FILE, answer
from sklearn.base import clone
from sklearn.datasets import load_sample_images
from toys import scene

from structscore import Encoder, ImageIndex
from structscore.datasets import load_sample_scenes

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


@pytest.fixture(scope="module")
def saved():
    return pickle.loads(FILE.read_bytes())


@pytest.mark.parametrize(
    "name",
    [
        "global",
        "global, fitted",
        "published",
        "calibrated",
        "pipeline",
        "edited",
        "search",
        "index",
    ],
)
def test_the_reference_scores_are_the_same(saved, name):
    estimator, expected = saved[name]
    np.testing.assert_allclose(answer(estimator), expected, atol=1e-6)


@pytest.mark.parametrize("name", ["segmenter", "ADJ-CI", "NOUN-E", "NOUN-P"])
def test_the_texts_are_the_same(saved, name):
    estimator, expected = saved[name]
    assert answer(estimator) == expected


def test_the_default_scorer_gives_todays_scores_and_the_same_best_images(saved):
    scorer, expected = saved["default, fitted"]
    assert answer(scorer) == answer(clone(scorer))
    assert np.argmax(answer(scorer), axis=0).tolist() == np.argmax(expected, axis=0).tolist()


def test_an_encoder_gains_the_newer_parameters(saved):
    assert saved["encoder"][0].get_params() == Encoder("a/model", precision="float32").get_params()


class Exact(Encoder):
    def __init__(self, name_or_folder="a/model"):
        super().__init__(name_or_folder, precision="float32")


def test_a_users_subclass_gains_them_too():
    del (old := Exact("another/model")).runtime
    assert vars(pickle.loads(pickle.dumps(old))) == vars(Exact("another/model"))


def test_a_fitted_verifier_and_a_classifier_on_its_columns_give_the_same_verdicts():
    for estimator, expected in pickle.loads(released_verifiers.FILE.read_bytes()):
        assert estimator.predict(released_verifiers.PAIRS).tolist() == expected
        assert sum(expected) == 4


def test_a_verifier_whose_true_label_sorts_first_keeps_its_labels_and_columns():
    verifier, pairs = pickle.loads(released_word_labels.FILE.read_bytes()), released_verifiers.PAIRS
    assert verifier.predict(pairs).tolist() == released_word_labels.LABELS
    is_true = [label == "correct" for label in released_word_labels.LABELS]
    assert (verifier.predict_proba(pairs)[:, 1] > 0.5).tolist() == is_true


def test_a_learned_linear_head_keeps_its_numbers_and_does_no_worse():
    scorer, (recall, verdicts) = pickle.loads((released_heads.FOLDER / "toy.pickle").read_bytes())
    assert scorer.head_.weights["presence.bias"] != 0
    assert "zoom" not in scorer.get_params()
    now = released_heads.toy_results(scorer)
    assert (now[0] >= recall, now[1] >= verdicts, verdicts) == (True, True, 1)


@pytest.mark.real_model
def test_one_that_was_learned_for_the_default_model_does_no_worse_in_a_pickle_or_an_index(tmp_path):
    scorer, group_score = pickle.loads((released_heads.FOLDER / "siglip.pickle").read_bytes())
    assert scorer.score(*load_sample_scenes()) >= group_score
    folder = shutil.copytree(released_heads.FOLDER / "index", tmp_path / "index")
    index, texts = ImageIndex.load(folder), ["an orange flower", "a tower above trees"]
    assert index.scorer.head_.weights == scorer.head_.weights
    np.testing.assert_array_equal(
        index.scorer.head_.reference.images, scorer.head_.reference.images
    )
    ids, scores = index.search(texts, k=1)
    assert ids.tolist() == [["flower"], ["temple"]]
    expected = scorer.similarity(load_sample_images().images, texts).max(axis=0)
    np.testing.assert_allclose(scores[:, 0], expected, atol=0.015)
    assert len(index.set_params(path=folder).partial_fit([scene("red cat")])) == 3
