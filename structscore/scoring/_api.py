"""What the other packages use of this one."""

from ._base import BaseScorer, Comparison
from ._breakdown import ScoreBreakdown, Share
from ._claims import claim_table
from ._cleaner import Cleaned, clean_captions

__all__ = [
    "BaseScorer",
    "Cleaned",
    "Comparison",
    "ScoreBreakdown",
    "Share",
    "claim_table",
    "clean_captions",
]
