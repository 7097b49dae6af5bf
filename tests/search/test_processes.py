"""Kills, full disks, two writers and a cluster, all with real processes."""

import logging
import sys
import time
from multiprocessing import forkserver, get_context

import numpy as np
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose
from sklearn.model_selection import GridSearchCV
from toys import noise, swaps

from structscore import CropSegmentScorer, Encoder, GlobalScorer, ImageIndex, Segments, make_pairs

processes = pytest.importorskip("processes", reason="needs POSIX")
resource = pytest.importorskip("resource")
pytestmark = pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")

COUNT = 96
QUERY = [Segments("red cat", ["blue"])]


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    for seed in range(COUNT):
        noise(seed, (16, 16)).save(folder / f"{seed:03}.png")
    return sorted(folder.iterdir())


def write(folder, paths, most_bytes, model, barrier):
    """Fill an index, or with a model its embedding cache."""
    logging.getLogger().addHandler(logging.StreamHandler(sys.stderr))
    if model:
        scorer = GlobalScorer(Encoder(model, cache=folder, batch_size=2))
        scorer.similarity(paths[:1], ["cat"])
    resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, -1))
    barrier.wait()
    if model:
        scorer.similarity(paths, ["cat"])
    else:
        ImageIndex(processes.make_scorer(seconds=0.004), path=folder).partial_fit(paths)


@pytest.fixture
def start(photos, tmp_path):
    """Return a function that forks one writer for each range of the photographs, all at once."""
    writers, context = [], get_context("fork")

    def start(*ranges, most_bytes=-1, model=None):
        barrier = context.Barrier(len(ranges) + 1, timeout=120)
        for first, last in ranges:
            args = tmp_path / "out", photos[first:last], most_bytes, model, barrier
            writers.append(context.Process(target=write, args=args))
            writers[-1].start()
        barrier.wait()
        return writers

    yield start
    for writer in writers:
        writer.kill()
        writer.join()


def exit_codes(writers):
    for writer in writers:
        writer.join(120)
    return {writer.exitcode for writer in writers}


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def check_index(index):
    """Assert that every image in the index has its own right score, and return how many."""
    [ids], [scores] = index.search(QUERY, COUNT)
    assert_allclose(scores, processes.make_scorer().similarity(list(ids), QUERY)[:, 0], atol=2e-3)
    return len(ids)


def check_resumes(folder, photos):
    kept = check_index(ImageIndex.load(folder, processes.make_scorer()))
    assert 0 < kept < COUNT
    assert kept % 16 == 0
    scorer = processes.make_scorer()
    assert check_index(ImageIndex(scorer, path=folder).fit(photos)) == COUNT
    assert scorer.encoder.n_images == 4 * (COUNT - kept)  # Three boxes and the whole.


def test_a_kill_in_the_middle_of_a_write(start, photos, tmp_path):
    [writer], wholes = start((0, COUNT)), tmp_path / "out/wholes.bin"
    wait_for(lambda: wholes.exists() and wholes.stat().st_size > 2 * 16 * 16)
    writer.kill()
    writer.join()
    check_resumes(tmp_path / "out", photos)


def test_a_full_disk(start, photos, tmp_path, capfd):
    assert exit_codes(start((0, COUNT), most_bytes=70_000)) == {1}
    assert "It keeps every finished batch" in capfd.readouterr().err
    check_resumes(tmp_path / "out", photos)


def test_two_writers(start, tmp_path):
    assert exit_codes(start((0, 70), (30, COUNT))) == {0}
    assert check_index(ImageIndex.load(tmp_path / "out", processes.make_scorer())) == COUNT


