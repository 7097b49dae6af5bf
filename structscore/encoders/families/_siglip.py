"""SigLIP and the fixed-resolution SigLIP 2, which share one architecture."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np
import torch
from PIL import Image
from torch.nn import functional

from .._cores import in_background
from .._frame import FRAME, coverage
from .._identity import DEFAULT_IDENTITY
from .._loaded import Snapshot
from .._model import PoolingModel
from .._tuned.building import Builder, Int8Plan
from .._tuned.linear import Function
from .._tuned.towers import TextTower, VisionTower
from .._weights import Weights
from .._words import WORD_PROMPT, CommonWords, file_of
from ._family import Family, SquareFamily
from ._naflex import NaFlex

_TOWER = {
    "num_hidden_layers": 12,
    "num_attention_heads": 12,
    "hidden_act": "gelu_pytorch_tanh",
    "layer_norm_eps": 1e-6,
}
# This is for the default model. In its last four vision layers, 2 to 6% of the neurons are active.
_MEASURED_PLAN = Int8Plan(
    block=32,
    in_float=tuple(f"vision_model.encoder.layers.0.{n}" for n in ("self_attn.out_proj", "mlp.fc2")),
    sparse=tuple(f"vision_model.encoder.layers.{i}." for i in range(8, 12)),
)
# Keeps a box far from the attention's peak from underflowing to 0 / 0.
_LOWEST_LOGIT = -70.0


class Siglip(SquareFamily, PoolingModel):
    """Images are stretched to a square; texts are padded to full length, with no mask."""

    has_tuned_runtime = True
    defaults: ClassVar[dict[str, dict[str, Any]]] = {
        "text": _TOWER | {"max_position_embeddings": 64},
        "vision": _TOWER | {"image_size": 224, "patch_size": 16},
        "processor": {"image_mean": 0.5, "image_std": 0.5},
    }

    def with_own_code(self) -> Family:
        # Regions are computed from the head's parts, which bypasses any code around the head. If
        # such code changes the vectors, a family without regions runs the model instead.
        side, generator = self.vision_config["image_size"], torch.Generator().manual_seed(0)
        with self._running():
            pixels = torch.randn(1, 3, side, side, generator=generator).to(self.hardware.device)
            own = functional.normalize(self._features("image", pixel_values=pixels).float())
            ours = functional.normalize(self._encode_pixels(pixels).float())
        rounding = max(1e-5, torch.finfo(self.hardware.dtype).eps)
        is_same = own.shape == ours.shape and torch.allclose(own, ours, atol=rounding)
        return self if is_same else NaFlex(self.checkpoint, self.hardware)

    def load_ahead(self) -> None:
        def load() -> object:
            return self.tokenizer, self._tower("text"), self._tower("vision"), self._head

        # A download stays in the caller's thread, where it can be interrupted.
        is_on_disk = self.checkpoint.optional_file("model.safetensors", download=False)
        if is_on_disk and self.hardware.is_tuned and torch.get_num_threads() > 1:
            self._part("loader", lambda: in_background(load))

    def known_texts(self, texts: Sequence[str]) -> dict[str, np.ndarray]:
        if not (self.hardware.takes_shortcuts and any(t.startswith(WORD_PROMPT) for t in texts)):
            return {}
        if not (path := file_of(self.known_as)).exists():
            return {}
        return self._part("common words", lambda: CommonWords(path), shared=True).get(texts)

    def encode_tokens(self, images: Sequence[Image.Image]) -> torch.Tensor:
        return self._over_images(self._trunk, images).view(torch.uint8)

    def pool(self, tokens: torch.Tensor, boxes: np.ndarray) -> torch.Tensor:
        config, grid = self.vision_config, math.isqrt(tokens.shape[1])
        # Where patches do not tile the input exactly, its last few pixels are never seen.
        extent = FRAME * grid * config["patch_size"] / config["image_size"]
        seen = np.minimum(boxes, [extent - 1, extent - 1, extent, extent])
        shares = torch.from_numpy(coverage(seen, grid, extent)).to(tokens.device, non_blocking=True)
        head = partial(self._head, shares=shares)
        return self._run("image", head, tokens.view(self.hardware.dtype))

    def project(self, tokens: torch.Tensor) -> torch.Tensor:
        with self._running():
            return self._head.each_patch(tokens.view(self.hardware.dtype))

    def _encode_ids(self, rows: list[list[int]]) -> torch.Tensor:
        ids = torch.tensor(self.tokenizer.pad(rows, self.length, self.tokenizer.pads_left))
        if not self.hardware.is_tuned:
            return self._features("text", input_ids=ids)
        return self._tower("text")(ids)

    def _encode_pixels(self, pixels: torch.Tensor) -> torch.Tensor:
        patches = self._trunk(pixels)
        whole = patches.new_ones(1, patches.shape[1], dtype=torch.float32)
        return self._head(patches, whole)[:, 0]

    def _trunk(self, pixels: torch.Tensor) -> torch.Tensor:
        if not self.hardware.is_tuned:
            return self._network.vision_model(pixel_values=pixels.to(self.hardware.dtype))[0]
        return self._tower("vision")(pixels)

    def _tower(self, name: str) -> Function:
        kind = TextTower if name == "text" else VisionTower
        return self._part(f"{name} tower", lambda: kind(*self._tuned_parts(name)))

    @property
    def _head(self) -> RegionHead | ModuleHead:
        if isinstance(self.checkpoint, Snapshot):
            return ModuleHead(self._network.vision_model.head)
        return self._part("head", self._tuned_head if self.hardware.is_tuned else self._plain_head)

    def _tuned_parts(self, tower: str) -> tuple[Weights, Builder]:
        config = self.text_config if tower == "text" else self.vision_config
        is_default = self.identity == DEFAULT_IDENTITY
        # A folder may be one of many that a training run saves, so its weights are not cached.
        cache_key = self.identity if is_default or not self.checkpoint.is_folder else None
        builder = Builder(
            self.hardware, config, cache_key, _MEASURED_PLAN if is_default else Int8Plan()
        )
        return Weights(self.checkpoint) / f"{tower}_model", builder

    def _tuned_head(self) -> RegionHead:
        weights, builder = self._tuned_parts("vision")
        head = weights / "head"
        weight, bias = head["attention.in_proj_weight"], head["attention.in_proj_bias"]
        norm, mlp = builder.norm(head / "layernorm"), builder.feed_forward(head / "mlp")
        return RegionHead(
            _logits(builder.config["num_attention_heads"], head["probe"], weight, bias),
            builder.linear(
                f"{head.prefix}attention.values.", lambda: weight.chunk(3)[2], bias.chunk(3)[2]
            ),
            builder.project(head / "attention.out_proj"),
            lambda x: mlp(norm(x)),
        )

    def _plain_head(self) -> RegionHead:
        head, dtype = self._network.vision_model.head, self.hardware.dtype
        attention = head.attention
        weight, bias = attention.in_proj_weight, attention.in_proj_bias
        return RegionHead(
            _logits(attention.num_heads, head.probe, weight, bias),
            lambda x: functional.linear(x, weight.chunk(3)[2], bias.chunk(3)[2]),
            lambda x: attention.out_proj(x.to(dtype)),
            lambda x: head.mlp(head.layernorm(x.to(dtype))),
        )


class RegionHead:
    """Many regions from one pass: the attention head, confined to each box in turn.

    The log of a box's share of each patch is added to that patch's logit. The head has one
    learned query, so each patch has one logit for each attention head, and the softmax under all
    the boxes together is two matrix products.
    """

    def __init__(
        self, logits: torch.Tensor, values: Function, out: Function, mlp: Function
    ) -> None:
        self._logits, self._values, self._out, self._mlp = logits, values, out, mlp

    def __call__(self, patches: torch.Tensor, shares: torch.Tensor) -> torch.Tensor:
        """Map tokens (images, patches, width) and shares (boxes, patches) to each box's vector."""
        logits = patches.float() @ self._logits
        weights = (logits - logits.amax(1, keepdim=True)).clamp(min=_LOWEST_LOGIT).exp()
        values = self._values(patches).float().view(*weights.shape, -1)
        sums = shares @ (weights[..., None] * values).flatten(2)
        means = sums.unflatten(2, values.shape[2:]) / (shares @ weights)[..., None]
        pooled = self._out(means.flatten(2)).float()
        return pooled + self._mlp(pooled)

    def each_patch(self, patches: torch.Tensor) -> torch.Tensor:
        """Map tokens to one vector each, by the value and output projections alone.

        The head's MLP expects a whole picture's mean, and blurs what a single patch holds.
        """
        return self._out(self._values(patches)).float()


