"""Metrics on self-contained instances: two-by-two swaps, and choices between two captions."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._validation import check_similarity, summarize


def _beats(true: NDArray, false: NDArray) -> NDArray:
    """Tell where the true pair wins: a tie or a NaN true pair loses, and so does a NaN rival."""
    return ~np.isnan(true) & ~(false >= true)


def _check_two_by_two(similarity: ArrayLike) -> NDArray:
    return check_similarity(similarity, (None, 2, 2), "(n, 2, 2): instance, image, caption")


def _image_wins(similarity: ArrayLike) -> NDArray:
    """Tell whether each image prefers its own caption, with shape (instances, images)."""
    s = _check_two_by_two(similarity)
    return _beats(s[:, [0, 1], [0, 1]], s[:, [0, 1], [1, 0]])


def _caption_wins(similarity: ArrayLike) -> NDArray:
    """Tell whether each caption prefers its own image, with shape (instances, captions)."""
    s = _check_two_by_two(similarity)
    return _beats(s[:, [0, 1], [0, 1]], s[:, [1, 0], [0, 1]])


def i2t_score(
    similarity: ArrayLike, *, sample_weight: ArrayLike | None = None, average: bool = True
) -> float | NDArray:
    """Share of instances in which both images prefer their own caption.

    An instance ``s`` scores 1 if ``s[0, 0] > s[0, 1] and s[1, 1] > s[1, 0]``.
    A tie or a NaN true pair scores 0. Chance is 1/4. Winoground calls this the text score.

    Parameters
    ----------
    similarity : array-like of shape (n_instances, 2, 2)
        Indexed by instance, image and caption. The true pairs are on each diagonal.
    sample_weight : array-like of shape (n_instances,), default=None
        Weights for the mean.
    average : bool, default=True
        If False, return each instance's 0 or 1.

    Returns
    -------
    score : float or ndarray of shape (n_instances,)
        The weighted mean, or the value of each instance.

    Examples
    --------
    >>> i2t_score([[[9, 8], [1, 2]], [[9, 1], [8, 2]]], average=False)
    array([1., 0.])
    """
    return summarize(_image_wins(similarity).all(axis=1), sample_weight, average, "instance")


def t2i_score(
    similarity: ArrayLike, *, sample_weight: ArrayLike | None = None, average: bool = True
) -> float | NDArray:
    """Share of instances in which both captions prefer their own image.

    An instance ``s`` scores 1 if ``s[0, 0] > s[1, 0] and s[1, 1] > s[0, 1]``.
    A tie or a NaN true pair scores 0. Chance is 1/4. Winoground calls this the image score.

    Parameters
    ----------
    similarity : array-like of shape (n_instances, 2, 2)
        Indexed by instance, image and caption. The true pairs are on each diagonal.
    sample_weight : array-like of shape (n_instances,), default=None
        Weights for the mean.
    average : bool, default=True
        If False, return each instance's 0 or 1.

    Returns
    -------
    score : float or ndarray of shape (n_instances,)
        The weighted mean, or the value of each instance.

    Examples
    --------
    >>> t2i_score([[[9, 1], [8, 2]], [[9, 8], [1, 2]]], average=False)
    array([1., 0.])
    """
    return summarize(_caption_wins(similarity).all(axis=1), sample_weight, average, "instance")


def group_score(
    similarity: ArrayLike, *, sample_weight: ArrayLike | None = None, average: bool = True
) -> float | NDArray:
    """Share of instances in which both images and both captions choose rightly.

    An instance ``s`` scores 1 if ``min(s[0, 0], s[1, 1]) > max(s[0, 1], s[1, 0])``.
    A tie or a NaN true pair scores 0. Chance is 1/6.

    Parameters
    ----------
    similarity : array-like of shape (n_instances, 2, 2)
        Indexed by instance, image and caption. The true pairs are on each diagonal.
    sample_weight : array-like of shape (n_instances,), default=None
        Weights for the mean.
    average : bool, default=True
        If False, return each instance's 0 or 1.

    Returns
    -------
    score : float or ndarray of shape (n_instances,)
        The weighted mean, or the value of each instance.

    Examples
    --------
    >>> group_score([[[9, 1], [2, 8]], [[9, 8], [1, 2]]], average=False)
    array([1., 0.])
    """
    wins = _image_wins(similarity) & _caption_wins(similarity)
    return summarize(wins.all(axis=1), sample_weight, average, "instance")


def group_match_score(
    similarity: ArrayLike, *, sample_weight: ArrayLike | None = None, average: bool = True
) -> float | NDArray:
    """Share of instances in which the true matching has the higher total (GroupMatch).

    An instance ``s`` scores 1 if ``s[0, 0] + s[1, 1] > s[0, 1] + s[1, 0]``.
    A tie or a NaN true pair scores 0. Chance is 1/2.

    An offset on one image or one caption cancels, so this is easier than :func:`group_score`
    and the two do not compare.

    Parameters
    ----------
    similarity : array-like of shape (n_instances, 2, 2)
        Indexed by instance, image and caption. The true pairs are on each diagonal.
    sample_weight : array-like of shape (n_instances,), default=None
        Weights for the mean.
    average : bool, default=True
        If False, return each instance's 0 or 1.

    Returns
    -------
    score : float or ndarray of shape (n_instances,)
        The weighted mean, or the value of each instance.

    Examples
    --------
    >>> group_match_score([[[9, 8], [1, 2]], [[9, 8], [3, 2]]], average=False)
    array([1., 0.])
    """
    s = _check_two_by_two(similarity).astype(np.float64)
    with np.errstate(invalid="ignore"):  # inf - inf is NaN, which _beats handles
        wins = _beats(s[:, 0, 0] + s[:, 1, 1], s[:, 0, 1] + s[:, 1, 0])
    return summarize(wins, sample_weight, average, "instance")


def ipos2t_score(
    similarity: ArrayLike, *, sample_weight: ArrayLike | None = None, average: bool = True
) -> float | NDArray:
    """Share of instances in which the first (positive) image prefers its own caption.

    An instance ``s`` scores 1 if ``s[0, 0] > s[0, 1]``.
    A tie or a NaN true pair scores 0. Chance is 1/2.

    Parameters
    ----------
    similarity : array-like of shape (n_instances, 2, 2)
        Indexed by instance, image and caption. The true pairs are on each diagonal.
    sample_weight : array-like of shape (n_instances,), default=None
        Weights for the mean.
    average : bool, default=True
        If False, return each instance's 0 or 1.

    Returns
    -------
    score : float or ndarray of shape (n_instances,)
        The weighted mean, or the value of each instance.

    Examples
    --------
    >>> ipos2t_score([[[2, 1], [0, 0]], [[1, 2], [0, 0]]], average=False)
    array([1., 0.])
    """
    return summarize(_image_wins(similarity)[:, 0], sample_weight, average, "instance")


def ineg2t_score(
    similarity: ArrayLike, *, sample_weight: ArrayLike | None = None, average: bool = True
) -> float | NDArray:
    """Share of instances in which the second (negative) image prefers its own caption.

    An instance ``s`` scores 1 if ``s[1, 1] > s[1, 0]``.
    A tie or a NaN true pair scores 0. Chance is 1/2.

    Parameters
    ----------
    similarity : array-like of shape (n_instances, 2, 2)
        Indexed by instance, image and caption. The true pairs are on each diagonal.
    sample_weight : array-like of shape (n_instances,), default=None
        Weights for the mean.
    average : bool, default=True
        If False, return each instance's 0 or 1.

    Returns
    -------
    score : float or ndarray of shape (n_instances,)
        The weighted mean, or the value of each instance.

    Examples
    --------
    >>> ineg2t_score([[[0, 0], [1, 2]], [[0, 0], [2, 1]]], average=False)
    array([1., 0.])
    """
    return summarize(_image_wins(similarity)[:, 1], sample_weight, average, "instance")


def tpos2i_score(
    similarity: ArrayLike, *, sample_weight: ArrayLike | None = None, average: bool = True
) -> float | NDArray:
    """Share of instances in which the first (positive) caption prefers its own image.

    An instance ``s`` scores 1 if ``s[0, 0] > s[1, 0]``.
    A tie or a NaN true pair scores 0. Chance is 1/2.

    Parameters
    ----------
    similarity : array-like of shape (n_instances, 2, 2)
        Indexed by instance, image and caption. The true pairs are on each diagonal.
    sample_weight : array-like of shape (n_instances,), default=None
        Weights for the mean.
    average : bool, default=True
        If False, return each instance's 0 or 1.

    Returns
    -------
    score : float or ndarray of shape (n_instances,)
        The weighted mean, or the value of each instance.

    Examples
    --------
    >>> tpos2i_score([[[2, 0], [1, 0]], [[1, 0], [2, 0]]], average=False)
    array([1., 0.])
    """
    return summarize(_caption_wins(similarity)[:, 0], sample_weight, average, "instance")


def tneg2i_score(
    similarity: ArrayLike, *, sample_weight: ArrayLike | None = None, average: bool = True
) -> float | NDArray:
    """Share of instances in which the second (negative) caption prefers its own image.

    An instance ``s`` scores 1 if ``s[1, 1] > s[0, 1]``.
    A tie or a NaN true pair scores 0. Chance is 1/2.

    Parameters
    ----------
    similarity : array-like of shape (n_instances, 2, 2)
        Indexed by instance, image and caption. The true pairs are on each diagonal.
    sample_weight : array-like of shape (n_instances,), default=None
        Weights for the mean.
    average : bool, default=True
        If False, return each instance's 0 or 1.

    Returns
    -------
    score : float or ndarray of shape (n_instances,)
        The weighted mean, or the value of each instance.

    Examples
    --------
    >>> tneg2i_score([[[0, 1], [0, 2]], [[0, 2], [0, 1]]], average=False)
    array([1., 0.])
    """
    return summarize(_caption_wins(similarity)[:, 1], sample_weight, average, "instance")


def accuracy_score(
    similarity: ArrayLike, *, sample_weight: ArrayLike | None = None, average: bool = True
) -> float | NDArray:
    """Share of images that prefer their caption to its hard negative.

    An instance ``s`` scores 1 if ``s[0] > s[1]``.
    A tie or a NaN true pair scores 0. Chance is 1/2.

    Parameters
    ----------
    similarity : array-like of shape (n_instances, 2)
        Each image's similarity to its caption, then to the negative.
    sample_weight : array-like of shape (n_instances,), default=None
        Weights for the mean.
    average : bool, default=True
        If False, return each instance's 0 or 1.

    Returns
    -------
    score : float or ndarray of shape (n_instances,)
        The weighted mean, or the value of each instance.

    Examples
    --------
    >>> accuracy_score([[2, 1], [1, 1]], average=False)
    array([1., 0.])
    """
    s = check_similarity(similarity, (None, 2), "(n, 2): instance, then caption and negative")
    return summarize(_beats(s[:, 0], s[:, 1]), sample_weight, average, "instance")
