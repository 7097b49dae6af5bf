"""The tuning half and the test half of every data set.

Photographs and scenes with an even id are for tuning, as are the first 500 of Flickr8k's dev
photographs and the first 40 photo swaps.
"""

import json
import re
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from pathlib import Path

import numpy as np
from _common import load_swaps
from PIL import Image, ImageOps

SUGARCREPE = [
    "add_att",
    "add_obj",
    "replace_att",
    "replace_obj",
    "replace_rel",
    "swap_att",
    "swap_obj",
]
SCENES = ("color", "material", "size", "quantity")


@dataclass
class Half:
    """One half of the data folder, or of every so many of its images."""

    data: Path
    is_test: bool
    every: int = 1

    def rows(self, name: str) -> list[dict]:
        lines = (self.data / "photos" / name).read_text(encoding="utf-8").splitlines()
        return [json.loads(line) for line in lines]

    def of_photos(self, name: str, photos: list[Path]) -> list[dict]:
        """Return the rows about these photographs, with paths for their names."""
        paths = {path.name: path for path in photos}
        return [r | {"image": paths[r["image"]]} for r in self.rows(name) if r["image"] in paths]

    def part(self, rows: list) -> list:
        half = rows[len(rows) // 2 :] if self.is_test else rows[: len(rows) // 2]
        return half[:: self.every]

    @cached_property
    def photos(self) -> list[Path]:
        paths = sorted((self.data / "photos" / "images").glob("*.jpg"))
        return [path for path in paths if int(path.stem) % 2 == self.is_test][:: self.every]

    @cached_property
    def choices(self) -> list[dict]:
        return self.of_photos("choices.jsonl", self.photos)

    @cached_property
    def queries(self) -> list[dict]:
        """Each query that this half can answer, with ``truth``: 1, 0, or -1 to be ignored."""
        names, queries = np.array([path.name for path in self.photos]), []
        for row in self.rows("queries.jsonl"):
            truth = np.isin(names, row["relevant"]).astype(int) - np.isin(names, row["ignore"])
            if (truth == 1).any():
                queries.append(row | {"truth": truth})
        return queries

    @cached_property
    def flickr(self) -> list[Path]:
        return self.part(sorted((self.data / "flickr8k" / "images").glob("*.jpg")))

    @cached_property
    def grounding(self) -> list[dict]:
        paths = sorted((self.data / "flickr8k" / "images").glob("*.jpg"))
        ours = [path for path in paths if int(path.stem.split("_")[0]) % 2 == self.is_test]
        return self.of_photos("grounding.jsonl", ours[:: self.every])

    def flickr_captions(self, each: int) -> list[list[str]]:
        """Return the last ``each`` of the five captions of every photograph."""
        text = (self.data / "flickr8k" / "Flickr8k.token.txt").read_text(encoding="utf-8")
        captions = dict(line.split("\t") for line in text.splitlines())
        return [[captions[f"{p.name}#{k}"] for k in range(5 - each, 5)] for p in self.flickr]

    @cached_property
    def swaps(self) -> dict[str, tuple[list, list]]:
        sets = {
            tag: tuple(
                side[self.is_test :: 2 * self.every]
                for side in load_swaps(self.data / "scenes", tag)
            )
            for tag in SCENES
        }
        return sets | {"photo swaps": tuple(map(self.part, load_swaps(self.data / "photo_swaps")))}


def changed_words(false: str, true: str) -> list[tuple[int, int]]:
    """Return the spans of the words that the false caption has in place of, or beside, the true."""
    ours, theirs = (list(re.finditer(r"\w+", text.lower())) for text in (false, true))
    matcher = SequenceMatcher(None, [w[0] for w in ours], [w[0] for w in theirs], autojunk=False)
    changes = (ours[i:j] for kind, i, j, _, _ in matcher.get_opcodes() if kind != "equal")
    return [word.span() for words in changes for word in words]


def overlaps(span: tuple[int, int], others: list[tuple[int, int]]) -> bool:
    return any(start < span[1] and span[0] < end for start, end in others)


def framed(path: Path) -> Image.Image:
    """Put a black frame of 6 pixels around a picture."""
    return ImageOps.expand(Image.open(path).convert("RGB"), 6, "black")


def grainy(path: Path) -> Image.Image:
    """Add grey grains, 2 pixels wide and with a standard deviation of 12, to a picture."""
    pixels = np.asarray(Image.open(path).convert("RGB"))
    height, width = pixels.shape[:2]
    grains = np.random.default_rng(list(path.name.encode())).normal(0, 12, (height, width))
    grains = grains.repeat(2, axis=0).repeat(2, axis=1)[:height, :width, None]
    return Image.fromarray((pixels + grains).clip(0, 255).astype(np.uint8))
