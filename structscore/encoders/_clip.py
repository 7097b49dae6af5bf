"""CLIP, as transformers runs it: whole images and exact crops."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, ClassVar

import torch

from ._dual_encoder import DualEncoder
from ._weights import weight_files


class Clip(DualEncoder):
    """Images are centre-cropped; texts are padded only to the longest in their batch."""

    text_defaults: ClassVar[dict[str, Any]] = {"max_position_embeddings": 77}
    vision_defaults: ClassVar[dict[str, Any]] = {"image_size": 224}
    processor_defaults: ClassVar[dict[str, Any]] = {
        "do_center_crop": True,
        "image_mean": (0.48145466, 0.4578275, 0.40821073),
        "image_std": (0.26862954, 0.26130258, 0.27577711),
    }

    def _encode_ids(self, rows: list[list[int]]) -> torch.Tensor:
        # Attention is causal and the end token is read, so the padding after it needs no mask.
        ids = torch.tensor(self.tokenizer.pad(rows, max(map(len, rows))))
        states = self._network.text_model(ids.to(self.hardware.device))
        return self._network.text_projection(states.pooler_output)

    def _encode_pixels(self, pixels: torch.Tensor) -> torch.Tensor:
        states = self._network.vision_model(pixels.to(self.hardware.dtype))
        return self._network.visual_projection(states.pooler_output)

    @property
    def _network(self) -> Any:
        return self._part("network", self._load_network)

    def _load_network(self) -> Any:
        import transformers
        from packaging.version import Version

        is_recent = Version(transformers.__version__) >= Version("4.56")
        # Given a name on the hub and a .bin file, transformers would go online to convert it.
        folder = weight_files(self.checkpoint)[0].parent
        network, report = replace(self.checkpoint, source=str(folder)).load(
            transformers.CLIPModel.from_pretrained,
            output_loading_info=True,
            **{"dtype" if is_recent else "torch_dtype": self.hardware.dtype},
        )
        if missing := sorted(report["missing_keys"]):
            raise OSError(
                f"The encoder {self.name!r} lacks {len(missing)} weights, such as {missing[0]}. "
                "Save the whole model, with both towers."
            )
        return network.to(self.hardware.device).eval().requires_grad_(False)
