"""What the other packages use of this one."""

from ._base import BaseScorer
from ._cleaner import Cleaned, clean_captions
from ._comparison import Comparison
from ._pair import ScoreBreakdown, Share, claim_table

__all__ = [
    "BaseScorer",
    "Cleaned",
    "Comparison",
    "ScoreBreakdown",
    "Share",
    "claim_table",
    "clean_captions",
]
