"""Speed on the CPU against other tools, from JPEG files and captions to scores.

Every method has the same weights and has loaded them. It starts with no vectors but the words that
ship with the package, and every turn has new photographs and captions. The methods take turns, so
that a busy minute slows them all, and each ratio has its range over the turns. Each peer has the
better of two batch sizes. A peer that takes over three times as long as plain transformers is
timed on two pairs alone.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from _common import describe_machine, load_flickr, make_mosaics, make_parser, print_row, seconds
from _peak import peak, tower_operations
from _peers import Peer, Peers
from PIL import Image
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from structscore import (
    CaptionVerifier,
    CropSegmentScorer,
    Encoder,
    GlobalScorer,
    Segmenter,
    _once,
    cli,
    make_pairs,
)
from structscore._once import user_cache
from structscore.samples import _identity
from structscore.text import _parse

PLAIN, GLOBAL, DEFAULT = "transformers, float32", "`GlobalScorer`", "`CropSegmentScorer`"
VERIFIER, REPORT = "`CaptionVerifier.predict_proba`", "`structscore verify --report`"
COMMAND = "`structscore verify`"
EQUAL_ACCURACY = 0.995
FEW = 20  # Pairs, in the small tables.
MOSAICS = 32
GRID = {
    "segmenter__granularity": ["coarse", "mid", "fine"],
    "cropsegmentscorer__overlap": [True, False],
    "cropsegmentscorer__aggregation": ["mean", "min"],
}
FIRST_SCORE = {
    PLAIN: """
import sys, torch
from PIL import Image
from transformers import AutoModel, AutoProcessor
_, name, file, text, _ = sys.argv
options = {"padding": "max_length", "max_length": 64, "return_tensors": "pt"}
processor = AutoProcessor.from_pretrained(name, local_files_only=True)
model = AutoModel.from_pretrained(name, local_files_only=True)
with torch.no_grad():
    model(**processor(images=Image.open(file), text=text, **options))
""",
    **{
        f"`{kind}`": f"""
import sys
from structscore import Encoder, {kind}
_, name, file, text, precision = sys.argv
{kind}(Encoder(name, device="cpu", precision=precision)).similarity([file], [text])
"""
        for kind in ("GlobalScorer", "CropSegmentScorer")
    },
    COMMAND: """
import pathlib, sys, tempfile
from structscore.cli import main
_, name, file, text, precision = sys.argv
with tempfile.TemporaryDirectory() as folder:
    (table := pathlib.Path(folder, "pair.tsv")).write_text(f"image\\ttext\\n{file}\\t{text}\\n")
    assert not main(["verify", str(table), "--model", name, "--precision", precision])
""",
}


class Memory:
    """The embeddings that one method has cached."""

    embeddings = None

    def seconds(self, function: Callable, *args: object) -> float:
        _identity._identity_of_file.cache_clear()
        _parse._memos.clear()
        if self.embeddings:
            _once._objects["embeddings"] = self.embeddings
        else:
            _once._objects.pop("embeddings", None)
        took = seconds(function, *args)
        self.embeddings = _once._objects.pop("embeddings", None)
        return took


def in_turn(methods: dict[str, Callable], rounds: int) -> dict:
    times = [[Memory().seconds(method) for method in methods.values()] for _ in range(rounds)]
    return dict(zip(methods, map(statistics.median, zip(*times, strict=True)), strict=True))


def in_batches(peer: Peer, size: int, files: list, texts: list[str]) -> list[np.ndarray]:
    """Return the vectors of the images and of the captions."""
    starts = range(0, len(files), size)
    batches = [peer(files[start : start + size], texts[start : start + size]) for start in starts]
    return [np.concatenate(parts) for parts in zip(*batches, strict=True)]


def scoring(scorer) -> Callable:
    def score(files: list, texts: list[str]) -> None:
        scorer.decision_function(make_pairs(files, texts))

    Memory().seconds(score, [Image.new("RGB", (64, 64))], ["a thing"])
    return score


def verifying(encoder: Encoder) -> dict[str, Callable]:
    """The command runs in this process, so that it has its weights loaded like the others."""

    def predict(files: list, texts: list[str]) -> None:
        CaptionVerifier(encoder).predict_proba(make_pairs(files, texts))

    def report(files: list, texts: list[str]) -> None:
        with tempfile.TemporaryDirectory() as folder, redirect_stdout(sys.stderr):
            make_pairs(files, texts).to_csv(table := f"{folder}/pairs.csv", index=False)
            model = ["--model", encoder.name_or_folder, "--precision", encoder.precision]
            results = ["--output", f"{folder}/out.csv", "--report", f"{folder}/report.html"]
            if cli.main(["verify", table, *model, "--device", "cpu", *results]):
                raise RuntimeError("structscore verify failed.")

    return {VERIFIER: predict, REPORT: report}


@dataclass
class Method:
    """A row of the main table. It scores ``pairs`` new pairs in each turn."""

    run: Callable
    pairs: int
    vectors: Sequence[np.ndarray]
    memory: Memory = field(default_factory=Memory)
    times: list[float] = field(default_factory=list)

    def take_turn(self, files: list, texts: list[str]) -> None:
        self.times.append(self.memory.seconds(self.run, files[: self.pairs], texts[: self.pairs]))

    @property
    def rate(self) -> float:
        return self.pairs / statistics.mean(self.times)

    def against(self, other: "Method") -> str:
        """Format the ratio of the two rates, with its range over the turns."""
        turns = np.divide(other.times, self.times) * self.pairs / other.pairs
        return f"{self.rate / other.rate:.2f} ({turns.min():.2f} to {turns.max():.2f})"

    def lowest_cosine(self, truth: "Method") -> float:
        pairs = zip(self.vectors, truth.vectors, strict=True)
        return min((ours * theirs[: len(ours)]).sum(axis=1).min() for ours, theirs in pairs)


def peer_method(peer: Peer, files: list, texts: list[str], usual: float) -> Method:
    """Choose a peer's batch size. ``usual`` is the time of plain transformers for two pairs."""
    vectors = peer(files[:2], texts[:2])
    if (took := seconds(peer, files[:2], texts[:2])) > 3 * usual:
        return Method(peer, 2, vectors, times=[took])
    trials = []
    for size in {min(4, len(files)), len(files)}:
        start, vectors = time.perf_counter(), in_batches(peer, size, files, texts)
        trials.append((time.perf_counter() - start, size))
    return Method(partial(in_batches, peer, min(trials)[1]), len(files), vectors)


