"""From captions to scene graphs through spaCy, parsing each distinct caption once."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from cachetools import LRUCache

from .._locks import Lock
from .._progress import progress
from ..samples._api import normalise
from ._english.reading import read_english
from ._graph import SceneGraph
from ._markup import without_markup
from ._offsets import blank, restore_spans
from ._resources.pipelines import BATCH_SIZE, analyse
from ._universal import graph_from_tree

if TYPE_CHECKING:
    from spacy.language import Language

MEMO_SIZE = 50_000

_memos: WeakKeyDictionary[Language, LRUCache[str, SceneGraph]] = WeakKeyDictionary()
_memo_lock = Lock(delays_fork=True)
PIPELINE_LOCK = Lock()


def parse(texts: Sequence[str], pipeline: Language) -> list[SceneGraph]:
    """Return the scene graph of each text, with spans that index that text."""
    texts = list(map(without_markup, texts))
    keys = [normalise(text) for text in texts]
    with PIPELINE_LOCK:
        with _memo_lock:
            memo = _memos.setdefault(pipeline, LRUCache(MEMO_SIZE))
            graphs = {key: memo[key] for key in keys if key in memo} | {"": SceneGraph()}
        new = [key for key in dict.fromkeys(keys) if key not in graphs]
        with progress(len(new), "Parsing captions", "caption") as bar:
            for key, graph in zip(new, _parse_new(new, pipeline), strict=True):
                with _memo_lock:
                    memo[key] = graphs[key] = graph
                bar.update(1)
    return [restore_spans(graphs[key], text) for key, text in zip(keys, texts, strict=True)]


def _parse_new(texts: list[str], pipeline: Language) -> Iterator[SceneGraph]:
    for start in range(0, len(texts), BATCH_SIZE):
        batch = [blank_runs(text) for text in texts[start : start + BATCH_SIZE]]
        if pipeline.lang == "en":
            yield from read_english(batch, pipeline)
        else:
            yield from map(graph_from_tree, analyse(pipeline, list(map(pipeline.make_doc, batch))))


def blank_runs(text: str) -> str:
    """Blank out long runs of symbols, on which spaCy's tokeniser takes quadratic time."""
    return blank(re.compile(r"(?<=[^\w\s]{8})[^\w\s]+"), text)
