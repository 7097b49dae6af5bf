"""Scikit-learn estimators for image-text retrieval that respects a caption's structure."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .edits import ContrastiveEditor
    from .encoders import Encoder
    from .evidence import Judge
    from .samples import HardNegative, make_pairs, similarity
    from .scoring import CaptionCleaner, CaptionVerifier, CropSegmentScorer, GlobalScorer
    from .search import ImageIndex
    from .text import Segmenter, Segments

__version__ = "0.4.0"

__all__ = [
    "CaptionCleaner",
    "CaptionVerifier",
    "ContrastiveEditor",
    "CropSegmentScorer",
    "Encoder",
    "GlobalScorer",
    "HardNegative",
    "ImageIndex",
    "Judge",
    "Segmenter",
    "Segments",
    "make_pairs",
    "similarity",
]

# Names load on first use, so that the command line's help does not wait for scikit-learn.
_HOMES = {
    "CaptionCleaner": "scoring",
    "CaptionVerifier": "scoring",
    "ContrastiveEditor": "edits",
    "CropSegmentScorer": "scoring",
    "Encoder": "encoders",
    "GlobalScorer": "scoring",
    "HardNegative": "samples",
    "ImageIndex": "search",
    "Judge": "evidence",
    "Segmenter": "text",
    "Segments": "text",
    "make_pairs": "samples",
    "similarity": "samples",
}
_PACKAGES = {*_HOMES.values(), "datasets", "inspection", "metrics"}


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return import_module(f".{name}", __name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with import_module("._once", __name__).paused_gc():
        globals()[name] = getattr(import_module(f".{_HOMES[name]}", __name__), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*__all__, *_PACKAGES})
