"""SmolVLM on the tuned CPU runtime: a SigLIP tower, a projection and a Llama decoder."""

from __future__ import annotations

import math
from typing import Any

import torch
from torch.nn import functional

from ...encoders._api import Builder, Checkpoint, Hardware, VisionTower, Weights, keep_freed_memory
from .tree import PrefixTree

# Rounding to int8 does the most harm in the decoder's first layers.
_FLOAT_LAYERS = 2
# So many neighbouring tokens of a tree attend together, to only those that one of them sees.
_BLOCK_TOKENS = 48
# Which tokens a block sees, and its mask over them.
_Block = tuple[torch.Tensor, torch.Tensor]


def can_tune(config: dict[str, Any]) -> bool:
    """Tell whether this module computes the model that has this ``config.json``."""
    text = config.get("text_config") or {}
    variants = ("attention_bias", "mlp_bias", "rope_scaling")
    return (
        config.get("model_type") in ("idefics3", "smolvlm")
        and not config.get("quantization_config")
        and text.get("model_type", "llama") == "llama"
        and text.get("hidden_act", "silu") == "silu"
        and (text.get("rope_parameters") or {}).get("rope_type", "default") == "default"
        and not any(map(text.get, variants))
    )


class TunedSmolVLM:
    """Computes the logits of the next token, at the ends of a tree of prompts."""

    def __init__(
        self, checkpoint: Checkpoint, hardware: Hardware, tokens: list[int], kept_as: str | None
    ) -> None:
        from transformers import AutoConfig

        keep_freed_memory()
        config, weights = checkpoint.load(AutoConfig.from_pretrained), Weights(checkpoint)
        text, model = config.text_config, weights / "model"
        make = _Builder(hardware, config.vision_config.to_dict(), kept_as)
        self._image_token, self._block = config.image_token_id, config.scale_factor
        self._tower = VisionTower(model / "vision_model", make)
        self._connect = _linear(make.without_int8(), model / "connector.modality_projection.proj")
        # Most of this table is never looked up, so it stays on disk.
        self._words = model["text_model.embed_tokens.weight"]
        self._layers = [
            _DecoderLayer(
                model / "text_model.layers" / i,
                make.without_int8() if i < _FLOAT_LAYERS else make,
                text,
            )
            for i in range(text.num_hidden_layers)
        ]
        self._norm = _norm(model / "text_model.norm", text)
        is_tied = "lm_head.weight" not in weights.names()
        head = self._words if is_tied else weights["lm_head.weight"]
        # The answers' tokens get float32. The others only show whether the model answers at all.
        self._tokens, self._answer_head = tokens, head[tokens].float()
        self._head = make.linear("lm_head", lambda: head, torch.zeros(len(head)))
        base = (getattr(text, "rope_parameters", None) or vars(text))["rope_theta"]
        self._frequencies = 1 / base ** (torch.arange(0, text.head_dim, 2).float() / text.head_dim)

    def look(self, pixels: torch.Tensor) -> torch.Tensor:
        """Return the image's tokens, each made of a square block of patches."""
        patches = self._tower(pixels)[0]
        side = math.isqrt(len(patches)) // self._block
        blocks = patches.view(side, self._block, side, -1).transpose(1, 2)
        return self._connect(blocks.reshape(side**2, -1)).float()

    def logits(self, image_tokens: torch.Tensor, tree: PrefixTree) -> torch.Tensor:
        """Return an array of shape (prompts, vocabulary)."""
        ids, sees = torch.tensor(tree.ids), tree.sees()
        states = self._words[ids].float()
        states[ids == self._image_token] = image_tokens
        angles = (torch.tensor(tree.positions)[:, None] * self._frequencies).double()
        turns = torch.polar(torch.ones_like(angles), angles)[:, None]
        *layers, final = self._layers
        blocks = _blocks(sees)
        for layer in layers:
            states = layer(states, turns, blocks, slice(None))
        ends = self._norm(final(states, turns, _blocks(sees[tree.ends]), tree.ends))
        logits = self._head(ends).float()
        logits[:, self._tokens] = (ends[:, None] * self._answer_head).sum(dim=-1)
        return logits


