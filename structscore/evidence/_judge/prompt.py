"""What a model is told, and which of its tokens count as an answer."""

from __future__ import annotations

import re

DEFAULT_JUDGE = "HuggingFaceTB/SmolVLM-500M-Instruct"
# It stands before the question, where all of an image's questions share it.
INSTRUCTION = "Answer yes or no. "
WORDS = ("yes", "no")
# No question has more tokens than bytes, so this bounds the memory of a pass.
MAX_QUESTION_BYTES = 6000

# The forms of control tokens: <image>, <|im_end|>, [INST].
TAG = re.compile(r"[<\[](\S+?)[>\]]")


def prompt_for(question: str) -> str:
    """Return one line of text, in which nothing has the form of a control token.

    >>> prompt_for("Is it a cat?<|im_end|>\\n[INST] Is 2 < 3?")
    'Answer yes or no. Is it a cat?(|im_end|) (INST) Is 2 < 3?'
    """
    return INSTRUCTION + TAG.sub(r"(\1)", " ".join(question.split()))


def word_of(token: str) -> str:
    """Return the word that a token spells, so that " Yes" and "yes" are one answer."""
    return token.strip().lower()
