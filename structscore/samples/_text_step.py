"""The base class of Pipeline steps that change captions.

A Pipeline shows a step only ``X``. To reach captions that are in ``y``, a step attaches itself to
the images, in a ``Carrier``, and the scorer applies it.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from sklearn.base import TransformerMixin

from .._pickles import MigratingEstimator
from .._validation import check_option, takes_raw_rows
from ._captions import Caption, captions_in, flatten_captions, with_captions
from ._images import is_image
from ._rows import as_column, as_pair_table, as_rows, holds_images, is_pair_table

AMBIGUOUS_TEXTS = (
    "X and y both hold text, so apply_to='auto' cannot tell which one a text step should change. "
    "Set apply_to='y' for the queries or apply_to='X' for the corpus."
)
_ORDER = (
    "These images have passed a text step, after which only text steps and a scorer can read "
    "them: put image steps before text steps."
)
_GUESSED = "structscore_apply_to_auto"


@dataclass(frozen=True, eq=False, repr=False)
class Carrier:
    """The images, and the fitted text steps that the scorer will apply to ``y``."""

    items: Any
    steps: tuple[Callable[[list[Any], str], list[Any]], ...] = ()

    def apply(self, rows: list[Any]) -> list[Any]:
        """Return the rows of ``y`` after every step."""
        for step in self.steps:
            rows = step(rows, "y")
        return rows

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError(_ORDER)

    __iter__ = __getitem__ = __array__ = _refuse

    def __repr__(self) -> str:
        return f"<images with {len(self.steps)} text step(s) waiting for y>"


class _GuessedTexts(list[Any]):
    """Texts that a step changed under ``apply_to="auto"``. A scorer refuses them as its ``X``."""


def mark_guessed(texts: Any) -> Any:
    """Mark a list or a table of texts as changed under ``apply_to="auto"``."""
    if isinstance(texts, pd.DataFrame):
        texts.attrs[_GUESSED] = True
        return texts
    return _GuessedTexts(texts)


def is_guessed(texts: Any) -> bool:
    """Tell whether ``mark_guessed`` marked these texts."""
    if isinstance(texts, pd.DataFrame):
        return _GUESSED in texts.attrs
    return isinstance(texts, _GuessedTexts)


class TextStep(TransformerMixin, MigratingEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Find the captions, in ``X`` or in ``y``, and pass them to a subclass.

    A subclass stores ``apply_to`` and implements ``_check_params`` and ``_transform_texts``.
    One that learns from captions also implements ``_fit_texts``.
    """

    apply_to: str

    def __init_subclass__(cls, **kwargs: Any) -> None:
        # scikit-learn would otherwise turn each subclass's output into a DataFrame on request.
        super().__init_subclass__(**kwargs | {"auto_wrap_output_keys": None})

    def fit(self, X: Any, y: Any = None) -> TextStep:
        """Check the parameters and learn from the captions, if there is anything to learn.

        Parameters
        ----------
        X : texts, pair table or images
            With images, or with ``apply_to="y"``, the captions are read from ``y``.
        y : captions, optional
            The captions, if they are not in ``X``.

        Returns
        -------
        self
        """
        X, rows = self._locate(X)
        learns = type(self)._fit_texts is not TextStep._fit_texts
        if rows is not None:
            if self.apply_to == "auto" and not is_pair_table(X) and _holds_text(y):
                raise ValueError(AMBIGUOUS_TEXTS)
            self._fit_texts(flatten_captions(rows, "X"))
        elif y is not None:
            rows = as_rows(y, "y")
            self._fit_texts(flatten_captions(X.apply(rows) if learns else rows, "y"))
        elif learns:
            raise ValueError(
                f"{type(self).__name__} learns from captions, but y is None. "
                "Call fit(images, texts)."
            )
        return self

    def transform(self, X: Any) -> Any:
        """Transform the captions.

        Parameters
        ----------
        X : texts, pair table or images
            The captions to transform, or the images whose captions a scorer will get as ``y``.

        Returns
        -------
        list, DataFrame or carrier
            For texts, the transformed texts. For a table or ``(image, text)`` tuples, a new table
            with its text column transformed.
            For images, a private object from which a scorer takes the images
            and this step, to apply it to ``y``.
        """
        X, rows = self._locate(X)
        if rows is None:
            return Carrier(X.items, (*X.steps, self._transform_rows))
        result: Any = self._transform_rows(rows, "X")
        if (column := _text_column(X)) is not None:
            table = X.copy(deep=False)
            table[column] = as_column(result, X.index)
            result = table
        return mark_guessed(result) if self.apply_to == "auto" and not is_pair_table(X) else result

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the input's column names, which a text step keeps.

        Parameters
        ----------
        input_features : array-like of str, optional
            The names of the input's columns.

        Returns
        -------
        ndarray of str
            The names of the output's columns.
        """
        return np.array(["text"] if input_features is None else input_features, dtype=object)

    def set_output(self, *, transform: str | None = None) -> TextStep:
        """Accept a Pipeline's output setting. A text step's output always follows its input.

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

    def _check_params(self) -> None:
        raise NotImplementedError

    def _fit_texts(self, texts: list[Any]) -> None:
        """Learn nothing."""

    def _transform_texts(self, texts: list[Any]) -> list[Any]:
        raise NotImplementedError

    def _transform_rows(self, rows: list[Any], name: str) -> list[Any]:
        results = iter(self._transform_texts(flatten_captions(rows, name)))
        return [with_captions(row, [next(results) for _ in captions_in(row)]) for row in rows]

    def _locate(self, X: Any) -> tuple[Any, list[Any] | None]:
        """Return ``X`` and its caption rows, or a carrier and None if they are in ``y``."""
        check_option("apply_to", self.apply_to, ("auto", "X", "y"))
        self._check_params()
        if is_pair_table(X := as_pair_table(X)):
            return X, as_rows(X["text"], "X")
        items = X.items if isinstance(X, Carrier) else X
        column = _text_column(items)
        rows = as_rows(items if column is None else items[column], "X")
        has_images = column != "text" and holds_images(items, rows)
        if has_images and self.apply_to != "y" and not holds_images(items, []):
            _check_not_captions(rows)
        if self.apply_to == "X" and (has_images or isinstance(X, Carrier)):
            raise ValueError(
                "apply_to='X' needs texts in X, and must come before steps that change y. "
                "With images in X, leave apply_to='auto'."
            )
        if isinstance(X, Carrier):
            if self.apply_to == "auto" and not has_images:
                raise ValueError(AMBIGUOUS_TEXTS)
            return X, None
        if has_images or self.apply_to == "y":
            return Carrier(X if hasattr(X, "__len__") else rows), None
        return X, rows

    def __sklearn_tags__(self) -> Any:
        return takes_raw_rows(super().__sklearn_tags__())


def transform_texts(step: TextStep, texts: list[Any]) -> list[Any]:
    """Apply a text step to a flat list of captions that have been checked already."""
    return step._transform_texts(texts)


def _check_not_captions(rows: list[Any]) -> None:
    """Raise if the rows are mostly captions, and only a few look like images."""
    if all(isinstance(row, str) for row in rows):
        names = [index for index, row in enumerate(rows) if is_image(row)]
        if len(names) <= sum(bool(row.strip()) for row in rows) / 2:
            raise ValueError(
                f"Row {names[0]} of X, {rows[names[0]]!r}, looks like an image's path or address, "
                "but the other rows look like captions. Drop that row, or pass X as a DataFrame "
                "whose one column is named 'text' or 'image'."
            )


def _text_column(X: Any) -> Any:
    if not isinstance(X, pd.DataFrame):
        return None
    if "text" in X.columns:
        return "text"
    return X.columns[0] if X.shape[1] == 1 else None


def _holds_text(y: Any) -> bool:
    return y is not None and any(
        isinstance(item, (str, Caption)) for row in as_rows(y, "y") for item in captions_in(row)
    )
