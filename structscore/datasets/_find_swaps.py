"""Find captions that have the same words in another order."""

from __future__ import annotations

import unicodedata
from collections import defaultdict
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
import regex  # type: ignore[import-untyped]
from numpy.typing import NDArray

from ..samples._api import Caption, as_rows, captions_in, text_of

_Words = tuple[str, ...]
# Unicode's punctuation and ASCII's symbols. \W would also match combining marks, as in Hindi.
_PUNCTUATION = regex.compile(r"[\p{P}$+<=>^`|~]")


def find_swaps(captions: Any) -> NDArray[np.intp]:
    """Find captions that have the same words in another order, as BiSCoR-Nat does.

    Case and punctuation are ignored, and a word must occur equally often in both captions. The
    rule does not read: "a cat and a dog" and "a dog and a cat" pass, though they mean the same.

    Parameters
    ----------
    captions : sequence of pairs, or sequence of str
        Pairs to test: tuples, :class:`~structscore.HardNegative` or the rows of a table with two
        columns. Or a flat list in which to look for pairs, in time linear in its length and in
        the number found.

    Returns
    -------
    indices : ndarray of shape (n_swaps,) or (n_swaps, 2)
        For pairs, the positions of the rows that are swaps. For a flat list, the positions
        ``(i, j)``, with ``i < j``, of the two captions of each swap; a caption that is repeated
        counts once, at its first position. Both are sorted.

    Examples
    --------
    >>> find_swaps([("a red cup", "a blue cup"), ("Dog bites man.", "man bites dog")])
    array([1])
    >>> find_swaps(["Dog bites man.", "a red cup", "man bites dog"])
    array([[0, 2]])
    """
    rows = as_rows(captions, "captions")
    if isinstance(rows[0], Caption) or pd.api.types.is_scalar(rows[0]):
        return _search([_words(row, i) for i, row in enumerate(rows)])
    pairs = (_pair(row, i) for i, row in enumerate(rows))
    return np.flatnonzero([one != other and sorted(one) == sorted(other) for one, other in pairs])


def _search(captions: list[_Words]) -> NDArray[np.intp]:
    orders: defaultdict[_Words, dict[_Words, int]] = defaultdict(dict)
    for i, words in enumerate(captions):
        orders[tuple(sorted(words))].setdefault(words, i)
    found = [pair for firsts in orders.values() for pair in combinations(firsts.values(), 2)]
    return np.array(sorted(found), dtype=np.intp).reshape(-1, 2)


def _pair(row: Any, index: int) -> tuple[_Words, _Words]:
    captions = captions_in(row)
    if len(captions) != 2:
        raise ValueError(
            f"Row {index} of captions is not a pair: {row!r:.80}. Pass two captions in every "
            "row, or a flat list of captions to search."
        )
    return _words(captions[0], index), _words(captions[1], index)


def _words(caption: Any, index: int) -> _Words:
    if not isinstance(caption, (str, Caption)):
        raise TypeError(
            f"Row {index} of captions holds {caption!r:.80} where a caption belongs. Drop the "
            "row if it is missing, and pass either a str in every row or a pair in every row."
        )
    text = unicodedata.normalize("NFKC", text_of(caption)).casefold()
    return tuple(_PUNCTUATION.sub(" ", text).split())
