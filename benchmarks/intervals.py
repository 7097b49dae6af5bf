"""Simulate the intervals and the verdicts of `grade`, `evaluate` and `audit`, with a known truth.

No model runs. A trial takes a seed and a number of images, and says whether an interval covered
the truth, or whether a report made a finding. Trials share their simulated runs, to save time.
The tests run fewer of the same trials.
"""

import argparse
import warnings
from functools import cache, partial
from itertools import combinations

import numpy as np
import pandas as pd

from structscore.inspection import audit, compare_audits, grade
from structscore.metrics import evaluate, paired_test

SIZES = (5, 20, 100)
# The mean probabilities that the simulated verifier gives to a true claim and to a false one.
TRUE, FALSE = 0.9, 0.2
N_CAPTIONS = 3


class Verifier:
    """Reads the probability of a caption's one claim from its text."""

    def check(self, pairs):
        chances = pairs["text"].astype(float).to_numpy()
        claims = {"row": range(len(pairs)), "kind": "object", "text": "x", "probability": chances}
        return np.zeros(len(pairs)), pd.DataFrame(claims)


class Retriever:
    """Gives the query "image caption edit" the score ``scores[edit, image, caption]``.

    That is for its own image. One other image gets 0, so the query is a hit if it scores above 0.
    """

    def __init__(self, scores):
        self.scores = scores

    def similarity(self, documents, queries):
        queries = [query for row in queries for query in ([row] if isinstance(row, str) else row)]
        images, captions, edits = np.array([query.split() for query in queries], int).T
        columns, result = np.arange(len(queries)), np.full((len(documents), len(queries)), -99.0)
        result[images - 1, columns] = 0
        result[images, columns] = self.scores[edits, images, captions]
        return result


@cache
def graded(seed, n, error_rates):
    """Grade systems that write one caption for each image, and err at these rates."""
    rng = np.random.default_rng([seed, n])
    is_true = rng.random((len(error_rates), n)) >= np.c_[list(error_rates)]
    chances = np.where(is_true, rng.beta(9, 1, is_true.shape), rng.beta(2, 8, is_true.shape))
    systems, images = np.indices(is_true.shape).reshape(2, -1)
    labels = np.where(images < n * 5 // 6, is_true.ravel(), np.nan)
    table = pd.DataFrame({"system": systems, "id": images, "tag": images % 2, "label": labels})
    table = table.assign(image="image.png", text=chances.ravel().astype(str))
    return grade(Verifier(), table, pair_by="id", labels="label", pos_label=1)


def retrieval(seed, n, chances):
    """Draw scores that are hits with these chances. An image's captions mostly agree."""
    rng = np.random.default_rng([seed, n, *(round(100 * chance) for chance in chances)])
    own = rng.random((len(chances), n, N_CAPTIONS))
    shared = np.where(rng.random(own.shape) < 0.8, rng.random((len(chances), n, 1)), own)
    queries = [[f"{image} {caption} 0" for caption in range(N_CAPTIONS)] for image in range(n)]
    documents = [f"image {image}" for image in range(n)]
    return Retriever(np.reshape(chances, (-1, 1, 1)) - shared), documents, queries


@cache
def evaluated(seed, n, chance):
    return evaluate(*retrieval(seed, n, [chance]), ["t2i_recall@1", "t2i_mrr"])


@cache
def audited(seed, n, chances):
    """Audit a model whose chance of a hit is ``chances[0]``, and ``chances[k]`` after edit k."""
    edits = {k: lambda query, k=k: f"{query[:-1]}{k}" for k in range(1, len(chances))}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "ACE is undefined")
        return audit(*retrieval(seed, n, chances), edits, max_examples=0)


def covers(row, truth, stem=""):
    low, high = row[f"{stem}low"], row[f"{stem}high"]
    return np.nan if np.isnan(low) else low <= truth <= high


def grade_covers(seed, n, read, truth=0.9 * TRUE + 0.1 * FALSE, stem=""):
    return covers(read(graded(seed, n, (0, 0.1))), truth, stem)


def grade_finds(seed, n, error_rates):
    grades, pairs = graded(seed, n, error_rates), combinations(range(len(error_rates)), 2)
    return any(grades.compare(*pair)["clear"] for pair in pairs)


def evaluate_covers(seed, n, metric, truth):
    return covers(evaluated(seed, n, 0.9).summary.loc[metric], truth)


def paired_covers(seed, n, chances, truth):
    results = (evaluated(seed + k, n, chance) for k, chance in enumerate(chances))
    return covers(paired_test(*(result.per_sample["t2i_recall@1"] for result in results)), truth)


