"""Run the benchmarks, and write their tables into the manual.

A table that follows a comment such as `<!-- benchmarks/verifier.py DATA --cache CACHE -->` is
replaced by that command's output. If the command prints several tables, each comment with it takes
the next one. Each command has a process of its own, since some measure time or memory.
"""

import argparse
import re
import shlex
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
TABLE = r"(?:\|.*\n)+"
MARKED = re.compile(rf"<!-- (benchmarks/.*?) -->\n\n{TABLE}")


def run(command: str, folders: dict[str, Path]) -> list[str]:
    """Return the tables that a command prints."""
    script, *words = (folders.get(word, word) for word in shlex.split(command))
    output = subprocess.check_output([sys.executable, ROOT / script, *words], encoding="utf-8")
    return re.findall(f"^{TABLE}", output, re.MULTILINE)


def write(page: Path, command: str, tables: list[str]) -> None:
    comment = f"<!-- {command} -->\n\n"
    first, *rests = re.split(re.escape(comment) + TABLE, page.read_text("utf-8"))
    parts = (comment + table + rest for table, rest in zip(tables, rests, strict=True))
    page.write_text(first + "".join(parts), "utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the data folder; see benchmarks/README.md")
    parser.add_argument("work", type=Path, help="a folder for embeddings, indexes and models")
    parser.add_argument("--only", default="", help="a regular expression for the commands to run")
    args = parser.parse_args()
    folders = {name: args.work / name.lower() for name in ("CACHE", "INDEXES", "EXPORTS")}
    for folder in folders.values():
        folder.mkdir(parents=True, exist_ok=True)
    for page in sorted((ROOT / "docs").glob("*.md")):
        for command in dict.fromkeys(MARKED.findall(page.read_text("utf-8"))):
            if re.search(args.only, command):
                print(f"{page.name}: {command}", flush=True)
                write(page, command, run(command, folders | {"DATA": args.data}))


if __name__ == "__main__":
    main()
