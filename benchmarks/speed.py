"""Speed on the CPU against other tools, from JPEG files and captions to scores.

Every method has the same weights, has loaded them, and starts with empty caches. The quick ones
run in turn, and the median round counts. Each peer has the better of two batch sizes.
"""

import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

from _common import describe_machine, load_flickr, make_mosaics, make_parser, print_row, seconds
from _peak import peak, tower_operations
from _peers import Peer, Peers, decode
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from structscore import CropSegmentScorer, Encoder, GlobalScorer, Segmenter, _once, make_pairs
from structscore.samples import _identity

PLAIN, GLOBAL, DEFAULT = "transformers, float32", "`GlobalScorer`", "`CropSegmentScorer`"
EQUAL_ACCURACY = 0.995
SLOWEST = 2.0  # Seconds for a pair. A slower peer is timed once, on two pairs.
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
}


def cold(function: Callable) -> float:
    _once._objects.pop("embeddings", None)
    _identity._name_of_file.cache_clear()
    return seconds(function)


def in_turn(methods: dict[str, Callable], rounds: int) -> dict[str, float]:
    times = zip(
        *([cold(method) for method in methods.values()] for _ in range(rounds)), strict=True
    )
    return dict(zip(methods, map(statistics.median, times), strict=True))


def in_batches(peer: Peer, files: list, texts: list[str], size: int) -> None:
    for start in range(0, len(files), size):
        images, captions = peer(files[start : start + size], texts[start : start + size])
        (images * captions).sum(axis=1)


def scoring(scorer, files: list, texts: list[str]) -> Callable:
    scorer.decision_function(make_pairs(files[:1], texts[:1]))
    return partial(scorer.decision_function, make_pairs(files, texts))


def pairs_table(peers: Peers, encoder: Encoder, files: list, texts: list[str], rounds: int) -> None:
    truth = peers.all()[PLAIN]()(files, texts)

    def cosine(vectors: tuple) -> float:
        return min((a * b[: len(a)]).sum(axis=1).min() for a, b in zip(vectors, truth, strict=True))

    methods, rates, cosines, failures = {}, {}, {}, {}
    for name, make in peers.all().items():
        try:
            with redirect_stdout(sys.stderr):
                peer = make()
            cosines[name] = cosine(peer(files[:2], texts[:2]))
        except Exception as error:  # Each tool fails in its own way, and the rest still run.
            failures[name] = f"{type(error).__name__}: {str(error).strip().splitlines()[0]}"
            continue
        if (took := seconds(peer, files[:2], texts[:2]) / 2) > SLOWEST:
            rates[name] = 1 / took
            continue
        cosines[name] = cosine(peer(files, texts))
        sizes = (partial(in_batches, peer, files, texts, size) for size in (4, len(files)))
        methods[name] = min(sizes, key=seconds)
    accurate = [name for name, value in cosines.items() if value >= EQUAL_ACCURACY]

    exact = clone(encoder).set_params(precision="float32")
    for suffix, each in (("", encoder), (", float32", exact)):
        value = cosine((each.encode_images(files), each.encode_texts(texts)))
        for name, kind in ((GLOBAL, GlobalScorer), (DEFAULT, CropSegmentScorer)):
            methods[name + suffix] = scoring(kind(each), files, texts)
            cosines[name + suffix] = value
    rates |= {name: len(files) / took for name, took in in_turn(methods, rounds).items()}

    crops, paper = '`regions="exact"`', "the paper's method, written plainly"
    scorer = CropSegmentScorer(encoder, regions="exact")
    rates[crops] = 1 / cold(partial(scorer.similarity, files[:1], texts[:1]))
    rates[paper] = 1 / seconds(peers.paper, files[0], list(Segmenter().transform(texts[:1])[0]))

    print_row("method", "pairs a second", "against the first", "lowest cosine", header=True)
    for name in [*cosines, crops, paper]:
        agreement = f"{cosines[name]:.4f}" if name in cosines else ""
        print_row(name, f"{rates[name]:.3g}", f"{rates[name] / rates[PLAIN]:.3g}", agreement)
    for name, reason in failures.items():
        print_row(name, "did not run", reason, "")
    print()
    print_row("method", "against", "times as many pairs", header=True)
    best = max(accurate, key=rates.get)
    for ours, theirs in ((DEFAULT, PLAIN), (GLOBAL, best), (DEFAULT, paper), (crops, paper)):
        print_row(ours, theirs, f"{rates[ours] / rates[theirs]:.3g}")


