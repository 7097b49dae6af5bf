"""What the other packages use of this one, beside its public names."""

from ._arrow import dataset_frame, embedded_images, is_embedded
from ._captions import (
    MAX_CHARACTERS,
    WORD,
    Caption,
    Edited,
    captions_in,
    flatten_captions,
    items_in,
    normalise,
    original_of,
    text_of,
)
from ._display import printable
from ._folders import is_hidden, list_images, walk
from ._identity import (
    DECODING_THREADS,
    HELD_IMAGES,
    Picture,
    file_version,
    identify_images,
    label_of,
    locatable,
)
from ._images import SUFFIXES, StoredImage, is_image, is_present, original_size, read_image
from ._layout import Samples, read_pairs, read_samples
from ._memory import check_array_fits
from ._pixels import ImageError, is_array
from ._rows import (
    as_column,
    as_pair_table,
    as_rows,
    beside,
    check_lengths,
    holds_images,
    images_in,
    is_pair_table,
)
from ._similarity import check_pairs, compare, final_step, steps_of
from ._text_step import Carrier, TextStep, transform_texts

__all__ = [
    "DECODING_THREADS",
    "HELD_IMAGES",
    "MAX_CHARACTERS",
    "SUFFIXES",
    "WORD",
    "Caption",
    "Carrier",
    "Edited",
    "ImageError",
    "Picture",
    "Samples",
    "StoredImage",
    "TextStep",
    "as_column",
    "as_pair_table",
    "as_rows",
    "beside",
    "captions_in",
    "check_array_fits",
    "check_lengths",
    "check_pairs",
    "compare",
    "dataset_frame",
    "embedded_images",
    "file_version",
    "final_step",
    "flatten_captions",
    "holds_images",
    "identify_images",
    "images_in",
    "is_array",
    "is_embedded",
    "is_hidden",
    "is_image",
    "is_pair_table",
    "is_present",
    "items_in",
    "label_of",
    "list_images",
    "locatable",
    "normalise",
    "original_of",
    "original_size",
    "printable",
    "read_image",
    "read_pairs",
    "read_samples",
    "steps_of",
    "text_of",
    "transform_texts",
    "walk",
]
