"""Fetch the language resources ahead of their first use: ``python -m structscore.text``."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence

from ._resources import (
    DEFAULT_PIPELINE,
    ResourceError,
    find_pipeline,
    find_wordnet,
    load_pipeline,
    load_wordnet,
)


def main(arguments: Sequence[str] | None = None) -> int:
    """Find or fetch each resource, load it, print where it is, and return the exit status."""
    parser = argparse.ArgumentParser(
        prog="python -m structscore.text", description="Fetch language resources into the cache."
    )
    parser.add_argument(
        "names",
        nargs="*",
        default=[DEFAULT_PIPELINE, "wordnet"],
        metavar="NAME",
        help=f"a spaCy pipeline, or 'wordnet' (default: {DEFAULT_PIPELINE} wordnet)",
    )
    status = 0
    for name in parser.parse_args(arguments).names:
        try:
            place = find_wordnet() if name == "wordnet" else find_pipeline(name)
        except ResourceError as error:
            print(error, file=sys.stderr)
            status = 1
            continue
        try:
            load_wordnet() if name == "wordnet" else load_pipeline(name)
        except Exception as error:  # A damaged file fails in whichever parser reads it.
            print(
                f"{name} in {place} cannot be loaded: {error!r}. Delete it and run this again.",
                file=sys.stderr,
            )
            status = 1
        else:
            print(f"{name}: {'installed' if place == name else place}")
    return status


if __name__ == "__main__":
    sys.exit(main())
