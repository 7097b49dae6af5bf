"""scikit-learn's own checks of a classifier, on a verifier that reads numbers as pairs."""

import numpy as np
import pytest
from sklearn.utils import estimator_checks
from toys import BagOfWords, scene

from structscore import CaptionVerifier

PAIRS = [(scene("red cat"), f"a {said}") for said in ("red cat", "red dog", "blue dog")]


def as_pairs(X):
    """Let each row of numbers pick a pair."""
    return [PAIRS[int(total) % 3] for total in np.asarray(X).sum(axis=1)]


class OnNumbers(CaptionVerifier):
    def fit(self, X, y, sample_weight=None):
        return super().fit(as_pairs(X), y, sample_weight)

    def decision_function(self, X):
        return super().decision_function(as_pairs(X))

    def transform(self, X):
        return super().transform(as_pairs(X))

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = tags.no_validation = True
        return tags


# The other checks are about validating arrays of numbers, or demand a fit before a prediction.
@pytest.mark.parametrize(
    "check",
    [
        "check_classifiers_classes",
        "check_classifiers_one_label",
        "check_classifiers_one_label_sample_weights",
        "check_classifiers_regression_target",
        "check_classifiers_train",
        "check_classifier_not_supporting_multiclass",
        "check_decision_proba_consistency",
        "check_dict_unchanged",
        "check_estimators_fit_returns_self",
        "check_estimators_overwrite_params",
        "check_estimators_pickle",
        "check_fit_idempotent",
        "check_methods_sample_order_invariance",
        "check_methods_subset_invariance",
        "check_pipeline_consistency",
        "check_sample_weight_equivalence_on_dense_data",
        "check_sample_weights_list",
        "check_sample_weights_not_overwritten",
        "check_sample_weights_pandas_series",
        "check_sample_weights_shape",
        "check_supervised_y_2d",
    ],
)
def test_classifier_checks(check, monkeypatch):
    # The checks draw their labels at random, so half of them run against the evidence.
    monkeypatch.setattr("structscore.scoring._verifier.check_direction", lambda *args: None)
    getattr(estimator_checks, check)("CaptionVerifier", OnNumbers(BagOfWords("checks")))