def large_table(peers: Peers, encoder: Encoder, files: list, texts: list[str], rounds: int) -> None:
    methods = {PLAIN: partial(in_batches, peers.all()[PLAIN](), files, texts, 4)}
    for name, kind in ((GLOBAL, GlobalScorer), (DEFAULT, CropSegmentScorer)):
        methods[name] = scoring(kind(encoder), files, texts)
    times = in_turn(methods, rounds)
    print_row("12-megapixel files", "pairs a second", "against the first", header=True)
    for name, took in times.items():
        print_row(name, f"{len(files) / took:.3g}", f"{times[PLAIN] / took:.3g}")


def peak_table(peers: Peers, encoder: Encoder, files: list, texts: list[str], rounds: int) -> None:
    operations = len(files) * tower_operations(peers.model.config.vision_config)
    print_row("vision tower", "billion operations a second", "peak", "share", header=True)
    for precision in dict.fromkeys([encoder.precision, "float32"]):
        model = clone(encoder).set_params(precision=precision)._open_model()
        images, size = [model.image_preparer()(decode(file)) for file in files], model.image_batch

        def tower(model=model, images=images, size=size) -> None:
            for start in range(0, len(images), size):
                model.encode_tokens(images[start : start + size])

        model.encode_tokens(images[:size])
        numbers = model.hardware.numbers
        rate, most = operations / in_turn({"": tower}, rounds)[""], peak(numbers)
        print_row(numbers, round(rate / 1e9), round(most / 1e9), f"{rate / most:.0%}")


def grid_table(peers: Peers, encoder: Encoder, files: list, texts: list[str], rounds: int) -> None:
    pipe = make_pipeline(Segmenter(), CropSegmentScorer(encoder))
    pipe.score(files[:2], texts[:2])
    search = GridSearchCV(pipe, GRID, cv=3, error_score="raise")
    methods = {"one `score`": pipe.score, "12 candidates, 3 folds": search.fit}
    times = in_turn({name: partial(f, files, texts) for name, f in methods.items()}, rounds)
    print_row(f"{len(files)} pairs", "seconds", "against the first", header=True)
    for name, took in times.items():
        print_row(name, f"{took:.1f}", f"{took / times['one `score`']:.2f}")


def start_table(peers: Peers, encoder: Encoder, files: list, texts: list[str], rounds: int) -> None:
    arguments = (peers.name, str(files[0]), texts[0], encoder.precision)
    run = partial(subprocess.run, check=True, capture_output=True)
    methods = {
        name: partial(run, [sys.executable, "-c", code, *arguments])
        for name, code in FIRST_SCORE.items()
    }
    print_row("a new process", "seconds to score one pair and end", header=True)
    for name, took in in_turn(methods, rounds).items():
        print_row(name, f"{took:.1f}")


def main() -> None:
    tables = {
        "pairs": pairs_table,
        "large": large_table,
        "peak": peak_table,
        "grid": grid_table,
        "start": start_table,
    }
    parser = make_parser(__doc__, cache=False)
    parser.add_argument("--tables", nargs="+", choices=tables, default=list(tables))
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    files, texts = load_flickr(args.data, "full_size")
    encoder = Encoder(args.model, device="cpu", precision=args.precision)
    print(describe_machine(encoder))
    with tempfile.TemporaryDirectory() as folder:
        peers = Peers(args.model, Path(folder), tuple(x[-32:] for x in load_flickr(args.data)))
        for table in args.tables:
            print()
            given = make_mosaics(args.data, len(files)) if table == "large" else files
            tables[table](peers, encoder, given, texts, args.rounds)


if __name__ == "__main__":
    main()
