"""The scoring paper's method: on exact crops, and its table 1 on pooled regions."""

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
    print_row("boxes", *scores.columns, header=True)
    for overlap, row in scores.iterrows():
        print_row("overlapping, 270" if overlap else "grid, 86", *(f"{100 * v:.1f}" for v in row))


def published_table(data: Path, encoder: Encoder, n: int) -> None:
    scorers = {
        "`GlobalScorer`": GlobalScorer(encoder),
        "`as_published()`": CropSegmentScorer.as_published(encoder),
        "pooled": pooled(encoder),
    }
    sets = {tag: load_swaps(data / "scenes", tag) for tag in ("color", "material")}
    sets["photo swaps"] = Half(data, is_test=True).swaps["photo swaps"]
    print(f"Instances solved, of the first {n} of each set:\n")
    print_row("data", *scorers, header=True)
    for name, (X, y) in sets.items():
        print_row(name, *(round(n * scorer.score(X[:n], y[:n])) for scorer in scorers.values()))


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--published", type=int, default=1, help="instances a set for exact crops")
    args = parser.parse_args()
    encoder = make_encoder(args)
    print(describe_machine(encoder), end="\n\n")
    grid_table(args.data, encoder)
    if args.published:
        print()
        published_table(args.data, encoder, args.published)


if __name__ == "__main__":
    main()
