"""What every loader returns."""

from __future__ import annotations

from typing import Any

import pandas as pd

from ..samples._api import captions_in, transform_texts
from ..text import Segmenter


class Data(tuple[list[Any], list[Any]]):
    """``X`` and ``y``, ready for ``score``: it unpacks as ``images, captions``.

    Parameters
    ----------
    images, captions : list
        ``X`` and ``y``, with one entry for each row.
    ids : list
        Each row's name in its source, or else its line or position there.
    tags : list of str or None
        Each row's kind, where the source has kinds.
    **more : dict
        Further attributes, which the loader documents.

    Attributes
    ----------
    frame : DataFrame
        From :func:`load_pairs` only: the columns ``image`` and ``text``, then the source's others.
    """

    ids: list[Any]
    tags: list[str] | None
    frame: pd.DataFrame

    def __new__(
        cls,
        images: list[Any],
        captions: list[Any],
        ids: list[Any],
        tags: list[str] | None = None,
        **more: Any,
    ) -> Data:
        self = super().__new__(cls, (images, captions))
        vars(self).update(ids=ids, tags=tags, **more)
        return self

    @property
    def images(self) -> list[Any]:
        """The images of each row, which are ``X``."""
        return self[0]

    @property
    def captions(self) -> list[Any]:
        """The captions of each row, which are ``y``."""
        return self[1]

    def groups(self, segmenter: Segmenter | None = None) -> pd.DataFrame:
        """Return each row's groups, for ``evaluate(..., groups=)``.

        Parameters
        ----------
        segmenter : Segmenter, optional
            What splits the captions. By default, ``Segmenter()``.

        Returns
        -------
        DataFrame
            With the column ``tag`` if there are tags, and ``segmented``: whether every caption
            of the row has a segment besides itself.
        """
        rows = [captions_in(row) for row in self.captions]
        parsed = iter(transform_texts(segmenter or Segmenter(), [c for row in rows for c in row]))
        segmented = [min(len(next(parsed)) for _ in row) > 1 for row in rows]
        return pd.DataFrame(({"tag": self.tags} if self.tags else {}) | {"segmented": segmented})

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self.images, self.captions, self.ids

    def __repr__(self) -> str:
        names = (name for name, value in vars(self).items() if value is not None)
        return f"Data({len(self.images):,} rows, with {', '.join(names)})"
