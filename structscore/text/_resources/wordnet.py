"""Find, fetch and load WordNet 3.0."""

from __future__ import annotations

import io
import shutil
import sys
import warnings
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from ..._locks import Lock
from ..._once import load_once
from .fetch import Fetcher, download, fetch, folder_holding, resource_folder, run, unzip

WORDNET_LOCK = Lock()
"""Hold this while using the reader or its synsets, which seek in shared streams."""

_SYSTEM_FOLDER = Path("/usr/share/wordnet")
_ENTRY = "packages/package[@id='wordnet']"  # In NLTK's list of its data.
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

# The system's update hooks would tidy or refresh the system's own caches.
_APT_SETTINGS = """\
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
Acquire::Languages "none";
Acquire::Retries "0";
Acquire::http::Timeout "15";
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

    for resource in ("corpora/wordnet", "corpora/wordnet.zip/wordnet/"):
        try:
            found = nltk.data.find(resource)
            return Path(found) if isinstance(found, str) else found
        except (LookupError, PermissionError):
            continue
    if all((_SYSTEM_FOLDER / name).is_file() for name in _DATABASE_FILES):
        return _SYSTEM_FOLDER
    sources: dict[str, Fetcher] = {"NLTK's data": _from_publisher}
    if shutil.which("apt-get") and shutil.which("dpkg-deb"):
        sources["the wordnet-base package (apt-get)"] = _from_apt
    return fetch(
        "WordNet",
        resource_folder() / "wordnet-3.0",
        sources,
        f"With a network connection, run `{sys.executable} -m structscore.text wordnet`.",
    )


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


def _from_publisher(scratch: Path) -> Path:
    from nltk.downloader import Downloader

    try:
        [entry] = ElementTree.XML(download(Downloader.DEFAULT_URL)).findall(_ENTRY)
    except ElementTree.ParseError as error:
        raise ValueError(f"its list of packages cannot be read: {error}") from error
    url, sha256 = entry.attrib["url"], entry.get("sha256_checksum")
    checksum, algorithm = (sha256, "sha256") if sha256 else (entry.attrib["checksum"], "md5")
    return folder_holding(unzip(url, checksum, scratch / "unpacked", algorithm), *_DATABASE_FILES)


def _from_apt(scratch: Path) -> Path:
    for folder in ("lists/partial", "cache/archives/partial"):
        (scratch / folder).mkdir(parents=True)
    (scratch / "apt.conf").write_text(_APT_SETTINGS)
    apt = ["apt-get", "-q", "-c", str(scratch / "apt.conf"), "-o", f"Dir::Cache={scratch}/cache"]
    try:
        run([*apt, "download", "wordnet-base"], scratch)
    except OSError:
        # The system's package lists are missing or stale, so use lists of our own.
        apt += ["-o", f"Dir::State::Lists={scratch}/lists"]
        run([*apt, "update"], scratch)
        run([*apt, "download", "wordnet-base"], scratch)
    for package in scratch.glob("wordnet-base*.deb"):
        run(["dpkg-deb", "-x", str(package), str(scratch / "unpacked")], scratch)
    return folder_holding(scratch / "unpacked", *_DATABASE_FILES)
