"""Separate things from an object detector that the user names, for counting."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np
from PIL import Image

from ..encoders._api import (
    FRAME,
    Checkpoint,
    Embeddings,
    center_frame,
    find_checkpoint,
    model_identity,
)
from ..samples._api import Picture
from ._view import FoundBoxes

Detector = Callable[[Image.Image], Iterable[Mapping[str, Any]]]

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_LEAST_SCORE = 0.3
_LONGEST_SIDE = 640
_LABEL_BYTES = 64

_RESNET_DEPTHS = {"resnet50": [3, 4, 6, 3], "resnet101": [3, 4, 23, 3]}
# From the names that timm gives a ResNet's weights to those of transformers' own.
_RESNET_NAMES = (
    (r"model\.conv1\.", "model.embedder.embedder.convolution."),
    (r"model\.bn1\.", "model.embedder.embedder.normalization."),
    (r"model\.layer(\d)\.", lambda m: f"model.encoder.stages.{int(m[1]) - 1}.layers."),
    (r"\.conv(\d)\.", lambda m: f".layer.{int(m[1]) - 1}.convolution."),
    (r"\.bn(\d)\.", lambda m: f".layer.{int(m[1]) - 1}.normalization."),
    (r"\.downsample\.0\.", ".shortcut.convolution."),
    (r"\.downsample\.1\.", ".shortcut.normalization."),
)


def check_detector(detector: Any) -> None:
    """Refuse what is neither a name, a folder nor a function."""
    if not (detector is None or callable(detector) or isinstance(detector, (str, os.PathLike))):
        raise TypeError(
            "detector must be None, the hub name or folder of a transformers object detector, or "
            f"a function from a PIL image to detections; got {detector!r}."
        )


def detect(
    detector: Any, embeddings: Embeddings, picture: Picture, center_crop: bool
) -> FoundBoxes:
    """Return what the detector finds.

    A named one runs on the encoder's device, and its answers are cached with the embeddings.
    """

    def run(picture: Picture) -> np.ndarray:
        image, function = center_frame(picture.read()) if center_crop else picture.read(), detector
        if not callable(detector):
            checkpoint, device = find_checkpoint(detector).used_by(embeddings), embeddings.device
            function = checkpoint.once(("detector", device), lambda: _load(checkpoint, device))
        return _rows(function, image)

    if callable(detector):
        rows = run(picture)
    else:
        name = "center-detections" if center_crop else "detections"
        rows = embeddings.from_pixels(f"{name}:{model_identity(detector)}", picture, run)
    labels = tuple(
        bytes(row[5:].astype(np.uint8)).rstrip(b"\0").decode(errors="ignore") for row in rows[1:]
    )
    return FoundBoxes(rows[1:, :4], rows[1:, 4], labels)


def _rows(detector: Detector, image: Image.Image) -> np.ndarray:
    """Return one array that a cache can keep: a blank row, then box, score and label's bytes."""
    rows = [np.zeros(5 + _LABEL_BYTES)]
    for found in detector(image):
        try:
            box = np.array([found["box"][corner] for corner in _CORNERS], dtype=float)
            label = found["label"].encode()[:_LABEL_BYTES].ljust(_LABEL_BYTES, b"\0")
            rows.append(np.r_[box * FRAME / np.tile(image.size, 2), found["score"], list(label)])
        except (AttributeError, LookupError, TypeError, ValueError):
            raise TypeError(
                "detector must return a dict for each thing, with 'label', 'score' and a 'box' of "
                f"{', '.join(_CORNERS)}, as transformers' detection pipeline does; got {found!r}."
            ) from None
    return np.array(rows, dtype=np.float32)


def _load(checkpoint: Checkpoint, device: str) -> Detector:
    import torch
    import transformers

    from ..encoders._api import default_settings

    with default_settings():
        architecture = _detr_without_timm(checkpoint) or transformers.AutoModelForObjectDetection
        network = checkpoint.network(device, torch.float32, architecture)
    processor = checkpoint.load(transformers.AutoImageProcessor.from_pretrained)
    size = {"shortest_edge": _LONGEST_SIDE, "longest_edge": _LONGEST_SIDE}
    options = {"size": size} if "shortest_edge" in dict(processor.size) else {}

    @default_settings()
    def run(image: Image.Image) -> list[Mapping[str, Any]]:
        inputs = processor(images=image, return_tensors="pt", **options)
        output = network(**inputs.to(device, non_blocking=True))
        output.logits, output.pred_boxes = output.logits.cpu(), output.pred_boxes.cpu()
        [found] = processor.post_process_object_detection(output, _LEAST_SCORE, [image.size[::-1]])
        names = network.config.id2label
        return [
            {"label": names[label], "score": score, "box": dict(zip(_CORNERS, box, strict=True))}
            for label, score, box in zip(
                *(found[key].tolist() for key in ("labels", "scores", "boxes")), strict=True
            )
        ]

    return run


def _detr_without_timm(checkpoint: Checkpoint) -> Any:
    """Return what loads a DETR with timm's ResNet on transformers' own; None for other models.

    The published DETR is such a one, and timm would bring torchvision with it.
    """
    import transformers

    from ..encoders._api import Weights

    saved = checkpoint.config
    depths = _RESNET_DEPTHS.get(saved.get("backbone", ""))
    is_plain = not (saved.get("backbone_config") or saved.get("dilation"))
    if not (saved.get("model_type") == "detr" and depths and is_plain):
        return None
    files, weights = Weights(checkpoint), {}
    for name in files.names():
        renamed = name
        for old, new in _RESNET_NAMES if "backbone" in name else ():
            renamed = re.sub(old, new, renamed)  # type: ignore[call-overload]
        weights[renamed] = files[name].float().clone()
    settings = {name: value for name, value in saved.items() if "backbone" not in name}
    config = transformers.DetrConfig(
        **settings,
        backbone_config=transformers.ResNetConfig(depths=depths, out_features=["stage4"]),
        backbone=None,
        use_timm_backbone=False,
        use_pretrained_backbone=False,
    )

    def load(folder: str, **options: Any) -> Any:
        return transformers.DetrForObjectDetection.from_pretrained(
            None, config=config, state_dict=weights, **options
        )

    return SimpleNamespace(from_pretrained=load)
