"""What the other packages use of this one."""

from ._head import Head, adapt
from ._lessons import FOLDS, Lessons, fold_of
from ._shipped import best_source, find_head
from ._stamp import ModelStamp, check_stamp

__all__ = [
    "FOLDS",
    "Head",
    "Lessons",
    "ModelStamp",
    "adapt",
    "best_source",
    "check_stamp",
    "find_head",
    "fold_of",
]
