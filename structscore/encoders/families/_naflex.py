"""SigLIP 2 with NaFlex, which keeps each image's proportions."""

from __future__ import annotations

import torch

from ._general import General


class NaFlex(General):
    """Texts are in lower case and padded to full length, with no mask, as in every SigLIP."""

    folds_case = True
    needs_square_crops = False

    def _text_length(self) -> int:
        return self.checkpoint.tower_config("text").get("max_position_embeddings", 64)

    def _encode_ids(self, rows: list[list[int]]) -> torch.Tensor:
        ids = torch.tensor(self.tokenizer.pad(rows, self.length, self.tokenizer.pads_left))
        return self._features("text", input_ids=ids)
