"""What each command calls and prints."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Callable
from itertools import combinations

import pandas as pd

from .. import inspection, metrics
from ..inspection._api import save_plot
from ..samples._api import printable, read_samples
from ._audit import audit
from ._grade import grade
from ._inputs import load_data, make_estimator, make_segmenter
from ._output import print_json, print_table, records
from ._search import index, search
from ._streaming import Pair, pair_table, write_results
from ._verify import verify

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
        save_plot(result, args.plot, "heat" if args.heat else "boxes")


COMMANDS: dict[str, Callable[[Namespace], None]] = {
    command.__name__: command
    for command in (score, verify, grade, evaluate, audit, explain, index, search)
}
