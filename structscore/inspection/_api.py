"""What the command line uses of ``inspection``, beside its public names."""

from ._audit.findings import findings, summary_table
from ._cards import claims_by_row, describe_verdict, make_cards
from ._display import write_page
from ._explain import PLOT_INCHES
from ._gallery import Gallery
from ._labels import read_labels

__all__ = [
    "PLOT_INCHES",
    "Gallery",
    "claims_by_row",
    "describe_verdict",
    "findings",
    "make_cards",
    "read_labels",
    "summary_table",
    "write_page",
]
