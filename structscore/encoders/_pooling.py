"""Many regions from one pass: SigLIP's attention head, confined to each box in turn."""

from __future__ import annotations

import torch

from ._operators import Operators
from ._weights import Weights

# Keeps a box far from the attention's peak from underflowing to 0 / 0.
_LOWEST_LOGIT = -70.0


class RegionHead:
    """The head, with the log of a box's share of each patch added to that patch's logit.

    The head has one learned query, so each patch has one logit for each attention head, and
    the softmax under all the boxes together is two matrix products.
    """

    def __init__(self, tower: Weights, make: Operators) -> None:
        head, heads = tower / "head", make.config["num_attention_heads"]
        attention = head / "attention"
        query_weight, key_weight, value_weight = attention["in_proj_weight"].float().chunk(3)
        query_bias, _, value_bias = attention["in_proj_bias"].float().chunk(3)
        query = (query_weight @ head["probe"].float().flatten() + query_bias).view(heads, -1)
        query = query * query.shape[1] ** -0.5
        # The keys' bias moves all of a head's logits alike, which a softmax ignores.
        logits = torch.einsum("hk,hkw->wh", query, key_weight.unflatten(0, (heads, -1)))
        self._logits = logits.to(make.hardware.device)
        self._values = make.linear(value_weight, value_bias)
        self._out = make.project(attention / "out_proj")
        self._norm, self._mlp = make.norm(head / "layernorm"), make.feed_forward(head / "mlp")

    def __call__(self, patches: torch.Tensor, shares: torch.Tensor) -> torch.Tensor:
        """Map tokens (patches, width) and shares (boxes, patches) to vectors (boxes, width)."""
        logits = patches.float() @ self._logits
        weights = (logits - logits.amax(0)).clamp(min=_LOWEST_LOGIT).exp()
        values = self._values(patches).float().view(*weights.shape, -1)
        sums = shares @ (weights[..., None] * values).flatten(1)
        means = sums.view(len(shares), *values.shape[1:]) / (shares @ weights)[..., None]
        pooled = self._out(means.flatten(1)).float()
        return pooled + self._mlp(self._norm(pooled))

    def each_patch(self, patches: torch.Tensor) -> torch.Tensor:
        """Map tokens to one vector each, by the value and output projections alone.

        The head's MLP expects a whole picture's mean, and blurs what a single patch holds.
        """
        return self._out(self._values(patches)).float()
