"""A vision-language model that answers yes-or-no questions about an image."""

from .answers import Answers
from .judge import Judge, open_judge
from .prompt import DEFAULT_JUDGE, MAX_QUESTION_BYTES
from .quoting import Quoted

__all__ = ["DEFAULT_JUDGE", "MAX_QUESTION_BYTES", "Answers", "Judge", "Quoted", "open_judge"]
