"""Measure how often the Segmenter tells a caption from its attribute swap.

Usage: python benchmarks/bindings.py DATA_FOLDER [--odd] [--errors]

It reads the ``swap_att`` rows of ``photos/choices.jsonl`` whose image has an even id, or with
``--odd`` the others. A row counts when some object is in both graphs, and the true caption gives
it an attribute or a count that the negative does not.
"""

from __future__ import annotations

import argparse
import json
import re
from pathlib import Path

from structscore.text import Segmenter, Segments
from structscore.text._english.vocabulary import singular


def bindings(segments: Segments) -> list[tuple[str, set[str]]]:
    """Return each object's noun, with its attributes and its count."""
    return [
        (
            singular(item.name.split()[-1]),
            {piece.text for piece in (*item.modifiers, item.count) if piece},
        )
        for item in segments.objects
    ]


def differs(true: Segments, false: Segments) -> bool:
    """Compare each object with the negative's next object of the same noun."""
    others = bindings(false)
    for name, attributes in bindings(true):
        match = next((other for other in others if other[0] == name), None)
        if match:
            others.remove(match)
            if attributes - match[1]:
                return True
    return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data_folder", type=Path)
    parser.add_argument("--odd", action="store_true", help="use the images with an odd id")
    parser.add_argument("--errors", action="store_true", help="print the rows that do not count")
    arguments = parser.parse_args()
    lines = (arguments.data_folder / "photos/choices.jsonl").read_text("utf-8").splitlines()
    pairs = [
        (row["caption"], row["negative_caption"])
        for row in map(json.loads, lines)
        if row["tag"] == "swap_att"
        and int(re.findall(r"\d+", row["image"])[-1]) % 2 == arguments.odd
    ]
    missed = [pair for pair in Segmenter().transform(pairs) if not differs(*pair)]
    for true, false in missed if arguments.errors else ():
        print(f"{true.text.strip()}\n    {false.text.strip()}")
    print(f"{len(pairs) - len(missed)} of {len(pairs)} ({1 - len(missed) / len(pairs):.0%})")


if __name__ == "__main__":
    main()
