"""What the other packages use of this one."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ._arrays import stack_on, to_host, unit_length
from ._cache import disk_cache
from ._checkpoint import Checkpoint, find_checkpoint
from ._embeddings import Embeddings
from ._encoder import (
    is_own_encoder,
    keep_embeddings,
    open_caches,
    open_embeddings,
    without_process_cache,
)
from ._frame import FRAME, WHOLE, Box, center_frame, coverage, to_pixels
from ._identity import DEFAULT_ENCODER, model_identity
from ._migration import weights_revision
from ._words import WORD_PROMPT

if TYPE_CHECKING:
    from ._cores import side_by_side
    from ._hardware import (
        Hardware,
        choose_device,
        choose_hardware,
        default_settings,
        keep_freed_memory,
    )
    from ._tuned.building import Builder
    from ._tuned.towers import VisionTower
    from ._weights import Weights, fingerprint

__all__ = [
    "DEFAULT_ENCODER",
    "FRAME",
    "WHOLE",
    "WORD_PROMPT",
    "Box",
    "Builder",
    "Checkpoint",
    "Embeddings",
    "Hardware",
    "VisionTower",
    "Weights",
    "center_frame",
    "choose_device",
    "choose_hardware",
    "coverage",
    "default_settings",
    "disk_cache",
    "find_checkpoint",
    "fingerprint",
    "is_own_encoder",
    "keep_embeddings",
    "keep_freed_memory",
    "model_identity",
    "open_caches",
    "open_embeddings",
    "side_by_side",
    "stack_on",
    "to_host",
    "to_pixels",
    "unit_length",
    "weights_revision",
    "without_process_cache",
]


def __getattr__(name: str) -> Any:
    """Import on demand the names that need torch."""
    if name not in __all__:
        raise AttributeError(name)
    homes = ("._cores", "._hardware", "._weights", "._tuned.towers")
    modules = (import_module(home, __package__) for home in homes)
    return next(getattr(module, name) for module in modules if hasattr(module, name))
