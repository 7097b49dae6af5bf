"""What the other packages use of this one, beside its public names."""

from ._batch import CaptionBatch, Tables, encode_captions
from ._captions import Captions, ParsedCaption, parse_captions, shortlist_terms, terms_of
from ._check_types import (
    CHECK_TYPES,
    checks_in,
    claims_in,
    group_of,
    groups,
    object_claims_of,
    subjects_of,
)
from ._judge import open_judge
from ._questions import AnswerBatch, JudgeSource
from ._reference import NOUN_COUNT, Reference, soft_maximum

__all__ = [
    "CHECK_TYPES",
    "NOUN_COUNT",
    "AnswerBatch",
    "CaptionBatch",
    "Captions",
    "JudgeSource",
    "ParsedCaption",
    "Reference",
    "Tables",
    "checks_in",
    "claims_in",
    "encode_captions",
    "group_of",
    "groups",
    "object_claims_of",
    "open_judge",
    "parse_captions",
    "shortlist_terms",
    "soft_maximum",
    "subjects_of",
    "terms_of",
]