def true_ace(n, before, after):
    return (before - after) / before / (N_CAPTIONS * n) * 100_000


def ace_covers(seed, n, chances):
    return covers(audited(seed, n, chances).iloc[0], true_ace(n, *chances), "signed_ace_")


def compared(seed, n, models):
    """Compare the audits of models, or return None if ACE is undefined for one of them."""
    tables = {k: audited(seed + k, n, chances) for k, chances in enumerate(models)}
    return compare_audits(tables) if all(t["before"].all() for t in tables.values()) else None


def comparison_covers(seed, n):
    table = compared(seed, n, [FALL, RISE])
    truth = true_ace(n, *FALL) - true_ace(n, *RISE)
    return np.nan if table is None else covers(table.iloc[0], truth)


def comparison_finds(seed, n, models):
    table = compared(seed, n, models)
    return np.nan if table is None else table["clear"].any()


def audit_finds(seed, n, chances):
    return audited(seed, n, chances)["clear"].any()


FALL, RISE = (0.9, 0.6), (0.4, 0.7)
COVERAGE = {
    "`grade`: `score`, with 10% errors": partial(grade_covers, read=lambda g: g.summary.loc[1]),
    "`grade`: `skills`": partial(grade_covers, read=lambda g: g.skills.loc[1, "object"]),
    "`grade`: `breakdown`": partial(grade_covers, read=lambda g: g.breakdown("tag").xs((1, 0))),
    "`grade`: a `false_rate` of 10%, with five rows in six labelled": partial(
        grade_covers, read=lambda g: g.summary.loc[1], truth=0.1, stem="false_"
    ),
    "`grade`: no errors compared with 10% errors": partial(
        grade_covers, read=lambda g: g.compare(0, 1), truth=0.1 * (TRUE - FALSE)
    ),
    "`evaluate`: a recall of 90%": partial(evaluate_covers, metric="t2i_recall@1", truth=0.9),
    "`evaluate`: an MRR of 0.95": partial(evaluate_covers, metric="t2i_mrr", truth=0.95),
    "`paired_test`: a recall of 90% compared with 60%": partial(
        paired_covers, chances=FALL, truth=0.3
    ),
    "`audit`: the ACE of a fall from 90% to 60%": partial(ace_covers, chances=FALL),
    "`audit`: the ACE of a rise from 40% to 70%": partial(ace_covers, chances=RISE),
    "`audit`: `score_drop`": lambda seed, n: covers(
        audited(seed, n, FALL).iloc[0], 0.3, "score_drop_"
    ),
    "`compare_audits`: that fall compared with that rise": comparison_covers,
}
FALSE_FINDINGS = {
    "`grade`: 2 equal systems": partial(grade_finds, error_rates=(0.3,) * 2),
    "`grade`: 8 equal systems": partial(grade_finds, error_rates=(0.3,) * 8),
    "`paired_test`: 2 equal scorers": lambda seed, n: not paired_covers(seed, n, (0.6, 0.6), 0),
    "`audit`: 2 edits without effect": partial(audit_finds, chances=(0.7,) * 3),
    "`audit`: 8 edits without effect": partial(audit_finds, chances=(0.7,) * 9),
    "`compare_audits`: 2 equal models": partial(comparison_finds, models=[FALL] * 2),
    "`compare_audits`: 8 equal models": partial(comparison_finds, models=[FALL] * 8),
}
POWER = {
    "`grade`: no errors compared with 10% errors": partial(grade_finds, error_rates=(0, 0.1)),
    "`paired_test`: a recall of 90% compared with 60%": lambda seed, n: (
        not paired_covers(seed, n, FALL, 0)
    ),
    "`audit`: a fall from 90% to 60%": partial(audit_finds, chances=FALL),
}


def rate(trial, n, n_trials):
    """Return how often a trial says yes, among those in which its figure is defined."""
    return np.nanmean([trial(seed, n) for seed in range(n_trials)])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=200)
    args = parser.parse_args()
    print("| |", " | ".join(f"{n} images" for n in SIZES), "|\n|---|" + "---|" * len(SIZES))
    for title, trials in {
        "The 95% interval covers the truth": COVERAGE,
        "The report makes any false finding": FALSE_FINDINGS,
        "A real difference is found": POWER,
    }.items():
        print(f"| **{title}** |" + " |" * len(SIZES))
        for name, trial in trials.items():
            rates = (f"{rate(trial, n, args.trials):.1%}" for n in SIZES)
            print(f"| {name} |", " | ".join(rates), "|", flush=True)


if __name__ == "__main__":
    main()
