"""Fill one folder of the user's cache from the first source that works."""

from __future__ import annotations

import hashlib
import logging
import os
import subprocess
import tempfile
import zipfile
from collections.abc import Callable, Mapping, Sequence
from http.client import HTTPException
from io import BytesIO
from pathlib import Path

from filelock import FileLock

from ..._network import opener
from ..._once import user_cache

NETWORK_TIMEOUT = 8
COMMAND_TIMEOUT = 300

Fetcher = Callable[[Path], Path]
"""Takes an empty scratch folder and returns the folder inside it that holds the resource."""

_logger = logging.getLogger("structscore")


class ResourceError(OSError):
    """A language resource is not on this machine and could not be fetched."""


def resource_folder() -> Path:
    """Return the folder of the user's cache that holds language resources."""
    return user_cache() / "language"


def fetch(title: str, target: Path, sources: Mapping[str, Fetcher], advice: str) -> Path:
    """Create ``target`` unless it exists. It appears whole or not at all."""
    if target.is_dir():
        return target
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{target}.lock"):
            if target.is_dir():
                return target
            _logger.warning("Fetching %s into %s. This happens once.", title, target)
            failures = _try_sources(target, sources)
    except OSError as error:
        raise ResourceError(
            f"Cannot store {title} in {target.parent}: {error}. "
            "Set STRUCTSCORE_CACHE to a folder that you can write to."
        ) from error
    if not target.is_dir():
        raise ResourceError(
            f"Could not find or fetch {title}. {advice}\nTried:\n" + "\n".join(failures)
        )
    return target


def _try_sources(target: Path, sources: Mapping[str, Fetcher]) -> list[str]:
    failures = []
    for name, source in sources.items():
        with tempfile.TemporaryDirectory(prefix=".fetch-", dir=target.parent) as scratch:
            try:
                source(Path(scratch)).rename(target)
            except (OSError, ValueError, KeyError, HTTPException, zipfile.BadZipFile) as error:
                failures.append(f"  {name}: {error}")
            else:
                _logger.warning("Fetched %s from %s.", target.name, name)
                break
    return failures


def download(url: str) -> bytes:
    """Return what is at ``url``, giving up on a server that stays silent."""
    with opener().open(url, timeout=NETWORK_TIMEOUT) as response:
        return response.read()


def unzip(url: str, checksum: str, folder: Path, algorithm: str = "sha256") -> Path:
    """Unpack the archive at ``url``, if it has the checksum that its publisher lists."""
    if hashlib.new(algorithm, archive := download(url)).hexdigest() != checksum:
        raise ValueError(f"{url} does not have its published checksum, {checksum}")
    zipfile.ZipFile(BytesIO(archive)).extractall(folder)
    return folder


def folder_holding(root: Path, *names: str) -> Path:
    """Return the first folder under ``root`` that has a file of each name."""
    for match in sorted(root.rglob(names[0])):
        if all((match.parent / name).is_file() for name in names):
            return match.parent
    raise ValueError(f"the package has no folder with {', '.join(names)}")


def run(command: Sequence[str], folder: Path, env: Mapping[str, str] | None = None) -> None:
    """Run a package manager in ``folder``, raising OSError with its last line if it fails."""
    try:
        result = subprocess.run(
            command,
            cwd=folder,
            env={**os.environ, **(env or {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=COMMAND_TIMEOUT,
            check=False,
        )
    except subprocess.TimeoutExpired as error:
        raise OSError(f"no result after {COMMAND_TIMEOUT} seconds") from error
    if result.returncode:
        lines = (result.stderr.strip() or result.stdout.strip()).splitlines()
        raise OSError(lines[-1].strip() if lines else f"exit status {result.returncode}")
