"""Does a grid search over crops and segments beat the default on photographs that it never saw?

For each task it searches on the tuning half, and scores the best setting on the test half.
"""

from _common import make_encoder, make_parser, print_row
from _halves import SUGARCREPE, Half
from photographs import interval
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from structscore import CropSegmentScorer, HardNegative, Segmenter
from structscore.metrics import evaluate
from structscore.regions._api import PUBLISHED_SIZES

GRID = {
    "cropsegmentscorer__crop_sizes": [PUBLISHED_SIZES, (32,), (112,)],
    "cropsegmentscorer__aggregation": ["mean", "min"],
    "cropsegmentscorer__global_weight": [0.75, 0.5, 0.25],
}
# Pooled regions need every segment encoded, so only the smallest task tries them.
REGIONS = {"cropsegmentscorer__regions": ["patches", "pooled"]}


def choices(rows: list[dict]) -> tuple[list, list]:
    texts = [HardNegative(row["caption"], row["negative_caption"]) for row in rows]
    return [row["image"] for row in rows], texts


TASKS = {
    "SugarCrepe": (
        "accuracy",
        lambda half: choices([r for r in half.choices if r["tag"] in SUGARCREPE]),
    ),
    '"There is a X"': ("accuracy", lambda half: choices(half.presence)),
    "paragraphs": (
        "accuracy",
        lambda half: choices([r for r in half.choices if r["tag"] == "paragraph"]),
    ),
    "COCO, text to image": (
        "t2i_recall@1",
        lambda half: (half.photos, [*{r["image"]: r["caption"] for r in half.captions}.values()]),
    ),
}


def main() -> None:
    parser = make_parser(__doc__, every=True)
    parser.add_argument("--only", nargs="+", choices=TASKS, default=list(TASKS))
    args = parser.parse_args()
    tuning, test = Half(args.data, False, args.every), Half(args.data, True)
    default = make_pipeline(Segmenter(), CropSegmentScorer(make_encoder(args)))
    print_row("Task", "n", "Gain over the default", "The best setting", header=True)
    for name in args.only:
        metric, load = TASKS[name]
        grid = GRID | REGIONS if name == "paragraphs" else GRID
        search = GridSearchCV(default, grid, cv=2, error_score="raise").fit(*load(tuning))
        before, after = (
            evaluate(pipe, *load(test), [metric]).per_sample[metric].to_numpy(float)
            for pipe in (default, search.best_estimator_)
        )
        best = ", ".join(
            f"`{key.partition('__')[2]}={value!r}`".replace(str(PUBLISHED_SIZES), "default")
            for key, value in search.best_params_.items()
        )
        print_row(name, len(before), interval([after - before]), best)


if __name__ == "__main__":
    main()
