"""What the other packages use of this one, beside its public names."""

from ._batch import CaptionBatch, Tables, encode_captions
from ._captions import Captions, ParsedCaption, parse_captions, shortlist_terms, terms_of
from ._check_types import (
    CHECK_TYPES,
    GROUPS,
    TYPE_INDEX,
    checks_in,
    claims_in,
    group_of,
    object_claims_of,
    subjects_of,
)
from ._judge import Answers, open_judge
from ._questions import Judgement, ask_judge
from ._reference import NOUN_COUNT, Reference, soft_maximum

__all__ = [
    "CHECK_TYPES",
    "GROUPS",
    "NOUN_COUNT",
    "TYPE_INDEX",
    "Answers",
    "CaptionBatch",
    "Captions",
    "Judgement",
    "ParsedCaption",
    "Reference",
    "Tables",
    "ask_judge",
    "checks_in",
    "claims_in",
    "encode_captions",
    "group_of",
    "object_claims_of",
    "open_judge",
    "parse_captions",
    "shortlist_terms",
    "soft_maximum",
    "subjects_of",
    "terms_of",
]
