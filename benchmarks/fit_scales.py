"""Fit a model's scales on the tuning half, and write them to structscore/scoring/scales.

First a logistic regression for each test turns its features into log odds, with true and false
checks weighted equally. Then one weight and one shift for each test turn log odds into doubt, so
that the true pair comes first in choices, searches, retrieval and swaps.

With --unmeasured, the scales for all other models are fitted, with each image's own spread.
"""

import math
from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
import torch
from _common import CREDIT, make_encoder, make_parser, print_row, write_json
from _halves import Half
from _labelled import Labels, label_checks
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from torch.nn.functional import softplus

from structscore import CropSegmentScorer, Segments
from structscore.samples._identity import identify_images
from structscore.scoring._evidence import TESTS
from structscore.scoring._matching import LEAST_DOUBT, PRIOR_DOUBT, SegmentComparison
from structscore.scoring._queries import GROUPS, Queries, Query, Text
from structscore.scoring._scales import UNMEASURED, Reference, Scales, file_of
from structscore.text._claims import Claim

CAPTIONS_EACH = 3
RIVALS = 24  # Of the wrong pairs that a right one competes with, only the likeliest are kept.
# How much each task counts. The others count 1.
IMPORTANCE = {"text to image": 8, "image to text": 9, "search conjunction": 2, "search count": 0.3}
IMPORTANCE |= dict.fromkeys(("add_att", "replace_att", "replace_rel", "swap_att"), 2)
IMPORTANCE |= dict.fromkeys(("left_right", "negation", "photo swaps", "material"), 2)


def views(comparison: SegmentComparison, images: list):
    return comparison.regions.each(list(identify_images(images)))


def fit_tests(comparison: SegmentComparison, labels: Labels, detector: str | None) -> dict:
    claims = ([Claim("object", "", None, (c,), "") for c in checks] for checks in labels.values())
    each = [Query(Segments("-"), [], [], Text("-"), own) for own in claims]
    queries, images = Queries.encode(comparison.embeddings, comparison.scales, each), list(labels)
    rows = defaultdict(list)

    def add(comparison: SegmentComparison, chosen: list[int], tests) -> None:
        for positions, view in views(comparison, [images[i] for i in chosen]):
            for image in (chosen[position] for position in positions):
                own = queries.take([image])
                found = (row for rows in comparison.evidence(view, own).values() for row in rows)
                for check, features in zip(own.claims.checks, found, strict=True):
                    stated = check.value[0] if check.test in ("count", "number") else 0
                    if check.test in tests:
                        rows[check.test].append((features, labels[images[image]][check], stated))

    add(comparison, [i for i, image in enumerate(images) if labels[image]], TESTS)
    # A detector costs several passes, so it sees only the photographs whose counts are tested.
    counted = [
        i
        for i, image in enumerate(images)
        if "photos" in image.parts and any(check.test == "count" for check in labels[image])
    ]
    if detector:
        regions = replace(comparison.regions, detector=detector)
        add(replace(comparison, regions=regions), counted, ["count"])

    print_row("test", "checks", "AUC", "weights", header=True)
    weights = {}
    for test in TESTS:
        X, y, stated = map(np.array, zip(*rows[test], strict=True))
        # Every stated count is true as often as false, so that none wins by being common.
        sizes = Counter(kinds := list(zip(stated, y, strict=True)))
        balance = [min(sizes[n, True], sizes[n, False]) / sizes[n, label] for n, label in kinds]
        model = LogisticRegression(C=3, fit_intercept=False, max_iter=1000).fit(X, y, balance)
        weights[test] = model.coef_[0].round(3).tolist()
        auc = roc_auc_score(y, model.decision_function(X), sample_weight=balance)
        print_row(test, len(y), f"{100 * auc:.1f}", weights[test])
    return weights


