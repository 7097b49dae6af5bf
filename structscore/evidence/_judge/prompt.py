"""What a model is shown and told, and which of its tokens count as an answer."""

from __future__ import annotations

import math
import re

from PIL import Image

DEFAULT_JUDGE = "HuggingFaceTB/SmolVLM-500M-Instruct"
# It stands before the question, where all of an image's questions share it.
INSTRUCTION = "Answer yes or no. "
WORDS = ("yes", "no")
# No question has more tokens than bytes, so this bounds the memory of a pass.
MAX_QUESTION_BYTES = 6000
# Some models spend a token on every 28 pixels square, however large the image is.
LONGEST_SIDE = 1024
# Yes and no together must be at least this likely, relative to the likeliest first token.
_LEAST_ANSWER_RATIO = 0.001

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


def limit_size(image: Image.Image) -> Image.Image:
    """Return the image, reduced if a side is longer than ``LONGEST_SIDE``."""
    image = image.copy()
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE), Image.Resampling.LANCZOS)
    return image


def check_answered(judge: str, question: str, token: str, log_ratio: float) -> None:
    """Raise an error unless a model meant to begin with yes or no. Otherwise their odds are noise.

    ``token`` is the likeliest first token. ``log_ratio`` is the log probability of yes and no
    together, minus that of ``token``.
    """
    if log_ratio < math.log(_LEAST_ANSWER_RATIO):
        raise ValueError(
            f"The judge {judge!r} began its answer to {question!r:.200} with {token!r:.60}, and "
            "with neither yes nor no. Use a model that answers at once, without reasoning first."
        )
