"""SigLIP and the fixed-resolution SigLIP 2, which share one architecture."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import torch
from PIL import Image

from ._dual_encoder import DualEncoder
from ._frame import FRAME, coverage
from ._hardware import default_settings
from ._model import PoolingModel
from ._operators import Operators
from ._pooling import RegionHead
from ._towers import TextTower, VisionTower
from ._weights import Weights

_TOWER = {
    "num_hidden_layers": 12,
    "num_attention_heads": 12,
    "hidden_act": "gelu_pytorch_tanh",
    "layer_norm_eps": 1e-6,
}


class Siglip(DualEncoder, PoolingModel):
    """Images are stretched to a square; texts are padded to full length, with no mask."""

    text_defaults: ClassVar[dict[str, Any]] = _TOWER | {"max_position_embeddings": 64}
    vision_defaults: ClassVar[dict[str, Any]] = _TOWER | {"image_size": 224, "patch_size": 16}
    processor_defaults: ClassVar[dict[str, Any]] = {"image_mean": 0.5, "image_std": 0.5}

    def encode_patches(self, images: Sequence[Image.Image]) -> np.ndarray:
        # numpy has no bfloat16, so tokens travel as their bytes.
        return self._over_images(self._trunk, images).view(torch.uint8).cpu().numpy()

    @default_settings()
    def pool(self, patches: np.ndarray, boxes: np.ndarray) -> torch.Tensor:
        device, config = self.hardware.device, self.vision_config
        grid = math.isqrt(len(patches))
        # Where patches do not tile the input exactly, its last few pixels are never seen.
        extent = FRAME * grid * config["patch_size"] / config["image_size"]
        seen = np.minimum(boxes, [extent - 1, extent - 1, extent, extent])
        shares = torch.from_numpy(coverage(seen, grid, extent)).to(device)
        return self._head(torch.tensor(patches, device=device).view(self.hardware.dtype), shares)

    @default_settings()
    def project(self, patches: np.ndarray) -> torch.Tensor:
        tokens = torch.tensor(patches, device=self.hardware.device).view(self.hardware.dtype)
        return self._head.each_patch(tokens)

    def _encode_ids(self, rows: list[list[int]]) -> torch.Tensor:
        tower = self._part("text tower", self._load_text_tower)
        return tower(torch.tensor(self.tokenizer.pad(rows, self.length, self.tokenizer.pads_left)))

    def _encode_pixels(self, pixels: torch.Tensor) -> torch.Tensor:
        patches = self._trunk(pixels)
        whole = patches.new_ones(1, patches.shape[1], dtype=torch.float32)
        return torch.cat([self._head(tokens, whole) for tokens in patches])

    def _trunk(self, pixels: torch.Tensor) -> torch.Tensor:
        return self._part("vision tower", lambda: VisionTower(*self._vision_parts()))(pixels)

    @property
    def _head(self) -> RegionHead:
        return self._part("head", lambda: RegionHead(*self._vision_parts()))

    def _vision_parts(self) -> tuple[Weights, Operators]:
        weights = Weights(self.checkpoint) / "vision_model"
        return weights, Operators(self.hardware, self.vision_config)

    def _load_text_tower(self) -> TextTower:
        make = Operators(self.hardware, self.text_config)
        merges = self.hardware.takes_shortcuts
        return TextTower(Weights(self.checkpoint) / "text_model", make, merges)
