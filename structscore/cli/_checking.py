"""What ``verify`` and ``clean`` share: their verifier, and a report that outlasts a stopped run."""

from __future__ import annotations

import os
from argparse import Namespace
from typing import Any, Protocol

from ._destinations import drafts
from ._inputs import Pair, make_verifier
from ._streaming import Results, write_results

MOST_REPORTED = 200


class Tally(Protocol):
    """What a report says of all the pairs so far, whose number is its length."""

    def __len__(self) -> int: ...

    def add(self, chunk: list[Pair], note: Any) -> None: ...

    def write_page(self, path: str, verifier: Any, threshold: float) -> None: ...


def open_verifier(args: Namespace) -> Any:
    """Check the options, and return the verifier that they describe."""
    if not 0 <= args.threshold <= 1:
        raise ValueError(f"--threshold must be a probability, from 0 to 1; got {args.threshold}.")
    if not args.fit and (args.labels or args.pos_label is not None):
        raise ValueError("--labels and --pos-label are for the file of --fit. Name one.")
    return make_verifier(args)


def write_with_report(
    args: Namespace, verifier: Any, results: Results, tally: Tally, caption_column: str = "caption"
) -> None:
    """Stream the results, and then write the page of ``--report``."""
    # A run that is stopped writes its partial page only where there is no page yet.
    may_write = args.report and not os.path.exists(args.report)
    try:
        write_results(args, verifier, results, tally.add, caption_column)
        may_write = args.report
    finally:
        if may_write and len(tally):
            with drafts(args, "report"):
                tally.write_page(args.report, verifier, args.threshold)
