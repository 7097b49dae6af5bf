"""Unwrap a caption: blank out all that is not its prose, and keep every word at its offset.

``containers`` reads JSON and chat turns, ``questions`` reads questions with their answers,
``markdown`` removes reasoning, headings and bullets, and ``prompts`` reads weights and credits.
"""

from __future__ import annotations

from functools import lru_cache

from .containers import without_containers
from .markdown import DENIED_LABEL, NONE, without_markdown
from .prompts import without_prompt_syntax
from .questions import REFUTED, with_answers

__all__ = ["DENIED_LABEL", "NONE", "REFUTED", "without_markup"]


@lru_cache(2**10)
def without_markup(text: str) -> str:
    r"""Return the prose of a text, at the same length.

    Examples
    --------
    >>> without_markup("## Pets\n- **Left:** a cat\n- a dog").split()
    ['a', 'cat.', 'a', 'dog']
    >>> without_markup("Question: is there a dog? Answer: no").split()
    ['no', 'dog.']
    """
    return without_prompt_syntax(with_answers(without_markdown(without_containers(text))))
