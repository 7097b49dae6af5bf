"""Models on a simulated GPU: their values, their copies, and when they leave its memory."""

import gc
import shutil

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from simulated_device import SimulatedDevice
from sklearn.model_selection import GridSearchCV
from toys import Plain, noise, save_tiny_chinese_clip, save_tiny_naflex

from structscore import Encoder, GlobalScorer, _once
from structscore.encoders._api import Checkpoint

IMAGES, TEXTS = [noise(seed) for seed in range(4)], ["a cat", "a dog", "red", "blue"]


@pytest.fixture
def loads(monkeypatch):
    """Start with no model in memory, and record the folder of each network that is loaded."""
    monkeypatch.delitem(_once._objects, "models", raising=False)
    folders, load = [], Checkpoint.network
    monkeypatch.setattr(
        Checkpoint, "network", lambda self, *args: folders.append(self.folder) or load(self, *args)
    )
    return folders


@pytest.fixture
def checkpoints(tiny_clip, tmp_path):
    """Return eight models whose vectors are not in the cache, and the bytes of each."""
    folders = [shutil.copytree(tiny_clip, tmp_path / f"step-{n}") for n in range(8)]
    for folder in folders:
        (folder / "generation_config.json").write_text(f'{{"run": "{folder.as_posix()}"}}')
    model = Plain(tiny_clip).model
    return folders, sum(t.nbytes for t in (*model.parameters(), *model.buffers()))


def on_gpu(folder, **options):
    return Encoder(folder, device="cuda", precision="float32", cache=False, **options)


def test_the_simulation_has_the_rules_of_cuda():
    with SimulatedDevice(memory=100) as gpu:
        host, device = torch.arange(4.0), torch.arange(4.0, device="cuda")
        assert (device[1:].device.type, host.device.type, gpu.used_bytes) == ("cuda", "cpu", 16)
        for mismatch in (lambda: host + device, lambda: host[device.long()]):
            with pytest.raises(RuntimeError, match="same device"):
                mismatch()
        with pytest.raises(TypeError, match="numpy"):
            np.asarray(device)
        with pytest.raises(torch.OutOfMemoryError):
            device.repeat(7)
        total = host.to("cuda", non_blocking=True) * device + torch.tensor(1.0)
        assert gpu.blocking_copies == 0
        assert total.cpu().numpy().tolist() == [1, 2, 5, 10]
        assert total[total > 2][[0]].item() == 5
        assert gpu.copies == {("to host", "elsewhere"): 3, ("to device", "elsewhere"): 1}
    assert total.device.type == "cpu"


@pytest.mark.parametrize("family", ["siglip", "clip", "naflex", "general"])
def test_each_family_gives_the_same_vectors_on_a_gpu(family, tiny_siglip, tiny_clip, tmp_path):
    savers = {"naflex": save_tiny_naflex, "general": save_tiny_chinese_clip}
    folder = {"siglip": tiny_siglip, "clip": tiny_clip}.get(family)
    folder = folder or savers[family](tmp_path, tiny_siglip)
    encoder = on_gpu(folder).set_params(device="cpu")
    expected = encoder.encode_images(IMAGES), encoder.encode_texts(TEXTS)
    with SimulatedDevice() as gpu:
        encoder.set_params(device="auto")
        assert_allclose(encoder.encode_images(IMAGES), expected[0], atol=1e-4)
        assert_allclose(encoder.encode_texts(TEXTS), expected[1], atol=1e-4)
        assert gpu.used_bytes > 0


def test_the_copies_of_a_batch_do_not_grow_with_its_size(tiny_clip, loads):
    counts = []
    with SimulatedDevice() as gpu:
        on_gpu(tiny_clip).encode_images(IMAGES)
        for size in (1, 64):
            gpu.copies.clear()
            on_gpu(tiny_clip).encode_images([noise(seed, (32, 32)) for seed in range(size)])
            counts.append(gpu.blocking_copies)
    assert 0 < counts[0] == counts[1] <= 8


@pytest.mark.parametrize("form", [str, on_gpu])
def test_models_that_are_no_longer_used_are_freed(checkpoints, loads, form):
    folders, size = checkpoints
    with SimulatedDevice() as gpu:
        for folder in folders:
            GlobalScorer(form(folder)).similarity(IMAGES[:1], TEXTS[:1])
            gc.collect(1)
            assert 0 < gpu.used_bytes <= 2 * size
    assert loads == folders


def test_a_model_stays_while_its_encoder_exists(checkpoints, loads):
    folders, size = checkpoints
    with SimulatedDevice() as gpu:
        encoders = list(map(on_gpu, folders[:4]))
        for encoder in 2 * encoders:
            encoder.encode_texts(["a cat"])
        assert (loads, gpu.used_bytes) == (folders[:4], 4 * size)
        del encoders[0]
        assert gpu.used_bytes == 3 * size


def test_names_that_are_used_in_turn_are_not_loaded_for_every_call(checkpoints, loads):
    scorers = [GlobalScorer(folder) for folder in checkpoints[0][:4]]
    for turn in range(4):
        for scorer in scorers:
            scorer.similarity(IMAGES[:1], ["a" * (turn + 1)])
    assert [loads.count(scorer.encoder) for scorer in scorers] == [2, 2, 1, 1]


def test_the_clones_of_a_grid_search_share_a_model(checkpoints, loads):
    folders = checkpoints[0][:3]
    grid = {"encoder": [Encoder(folder, cache=False) for folder in folders]}
    GridSearchCV(GlobalScorer(), grid, cv=2, refit=False, error_score="raise").fit(IMAGES, TEXTS)
    assert loads == folders


def test_idle_models_make_room_for_another(checkpoints, loads):
    folders, size = checkpoints
    expected = Plain(folders[0]).texts(["a cat"])
    with SimulatedDevice(memory=1.5 * size):
        encoders = list(map(on_gpu, folders[:3]))
        for encoder in (*encoders, encoders[-1]):
            assert_allclose(encoder.encode_texts(["a cat"]), expected, atol=1e-4)
    assert loads == folders[:3]


def test_weights_that_do_not_fit_are_loaded_once_and_named(checkpoints, loads):
    folders, size = checkpoints
    with SimulatedDevice(memory=size / 2) as gpu:
        with pytest.raises(MemoryError, match=r"weights of .*step-0.*do not fit.*'cpu'") as caught:
            on_gpu(folders[0]).encode_texts(TEXTS)
        # The traceback still holds the token ids, but no weights.
        assert caught.traceback and gpu.used_bytes < size / 100
    assert loads == folders[:1]
