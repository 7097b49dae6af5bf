"""The tuning half and the test half of every data set.

Photographs and scenes with an even id are for tuning, as are the first 40 photo swaps.
"""

import io
import json
import random
import re
from collections import defaultdict
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from pathlib import Path

import numpy as np
from _common import load_swaps
from PIL import Image, ImageDraw, ImageFont, ImageOps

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
_SIGNS = """OPEN STOP CLOSED EXIT SALE SLOW HOTEL BAKERY DANGER PARKING WELCOME PRIVATE MUSEUM
    LIBRARY TICKETS STATION NORTH SOUTH PUSH PULL DETOUR MARKET OFFICE SCHOOL QUIET WAIT"""
_SIGN_COLOURS = (("white", "black"), ("darkred", "white"), ("yellow", "black"), ("navy", "white"))


@dataclass
class Half:
    """One half of the data folder, or of every so many of its images."""

    data: Path
    is_test: bool
    every: int = 1

    def rows(self, name: str, folder: str = "photos") -> list[dict]:
        lines = (self.data / folder / name).read_text(encoding="utf-8").splitlines()
        return [json.loads(line) for line in lines]

    def of_photos(self, name: str, photos: list[Path], folder: str = "photos") -> list[dict]:
        """Return the rows about these photographs, with paths for their names."""
        paths = {path.name: path for path in photos}
        rows = self.rows(name, folder)
        return [row | {"image": paths[row["image"]]} for row in rows if row["image"] in paths]

    def images(self, folder: str) -> list[Path]:
        paths = sorted((self.data / folder / "images").glob("*.jpg"))
        return [p for p in paths if int(p.stem.split("_")[0]) % 2 == self.is_test][:: self.every]

    def part(self, rows: list) -> list:
        half = rows[len(rows) // 2 :] if self.is_test else rows[: len(rows) // 2]
        return half[:: self.every]

    @cached_property
    def photos(self) -> list[Path]:
        return self.images("photos")

    @cached_property
    def captions(self) -> list[dict]:
        return self.of_photos("captions.jsonl", self.photos, "statements")

    @cached_property
    def paraphrases(self) -> list[dict]:
        return self.of_photos("paraphrases.jsonl", self.photos, "statements")

    @cached_property
    def entailment(self) -> list[dict]:
        return self.of_photos("entailment.jsonl", self.images("statements"), "statements")

    @cached_property
    def boxes(self) -> dict[Path, dict[str, np.ndarray]]:
        """For each photograph, the boxes of each thing that it shows."""
        found = defaultdict(dict)
        for row in self.of_photos("boxes.jsonl", self.photos):
            found[row["image"]][row["name"]] = np.array(row["boxes"])
        return found

    @cached_property
    def presence(self) -> list[dict]:
        """For each boxed thing of any size, that it is there, against an absent companion.

        A companion is drawn by how often it shares a photograph with the thing. People are left
        out, since nearly every photograph has one, and the word alone would give that away.
        """
        companions, generator, rows = defaultdict(list), random.Random(0), []
        for names in self.boxes.values():
            for name in names:
                companions[name] += [other for other in names if other not in (name, "person")]
        for image, names in self.boxes.items():
            for name in names:
                if name != "person" and (absent := [n for n in companions[name] if n not in names]):
                    true, false = (f"There is {a(n)}." for n in (name, generator.choice(absent)))
                    rows.append({"image": image, "caption": true, "negative_caption": false})
        return rows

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
        return self.images("flickr8k")

    @cached_property
    def grounding(self) -> list[dict]:
        return self.of_photos("grounding.jsonl", self.flickr)

    def flickr_captions(self, each: int) -> list[list[str]]:
        """Return the last ``each`` of the five captions of every photograph."""
        text = (self.data / "flickr8k" / "Flickr8k.token.txt").read_text(encoding="utf-8")
        captions = dict(line.split("\t") for line in text.splitlines())
        return [[captions[f"{p.name}#{k}"] for k in range(5 - each, 5)] for p in self.flickr]

    @cached_property
    def signs(self) -> list[tuple[bytes, str, str]]:
        """Photographs with a rendered sign, each with a caption that reads it and one that errs."""
        generator, rows = random.Random(self.is_test), []
        words = _SIGNS.split()[self.is_test :: 2]
        for path in self.photos[:: 10 // self.every or 1]:
            image, (right, wrong) = Image.open(path).convert("RGB"), generator.sample(words, 2)
            draw, font = ImageDraw.Draw(image), ImageFont.load_default(generator.randint(22, 44))
            place = [generator.uniform(0.3, 0.7) * side for side in image.size]
            paper, ink = generator.choice(_SIGN_COLOURS)
            box = np.add(draw.textbbox(place, right, font, "mm"), [-12, -12, 12, 12])
            draw.rectangle(box.tolist(), paper, ink, 2)
            draw.text(place, right, ink, font, "mm")
            image.save(file := io.BytesIO(), "JPEG", quality=90)
            rows.append((file.getvalue(), *(f'a sign that says "{w}"' for w in (right, wrong))))
        return rows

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


def a(noun: str) -> str:
    return f"an {noun}" if noun[0] in "aeiou" else f"a {noun}"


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
