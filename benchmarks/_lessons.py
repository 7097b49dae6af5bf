"""The lessons that the shipped heads learn from, all of one half of the data."""

import random
import re
from collections import defaultdict
from functools import cache
from itertools import combinations, cycle
from pathlib import Path

import numpy as np
from _halves import SUGARCREPE, Half, a
from lemminflect import getInflection

from structscore.heads._api import FOLDS, Lessons, fold_of
from structscore.samples._api import identify_images
from structscore.scoring._learning import add_edits, add_retrieval

SEARCH_RIVALS = 40
_SHOWN = 0.01  # Of the picture's area.
_NUMBERS = ("one", "two", "three", "four", "five", "six", "seven")


@cache
def picture(path):
    return next(iter(identify_images([path])))


def true_pairs(half: Half) -> dict[str, list]:
    flickr = zip(half.flickr, half.flickr_captions(3), strict=True)
    return {
        "COCO ": [(picture(row["image"]), row["caption"]) for row in half.captions],
        "Flickr8k ": [(picture(path), text) for path, texts in flickr for text in texts],
    }


def add_entailment(lessons: Lessons, half: Half) -> None:
    for row in half.entailment:
        pair = lessons.number(picture(row["image"]), row["caption"])
        lessons.labels["entailment"].append((pair, row["is_true"]))


def add_presence(lessons: Lessons, rows: list[dict]) -> None:
    """The false statement counts twice: one that names a single thing gets no benefit of doubt."""
    for row in rows:
        lessons.choose("presence", picture(row["image"]), row["caption"], row["negative_caption"])
        lessons.labels["presence"].append(lessons.labels["presence"][-1])


def add_non_descriptions(lessons: Lessons, rows: list[dict]) -> None:
    lines = Path(__file__).with_name("non_descriptions.txt").read_text("utf-8").splitlines()[1:]
    for row, line in zip(rows, cycle(lines)):
        lessons.judge("non-descriptions", picture(row["image"]), row["caption"], line, True)


def add_statements(lessons: Lessons, half: Half) -> None:
    """Add what people wrote and labelled, and what their boxes show."""
    for row in half.choices:
        lessons.choose(row["tag"], picture(row["image"]), row["caption"], row["negative_caption"])
    for row in half.paraphrases:
        for true in (row["caption"], row["caption2"]):
            lessons.choose("paraphrases", picture(row["image"]), true, row["negative_caption"])
    add_entailment(lessons, half)
    add_presence(lessons, half.presence)
    add_non_descriptions(lessons, half.captions[::5])
    for image, shown in _shown(half):
        alone = sorted((own[0], a(name)) for name, own in shown.items() if len(own) == 1)
        for (small, one), (large, other) in combinations(alone, 2):
            if large > 2 * small:
                texts = (f"{other} larger than {one}", f"{one} larger than {other}")
                lessons.choose("boxed sizes", picture(image), *texts)


def add_counts(lessons: Lessons, half: Half) -> None:
    generator = random.Random(0)
    for image, shown in _shown(half):
        for name, own in shown.items():
            if 1 < len(own) < len(_NUMBERS):
                counts = (len(own), len(own) + generator.choice((-1, 1)))
                lessons.judge("boxed counts", picture(image), *(_counted(n, name) for n in counts))


def add_paragraphs(lessons: Lessons, half: Half) -> None:
    """Add runs of true captions, against the same with one of them false."""
    said, generator = defaultdict(list), random.Random(0)
    for row in half.captions:
        said[row["image"]].append(row["caption"].strip().rstrip(".") + ".")
    for row in [row for row in half.choices if row["tag"] in SUGARCREPE][::3]:
        others = generator.sample(said[row["image"]], generator.randint(1, 3))
        texts = (" ".join([*others, row[side]]) for side in ("caption", "negative_caption"))
        lessons.choose("sentences", picture(row["image"]), *texts)


def add_swaps(lessons: Lessons, half: Half) -> None:
    for job, (images, captions) in half.swaps.items():
        for pair, texts in zip(images, captions, strict=True):
            for own in (0, 1):
                ours, theirs = picture(pair[own]), picture(pair[1 - own])
                lessons.judge(job, ours, texts[own], texts[1 - own])
                rivals = [(ours, texts[1 - own]), (theirs, texts[own])]
                lessons.rank(job, lessons.number(ours, texts[own]), rivals)
                if job == "size":
                    sizes = dict(re.findall(r"(small|large) (\w+)", texts[own]))
                    large, small = a(sizes["large"]), a(sizes["small"])
                    compared = (f"{large} larger than {small}", f"{small} larger than {large}")
                    lessons.judge("compared sizes", ours, *compared)


def add_searches(lessons: Lessons, comparison, half: Half) -> None:
    pictures = [picture(path) for path in half.photos]
    texts, folds = [row["query"] for row in half.queries], np.array(list(map(fold_of, pictures)))
    cosines = comparison.embeddings.texts(texts) @ comparison.embeddings.images(pictures).T
    for row, text, own in zip(half.queries, texts, cosines, strict=True):
        for fold in range(FOLDS):
            right, wrong = (np.flatnonzero((row["truth"] == v) & (folds == fold)) for v in (1, 0))
            rivals = [(pictures[i], text) for i in wrong[np.argsort(-own[wrong])[:SEARCH_RIVALS]]]
            for winner in (lessons.number(pictures[i], text) for i in right):
                lessons.rank(f"search {row['tag']}", winner, rivals, 1 / len(right))


def make_lessons(comparison, half: Half) -> Lessons:
    lessons = Lessons()
    add_statements(lessons, half)
    add_counts(lessons, half)
    add_paragraphs(lessons, half)
    add_swaps(lessons, half)
    add_searches(lessons, comparison, half)
    for name, pairs in true_pairs(half).items():
        add_retrieval(lessons, comparison, pairs, name)
        add_edits(lessons, pairs[::3])
    return lessons


def _shown(half: Half):
    """Yield each photograph with the areas of those things of which every one is large enough."""
    for image, boxes in half.boxes.items():
        areas = {name: (b[:, 2:] - b[:, :2]).prod(axis=1) for name, b in boxes.items()}
        yield image, {name: own for name, own in areas.items() if own.min() >= _SHOWN}


def _counted(count: int, name: str) -> str:
    *first, last = name.split()
    return " ".join(
        [_NUMBERS[count - 1], *first, getInflection(last, "NNS" if count > 1 else "NN")[0]]
    )


def make_judged_lessons(half: Half) -> Lessons:
    """Return fewer lessons, with few captions for each image, since a judge is slow."""
    lessons = Lessons()
    for row in half.choices:
        lessons.choose(row["tag"], picture(row["image"]), row["caption"], row["negative_caption"])
    add_entailment(lessons, half)
    add_presence(lessons, half.presence[::3])
    rows = [row for row in half.choices if row["tag"] in SUGARCREPE][::3]
    add_non_descriptions(lessons, rows[::2])
    for row, other in zip(rows, rows[::-1], strict=True):
        if row["image"] != other["image"]:
            pair = (picture(row["image"]), row["caption"], other["caption"])
            lessons.judge("other images", *pair)
            lessons.judge("whole captions", *pair, as_whole=True)
    for image, true, false in half.signs:
        lessons.choose("signs", picture(image), true, false)
    return lessons
