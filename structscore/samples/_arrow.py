"""Hugging Face's Datasets and Arrow's columns, whose embedded images stay where they are."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd

from ._images import StoredImage


@dataclass(frozen=True, eq=False)
class DatasetImage(StoredImage):
    """A cell of a ``Dataset`` that has been cut down to that column."""

    dataset: Any
    row: int

    def load(self) -> Any:
        [cell] = self.dataset[self.row].values()
        return cell["bytes"] if isinstance(cell, dict) else cell

    def __str__(self) -> str:
        return f"Dataset[{self.row}][{self.dataset.column_names[0]!r}]"


def dataset_frame(dataset: Any) -> pd.DataFrame:
    """Return a ``Dataset`` as a DataFrame, without decoding any image."""
    if isinstance(dataset, dict):
        raise TypeError(f"Got a DatasetDict. Pass one of its splits: {list(dataset)}.")
    if not hasattr(dataset, "data"):
        raise TypeError(f"Got {type(dataset).__name__}. Load the Dataset without streaming.")
    columns = {}
    for name in dataset.column_names:
        alone = dataset.select_columns([name]).with_format(None)
        column = alone.with_format("arrow")[:][name]
        if is_embedded(column.type):
            cells = embedded_images(column, partial(DatasetImage, alone))
        else:
            cells = column.to_pylist()
        columns[name] = pd.Series(cells, dtype=object)
    return pd.DataFrame(columns)


def is_embedded(kind: Any) -> bool:
    """Tell whether an Arrow type is bytes, or Hugging Face's struct of bytes and a path."""
    from pyarrow import types

    is_struct = types.is_struct(kind) and kind.get_field_index("bytes") >= 0
    return is_struct or types.is_binary(kind) or types.is_large_binary(kind)


def embedded_images(column: Any, stored: Callable[[int], StoredImage]) -> list[Any]:
    """Return ``stored(row)`` for each cell that holds bytes, and else its path or None."""
    names = [field.name for field in column.type] if column.type.num_fields else ["bytes"]
    fields = dict(zip(names, column.flatten(), strict=True))
    paths = fields["path"].to_pylist() if "path" in fields else [None] * len(column)
    is_held = fields["bytes"].is_valid().to_pylist()
    return [stored(row) if held else paths[row] for row, held in enumerate(is_held)]
