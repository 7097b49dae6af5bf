"""The classifier that says whether a caption is true of a picture, and which words are not."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state

from .._validation import check_number, takes_raw_rows
from ..encoders._api import DEFAULT_ENCODER
from ..samples import make_pairs
from ..samples._api import ImageError, normalise, read_pairs, text_of
from ._account import Finding, claim_table
from ._base import SharesEncoder
from ._crop_segment import CropSegmentScorer
from ._scales import VerifierScales, find_verifier_scales
from ._verdicts import FEATURES, GENERAL, Reading

# The edits that make a caption false. Each caption gets one of those that change it.
_FALSIFYING: tuple[dict[str, Any], ...] = (
    {"pos": "noun", "edit": "external", "scope": "single"},
    {"pos": "noun", "edit": "permute"},
    {"pos": "adj", "edit": "color_in", "scope": "single"},
    {"pos": "adj", "edit": "antonym", "scope": "single"},
    {"pos": "verb", "edit": "external", "scope": "single"},
    {"pos": "num", "edit": "count", "scope": "single"},
    {"pos": "adp", "edit": "spatial", "scope": "single"},
)


class CaptionVerifier(SharesEncoder, ClassifierMixin, TransformerMixin, BaseEstimator):
    """Tell whether all that a caption says is in its picture, and which words are not.

    It weighs the evidence of `CropSegmentScorer`, from one pass over each image. With the
    default model it needs no ``fit``, and its probabilities are for captions of which half have
    one small error. A caption that claims nothing visible gets 0.5.

    ``X`` is always pairs: ``make_pairs(images, texts)``, a list of ``(image, text)`` tuples, or a
    DataFrame with the columns ``image`` and ``text``.

    Parameters
    ----------
    encoder : str, path, Encoder or object, default="google/siglip2-base-patch16-224"
        As for the scorers.
    regions : {"auto", "patches", "pooled", "exact"}, default="auto"
    detector : str, path or callable, optional
        As for `CropSegmentScorer`. A detector makes counts more reliable.
    C : float, default=1.0
        The inverse of the regularisation in ``fit``.
    random_state : int, RandomState or None, default=0
        Seeds the false captions that ``fit`` makes when it has no labels.
    n_jobs : int, optional
        How many of joblib's workers share the images.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
        The labels that ``fit`` was given, or else False and True.
    coef_ : ndarray of shape (1, features)
    intercept_ : ndarray of shape (1,)
        After ``fit``, the log odds are ``transform(X) @ coef_.T + intercept_``.
    """

    def __init__(
        self,
        encoder: Any = DEFAULT_ENCODER,
        *,
        regions: str = "auto",
        detector: Any = None,
        C: float = 1.0,
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.encoder = encoder
        self.regions = regions
        self.detector = detector
        self.C = C
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> CaptionVerifier:
        """Learn how to weigh the evidence.

        Parameters
        ----------
        X : pairs
        y : array-like of shape (n,), optional
            Whether each caption is true, as two labels of which the one that sorts last means
            true. Without it, all are taken to be true, and `ContrastiveEditor` makes a false twin
            of each.
        sample_weight : array-like of shape (n,), optional

        Returns
        -------
        self
        """
        from sklearn.linear_model import LogisticRegression
        from sklearn.preprocessing import StandardScaler

        check_number("C", self.C, 1e-12)
        samples = read_pairs(X)
        images, texts = list(samples.items), list(samples.texts)
        weights = np.ones(len(texts))
        if sample_weight is not None:
            weights = _one_each("sample_weight", sample_weight, len(texts)).astype(float)
        if y is None:
            twins = _false_twins([str(text_of(text)) for text in texts], self.random_state)
            rows, labels = list(twins) * 2, np.repeat([True, False], len(twins))
            # The user's own rows are read first, so that an error names the right one.
            pairs = make_pairs(images + [images[row] for row in twins], [*texts, *twins.values()])
            chosen = [*twins, *range(len(texts), len(pairs))]
            features, weights = self._features(pairs)[0][chosen, :GENERAL], weights[rows]
        else:
            labels = _two_classes(y, len(texts))
            features = self._features(make_pairs(images, texts))[0]
        scaler = StandardScaler().fit(features, sample_weight=weights)
        model = LogisticRegression(max_iter=1000)
        # Scaling the weights is the same as setting C, which scikit-learn 1.10 deprecates.
        model.fit(scaler.transform(features), labels, sample_weight=self.C * weights)
        slopes = model.coef_ / scaler.scale_
        self.coef_ = np.pad(slopes, ((0, 0), (0, len(FEATURES) - slopes.shape[1])))
        self.intercept_ = model.intercept_ - slopes @ scaler.mean_
        self._classes, self._fitted_for = model.classes_, self._evidence()
        return self

    @property
    def classes_(self) -> np.ndarray:
        return vars(self).get("_classes", np.array([False, True]))

    def decision_function(self, X: Any) -> np.ndarray:
        """Return the log odds that each caption is true, with shape (n,)."""
        head = self._head()
        features, can_judge = self._features(X)
        return np.where(can_judge, features @ head[1:] + head[0], 0.0)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return, with shape (n, 2), the probabilities that each caption is false and true."""
        log_odds = self.decision_function(X)
        return expit(np.column_stack([-log_odds, log_odds]))

    def predict(self, X: Any) -> np.ndarray:
        """Return each caption's label. One that cannot be judged is not called false."""
        return self.classes_[(self.decision_function(X) >= 0).astype(int)]

    def transform(self, X: Any) -> np.ndarray:
        """Return the evidence, for a classifier of your own. It needs no ``fit``.

        Parameters
        ----------
        X : pairs

        Returns
        -------
        ndarray of shape (n, 9)
            ``similarity``, the plain cosine averaged over sentences; ``log_doubt``, the log of the
            claims' negative log probabilities per sentence; and the log odds of the weakest claim,
            with an allowance for length, and of the weakest of each kind.
        """
        return self._features(X)[0]

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of the columns that ``transform`` makes."""
        return np.array(FEATURES, dtype=object)

    def claims(self, X: Any) -> pd.DataFrame:
        """Say how likely each claim of each caption is, and where it was checked.

        Parameters
        ----------
        X : pairs

        Returns
        -------
        DataFrame
            One row for each claim. ``row`` is the pair's position. ``kind`` is "object",
            "attribute", "count", "position", "absence" or "role". ``text`` is the claim, and
            ``start`` and ``end`` are its place in the caption: for an attribute, the attribute's
            words. Then come its ``probability``, and ``left``, ``top``, ``right`` and ``bottom``
            in the upright image's pixels.
        """
        self._head()
        scales, rows, findings = self._scales().claims, [], []
        for row, reading in enumerate(self._read(X, with_boxes=True)):
            chances = expit(reading.weighed(scales))
            parts = zip(reading.claims, chances, -np.log(chances), reading.boxes, strict=True)
            findings += [Finding(*part) for part in parts]
            rows += [row] * len(reading.claims)
        table = claim_table(findings)
        table.insert(0, "row", np.array(rows, dtype=int))
        return table

    def _scorer(self) -> CropSegmentScorer:
        options = {"regions": self.regions, "detector": self.detector, "n_jobs": self.n_jobs}
        return CropSegmentScorer(self.encoder, **options)

    def _read(self, X: Any, with_boxes: bool = False) -> Iterator[Reading]:
        samples = read_pairs(X)
        for row, picture in enumerate(samples.pictures):
            if isinstance(picture, ImageError):
                raise type(picture)(f"Row {row} of X: {picture}")
        for _, readings in self._scorer()._by_chunk(samples, "read", samples.texts, with_boxes):
            yield from readings

    def _features(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return each pair's features, and whether it has any claim."""
        scales = self._scales().claims
        rows = np.array([[len(r.claims), *r.features(scales)] for r in self._read(X)])
        return rows[:, 1:], rows[:, 0] > 0

    def _evidence(self) -> tuple[str, str]:
        """Name the model and the source of regions."""
        regions = self._scorer()._open().regions
        return regions.embeddings.model.known_as, regions.method

    def _scales(self) -> VerifierScales:
        return find_verifier_scales(*self._evidence())

    def _head(self) -> np.ndarray:
        """Return the intercept and the weights: the fitted ones, or else the shipped ones."""
        model, source = self._evidence()
        if "coef_" in vars(self):
            if self._fitted_for != (model, source):
                raise ValueError(
                    "This verifier was fitted with {} and regions={!r}, ".format(*self._fitted_for)
                    + f"and now has {model} and regions={source!r}. Fit it again."
                )
            return np.r_[self.intercept_, self.coef_[0]]
        if (head := self._scales().head) is None:
            raise NotFittedError(
                f"CaptionVerifier has no weights for {model} with regions={source!r}. Call "
                "fit(pairs) with a few hundred true pairs, or fit(pairs, is_true)."
            )
        return np.pad(head, (0, len(FEATURES) - GENERAL))

    def __sklearn_tags__(self) -> Any:
        tags = takes_raw_rows(super().__sklearn_tags__())
        tags.target_tags.required = tags.classifier_tags.multi_class = False
        return tags


