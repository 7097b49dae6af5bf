"""What the command line needs besides the public loaders."""

from ._benchmarks import benchmark_of, find_table
from ._captions import iter_pairs, pairs_of
from ._files.reading import read_table
from ._files.stored import PackedImage
from ._files.table import Table

__all__ = [
    "PackedImage",
    "Table",
    "benchmark_of",
    "find_table",
    "iter_pairs",
    "pairs_of",
    "read_table",
]
