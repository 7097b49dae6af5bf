"""What the other packages use of this one."""

from ._checkpoint import Checkpoint, find_checkpoint
from ._embedder import WORD_PROMPT, Embedder
from ._encoder import is_own_encoder, keep_embeddings, open_embedder, without_process_cache
from ._frame import FRAME, WHOLE, Box, center_frame, coverage, to_pixels
from ._published import DEFAULT_ENCODER

__all__ = [
    "DEFAULT_ENCODER",
    "FRAME",
    "WHOLE",
    "WORD_PROMPT",
    "Box",
    "Checkpoint",
    "Embedder",
    "center_frame",
    "coverage",
    "find_checkpoint",
    "is_own_encoder",
    "keep_embeddings",
    "open_embedder",
    "to_pixels",
    "without_process_cache",
]
