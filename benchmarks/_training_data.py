"""What the shipped heads are trained on: the training photographs, and the tuning half."""

import io
import json
import random
import re
from collections import defaultdict
from functools import cache
from itertools import combinations, cycle
from pathlib import Path

import numpy as np
from _halves import SUGARCREPE, Half, a
from lemminflect import getInflection
from PIL import Image, ImageDraw, ImageFont

from structscore.datasets import load_sample_scenes, make_swap_scenes
from structscore.evidence._api import checks_in, parse_captions
from structscore.samples._api import identify_images
from structscore.scoring._training.data import Example, TrainingSet
from structscore.text._api import Check, Thing

SEARCH_RIVALS = 30
RENDERED = {"material": 60, "color": 20}  # Instances of two images.
PRINTED = 160
# Web pages put such words beside any picture, so a model finds them everywhere.
_FILE_WORDS = """advertisement album alt archive article asset attachment avatar badge blog
    bookmark brochure bullet button caption capture carousel catalog category chart checkbox
    clipart comment content copy copyright crop default demo description diagram divider download
    draft dummy edit element embed emblem error example export favicon feature file filler filter
    flyer font footer format gallery generic graphic header heading headline homepage icon
    illustration index infographic input insert interface item layout link listing loader loading
    logo main masthead media menu mockup module navigation newsletter none null option original
    output overlay page payload pixel plugin popup portfolio post preview profile promo rating
    record render resolution result review sample scan screenshot section separator sidebar
    sitemap slide slider snapshot spacer spinner sponsor sprite stock story stub submission tab
    tag teaser temp template test theme title toolbar tooltip tutorial undefined unknown untitled
    update upload variant vector version video visual wallpaper watermark website widget zoom"""
_SHOWN = 0.01  # Of the picture's area.
_SIDES = (r"\1", r"\2")
_NUMBERS = ("one", "two", "three", "four", "five", "six", "seven")


@cache
def picture(path):
    return next(iter(identify_images([path])))


def training_photographs(data: Path, generator: random.Random) -> tuple[list[Path], dict]:
    """Return the training photographs, shuffled, and the captions of each by its name."""
    generator.shuffle(paths := sorted((data / "training" / "images").iterdir()))
    said, lines = defaultdict(list), (data / "training" / "captions.jsonl").read_text("utf-8")
    for row in map(json.loads, lines.splitlines()):
        said[row["image"]].append(row["caption"])
    return paths, said


def held_out_pairs(data: Path, trained: int, count: int) -> list:
    """Return three captions each of some Flickr8k photographs that the network does not see."""
    paths, said = training_photographs(data, random.Random(0))
    unseen = [path for path in paths[trained:] if "_" in path.stem and len(said[path.name]) >= 5]
    return [(picture(path), text) for path in unseen[:count] for text in said[path.name][2:5]]


def make_examples(data: Path, count: int | None) -> list[Example]:
    """Return so many training photographs, and some rendered scenes and printed words."""
    folder, generator, boxed = data / "training", random.Random(0), defaultdict(dict)
    paths, said = training_photographs(data, generator)
    for row in map(json.loads, (folder / "boxes.jsonl").read_text("utf-8").splitlines()):
        boxed[row["image"]][row["name"]] = np.array(row["boxes"])
    companions = defaultdict(list)
    for names in boxed.values():
        for name in names:
            companions[name] += names
    examples = [
        Example(picture(path), said[path.name], box_checks(boxed[path.name], companions, generator))
        for path in paths[:count]
    ]
    for number, word in zip(range(0, len(examples), 3), cycle(_FILE_WORDS.split())):
        examples[number].labelled.append((Check("presence", Thing(word)), False))
    captions = [text for path in paths[:500] for text in said[path.name]]
    examples += [printed(sorted(companions), captions, seed) for seed in range(PRINTED)]
    for variant, n in RENDERED.items():
        # The benchmark's scenes have other seeds.
        for images, texts in zip(*make_swap_scenes(variant, n, random_state=2718), strict=True):
            examples += [
                Example(p, [t]) for p, t in zip(identify_images(images), texts, strict=True)
            ]
    return examples


