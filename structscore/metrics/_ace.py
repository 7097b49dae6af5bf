"""The average contrastive effect: how far a metric moves for each word that an edit changed."""

from __future__ import annotations

import math
import warnings

from sklearn.exceptions import UndefinedMetricWarning

from .._validation import check_number

ACE_SCALE = 100_000


def ace_score(before: float, after: float, n_words: int) -> float:
    """Average contrastive effect: ``|before - after| / before / n_words * 100_000``.

    ACE has no sign: an edit that raises the metric counts like one that lowers it. A low
    value says that the ranks held, which they also do when no rival differs in the changed
    words. Because `n_words` is a total, ACE shrinks as the set grows: compare sets of different
    sizes with :func:`normalized_ace_score`.

    Parameters
    ----------
    before, after : float
        Any non-negative metric of the whole set, such as recall@1, without and with the edit.
    n_words : int
        How many words the edit changed, in all the captions together.

    Returns
    -------
    ace : float
        NaN, with an ``UndefinedMetricWarning``, if `before` or `n_words` is 0.

    Examples
    --------
    >>> ace_score(0.5, 0.25, n_words=10_000)
    5.0
    """
    return _change_per_word(before, after, n_words, ACE_SCALE)


def normalized_ace_score(before: float, after: float, n_words: int, n_captions: int) -> float:
    """ACE that does not shrink with the set: ``|before - after| / before / words_per_caption``.

    It is the share of the metric that moves when one word changes in every caption.

    Parameters
    ----------
    before, after : float
        Any non-negative metric of the whole set, such as recall@1, without and with the edit.
    n_words : int
        How many words the edit changed, in all the captions together.
    n_captions : int
        How many captions the set has, changed or not.

    Returns
    -------
    normalized_ace : float
        NaN, with an ``UndefinedMetricWarning``, if `before` or `n_words` is 0.

    Examples
    --------
    >>> normalized_ace_score(0.5, 0.25, n_words=10_000, n_captions=5_000)
    0.25
    >>> normalized_ace_score(0.5, 0.25, n_words=20, n_captions=10)
    0.25
    """
    check_number("n_captions", n_captions, 1, integer=True)
    return _change_per_word(before, after, n_words, n_captions)


def _change_per_word(before: float, after: float, n_words: int, scale: int) -> float:
    check_number("before", before, 0)
    check_number("after", after, 0)
    check_number("n_words", n_words, 0, integer=True)
    if before == 0 or n_words == 0:
        cause = "the edit changed no word" if n_words == 0 else "the metric is 0 before the edit"
        warnings.warn(
            f"ACE is undefined, and is NaN, because {cause}.", UndefinedMetricWarning, stacklevel=3
        )
        return math.nan
    return float(abs(before - after) / before * scale / n_words)
