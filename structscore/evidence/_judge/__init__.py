"""A vision-language model that answers yes-or-no questions about an image."""

from .answers import Answers
from .judge import Judge, open_judge
from .quoting import Quoted
from .trust import Trust

__all__ = ["Answers", "Judge", "Quoted", "Trust", "open_judge"]
