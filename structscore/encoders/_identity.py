"""One name for all that a model's outputs depend on: its weights and its preprocessing."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ._cache import disk_cache
from ._checkpoint import Checkpoint, digest, find_checkpoint, model_files, read_json, version_of
from ._loaded import Snapshot, without_metadata
from ._tokenizer import describe_tokenizer

DEFAULT_ENCODER = "google/siglip2-base-patch16-224"
DEFAULT_IDENTITY = f"{DEFAULT_ENCODER}@75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2"

# This small tensor is compared first, so that nearly every other model is not read in full.
_CHECKSUM_TENSOR = "vision_model.post_layernorm.weight"
_DEFAULT_DIGESTS = {
    "sample": "a55cdeaef6373ef232ed6d5b92fa409b",
    "weights": "975ea825c8cb362ae43c2337af643feb",
    "preprocessing": "25f9f6d11a968df7176c770c06e0be3f",
}
# The settings of its towers that the shapes of the weights do not reveal.
_DEFAULT_TOWER = {
    "num_hidden_layers": 12,
    "num_attention_heads": 12,
    "hidden_act": "gelu_pytorch_tanh",
    "layer_norm_eps": 1e-6,
}
_IMAGE_NUMBERS = ("resample", "rescale_factor", "image_mean", "image_std")
_IMAGE_SWITCHES = ("do_rescale", "do_normalize", "do_center_crop")
_LARGE_FILE_BYTES = 2**24


def model_identity(name_or_folder: str | os.PathLike[str]) -> str:
    """Return the identity of any transformers checkpoint, without loading the model.

    That is "name@commit" for a model on the hub, and for a folder a digest of the files that
    hold weights or settings. The default encoder has one identity, whatever holds it.
    """
    return identity_of(find_checkpoint(name_or_folder))


def identity_of(checkpoint: Checkpoint) -> str:
    """Return the identity of a checkpoint, or of a loaded model that runs no user's code."""
    return checkpoint.once("identity", partial(_identify, checkpoint))


def _identify(checkpoint: Checkpoint) -> str:
    name = f"{checkpoint.source}@{checkpoint.revision}"
    # A model on the hub is compared with the default only if it is another commit of that.
    is_local = checkpoint.is_folder or isinstance(checkpoint, Snapshot)
    is_other_commit = checkpoint.source == DEFAULT_ENCODER and name != DEFAULT_IDENTITY
    if (is_local or is_other_commit) and _is_default(checkpoint):
        return DEFAULT_IDENTITY
    if not checkpoint.is_folder:
        return name
    folder = checkpoint.folder
    files = [(p.relative_to(folder).as_posix(), _digest_file(p)) for p in model_files(folder)]
    return f"files:{digest(files)}"


def hash_files(*paths: Path) -> str:
    """Return the SHA-256 of the files' bytes, one file after another."""
    hashed = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            while block := file.read(2**22):
                hashed.update(block)
    return hashed.hexdigest()


def _digest_file(path: Path) -> str:
    if path.name.endswith("config.json"):
        return digest(json.dumps(without_metadata(read_json(path)), sort_keys=True))
    if path.stat().st_size <= _LARGE_FILE_BYTES:
        return hash_files(path)
    key = f"sha256:{digest(str(path), version_of(path))}"
    return _cached_digest(key, partial(hash_files, path))


def _is_default(checkpoint: Checkpoint) -> bool:
    towers = map(checkpoint.tower_config, ("text", "vision"))
    if checkpoint.config.get("model_type") != "siglip" or any(
        tower.get(name, value) != value
        for tower in towers
        for name, value in _DEFAULT_TOWER.items()
    ):
        return False
    expected = _DEFAULT_DIGESTS["weights"], _DEFAULT_DIGESTS["preprocessing"]
    if isinstance(checkpoint, Snapshot):
        is_same = checkpoint.weights == expected[0] and checkpoint.has_its_own_layers()
        return is_same and _digest_preprocessing(checkpoint) == expected[1]
    from ._weights import Weights, fingerprint

    weights = Weights(checkpoint)
    sample = fingerprint(
        (name, weights[name]) for name in weights.names() if name == _CHECKSUM_TENSOR
    )

    def read() -> str:
        whole = fingerprint((name, weights[name]) for name in weights.names())
        return digest(whole, whole == expected[0] and _digest_preprocessing(checkpoint))

    key = f"default:{digest(checkpoint.source, checkpoint.revision)}"
    return sample == _DEFAULT_DIGESTS["sample"] and _cached_digest(key, read) == digest(*expected)


def _digest_preprocessing(checkpoint: Checkpoint) -> str:
    """Digest what the settings mean, since each version of transformers writes them its own way."""
    saved: dict[str, Any] = checkpoint.image_settings()
    numbers = [np.asarray(saved.get(name), dtype=float).tolist() for name in _IMAGE_NUMBERS]
    switches = [bool(saved.get(name)) for name in _IMAGE_SWITCHES]
    return digest(numbers, switches, describe_tokenizer(checkpoint.tokenizer()))


def _cached_digest(key: str, compute: Callable[[], str]) -> str:
    """Return a digest that takes seconds, from the user's cache if a run has left it there."""
    if known := disk_cache().get([key]):
        return known[key].tobytes().hex()
    disk_cache().put({key: np.frombuffer(bytes.fromhex(found := compute()), np.uint8)})
    return found
