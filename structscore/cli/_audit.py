"""The audit command, for images with captions and for documents with queries."""

from __future__ import annotations

from argparse import Namespace

from .. import inspection
from ._inputs import check_writable, load_data, make_estimator
from ._output import print_table


def audit(args: Namespace) -> None:
    check_writable(args.report)
    estimator, data = make_estimator(args, args.scorer), load_data(args)
    table = inspection.audit(estimator, *data, args.edits, scoring=args.metric)
    print_table(table.reset_index(), args.format)
    if args.report:
        inspection.audit_report(table, args.report)
