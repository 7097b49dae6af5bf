"""Loaders of caption files and benchmarks, a generator of swap scenes, and a bundled sample."""

from ._benchmarks import load_benchmark, load_biscor, load_bivlc, load_sugarcrepe, load_winoground
from ._captions import load_coco, load_flickr, load_folder, load_karpathy, load_pairs
from ._data import Data
from ._find_swaps import find_swaps
from ._sample_scenes import load_sample_scenes
from ._scenes.swaps import make_swap_scenes

__all__ = [
    "Data",
    "find_swaps",
    "load_benchmark",
    "load_biscor",
    "load_bivlc",
    "load_coco",
    "load_flickr",
    "load_folder",
    "load_karpathy",
    "load_pairs",
    "load_sample_scenes",
    "load_sugarcrepe",
    "load_winoground",
    "make_swap_scenes",
]
