"""Search with "X", "X or Y" and "X other than Y": the default scorer against the plain model.

The queries are made by rule from the boxes that people drew. A thing is shown when a box of it
covers 1% of the picture, and absent when it has no box. A photograph that this leaves unsettled is
ignored, and so is one with both the excluded thing and another of its kind.
"""

import random
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations

import numpy as np
from _common import describe_machine, make_encoder, make_parser, print_row
from _halves import Half
from photographs import compare
from sklearn.metrics import average_precision_score

from structscore import CropSegmentScorer, GlobalScorer, similarity

KINDS = {
    "animals": "bird, cat, dog, horse, sheep, cow, elephant, bear, zebra, giraffe",
    "vehicles": "bicycle, car, motorcycle, airplane, bus, train, truck, boat",
    "food": "banana, apple, sandwich, orange, broccoli, carrot, hot dog, pizza, donut, cake",
    "furniture": "chair, couch, bed, dining table, bench",
    "electronics": "tv, laptop, mouse, remote, keyboard, cell phone",
    "sports equipment": "frisbee, skis, snowboard, sports ball, kite, baseball bat, "
    "baseball glove, skateboard, surfboard, tennis racket",
}
FEWEST_SHOWN = 5
PAIRS = 60


def one(name: str) -> str:
    return name if name == "skis" else f"{'an' if name[0] in 'aeiou' else 'a'} {name}"


def queries(half: Half) -> Iterator[tuple[str, str, np.ndarray, np.ndarray]]:
    """Yield each query's form and text, and which photographs are right and which are wrong."""
    place = {path: i for i, path in enumerate(half.photos)}
    areas = defaultdict(lambda: np.full(len(place), -1.0))
    for row in half.of_photos("boxes.jsonl", half.photos):
        areas[row["name"]][place[row["image"]]] = max(
            (right - left) * (bottom - top) for left, top, right, bottom in row["boxes"]
        )
    common = sorted(n for n in areas if n != "person" and (areas[n] >= 0.01).sum() >= FEWEST_SHOWN)
    for name in common:
        yield "X", name, areas[name] >= 0.01, areas[name] < 0
    for first, second in random.Random(0).sample(list(combinations(common, 2)), PAIRS):
        either = np.maximum(areas[first], areas[second])
        yield "X or Y", f"{one(first)} or {one(second)}", either >= 0.01, either < 0
    for kind, listed in KINDS.items():
        names = listed.split(", ")
        for name in filter(common.__contains__, names):
            others = np.max([areas[other] for other in names if other != name], axis=0)
            is_right = (others >= 0.01) & (areas[name] < 0)
            yield "X other than Y", f"{kind} other than {one(name)}", is_right, others < 0


def search(scorer, half: Half):
    forms, texts, rights, wrongs = zip(*queries(half), strict=True)
    scores, precisions = similarity(scorer, half.photos, texts), defaultdict(list)
    for form, right, wrong, column in zip(forms, rights, wrongs, scores.T, strict=True):
        kept = right | wrong
        precisions[form].append(average_precision_score(right[kept], column[kept]))
    for form, values in precisions.items():
        yield f'search for "{form}"', [values]


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--tuning", action="store_true", help="report the tuning half")
    args = parser.parse_args()
    encoder = make_encoder(args)
    print(describe_machine(encoder), end="\n\n")
    print_row("Measure", "n", "Plain model", "Default", "Gain", header=True)
    half = Half(args.data, not args.tuning)
    compare(search, half, GlobalScorer(encoder), CropSegmentScorer(encoder))


if __name__ == "__main__":
    main()