class ModuleHead:
    """Like ``RegionHead``, but calls a loaded model's layers, so that adapters and hooks count."""

    def __init__(self, head: Any) -> None:
        self._head = head

    def __call__(self, patches: torch.Tensor, shares: torch.Tensor) -> torch.Tensor:
        head, bias = self._head, shares.log().to(patches.dtype)
        probes = head.probe.repeat(len(patches), len(bias), 1)
        pooled = head.attention(probes, patches, patches, attn_mask=bias)[0]
        return pooled + head.mlp(head.layernorm(pooled))

    def each_patch(self, patches: torch.Tensor) -> torch.Tensor:
        alone = patches.flatten(0, 1)[:, None]
        probes = self._head.probe.repeat(len(alone), 1, 1)
        return self._head.attention(probes, alone, alone)[0].reshape(patches.shape)


def _logits(
    heads: int, probe: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor
) -> torch.Tensor:
    """Return the matrix that maps a token to its logit for each attention head."""
    query_weight, key_weight, _ = weight.float().chunk(3)
    query = (query_weight @ probe.float().flatten() + bias.float().chunk(3)[0]).view(heads, -1)
    query = query * query.shape[1] ** -0.5
    # The keys' bias moves all of a head's logits alike, which a softmax ignores.
    return torch.einsum("hk,hkw->wh", query, key_weight.unflatten(0, (heads, -1)))