def peer_methods(peers: Peers, files: list, texts: list[str]) -> dict[str, Method]:
    methods, usual = {}, seconds(peers.all()[PLAIN](), files[:2], texts[:2])
    for name in peers.all():
        try:
            with redirect_stdout(sys.stderr):
                peer = peers.all()[name]()
            name += f" ({peers.openvino_floats})" if name.endswith("chooses") else ""
            methods[name] = peer_method(peer, files, texts, usual)
        except Exception as error:  # Each tool fails in its own way, and the rest still run.
            reason = str(error).strip().partition("\n")[0]
            print(f"{name} did not run: {type(error).__name__}: {reason}\n")
    return methods


def pairs_table(peers: Peers, encoder: Encoder, files: list, texts: list[str], args) -> None:
    """Only the default's time for a pair depends on how many there are, as phrases recur.

    So it and those that it is set against get all the pairs, and the other rows the first few of
    each turn.
    """
    size, few = len(files) // args.turns, args.peer_pairs // args.turns
    methods = peer_methods(peers, files[:few], texts[:few])
    others, exact = list(methods), clone(encoder).set_params(precision="float32")
    for suffix, each, pairs in (("", encoder, size), (", float32", exact, few)):
        vectors = each.encode_images(files[:few]), each.encode_texts(texts[:few])
        for name, kind in ((GLOBAL, GlobalScorer), (DEFAULT, CropSegmentScorer)):
            methods[name + suffix] = Method(scoring(kind(each)), pairs, vectors)
    vectors = methods[DEFAULT].vectors
    methods |= {name: Method(run, size, vectors) for name, run in verifying(encoder).items()}

    timed = {name: method for name, method in methods.items() if not method.times}
    for start in range(0, args.turns * size, size):
        for method in timed.values():
            method.take_turn(files[start:], texts[start:])
        print({name: round(method.times[-1], 2) for name, method in timed.items()}, file=sys.stderr)

    cosines = {name: method.lowest_cosine(methods[PLAIN]) for name, method in methods.items()}
    accurate = [name for name in others if cosines[name] >= EQUAL_ACCURACY]
    best = max(accurate, key=lambda name: methods[name].rate)
    print_row("Method", "Pairs", "Pairs a second", f"Against {best}", "Lowest cosine", header=True)
    for name, method in methods.items():
        pairs, ratio = method.pairs * len(method.times), method.against(methods[best])
        print_row(name, pairs, f"{method.rate:.2f}", ratio, f"{cosines[name]:.4f}")


def large_table(peers: Peers, encoder: Encoder, files: list, texts: list[str], args) -> None:
    sizes = {"small": files[:MOSAICS], "large": make_mosaics(args.data, MOSAICS)}
    kinds = {PLAIN: partial(in_batches, peers.all()[PLAIN](), 4)}
    kinds[GLOBAL] = scoring(GlobalScorer(encoder))
    kinds[DEFAULT] = scoring(CropSegmentScorer(encoder))
    print_row("pairs a second", "small files", "12-megapixel files", "ratio", header=True)
    for name, method in kinds.items():
        count, rounds = (FEW, 1) if name == PLAIN else (MOSAICS, args.rounds)
        methods = {k: partial(method, some[:count], texts[:count]) for k, some in sizes.items()}
        small, large = in_turn(methods, rounds).values()
        print_row(name, f"{count / small:.3g}", f"{count / large:.3g}", f"{small / large:.2f}")


