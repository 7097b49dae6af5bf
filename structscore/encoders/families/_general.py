"""Any transformers model whose ``get_image_features`` and ``get_text_features`` give vectors."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from PIL import Image

from .._checkpoint import Checkpoint
from .._frame import tall_enough
from .._hardware import Hardware
from ._family import Family

_USUAL_LENGTH = 512


class General(Family):
    """The model's own processor prepares each input alone.

    Only inputs of one shape share a pass. Nothing is padded, so no vector depends on its batch,
    whatever the model makes of padding.
    """

    folds_case = False
    needs_square_crops = True

    def __init__(self, checkpoint: Checkpoint, hardware: Hardware) -> None:
        super().__init__(checkpoint, hardware)
        # No published BLIP has the weights that these methods use, so they would be random.
        if not checkpoint.has_towers() or checkpoint.config.get("model_type") == "blip":
            raise self._unsupported()
        self.length = self._text_length()

    def encode_images(self, images: Sequence[Image.Image]) -> torch.Tensor:
        prepare = self._part("image processor", self.checkpoint.image_processor, shared=True)

        def tower(some: Sequence[Image.Image]) -> torch.Tensor:
            inputs = [prepare(images=[tall_enough(image)], return_tensors="pt") for image in some]
            return self._by_shape("image", inputs)

        return self._run("image", tower, images)

    def _text_length(self) -> int:
        positions = self.checkpoint.tower_config("text").get("max_position_embeddings")
        # RoBERTa's first two positions are not for words, which its tokenizer knows.
        return min(positions or _USUAL_LENGTH, self.tokenizer.longest)

    def _encode_ids(self, rows: list[list[int]]) -> torch.Tensor:
        ids = (torch.tensor([row]) for row in rows)
        inputs = [{"input_ids": row, "attention_mask": torch.ones_like(row)} for row in ids]
        return self._by_shape("text", inputs)

    def _by_shape(self, tower: str, inputs: Sequence[Mapping[str, torch.Tensor]]) -> torch.Tensor:
        """Return one row for each input, which is a batch of one."""
        groups: dict[tuple[Any, ...], list[int]] = {}
        for position, tensors in enumerate(inputs):
            groups.setdefault(tuple(x.shape for x in tensors.values()), []).append(position)
        rows: dict[int, torch.Tensor] = {}
        for group in groups.values():
            batch = {name: torch.cat([inputs[i][name] for i in group]) for name in inputs[0]}
            rows.update(zip(group, self._features(tower, **batch), strict=True))
        return torch.stack([rows[position] for position in range(len(inputs))])
