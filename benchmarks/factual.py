"""Measure the Segmenter against the scene graphs of FACTUAL (Li et al., 2023).

Usage: python benchmarks/factual.py DATA_FOLDER [--split train_5000] [--errors 40]

DATA_FOLDER holds ``factual/dev.csv``. Each caption gives a set of predicted items
and a set of true ones; matches are exact, and are pooled over all captions (micro F1).

- An object is the last word of its name: "tennis racket" is "racket".
- An attribute item is (object, attribute), from FACTUAL's ``( object , is , attribute )``.
  Number words become digits, as FACTUAL writes them. Nothing else is normalised.
- A relation item is (subject, predicate, object). FACTUAL gives verbs in their base form, so ours
  are lemmatised, and articles are dropped. Its other rewrites ("door of building" as
  ``building, have, door``) count against us. "Related pairs" ignores predicate and direction.
"""

from __future__ import annotations

import argparse
import csv
import re
from collections import defaultdict
from pathlib import Path

import spacy

from structscore.text import Segmenter, Segments
from structscore.text._resources import DEFAULT_PIPELINE, find_pipeline

Items = dict[str, set[tuple[str, ...]]]

NUMBER_WORDS = "one two three four five six seven eight nine ten eleven twelve"
DIGITS = {word: str(value) for value, word in enumerate(NUMBER_WORDS.split(), 1)}


def head(name: str) -> str:
    return name.split()[-1]


def add_relation(items: Items, subject: str, predicate: str, target: str) -> None:
    items["relations"].add((head(subject), predicate, head(target)))
    items["related pairs"].add(tuple(sorted((head(subject), head(target)))))


def true_items(scene_graph: str) -> Items:
    items: Items = defaultdict(set)
    for fact in re.findall(r"\(([^()]*)\)", scene_graph.lower()):
        subject, *rest = (field.strip() for field in fact.split(","))
        items["objects"].add((head(subject),))
        if len(rest) == 2 and rest[0] == "is":
            items["attributes"].add((head(subject), DIGITS.get(rest[1], rest[1])))
        elif len(rest) >= 2:
            items["objects"].add((head(rest[-1]),))
            add_relation(items, subject, " ".join(rest[:-1]), rest[-1])
    return items


def base_form(verb: str, pipeline: spacy.Language) -> str:
    word = pipeline.make_doc(verb)[-1]
    word.pos_ = "VERB"
    return pipeline.get_pipe("lemmatizer").lemmatize(word)[0]


def predicted_items(segments: Segments, pipeline: spacy.Language) -> Items:
    items: Items = defaultdict(set)
    objects = segments.objects
    for item in objects:
        items["objects"].add((head(item.name),))
        items["attributes"] |= {(head(item.name), DIGITS.get(a, a)) for a in item.attributes}
    for link in segments.graph.links:
        if link.object is not None:
            words = [base_form(piece.text, pipeline) for piece in link.verb]
            words += [w for piece in link.preposition for w in piece.text.split() if w != "the"]
            names = objects[link.subject].name, objects[link.object].name
            add_relation(items, names[0], " ".join(words), names[1])
    return items


def report(kind: str, predicted: list[Items], true: list[Items]) -> None:
    hits = sum(len(ours[kind] & gold[kind]) for ours, gold in zip(predicted, true, strict=True))
    found, wanted = (sum(len(items[kind]) for items in side) for side in (predicted, true))
    precision, recall = hits / max(found, 1), hits / max(wanted, 1)
    f1 = 2 * hits / max(found + wanted, 1)
    print(f"| {kind} | {wanted} | {precision:.3f} | {recall:.3f} | {f1:.3f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data_folder", type=Path)
    parser.add_argument("--split", default="dev", help="the CSV file's name, without .csv")
    parser.add_argument("--errors", type=int, default=0, help="print this many attribute errors")
    parser.add_argument("--parser", default=DEFAULT_PIPELINE, help="a spaCy pipeline")
    arguments = parser.parse_args()
    path = arguments.data_folder / "factual" / f"{arguments.split}.csv"
    with path.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))

    captions = [row["caption"] for row in rows]
    true = [true_items(row["scene_graph"]) for row in rows]
    pipeline = spacy.load(find_pipeline(DEFAULT_PIPELINE), exclude=["ner"])
    parsed = Segmenter(parser=arguments.parser).transform(captions)
    predicted = [predicted_items(segments, pipeline) for segments in parsed]

    print(f"{path.name}: {len(rows)} captions\n")
    print("| Items | True items | Precision | Recall | F1 |\n|---|---|---|---|---|")
    for kind in ("attributes", "objects", "related pairs", "relations"):
        report(kind, predicted, true)
    errors = [
        f"{caption} | extra {sorted(ours['attributes'] - gold['attributes'])}"
        f" | missed {sorted(gold['attributes'] - ours['attributes'])}"
        for caption, ours, gold in zip(captions, predicted, true, strict=True)
        if ours["attributes"] != gold["attributes"]
    ]
    for error in errors[: arguments.errors]:
        print(error)


if __name__ == "__main__":
    main()
