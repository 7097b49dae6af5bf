"""What the other packages use of this one, beside its public names."""

from ._judge import DEFAULT_JUDGE, open_judge
from ._logic import Logic
from ._maps import Columns, WordMaps
from ._queries import Queries, Query, read_captions, shortlist_terms
from ._questions import JudgeSource
from ._reference import Reference
from ._segments import AGGREGATIONS, Aggregation, aggregate, apportion, distinct_rows
from ._table import Evidence
from ._tests import TESTS, claims_in, groups, things_of

__all__ = [
    "AGGREGATIONS",
    "DEFAULT_JUDGE",
    "TESTS",
    "Aggregation",
    "Columns",
    "Evidence",
    "JudgeSource",
    "Logic",
    "Queries",
    "Query",
    "Reference",
    "WordMaps",
    "aggregate",
    "apportion",
    "claims_in",
    "distinct_rows",
    "groups",
    "open_judge",
    "read_captions",
    "shortlist_terms",
    "things_of",
]
