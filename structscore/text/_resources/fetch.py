"""Fill one folder of the user's cache, once."""

from __future__ import annotations

import hashlib
import logging
import sys
import tempfile
from collections.abc import Callable
from io import BytesIO
from pathlib import Path
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

from filelock import FileLock

from ..._once import user_cache

NETWORK_TIMEOUT = 8

_logger = logging.getLogger("structscore")


class ResourceError(OSError):
    """A language resource is not on this machine and could not be fetched."""


def resource_folder() -> Path:
    """Return the folder of the user's cache that holds language resources."""
    return user_cache() / "language"


def fetch(name: str, target: Path, marker: str, source: Callable[[Path], None]) -> Path:
    """Create ``target`` unless it exists. It appears whole or not at all.

    ``source`` takes an empty folder, and leaves the resource somewhere under "unpacked" in it.
    The resource is the folder that holds a file named ``marker``.
    """
    if target.is_dir():
        return target
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{target}.lock"), tempfile.TemporaryDirectory(dir=target.parent) as scratch:
            if not target.is_dir():
                _logger.warning("Fetching %s into %s. This happens once.", name, target)
                source(Path(scratch))
                min(Path(scratch, "unpacked").rglob(marker)).parent.rename(target)
    except (OSError, ValueError, KeyError, BadZipFile, ParseError) as error:
        raise ResourceError(
            f"Could not fetch {name} into {target.parent}: {error}\nWith a network connection, run "
            f"`{sys.executable} -m structscore.text {name}`. Set STRUCTSCORE_CACHE to use another "
            "folder. In a clone, `make resources` also tries conda-forge and Debian."
        ) from error
    return target


def download(url: str) -> bytes:
    """Return what is at ``url``, giving up on a server that stays silent."""
    import requests

    (response := requests.get(url, timeout=NETWORK_TIMEOUT)).raise_for_status()
    return response.content


def unzip(url: str, checksum: str, scratch: Path, algorithm: str = "sha256") -> None:
    """Unpack the archive at ``url``, if it has the checksum that its publisher lists."""
    if hashlib.new(algorithm, archive := download(url)).hexdigest() != checksum:
        raise ValueError(f"{url} does not have its published checksum, {checksum}")
    ZipFile(BytesIO(archive)).extractall(scratch / "unpacked")
