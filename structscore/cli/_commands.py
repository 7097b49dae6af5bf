"""The commands that take a few lines each: score, evaluate, explain and index."""

from __future__ import annotations

import sys
import warnings
from argparse import Namespace
from itertools import combinations
from pathlib import Path

import pandas as pd

from .. import inspection, metrics
from ..encoders import Encoder
from ..samples._api import printable, read_samples, steps_of
from ..search import ImageIndex
from ._inputs import Pair, load_data, make_estimator, make_segmenter, pair_table
from ._output import print_json, print_table, records, say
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
        tables["differences"] = pd.DataFrame(
            {"scorer": f"{second} - {first}", "metric": name}
            | metrics.paired_test(results[second].per_sample[name], results[first].per_sample[name])
            for first, second in combinations(results, 2)
            for name in names
        ).rename(columns={"difference": "value"})
    if args.breakdown:
        tables["breakdown"] = gather("breakdown")
    if args.format == "json":
        print_json({title: records(table) for title, table in tables.items()})
    elif args.format == "csv":
        print_table(pd.concat(tables.values()), "csv")
    else:
        for number, (title, table) in enumerate(tables.items()):
            if number:
                print()
            print(f"{title.capitalize()}, with 95% intervals:")
            if "p_value" in table:
                table = table.assign(p_value=table["p_value"].map("{:.2g}".format))
            print_table(table, "table")


def explain(args: Namespace) -> None:
    result = inspection.explain(make_estimator(args, args.scorer), args.image, args.caption)
    if args.format == "json":
        tables = {name: records(getattr(result, name)) for name in ("parts", "foils", "claims")}
        print_json({"score": result.score, "weakest": result.weakest} | tables)
    else:
        print(printable(result, keep="\n"))
    if args.plot:
        from matplotlib.figure import Figure

        figure = Figure(figsize=(9.0, 4.2))
        result.plot(figure.subplots(), kind="heat" if args.heat else "boxes")
        figure.savefig(args.plot, dpi=100, bbox_inches="tight")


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
        say("skipped", reason)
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
