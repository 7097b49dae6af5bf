"""The data folder, the arguments and the table format that the benchmarks share."""

import argparse
import io
import json
import os
import platform
import random
import re
import resource
import sys
import time
from collections.abc import Callable
from pathlib import Path

from PIL import Image

from structscore import Encoder, HardNegative

CREDIT = (
    "COCO (Lin et al., 2014; Chen et al., 2015), SugarCrepe (Hsieh et al., 2023), e-SNLI-VE "
    "(Kayser et al., 2021), Flickr8k (Hodosh et al., 2013) and this project's rendered scenes"
)


def make_parser(
    description: str | None, cache: bool = True, every: bool = False
) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the data folder; see benchmarks/README.md")
    parser.add_argument("--model", default=Encoder().name_or_folder, help="hub name or folder")
    if cache:
        parser.add_argument(
            "--cache", type=Path, help="a folder that keeps embeddings between runs"
        )
    if every:
        parser.add_argument("--every", type=int, default=1, help="use one image in so many")
    parser.add_argument("--precision", default="auto", help="of the model; see Encoder")
    return parser


def make_encoder(args: argparse.Namespace) -> Encoder:
    return Encoder(args.model, precision=args.precision, cache=args.cache or True)


def load_swaps(folder: Path, tag: str | None = None) -> tuple[list, list]:
    """Return the image pairs and the caption pairs of two-by-two instances."""
    lines = (folder / "examples.jsonl").read_text(encoding="utf-8").splitlines()
    rows = [row for row in map(json.loads, lines) if tag in (None, row["tag"])]
    images = [tuple(folder / "images" / row[f"image_{i}"] for i in (0, 1)) for row in rows]
    return images, [(row["caption_0"], row["caption_1"]) for row in rows]


def load_flickr(data: Path, photographs: str = "images") -> tuple[list[Path], list[str]]:
    """Return Flickr8k's dev photographs, each with the last of its five captions."""
    folder = data / "flickr8k"
    lines = (folder / "Flickr8k.token.txt").read_text(encoding="utf-8").splitlines()
    captions = dict(line.split("\t") for line in lines)
    images = sorted((folder / photographs).glob("*.jpg"))
    return images, [captions[f"{image.name}#4"] for image in images]


def load_flickr_captions(data: Path) -> list[str]:
    """Return all 40,460 captions of Flickr8k, five for each photograph in turn."""
    lines = (data / "flickr8k" / "Flickr8k.token.txt").read_text(encoding="utf-8").splitlines()
    return [line.split("\t")[1] for line in lines]


def make_mosaics(data: Path, count: int) -> list[bytes]:
    """Return JPEG files of a phone camera's size, each of 64 full-size photographs."""
    paths = load_flickr(data, "full_size")[0]
    tiles = [Image.open(path).convert("RGB").resize((500, 375)) for path in paths]
    generator, files = random.Random(0), []
    for _ in range(count):
        mosaic = Image.new("RGB", (4000, 3000))
        for place, tile in enumerate(generator.choices(tiles, k=64)):
            mosaic.paste(tile, (place % 8 * 500, place // 8 * 375))
        mosaic.save(file := io.BytesIO(), "JPEG", quality=90)
        files.append(file.getvalue())
    return files


def load_sugarcrepe(data: Path) -> tuple[list[Path], list[HardNegative]]:
    """Return the entries whose image is in the data folder."""
    folder = data / "sugarcrepe"
    files = sorted(folder.glob("*.json"))
    rows = [row for file in files for row in json.loads(file.read_bytes()).values()]
    rows = [row for row in rows if (folder / "val2017" / row["filename"]).exists()]
    choices = [HardNegative(row["caption"], row["negative_caption"]) for row in rows]
    return [folder / "val2017" / row["filename"] for row in rows], choices


def describe_machine(encoder: Encoder) -> str:
    import torch

    about = "{model}, {precision} on {device}, runtime {runtime}".format_map(encoder.describe())
    return (
        f"{about}; {os.cpu_count()} {platform.machine()} "
        f"cores with {torch.backends.cpu.get_cpu_capability()}; torch {torch.__version__}"
    )


def seconds(function: Callable, *args: object) -> float:
    start = time.perf_counter()
    function(*args)
    return time.perf_counter() - start


def peak_gigabytes() -> float:
    # On Linux, a child's ru_maxrss starts at its parent's.
    if (status := Path("/proc/self/status")).exists():
        return int(re.search(r"VmHWM:\s*(\d+)", status.read_text())[1]) * 1024 / 1e9
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def print_row(*cells: object, header: bool = False) -> None:
    """Print one row of a Markdown table."""
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
    if header:
        print("|" + "---|" * len(cells))
