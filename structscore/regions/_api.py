"""What the other packages use of this one."""

from ._batch import ImageBatch, encode_images, padded_tensor
from ._compression import PATCH_RANK, factorise, factorise_patches, patch_factors, restore_patches
from ._crops import PUBLISHED_SIZES, make_boxes
from ._outline import find_discs
from ._regions import Regions
from ._view import View

__all__ = [
    "PATCH_RANK",
    "PUBLISHED_SIZES",
    "ImageBatch",
    "Regions",
    "View",
    "encode_images",
    "factorise",
    "factorise_patches",
    "find_discs",
    "make_boxes",
    "padded_tensor",
    "patch_factors",
    "restore_patches",
]
