"""The Pipeline step that turns captions into segments."""

from __future__ import annotations

import copy
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .._validation import check_option
from ..samples._api import Caption, TextStep, normalise, text_of
from ._graph import SceneGraph
from ._llm.parser import LLMParser
from ._parse import parse
from ._render import GRANULARITIES
from ._resources import DEFAULT_PIPELINE, load_pipeline
from ._segments import Segments


class Segmenter(TextStep):
    """Split each caption into phrases for its objects and their relations.

    Parameters
    ----------
    granularity : {"coarse", "mid", "fine", "none"}, default="coarse"
        "coarse" gives each object with all its attributes, and each relation. "mid" adds each
        object with one attribute at a time, and "fine" adds the bare names as well. The full
        caption is always the last segment, and with "none" it is the only one.
    parser : str, path-like, spacy.Language, LLMParser or callable, default="en_core_web_sm"
        A spaCy pipeline, its name or its folder. A published pipeline is fetched on first use.
        An `LLMParser` asks a language model.
        A callable takes one caption and returns a `Segments`, a list of segment strings, or a
        dict with the "objects" and "relations" that `Segments.from_graph` takes.
    apply_to : {"auto", "X", "y"}, default="auto"
        Which side to segment when both hold text.

    Notes
    -----
    A `Segments` in the input is not parsed again. Its scene graph is rendered at this
    granularity; hand-made segments pass through unchanged, except at "none".

    Examples
    --------
    >>> [segments] = Segmenter().transform(["a black cat and a white dog"])
    >>> list(segments)
    ['black cat', 'white dog', 'a black cat and a white dog']
    >>> segments.objects[0]
    SceneObject(name='cat', attributes=('black',))
    """

    def __init__(
        self,
        granularity: str = "coarse",
        *,
        parser: str | os.PathLike[str] | LLMParser | Callable[[str], Any] = DEFAULT_PIPELINE,
        apply_to: str = "auto",
    ) -> None:
        self.granularity = granularity
        self.parser = parser
        self.apply_to = apply_to

    def __sklearn_clone__(self) -> Segmenter:
        """Share the parser: a copy of a pipeline would be large and would parse everything anew."""
        params = self.get_params(deep=False)
        if hasattr(self.parser, "set_params"):
            params["parser"] = copy.copy(self.parser)  # A search sets its parameters.
        return type(self)(**params)

    def _check_params(self) -> None:
        check_option("granularity", self.granularity, GRANULARITIES)
        if isinstance(self.parser, LLMParser):
            self.parser._check_params()
        elif not (isinstance(self.parser, (str, os.PathLike)) or callable(self.parser)):
            raise TypeError(
                "parser must be a spaCy pipeline, its name or folder, an LLMParser, or a callable "
                f"that takes a caption; got {self.parser!r}."
            )

    def _transform_texts(self, texts: list[str | Caption]) -> list[Segments]:
        plain = (str(text_of(text)) for text in texts if not isinstance(text, Segments))
        distinct = [text for text in dict.fromkeys(plain) if normalise(text)]
        parsed = dict(zip(distinct, self._parse(distinct), strict=True))
        return [self._render(text, parsed) for text in texts]

    def _render(self, caption: str | Caption, parsed: dict[str, SceneGraph | Segments]) -> Segments:
        text = text_of(caption)
        source = caption if isinstance(caption, Segments) else parsed.get(text, SceneGraph())
        if isinstance(source, Segments) and source.graph is not None:
            source = source.graph
        if isinstance(source, SceneGraph):
            return Segments.from_graph(text, source, granularity=self.granularity)
        if self.granularity == "none":
            return Segments(text)
        return source if source is caption else Segments(text, source)

    def _parse(self, texts: list[str]) -> Sequence[SceneGraph | Segments]:
        if not texts:
            return []
        if isinstance(self.parser, (str, os.PathLike)):
            return parse(texts, load_pipeline(self.parser))
        if isinstance(self.parser, LLMParser):
            return self.parser.parse(texts)
        language = sys.modules.get("spacy.language")
        if language and isinstance(self.parser, language.Language):
            return parse(texts, self.parser)
        return [_read_answer(text, self.parser(text)) for text in texts]


def _read_answer(text: str, answer: Any) -> Segments:
    """Check what a user's parser returned for ``text``."""
    try:
        if isinstance(answer, Segments):
            if answer.text != text:
                raise ValueError(f"Its Segments belong to {answer.text!r}.")
            return answer
        if isinstance(answer, Mapping) and {"objects"} <= set(answer) <= {"objects", "relations"}:
            return Segments.from_graph(text, **answer)
        return Segments(text, answer)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"parser gave an unusable answer for the caption {text!r}. {error} Return a Segments, "
            "a list of segment strings, or a dict with 'objects' and optionally 'relations'."
        ) from error
