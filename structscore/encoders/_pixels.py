"""A checkpoint's image preprocessing, done with Pillow as it was in training."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch.nn import functional

from ._frame import Crop, cut_center, resize_shorter_side


class Preprocessing:
    """Turn images into a model's input, by the settings of its image processor."""

    def __init__(self, settings: dict[str, Any], side: int) -> None:
        self._side = side
        self._resample = int(settings.get("resample", Image.Resampling.BICUBIC))
        self._size: int | tuple[int, int] = (side, side)
        if settings.get("do_center_crop"):
            size = settings.get("size", side)
            size = size if isinstance(size, dict) else {"shortest_edge": size}
            self._size = size.get("shortest_edge") or (size["width"], size["height"])
        rescales, normalizes = settings.get("do_rescale", True), settings.get("do_normalize", True)
        self._scale = settings.get("rescale_factor", 1 / 255) if rescales else 1.0
        moments = (settings["image_mean"], settings["image_std"]) if normalizes else (0, 1)
        self._moments = [torch.tensor(m, dtype=torch.float32).view(-1, 1, 1) for m in moments]

    def fit(self, image: Image.Image) -> Image.Image:
        """Bring an image to the model's size, as its processor does."""
        if isinstance(self._size, int):
            image = resize_shorter_side(image, self._size, self._resample)
        else:
            image = image.resize(self._size, self._resample)
        return cut_center(image, self._side, self._side)

    def keeps_center_square(self) -> bool:
        """Tell whether ``fit`` keeps the centre square, and not the whole image."""
        if self._size not in (self._side, (self._side, self._side)):
            raise ValueError(
                f"The image processor resizes to {self._size} and then crops to {self._side}, so "
                "the patches cover neither the image nor its centre square. Use regions='exact'."
            )
        return self._size == self._side

    def stretch(self, image: Image.Image) -> Image.Image:
        """Bring the whole of an image to the model's size, with no centre crop."""
        return image.resize((self._side, self._side), self._resample)

    def stack(self, images: Sequence[Image.Image], device: torch.device) -> torch.Tensor:
        """Return the float32 input for images of the model's size."""
        return self._normalise(_upload(np.stack(list(map(np.asarray, images))), device).float())

    def cut(self, crops: Sequence[Crop], device: torch.device) -> torch.Tensor:
        """Return the input for each crop, stretched on the device with a filter like Pillow's."""
        mode = "bilinear" if self._resample == Image.Resampling.BILINEAR else "bicubic"
        size, resized, uploaded = (self._side, self._side), [], None
        for image, (left, top, right, bottom) in crops:
            if image is not uploaded:
                whole, uploaded = _upload(np.array(image)[None], device), image
            part = whole[..., top:bottom, left:right].float()
            resized.append(functional.interpolate(part, size, mode=mode, antialias=True))
        return self._normalise(torch.cat(resized).round().clamp(0, 255))

    def _normalise(self, pixels: torch.Tensor) -> torch.Tensor:
        mean, std = (moment.to(pixels.device, non_blocking=True) for moment in self._moments)
        return pixels.mul_(self._scale).sub_(mean).div_(std)


def _upload(images: np.ndarray, device: torch.device) -> torch.Tensor:
    return torch.from_numpy(images).to(device, non_blocking=True).permute(0, 3, 1, 2)
