"""What the other packages may use of ``inspection``, beside its public names."""

from ._audit.findings import findings, summary_table
from ._checking import beside, check_pairs, claims_by_row, unchecked_spans
from ._explain.explanation import save_plot
from ._explain.hits import read_hits, save_contact_sheet
from ._explain.page import render_results, save_page
from ._grade.page import ranking_table
from ._labels import read_labels
from ._verdicts import Verdict, verdict_page

__all__ = [
    "Verdict",
    "beside",
    "check_pairs",
    "claims_by_row",
    "findings",
    "ranking_table",
    "read_hits",
    "read_labels",
    "render_results",
    "save_contact_sheet",
    "save_page",
    "save_plot",
    "summary_table",
    "unchecked_spans",
    "verdict_page",
]