class _Builder(Builder):
    """For a thousand patches, bfloat16 products head by head are twice as fast as fused ones."""

    def attend(
        self, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, bias: torch.Tensor | None
    ) -> torch.Tensor:
        if self.hardware.dtype != torch.bfloat16 or bias is not None:
            return super().attend(query, key, value, bias)
        # This shifts all of a query's logits alike, and brings them to where bfloat16 is finer.
        parts = query * query.shape[-1] ** -0.5, key - key.mean(dim=2, keepdim=True), value
        heads = zip(*(part.flatten(0, 1).bfloat16() for part in parts), strict=True)
        return torch.stack([(q @ k.T).softmax(dim=-1) @ v for q, k, v in heads]).view(query.shape)


class _DecoderLayer:
    """One ``LlamaDecoderLayer``."""

    def __init__(self, weights: Weights, make: Builder, config: Any) -> None:
        attention, mlp = weights / "self_attn", weights / "mlp"
        self._heads = [config.num_attention_heads, *2 * [config.num_key_value_heads]]
        self._norm1 = _norm(weights / "input_layernorm", config)
        self._norm2 = _norm(weights / "post_attention_layernorm", config)
        self._qkv = _linear(make, *(attention / f"{part}_proj" for part in "qkv"))
        self._out = _linear(make, attention / "o_proj")
        self._expand = _linear(make, mlp / "gate_proj", mlp / "up_proj")
        self._reduce = _linear(make, mlp / "down_proj")

    def __call__(
        self,
        states: torch.Tensor,
        turns: torch.Tensor,
        blocks: list[_Block],
        rows: slice | list[int],
    ) -> torch.Tensor:
        """Return these rows of the next states, of shape (tokens, width).

        The order of attention's sums depends on the tree, and rounding to int8 would magnify the
        difference. In float64 there is none left, so an answer is the same in any company.
        """
        qkv = self._qkv(self._norm1(states)).double().unflatten(-1, (sum(self._heads), -1))
        query, key, value = qkv.split(self._heads, dim=1)
        query, key = _rotate(query[rows], turns[rows]), _rotate(key, turns)
        mixed = [
            _attend(part, key[seen], value[seen], mask)
            for part, (seen, mask) in zip(query.split(_BLOCK_TOKENS), blocks, strict=True)
        ]
        states = self._out(torch.cat(mixed)).float().add_(states[rows])
        gate, up = self._expand(self._norm2(states)).chunk(2, dim=-1)
        return self._reduce(functional.silu(gate).mul_(up)).float().add_(states)


def _blocks(sees: torch.Tensor) -> list[_Block]:
    return [(seen := part.any(dim=0), part[:, seen]) for part in sees.split(_BLOCK_TOKENS)]


def _attend(
    query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, mask: torch.Tensor
) -> torch.Tensor:
    """Attend, from the shape (tokens, heads, width) to (tokens, heads * width)."""
    parts = (part.transpose(0, 1)[None] for part in (query, key, value))
    mixed = functional.scaled_dot_product_attention(*parts, mask, enable_gqa=True)
    return mixed[0].transpose(0, 1).flatten(1).float()


def _rotate(x: torch.Tensor, turns: torch.Tensor) -> torch.Tensor:
    turned = torch.complex(*x.chunk(2, dim=-1)).mul_(turns)
    # Queries and keys alike come out with their halves interleaved, which keeps their products.
    return torch.view_as_real(turned).flatten(-2)


def _linear(make: Builder, *parts: Weights) -> Any:
    """Return one layer without a bias, whose output is that of these layers, side by side."""
    weights = [part["weight"] for part in parts]
    bias = torch.zeros(sum(map(len, weights)))
    return make.linear("+".join(part.prefix for part in parts), lambda: torch.cat(weights), bias)


def _norm(weights: Weights, config: Any) -> Any:
    weight = weights["weight"].to(torch.float32, copy=True)
    return lambda x: functional.rms_norm(x, weight.shape, weight, config.rms_norm_eps)
