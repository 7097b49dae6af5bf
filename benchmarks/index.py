"""What storing and shortlisting cost an index in accuracy, and how time and memory grow.

The indexes are kept in the work folder, and a run that was cut short goes on where it stopped.
They take 27 GB there.
"""

import argparse
import io
import json
import time
import zlib
from concurrent.futures import ProcessPoolExecutor
from itertools import chain
from multiprocessing import get_context
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from _common import (
    describe_machine,
    load_flickr,
    load_swaps,
    make_encoder,
    make_parser,
    peak_gigabytes,
    print_row,
    seconds,
)
from _filler import splice
from _halves import SCENES, Half
from joblib import Parallel, delayed
from PIL import Image

from structscore import CropSegmentScorer, GlobalScorer, ImageIndex, make_pairs
from structscore.metrics import group_score
from structscore.search._catalogue import Entry
from structscore.search._ranking import default_shortlist, rank
from structscore.search._storage import Storage

PARTS = ("build", "storage", "recall", "copies", "time")
BATCH = 2_000


class Bench:
    """The photographs, their queries, and the indexes that hold them."""

    def __init__(self, args: argparse.Namespace) -> None:
        self.args, self.scorer = args, CropSegmentScorer(make_encoder(args))
        self.photos = sorted((args.data / "photos" / "images").glob("*.jpg"))
        self.queries = Half(args.data, True).rows("queries.jsonl")[:: args.every]
        self.texts = [row["query"] for row in self.queries]

    def real(self, name: str, images: list) -> ImageIndex:
        index = ImageIndex(self.scorer, path=self.args.work / name)
        return index.fit(images, ids=range(len(images)))

    def open(self, size: int) -> ImageIndex:
        """Return an index whose ids are its positions: the photographs, and then filler."""
        folder = self.args.work / str(size)
        if not (notes := folder.with_suffix(".json")).exists():
            if not folder.exists():
                self.real("photos", self.photos).save(folder)
            real = self.real("flickr", load_flickr(self.args.data)[0])._read()
            storage, spent = Storage(folder), {"storing": 0.0}
            for start in range(len(storage.read().ids), size, BATCH):
                ids = range(start, min(start + BATCH, size))
                # The shortlist was tuned on the filler that the seed ``start`` gives.
                entries = dict(zip(map(str, ids), splice(real, len(ids), start + 1), strict=True))
                rows = {key: Entry(str(key)) for key in ids}
                spent["storing"] += seconds(storage.add, rows, entries)
            spent["codes"] = seconds(storage.finish)
            notes.write_text(json.dumps(spent))
        return ImageIndex.load(folder, self.scorer)


def stored_scores(index: ImageIndex, texts: list[str], candidates: object) -> np.ndarray:
    """Return the index's score for each text and each of its candidates, in order of the ids."""
    ids, scores = index.rerank(texts, candidates)
    return np.take_along_axis(scores, ids.astype(int).argsort(axis=1), axis=1)


def storage(bench: Bench) -> None:
    """Compare the scores of stored records with the scorer's own."""
    index, count = bench.open(len(bench.photos)), len(bench.photos)
    stored = stored_scores(index, bench.texts, [range(count)] * len(bench.texts))
    exact = bench.scorer.similarity(bench.photos, bench.texts).T
    print(f"A score moves by {np.abs(exact - stored).mean():.4f} on average.", end=" ")
    print(f"A query's scores have a standard deviation of {exact.std(axis=1).mean():.4f}.\n")

    print_row("data", "rows", "the scorer", "the index", header=True)
    half, position = Half(bench.args.data, True), {p: i for i, p in enumerate(bench.photos)}
    rows = pd.DataFrame(half.choices).query("tag != 'paragraph'")
    texts, images = [*rows["caption"], *rows["negative_caption"]], [*rows["image"]] * 2
    exact = bench.scorer.decision_function(make_pairs(images, texts))
    stored = stored_scores(index, texts, [[position[image]] for image in images])
    for name, scores in (("exact", exact), ("stored", stored)):
        rows[name] = np.greater(*scores.reshape(2, -1))
    kinds = rows["tag"].replace(r"(add|replace|swap)_.*", "SugarCrepe", regex=True)
    for tag, own in rows.groupby(kinds):
        print_row(tag, len(own), *(f"{100 * own[n].mean():.1f}" for n in ("exact", "stored")))
    for tag in SCENES:
        X, y = load_swaps(bench.args.data / "scenes", tag)
        index = bench.real(tag, [image for pair in X for image in pair])
        candidates = np.arange(2 * len(X)).reshape(-1, 2).repeat(2, axis=0)
        blocks = stored_scores(index, [text for pair in y for text in pair], candidates)
        groups = (bench.scorer.score(X, y), group_score(blocks.reshape(-1, 2, 2).swapaxes(1, 2)))
        print_row(f"{tag} scenes", len(X), *(f"{100 * group:.1f}" for group in groups))


