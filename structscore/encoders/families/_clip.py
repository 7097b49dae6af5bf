"""CLIP, as transformers runs it."""

from __future__ import annotations

from collections.abc import Sequence
from threading import get_ident
from typing import Any, ClassVar

import torch
from PIL import Image
from torch.nn import functional

from .._model import PatchModel
from ._family import SquareFamily


class Clip(SquareFamily, PatchModel):
    """Images are centre-cropped; texts are padded only to the longest in their batch.

    CLIP's own last tokens say little about their places. As in ClearCLIP (Lan et al., 2024), a
    patch's vector comes from the last layer's attention alone, with the queries in place of the
    keys, and with neither the residual nor the MLP.
    """

    defaults: ClassVar[dict[str, dict[str, Any]]] = {
        "text": {"max_position_embeddings": 77},
        "vision": {"image_size": 224},
        "processor": {
            "do_center_crop": True,
            "image_mean": (0.48145466, 0.4578275, 0.40821073),
            "image_std": (0.26862954, 0.26130258, 0.27577711),
        },
    }

    @property
    def sees_center(self) -> bool:
        return self._preprocessing.keeps_center_square()

    def encode_patches(self, images: Sequence[Image.Image]) -> tuple[torch.Tensor, torch.Tensor]:
        vectors = self._over_images(self._whole_and_patches, images)
        return vectors[:, 0], vectors[:, 1:]

    def _encode_ids(self, rows: list[list[int]]) -> torch.Tensor:
        # Attention is causal and the end token is read, so the padding after it needs no mask.
        ids = torch.tensor(self.tokenizer.pad(rows, max(map(len, rows))))
        return self._features("text", input_ids=ids)

    def _encode_pixels(self, pixels: torch.Tensor) -> torch.Tensor:
        return self._features("image", pixel_values=pixels)

    def _whole_and_patches(self, pixels: torch.Tensor) -> torch.Tensor:
        tower = self._network.vision_model
        last, by_thread = tower.encoder.layers[-1], {}
        with last.layer_norm1.register_forward_hook(
            lambda module, inputs, output: by_thread.update({get_ident(): output})
        ):
            whole = self._encode_pixels(pixels)
        attention, states = last.self_attn, by_thread[get_ident()]
        query, value = (
            project(states).unflatten(-1, (attention.num_heads, -1)).transpose(1, 2)
            for project in (attention.q_proj, attention.v_proj)
        )
        mixed = functional.scaled_dot_product_attention(query, query, value)
        patches = attention.out_proj(mixed.transpose(1, 2).flatten(2))[:, 1:]
        patches = self._network.visual_projection(tower.post_layernorm(patches))
        return torch.cat([whole[:, None], patches], dim=1)
