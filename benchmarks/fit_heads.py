"""Fit the shipped heads on the tuning half, and write them to structscore/heads/weights.

"measured" is the head of --model, for patches. "general" is that of all other models: it uses no
prototypes, and takes the unit of the maps from each image. "detector" adds the weights of a
detector's columns to both. "judge" adds those of --judge, and those of any other judge.
"""

import json
import re
from dataclasses import replace
from functools import cache

import numpy as np
from _common import CREDIT, make_encoder, make_parser, write_json
from _halves import SCENES, SUGARCREPE, Half
from _lessons import add_counts, make_judged_lessons, make_lessons, true_pairs

from structscore import CropSegmentScorer, Judge, Segmenter
from structscore.evidence._api import JudgeSource, Reference, open_judge
from structscore.heads._api import FOLDS, Head, Lessons
from structscore.heads._fitting import Objective, fit_weights, priors
from structscore.heads._shipped import ANY_JUDGE, GENERAL, file_of
from structscore.scoring._learning import gather, measure

PARTS = ("measured", "general", "detector", "judge")
FOIL_WEIGHT = CropSegmentScorer().foil_weight
START = priors() | {"lead": 1.0, "presence.bias": -3.0, "presence.peak": 0.8}
START |= {"score.bias": -1.5, "score.power": 0.3, "score.slope": 0.5, "score.shift": 0.0}
START |= {
    "verdict.power": 0.3,
    "verdict.log_doubt": 0.5,
    "verdict.slope": 0.0,
    "verdict.shift": 0.0,
}

IMPORTANCE = {"claims": 40, "rank": 0.6, "verdict": 0.3, "rank: search count": 0.2}
IMPORTANCE |= {"rank: COCO text to image": 8, "rank: COCO image to text": 8}
IMPORTANCE |= {"rank: Flickr8k text to image": 8, "rank: Flickr8k image to text": 16}
IMPORTANCE |= {
    f"rank: {job}": 1.5 for job in (*SUGARCREPE, "material", "photo swaps", "left_right")
}
IMPORTANCE |= {f"rank: {job}": 2 for job in ("paraphrases", "sentences", "search conjunction")}
IMPORTANCE |= {f"rank: {job}": 1.5 for job in ("search negation", "negation", "paragraph")}
IMPORTANCE |= {f"verdict: {job}": 0.1 for job in (*SCENES, "photo swaps", "boxed sizes")}
IMPORTANCE |= {f"verdict: {job}": 0.7 for job in (*SUGARCREPE, "paragraph", "whole captions")}
IMPORTANCE |= {"verdict: non-descriptions": 1}
IMPORTANCE |= {
    f"verdict: {job}": 1.5 for job in ("entailment", "presence", "other images", "sentences")
}


def pull(name: str) -> float:
    """A group's own slope and shift stay near those that all groups share."""
    return 0.1 if re.fullmatch(r"\w+\.(slope|shift)\.\w+", name) else 0.005


def general_pull(name: str) -> float:
    """Hubness, and the shape of a map, differ too much from model to model."""
    return np.inf if name.startswith("hubness.") or name.endswith(".broad") else pull(name)


def judged_pull(name: str) -> float:
    """A judge's lessons hold no retrieval, so the balance of doubt and cosine stays as it is."""
    if re.fullmatch(r"lead|hubness\.\w+|score\.(slope|shift|power|bias)", name):
        return np.inf
    return 0.015 if ".judge" in name else 0.3


def fit(lessons: Lessons, evidence, start: dict, pull, importance: dict = IMPORTANCE) -> dict:
    weights = fit_weights(Objective(lessons, evidence, importance, FOIL_WEIGHT), start, pull, 200)
    return {name: value for name, value in sorted(weights.items()) if value or name in START}


def parsed(lessons: Lessons) -> Lessons:
    texts = list({pair.text: 0 for pair in lessons.pairs})
    segments = dict(zip(texts, Segmenter().transform(texts), strict=True))
    return replace(lessons, pairs=[p._replace(text=segments[p.text]) for p in lessons.pairs])


def load(model: str) -> dict:
    if file_of(model).exists():
        return json.loads(file_of(model).read_bytes()) | {"data": CREDIT}
    return {"data": CREDIT, "sources": {}, "judges": {}}


def main() -> None:
    parser = make_parser(__doc__, every=True)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--detector", default="facebook/detr-resnet-50")
    parser.add_argument("--judge", default=Judge().name_or_folder)
    args = parser.parse_args()
    half, encoder = Half(args.data, False, args.every), make_encoder(args)
    own, general = load(args.model), load(GENERAL)

    def opened(**params):
        return CropSegmentScorer(encoder, **{"regions": "patches"} | params)._open()

    def save() -> None:
        write_json(file_of(args.model), own)
        write_json(file_of(GENERAL), general)

    lessons = cache(lambda: parsed(make_lessons(opened(), half)))
    references = measure(opened(), [p for pairs in true_pairs(half).values() for p in pairs])
    if "measured" in args.only:
        evidence = gather(opened(), lessons(), references)
        own["sources"]["patches"] = fit(lessons(), evidence, START, pull)
        arrays = Head({}, references[-1]).arrays()
        small = {name: a.astype("f2" if a.ndim > 1 else "f4") for name, a in arrays.items()}
        np.savez(file_of(args.model).with_suffix(".npz"), **small)
        save()
    if "general" in args.only:
        unmeasured = [Reference.encode(opened().embeddings)] * (FOLDS + 1)
        # Pooled segments would each cost a pass, and a head has no weight for them.
        for source, params in (("patches", {}), ("pooled", {"global_weight": 1})):
            evidence = gather(opened(regions=source, **params), lessons(), unmeasured)
            general["sources"][source] = fit(lessons(), evidence, START, general_pull)
            save()
    if "detector" in args.only:
        add_counts(counts := Lessons(), replace(half, every=3 * half.every))
        evidence = gather(opened(detector=args.detector), counts, references)
        fitted = fit(counts, evidence, own["sources"]["patches"], only(r"count\.detect\w+"))
        for weights in (*own["sources"].values(), *general["sources"].values()):
            weights |= {name: value for name, value in fitted.items() if ".detect" in name}
        save()
    if "judge" in args.only:
        answers = open_judge(Judge(args.judge, cache=args.cache or True))
        judged = make_judged_lessons(replace(half, every=2 * half.every))
        start = own["sources"]["patches"]
        evidence = gather(replace(opened(), judge=JudgeSource(answers)), judged, references)
        unlevelled = IMPORTANCE | {"level": 0}
        fitted = fit(judged, evidence, start, judged_pull, unlevelled)
        own["judges"][answers.known_as] = {n: v for n, v in fitted.items() if v != start.get(n)}
        # Another judge has its own lean to yes or no, so only the slopes carry over.
        fitted = fit(judged, evidence, start, only(r"\w+\.judge\w*"), unlevelled)
        general["judges"][ANY_JUDGE] = {
            name: value for name, value in fitted.items() if re.search(r"\.judge(_lead)?$", name)
        }
        save()


def only(pattern: str):
    return lambda name: 0.02 if re.fullmatch(pattern, name) else np.inf


if __name__ == "__main__":
    main()
