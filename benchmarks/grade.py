"""Grade captioners and image generators of known quality, on the test half.

A captioner gives each of 300 photographs one of its SugarCrepe captions, of which a set share is
false. The photographs are drawn with replacement, so the whole half is the truth that an interval
must cover. A generator answers a rendered scene's caption with that scene, or with its swap.
"""

from itertools import combinations

import numpy as np
import pandas as pd
from _common import load_swaps, make_encoder, make_parser, print_row
from _halves import SCENES, SUGARCREPE, Half
from scipy.special import expit

from structscore import CaptionVerifier, make_pairs
from structscore.inspection import grade

SHARES = (0.0, 0.1, 0.25, 0.5)
N_CAPTIONS, N_LABELS = 300, 50
QUICK = {"pair_by": "draw", "n_resamples": 500}


def remember(verifier: CaptionVerifier, pool: pd.DataFrame) -> np.ndarray:
    """Check each pair of the pool once, have the verifier answer from that, and return it."""
    log_odds, claims = verifier.check(pool[["image", "text"]])
    places = {pair: row for row, pair in enumerate(zip(pool["image"], pool["text"], strict=True))}

    def check(X: pd.DataFrame) -> tuple[np.ndarray, pd.DataFrame]:
        rows = [places[pair] for pair in zip(X["image"], X["text"], strict=True)]
        asked = pd.DataFrame({"row": range(len(X)), "place": rows})
        return log_odds[rows], asked.merge(claims.rename(columns={"row": "place"}), on="place")

    verifier.check = check
    return expit(log_odds)


def captioners(verifier: CaptionVerifier, half: Half, n_draws: int) -> None:
    entries = pd.DataFrame(row for row in half.choices if row["tag"] in SUGARCREPE)
    photos = list(entries.groupby("image").indices.values())
    texts = [*entries["caption"], *entries["negative_caption"], *["a person"] * len(entries)]
    pool = make_pairs([*entries["image"]] * 3, texts)
    chances = remember(verifier, pool).reshape(3, -1)
    gap = np.mean([(chances[0, own] - chances[1, own]).mean() for own in photos])
    generator = np.random.default_rng(0)

    def captioner(chosen: np.ndarray, share: float) -> pd.DataFrame:
        is_false = generator.permutation(N_CAPTIONS) < share * N_CAPTIONS
        rows = np.array([generator.choice(photos[photo]) for photo in chosen])
        table = pool.iloc[rows + len(entries) * is_false].assign(draw=range(N_CAPTIONS))
        return table.assign(label=np.where(table["draw"] < N_LABELS, ~is_false, np.nan))

    def choose() -> np.ndarray:
        return generator.integers(len(photos), size=N_CAPTIONS)

    summaries, labelled, covered, twins, ranked, apart, flagged = [], [], [], [], [], [], []
    for _ in range(n_draws):
        chosen = choose()
        tables = {share: captioner(chosen, share) for share in SHARES}
        grades = grade(verifier, tables | {"twin": captioner(chosen, 0.25)}, **QUICK)
        summaries.append(grades.summary.drop("twin"))
        ranked.append(tuple(summaries[-1].index) == SHARES)
        flagged.append(
            (grades.rows["probability"] < 0.5).groupby(grades.rows["system"], sort=False).mean()
        )
        twins.append(grades.compare(0.25, "twin")["clear"])
        for first, second in combinations(SHARES, 2):
            found = grades.compare(first, second)
            covered.append(found["low"] <= (second - first) * gap <= found["high"])
        labelled.append(grade(verifier, tables, labels="label", pos_label=1, **QUICK).summary)
        scores = [chances.ravel()[captioner(choose(), share).index].mean() for share in SHARES]
        apart.append(scores == sorted(scores, reverse=True))

    print(f"{len(entries)} entries of {len(photos)} photographs, {n_draws} draws\n")
    print_row("measure", "result", header=True)
    print_row(
        "the four are ranked rightly",
        f"{sum(ranked[:20])} of the first 20, {np.mean(ranked):.0%} of all",
    )
    print_row("the same if each has other photographs", f"{np.mean(apart):.0%}")
    print_row("the interval of a difference covers the truth", f"{np.mean(covered):.1%}")
    print_row("two draws of one captioner are called different", f"{np.mean(twins):.1%}")
    print()
    print_row("true share of false captions", *(f"{share:.0%}" for share in SHARES), header=True)
    print_row(
        "share under 0.5", *(f"{pd.DataFrame(flagged)[share].mean():.0%}" for share in SHARES)
    )
    for name, found in (("no labels", summaries), (f"{N_LABELS} labels", labelled)):
        table = pd.concat(found)
        truth = table.index.to_numpy(float)
        figures = {
            "mean error, points": (table["false_rate"] - truth).abs(),
            "the interval covers it, %": (table["false_low"] <= truth)
            & (truth <= table["false_high"]),
            "the interval's width, points": table["false_high"] - table["false_low"],
        }
        for title, values in figures.items():
            print_row(f"{name}: {title}", *(f"{100 * values.loc[s].mean():.1f}" for s in SHARES))
    tables["a person"] = tables[0.0].assign(text="a person")
    grades = grade(verifier, tables, **QUICK)
    print("", grades, *grades.findings()[:2], sep="\n")


def generators(verifier: CaptionVerifier, half: Half) -> None:
    print_row(
        "skill", "prompts", "right", "swapped", "difference", "kind that fell most", header=True
    )
    for tag in SCENES:
        images, captions = (
            side[1 :: 2 * half.every] for side in load_swaps(half.data / "scenes", tag)
        )
        prompts = [caption for pair in captions for caption in pair]
        tables = {
            name: make_pairs([image for pair in images for image in pair[::step]], prompts)
            for name, step in (("right", 1), ("swapped", -1))
        }
        grades = grade(verifier, tables, pair_by="text")
        found, skills = grades.compare("right", "swapped"), grades.skills["score"]
        print_row(
            tag,
            found["n"],
            *(f"{grades.summary.loc[name, 'score']:.2f}" for name in tables),
            "{difference:.2f} ({low:.2f} to {high:.2f})".format_map(found),
            (skills["right"] - skills["swapped"]).idxmax(),
        )


def main() -> None:
    parser = make_parser(__doc__, every=True)
    parser.add_argument("--only", choices=("captioners", "generators"))
    parser.add_argument("--draws", type=int, default=200)
    args = parser.parse_args()
    half = Half(args.data, is_test=True, every=args.every)
    if args.only != "generators":
        captioners(CaptionVerifier(make_encoder(args)), half, args.draws)
    if args.only != "captioners":
        generators(CaptionVerifier(make_encoder(args)), half)


if __name__ == "__main__":
    main()
