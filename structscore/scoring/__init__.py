"""The scorers: from images and captions to similarities and verdicts."""

from ._crop_segment import CropSegmentScorer
from ._global import GlobalScorer
from ._verifier import CaptionVerifier

__all__ = ["CaptionVerifier", "CropSegmentScorer", "GlobalScorer"]
