"""Measure the share of captions, in five styles, that the Segmenter reads rightly.

Usage: python benchmarks/styles.py [--held-out] [--errors]

``styles.txt`` holds the captions and their model-labelled readings. A reading is a list of items:

    red wooden chair   an object, by the last word of its name, with attributes that it must have
    !red bus           an attribute that is denied
    -dog               an object that is denied
    ?sunset            a word that may be an object or not
    lamp>sofa          a relation from the first object to the second, with any predicate

A caption is read rightly when the graph has each listed object once and no other, denies exactly
the denied ones, gives each attribute to its object and to no other, and has the listed relations.
Proper names, and objects that are not asserted, are not counted.
"""

from __future__ import annotations

import argparse
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from structscore.text import Segmenter, Segments


def read_captions(held_out: bool) -> Iterator[tuple[str, str, list[str]]]:
    """Yield the style, the caption and the items of its reading."""
    blocks = Path(__file__).with_suffix(".txt").read_text(encoding="utf-8").split("\n\n")
    for block in blocks[1:]:
        style, *lines = block.splitlines()
        for position, line in enumerate(lines):
            if (position % 3 == 2) == held_out:
                caption, reading = line.split(" => ")
                yield style.strip("[]"), caption, reading.split("; ")


def mistakes(segments: Segments, reading: list[str]) -> list[str]:
    """Return the items that the graph lacks, and those that it should not have."""
    names = [item.name.split()[-1] for item in segments.objects]
    found: Counter[str] = Counter()
    for name, item in zip(names, segments.objects, strict=True):
        if f"?{name}" not in reading and not item.proper and item.stance == "asserted":
            found["-" * item.negated + name] += 1
            found.update({f"{word} {name}" for text in item.attributes for word in text.split()})
            found.update(f"!{piece.text} {name}" for piece in item.denied)
    for link in segments.graph.links:
        if link.object is not None and not link.negated:
            found[f"{names[link.subject]}>{names[link.object]}"] = 1

    wanted: Counter[str] = Counter()
    for *attributes, name in (entry.split() for entry in reading if entry[0] != "?"):
        wanted.update([name, *(f"{word} {name}" for word in attributes)])
    bound = {entry.split()[0] for entry in wanted if " " in entry}
    extra = [
        entry
        for entry in found - wanted
        if ">" not in entry and (" " not in entry or entry.split()[0] in bound)
    ]
    return [f"lacks {entry}" for entry in wanted - found] + [f"has {entry}" for entry in extra]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--held-out", action="store_true", help="use the third that was set aside")
    parser.add_argument("--errors", action="store_true", help="print each caption's mistakes")
    arguments = parser.parse_args()
    rows = list(read_captions(arguments.held_out))
    parsed = Segmenter().transform([caption for _, caption, _ in rows])
    right: Counter[str] = Counter()
    total: Counter[str] = Counter()
    for (style, caption, reading), segments in zip(rows, parsed, strict=True):
        wrong = mistakes(segments, reading)
        total[style] += 1
        right[style] += not wrong
        if wrong and arguments.errors:
            print(f"{caption}\n    {', '.join(wrong)}")
    print("| Style | Captions | Parsed without a mistake |\n|---|---|---|")
    for style, count in total.items():
        print(f"| {style} | {count} | {right[style]} |")
    print(f"| all | {total.total()} | {right.total()} ({right.total() / total.total():.0%}) |")


if __name__ == "__main__":
    main()
