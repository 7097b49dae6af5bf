"""From options to an estimator and its data."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline

from ..datasets import Data
from ..datasets._api import (
    Pair,
    Skip,
    Table,
    benchmark_of,
    find_table,
    iter_pairs,
    keep_untagged,
    pairs_of,
    reject,
)
from ..encoders import Encoder
from ..encoders._api import DEFAULT_ENCODER
from ..evidence import Judge
from ..inspection._api import read_labels
from ..samples import make_pairs
from ..samples._api import ImageError, identify_images, images_in
from ..scoring import CaptionVerifier, CropSegmentScorer, GlobalScorer
from ..text import Segmenter
from ._output import say

# The parameter of Judge that each option sets.
_JUDGE_OPTIONS = {
    "judge_url": "base_url",
    "judge_key_env": "api_key_env",
    "judge_extra_body": "extra_body",
    "judge_max_concurrent": "max_concurrent",
    "judge_trust_remote_code": "trust_remote_code",
}


def make_estimator(args: Namespace, name: str) -> Any:
    """Return the scorer of this name, with its Segmenter."""
    encoder, judge = make_encoder(args), make_judge(args)
    if judge is not None and "default" not in getattr(args, "scorers", [name]):
        raise ValueError("--judge is for the default scorer. Drop it, or choose that scorer.")
    if name == "global":
        if args.set and set(getattr(args, "scorers", [name])) == {name}:
            raise ValueError("--set is for CropSegmentScorer. Drop it, or choose another scorer.")
        return GlobalScorer(encoder)
    if name == "published":
        scorer = CropSegmentScorer.as_published(encoder)
    else:
        scorer = CropSegmentScorer(encoder, judge=judge)
    return make_pipeline(make_segmenter(args), scorer.set_params(**dict(args.set)))


def make_verifier(args: Namespace) -> Any:
    """Return the verifier with its Segmenter, fitted to the file of ``--fit`` if there is one."""
    sources = {"regions": args.regions, "detector": args.detector, "judge": make_judge(args)}
    verifier = CaptionVerifier(make_encoder(args), **sources)
    pipeline = make_pipeline(make_segmenter(args), verifier)
    if args.fit:
        _fit(pipeline, _pairs(open_table(args, args.fit, None), args).frame, args)
    return pipeline


def _fit(pipeline: Any, table: pd.DataFrame, args: Namespace) -> None:
    """Fit to a table's labels, or to its pairs as true ones if it has none."""
    column = args.labels
    if column is None:
        column = next((name for name in table if str(name).lower() in ("is_true", "label")), "")
    pairs = table[["image", "text"]]
    if not column and args.pos_label is None:
        pipeline.fit(pairs)
        return
    if column not in table:
        raise ValueError(f"--labels must name one of the columns {list(table)} of {args.fit}.")
    try:
        is_true = read_labels(table[column], args.pos_label)
    except ValueError as error:
        raise ValueError(
            f"{error} If {args.fit} holds only true pairs, pass --labels ''."
        ) from None
    pairs, is_true = pairs[~np.isnan(is_true)], is_true[~np.isnan(is_true)] == 1
    if not is_true.any():
        raise ValueError(f"The column {column!r} of {args.fit} labels no caption true. Label some.")
    pipeline[-1].set_params(pos_label=None if args.pos_label is None else True)
    pipeline.fit(pairs, None if is_true.all() else is_true)


def make_judge(args: Namespace) -> Judge | None:
    """Return the judge that the options describe, if they name one."""
    options = vars(args)  # index has no judge, and search has no device or cache.
    given = {name: options[o] for o, name in _JUDGE_OPTIONS.items() if options.get(o) is not None}
    judge = options.get("judge")
    if given and not isinstance(judge, str):
        raise ValueError("The other --judge options need the model's name, as in --judge NAME.")
    if judge is None:
        return None
    name = [] if judge is True else [judge]
    cache, device = options.get("cache") or True, options.get("device", "auto")
    return Judge(*name, device=device, cache=cache, **given)


def make_encoder(args: Namespace) -> Encoder:
    options = {"device": args.device, "precision": args.precision, "cache": args.cache or True}
    return Encoder(args.model or DEFAULT_ENCODER, **options)


def make_segmenter(args: Namespace) -> Segmenter:
    return Segmenter(parser=args.parser) if args.parser else Segmenter()


def open_table(args: Namespace, path: str, split: str | None) -> Table:
    """Begin to read a source of data."""
    names = tuple(filter(None, (args.image_column, args.text_column)))
    return find_table(path, args.encoding, names, split)


def read_rows(table: Table, args: Namespace) -> Iterator[Pair]:
    """Yield the pairs of a table as it is read."""
    columns = args.image_column, args.text_column
    return iter_pairs(table, args.images, skip_of(args), *columns, args.caption_per_line)


def pair_table(pairs: list[Pair]) -> pd.DataFrame:
    return make_pairs([pair.image for pair in pairs], [pair.text for pair in pairs])


def _pairs(table: Table, args: Namespace) -> Data:
    columns = args.image_column, args.text_column
    return pairs_of(table, args.images, args.on_error, *columns, args.caption_per_line)


def load_data(args: Namespace) -> Data:
    """Read the data, and check every image before the model runs."""
    table = open_table(args, args.data, args.split)
    if getattr(args, "tag_file", None):
        table = keep_untagged(table, args.tag_file)
    if args.image_column or args.text_column or args.caption_per_line:
        data = _pairs(table, args)
    else:
        data = benchmark_of(table, args.images, args.on_error)
    if subset := getattr(args, "subset", None):
        tags, prefix = data.tags or [], f"{subset}_".lower()
        if not (rows := [i for i, tag in enumerate(tags) if f"{tag}_".lower().startswith(prefix)]):
            raise ValueError(
                f"--subset must be one of the tags {sorted(set(tags))}; got {subset!r}."
            )
        data = _take(data, rows)
    unit = "Instance" if not isinstance(data.captions[0], str) and table.find("id") else table.unit
    bad = _unreadable(data.images, [f"{unit} {key} of {args.data}" for key in data.ids], args)
    if len(bad) == len(data.ids):
        raise no_usable_row(args.data)
    return _take(data, [row for row in range(len(data.ids)) if row not in bad])


def readable_pairs(pairs: list[Pair], args: Namespace) -> list[Pair]:
    """Reject the pairs whose image cannot be read, and return the others."""
    bad = _unreadable([pair.image for pair in pairs], [pair.where for pair in pairs], args)
    return [pair for row, pair in enumerate(pairs) if row not in bad]


def _unreadable(cells: list[Any], places: list[str], args: Namespace) -> set[int]:
    """Reject each row with an image that cannot be read, and return their positions."""
    images = [(row, image) for row, cell in enumerate(cells) for image in images_in(cell)]
    bad: set[int] = set()
    for (row, _), result in zip(images, identify_images([i for _, i in images]), strict=True):
        if isinstance(result, ImageError) and row not in bad:
            reject(f"{places[row]}: {result}", skip_of(args))
            bad.add(row)
    return bad


def skip_of(args: Namespace) -> Skip:
    """Return the function that reports a skipped row, if ``--on-error`` allows skipping."""
    return (lambda reason: say("skipped", reason)) if args.on_error == "skip" else None


def no_usable_row(source: str) -> ValueError:
    return ValueError(f"No row of {source} can be used. Correct them, or pass --images.")


def _take(data: Data, rows: list[int]) -> Data:
    images, captions, ids = ([column[row] for row in rows] for column in (*data, data.ids))
    return Data(images, captions, ids, data.tags and [data.tags[row] for row in rows])
