"""The classifier that says whether a caption is true of a picture, and which words are not."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.base import ClassifierMixin, TransformerMixin

from .._pickles import MigratingEstimator
from .._validation import check_number, takes_raw_rows
from ..encoders._api import DEFAULT_ENCODER, is_own_encoder
from ..heads._api import ModelStamp, check_stamp
from ..samples import make_pairs
from ..samples._api import (
    Picture,
    as_pair_table,
    final_step,
    original_size,
    read_pairs,
    steps_of,
    text_of,
)
from ._base import SharesEncoder
from ._comparison import SegmentComparison
from ._crop_segment import CropSegmentScorer
from ._features import FEATURES, GENERAL_FEATURES, feature_names, features_of
from ._labels import check_direction, one_each, two_classes
from ._pair import claim_table
from ._stream import stream
from ._training.negatives import false_twins

_SHARED = ("encoder", "regions", "detector", "judge", "on_error", "n_jobs")


class CaptionVerifier(SharesEncoder, ClassifierMixin, TransformerMixin, MigratingEstimator):
    """Tell whether all that a caption says is in its picture, and which words are not.

    It weighs the evidence of `CropSegmentScorer`, from one pass over each image. With the
    default model it needs no ``fit``. A caption that makes no claim is judged as a whole.

    ``X`` is always pairs: ``make_pairs(images, texts)``, a list of ``(image, text)`` tuples, or a
    DataFrame, Hugging Face ``Dataset`` or dict with the columns ``image`` and ``text`` or
    ``caption``.

    Parameters
    ----------
    encoder : str, path, Encoder or object, default="google/siglip2-base-patch16-224"
        As for the scorers.
    scorer : CropSegmentScorer, Pipeline that ends in one or fitted search, optional
        Verify with all its settings and what it has learned, in place of ``encoder``, ``regions``,
        ``detector`` and ``judge``. ``fit`` does not change it, and clones keep its fitted state.
    regions : {"auto", "patches", "pooled", "exact"}, default="auto"
    detector : str, path or callable, optional
        As for `CropSegmentScorer`. A detector makes counts more reliable.
    judge : Judge, str, path or callable, optional
        A vision-language model that is asked about each sentence, and by ``claims`` about each
        claim. It costs seconds for each image. Its answers count as far as it passes 48 probe
        questions, as `Judge` explains, and ``fit`` weighs them anew.
    pos_label : optional
        The label of a true caption, which must be the one that sorts last, such as True, 1 or
        "yes". Naming it lets ``fit`` accept labels that run against the evidence. For labels
        such as "correct" and "incorrect", fit on ``y == "correct"``.
    C : float, default=1.0
        The inverse of the regularisation in ``fit``.
    random_state : int, RandomState or None, default=0
        Seeds the false captions that ``fit`` makes when it has no labels.
    on_error : {"raise", "nan"}, default="raise"
        With "nan", a pair whose image cannot be read has the probability NaN and no claims, is
        predicted false, and is left out of ``fit``. There is one warning.
    n_jobs : int, optional
        How many of joblib's workers share the images.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
        The sorted labels of ``fit``, or False and True. The second is that of a true caption.
    coef_ : ndarray of shape (1, features)
    intercept_ : ndarray of shape (1,)
        After ``fit``, the log odds are ``transform(X) @ coef_.T + intercept_``.

    Examples
    --------
    >>> from sklearn.datasets import load_sample_image
    >>> flower = load_sample_image("flower.jpg")
    >>> CaptionVerifier().predict([(flower, "an orange flower"), (flower, "a blue flower")])
    array([ True, False])
    """

    def __init__(
        self,
        encoder: Any = DEFAULT_ENCODER,
        *,
        scorer: Any = None,
        regions: str = "auto",
        detector: Any = None,
        judge: Any = None,
        pos_label: Any = None,
        C: float = 1.0,
        random_state: int | np.random.RandomState | None = 0,
        on_error: str = "raise",
        n_jobs: int | None = None,
    ) -> None:
        self.encoder = encoder
        self.scorer = scorer
        self.regions = regions
        self.detector = detector
        self.judge = judge
        self.pos_label = pos_label
        self.C = C
        self.random_state = random_state
        self.on_error = on_error
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> CaptionVerifier:
        """Learn how to weigh the evidence.

        Parameters
        ----------
        X : table of pairs
            The images and their captions, such as the result of ``make_pairs``.
        y : array-like of shape (n,), optional
            Whether each caption is true. There must be two labels, and the label of a true caption
            must be the greater one, as True, 1 and "yes" are. Without labels, all captions are
            taken to be true, and a false version of each is made by changing a word.
        sample_weight : array-like of shape (n,), optional
            The weight of each pair.

        Returns
        -------
        self
        """
        from sklearn.linear_model import LogisticRegression
        from sklearn.preprocessing import StandardScaler

        check_number("C", self.C, 1e-12)
        samples, scorer = read_pairs(X), self._scorer()
        comparison = scorer._open_fitted()
        images, texts = list(samples.items), list(samples.texts)
        weights = np.ones(len(texts)) if sample_weight is None else sample_weight
        weights = one_each("sample_weight", weights, len(texts)).astype(float)
        if y is None:
            twins = false_twins([str(text_of(text)) for text in texts], self.random_state)
            if len(twins) < 2:
                raise ValueError(
                    f"Only {len(twins)} of the {len(texts)} captions can be made false by an edit. "
                    "Give more varied captions, in English, or give labels: fit(pairs, is_true)."
                )
            classes, is_true = np.array([False, True]), np.repeat([True, False], len(twins))
            # The user's own rows are read first, so that an error names the right one.
            rows = [*twins, *range(len(texts), len(texts) + len(twins))]
            images, texts = images + [images[row] for row in twins], [*texts, *twins.values()]
            weights = weights[list(twins) * 2]
        else:
            classes, is_true = two_classes(y, len(texts), self.pos_label)
        features = self._read(make_pairs(images, texts), (scorer, comparison))[0]
        if y is None:
            features = features[rows] * np.isin(feature_names(scorer), GENERAL_FEATURES)
        is_read = ~np.isnan(features[:, 0])
        features, is_true, weights = features[is_read], is_true[is_read], weights[is_read]
        if is_true.all() or not is_true.any():
            raise ValueError("fit needs true and false pairs whose images can be read.")
        if y is not None:
            check_direction(
                classes, is_true, features[:, FEATURES.index("log_odds")], self.pos_label
            )
        scaler = StandardScaler().fit(features, sample_weight=weights)
        model = LogisticRegression(max_iter=1000)
        # Scaling the weights is the same as setting C, which scikit-learn 1.10 deprecates.
        model.fit(scaler.transform(features), is_true, sample_weight=self.C * weights)
        self.coef_ = model.coef_ / scaler.scale_
        self.intercept_ = model.intercept_ - self.coef_ @ scaler.mean_
        self._classes, self._n_features = classes, features.shape[1]
        self._fitted_for = (ModelStamp.of(comparison.embeddings), *comparison.sources)
        return self

    @property
    def classes_(self) -> np.ndarray:
        return vars(self).get("_classes", np.array([False, True]))

    def decision_function(self, X: Any) -> np.ndarray:
        """Return the log odds that each caption is true.

        Parameters
        ----------
        X : table of pairs
            The images and their captions, such as the result of ``make_pairs``.

        Returns
        -------
        ndarray of shape (n,)
            Positive where the caption is more likely true than false.
        """
        return self._log_odds(self._read(X, self._open())[0])

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probabilities that each caption is false and true.

        Parameters
        ----------
        X : table of pairs
            The images and their captions, such as the result of ``make_pairs``.

        Returns
        -------
        ndarray of shape (n, 2)
            Column 0 is the probability of false, and column 1 that of true.
        """
        log_odds = self.decision_function(X)
        return expit(np.column_stack([-log_odds, log_odds]))

    def predict(self, X: Any) -> np.ndarray:
        """Say whether each caption is true.

        Parameters
        ----------
        X : table of pairs
            The images and their captions, such as the result of ``make_pairs``.

        Returns
        -------
        ndarray of shape (n,)
            True or False, or the corresponding labels that were given to ``fit``.
        """
        return self.classes_[(self.decision_function(X) > 0).astype(int)]

    def transform(self, X: Any) -> np.ndarray:
        """Return the evidence, for a classifier of your own. It needs no ``fit``.

        Parameters
        ----------
        X : table of pairs
            The images and their captions, such as the result of ``make_pairs``.

        Returns
        -------
        ndarray of shape (n, 10), or (n, 11) with a judge
            The columns, whose names ``get_feature_names_out`` returns, are:

            - ``similarity``: the plain cosine, averaged over the sentences.
            - ``log_doubt``: the log of the claims' total loss, which is divided by the length.
            - The log odds of the weakest claim, adjusted for the caption's length.
            - The log odds of the weakest object, attribute, count, position, absence and role.
              Each is capped at 4, which is also its value if there is no such claim.
            - ``log_odds``: the verdict before any ``fit``.
            - ``judge``, only with a judge: its lowest answer for any sentence.

            The claims' log odds assume even prior odds, and do not use the judge.
        """
        return self._read(X, self._open(for_verdicts=False))[0][:, : vars(self).get("_n_features")]

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of the columns that ``transform`` makes.

        Parameters
        ----------
        input_features : None
            Ignored. It exists for compatibility with scikit-learn.

        Returns
        -------
        ndarray of str
            One name for each column.
        """
        return np.array(
            feature_names(self._scorer())[: vars(self).get("_n_features")], dtype=object
        )

    def claims(self, X: Any) -> pd.DataFrame:
        """Say how likely each claim of each caption is, and where it was checked.

        Parameters
        ----------
        X : table of pairs
            The images and their captions, such as the result of ``make_pairs``.

        Returns
        -------
        DataFrame
            One row for each claim, except the claims that a noun is singular or plural.
            ``row`` is the pair's position. ``kind`` is "object", "attribute", "count", "position",
            "absence", "role", "relation", "text", "phrase", "repetition" or "caption".
            ``text`` is the claim, and ``start`` and ``end`` are its place in the caption: for an
            attribute, the attribute's words. Then come its ``probability``, which is NaN if it
            cannot be checked, and ``left``, ``top``, ``right`` and ``bottom`` in the upright
            image's pixels. A claim's probability is capped at that of its least likely object.
            It assumes that three claims in four are true, so without any evidence both a claim
            and its denial get 0.75.
            With a judge, ``maps`` and ``judge`` hold what each says alone.
        """
        return self.check(X)[1]

    def check(self, X: Any) -> tuple[np.ndarray, pd.DataFrame]:
        """Return both ``decision_function(X)`` and ``claims(X)``, reading each pair once.

        Parameters
        ----------
        X : table of pairs
            The images and their captions, such as the result of ``make_pairs``.

        Returns
        -------
        log_odds : ndarray of shape (n,)
            The result of ``decision_function``.
        claims : DataFrame
            The result of ``claims``.
        """
        return self._check(X, "claims")[:2]

    def sentences(self, X: Any) -> pd.DataFrame:
        """Say how likely each sentence of each caption is to be true.

        Parameters
        ----------
        X : table of pairs
            The images and their captions, such as the result of ``make_pairs``.

        Returns
        -------
        DataFrame
            One row for each sentence: the pair's position ``row``, the sentence's ``start`` and
            ``end`` in the caption, its ``text``, and its ``probability``, which is NaN if it makes
            no claim. As with ``claims``, ``fit`` does not change these probabilities.
        """
        return self._check(X, "sentences")[2]

    def _check(self, X: Any, *details: str) -> tuple[np.ndarray, pd.DataFrame, pd.DataFrame]:
        """Return the log odds, and the tables of "claims" and "sentences" that are asked for."""
        features, findings, sentences = self._read(X, self._open(), *details)
        claims = claim_table([finding for of_row in findings for finding in of_row])
        claims.insert(0, "row", np.repeat(np.arange(len(findings)), list(map(len, findings))))
        rows = [(row, *sentence) for row, of_row in enumerate(sentences) for sentence in of_row]
        columns = ["row", "start", "end", "text", "probability"]
        return self._log_odds(features), claims, pd.DataFrame(rows, columns=columns)

    def _scorer(self) -> CropSegmentScorer:
        """Return the scorer that the parameters describe."""
        shared = {name: getattr(self, name) for name in _SHARED}
        if self.scorer is None:
            return CropSegmentScorer(**shared)
        if not isinstance(scorer := steps_of(self.scorer)[-1], CropSegmentScorer):
            raise TypeError(
                "scorer must be a CropSegmentScorer, a Pipeline that ends in one, or a fitted "
                f"search over either; got {type(scorer).__name__}."
            )
        defaults = CropSegmentScorer().get_params()
        changed = {name: value for name, value in shared.items() if value != defaults[name]}
        if twice := sorted(changed.keys() - {"on_error", "n_jobs"}):
            raise ValueError(
                f"With scorer=, set {twice[0]} on that scorer, and not on the verifier."
            )
        return copy.copy(scorer).set_params(**changed)

    def _open(self, for_verdicts: bool = True) -> tuple[CropSegmentScorer, SegmentComparison]:
        """Open that scorer. Verdicts need weights that were fitted to its model and sources."""
        scorer, (stamp, *sources) = self._scorer(), vars(self).get("_fitted_for", [None])
        scorer = scorer._preferring(sources[0]) if sources else scorer
        comparison = scorer._open_fitted()
        if for_verdicts and not sources:
            comparison.expect_verdicts(
                "Call fit(pairs) with a few hundred true pairs, or fit(pairs, is_true)."
            )
        elif for_verdicts:
            check_stamp(stamp, comparison.embeddings, "verifier was fitted")
            names = ("regions", "judge")
            for name, was, now in zip(names, sources, comparison.sources, strict=True):
                if was != now:
                    raise ValueError(
                        f"This verifier was fitted with {name}={was!r}, and now has "
                        f"{name}={now!r}. Fit it again."
                    )
        return scorer, comparison

    def _read(
        self, X: Any, opened: tuple[CropSegmentScorer, SegmentComparison], *details: str
    ) -> tuple[np.ndarray, list[Any], list[Any]]:
        """Return each pair's features, claims and sentences. An unread pair's features are NaN."""
        scorer, comparison = opened
        pairs = read_pairs(
            X if self.scorer is None else final_step(self.scorer, as_pair_table(X))[1]
        )
        verdicts: list[Any] = [([np.nan] * len(feature_names(scorer)), [], [])] * pairs.n_rows
        texts, read = [[text] for text in pairs.texts], partial(_read_verdicts, details=details)
        for row, verdict in stream(scorer, comparison, pairs, texts, read):
            verdicts[row] = verdict
        features, findings, sentences = map(list, zip(*verdicts, strict=True))
        return np.array(features), findings, sentences

    def _log_odds(self, features: np.ndarray) -> np.ndarray:
        if "coef_" not in vars(self):
            return features[:, FEATURES.index("log_odds")]
        return features[:, : self.coef_.shape[1]] @ self.coef_[0] + self.intercept_[0]

    def __sklearn_clone__(self) -> Any:
        """Keep what the scorer has learned, which scikit-learn's clone would drop."""
        clone, encoder = (
            super().__sklearn_clone__(),
            getattr(steps_of(self.scorer)[-1], "encoder", 0),
        )
        shared = {id(encoder): encoder} if is_own_encoder(encoder) else {}
        clone.scorer = copy.deepcopy(self.scorer, shared)
        return clone

    def __sklearn_tags__(self) -> Any:
        tags = takes_raw_rows(super().__sklearn_tags__())
        tags.target_tags.required = tags.classifier_tags.multi_class = False
        return tags


def _read_verdicts(
    comparison: SegmentComparison,
    items: Sequence[Picture],
    texts: Sequence[Sequence[Any]],
    details: tuple[str, ...],
) -> list[tuple[list[float], list[Any], list[Any]]]:
    """Return each pair's features, and its "claims" and "sentences" if ``details`` names them."""
    verdicts: list[Any] = [None] * len(items)
    for row, [pair] in comparison.pairs(
        items, texts, with_claims=True, in_detail="claims" in details
    ):
        findings = []
        if "claims" in details:
            findings = pair.findings(original_size(items[row].read(reduced=True)))
        verdicts[row] = (
            features_of(pair),
            findings,
            pair.sentences() if "sentences" in details else [],
        )
    # The claims reach past the token limit, so a long caption needs no warning.
    comparison.embeddings.too_long.clear()
    return verdicts
