"""From a caption to its objects, attributes and relations, and from those to segments."""

from ._llm.parser import LLMParser
from ._resources import ResourceError
from ._segmenter import Segmenter
from ._segments import Segments

__all__ = ["LLMParser", "ResourceError", "Segmenter", "Segments"]