def score_filler(args: argparse.Namespace, files: dict[range, Path]) -> None:
    bench = Bench(args)
    index = bench.open(args.among)
    for ids, file in files.items():
        np.save(
            file.with_suffix(".new.npy"),
            stored_scores(index, bench.texts, [ids] * len(bench.texts)),
        )
        file.with_suffix(".new.npy").replace(file)


def recall(bench: Bench) -> None:
    """Count the right photographs in the first ten, alone and among filler."""
    exact = bench.scorer.similarity(bench.photos, bench.texts).T
    words = GlobalScorer(bench.scorer.encoder)._open().embed(bench.texts)
    names = [photo.name for photo in bench.photos]
    relevant = [np.flatnonzero(np.isin(names, row["relevant"])) for row in bench.queries]

    # Scoring all the filler takes minutes, so it is kept for as long as the scorer stays the same.
    key, size = zlib.crc32(exact[:, :4].round(3).tobytes()), bench.args.among
    files = {
        range(start, min(start + BATCH, size)): bench.args.work / f"all-{key}-{start}.npy"
        for start in range(len(names), size, BATCH)
    }
    index = bench.open(size)
    missing, jobs = [item for item in files.items() if not item[1].exists()], bench.args.jobs
    Parallel(jobs)(delayed(score_filler)(bench.args, dict(missing[i::jobs])) for i in range(jobs))
    everything = np.hstack([exact, *map(np.load, files.values())])

    best = np.argsort(-everything[:, :size])[:, :10]
    tuning = Half(bench.args.data, False).photos
    is_held_out = ~np.isin(best, [bench.photos.index(photo) for photo in tuning])
    searches = {
        "The plain model": lambda: np.argsort(-words @ index.vectors_[:size].T)[:, :10],
        "Scoring every image": lambda: best,
    }
    for n in (None, *bench.args.shortlists):
        name = "The index" if n is None else f"The index, `shortlist={n}`"
        searches[name] = lambda n=n: index.set_params(shortlist=n).search(bench.texts)[0]
    columns = ("Precision at 10", "Overlap", "Overlap, without the tuning photographs")
    print_row("Method", *columns, header=True)
    for name, search in searches.items():
        found = search()
        is_found = np.array([np.isin(*pair) for pair in zip(best, found, strict=True)])
        shares = overlap(found, relevant), is_found.mean(), is_found[is_held_out].mean()
        print_row(name, *(f"{100 * share:.1f}" for share in shares))


def copies(bench: Bench) -> None:
    """Count the pairs of images of which ``distinct=True`` keeps only one."""

    def merged(pairs: list) -> str:
        index = ImageIndex(bench.scorer).fit([*chain(*pairs)], ids=range(2 * len(pairs)))
        found = (
            index.search("a photograph", among=[first, first + 1], distinct=True)[0]
            for first in range(0, 2 * len(pairs), 2)
        )
        return f"{sum(pd.notna(ids).sum() == 1 for ids in found)} of {len(pairs)}"

    def smaller(path: Path, factor: int, quality: int) -> bytes:
        with Image.open(path) as image:
            image.reduce(factor).save(file := io.BytesIO(), "JPEG", quality=quality)
        return file.getvalue()

    half = Half(bench.args.data, True)
    photos, vectors = half.photos[:100], bench.scorer.encoder.encode_images(half.photos)
    nearest = [half.photos[row.argsort()[-2]] for row in vectors[:100] @ vectors.T]
    pairs = {
        "A photograph and its copy at half the size, with JPEG quality 75": [
            (photo, smaller(photo, 2, 75)) for photo in photos
        ],
        "The same at a third of the size, with quality 50": [
            (photo, smaller(photo, 3, 50)) for photo in photos
        ],
        "A photograph and the most similar of 579 others": [*zip(photos, nearest, strict=True)],
        "A rendered scene and its swap": [pair for tag in SCENES for pair in half.swaps[tag][0]],
    }
    print_row("Pair", "Taken for copies", header=True)
    for name, rows in pairs.items():
        print_row(name, merged(rows))


