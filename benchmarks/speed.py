"""Speed on the CPU against other tools, from JPEG files and captions to scores.

Every method has the same weights and has loaded them. Unless its row says so, it starts with no
vectors but the words that ship with the package. The methods take turns, so that a busy minute
slows them all. Each peer has the better of two batch sizes. A peer that takes over three times as
long as plain transformers is timed on its first batch alone.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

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
EQUAL_ACCURACY = 0.995
TURNS = 4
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
    "`structscore verify`": """
import pathlib, sys, tempfile
from structscore.cli import main
_, name, file, text, precision = sys.argv
with tempfile.TemporaryDirectory() as folder:
    (table := pathlib.Path(folder, "pair.tsv")).write_text(f"image\\ttext\\n{file}\\t{text}\\n")
    sys.exit(main(["verify", str(table), "--model", name, "--precision", precision]))
""",
}


class Memory:
    """The embeddings that one method has cached."""

    embeddings = None

    def seconds(self, function: Callable, *args: object) -> float:
        _identity._name_of_file.cache_clear()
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


def in_batches(peer: Peer, size: int, files: list, texts: list[str]) -> None:
    for start in range(0, len(files), size):
        images, captions = peer(files[start : start + size], texts[start : start + size])
        (images * captions).sum(axis=1)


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


def pairs_table(peers: Peers, encoder: Encoder, files: list, texts: list[str], args) -> None:
    """Only the default's time for a pair depends on how many there are, through recurring words.

    So it and those that it is set against get all the pairs, and the other rows the first few of
    each turn.
    """
    size, few = len(files) // TURNS, args.peer_pairs // TURNS
    sample = files[:few], texts[:few]
    truth = peers.all()[PLAIN]()(*sample)

    def cosine(vectors: tuple) -> float:
        return min((a * b[: len(a)]).sum(axis=1).min() for a, b in zip(vectors, truth, strict=True))

    methods, cosines, failures, memories = {}, {}, {}, defaultdict(Memory)
    rates, counts, first = {}, {}, [rows[:2] for rows in sample]
    usual = seconds(peers.all()[PLAIN](), *first)
    for name, make in peers.all().items():
        try:
            with redirect_stdout(sys.stderr):
                peer = make()
            name += f" ({peers.openvino_floats})" if name.endswith("chooses") else ""
            peer(*first)
            is_slow = (took := seconds(peer, *first)) > 3 * usual
            cosines[name] = cosine(peer(*(first if is_slow else sample)))
        except Exception as error:  # Each tool fails in its own way, and the rest still run.
            failures[name] = f"{type(error).__name__}: {str(error).strip().splitlines()[0]}"
            continue
        if is_slow:
            rates[name], counts[name] = 2 / took, 2
            continue
        sizes = (partial(in_batches, peer, batch) for batch in (4, few))
        methods[name] = min(sizes, key=lambda method: seconds(method, *sample))
    accurate = [name for name, value in cosines.items() if value >= EQUAL_ACCURACY]

    exact = clone(encoder).set_params(precision="float32")
    for suffix, each in (("", encoder), (", float32", exact)):
        value = cosine((each.encode_images(sample[0]), each.encode_texts(sample[1])))
        ours = {GLOBAL + suffix: GlobalScorer, DEFAULT + suffix: CropSegmentScorer}
        for name, kind in ours.items():
            methods[name], cosines[name] = scoring(kind(each)), value

    methods |= verifying(encoder)
    cosines |= dict.fromkeys((VERIFIER, REPORT), cosines[DEFAULT])
    in_full = (GLOBAL, DEFAULT, DEFAULT + ", float32", VERIFIER, REPORT)
    counts |= {name: TURNS * (size if name in in_full else few) for name in methods}
    times = defaultdict(list)
    for start in range(0, TURNS * size, size):
        for name, method in methods.items():
            turn = slice(start, start + counts[name] // TURNS)
            # The system may have dropped an idle method's weights from memory.
            Memory().seconds(method, files[:1], texts[:1])
            times[name].append(memories[name].seconds(method, files[turn], texts[turn]))
        print({name: round(took[-1], 2) for name, took in times.items()}, file=sys.stderr)
    rates |= {name: counts[name] / sum(times[name]) for name in methods}

    print_row("method", "pairs", "pairs a second", "lowest cosine", header=True)
    for name, rate in rates.items():
        print_row(name, counts[name], f"{rate:.3g}", f"{cosines[name]:.4f}")
    for name, reason in failures.items():
        print_row(name, "did not run", reason, "")
    print()
    print_row("method", "against", "times as many pairs", header=True)
    best = max(accurate, key=rates.get)
    plain = max((name for name in accurate if name.startswith("transformers")), key=rates.get)
    ratios = [(DEFAULT, GLOBAL), (DEFAULT, plain), (DEFAULT, best)]
    ratios += [(VERIFIER, DEFAULT), (REPORT, DEFAULT), (DEFAULT + ", float32", PLAIN)]
    for ours, theirs in (*ratios, (GLOBAL, best)):
        print_row(ours, theirs, f"{rates[ours] / rates[theirs]:.3g}")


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
    arguments = (peers.name, str(files[0]), texts[0], encoder.precision)
    # By the row: the code, and what is deleted from the user's cache before it runs.
    rows = {
        PLAIN: (PLAIN, "models"),
        f"{DEFAULT}, the first time on a machine": (DEFAULT, "models"),
        DEFAULT: (DEFAULT, None),
        GLOBAL: (GLOBAL, None),
        "`structscore verify`": ("`structscore verify`", None),
    }
    times = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "language").symlink_to(user_cache() / "language")
        environment = os.environ | {"STRUCTSCORE_CACHE": folder}
        run = partial(subprocess.run, check=True, capture_output=True, env=environment)
        for name, (kind, deleted) in [*rows.items()] * args.rounds:
            if deleted:
                shutil.rmtree(Path(folder, deleted), ignore_errors=True)
            times[name].append(seconds(run, [sys.executable, "-c", FIRST_SCORE[kind], *arguments]))
    print_row("a new process", "seconds to score one pair and end", "ratio", header=True)
    for name, took in times.items():
        median = statistics.median(took)
        print_row(name, f"{median:.1f}", f"{median / statistics.median(times[PLAIN]):.2f}")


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
