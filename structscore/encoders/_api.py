"""What the other packages use of this one."""

from ._checkpoint import Checkpoint, find_checkpoint
from ._embeddings import Embeddings
from ._encoder import is_own_encoder, keep_embeddings, open_embeddings, without_process_cache
from ._frame import FRAME, WHOLE, Box, center_frame, coverage, to_pixels
from ._published import DEFAULT_ENCODER
from ._words import WORD_PROMPT

__all__ = [
    "DEFAULT_ENCODER",
    "FRAME",
    "WHOLE",
    "WORD_PROMPT",
    "Box",
    "Checkpoint",
    "Embeddings",
    "center_frame",
    "coverage",
    "find_checkpoint",
    "is_own_encoder",
    "keep_embeddings",
    "open_embeddings",
    "to_pixels",
    "without_process_cache",
]
