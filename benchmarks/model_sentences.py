"""Measure the object claims of sentences in the habits of captioning models.

Usage: python benchmarks/model_sentences.py [--held-out] [--errors] [--parser NAME]

In the two text files, "+" marks a word of a visible thing that the sentence says is there, and "~"
one that may be claimed or not. An object claim is wrong if it ends in an unmarked word: one that
names nothing visible, or a thing that is only guessed or mentioned. A thing is found if any claim
that is no denial has its last word.
"""

import argparse
import re
from pathlib import Path

from _common import print_row

from structscore.text import Segmenter
from structscore.text._api import find_claims


def read_sentences(held_out: bool) -> dict[str, list[str]]:
    name = "model_sentences_held_out.txt" if held_out else "model_sentences.txt"
    blocks = Path(__file__).with_name(name).read_text(encoding="utf-8").split("\n\n")[1:]
    return {block.splitlines()[0].strip("[]"): block.splitlines()[1:] for block in blocks}


def words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--held-out", action="store_true", help="use those not tuned on")
    parser.add_argument("--errors", action="store_true", help="print each sentence's mistakes")
    parser.add_argument("--parser", default=Segmenter().parser, help="a spaCy pipeline")
    arguments = parser.parse_args()
    segmenter, totals = Segmenter(parser=arguments.parser), {}
    for habit, lines in read_sentences(arguments.held_out).items():
        texts = [re.sub("[+~]", "", line) for line in lines]
        counts = []
        for line, parsed in zip(lines, segmenter.transform(texts), strict=True):
            claims = [c for c in find_claims(parsed.graph, parsed.text) if not c.denied]
            named = [words(claim.text)[-1] for claim in claims if claim.kind == "object"]
            wrong = [word for word in named if word not in re.findall(r"[+~](\w+)", line.lower())]
            things = re.findall(r"\+(\w+)\b(?! \+)", line.lower())
            missed = [word for word in things if not any(word in words(c.text) for c in claims)]
            counts.append((len(named), len(wrong), len(things), len(missed)))
            if arguments.errors and (wrong or missed):
                print(f"{parsed.text}\n    wrong {wrong}, missed {missed}")
        totals[habit] = [sum(column) for column in zip(*counts, strict=True)]
    totals["all"] = [sum(column) for column in zip(*totals.values(), strict=True)]
    columns = ("Object claims", "Of those, wrong", "Visible objects", "Of those, claimed")
    print_row("Style of sentence", *columns, header=True)
    for habit, (claims, wrong, things, missed) in totals.items():
        found = f"{1 - missed / things:.1%}"
        print_row(habit, claims, f"{wrong} ({wrong / claims:.1%})", things, found)


if __name__ == "__main__":
    main()
