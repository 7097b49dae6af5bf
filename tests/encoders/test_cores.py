"""Batches run at once on their own cores, and nothing else about them changes."""

import gc
import shutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from numpy.testing import assert_allclose
from toys import noise

from structscore import CropSegmentScorer, Encoder, _once, make_pairs
from structscore.encoders._cores import in_background, side_by_side
from structscore.encoders.families._siglip import Siglip

pytestmark = pytest.mark.skipif(not torch.backends.openmp.is_available(), reason="no OpenMP")


@pytest.mark.parametrize(
    ("cores", "batches", "workers", "threads"),
    [(1, 8, 1, 1), (2, 3, 1, 2), (2, 4, 2, 1), (4, 4, 2, 2), (6, 9, 3, 2), (3, 30, 3, 1)],
)
def test_the_cores_are_shared_out_and_given_back(use_cores, cores, batches, workers, threads):
    use_cores(cores)
    together = threading.Barrier(workers, timeout=30)

    def work(batch):
        together.wait()
        return batch, torch.get_num_threads(), threading.get_ident()

    order, counts, idents = zip(*side_by_side(work, range(batches)), strict=True)
    assert (list(order), set(counts), len(set(idents))) == ([*range(batches)], {threads}, workers)
    with ThreadPoolExecutor(1) as later:
        assert later.submit(torch.get_num_threads).result() == torch.get_num_threads() == cores


def test_an_error_comes_in_its_turn_and_ends_the_work(use_cores):
    use_cores(2)
    started, before = [], set(threading.enumerate())
    results = side_by_side(lambda n: started.append(n) or 1 / (2 - n), range(100))
    assert [next(results), next(results)] == [0.5, 1]
    with pytest.raises(ZeroDivisionError):
        next(results)
    assert len(started) < 10
    assert set(threading.enumerate()) <= before


@pytest.mark.parametrize("regions", ["patches", "pooled", "exact"])
@pytest.mark.parametrize("in_a_folder", [False, True])
def test_scores_do_not_depend_on_the_cores(
    tiny_siglip, use_cores, passes, tmp_path, regions, in_a_folder
):
    pairs = make_pairs(map(noise, range(9)), [f"a red cat and {n} dogs" for n in range(2, 11)])
    results = []
    for cores in (1, 3):
        use_cores(cores)
        _once._objects.pop("embeddings", None)
        cache = in_a_folder and tmp_path / str(cores)
        encoder = Encoder(tiny_siglip, precision="float32", batch_size=2, cache=cache)
        scorer = CropSegmentScorer(encoder, regions=regions, crop_sizes=[112], overlap=False)
        results.append((scorer.decision_function(pairs), passes["images"]))
    (alone, first), (shared, both) = results
    assert_allclose(shared, alone, atol=1e-5)
    assert len(set(alone)) == 9 and both == 2 * first


@pytest.mark.parametrize("in_a_folder", [False, True])
def test_the_towers_load_in_the_background_unless_a_folder_may_have_the_vectors(
    tiny_siglip, use_cores, monkeypatch, tmp_path, in_a_folder
):
    use_cores(2)
    # Another test may have left this image's regions in the process's cache.
    monkeypatch.delitem(_once._objects, "embeddings", raising=False)
    threads, parts = [], Siglip._tuned_parts

    def recorded(*args):
        threads.append(threading.current_thread().name)
        return parts(*args)

    monkeypatch.setattr(Siglip, "_tuned_parts", recorded)
    load_ahead = Siglip.load_ahead

    def load_and_wait(model):
        """Otherwise the caller might come first to a part."""
        load_ahead(model)
        model._part("loader", None).join()

    monkeypatch.setattr(Siglip, "load_ahead", load_and_wait)
    copy = shutil.copytree(tiny_siglip, tmp_path / "model")
    encoder = Encoder(copy, device="cpu", cache=in_a_folder and tmp_path / "cache")
    if encoder.describe()["runtime"] != "tuned":
        pytest.skip("no oneDNN")
    CropSegmentScorer(encoder).similarity([noise(0)], ["a cat"])
    assert [name == "structscore loader" for name in threads] == [not in_a_folder] * 3


def test_a_background_load_that_fails_leaves_the_process_as_it_was(use_cores):
    use_cores(2)
    usual, seen = sys.getswitchinterval(), []
    in_background(lambda: seen.append(torch.get_num_threads()) or 1 / 0).join()
    assert (seen, sys.getswitchinterval(), torch.get_num_threads()) == ([1], usual, 2)


@pytest.mark.parametrize("state", ["enabled", "disabled", "frozen"])
def test_an_import_leaves_the_collector_as_the_program_set_it(state, request):
    request.addfinalizer(gc.enable)
    request.addfinalizer(gc.unfreeze)
    {"enabled": gc.enable, "disabled": gc.disable, "frozen": gc.freeze}[state]()
    with pytest.raises(ImportError), _once.paused_gc():
        assert gc.isenabled() == (state == "frozen")
        raise ImportError
    assert gc.isenabled() == (state != "disabled")
    assert (gc.get_freeze_count() > 10_000) == (state == "frozen")


def test_the_crops_of_several_images_share_a_batch(tiny_siglip, monkeypatch):
    sizes, trunk = [], Siglip._trunk
    monkeypatch.setattr(Siglip, "_trunk", lambda m, x: sizes.append(len(x)) or trunk(m, x))
    encoder = Encoder(tiny_siglip, precision="float32", batch_size=8, cache=False)
    scorer = CropSegmentScorer(encoder, regions="exact", crop_sizes=[112], overlap=False)
    images = [noise(seed, (60 + 9 * seed, 50)) for seed in range(3)]
    together = scorer.set_params(foil_weight=0).similarity(images, ["a cat"])
    assert sizes == [8, 4, 3]  # Twelve crops, and then the whole images.
    assert_allclose([scorer.similarity([i], ["a cat"])[0] for i in images], together, atol=1e-5)