def _false_twins(captions: list[str], random_state: Any) -> dict[int, str]:
    """Return, by row, a false twin of each caption that some edit changes."""
    from ..edits import ContrastiveEditor

    generator = check_random_state(random_state)
    seed = int(generator.randint(2**31 - 1))
    options: dict[str, Any] = {"keep_grammar": True, "random_state": seed}
    edited = [ContrastiveEditor(**edit | options).fit_transform(captions) for edit in _FALSIFYING]
    twins = {}
    for row, (caption, *versions) in enumerate(zip(captions, *edited, strict=True)):
        if changed := [
            str(text) for text in versions if normalise(text) not in ("", normalise(caption))
        ]:
            twins[row] = changed[generator.randint(len(changed))]
    if len(twins) < 2:
        raise ValueError(
            f"Only {len(twins)} of the {len(captions)} captions can be made false by an edit. "
            "Give more and more varied captions, in English, or give labels: fit(pairs, is_true)."
        )
    return twins


def _one_each(name: str, values: Any, count: int) -> np.ndarray:
    array = np.asarray(values)
    if array.shape != (count,):
        raise ValueError(
            f"{name} must hold one value for each of the {count} pairs; got shape {array.shape}."
        )
    if len(missing := np.flatnonzero(pd.isna(array))):
        raise ValueError(f"Row {missing[0]} of {name} is missing. Fill it in, or drop the row.")
    return array


def _two_classes(y: Any, count: int) -> np.ndarray:
    labels = np.array(_one_each("y", y, count).tolist())
    if len(classes := np.unique(labels)) != 2:
        raise ValueError(
            f"y must hold two labels, for false and true captions; got {len(classes)}, such as "
            f"{classes[0].item()!r}. If all the pairs are true, call fit(pairs) without y."
        )
    return labels