def overlap(found: object, best: object) -> float:
    return float(np.mean([np.isin(*pair).mean() for pair in zip(found, best, strict=True)]))


def time_one(args: argparse.Namespace, size: int) -> tuple:
    """Time one index in a fresh process, with the model loaded."""
    import faiss

    bench = Bench(args)
    bench.scorer.set_params(encoder__cache=False).similarity(bench.photos[:1], ["a dog"])
    start = time.perf_counter()
    index = bench.open(size)
    index._storage.approximate  # noqa: B018
    opening = time.perf_counter() - start
    with_text = [seconds(index.search, text) for text in bench.texts[::20]]

    bench.scorer.set_params(encoder=make_encoder(args))
    comparison = bench.scorer._open_fitted()
    queries = [comparison.embed([text]) for text in bench.texts]
    time.sleep(1)  # The model's threads stop spinning.
    found, times = [], []
    for query in queries:
        start = time.perf_counter()
        found.append(
            rank(index._storage, comparison, query, 10, default_shortlist(size))[0][0, :10]
        )
        times.append(time.perf_counter() - start)
    peak = peak_gigabytes()

    vars(index._storage)["approximate"] = None
    agreement = overlap(found, index.search(bench.texts)[0])
    plain = faiss.IndexFlatIP(index._read().layout.width)
    plain.add(index._read().wholes.unchecked.view("<f4"))
    flat = [
        seconds(plain.search, comparison.shortlist_vectors(query)[0][:1], 10)
        for query in queries[::20]
    ]
    return (
        f"{size:,}",
        f"{opening:.1f}",
        *(round(1000 * t) for t in (np.mean(times), np.quantile(times, 0.95), np.mean(with_text))),
        round(1000 * np.mean(flat)),
        f"{100 * agreement:.1f}",
        f"{peak:.1f}",
    )


def time_building(bench: Bench, size: int) -> tuple:
    """Report the build, and time ``partial_fit`` of 1,000 more images without the model."""
    folder, real = bench.args.work / str(size), Storage(bench.args.work / "flickr").read()
    spent, index = json.loads(folder.with_suffix(".json").read_text()), bench.open(size)
    files = sum(path.stat().st_size for path in folder.iterdir())
    each = files / len(index._read().wholes.checksums)
    pixels = list(np.random.default_rng().integers(256, size=(1000, 2, 2, 3), dtype=np.uint8))
    ids, entries = range(size, size + len(pixels)), iter(splice(real, len(pixels), 0))

    def spliced(scorer: object, identity: str, pictures: list, *options: object) -> dict:
        return {picture.key: next(entries) for picture in pictures}

    with mock.patch("structscore.search._building._encode", spliced):
        adding = seconds(lambda: index.set_params(path=folder).partial_fit(pixels, ids=ids))
    index.remove(ids)
    return f"{size:,}", f"{each:,.0f}", *(f"{t:.1f}" for t in (*spent.values(), adding))


def times(bench: Bench) -> None:
    columns = ("Search (ms)", "95th percentile", "With encoding the query", "Plain FAISS (ms)")
    print_row("Images", "Opening (s)", *columns, "Overlap (%)", "Memory (GB)", header=True)
    for size in bench.args.sizes:
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            print_row(*fresh.submit(time_one, bench.args, size).result())
    print()
    print_row(
        "Images",
        "Bytes for each",
        "Storing (s)",
        "Building the FAISS index (s)",
        "Adding 1,000 more (s)",
        header=True,
    )
    for size in bench.args.sizes:
        print_row(*time_building(bench, size))


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--every", type=int, default=1, help="use one query in so many")
    parser.add_argument("work", type=Path, help="the folder for the indexes")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 100_000, 1_000_000])
    parser.add_argument("--among", type=int, default=100_000, help="the size for `recall`")
    parser.add_argument("--shortlists", type=int, nargs="+", default=[], help="others for `recall`")
    parser.add_argument("--jobs", type=int, default=1, help="processes that score all the filler")
    bench = Bench(args := parser.parse_args())
    print(describe_machine(bench.scorer.encoder))
    for size in args.sizes:
        bench.open(size)
    for name, part in zip(PARTS[1:], (storage, recall, copies, times), strict=True):
        if name in args.parts:
            print()
            part(bench)


if __name__ == "__main__":
    main()