@pytest.mark.parametrize("trouble", ["kill", "full disk", "two writers"])
def test_the_embedding_cache_keeps_the_same_promises(
    trouble, start, photos, tmp_path, tiny_siglip, passes, capfd
):
    GlobalScorer(Encoder(tiny_siglip, cache=False)).similarity(photos[:1], ["before the fork"])
    passes["images"] = 0
    ranges = [(0, 70), (30, COUNT)] if trouble == "two writers" else [(0, COUNT)]
    most_bytes = 100_000 if trouble == "full disk" else -1
    writers = start(*ranges, most_bytes=most_bytes, model=tiny_siglip)
    if trouble == "kill":
        wait_for(lambda: (tmp_path / "out/embeddings-v1.sqlite").stat().st_size > 60_000)
        writers[0].kill()
    assert exit_codes(writers) == {-9 if trouble == "kill" else 0}
    if trouble == "full disk":
        assert capfd.readouterr().err.count("cannot be written") == 1

    scores = GlobalScorer(Encoder(tiny_siglip, cache=tmp_path / "out")).similarity(photos, ["cat"])
    assert passes["images"] in ([0] if trouble == "two writers" else range(1, COUNT - 1))
    expected = GlobalScorer(Encoder(tiny_siglip, cache=False)).similarity(photos, ["cat"])
    assert_allclose(scores, expected, atol=2e-3)


def test_a_backend_that_cannot_stream_its_results(photos):
    with parallel_config(backend="multiprocessing", n_jobs=2):
        index = ImageIndex(processes.make_scorer()).fit(photos[:40])
    assert check_index(index) == 40


@pytest.fixture
def cluster():
    import dask
    from distributed import Client, LocalCluster

    # Each worker, and each that replaces a lost one, is forked from a fresh process with these.
    forkserver.set_forkserver_preload(
        ["distributed", "sklearn.model_selection", "structscore.search"]
    )
    forkserver.ensure_running()
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        dask.config.set({"distributed.worker.multiprocessing-method": "forkserver"}),
        LocalCluster(n_workers=2, silence_logs=logging.CRITICAL, **options) as cluster,
        Client(cluster) as client,
        parallel_config(backend="dask"),
    ):
        yield client


def test_a_cluster_that_loses_a_worker(cluster, photos, tmp_path):
    def scorer_that_kills_a_worker():
        (fuse := tmp_path / "fuse").touch()
        return processes.make_scorer(fuse=str(fuse))

    expected = processes.make_scorer().set_params(n_jobs=1).similarity(photos, QUERY)
    scorer = scorer_that_kills_a_worker()
    index = ImageIndex(scorer, path=tmp_path / "index").fit(photos)
    assert not (tmp_path / "fuse").exists()
    assert scorer.encoder.n_images == 0  # The workers did it all.
    assert check_index(index) == COUNT

    cluster.wait_for_workers(2)
    assert_allclose(scorer_that_kills_a_worker().similarity(photos, QUERY), expected, atol=1e-6)
    assert not (tmp_path / "fuse").exists()
    pairs = make_pairs(photos, QUERY * COUNT)
    assert_allclose(scorer.decision_function(pairs), expected[:, 0], atol=1e-6)

    cluster.wait_for_workers(2)  # With one, joblib would run the search in this process.
    X, y = swaps(4)
    y = [tuple(Segments(caption, caption[2:].split(" and a ")) for caption in pair) for pair in y]
    # No worker is killed here: joblib keeps a search's larger arguments on one worker alone.
    scorer, grid = processes.make_scorer(), {"crop_sizes": [[224], [(112, 224)]]}
    search = GridSearchCV(scorer, grid, cv=2, refit=False)
    assert search.fit(X, y).cv_results_["mean_test_score"].tolist() == [0, 1]
    assert scorer.encoder.n_images == 0


def test_workers_get_paths_and_a_real_model_by_name(photos, tiny_siglip):
    scorer = CropSegmentScorer(tiny_siglip, foil_weight=0)
    expected = scorer.similarity(photos[:6], QUERY)[:, 0]
    [ids], [scores] = ImageIndex(scorer, compress=False, n_jobs=2).fit(photos[:6]).search(QUERY)
    assert_allclose(scores[np.argsort(ids)], expected, atol=2e-3)
    assert_allclose(
        scorer.set_params(n_jobs=2).similarity(photos[:6], QUERY)[:, 0], expected, atol=2e-3
    )
