"""Find, fetch, load and run spaCy pipelines."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urljoin

from ..._locks import Lock
from ..._once import load_once, paused_gc
from .fetch import ResourceError, download, fetch, resource_folder, unzip

if TYPE_CHECKING:
    from spacy.language import Language
    from spacy.tokens import Doc

DEFAULT_PIPELINE = "en_core_web_sm"
BATCH_SIZE = 128

_PUBLISHED_NAME = re.compile(r"[a-z]{2,3}_(core|dep)_[a-z]+_(sm|md|lg|trf)")
# The default pipeline does not use torch, so it may load while a model does.
_default_lock = Lock()


def load_pipeline(name: str | os.PathLike[str] = DEFAULT_PIPELINE) -> Language:
    """Load a spaCy pipeline, once per process, fetching it if need be.

    Parameters
    ----------
    name : str or path-like, default="en_core_web_sm"
        An installed pipeline package, one that spaCy publishes, or a pipeline's folder.

    Returns
    -------
    spacy.language.Language
        The pipeline without its entity recogniser and lemmatizer. Callers share it, so do not
        change it.

    Raises
    ------
    ResourceError
        If the pipeline cannot be had. The message gives the command to run.
    """
    name = os.fspath(name)

    @paused_gc()
    def load() -> Language:
        import spacy

        return spacy.load(find_pipeline(name), exclude=["ner", "lemmatizer"])

    if name == DEFAULT_PIPELINE:
        return load_once(("spacy", name), load, lock=_default_lock)
    return load_once(("spacy", name), load)


def analyse(pipeline: Language, docs: list[Doc]) -> Iterator[Doc]:
    """Tag and parse, and raise if the pipeline cannot give what the rules need."""
    lengths = [len(doc) for doc in docs]
    for length, doc in zip(lengths, pipeline.pipe(docs, batch_size=BATCH_SIZE), strict=True):
        if not (doc.has_annotation("POS") and doc.has_annotation("DEP")):
            raise ValueError(
                "The spaCy pipeline given as `parser` does not tag and parse. "
                "Pass a trained pipeline, such as 'en_core_web_sm'."
            )
        if len(doc) != length and pipeline.lang == "en":
            raise ValueError(
                "The spaCy pipeline given as `parser` merges or splits tokens. "
                "Remove that component, for example with nlp.remove_pipe('merge_entities')."
            )
        yield doc


def find_pipeline(name: str) -> str | Path:
    """Return the package name or the folder that ``spacy.load`` takes for ``name``."""
    from spacy.util import is_package

    if (Path(name) / "config.cfg").is_file():
        return Path(name)
    if name.isidentifier() and is_package(name):
        return name
    if not _PUBLISHED_NAME.fullmatch(name):
        raise ResourceError(
            f"parser={name!r} is not an installed spaCy pipeline, a folder with a config.cfg, "
            f"or the name of a published pipeline. Pass a name such as {DEFAULT_PIPELINE!r}."
        )
    return fetch(name, pipeline_folder(name), "config.cfg", partial(_from_publisher, name))


def pipeline_folder(name: str) -> Path:
    """Return a pipeline's place in the cache."""
    return resource_folder() / f"{name}-{spacy_series()}"


def spacy_series() -> str:
    """Return spaCy's major and minor version, to which a pipeline is tied."""
    return ".".join(version("spacy").split(".")[:2])


def _from_publisher(name: str, scratch: Path) -> None:
    """spaCy's own downloader would need pip, print to the terminal, and check no checksum."""
    from spacy import about
    from spacy.cli.download import get_model_filename

    table = json.loads(download(about.__compatibility__))
    if not (releases := table["spacy"].get(spacy_series(), {}).get(name)):
        raise ValueError(f"it has no release for spaCy {spacy_series()}")
    url = f"{about.__download_url__}/{get_model_filename(name, releases[0])}"
    meta = json.loads(download(urljoin(about.__compatibility__, f"meta/{name}-{releases[0]}.json")))
    unzip(url, meta["checksum_whl"], scratch)
