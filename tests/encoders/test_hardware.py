"""What each device gets. The CUDA logic runs here on the CPU."""

import platform
import shutil
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from PIL import Image
from toys import noise

from structscore import CropSegmentScorer, Encoder
from structscore.encoders import _hardware, _weights
from structscore.encoders._hardware import Hardware, choose_device, choose_hardware
from structscore.encoders._tuned import linear
from structscore.encoders.families._siglip import Siglip
from structscore.samples._identity import Picture

IMAGES = [noise(seed) for seed in range(7)]
HIDDEN_AMX = {"avx512_bf16": True, "avx512_fp16": True, "avx2": True, "cpu_name": "Intel Xeon"}


@pytest.mark.parametrize(
    ("features", "is_measured", "expected"),
    [
        ({"avx512_bf16": True, "avx2": True}, True, "int8 and bfloat16 with shortcuts"),
        ({"avx512_bf16": True, "avx2": True}, False, "bfloat16"),
        ({"amx_bf16": True, "avx2": True}, True, "bfloat16 with shortcuts"),
        ({"amx_bf16": True, "avx2": True}, False, "bfloat16"),
        (HIDDEN_AMX, True, "int8 and float32 with shortcuts"),
        (HIDDEN_AMX, False, "float32"),
        (HIDDEN_AMX | {"amx_bf16": True}, False, "bfloat16"),
        (HIDDEN_AMX | {"cpu_name": "AMD EPYC"}, False, "bfloat16"),
        ({"avx2": True}, True, "int8 and float32 with shortcuts"),
        ({"avx2": True}, False, "float32"),
        ({}, True, "float32 with shortcuts"),
    ],
)
def test_auto_follows_the_cpu_and_the_model(monkeypatch, features, is_measured, expected):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: features, raising=False)
    monkeypatch.setattr(_hardware, "is_x86", lambda: "avx2" in features)
    for probe in ("has_int8", "can_pack"):
        monkeypatch.setattr(_hardware, probe, lambda dtype: True)
    chosen = choose_hardware(torch.device("cpu"), "auto", can_tune=True, is_measured=is_measured)
    assert chosen.precision == expected


@pytest.mark.parametrize(("major", "expected"), [(6, "float32"), (7, "float16"), (9, "bfloat16")])
def test_auto_follows_the_gpu(monkeypatch, major, expected):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (major, 0))
    chosen = choose_hardware(torch.device("cuda"), "auto", can_tune=True, is_measured=True)
    assert (chosen.numbers, chosen.cuts_on_device) == (expected, major > 6)


@pytest.mark.parametrize(
    ("card", "builds", "runs"),
    [
        ((8, 9), ["sm_75", "sm_86"], True),
        ((12, 0), ["sm_90", "compute_90"], True),
        ((9, 4), ["gfx942"], True),
        ((6, 1), ["sm_75", "sm_120", "compute_120"], False),
        ((12, 0), ["sm_50", "sm_90a"], False),
    ],
)
def test_a_card_is_used_only_if_torch_has_kernels_for_it(monkeypatch, card, builds, runs):
    facts = {"is_available": True, "device_count": 1, "get_arch_list": builds}
    for name, value in (facts | {"get_device_capability": card}).items():
        monkeypatch.setattr(torch.cuda, name, lambda *args, value=value: value)
    if runs:
        assert choose_device("auto").type == choose_device("cuda").type == "cuda"
        return
    with pytest.warns(UserWarning, match="has kernels for"):
        assert choose_device("auto").type != "cuda"
    with pytest.raises(ValueError, match="Install a build for that card"):
        choose_device("cuda")


def test_an_mps_that_is_reported_and_has_no_memory_is_passed_over(monkeypatch):
    def ones(*args, **options):
        raise RuntimeError("MPS backend out of memory")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", ones)
    assert choose_device("auto").type == "cpu"
    with pytest.raises(ValueError, match="'mps' is not available"):
        choose_device("mps")


