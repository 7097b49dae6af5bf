"""The same weights in the tools that people use today.

A peer maps JPEG files and captions to two arrays of vectors.
"""

import io
import os
import sys
import warnings
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from transformers import AutoModel, AutoProcessor

SIZES = [(32, 32), (56, 56), (112, 112), (224, 224), (56, 112), (112, 56)]

Peer = Callable[[list, list[str]], tuple[np.ndarray, np.ndarray]]

# Both runtimes would otherwise report their use to their makers.
sys.modules["openvino_telemetry"] = None
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def unit(vectors) -> np.ndarray:
    return torch.nn.functional.normalize(torch.as_tensor(vectors).float(), dim=-1).numpy()


def decode(file: Path | bytes) -> Image.Image:
    return Image.open(io.BytesIO(file) if isinstance(file, bytes) else file).convert("RGB")


class Pooled(torch.nn.Module):
    def __init__(self, tower: torch.nn.Module) -> None:
        super().__init__()
        self.tower = tower

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.tower(x).pooler_output


class Peers:
    """Makes each peer. The exported models are written to ``folder``, unless they are there."""

    def __init__(self, name: str, folder: Path, calibration: tuple[list, list[str]]) -> None:
        self.name, self.folder, self.calibration = name, folder, calibration
        self.openvino_floats = ""
        folder.mkdir(parents=True, exist_ok=True)
        self.processor = AutoProcessor.from_pretrained(name)
        self.model = AutoModel.from_pretrained(name).float().eval().requires_grad_(False)

    def all(self) -> dict[str, Callable[[], Peer]]:
        return {
            "transformers, float32": lambda: self.transformers(self.model),
            "transformers, bfloat16": lambda: self.transformers(
                AutoModel.from_pretrained(self.name).bfloat16().eval().requires_grad_(False)
            ),
            "sentence-transformers": self.sentence_transformers,
            "ONNX Runtime, float32": lambda: self.onnx_runtime(int8=False),
            "ONNX Runtime, dynamic int8": lambda: self.onnx_runtime(int8=True),
            "OpenVINO, float32": lambda: self.openvino(int8=False, INFERENCE_PRECISION_HINT="f32"),
            "OpenVINO, for throughput": lambda: self.openvino(False, PERFORMANCE_HINT="THROUGHPUT"),
            "OpenVINO, as it chooses": lambda: self.openvino(int8=False),
            "OpenVINO, int8 by NNCF": lambda: self.openvino(int8=True),
        }

    def pixels(self, images: list[Image.Image]) -> torch.Tensor:
        return self.processor(images=images, return_tensors="pt")["pixel_values"]

    def ids(self, texts: list[str]) -> torch.Tensor:
        options = {"padding": "max_length", "max_length": 64, "return_tensors": "pt"}
        return self.processor(text=[text.lower() for text in texts], **options)["input_ids"]

    def inputs(self, files: list, texts: list[str]) -> tuple[torch.Tensor, torch.Tensor]:
        return self.pixels(list(map(decode, files))), self.ids(texts)

    def join(self, *towers: Callable) -> Peer:
        return lambda *pairs: tuple(
            unit(tower(x)) for tower, x in zip(towers, self.inputs(*pairs), strict=True)
        )

    def transformers(self, model: torch.nn.Module) -> Peer:
        vision = Pooled(model.vision_model)
        return self.join(lambda pixels: vision(pixels.to(model.dtype)), Pooled(model.text_model))

    def sentence_transformers(self) -> Peer:
        from sentence_transformers import SentenceTransformer

        model = SentenceTransformer(self.name, device="cpu")
        padding = {"text": {"padding": "max_length", "max_length": 64}}
        return lambda files, texts: (
            unit(model.encode(list(map(decode, files)))),
            unit(model.encode([text.lower() for text in texts], processing_kwargs=padding)),
        )

    @cached_property
    def exported(self) -> list[Path]:
        paths = [self.folder / "vision.onnx", self.folder / "text.onnx"]
        towers = (self.model.vision_model, self.model.text_model)
        examples = self.inputs(*(rows[:2] for rows in self.calibration))
        for path, tower, example in zip(paths, towers, examples, strict=True):
            if path.exists():
                continue
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                shapes = ({0: torch.export.Dim("batch")},)
                options = {"dynamo": True, "dynamic_shapes": shapes, "verbose": False}
                torch.onnx.export(Pooled(tower).eval(), (example,), path, **options)
        return paths

    def onnx_runtime(self, int8: bool) -> Peer:
        import onnx
        import onnxruntime
        from onnxruntime.quantization import quantize_dynamic

        onnxruntime.disable_telemetry_events()

        def load(path: Path) -> Callable:
            if int8:
                source, path = path, path.with_suffix(".int8.onnx")
            if not path.exists():
                graph = onnx.load(source)
                del graph.graph.value_info[:]
                options = {"per_channel": True, "reduce_range": True}
                quantize_dynamic(graph, path, op_types_to_quantize=["MatMul"], **options)
            settings = onnxruntime.SessionOptions()
            # Else the idle tower's threads spin on the cores that the other one needs.
            settings.add_session_config_entry("session.force_spinning_stop", "1")
            session = onnxruntime.InferenceSession(path, settings, ["CPUExecutionProvider"])
            return lambda x: session.run(None, {"x": x.numpy()})[0]

        return self.join(*map(load, self.exported))

    def openvino(self, int8: bool, **settings: str) -> Peer:
        import openvino

        core = openvino.Core()

        def load(path: Path, examples: torch.Tensor) -> Callable:
            if int8:
                source, path = path, path.with_suffix(".int8.xml")
            if not path.exists():
                import nncf

                data = nncf.Dataset([row[None].numpy() for row in examples])
                options = {"model_type": nncf.ModelType.TRANSFORMER, "subset_size": len(examples)}
                graph = nncf.quantize(core.read_model(source), data, **options)
                openvino.save_model(graph, path, compress_to_fp16=False)
            compiled = core.compile_model(path, "CPU", settings)
            self.openvino_floats = compiled.get_property("INFERENCE_PRECISION_HINT").get_type_name()
            count = compiled.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS")
            requests = [compiled.create_infer_request() for _ in range(count)]

            def run(x: torch.Tensor) -> np.ndarray:
                """For throughput there are several requests, which each take a part at once."""
                parts = x.contiguous().chunk(len(requests))
                used = requests[: len(parts)]
                for request, part in zip(used, parts, strict=True):
                    request.start_async(part.numpy())
                for request in used:
                    request.wait()
                return np.concatenate([request.get_output_tensor().data for request in used])

            return run

        return self.join(*map(load, self.exported, self.inputs(*self.calibration)))

    def paper(self, file: Path, segments: list[str]) -> float:
        """Score one pair by the paper's method in plain float32, with its batches of 25."""
        image = decode(file)
        width, height = (224 * side // min(image.size) for side in image.size)
        left, top = (width - 224) // 2, (height - 224) // 2
        image = image.resize((width, height), Image.BICUBIC)
        image = image.crop((left, top, left + 224, top + 224))
        crops = [
            image.crop((x, y, x + w, y + h))
            for w, h in SIZES
            for y in range(0, 225 - h, h // 2)
            for x in range(0, 225 - w, w // 2)
        ]
        batches = (self.pixels(crops[start : start + 25]) for start in range(0, len(crops), 25))
        regions = unit(torch.cat(list(map(Pooled(self.model.vision_model), batches))))
        texts = unit(Pooled(self.model.text_model)(self.ids(segments)))
        return float((regions @ texts.T).max(axis=0).mean())
