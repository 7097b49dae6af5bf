"""The precision and the score of each text, from the probabilities of its claims."""

from __future__ import annotations

import pandas as pd

BREAK_EVEN = 2 / 3
"""A claim raises the score if it is likelier than this, so an error cancels two true claims."""


def distinct_claims(claims: pd.DataFrame) -> pd.DataFrame:
    """Return each text's checked claims, the least likely first, and a repeated one only once."""
    checked = claims.dropna(subset="probability").sort_values("probability", kind="stable")
    # Python's own strings, because Arrow's refuse a caption with a lone surrogate.
    words = [" ".join(text.casefold().split()) for text in checked["text"]]
    words = pd.Series(words, checked.index, object).str.replace(r"\b(an?|the) ", "", regex=True)
    return checked[~checked.assign(text=words).duplicated(["row", "kind", "text"])]


def with_scores(rows: pd.DataFrame, is_by_prompt: bool = False) -> pd.DataFrame:
    """Add the ``precision`` and the ``score`` of each row.

    The precision is the mean probability of the row's claims. The score is the same mean, after
    the claims are filled up, with the value ``BREAK_EVEN``, to the number that the most detailed
    system makes on average. Systems that were given their texts made no choice of what to say, so
    their score is their precision.

    >>> rows = pd.DataFrame({"system": ["full", "terse"], "unit": 0, "text": [0, 1]})
    >>> rows = rows.assign(claims=[4, 1], true_claims=[3.6, 1.0], probability=0.9)
    >>> with_scores(rows)[["precision", "score"]]
       precision  score
    0        0.9   0.90
    1        1.0   0.75
    """
    # A text without a checked claim is judged whole, and counts as one claim.
    counts = rows["claims"].clip(lower=1)
    precision = rows["true_claims"].where(rows["claims"] > 0, rows["probability"]) / counts
    most = counts.groupby(rows["system"], sort=False).mean().max()
    most = 1 if is_by_prompt or _share_their_texts(rows) else most
    unsaid = 1 - (counts / most).clip(upper=1)
    return rows.assign(precision=precision, score=precision + (BREAK_EVEN - precision) * unsaid)


def _share_their_texts(rows: pd.DataFrame) -> bool:
    """Tell whether there is one system, or the systems have the same text wherever they meet."""
    distinct = rows.groupby("unit")[["system", "text"]].nunique()
    n_texts = distinct.loc[distinct["system"] > 1, "text"]
    return rows["system"].nunique() == 1 or n_texts.max() == 1
