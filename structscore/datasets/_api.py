"""What the command line needs besides the public loaders."""

from ._benchmarks import benchmark_of, find_table, keep_untagged
from ._captions import Pair, iter_pairs, pairs_of
from ._files.cells import is_blank
from ._files.reading import read_table
from ._files.rows import Skip, reject
from ._files.stored import PackedImage
from ._files.table import Table

__all__ = [
    "PackedImage",
    "Pair",
    "Skip",
    "Table",
    "benchmark_of",
    "find_table",
    "is_blank",
    "iter_pairs",
    "keep_untagged",
    "pairs_of",
    "read_table",
    "reject",
]