def box_checks(boxes: dict, companions: dict, generator: random.Random) -> list:
    """Label each boxed thing as there, some of its usual companions as absent, and its count."""
    checks = {}
    for name, own in boxes.items():
        checks[Check("presence", Thing(name))] = True
        others = [*generator.sample(companions[name], 6), generator.choice(sorted(companions))]
        absent = [other for other in others if other not in boxes][-3:]
        checks |= {Check("presence", Thing(other)): False for other in absent}
        if len(own) < len(_NUMBERS) and (own[:, 2:] - own[:, :2]).prod(axis=1).min() >= _SHOWN / 2:
            for count in {max(len(own) - 1, 1), len(own), len(own) + 1}:
                checks[Check("count", Thing(name), value=(count, 0))] = count == len(own)
            for sign in (-1, 1):
                checks[Check("one_or_many", Thing(name), value=(sign, 0))] = (sign > 0) == (
                    len(own) > 1
                )
    return list(checks.items())


def printed(classes: list[str], captions: list[str], seed: int) -> Example:
    """Return a card with the names of things printed on it. It shows none of those things."""
    generator = random.Random(seed)
    words = [word for word in " ".join(captions).split() if word.isalpha() and len(word) > 3]
    names = [generator.choice(classes), generator.choice(words).lower()][: generator.randint(1, 2)]
    lines = [generator.choice(["", "", "a ", "red ", "white ", "small "]) + name for name in names]
    light = tuple(generator.choice([255, generator.randint(190, 255)]) for _ in range(3))
    dark = tuple(generator.randint(0, 90) for _ in range(3))
    paper, ink = generator.choice([("white", "black"), (light, dark), (dark, light)])
    image = Image.new("RGB", (generator.randint(320, 480), generator.randint(240, 400)), paper)
    text = generator.choice([str.lower, str.upper, str.title])("\n".join(lines))
    place = [generator.uniform(0.42, 0.58) * side for side in image.size]
    ImageDraw.Draw(image).text(
        place, text, ink, ImageFont.load_default(generator.randint(20, 46)), "mm"
    )
    image.save(file := io.BytesIO(), "PNG")
    checks = [
        (Check("presence", Thing(name)), False) for name in names if name in classes or seed % 2
    ]
    return Example(picture(file.getvalue()), (), checks)


def true_pairs(half: Half) -> dict[str, list]:
    """Return two captions for each COCO photograph, and three for each of Flickr8k."""
    said = defaultdict(list)
    for row in [row for row in half.choices if row["tag"] in SUGARCREPE] + half.captions:
        said[row["image"]].append(row["caption"])
    flickr = zip(half.flickr, half.flickr_captions(3), strict=True)
    return {
        "COCO ": [
            (picture(p), text) for p, own in said.items() for text in list(dict.fromkeys(own))[:2]
        ],
        "Flickr8k ": [(picture(path), text) for path, texts in flickr for text in texts],
    }


def add_entailment(training_set: TrainingSet, half: Half) -> None:
    for row in half.entailment:
        pair = training_set.index(picture(row["image"]), row["caption"])
        training_set.labels["entailment"].append((pair, row["is_true"]))


def add_presence(training_set: TrainingSet, rows: list[dict]) -> None:
    """The false statement counts twice: one that names a single thing gets no benefit of doubt."""
    for row in rows:
        training_set.add_choice(
            "presence", picture(row["image"]), row["caption"], row["negative_caption"]
        )
        training_set.labels["presence"].append(training_set.labels["presence"][-1])


def add_short_captions(training_set: TrainingSet, half: Half) -> None:
    """Add a thing's name against a word for a file, and its colour against another colour."""
    generator = random.Random(0)
    for (image, shown), word in zip(_shown(half), cycle(_FILE_WORDS.split())):
        if shown:
            training_set.add_twins(
                "file words", picture(image), generator.choice(sorted(shown)), word
            )
            training_set.labels["file words"].append(training_set.labels["file words"][-1])
    said = defaultdict(set)
    for row, caption in zip(
        half.captions,
        parse_captions([r["caption"] for r in half.captions], True, True),
        strict=True,
    ):
        said[row["image"]] |= {
            (c.word, c.thing.name) for c in checks_in(caption.claims) if c.type == "colour"
        }
    colours = sorted(colour for own in said.values() for colour, _ in own)
    for image, own in said.items():
        for colour, name in sorted(own)[:2]:
            # The colour of another thing in the picture is the likelier mistake.
            near = sorted({c for c, other in own if other != name and (c, name) not in own})
            if ((other := generator.choice([*near, generator.choice(colours)])), name) not in own:
                training_set.add_choice(
                    "colours", picture(image), a(f"{colour} {name}"), a(f"{other} {name}")
                )
                training_set.labels["colours"].append(training_set.labels["colours"][-1])


