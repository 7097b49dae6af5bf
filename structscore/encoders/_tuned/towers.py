"""SigLIP's two towers, for inference. In both, every token attends to every other."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import torch
from torch.nn import functional

from .._weights import Weights
from .building import Builder
from .linear import Function
from .merging import merge_alike


class VisionTower:
    """From pixels to the tokens that the attention head reads."""

    def __init__(self, weights: Weights, builder: Builder) -> None:
        self._dtype = builder.hardware.dtype
        self._kernel = builder.place(weights["embeddings.patch_embedding.weight"])
        self._bias = builder.place(weights["embeddings.patch_embedding.bias"])
        self._positions = builder.place(weights["embeddings.position_embedding.weight"])
        self._layers = _layers(weights, builder)
        self._norm = builder.norm(weights / "post_layernorm")

    def __call__(self, pixels: torch.Tensor) -> torch.Tensor:
        patches = functional.conv2d(pixels, self._kernel, self._bias, stride=self._kernel.shape[-1])
        states = (patches.flatten(2).mT + self._positions).contiguous()
        for layer in self._layers:
            states = layer(states)
        return self._norm(states).to(self._dtype)


class TextTower:
    """From token ids, padded to full length, to the vector that the last position holds."""

    def __init__(self, weights: Weights, builder: Builder) -> None:
        # Most of this table is never looked up, so it stays on disk.
        self._words = weights["embeddings.token_embedding.weight"]
        self._positions = builder.place(weights["embeddings.position_embedding.weight"])
        self._layers = _layers(weights, builder)
        self._norm = builder.norm(weights / "final_layer_norm")
        self._head = builder.project(weights / "head")
        self._merges = builder.hardware.takes_shortcuts
        if self._merges:
            self._layers[0].qkv = partial(_sharing_padding, self._layers[0].qkv)

    def __call__(self, ids: torch.Tensor) -> torch.Tensor:
        states = self._words[ids].to(self._positions) + self._positions
        *layers, final = self._layers
        biases = None
        for layer in layers:
            states = layer(states, biases)
            if self._merges and biases is None:
                states, biases = merge_alike(states)
                # A blank text rounds the length up. oneDNN keeps a kernel for each new shape,
                # and those split the freed memory, so that the process would grow and grow.
                if blank := -states.shape[1] % (2 * len(ids)):
                    states = functional.pad(states, (0, 0, 0, blank))
                    biases.append(states.new_zeros(blank))
        return self._head(self._norm(final(states, biases, last_token=True)[: len(ids)]))


class Layer:
    """One ``SiglipEncoderLayer``."""

    def __init__(self, weights: Weights, builder: Builder) -> None:
        attention = weights / "self_attn"
        self._heads, self._attend = builder.config["num_attention_heads"], builder.attend
        self._norm1, self._norm2 = (builder.norm(weights / f"layer_norm{i}") for i in (1, 2))
        self.qkv = builder.project(*(attention / f"{part}_proj" for part in "qkv"))
        self._out = builder.project(attention / "out_proj")
        self._mlp = builder.feed_forward(weights / "mlp")

    def __call__(
        self,
        states: torch.Tensor,
        biases: Sequence[torch.Tensor] | None = None,
        *,
        last_token: bool = False,
    ) -> torch.Tensor:
        """Update the states, of shape (sequences, tokens, width).

        With ``biases``, the sequences differ in length and lie end to end, in the shape
        (1, tokens, width). Each has a bias for the attention to each of its tokens.
        With ``last_token``, the result is that token alone, in the shape (sequences, width).
        """
        qkv = self.qkv(self._norm1(states)).unflatten(-1, (3, self._heads, -1))
        lengths = [len(bias) for bias in biases] if biases else [states.shape[1]]
        parts = []
        for part, bias in zip(qkv.split(lengths, dim=1), biases or [None], strict=True):
            query, key, value = part.permute(2, 0, 3, 1, 4)
            query = query[:, :, -1:].contiguous() if last_token else query
            parts.append(self._attend(query, key, value, bias).transpose(1, 2))
        mixed = (torch.cat(parts, dim=1) if biases else parts[0]).flatten(2)
        if last_token:
            states = torch.cat([part[:, -1] for part in states.split(lengths, dim=1)])
            mixed = mixed.flatten(0, 1)
        states = self._out(mixed).float().add_(states)
        return self._mlp(self._norm2(states)).float().add_(states)


def _sharing_padding(project: Function, states: torch.Tensor) -> torch.Tensor:
    """Project once the positions that are equal in all the texts, as their padding is at first."""
    projected = project(states[:1]).repeat(len(states), 1, 1)
    if (differs := (states != states[0]).any(dim=0).any(dim=1)).any():
        projected[1:, differs] = project(states[1:, differs])
    return projected


def _layers(weights: Weights, builder: Builder) -> list[Layer]:
    count = builder.config["num_hidden_layers"]
    return [Layer(weights / "encoder.layers" / i, builder) for i in range(count)]
