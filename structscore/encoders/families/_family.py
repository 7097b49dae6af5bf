"""What the image-text families share."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar, TypeVar

import torch
from PIL import Image

from ...samples._api import normalise
from .._checkpoint import Checkpoint
from .._cores import side_by_side
from .._frame import Crop
from .._hardware import Hardware, default_settings, keep_freed_memory, recover_memory
from .._loaded import Snapshot
from .._model import Model, Purpose
from .._pixels import Preprocessing
from .._tokenizer import Tokenizer

T = TypeVar("T")


class Family(Model):
    """A light handle on a checkpoint, whose parts load on first use."""

    has_tuned_runtime: ClassVar[bool] = False
    folds_case: ClassVar[bool] = True

    checkpoint: Checkpoint
    length: int
    """The most tokens of a text that are read."""

    def __init__(self, checkpoint: Checkpoint, hardware: Hardware) -> None:
        if checkpoint.optional_file("adapter_config.json", download=False):
            raise ValueError(
                f"The model {checkpoint.source!r} has an adapter beside its weights. Save it to a "
                "new folder after merge_and_unload(), or load it and use Encoder.from_model."
            )
        self.checkpoint, self.hardware = checkpoint, hardware
        self.name = checkpoint.source
        self.variant = hardware.precision
        # The two runtimes round alike only in float32.
        if self.has_tuned_runtime and not hardware.is_tuned and hardware.numbers != "float32":
            self.variant += " in transformers"
        self.image_batch, self.text_batch = (4, 16) if hardware.device.type == "cpu" else (64, 256)
        # For each tower that has run out of memory, the size of its batches from then on.
        self._batch_limits: dict[str, int] = {}
        keep_freed_memory()

    @property
    def tokenizer(self) -> Tokenizer:
        return self._part("tokenizer", lambda: Tokenizer(self.checkpoint), shared=True)

    def with_own_code(self) -> Family:
        """Return the family that is right for a loaded model which runs the user's own code."""
        return self

    def describe(self) -> dict[str, str]:
        return {
            "runtime": "tuned" if self.hardware.is_tuned else "transformers",
            "device": str(self.hardware.device),
            "precision": self.hardware.precision,
        }

    def prepare_text(self, text: str, purpose: Purpose) -> str:
        # Tokenizers refuse the lone surrogates that a wrong decoding leaves behind.
        text = text.encode(errors="replace").decode()
        return normalise(text, keep_invisible=True) if self.folds_case else text

    def too_long(self, texts: Sequence[str]) -> list[str]:
        # A token spans at least a byte, apart from the marks at the two ends.
        long = [text for text in texts if len(text.encode()) > self.length - 4]
        rows = self.tokenizer(long, self.length + 1) if long else []
        return [text for text, ids in zip(long, rows, strict=True) if len(ids) > self.length]

    def run(self, encode: Callable[[Any], Any], batches: Sequence[Any]) -> Iterator[Any]:
        # A loaded model takes one batch at a time, since its training mode is switched for each.
        if self.hardware.device.type != "cpu" or isinstance(self.checkpoint, Snapshot):
            return map(encode, batches)
        return side_by_side(encode, batches)

    def encode_texts(self, texts: Sequence[str]) -> torch.Tensor:
        return self._run("text", self._encode_ids, self.tokenizer(texts, self.length))

    @abstractmethod
    def _encode_ids(self, rows: list[list[int]]) -> torch.Tensor:
        """Run the text tower on token ids that are not yet padded."""

    @property
    def _network(self) -> Any:
        """The transformers model."""
        device, dtype = self.hardware.device, self.hardware.dtype
        return self._part("network", lambda: self.checkpoint.network(device, dtype))

    def _features(self, tower: str, **inputs: torch.Tensor) -> torch.Tensor:
        """Return the transformers model's own vectors, from its "image" or its "text" tower."""
        device, dtype = self.hardware.device, self.hardware.dtype
        placed = {
            name: x.to(device, dtype if x.is_floating_point() else None, non_blocking=True)
            for name, x in inputs.items()
        }
        output = getattr(self._network, f"get_{tower}_features")(**placed)
        vectors = getattr(output, "pooler_output", output)
        if getattr(vectors, "ndim", None) != 2:
            raise self._unsupported()
        return vectors

    def _unsupported(self) -> ValueError:
        return ValueError(
            f"The encoder {self.name!r} has the architecture "
            f"{self.checkpoint.config.get('model_type')}, which is not supported. Use a model "
            "whose get_image_features and get_text_features give one vector for each input, or a "
            "text model saved by SentenceTransformer, or wrap this one in an object with "
            "encode_images and encode_texts."
        )

    @contextmanager
    def _running(self) -> Iterator[None]:
        with default_settings(), self.checkpoint.evaluating(self.hardware.dtype):
            yield

    def _run(self, tower: str, encode: Callable[[Any], torch.Tensor], inputs: Any) -> torch.Tensor:
        """Return ``encode(inputs)``, in smaller batches if the device's memory runs out."""
        outputs, done = [], 0
        with self._running():
            while done < len(inputs):
                batch = inputs[done:][: self._batch_limits.get(tower)]
                try:
                    outputs.append(encode(batch))
                    done += len(batch)
                except RuntimeError as error:
                    recover_memory(error)
                    if len(batch) == 1:
                        raise MemoryError(
                            "The device has no memory for the model and one input. Free some, or "
                            "pass device='cpu'."
                        ) from error
                    self._batch_limits[tower] = len(batch) // 2
            return torch.cat(outputs)

    def _part(self, name: str, factory: Callable[[], T], *, shared: bool = False) -> T:
        """Load a part of the model once. A ``shared`` one serves every device and precision."""
        with default_settings():
            return self.checkpoint.once((None if shared else self.hardware, name), factory)


