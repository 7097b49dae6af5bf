"""Find, fetch and load WordNet 3.0."""

from __future__ import annotations

import io
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from ..._locks import Lock
from ..._once import load_once
from .fetch import download, fetch, resource_folder, unzip

WORDNET_LOCK = Lock()
"""Hold this while using the reader or its synsets, which seek in shared streams."""

_SYSTEM_FOLDER = Path("/usr/share/wordnet")
_DATABASE_FILES = ("data.noun", "data.verb", "data.adj", "data.adv", "index.noun")

# The names of the 45 lexicographer files, in order. Debian's package leaves the list out.
_LEXNAMES = """
    adj.all adj.pert adv.all noun.Tops noun.act noun.animal noun.artifact noun.attribute noun.body
    noun.cognition noun.communication noun.event noun.feeling noun.food noun.group noun.location
    noun.motive noun.object noun.person noun.phenomenon noun.plant noun.possession noun.process
    noun.quantity noun.relation noun.shape noun.state noun.substance noun.time verb.body
    verb.change verb.cognition verb.communication verb.competition verb.consumption verb.contact
    verb.creation verb.emotion verb.motion verb.perception verb.possession verb.social
    verb.stative verb.weather adj.ppl
"""


def load_wordnet() -> Any:
    """Load WordNet, once per process, fetching it if need be.

    Returns
    -------
    nltk.corpus.reader.WordNetCorpusReader
        An English-only reader that callers share. It is not thread-safe: hold
        ``WORDNET_LOCK`` while using it or its synsets.

    Raises
    ------
    ResourceError
        If WordNet cannot be had. The message gives the command to run.
    """
    return load_once(("wordnet",), lambda: _read(find_wordnet()))


def find_wordnet() -> Any:
    """Return WordNet's folder, or NLTK's pointer to its own copy, which may be zipped."""
    import nltk.data

    with suppress(LookupError, PermissionError):
        # With the last slash, NLTK looks in wordnet.zip too.
        found = nltk.data.find("corpora/wordnet/")
        return Path(found) if isinstance(found, str) else found
    if all((_SYSTEM_FOLDER / name).is_file() for name in _DATABASE_FILES):
        return _SYSTEM_FOLDER
    return fetch("wordnet", wordnet_folder(), "data.noun", _from_publisher)


def wordnet_folder() -> Path:
    """Return WordNet's place in the cache."""
    return resource_folder() / "wordnet-3.0"


def _read(root: Any) -> Any:
    from nltk.corpus.reader import WordNetCorpusReader
    from nltk.data import PathPointer, SeekableUnicodeStreamReader

    class NoFolder(PathPointer):  # type: ignore[misc]
        open = file_size = join = None

    class EnglishReader(WordNetCorpusReader):  # type: ignore[misc]
        def open(self, file: str) -> Any:
            """Read a file into memory, where a forked process has a position of its own.

            NLTK would open only files that are on its data path and private to this account.
            """
            if file == "lexnames":
                rows = (f"{number} {name} 0\n" for number, name in enumerate(_LEXNAMES.split()))
                return io.StringIO("".join(rows))
            stream = (root / file).open("rb") if isinstance(root, Path) else root.join(file).open()
            with stream:
                return SeekableUnicodeStreamReader(io.BytesIO(stream.read()), "utf8")

        def map_wn(self, version: str = "wordnet") -> None:
            """Skip the mapping that only the multilingual data needs."""

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The multilingual functions are not available")
        return EnglishReader(NoFolder(), None)


def _from_publisher(scratch: Path) -> None:
    """NLTK's own downloader would refuse to go through a proxy."""
    from nltk.downloader import Downloader

    [entry] = ElementTree.XML(download(Downloader.DEFAULT_URL)).findall(".//package[@id='wordnet']")
    sha256 = entry.get("sha256_checksum")
    checksum, algorithm = (sha256, "sha256") if sha256 else (entry.attrib["checksum"], "md5")
    unzip(entry.attrib["url"], checksum, scratch, algorithm)