def add_phrases(training_set: TrainingSet, half: Half) -> None:
    """Exchange a noun phrase that names no object, such as "a tennis match", for another's."""
    pairs, generator = true_pairs(half), random.Random(0)
    pairs = pairs["COCO "] + pairs["Flickr8k "]
    found = [
        (image, text, slice(*claim.span))
        for (image, text), caption in zip(
            pairs, parse_captions([text for _, text in pairs], True, True), strict=True
        )
        for claim in caption.claims
        if claim.kind == "phrase"
    ]
    for image, text, span in found:
        _, other, its_span = generator.choice(found)
        if other[its_span].split()[-1] not in text:
            false = text[: span.start] + other[its_span] + text[span.stop :]
            training_set.add_twins("phrases", image, text, false)


def add_lists(training_set: TrainingSet, half: Half) -> None:
    """Add sentences that list boxed things of any size, against the same with an absent one.

    The true one counts twice, since a long list should not fail for one small thing.
    """
    generator, rows = random.Random(0), defaultdict(list)
    for row in half.presence:
        rows[row["image"]].append([row[side][9:-1] for side in ("caption", "negative_caption")])
    for image, own in rows.items():
        if len(own) > 2:
            true = [name for name, _ in own[:6]]
            place = generator.randrange(len(true))
            false = [*true[:place], own[place][1], *true[place + 1 :]]
            texts = (
                f"There is {', '.join(names[:-1])} and {names[-1]}." for names in (true, false)
            )
            training_set.add_twins("lists", picture(image), *texts)
            training_set.labels["lists"].append(training_set.labels["lists"][-2])


def add_non_descriptions(training_set: TrainingSet, rows: list[dict]) -> None:
    lines = Path(__file__).with_name("non_descriptions.txt").read_text("utf-8").splitlines()[1:]
    for row, line in zip(rows, cycle(lines)):
        training_set.add_twins(
            "non-descriptions", picture(row["image"]), row["caption"], line, True
        )


def add_statements(training_set: TrainingSet, half: Half) -> None:
    """Add what people wrote and labelled, and what their boxes show."""
    for row in half.choices:
        training_set.add_choice(
            row["tag"], picture(row["image"]), row["caption"], row["negative_caption"]
        )
    add_entailment(training_set, half)
    add_presence(training_set, half.presence)
    add_non_descriptions(training_set, [r for r in half.choices if r["tag"] in SUGARCREPE][::2])
    for image, shown in _shown(half):
        alone = sorted((own[0], a(name)) for name, own in shown.items() if len(own) == 1)
        for (small, one), (large, other) in combinations(alone, 2):
            if large > 2 * small:
                texts = (f"{other} larger than {one}", f"{one} larger than {other}")
                training_set.add_choice("boxed sizes", picture(image), *texts)


def add_counts(training_set: TrainingSet, half: Half) -> None:
    generator = random.Random(0)
    for image, shown in _shown(half):
        for name, own in shown.items():
            if 1 < len(own) < len(_NUMBERS):
                counts = (len(own), len(own) + generator.choice((-1, 1)))
                training_set.add_twins(
                    "boxed counts", picture(image), *(_counted(n, name) for n in counts)
                )


def add_paragraphs(training_set: TrainingSet, half: Half) -> None:
    """Add runs of true captions, against the same with one of them false."""
    said, generator = defaultdict(list), random.Random(0)
    for image, text in true_pairs(half)["COCO "]:
        said[image.key].append(text)
    for row in [row for row in half.choices if row["tag"] in SUGARCREPE][::2]:
        image = picture(row["image"])
        others = [text for text in said[image.key] if text != row["caption"]]
        others = others[: generator.randint(1, 2)]
        texts = [
            " ".join(map(_sentence, [*others, row[side]]))
            for side in ("caption", "negative_caption")
        ]
        training_set.add_ranking("sentences", (image, texts[0]), [(image, texts[1])])


