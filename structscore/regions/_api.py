"""What the other packages use of this one."""

from ._crops import PUBLISHED_SIZES, make_boxes
from ._outline import find_discs
from ._regions import Regions
from ._view import Things, View

__all__ = ["PUBLISHED_SIZES", "Regions", "Things", "View", "find_discs", "make_boxes"]
