"""What the other packages use of this one, beside its public names."""

from ._judge import open_judge
from ._logic import Logic
from ._maps import Columns, WordMaps
from ._queries import Queries, distinct_rows, read_captions, shortlist_terms
from ._questions import JudgeSource
from ._reference import Reference
from ._table import Evidence
from ._tests import TESTS, claims_in, groups, things_of

__all__ = [
    "TESTS",
    "Columns",
    "Evidence",
    "JudgeSource",
    "Logic",
    "Queries",
    "Reference",
    "WordMaps",
    "claims_in",
    "distinct_rows",
    "groups",
    "open_judge",
    "read_captions",
    "shortlist_terms",
    "things_of",
]