def crops_table(peers: Peers, encoder: Encoder, files: list, texts: list[str], args) -> None:
    """The peak is that of the machine's best matrix product, in the precision of the row."""
    coarse = {"regions": "exact", "crop_sizes": [112], "overlap": False}
    exact = clone(encoder).set_params(precision="float32")
    rows = {
        '`regions="exact"`': (CropSegmentScorer(encoder, regions="exact"), 1),
        "the same with four crops of each image": (CropSegmentScorer(encoder, **coarse), 16),
        "the same in float32": (CropSegmentScorer(exact, **coarse), 16),
    }
    operations = tower_operations(peers.model.config.vision_config)

    def show(name: str, crops: int, took: float, numbers: str) -> None:
        share = crops * operations / took / peak(numbers)
        print_row(name, crops, f"{took / crops:.3f}", numbers, f"{share:.0%}")

    print_row("method", "crops", "seconds for each", "peak of", "share of it", header=True)
    for name, (scorer, images) in rows.items():
        scorer.set_params(global_weight=0, foil_weight=0)
        scoring(clone(scorer).set_params(crop_sizes=[224]))  # Loads the model.
        took = Memory().seconds(scorer.similarity, files[:images], texts[:1])
        crops = images * len(scorer.fit(files[:1]).boxes_)
        show(name, crops, took, scorer.encoder._open_model().hardware.numbers)
    took = seconds(peers.paper, files[0], list(Segmenter().transform(texts[:1])[0]))
    show("the paper's method, written plainly", 270, took, "float32")


def grid_table(peers: Peers, encoder: Encoder, files: list, texts: list[str], args) -> None:
    files, texts, rounds = files[:FEW], texts[:FEW], 1
    pipe = make_pipeline(Segmenter(), CropSegmentScorer(encoder))
    Memory().seconds(pipe.score, files[:2], texts[:2])
    search = GridSearchCV(pipe, GRID, cv=3, error_score="raise")
    methods = {"one `score`": pipe.score, "12 candidates, 3 folds": search.fit}
    times = in_turn({name: partial(f, files, texts) for name, f in methods.items()}, rounds)
    print_row(f"{len(files)} pairs", "seconds", "against the first", header=True)
    for name, took in times.items():
        print_row(name, f"{took:.1f}", f"{took / times['one `score`']:.2f}")


def start_table(peers: Peers, encoder: Encoder, files: list, texts: list[str], args) -> None:
    """Time new processes to their first score and to their end. Each round has a new pair."""
    first_time = f"{DEFAULT}, the first time on a machine"
    names = [PLAIN, DEFAULT, GLOBAL, first_time, COMMAND]
    times = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "language").symlink_to(user_cache() / "language")
        environment = os.environ | {"STRUCTSCORE_CACHE": folder}

        def run(kind: str, row: int) -> tuple[float, float]:
            code = FIRST_SCORE[kind] + "import time; print(time.time())"
            arguments = (peers.name, files[row], texts[row], encoder.precision)
            command, start = [sys.executable, "-c", code, *arguments], time.time()
            output = subprocess.check_output(command, env=environment, stderr=subprocess.PIPE)
            return float(output.split()[-1]) - start, time.time() - start

        run(GLOBAL, 0)  # This keeps the int8 weights.
        for row, name in product(range(args.rounds), names):
            if name == first_time:
                shutil.rmtree(Path(folder, "models"), ignore_errors=True)
            times[name].append(run(DEFAULT if name == first_time else name, row))
    columns = ("Seconds to the first score", "Against the first row", "Seconds to the end")
    print_row("Method", *columns, header=True)
    for name in names:
        (first, end), (plain, _) = (np.mean(times[each], axis=0) for each in (name, PLAIN))
        print_row(name, f"{first:.1f}", f"{first / plain:.2f}", f"{end:.1f}")


def main() -> None:
    tables = {
        "pairs": pairs_table,
        "start": start_table,
        "large": large_table,
        "grid": grid_table,
        "crops": crops_table,
    }
    parser = make_parser(__doc__, cache=False)
    parser.add_argument("--tables", nargs="+", choices=tables, default=list(tables))
    parser.add_argument("--pairs", type=int, default=480, help="for the scorers")
    parser.add_argument("--peer-pairs", type=int, default=64, help="for the other rows")
    parser.add_argument("--turns", type=int, default=4, help="among which the pairs are divided")
    parser.add_argument("--rounds", type=int, default=3, help="of the small tables")
    parser.add_argument("--exports", type=Path, help="a folder that keeps the peers' models")
    args = parser.parse_args()
    # A time does not depend on whether a caption is true.
    files = sorted((args.data / "photos" / "images").glob("*.jpg"))[: args.pairs]
    texts = load_flickr(args.data)[1][: args.pairs]
    encoder = Encoder(args.model, device="cpu", precision=args.precision)
    print(describe_machine(encoder))
    with tempfile.TemporaryDirectory() as folder:
        calibration = tuple(rows[-32:] for rows in load_flickr(args.data))
        peers = Peers(args.model, args.exports or Path(folder), calibration)
        for table in args.tables:
            print()
            tables[table](peers, encoder, files, texts, args)


if __name__ == "__main__":
    main()
