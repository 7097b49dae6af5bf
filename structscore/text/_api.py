"""What the other packages use of this one, beside its public names."""

from ._affirmed import Sentence, affirmed, affirmed_sentences, sentence_spans
from ._claim_finder import find_claims
from ._claims import Check, Claim, Thing
from ._cutting.repair import cut
from ._english import roles
from ._english import words as lexicon
from ._english.language import is_english
from ._english.roles import Role
from ._english.tagging import tag_words
from ._english.vocabulary import singular
from ._graph import SceneGraph
from ._llm.server import chat_server, check_base_url
from ._offsets import span_restorer
from ._repetition import repeated_span
from ._resources import WORDNET_LOCK, load_pipeline, load_wordnet
from ._things import attribute_type, things_in, unclaimed_phrases

__all__ = [
    "WORDNET_LOCK",
    "Check",
    "Claim",
    "Role",
    "SceneGraph",
    "Sentence",
    "Thing",
    "affirmed",
    "affirmed_sentences",
    "attribute_type",
    "chat_server",
    "check_base_url",
    "cut",
    "find_claims",
    "is_english",
    "lexicon",
    "load_pipeline",
    "load_wordnet",
    "repeated_span",
    "roles",
    "sentence_spans",
    "singular",
    "span_restorer",
    "tag_words",
    "things_in",
    "unclaimed_phrases",
]