def test_the_routes_of_arm_and_windows_give_the_same_vectors(tiny_siglip, tmp_path, monkeypatch):
    def vectors(folder):
        encoder = Encoder(folder, precision="float32", cache=False)
        return np.concatenate([encoder.encode_images(IMAGES[:1]), encoder.encode_texts(["a cat"])])

    expected, copy = vectors(tiny_siglip), shutil.copytree(tiny_siglip, tmp_path / "copy")
    monkeypatch.setattr(platform, "machine", lambda: "aarch64")
    monkeypatch.setattr(linear, "_gains_by_packing", lambda _: torch.backends.mkldnn.is_available())
    monkeypatch.setattr(_weights, "_STAYS_MAPPED", False)
    assert_allclose(vectors(copy), expected, atol=1e-5)
    if sys.platform == "linux":
        assert str(copy) not in Path("/proc/self/maps").read_text()


def test_int8_is_refused_where_it_cannot_run(tiny_clip, tiny_siglip, monkeypatch):
    with pytest.raises(ValueError, match="'int8' needs a SigLIP model"):
        Encoder(tiny_clip, precision="int8").encode_texts(["a cat"])
    monkeypatch.setattr(_hardware, "has_int8", lambda dtype: False)
    with pytest.raises(ValueError, match=r"AVX2.*precision='auto'"):
        Encoder(tiny_siglip, precision="int8").encode_texts(["a cat"])


@pytest.mark.parametrize("model", ["tiny_siglip", "tiny_clip"])
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_crops_cut_on_the_device_match_pillows(model, device, monkeypatch, request):
    if not getattr(torch, device).is_available():
        pytest.skip(f"no {device} device")
    folder, image = request.getfixturevalue(model), noise(0, (30, 20)).resize((300, 200))

    def score(device):
        encoder = Encoder(folder, device=device, precision="float32", cache=False)
        scorer = CropSegmentScorer(encoder, regions="exact", crop_sizes=[16, (56, 112)], stride=50)
        return scorer.set_params(global_weight=0, foil_weight=0).similarity(
            [image], ["cat", "a red dog"]
        )

    expected = score("cpu")
    monkeypatch.setattr(Hardware, "cuts_on_device", True)
    monkeypatch.setattr(Image.Image, "resize", None)
    assert_allclose(score(device), expected, atol=5e-3)


@pytest.fixture(params=[torch.cuda.OutOfMemoryError(), RuntimeError("MPS backend out of memory")])
def room(monkeypatch, request):
    """Give the vision tower memory for only so many images, and record the batches it is given."""
    state, trunk = {"most": 99, "batches": []}, Siglip._trunk

    def limited(self, pixels):
        state["batches"].append(len(pixels))
        if len(pixels) > state["most"]:
            raise request.param
        return trunk(self, pixels)

    monkeypatch.setattr(Siglip, "_trunk", limited)
    return state


def test_the_batch_shrinks_when_memory_runs_out(tiny_siglip, room):
    encoder = Encoder(tiny_siglip, precision="float32", batch_size=5, cache=False)
    expected = encoder.encode_images(IMAGES)
    room.update(most=1, batches=[])
    assert_allclose(encoder.encode_images(IMAGES), expected, atol=1e-5)
    assert room["batches"] == [5, 2, *[1] * 7]
    room["most"] = 0
    with pytest.raises(MemoryError, match="device='cpu'"):
        encoder.encode_images(IMAGES)


def test_the_next_batch_is_read_while_the_model_runs(tiny_siglip, monkeypatch, tmp_path):
    encoder = Encoder(tiny_siglip, precision="float32", batch_size=2, cache=tmp_path)
    known = encoder.encode_images(IMAGES[2:4])
    reads, read, trunk, all_read = [], Picture.read, Siglip._trunk, threading.Event()

    def recorded(self, *args):
        reads.append(IMAGES.index(self.source))
        if len(reads) == 4:
            all_read.set()
        return read(self, *args)

    def waiting(self, pixels):
        assert all_read.wait(30)
        return trunk(self, pixels)

    monkeypatch.setattr(Picture, "read", recorded)
    monkeypatch.setattr(Siglip, "_trunk", waiting)
    vectors = encoder.encode_images(IMAGES[:6])
    assert sorted(reads) == [0, 1, 4, 5]
    np.testing.assert_array_equal(vectors[2:4], known)
    alone = [encoder.set_params(cache=False).encode_images([image])[0] for image in IMAGES[:6]]
    assert_allclose(vectors, alone, atol=1e-5)
