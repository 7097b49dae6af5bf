"""The scoring paper's method: its table 1 on pooled regions, and its table 3 on exact crops."""

from pathlib import Path

import pandas as pd
from _common import describe_machine, load_swaps, make_encoder, make_parser, print_row
from _halves import Half
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline

from structscore import CropSegmentScorer, Encoder, GlobalScorer, Segmenter


def pooled(encoder: Encoder) -> Pipeline:
    scorer = CropSegmentScorer(encoder, regions="pooled", global_weight=0, foil_weight=0)
    return make_pipeline(Segmenter(), scorer)


def grid_table(data: Path, encoder: Encoder) -> None:
    """Run the paper's table 1. Nothing is learnt, so the one split tests on every row."""
    sets = load_swaps(data / "scenes"), Half(data, is_test=True).swaps["photo swaps"]
    X, y = ([row for rows in sets for row in rows[side]] for side in (0, 1))
    grid = {
        "segmenter__granularity": ["fine", "mid", "coarse"],
        "cropsegmentscorer__overlap": [False, True],
    }
    split = [([0], list(range(len(X))))]
    search = GridSearchCV(pooled(encoder), grid, cv=split, refit=False).fit(X, y)
    scores = pd.DataFrame(search.cv_results_).pivot_table(
        "mean_test_score", "param_cropsegmentscorer__overlap", "param_segmenter__granularity"
    )[grid["segmenter__granularity"]]
    print(f"Group score on {len(X)} instances:\n")
    print_row("Crops", *(f"{name} segments" for name in scores.columns), header=True)
    for overlap, row in scores.iterrows():
        print_row(
            "270, overlapping" if overlap else "86, on a grid", *(f"{100 * v:.1f}" for v in row)
        )


def published_table(data: Path, encoder: Encoder, n: int) -> None:
    """Run the paper's table 3 on the grid of 86 crops, in the encoder's own precision."""

    def published(**params) -> CropSegmentScorer:
        return CropSegmentScorer.as_published(overlap=False, **params).set_params(encoder=encoder)

    scorers = {
        "plain": GlobalScorer(encoder),
        "with segments": published(crop_sizes=[224]),
        "with segments and crops": published(),
    }
    swaps = Half(data, is_test=True).swaps
    print(f"Instances solved, of the first {n} of each set's test half:\n")
    print_row("Swaps", *scorers, header=True)
    for name in ("color", "photo swaps"):
        X, y = (side[:n] for side in swaps[name])
        print_row(name, *(round(n * scorer.score(X, y)) for scorer in scorers.values()))


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--published", type=int, default=25, help="instances a set for exact crops")
    parser.add_argument("--no-pooled", action="store_true", help="leave out table 1")
    args = parser.parse_args()
    encoder = make_encoder(args)
    print(describe_machine(encoder), end="\n\n")
    if not args.no_pooled:
        grid_table(args.data, encoder)
    if args.published:
        print()
        published_table(args.data, encoder, args.published)


if __name__ == "__main__":
    main()
