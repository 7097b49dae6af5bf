"""Measure how often a caption's claims tell it from its attribute swap.

Usage: python benchmarks/bindings.py DATA_FOLDER [--odd] [--errors]

It reads the ``swap_att`` rows of ``photos/choices.jsonl`` whose image has an even id, or with
``--odd`` the others. A row counts when the negative contradicts a claim of the true caption: it
gives that object another count or another attribute of the same class, or gives that attribute
to another object.
"""

from __future__ import annotations

import argparse
import json
import re
from pathlib import Path

from _common import print_row

from structscore.text import Segmenter, Segments
from structscore.text._api import find_claims
from structscore.text._english.vocabulary import singular


def bindings(segments: Segments) -> set[tuple]:
    """Return the claims about attributes and counts, as noun, owner, class and what is said."""
    found = set()
    for claim in find_claims(segments.graph):
        if claim.kind in ("attribute", "count"):
            test, thing, _, word, _, (number, _) = claim.checks[0]
            # "a" and "one" say the same.
            said = word or {("one_or_many", -1): 1, ("one_or_many", 1): "several"}.get(
                (test, number), number
            )
            kind = "count" if claim.kind == "count" else test
            found.add((singular(thing.name.split()[-1]), thing.owner, kind, said))
    return found


def differs(true: Segments, false: Segments) -> bool:
    ours, theirs = bindings(true), bindings(false)
    return any(contradicts(a, b) for a in ours - theirs for b in theirs - ours)


def contradicts(ours: tuple, theirs: tuple) -> bool:
    said, is_alike = {ours[3], theirs[3]}, ours[0::2] == theirs[0::2]
    if ours[2] == "count":
        return is_alike and len(said) == 2 and ("several" not in said or 1 in said)
    return is_alike if len(said) == 2 else ours[:2] != theirs[:2]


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
    print_row("Attribute swaps", "Told apart", header=True)
    print_row(len(pairs), f"{len(pairs) - len(missed)} ({1 - len(missed) / len(pairs):.0%})")


if __name__ == "__main__":
    main()
