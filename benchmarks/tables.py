"""Run the benchmarks, and write their tables into the manual.

A table that follows a comment such as `<!-- benchmarks/verifier.py DATA -->` is replaced by that
command's output. If the command prints several tables, each comment with it takes the next one.
"""

import argparse
import contextlib
import io
import re
import runpy
import shlex
import sys
from pathlib import Path
from unittest import mock

ROOT = Path(__file__).parents[1]
TABLE = r"(?:\|.*\n)+"
MARKED = re.compile(rf"<!-- (benchmarks/.*?) -->\n\n{TABLE}")


def run(command: str, data: Path, cache: Path) -> list[str]:
    """Return the tables that a command prints."""
    script, *options = (str(data) if word == "DATA" else word for word in shlex.split(command))
    arguments = [script, *options, *(["--cache", str(cache)] if "DATA" in command else [])]
    with (
        mock.patch.object(sys, "argv", arguments),
        contextlib.redirect_stdout(io.StringIO()) as out,
    ):
        runpy.run_path(str(ROOT / script), run_name="__main__")
    return re.findall(f"^{TABLE}", out.getvalue(), re.MULTILINE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the data folder; see benchmarks/README.md")
    parser.add_argument("--cache", type=Path, required=True, help="a folder for the embeddings")
    parser.add_argument("--only", default="", help="a regular expression for the commands to run")
    args = parser.parse_args()
    for page in sorted((ROOT / "docs").glob("*.md")):
        for command in dict.fromkeys(MARKED.findall(page.read_text("utf-8"))):
            if re.search(args.only, command):
                print(f"{page.name}: {command}", flush=True)
                tables, comment = (
                    iter(run(command, args.data, args.cache)),
                    f"<!-- {command} -->\n\n",
                )
                text = re.sub(
                    re.escape(comment) + TABLE,
                    lambda _, comment=comment, tables=tables: comment + next(tables),
                    page.read_text("utf-8"),
                )
                page.write_text(text, "utf-8")


if __name__ == "__main__":
    main()
