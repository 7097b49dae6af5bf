"""What the other packages use of this one, beside its public names."""

from ._claims import (
    Check,
    Claim,
    ClaimKind,
    Thing,
    affirmed,
    affirmed_sentences,
    attribute_test,
    find_claims,
    things_in,
)
from ._english import tagging
from ._english import words as lexicon
from ._english.language import is_english
from ._english.tagging import Role
from ._graph import Piece, SceneGraph, SceneObject
from ._llm.server import chat_server, check_base_url
from ._offsets import restore_spans
from ._resources import WORDNET_LOCK, load_pipeline, load_wordnet

__all__ = [
    "WORDNET_LOCK",
    "Check",
    "Claim",
    "ClaimKind",
    "Piece",
    "Role",
    "SceneGraph",
    "SceneObject",
    "Thing",
    "affirmed",
    "affirmed_sentences",
    "attribute_test",
    "chat_server",
    "check_base_url",
    "find_claims",
    "is_english",
    "lexicon",
    "load_pipeline",
    "load_wordnet",
    "restore_spans",
    "tagging",
    "things_in",
]
