"""The seconds that each job takes from Python and from the command line, on two sizes of input.

Nothing is cached. From Python the model is already loaded, and a command's time includes the
start of its process. The second table is `similarity` on one core, with every vector known.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import torch
from _common import describe_machine, load_flickr, make_parser, print_row, seconds
from speed import Memory

from structscore import (
    CaptionCleaner,
    CaptionVerifier,
    CropSegmentScorer,
    Encoder,
    GlobalScorer,
    ImageIndex,
    make_pairs,
)
from structscore.inspection import audit, grade

QUERY = "a bus and a bicycle"


def time_jobs(files: list[Path], texts: list[str], folder: Path) -> dict[str, tuple[float, float]]:
    """Return each job's seconds from Python and from the command line."""
    (folder / "photos").mkdir()
    for file in files:
        (folder / "photos" / file.name).write_bytes(file.read_bytes())
    pairs = make_pairs(files, texts)
    pairs.to_csv(folder / "pairs.csv", index=False)
    index, verifier = ImageIndex(), CaptionVerifier()
    jobs = {
        "verify": (lambda: verifier.predict_proba(pairs), "pairs.csv"),
        "clean": (lambda: CaptionCleaner().transform(pairs), "pairs.csv"),
        "grade": (lambda: grade(verifier, pairs), "pairs.csv"),
        "audit": (lambda: audit(GlobalScorer(), files, texts), "pairs.csv"),
        "index": (lambda: index.fit(files), "photos", "--index", "index"),
        "search": (lambda: index.search(QUERY), QUERY, "--index", "index"),
    }

    def run(*words: str) -> None:
        command = [sys.executable, "-m", "structscore", *words]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)

    return {
        name: (Memory().seconds(call), seconds(run, name, *words))
        for name, (call, *words) in jobs.items()
    }


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--sizes", type=int, nargs="*", default=[8, 64], help="in pairs")
    parser.add_argument("--square", type=int, default=1000, help="the side of the similarity array")
    args = parser.parse_args()
    files, texts = (
        sorted((args.data / "photos" / "images").glob("*.jpg")),
        load_flickr(args.data)[1],
    )
    print(describe_machine(Encoder()), end="\n\n")
    CaptionVerifier().predict([(files[-1], texts[-1])])
    columns = []
    for size in args.sizes:
        with tempfile.TemporaryDirectory() as folder:
            columns.append(time_jobs(files[:size], texts[:size], Path(folder)))
    names = [f"{n} pairs, {way}" for n in args.sizes for way in ("Python", "command")]
    print_row("Job", *names, header=True)
    for job in columns[0] if columns else ():
        print_row(f"`{job}`", *(f"{took:.1f}" for column in columns for took in column[job]))
    if side := args.square:
        encoder = Encoder(cache=args.cache or True)
        scorer, rows = CropSegmentScorer(encoder), (files[:side], texts[:side])
        scorer.decision_function(make_pairs(*rows))
        torch.set_num_threads(1)
        print()
        print_row("Images", "Captions", "Seconds", header=True)
        print_row(f"{side:,}", f"{side:,}", round(seconds(scorer.similarity, *rows)))


if __name__ == "__main__":
    main()
