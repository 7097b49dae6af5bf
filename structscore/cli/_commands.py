"""The commands that take a few lines each: score, evaluate, explain and index."""

from __future__ import annotations

import sys
import warnings
from argparse import Namespace
from itertools import combinations
from pathlib import Path

import pandas as pd

from .. import inspection, metrics
from .._atomic import replacing
from ..datasets._api import Pair, reject
from ..encoders import Encoder
from ..inspection._api import PLOT_INCHES
from ..samples._api import printable, read_samples, steps_of
from ..search import ImageIndex
from ._inputs import load_data, make_estimator, make_segmenter, pair_table, skip_of
from ._output import print_json, print_table
from ._streaming import write_results

_METRICS = {
    "retrieval": ["t2i_recall@1", "i2t_recall@1"],
    "choice": ["accuracy"],
    "two_by_two": ["i2t", "t2i", "group"],
}


def score(args: Namespace) -> None:
    estimator = make_estimator(args, args.scorer)

    def similarities(chunk: list[Pair]) -> tuple[pd.DataFrame, None]:
        scores = estimator.decision_function(pair_table(chunk))
        return pd.DataFrame({"similarity": scores.astype(float).round(6)}), None

    write_results(args, estimator, similarities)


def evaluate(args: Namespace) -> None:
    estimators = {name: make_estimator(args, name) for name in args.scorers}
    data = load_data(args)
    names = args.metrics or _METRICS[read_samples(*data).layout]
    groups = data.groups(make_segmenter(args)) if args.breakdown else None
    results = {k: metrics.evaluate(e, *data, names, groups=groups) for k, e in estimators.items()}

    def gather(part: str) -> pd.DataFrame:
        return pd.concat({k: r[part] for k, r in results.items()}, names=["scorer"]).reset_index()

    tables = {"scores": gather("summary")}
    if len(results) > 1:
        tables["differences"] = _differences({k: r.per_sample for k, r in results.items()})
    if args.breakdown:
        tables["breakdown"] = gather("breakdown")
    if args.format == "json":
        print_json(tables)
    elif args.format == "csv":
        print_table(pd.concat(tables.values()), "csv")
    else:
        for number, (title, table) in enumerate(tables.items()):
            heading = f"{title.capitalize()}, with 95% intervals"
            if "p_value" in table:
                heading += " that allow for the number of scorers" * (len(results) > 2)
                table = table.assign(p_value=table["p_value"].map("{:.2g}".format))
            print(f"\n{heading}:" if number else f"{heading}:")
            print_table(table, "table")


def _differences(values: dict[str, dict[str, pd.Series]]) -> pd.DataFrame:
    """Test each pair of scorers on each metric, with Bonferroni's correction for the pairs."""
    pairs = list(combinations(values, 2))
    level = 1 - 0.05 / len(pairs)
    table = pd.DataFrame(
        {"scorer": f"{second} - {first}", "metric": name}
        | metrics.paired_test(values[second][name], values[first][name], confidence_level=level)
        for first, second in pairs
        for name in values[first]
    ).rename(columns={"difference": "value"})
    return table.assign(p_value=(table["p_value"] * len(pairs)).clip(upper=1))


def explain(args: Namespace) -> None:
    result = inspection.explain(make_estimator(args, args.scorer), args.image, args.caption)
    if args.plot:
        from matplotlib.figure import Figure

        figure = Figure(figsize=PLOT_INCHES)
        result.plot(figure.subplots(), kind="heat" if args.heat else "boxes")
        with replacing(args.plot) as file:
            figure.savefig(file, dpi=100, bbox_inches="tight")
    if args.format == "json":
        names = "score", "weakest", "parts", "foils", "claims"
        print_json({name: getattr(result, name) for name in names})
    else:
        print(printable(result, keep="\n"))


def index(args: Namespace) -> None:
    if not (folder := Path(args.folder).expanduser().resolve()).is_dir():
        raise ValueError(f"{args.folder} is no folder. Pass the folder that holds the images.")
    result = _open_index(args).set_params(path=args.index, on_error=args.on_error, n_jobs=args.jobs)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Skipped ")
        result._add(folder, prune=True)
    if args.compact:
        result.save(args.index)
    for reason in result.skipped_.values():
        reject(reason, skip_of(args))
    changes = ", ".join(f"{count:,} {kind}" for kind, count in result.changes_.items())
    print(f"structscore: {changes}.", file=sys.stderr)
    print(f"{printable(args.index)} holds {len(result):,} images.")


def _open_index(args: Namespace) -> ImageIndex:
    """Return the index with the model and scorer that it records, but for what the options name."""
    chosen = make_estimator(args, args.scorer)
    if (recorded := ImageIndex._recorded_scorer(args.index)) is None:
        return ImageIndex(chosen)
    encoder = steps_of(chosen if args.model else recorded)[-1].encoder
    encoder = encoder if isinstance(encoder, Encoder) else Encoder(encoder)
    encoder.set_params(device=args.device, cache=args.cache or True)
    if args.precision != "auto":
        encoder.set_params(precision=args.precision)
    is_named = args.scorer != "default" or args.parser or args.set or args.replace_scorer
    steps_of(scorer := chosen if is_named else recorded)[-1].set_params(encoder=encoder)
    index = ImageIndex.load(args.index, scorer)
    if args.replace_scorer:
        index.save(args.index, overwrite=True)
    return index
