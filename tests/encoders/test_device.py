"""Models on a simulated GPU: their values, their copies, and when they leave its memory."""

import gc
import shutil

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from safetensors.torch import load_file
from simulated_device import SimulatedDevice
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from toys import Plain, noise, save_tiny_chinese_clip, save_tiny_naflex, save_tiny_yolos

from structscore import (
    CaptionVerifier,
    CropSegmentScorer,
    Encoder,
    GlobalScorer,
    ImageIndex,
    _once,
    make_pairs,
)
from structscore.encoders._api import Checkpoint
from structscore.encoders.families._siglip import RegionHead
from structscore.inspection import explain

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


CAPTIONS = [f"a red cat and {n} dogs" for n in range(2, 66)]
PATHS = {
    "pairs": lambda scorer, pairs: scorer.decision_function(pairs),
    "matrix": lambda scorer, pairs: scorer.similarity(pairs["image"], pairs["text"][:3]),
    "verdicts": lambda scorer, pairs: CaptionVerifier(scorer=scorer).transform(pairs),
    "whole": lambda scorer, pairs: GlobalScorer(scorer.encoder).decision_function(pairs),
}


@pytest.mark.parametrize(
    ("family", "regions", "path", "cache"),
    [
        *(("siglip", "patches", path, False) for path in PATHS),
        ("siglip", "patches", "pairs", True),
        ("siglip", "pooled", "pairs", False),
        ("clip", "patches", "pairs", False),
        ("clip", "patches", "pairs", True),
    ],
)
def test_64_pairs_take_at_most_8_blocking_copies(
    request, monkeypatch, loads, passes, family, regions, path, cache
):
    def run(device, images):
        encoder.set_params(device=device)
        return PATHS[path](scorer, make_pairs(images, CAPTIONS[: len(images)]))

    folder = request.getfixturevalue(f"tiny_{family}")
    encoder, images = on_gpu(folder), [noise(seed, (32, 32)) for seed in range(65)]
    scorer = CropSegmentScorer(encoder, regions=regions)
    expected, pooled, head = run("cpu", images[:64]), [], RegionHead.__call__
    encoder.set_params(cache=cache)
    with SimulatedDevice() as gpu:
        run("cuda", images[64:])
        gpu.copies.clear()
        gpu.shapes_to_host.clear()
        monkeypatch.setattr(
            RegionHead, "__call__", lambda h, x, shares: pooled.append(len(x)) or head(h, x, shares)
        )
        assert_allclose(run("cuda", images[:64]), expected, atol=2e-3)
        assert gpu.blocking_copies <= 8, gpu.copies
        assert pooled == [64] * (family == "siglip")
        # Only a cache needs an image's 16 patches on the host.
        assert any(s[:-1] in ((64, 16), (64, 17)) for s in gpu.shapes_to_host) == cache


@pytest.mark.parametrize(
    ("family", "regions"), [("siglip", "patches"), ("clip", "patches"), ("siglip", "exact")]
)
def test_cached_and_new_images_share_a_batch_on_a_gpu(request, loads, tmp_path, family, regions):
    encoder, pairs = on_gpu(request.getfixturevalue(f"tiny_{family}")), make_pairs(IMAGES, TEXTS)
    verifier = CaptionVerifier(scorer=CropSegmentScorer(encoder, regions=regions, crop_sizes=112))

    def results():
        index = ImageIndex(verifier.scorer, compress=False).fit(IMAGES)
        boxes = explain(verifier.scorer, IMAGES[0], "a red cat").claims["left"]
        return np.r_[verifier.transform(pairs).ravel(), index.search("a cat")[1], boxes]

    encoder.set_params(device="cpu")
    expected = results()
    with SimulatedDevice():
        encoder.set_params(device="cuda", cache=tmp_path)
        verifier.transform(pairs[1:3])
        assert_allclose(results(), expected, atol=2e-3)


def test_a_detector_runs_on_the_encoders_device_and_is_freed(checkpoints, loads, tmp_path):
    (folders, size), detector = checkpoints, save_tiny_yolos(tmp_path / "detector")
    scorer = CropSegmentScorer(on_gpu(folders[0]), regions="patches", detector=detector)
    expected = clone(scorer).set_params(encoder__device="cpu").similarity(IMAGES[:1], ["two cats"])
    with SimulatedDevice() as gpu:
        scorer.similarity(IMAGES[:1], ["a cat"])
        without = gpu.used_bytes
        assert_allclose(scorer.similarity(IMAGES[:1], ["two cats"]), expected, atol=2e-3)
        weights = sum(t.nbytes for t in load_file(detector / "model.safetensors").values())
        assert gpu.used_bytes - without >= weights
        del scorer
        for folder in folders[1:3]:
            GlobalScorer(on_gpu(folder)).similarity(IMAGES[:1], TEXTS[:1])
        gc.collect()
        assert gpu.used_bytes < 2 * size + weights / 2
