"""The scorers: from images and captions to similarities and verdicts."""

from ._cleaner import CaptionCleaner
from ._crop_segment import CropSegmentScorer
from ._global import GlobalScorer
from ._verifier import CaptionVerifier

__all__ = ["CaptionCleaner", "CaptionVerifier", "CropSegmentScorer", "GlobalScorer"]