class Contests:
    """Pairs with their claims' log odds, and for each task the pairs that should beat others."""

    def __init__(self, comparison: SegmentComparison) -> None:
        self.comparison = comparison
        self.bases, self.claims, self.tasks = [], [], defaultdict(list)

    def add(self, queries: Queries, terms, captions) -> list[int]:
        """Keep some pairs of one image, and return their numbers."""
        numbers = np.full(len(queries.each), -1)
        numbers[captions] = len(self.bases) + np.arange(len(captions))
        self.bases += (terms.whole + terms.segments)[captions].tolist()
        if plan := queries.claims:
            groups = np.array([GROUPS.index(group) for group in plan.groups])[plan.members]
            rows = np.column_stack([numbers[plan.owners], groups, terms.log_odds])
            self.claims.append(rows[rows[:, 0] >= 0])
        return numbers[captions].tolist()

    def listed(self, images: list, texts: list) -> np.ndarray:
        numbers = np.empty((len(images), 2), dtype=int)
        for position, view, own in self.comparison.each(list(identify_images(images)), texts):
            numbers[position] = self.add(own, self.comparison.terms(view, own), [0, 1])
        return numbers

    def matrix(self, images: list, texts: list, truth: np.ndarray, by_image: bool) -> np.ndarray:
        """Keep the right pairs and their likeliest rivals. The others have the number -1."""
        queries = self.comparison.embed(texts)
        terms = {}
        for positions, view in views(self.comparison, images):
            terms |= dict.fromkeys(
                positions, self.comparison.terms(view, queries)._replace(similarities=None)
            )
        wrong = np.where(
            truth == 0, [terms[i].whole + terms[i].segments for i in range(len(images))], -1
        )
        rivals = RIVALS if by_image else 6 * RIVALS
        kept = (truth == 1) | (wrong >= np.sort(wrong, axis=0)[-rivals])
        if by_image:
            kept |= wrong >= np.sort(wrong, axis=1)[:, [-rivals]]
        numbers = np.full(truth.shape, -1)
        for image, row in enumerate(kept):
            numbers[image, row] = self.add(queries, terms[image], np.flatnonzero(row))
        return numbers

    def rank(self, task: str, numbers: np.ndarray, truth: np.ndarray) -> None:
        rivals = numbers[(truth == 0) & (numbers >= 0)]
        rivals = rivals[np.argsort([-self.bases[i] for i in rivals])[: 6 * RIVALS]]
        right = numbers[truth == 1]
        self.tasks[task] += [(1 / len(right), winner, rivals) for winner in right]


def gather(comparison: SegmentComparison, half: Half) -> Contests:
    contests = Contests(comparison)
    texts = [(row["caption"], row["negative_caption"]) for row in half.choices]
    numbers = contests.listed([row["image"] for row in half.choices], texts)
    for row, (true, false) in zip(half.choices, numbers, strict=True):
        contests.tasks[row["tag"]].append((1, true, [false]))
    for name, (images, captions) in half.swaps.items():
        flat = [image for pair in images for image in pair]
        for (a, b), (c, d) in contests.listed(flat, np.repeat(captions, 2, 0).tolist()).reshape(
            -1, 2, 2
        ):
            contests.tasks[name] += [(1, a, [b, c]), (1, d, [b, c])]

    truth = np.column_stack([row["truth"] for row in half.queries])
    numbers = contests.matrix(half.photos, [row["query"] for row in half.queries], truth, False)
    for row, column, is_right in zip(half.queries, numbers.T, truth.T, strict=True):
        contests.rank(f"search {row['tag']}", column, is_right)
    texts = [text for captions in half.flickr_captions(CAPTIONS_EACH) for text in captions]
    truth = np.eye(len(half.flickr), dtype=int).repeat(CAPTIONS_EACH, axis=1)
    numbers = contests.matrix(half.flickr, texts, truth, True)
    for task, sides in (
        ("text to image", (numbers.T, truth.T)),
        ("image to text", (numbers, truth)),
    ):
        for row, is_right in zip(*sides, strict=True):
            contests.rank(task, row, is_right)
    return contests


