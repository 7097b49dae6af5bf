"""The default scorer against the plain model on real photographs, with paired 95% intervals.

It reports the test half, on which nothing was tuned, unless --tuning is given.
"""

import numpy as np
from _common import describe_machine, make_encoder, make_parser, print_row
from _halves import SUGARCREPE, Half, framed, grainy
from scipy.stats import bootstrap
from sklearn.metrics import average_precision_score
from sklearn.pipeline import make_pipeline

from structscore import CropSegmentScorer, GlobalScorer, HardNegative, Segmenter, similarity
from structscore.inspection import explain
from structscore.metrics import evaluate

SEARCHES = {
    "conjunction": 'search for two things, "a bus and a bicycle"',
    "negation": 'search with a denial, "a street with no cars"',
    "left_right": "search for left or right",
    "count": "search for a count",
}
CHOICES = {
    "left_right": "choice: left or right",
    "above_below": "choice: above or below",
    "negation": "choice: there or absent",
    "count": "choice: a count, against one more or fewer",
    "paragraph": "choice: a paragraph with one error",
}

# Each measure yields a name and, for each stratum, one value for each sample.


def search(scorer, half: Half):
    scores = similarity(scorer, half.photos, [row["query"] for row in half.queries])
    for tag, name in SEARCHES.items():
        precisions = [
            average_precision_score(row["truth"][kept], column[kept])
            for row, column in zip(half.queries, scores.T, strict=True)
            if row["tag"] == tag and (kept := row["truth"] >= 0).any()
        ]
        yield name, [precisions]


def _choose(scorer, rows: list[dict]) -> np.ndarray:
    texts = [HardNegative(row["caption"], row["negative_caption"]) for row in rows]
    return np.subtract(*similarity(scorer, [row["image"] for row in rows], texts).T) > 0


def choices(scorer, half: Half):
    is_right, tags = _choose(scorer, half.choices), np.array([row["tag"] for row in half.choices])
    for tag, name in CHOICES.items():
        yield name, [is_right[tags == tag]]
    yield "SugarCrepe, mean of the seven", [is_right[tags == tag] for tag in SUGARCREPE]
    for tag in SUGARCREPE:
        yield f"SugarCrepe: `{tag}`", [is_right[tags == tag]]


def counts(scorer, half: Half):
    yield CHOICES["count"], [_choose(scorer, [r for r in half.choices if r["tag"] == "count"])]


def paraphrases(scorer, half: Half):
    first, second = (
        _choose(scorer, [row | {"caption": row[side]} for row in half.paraphrases])
        for side in ("caption", "caption2")
    )
    yield "two wordings of a true caption both beat the false one", [first & second]


def _recall(scorer, name: str, images: list, captions: list[list[str]]):
    scores = similarity(scorer, images, [text for row in captions for text in row])
    # One round for each of a photograph's captions, so that every query has one right answer.
    rounds = scores.reshape(len(captions), len(captions), -1)
    right = rounds.diagonal().T
    for way, axis in (("text to image", 0), ("image to text", 1)):
        is_first = (rounds >= np.expand_dims(right, axis)).sum(axis=axis) == 1
        yield f"{name}, recall@1: {way}", [is_first.mean(axis=1)]
    return right


def coco(scorer, half: Half):
    said = {image: [] for image in half.photos}
    for row in half.captions:
        said[row["image"]].append(row["caption"])
    yield from _recall(scorer, "COCO", list(said), [texts[:5] for texts in said.values()])


def flickr(scorer, half: Half):
    captions = half.flickr_captions(3)
    right = yield from _recall(scorer, "Flickr8k", half.flickr, captions)
    # A penalty on length would win SugarCrepe's `add` rows for no reason. This would show it.
    lengths = np.array([[len(text.split()) for text in row] for row in captions])
    shortest, longest = (
        right[range(len(right)), f(lengths, axis=1)] for f in (np.argmin, np.argmax)
    )
    differ = np.ptp(lengths, axis=1) > 0
    yield "of two true captions, the longer scores higher", [(longest > shortest)[differ]]


def boxes(scorer, half: Half):
    inside, overlaps = [], []
    for row in half.grounding:
        result, drawn = explain(scorer, row["image"], row["phrase"]), np.array(row["boxes"])
        box = result.parts.loc[0, ["left", "top", "right", "bottom"]].to_numpy(float)
        box /= np.tile(result.image.size, 2)
        centre = (box[:2] + box[2:]) / 2
        inside.append(((drawn[:, :2] <= centre) & (centre <= drawn[:, 2:])).all(axis=1).any())
        union = np.r_[drawn[:, :2].min(axis=0), drawn[:, 2:].max(axis=0)]
        shared = (np.minimum(box, union)[2:] - np.maximum(box, union)[:2]).clip(0).prod()
        areas = [(b[2:] - b[:2]).prod() for b in (box, union)]
        overlaps.append(shared / (sum(areas) - shared) >= 0.5)
    yield "a phrase's box: centre on the thing", [inside]
    yield "a phrase's box: IoU of 0.5", [overlaps]


def swaps(scorer, half: Half):
    sets = dict(half.swaps)
    for tag in ("size", "quantity"):
        images, captions = sets[tag]
        for change in (framed, grainy):
            sets[f"{tag}, {change.__name__}"] = [tuple(map(change, i)) for i in images], captions
    for name, rows in sets.items():
        yield name, [evaluate(scorer, *rows).per_sample["group"].to_numpy()]


def interval(strata: list) -> str:
    """Format the mean of the strata's means, with its 95% bootstrap interval."""

    def mean(*samples, axis=-1):
        return 100 * np.mean([np.mean(sample, axis=axis) for sample in samples], axis=0)

    low, high = bootstrap(
        strata, mean, n_resamples=2000, method="percentile", rng=0
    ).confidence_interval
    return f"{mean(*strata):+.1f} ({low:+.1f} to {high:+.1f})"


def compare(measure, half: Half, plain, scorer, note: str = "") -> None:
    for (name, theirs), (_, ours) in zip(measure(plain, half), measure(scorer, half), strict=True):
        means = (f"{100 * np.mean(list(map(np.mean, strata))):.1f}" for strata in (theirs, ours))
        gains = [np.subtract(a, b, dtype=float) for a, b in zip(ours, theirs, strict=True)]
        print_row(name + note, sum(map(len, ours)), *means, interval(gains))


def main() -> None:
    every = (search, choices, paraphrases, coco, flickr, boxes, swaps, counts)
    measures = {measure.__name__: measure for measure in every}
    parser = make_parser(__doc__, every=True)
    parser.add_argument("--only", nargs="+", choices=measures, default=list(measures))
    parser.add_argument("--tuning", action="store_true", help="report the tuning half")
    parser.add_argument("--detector", default="facebook/detr-resnet-50", help="for `counts`")
    args = parser.parse_args()
    half, encoder = Half(args.data, not args.tuning, args.every), make_encoder(args)
    print(describe_machine(encoder), end="\n\n")
    print_row("Measure", "n", "Plain model", "Default", "Gain", header=True)
    scorer = make_pipeline(Segmenter(), CropSegmentScorer(encoder))
    for name in args.only:
        detector = args.detector if name == "counts" else None
        scorer.set_params(cropsegmentscorer__detector=detector)
        note = ", with a detector" if detector else ""
        compare(measures[name], half, GlobalScorer(encoder), scorer, note)


if __name__ == "__main__":
    main()
