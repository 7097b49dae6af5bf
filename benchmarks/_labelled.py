"""Checks whose answers are known: from true captions, from drawn boxes, and their false twins."""

import random
from collections import defaultdict
from itertools import permutations
from pathlib import Path

import numpy as np
from _halves import Half
from lemminflect import getInflection

from structscore import Segmenter
from structscore.text._claims import Check, Thing, find_claims

Labels = dict[Path, dict[Check, bool]]

_SHOWN = 0.01  # Of the picture's area.


def label_checks(half: Half, captions_each: int) -> Labels:
    """Return, for each image, some checks that pass and about as many that do not."""
    true = [(row["image"], row["caption"]) for row in half.choices]
    flickr = zip(half.flickr, half.flickr_captions(captions_each), strict=True)
    true += [(image, caption) for image, captions in flickr for caption in captions]
    for images, captions in half.swaps.values():
        true += [
            pair for row in zip(images, captions, strict=True) for pair in zip(*row, strict=True)
        ]
    labels: Labels = defaultdict(dict)
    for (image, _), checks in zip(true, _checks_of([text for _, text in true]), strict=True):
        labels[image] |= checks

    # The scenes' sizes are comparisons.
    for image in (image for pair in half.swaps["size"][0] for image in pair):
        sizes = [check for check in labels[image] if check.test == "size"]
        labels[image] |= {Check("larger", c.thing, c.other, value=c.value): True for c in sizes}

    words = defaultdict(list)
    for checks in labels.values():
        for check in checks:
            words[check.test].append(check.word or check.thing.name)
    generator = random.Random(0)
    for checks in labels.values():
        said = {check.word for check in checks} | {check.thing.name for check in checks}
        for check in [check for check, passes in checks.items() if passes]:
            unsaid = [w for w in generator.choices(words[check.test], k=20) if w not in said]
            if twin := _false_twin(check, unsaid, generator):
                checks.setdefault(twin, False)

    # What a negative adds to its caption is false, and more plausible than a random word is.
    rows = [row for row in half.choices if row["tag"].startswith(("add", "replace"))]
    for row, checks in zip(rows, _checks_of([r["negative_caption"] for r in rows]), strict=True):
        known = labels[row["image"]]
        said = {check.word for check in known} | {check.thing.name for check in known}
        for check in checks:
            word = check.thing.name if check.test in ("presence", "trace") else check.word
            if word and word not in said and check.test != "role":
                known.setdefault(check, False)
    _add_boxes(labels, half, generator)
    return labels


def _checks_of(captions: list[str]) -> list[dict[Check, bool]]:
    graphs = (segments.graph for segments in Segmenter().transform(captions))
    return [
        {claim.checks[0]: not claim.denied for claim in find_claims(graph) if not claim.checks[1:]}
        for graph in graphs
    ]


def _false_twin(check: Check, unsaid: list[str], generator: random.Random) -> Check | None:
    count, of_other = check.value
    if check.test == "count":
        if check.other and count != of_other:
            return check._replace(value=(of_other, count))
        wrong = generator.choice([n for n in range(1, 7) if n != count])
        return check._replace(value=(wrong, of_other))
    opposite = check._replace(
        word=check.other_word, other_word=check.word, value=(-count, -of_other)
    )
    if any(check.value) or check.test == "role" or (check.other and generator.random() < 0.6):
        return opposite
    if not unsaid:
        return None
    if check.test in ("presence", "trace"):
        return check._replace(thing=Thing(unsaid[0]))
    return check._replace(word=unsaid[0])


def _add_boxes(labels: Labels, half: Half, generator: random.Random) -> None:
    """Add the things, the counts and the relative sizes that people's boxes show."""
    alone, boxed = defaultdict(dict), defaultdict(dict)
    for row in half.of_photos("boxes.jsonl", half.photos):
        boxes, name = np.array(row["boxes"]), row["name"]
        areas = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)
        boxed[row["image"]][name] = areas.max() >= _SHOWN
        if areas.min() < _SHOWN or len(boxes) > 6:
            continue
        if len(boxes) == 1:
            alone[row["image"]][name] = areas[0]
            continue
        for count in (len(boxes), len(boxes) + generator.choice((-1, 1))):
            check = Check("count", Thing(_plural(name)), value=(count, 0))
            labels[row["image"]][check] = count == len(boxes)
    # A thing that is absent, but goes with what is there, is the hard case for presence.
    companions = defaultdict(list)
    for names in boxed.values():
        for name in names:
            companions[name] += [other for other in names if other != name]
    for image, names in boxed.items():
        for name, is_shown in names.items():
            likely = generator.choices(companions[name] or [name], k=5)
            absent = next((other for other in likely if other not in names), None)
            if is_shown and absent:
                labels[image][Check("presence", Thing(name))] = True
                labels[image][Check("presence", Thing(absent))] = False
    for image, areas in alone.items():
        for first, second in permutations(areas, 2):
            if not 0.5 < areas[first] / areas[second] < 2:
                check = Check("larger", Thing(first), Thing(second), value=(1, 0))
                labels[image][check] = areas[first] > areas[second]


def _plural(name: str) -> str:
    *first, last = name.split()
    return " ".join([*first, getInflection(last, "NNS")[0]])
