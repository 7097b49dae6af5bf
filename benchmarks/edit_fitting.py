"""Time fitting NOUN-E on Flickr8k's 8,092 queries, and then all the edits."""

import argparse
import time
from pathlib import Path

from _common import print_row

from structscore import ContrastiveEditor
from structscore.edits import CODES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the data folder; see benchmarks/README.md")
    file = parser.parse_args().data / "flickr8k" / "Flickr8k.token.txt"
    rows = (line.split("\t") for line in file.read_text(encoding="utf-8").splitlines())
    queries = [caption.strip().lower() for name, caption in rows if name.endswith("#4")]

    print_row("Step", "CPU seconds", header=True)
    start = time.process_time()
    ContrastiveEditor.from_code("ADJ-A").fit(queries)
    print_row("Loading spaCy and WordNet, and tagging", f"{time.process_time() - start:.1f}")

    start = time.process_time()
    nouns = ContrastiveEditor.from_code("NOUN-E").fit(queries).substitutions_
    print_row(f"Matching {len(nouns):,} nouns for NOUN-E", f"{time.process_time() - start:.1f}")

    start = time.process_time()
    for code in CODES:
        ContrastiveEditor.from_code(code).fit_transform(queries)
    print_row(f"Fitting and applying all {len(CODES)} edits", f"{time.process_time() - start:.1f}")


if __name__ == "__main__":
    main()
