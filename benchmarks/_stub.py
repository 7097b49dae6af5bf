"""The default encoder with towers that cost nothing, and give outputs of the real shapes.

The tokenizer, the preprocessing, the caches and the trained head are the real ones.
"""

import torch

from structscore.encoders.families._siglip import Siglip

_generator = torch.Generator().manual_seed(0)
_TOKENS = torch.randn(196, 768, generator=_generator)
_TEXTS = torch.randn(10_007, 768, generator=_generator)


class _PoolingHead:
    def __call__(self, tokens: torch.Tensor, shares: torch.Tensor) -> torch.Tensor:
        return tokens[..., :1, :].float() * shares[:, :1]

    def each_patch(self, tokens: torch.Tensor) -> torch.Tensor:
        return tokens.float()


def stub_towers() -> None:
    """Replace both towers for the rest of the process. Give no encoder a cache folder after it."""
    Siglip._trunk = lambda model, pixels: (_TOKENS + pixels[:, :1, 0, :1]).to(model.hardware.dtype)
    Siglip._encode_ids = lambda model, rows: _TEXTS[[hash(tuple(r)) % len(_TEXTS) for r in rows]]
    Siglip._head, Siglip.load_ahead = _PoolingHead(), lambda model: None
