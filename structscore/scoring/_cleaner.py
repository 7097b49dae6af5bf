"""The transformer that cuts from each caption what its image does not support."""

from __future__ import annotations

import copy
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import TransformerMixin

from .._pickles import MigratingEstimator
from .._validation import check_number, check_option, takes_raw_rows
from ..samples._api import (
    as_column,
    as_pair_table,
    beside,
    check_pairs,
    normalise,
    original_of,
    read_pairs,
    text_of,
)
from ..text._api import cut, is_english
from ._verifier import CaptionVerifier


class CaptionCleaner(TransformerMixin, MigratingEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Cut from each caption what its image does not support, and keep the rest.

    It deletes an item of a list, an adjective, a phrase or else the sentence, and then whatever
    refers to nothing. It never adds a claim. It needs no ``fit``, and ``X`` is any form of pairs
    that `CaptionVerifier` takes.

    Parameters
    ----------
    verifier : CaptionVerifier or Pipeline that ends in one, optional
        By default, ``CaptionVerifier()``. It is used as it is: ``fit`` does not change it, and
        clones keep its fitted state. Fit it beforehand if its model needs that.
    threshold : float, default=0.5
        A claim that is less likely than this is cut. Raise it to cut more.

    Examples
    --------
    >>> from sklearn.datasets import load_sample_image
    >>> pairs = [(load_sample_image("china.jpg"), "A tower stands among trees. A giraffe eats.")]
    >>> CaptionCleaner().transform(pairs).loc[0, ["text", "removed"]].tolist()
    ['A tower stands among trees.', ['A giraffe eats.']]
    """

    def __init__(self, verifier: Any = None, threshold: float = 0.5) -> None:
        self.verifier = verifier
        self.threshold = threshold

    def fit(self, X: Any, y: Any = None) -> CaptionCleaner:
        """Check the threshold. The cleaner has nothing to learn.

        Parameters
        ----------
        X : table of pairs
            Ignored.
        y : None
            Ignored.

        Returns
        -------
        self
        """
        check_number("threshold", self.threshold, 0, 1)
        return self

    def transform(self, X: Any) -> pd.DataFrame:
        """Clean the captions.

        Parameters
        ----------
        X : table of pairs
            The images and their captions, such as the result of ``make_pairs``.

        Returns
        -------
        DataFrame
            The same rows, with ``image``, the cleaned ``text``, ``removed``, and then your other
            columns. ``removed`` lists the deleted pieces in order. If nothing is left, or the
            verifier has ``on_error="nan"`` and cannot read the image, ``text`` is None and
            ``removed`` holds the whole caption.
        """
        check_number("threshold", self.threshold, 0, 1)
        verifier = CaptionVerifier() if self.verifier is None else self.verifier
        cleaned = clean_captions(verifier, table := as_pair_table(X), self.threshold)
        columns = {
            "image": list(table["image"]),
            "text": [each.text for each in cleaned],
            "removed": [each.removed for each in cleaned],
        }
        results = pd.DataFrame({name: as_column(cells) for name, cells in columns.items()})
        others = table.drop(columns=["image", "text"]).reset_index(drop=True)
        return beside(results, others).set_axis(table.index)

    def set_output(self, *, transform: str | None = None) -> CaptionCleaner:
        """Accept a Pipeline's output setting. The output is always a pandas DataFrame.

        Parameters
        ----------
        transform : {"default", "pandas", "polars"}, optional
            It has no effect, and exists for compatibility with scikit-learn.

        Returns
        -------
        self
        """
        check_option("transform", transform, (None, "default", "pandas", "polars"))
        return self

    def __sklearn_clone__(self) -> CaptionCleaner:
        """Keep what the verifier has learned, and share the user's own models with the clone."""
        values = self.get_params().values()
        shared = {id(v): v for v in values if not (hasattr(v, "get_params") or isinstance(v, list))}
        return copy.deepcopy(self, shared)

    def __sklearn_tags__(self) -> Any:
        return takes_raw_rows(super().__sklearn_tags__())


class Cleaned(NamedTuple):
    """A caption, what is left of it, the spans that were deleted, and the claims that failed."""

    original: str
    text: str | None
    spans: list[tuple[int, int]]
    claims: list[Any]

    @property
    def removed(self) -> list[str]:
        return [self.original[start:end] for start, end in self.spans]


def clean_captions(verifier: Any, pairs: pd.DataFrame, threshold: float) -> list[Cleaned]:
    """Check each pair of a table once, and cut its unsupported claims."""
    texts = [str(text_of(text)) or original_of(text) for text in read_pairs(pairs).texts]
    log_odds, table = check_pairs(verifier, pairs)
    claims: list[list[Any]] = [[] for _ in texts]
    for claim in table.itertuples(index=False):
        claims[claim.row].append(claim)
    return [
        _without(text, unsupported(its_claims, threshold), is_read)
        for text, its_claims, is_read in zip(texts, claims, ~np.isnan(log_odds), strict=True)
    ]


def unsupported(claims: list[Any], threshold: float) -> list[Any]:
    """Choose which of one caption's claims to cut. One that cannot be checked (NaN) stays."""
    unlikely = [claim for claim in claims if claim.probability < threshold]
    missing = [claim for claim in unlikely if claim.kind == "object"]
    # No claim is likelier than its objects. One that is no less likely goes with the object's cut.
    return [
        claim
        for claim in unlikely
        if claim.kind in ("object", "absence", "phrase", "repetition", "caption")
        or not any(o.text in claim.text and o.probability <= claim.probability for o in missing)
    ]


def _without(text: str, claims: list[Any], is_read: bool) -> Cleaned:
    """Cut the claims. A caption goes whole if it is unread, or the English rules cannot cut it."""
    is_placed = all(pd.notna(claim.start) for claim in claims)
    if not (is_read and is_placed) or (claims and not is_english(normalise(text))):
        return Cleaned(text, None, [(0, len(text))], claims)
    spans = [(int(claim.start), int(claim.end)) for claim in claims]
    return Cleaned(text, *cut(text, spans, [claim.kind for claim in claims]), claims)