def written_paragraphs(half: Half) -> list[tuple[Path, list[tuple[str, str]]]]:
    """Return the photographs of paragraphs.txt, with each sentence's true and false wording."""
    lines = Path(__file__).with_name("paragraphs.txt").read_text("utf-8").splitlines()[1:]
    paragraphs = []
    for number, text in (line.split(" ", 1) for line in lines):
        sides = (re.split(r"(?<=\.) ", re.sub(r"{(.*?)\|(.*?)}", side, text)) for side in _SIDES)
        path = half.data / "photos" / "images" / f"{int(number):012}.jpg"
        if path in half.photos:
            paragraphs.append((path, list(zip(*sides, strict=True))))
    return paragraphs


def add_descriptions(training_set: TrainingSet, half: Half) -> None:
    """Add paragraphs in the manner of a captioning model, whose later sentences give details."""
    for path, sentences in written_paragraphs(half):
        image, true = picture(path), [text for text, _ in sentences]
        for place, (text, false) in enumerate(sentences):
            if text != false:
                training_set.add_twins("details", image, text, false)
                with_error = [*true[:place], false, *true[place + 1 :]]
                training_set.add_twins("descriptions", image, " ".join(true), " ".join(with_error))


def _sentence(text: str) -> str:
    return text if text.rstrip().endswith(".") else f"{text.rstrip()}."


def add_swaps(training_set: TrainingSet, half: Half) -> None:
    """Add the two-by-two instances, but for those that ship with the package as its sample."""
    bundled = {Path(image).name for pair in load_sample_scenes().images for image in pair}
    for task, (images, captions) in half.swaps.items():
        for pair, texts in zip(images, captions, strict=True):
            for own in () if pair[0].name in bundled else (0, 1):
                ours, theirs = picture(pair[own]), picture(pair[1 - own])
                training_set.add_twins(task, ours, texts[own], texts[1 - own])
                rivals = [(ours, texts[1 - own]), (theirs, texts[own])]
                training_set.add_ranking(task, (ours, texts[own]), rivals)
                if task == "quantity":
                    count, shape = re.match(r"(\w+) (\w+?)s?\b", texts[own]).groups()
                    true = _NUMBERS.index(count) + 1
                    for false in {max(true - 1, 1), true + 1} - {true}:
                        training_set.add_twins(
                            "scene counts", ours, *(_counted(n, shape) for n in (true, false))
                        )
                if task == "size":
                    sizes = dict(re.findall(r"(small|large) (\w+)", texts[own]))
                    large, small = a(sizes["large"]), a(sizes["small"])
                    compared = (f"{large} larger than {small}", f"{small} larger than {large}")
                    training_set.add_twins("compared sizes", ours, *compared)


def add_searches(training_set: TrainingSet, embeddings, half: Half) -> None:
    pictures, texts = list(map(picture, half.photos)), [row["query"] for row in half.queries]
    cosines = embeddings.texts(texts) @ embeddings.images(pictures).T
    for row, text, own in zip(half.queries, texts, cosines, strict=True):
        right, wrong = (np.flatnonzero(row["truth"] == value) for value in (1, 0))
        rivals = [(pictures[i], text) for i in wrong[np.argsort(-own[wrong])[:SEARCH_RIVALS]]]
        for i in right:
            training_set.add_ranking(
                f"search {row['tag']}", (pictures[i], text), rivals, 1 / len(right)
            )


def make_training_set(embeddings, half: Half) -> TrainingSet:
    training_set = TrainingSet()
    add_statements(training_set, half)
    add_short_captions(training_set, half)
    add_phrases(training_set, half)
    add_lists(training_set, half)
    add_counts(training_set, half)
    add_paragraphs(training_set, half)
    add_descriptions(training_set, half)
    add_swaps(training_set, half)
    add_searches(training_set, embeddings, half)
    for name, pairs in true_pairs(half).items():
        training_set.add_retrieval(embeddings, pairs, name)
    return training_set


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
