"""Recognising a measured model by its weights, whatever folder or object holds them."""

from __future__ import annotations

import os

import numpy as np

from ._cache import open_shelf
from ._checkpoint import Checkpoint
from ._loaded import Snapshot

DEFAULT_ENCODER = "google/siglip2-base-patch16-224"

# One small tensor tells nearly every other model apart, before all the rest is read.
_SAMPLE = "vision_model.post_layernorm.weight"
# The fingerprints of that tensor and of all of them.
_MODELS = {
    DEFAULT_ENCODER: ("a55cdeaef6373ef232ed6d5b92fa409b", "975ea825c8cb362ae43c2337af643feb"),
    "google/siglip-base-patch16-224": (
        "b7db6de8b964ec055d35cbead9c04b26",
        "ea27d48892225aa974e6068abe70477a",
    ),
}
# What their towers' settings are, where the shapes of the weights do not say.
_TOWERS = {
    "num_hidden_layers": 12,
    "num_attention_heads": 12,
    "hidden_act": "gelu_pytorch_tanh",
    "layer_norm_eps": 1e-6,
}


def is_published(name: str) -> bool:
    """Tell whether this is the hub name of a measured model."""
    return name in _MODELS


def published_name(checkpoint: Checkpoint) -> str:
    """Return the hub name of a measured model that has these weights, or else their own name."""
    return checkpoint.once("published name", lambda: _recognise(checkpoint) or checkpoint.source)


def _recognise(checkpoint: Checkpoint) -> str | None:
    towers = map(checkpoint.tower_config, ("text", "vision"))
    if checkpoint.config.get("model_type") != "siglip" or any(
        tower.get(name, value) != value for tower in towers for name, value in _TOWERS.items()
    ):
        return None
    if isinstance(checkpoint, Snapshot):
        found = checkpoint.weights
    elif os.path.isdir(checkpoint.source):
        found = _fingerprint_folder(checkpoint)
    else:
        return None
    return next((name for name, (_, whole) in _MODELS.items() if whole == found), None)


def _fingerprint_folder(checkpoint: Checkpoint) -> str:
    """Read all the weights only if they may be a known model's, and only once for these files."""
    from ._weights import Weights, fingerprint

    weights = Weights(checkpoint)
    sample = fingerprint((name, weights[name]) for name in weights.names() if name == _SAMPLE)
    if sample not in (first for first, _ in _MODELS.values()):
        return ""
    stats = map(os.stat, checkpoint.weight_files())
    versions = [(s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in stats]
    shelf, key = open_shelf("weights"), f"fingerprint:{checkpoint.source!a}:{versions}"
    if known := shelf.get([key]):
        return known[key].tobytes().hex()
    found = fingerprint((name, weights[name]) for name in weights.names())
    shelf.put({key: np.frombuffer(bytes.fromhex(found), np.uint8)})
    return found
