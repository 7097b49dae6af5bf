"""What the other packages use of this one."""

from ._account import Account, Share, claim_table
from ._base import BaseScorer
from ._calibration import Calibration
from ._matching import SegmentComparison
from ._queries import Queries

__all__ = [
    "Account",
    "BaseScorer",
    "Calibration",
    "Queries",
    "SegmentComparison",
    "Share",
    "claim_table",
]