class SquareFamily(Family):
    """A family whose images have one size, and are prepared here by the processor's settings."""

    defaults: ClassVar[dict[str, dict[str, Any]]]
    """What transformers assumes of "text", "vision" and "processor" where the files are silent."""

    def __init__(self, checkpoint: Checkpoint, hardware: Hardware) -> None:
        super().__init__(checkpoint, hardware)
        self.text_config = self.defaults["text"] | checkpoint.tower_config("text")
        self.vision_config = self.defaults["vision"] | checkpoint.tower_config("vision")
        self.length = self.text_config["max_position_embeddings"]
        self.reads_reduced = hardware.takes_shortcuts

    def image_preparer(self) -> Callable[[Image.Image], Image.Image]:
        return self._preprocessing.fit

    def encode_images(self, images: Sequence[Image.Image]) -> torch.Tensor:
        return self._over_images(self._encode_pixels, images)

    def encode_crops(self, crops: Sequence[Crop]) -> torch.Tensor:
        prepare, device = self._preprocessing, self.hardware.device
        if not self.hardware.cuts_on_device:
            return self.encode_images([prepare.stretch(image.crop(box)) for image, box in crops])
        return self._run("image", lambda c: self._encode_pixels(prepare.cut(c, device)), crops)

    @abstractmethod
    def _encode_pixels(self, pixels: torch.Tensor) -> torch.Tensor:
        """Run the vision tower on normalised float32 pixels."""

    def _over_images(
        self, tower: Callable[[torch.Tensor], torch.Tensor], images: Sequence[Image.Image]
    ) -> torch.Tensor:
        stack, device = self._preprocessing.stack, self.hardware.device
        return self._run("image", lambda some: tower(stack(some, device)), images)

    @property
    def _preprocessing(self) -> Preprocessing:
        return self._part("preprocessing", self._load_preprocessing, shared=True)

    def _load_preprocessing(self) -> Preprocessing:
        saved = {k: v for k, v in self.checkpoint.image_settings().items() if v is not None}
        return Preprocessing(self.defaults["processor"] | saved, self.vision_config["image_size"])
