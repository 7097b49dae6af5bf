"""A vision-language model that answers yes-or-no questions about an image."""

from .answers import Answers
from .judge import Judge, open_judge
from .quoting import Quoted

__all__ = ["Answers", "Judge", "Quoted", "open_judge"]