def fit_doubts(contests: Contests, foil_weight: float) -> dict:
    pairs, groups, log_odds = torch.tensor(np.concatenate(contests.claims)).T
    pairs, groups, bases = pairs.long(), groups.long(), torch.tensor(contests.bases).double()
    counts, tasks = pairs.bincount(minlength=len(bases)), {}
    for name, rows in contests.tasks.items():
        shares, winners, rivals = zip(*rows, strict=True)
        rivals = torch.nn.utils.rnn.pad_sequence(list(map(torch.as_tensor, rivals)), True, -1)
        tasks[name] = (torch.tensor(shares).double() / sum(shares), torch.tensor(winners), rivals)
    start = torch.tensor([-0.5, 0.0], dtype=torch.float64)
    doubts = start.repeat(len(GROUPS), 1).requires_grad_()
    sharpness = torch.full((len(tasks),), 5.0, dtype=torch.float64, requires_grad=True)

    def margins():
        weights, shifts = doubts[groups].T
        each = weights.exp() * (softplus(-log_odds - shifts) - math.log(2))
        each = each.clamp(min=LEAST_DOUBT) / counts[pairs].sqrt()
        lost = (torch.zeros_like(bases).index_add(0, pairs, each) + PRIOR_DOUBT).sigmoid()
        scores = torch.cat([bases - foil_weight * lost * (counts > 0), bases.new_tensor([-10.0])])
        for (name, (shares, winners, rivals)), sharp in zip(tasks.items(), sharpness, strict=True):
            ahead = scores[rivals] - scores[winners, None]
            yield name, shares, ahead * sharp.clamp(max=5.7).exp()

    def step():
        optimiser.zero_grad()
        loss = 0.03 * ((doubts - start) ** 2).sum()
        for name, shares, ahead in margins():
            losses = softplus(ahead.logsumexp(1))
            # Where only the first place counts, a hopeless case is no worse than a lost one.
            losses = losses if name.startswith("search") else 2 * torch.tanh(losses / 2)
            loss = loss + IMPORTANCE.get(name, 1) * shares @ losses
        loss.backward()
        return loss

    optimiser = torch.optim.LBFGS([doubts, sharpness], max_iter=80, line_search_fn="strong_wolfe")
    optimiser.step(step)
    won = {name: shares @ (ahead.amax(1) < 0).double() for name, shares, ahead in margins()}
    print("\nRight pairs that come first:", ", ".join(f"{k} {100 * v:.1f}" for k, v in won.items()))
    rounded = ([round(math.exp(weight), 3), round(shift, 2)] for weight, shift in doubts.tolist())
    return dict(zip(GROUPS, rounded, strict=True))


def prepare(scorer: CropSegmentScorer, half: Half, is_measured: bool, detector: str | None):
    """Return the scorer's comparison, with its tests fitted and no doubts yet."""
    comparison, spread, saved = scorer._open(), None, None
    if is_measured:
        reference = Reference.encode(comparison.embeddings)
        maps = [
            view.vectors @ reference.nouns.T for _, view in views(comparison, half.photos[:100])
        ]
        spread = round(float(np.mean(np.std(maps, axis=(1, 2)))), 5)
        saved = Reference(reference.centre.round(5), reference.number.round(5), None)
    comparison.scales = Scales(spread, {}, dict.fromkeys(GROUPS, (0.0, 0.0)), saved)
    tests = fit_tests(comparison, label_checks(half, CAPTIONS_EACH), detector)
    comparison.scales = replace(comparison.scales, tests=tests)
    return comparison


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--regions", nargs="+", default=["patches", "pooled"], help="best first")
    parser.add_argument("--detector", default="facebook/detr-resnet-50")
    parser.add_argument("--unmeasured", action="store_true")
    args = parser.parse_args()
    half, encoder = Half(args.data, is_test=False), make_encoder(args)
    result = {"model": args.model, "data": CREDIT, "sources": {}}
    for source in args.regions:
        scorer = CropSegmentScorer(encoder, regions=source)
        comparison = prepare(scorer, half, not args.unmeasured, args.detector)
        scales = comparison.scales
        result["sources"][source] = {"spread": scales.spread, "tests": scales.tests}
        # Log odds mean the same for every source, so the doubts are fitted once.
        if "doubts" not in result:
            result["doubts"] = fit_doubts(gather(comparison, half), scorer.foil_weight)
    if not args.unmeasured:
        result["best"] = args.regions[0]
        for name in ("centre", "number"):
            result[name] = getattr(scales.saved, name).astype(float).round(5).tolist()
    write_json(file_of(UNMEASURED if args.unmeasured else args.model), result)


if __name__ == "__main__":
    main()
