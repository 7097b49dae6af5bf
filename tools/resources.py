"""Put spaCy's pipeline and WordNet in the cache, from conda-forge and from Debian.

Usage: python tools/resources.py [MORE_PIPELINES]

This serves machines that reach package registries, but not spaCy's or NLTK's own downloads. Nothing
is installed. What cannot be had in this way is left to ``python -m structscore.text``.
"""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

from structscore.text._resources.fetch import ResourceError, fetch
from structscore.text._resources.pipelines import DEFAULT_PIPELINE, pipeline_folder, spacy_series
from structscore.text._resources.wordnet import wordnet_folder

CONDA = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
# The system's update hooks would tidy or refresh the system's own caches.
APT_SETTINGS = """\
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
Acquire::Languages "none";
Acquire::Retries "0";
Acquire::http::Timeout "15";
"""


def run(command: list[str], folder: Path) -> None:
    env = {**os.environ, "CONDA_PKGS_DIRS": str(folder / "packages")}
    try:
        subprocess.run(
            command, cwd=folder, env=env, input=b"", capture_output=True, timeout=300, check=True
        )
    except subprocess.SubprocessError as error:
        raise OSError((error.stderr or b"").decode(errors="replace").strip() or error) from error


def from_conda_forge(pipeline: str, scratch: Path) -> None:
    prefix = ["--yes", "--prefix", str(scratch / "prefix")]
    package = f"spacy-model-{pipeline}={spacy_series()}"
    channel = ["--override-channels", "--channel", "conda-forge"]
    run([CONDA, "create", *prefix, "--quiet", "--no-deps", *channel, package], scratch)
    shutil.copytree(scratch / "prefix", scratch / "unpacked")
    # This takes the scratch prefix off the user's list of environments.
    with suppress(OSError):
        run([CONDA, "env", "remove", *prefix], scratch)


def from_debian(scratch: Path) -> None:
    for folder in ("lists/partial", "cache/archives/partial"):
        (scratch / folder).mkdir(parents=True)
    (scratch / "apt.conf").write_text(APT_SETTINGS)
    # The system's package lists may be missing or stale, so these are our own.
    apt = ["apt-get", "-q", "-c", str(scratch / "apt.conf"), "-o", f"Dir::Cache={scratch}/cache"]
    apt += ["-o", f"Dir::State::Lists={scratch}/lists"]
    run([*apt, "update"], scratch)
    run([*apt, "download", "wordnet-base"], scratch)
    [package] = scratch.glob("wordnet-base*.deb")
    run(["dpkg-deb", "-x", str(package), "unpacked"], scratch)


def main(*pipelines: str) -> None:
    routes = [
        (CONDA, name, pipeline_folder(name), "config.cfg", partial(from_conda_forge, name))
        for name in (DEFAULT_PIPELINE, *pipelines)
    ]
    routes.append((shutil.which("apt-get"), "wordnet", wordnet_folder(), "data.noun", from_debian))
    for program, name, *route in routes:
        try:
            if program:
                fetch(name, *route)
        except ResourceError as error:
            print(f"{program} did not give {name}: {error.__cause__}", file=sys.stderr)


if __name__ == "__main__":
    main(*sys.argv[1:])
