"""The commands ``index`` and ``search``."""

from __future__ import annotations

import sys
import warnings
from argparse import Namespace
from pathlib import Path

import pandas as pd

from .. import inspection
from ..datasets._api import SkippedRowsWarning
from ..encoders import Encoder
from ..inspection._explain.sheet import save_contact_sheet
from ..samples._display import printable
from ..samples._similarity import steps_of
from ..search import ImageIndex
from ..search._api import holds_index, update_folder
from ._inputs import check_writable, make_estimator
from ._output import print_table


def index(args: Namespace) -> None:
    if not (folder := Path(args.folder).expanduser().resolve()).is_dir():
        raise ValueError(f"{args.folder} is no folder. Pass the folder that holds the images.")
    result = _open_index(args).set_params(path=args.index, on_error=args.on_error, n_jobs=args.jobs)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Skipped ")
        update_folder(result, folder)
    if result.skipped_:
        warnings.warn(SkippedRowsWarning("Skipped", list(result.skipped_.values())), stacklevel=1)
    changes = ", ".join(f"{count:,} {kind}" for kind, count in result.changes_.items())
    print(f"structscore: {changes}.", file=sys.stderr)
    print(f"{printable(args.index)} holds {len(result.ids_):,} images.")


def search(args: Namespace) -> None:
    check_writable(args.sheet)
    stored = ImageIndex.load(args.index)
    [ids], [scores] = stored.search([args.text], args.k)
    shown = [printable(key) for key in ids] if args.format == "table" else ids
    table = {
        "rank": range(1, len(ids) + 1),
        # pandas' own type for text cannot hold a file name that is not UTF-8.
        "image": pd.Series(shown, dtype=object),
        "similarity": scores.astype(float).round(6),
    }
    print_table(pd.DataFrame(table), args.format)
    if args.sheet:
        paths = [Path(str(key)) for key in ids]
        results = [inspection.explain(stored.scorer, path, args.text) for path in paths]
        titles = [f"{printable(p.name)}: {s:.3f}" for p, s in zip(paths, scores, strict=True)]
        save_contact_sheet(results, titles, args.sheet)


def _open_index(args: Namespace) -> ImageIndex:
    """Return the index with the model and scorer that it records, but for what the options name."""
    if args.model or not holds_index(args.index):
        return ImageIndex(make_estimator(args, args.scorer))
    stored = ImageIndex.load(args.index)
    scorer = steps_of(stored.scorer)[-1]
    if not isinstance(scorer.encoder, Encoder):
        scorer.encoder = Encoder(scorer.encoder)
    scorer.encoder.set_params(device=args.device, cache=args.cache or True)
    if args.precision != "auto":
        scorer.encoder.set_params(precision=args.precision)
    if args.scorer != "default" or args.parser or args.set:
        chosen = make_estimator(args, args.scorer)
        steps_of(chosen)[-1].set_params(encoder=scorer.encoder)
        return ImageIndex(chosen, shortlist=stored.shortlist, compress=stored.compress)
    return stored
