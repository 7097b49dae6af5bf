"""A model is known by its weights and its preprocessing, and by nothing else."""

import json
import os
import shutil
import sqlite3
import zlib
from contextlib import closing
from functools import partial
from hashlib import sha256

import numpy as np
import pytest
import torch
import transformers
from numpy.testing import assert_allclose, assert_array_equal
from safetensors.torch import load_file, save_file
from toys import BagOfWords, Plain, noise, scene

from structscore import CropSegmentScorer, Encoder, GlobalScorer
from structscore.encoders import _identity
from structscore.encoders._api import (
    DEFAULT_ENCODER,
    find_checkpoint,
    model_identity,
    open_embeddings,
)
from structscore.encoders._cache import FILE_NAME
from structscore.encoders._weights import fingerprint

IMAGES = [noise(0), noise(1, (97, 260))]
TEXTS = ["a red cat", "a blue dog"]


def identity(encoder):
    return open_embeddings(encoder).model.identity


def vectors(encoder):
    return np.vstack([encoder.encode_images(IMAGES), encoder.encode_texts(TEXTS)])


def expected_of(plain):
    with torch.no_grad():
        return np.vstack([plain.images(IMAGES), plain.texts(TEXTS)])


def edit(file, **changes):
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def negate_a_weight(folder):
    weights = load_file(file := folder / "model.safetensors")
    weights = {name: tensor.clone() for name, tensor in weights.items()}
    weights["vision_model.post_layernorm.bias"] *= -1
    save_file(weights, file, metadata={"format": "pt"})


CHANGES = {
    "weights": negate_a_weight,
    "images": lambda folder: edit(folder / "preprocessor_config.json", image_mean=[0.1] * 3),
    "tokenizer": lambda folder: edit(folder / "tokenizer_config.json", padding_side="left"),
}


@pytest.fixture
def folder(tiny_siglip, tmp_path, own_cache):
    return shutil.copytree(tiny_siglip, tmp_path / "model", copy_function=shutil.copy)


@pytest.mark.parametrize("change", CHANGES)
def test_files_that_change_under_their_old_dates_are_another_model(
    folder, tmp_path, monkeypatch, change
):
    monkeypatch.setattr(_identity, "_LARGE_FILE_BYTES", 0)
    negate_a_weight(folder), negate_a_weight(folder)  # The next such file has the same size.
    encoder = Encoder(folder, precision="float32", cache=tmp_path / "cache")
    before, name = vectors(encoder), identity(encoder)
    dates = {file: file.stat().st_mtime_ns for file in folder.iterdir()}
    CHANGES[change](folder)
    for file, date in dates.items():
        os.utime(file, ns=(date, date))
    assert_allclose(vectors(encoder), expected_of(Plain(folder)), atol=1e-4)
    assert not np.allclose(vectors(encoder), before, atol=1e-3)
    assert identity(encoder) != name


def test_a_moved_folder_is_the_same_model_whatever_else_it_holds(folder, tmp_path, passes):
    before = vectors(Encoder(folder, precision="float32", cache=tmp_path / "cache"))
    name, moved = model_identity(folder), folder.rename(tmp_path / "moved")
    for other in ("notes.txt", "trainer_state.json", "training_args.bin", "eval_config.json"):
        (moved / other).write_text("no part of the model")
    assert identity(Encoder(moved, precision="bfloat16", runtime="transformers")) == name
    assert_array_equal(
        vectors(Encoder(moved, precision="float32", cache=tmp_path / "cache")), before
    )
    assert passes == {"images": 2, "texts": 2}


class Doubled(torch.nn.Module):
    def __init__(self, state):
        super().__init__()
        self._state = state

    def forward(self, x):
        return x * self._state["factor"]


@pytest.mark.parametrize("how", ["hook", "pre-hook", "shared hook", "forward", "function", "class"])
def test_nothing_is_kept_of_a_model_that_runs_the_users_code(tiny_siglip, tmp_path, request, how):
    plain, state = Plain(tiny_siglip), {"factor": 2}
    encoder = Encoder.from_model(plain.model, plain.processor, cache=tmp_path)
    earlier, mlp = vectors(encoder), plain.model.vision_model.encoder.layers[0].mlp

    def hook(module, inputs, output):
        return output * state["factor"] if module is mlp else None

    if how == "hook":
        mlp.register_forward_hook(hook)
    elif how == "pre-hook":
        mlp.register_forward_pre_hook(lambda module, inputs: inputs[0] * state["factor"])
    elif how == "shared hook":
        request.addfinalizer(torch.nn.modules.module.register_module_forward_hook(hook).remove)
    elif how == "forward":
        mlp.forward = Doubled(state).forward
    elif how == "function":
        del mlp.activation_fn
        mlp.activation_fn = lambda x: x * state["factor"]
    else:
        mlp.activation_fn = Doubled(state)
    for state["factor"] in (2, -3):
        assert_allclose(now := vectors(encoder), expected_of(plain), atol=1e-4)
        assert not np.allclose(now, earlier, atol=1e-3)
        earlier = now
    assert identity(encoder) is None


def test_layers_without_weights_count_and_running_the_model_does_not(tiny_siglip):
    plain = Plain(tiny_siglip)
    encoder, names = Encoder.from_model(plain.model, plain.processor), []
    mlp = plain.model.text_model.encoder.layers[0].mlp
    for activation in (torch.nn.Tanh(), torch.nn.Sigmoid(), torch.sin, partial(torch.mul, other=2)):
        del mlp.activation_fn
        mlp.activation_fn = activation
        names.append(identity(encoder))
        assert_allclose(vectors(encoder), expected_of(plain), atol=1e-4)
    assert len({*names, None}) == 5
    plain.model.train().text_model(torch.ones(1, 64, dtype=int), output_hidden_states=True)
    assert identity(encoder) == names[-1]


def test_two_classes_with_one_cache_key_share_no_vectors(tmp_path):
    class Reversed(BagOfWords):
        def encode_texts(self, texts):
            return -super().encode_texts(texts)

    scorers = (GlobalScorer(kind(str(tmp_path))) for kind in (BagOfWords, Reversed))
    scores = [each.similarity([scene("red cat")], ["red cat"]).item() for each in scorers]
    assert scores == pytest.approx([1, -1])


@pytest.fixture
def as_default(folder, monkeypatch):
    """Make the tiny model the measured one."""
    weights = load_file(folder / "model.safetensors")
    digests = {
        "sample": fingerprint([(_identity._CHECKSUM_TENSOR, weights[_identity._CHECKSUM_TENSOR])]),
        "weights": fingerprint(weights.items()),
        "preprocessing": _identity._digest_preprocessing(find_checkpoint(folder)),
    }
    monkeypatch.setattr(_identity, "_DEFAULT_DIGESTS", digests)
    monkeypatch.setattr(_identity, "_DEFAULT_TOWER", {"num_attention_heads": 4})


def assert_measured(encoder, is_measured):
    about = encoder.describe()
    assert (about["model"] == DEFAULT_ENCODER) == is_measured
    assert (identity(encoder) == _identity.DEFAULT_IDENTITY) == is_measured
    assert ("shortcuts" in about["precision"]) == (is_measured and about["runtime"] == "tuned")


@pytest.mark.parametrize("change", [None, *CHANGES, "heads"])
@pytest.mark.parametrize("form", ["folder", "shards", "loaded", "hub"])
def test_the_measured_model_is_recognised_only_with_all_that_is_its_own(
    folder, as_default, hub, monkeypatch, form, change
):
    assert_measured(Encoder(folder, device="cpu"), True)
    if change == "heads":
        tower = json.loads((folder / "config.json").read_text())["text_config"]
        edit(folder / "config.json", text_config=tower | {"num_attention_heads": 2})
    elif change:
        CHANGES[change](folder)
    encoder, plain = Encoder(folder, device="cpu"), Plain(folder)
    if form == "shards":
        (folder / "model.safetensors").unlink()
        plain.model.save_pretrained(folder, max_shard_size="20KB")
    elif form == "loaded":
        encoder = Encoder.from_model(plain.model, plain.processor)
    elif form == "hub":
        monkeypatch.setattr("structscore._once._objects", {})
        encoder = Encoder(hub(folder, DEFAULT_ENCODER), device="cpu")
    assert_measured(encoder, change is None)


def test_the_measured_weights_with_other_layers_are_unmeasured(folder, as_default):
    plain = Plain(folder)
    encoder, layer = Encoder.from_model(plain.model, plain.processor), plain.model.text_model.head
    with layer.register_forward_hook(lambda module, inputs, output: -output):
        assert_measured(encoder, False)
    plain.model.train()
    assert_measured(encoder, True)
    plain.model.vision_model.head.mlp.activation_fn = torch.nn.ReLU()
    assert_measured(encoder, False)


@pytest.mark.real_model
def test_the_default_model_is_recognised_in_a_folder_and_in_memory():
    by_name = Encoder(device="cpu")
    # On a new machine, this fetches the files that the folder must hold.
    processor = transformers.AutoProcessor.from_pretrained(DEFAULT_ENCODER)
    folder = by_name._open_model().checkpoint.weight_files()[0].parent
    assert Encoder(folder, device="cpu").describe() == by_name.describe()
    model = transformers.AutoModel.from_pretrained(folder)
    encoder = Encoder.from_model(model, processor, cache=False)
    assert identity(encoder) == model_identity(folder) == model_identity(DEFAULT_ENCODER)
    actual, expected = (
        CropSegmentScorer(each).similarity(IMAGES[:1], TEXTS[:1])
        for each in (encoder, Encoder(precision="float32"))
    )
    assert_allclose(actual, expected, atol=1e-4)


def write_dated_cache(cache, model_key, text, vector, covers_header):
    """Write one text's vector, as the releases did that knew a folder by its size and date."""
    prefix, name = (sha256(part.encode()).hexdigest()[:32] for part in (model_key, text))
    header = f"{prefix}:text:{name}", "<f4", f"[{len(vector)}]"
    crc32 = zlib.crc32(vector.tobytes() + ":".join(header).encode() * covers_header)
    cache.mkdir()
    with closing(sqlite3.connect(cache / FILE_NAME)) as database, database:
        database.execute("CREATE TABLE arrays (key TEXT PRIMARY KEY, dtype, shape, crc32, data)")
        database.execute("INSERT INTO arrays VALUES (?, ?, ?, ?, ?)", (*header, crc32, vector.data))


@pytest.mark.parametrize("covers_header", [False, True])
@pytest.mark.parametrize("form", ["hub", "folder", "replaced"])
def test_a_cache_of_an_earlier_release_is_read_where_it_must_be_right(
    folder, hub, tiny_clip, tmp_path, form, covers_header
):
    def set_dates(*files):
        for file in files:
            os.utime(file, ns=(10**18, 10**18))

    negate_a_weight(folder)
    set_dates(*folder.iterdir())  # As a copy that keeps its dates has them.
    source, revision = folder, f"{sum(file.stat().st_size for file in folder.iterdir())}-{10**18}"
    if form == "hub":
        source, revision = hub(folder, f"test/cached-{covers_header}"), "a" * 40
    marked, cache = np.eye(32, dtype="<f4")[0], tmp_path / "cache"
    write_dated_cache(cache, f"{source}@{revision}:float32", "a cat", marked, covers_header)
    while (cache / FILE_NAME).stat().st_mtime_ns <= max(
        file.stat().st_ctime_ns for file in folder.iterdir()
    ):
        (cache / FILE_NAME).touch()
    if form == "replaced":
        negate_a_weight(folder)
        set_dates(folder / "model.safetensors")
    Encoder(tiny_clip, cache=cache).encode_texts(["a later entry"])
    known, new = Encoder(source, precision="float32", cache=cache).encode_texts(["a cat", "a dog"])
    true = Plain(folder).texts(["a cat", "a dog"])
    is_read = form == "hub" or (form == "folder" and os.name != "nt")
    assert_allclose([known, new], [marked if is_read else true[0], true[1]], atol=1e-4)
    if is_read and form == "folder":  # The entry now belongs to the model, wherever it lies.
        moved = Encoder(folder.rename(tmp_path / "moved"), precision="float32", cache=cache)
        assert_array_equal(moved.encode_texts(["a cat"])[0], marked)


@pytest.mark.skipif(os.name == "nt", reason="no such permissions")
@pytest.mark.parametrize(("before", "after"), [(None, 0o600), (0o644, 0o600), (0o660, 0o660)])
def test_a_cache_is_its_owners_alone_unless_it_was_shared_with_a_group(
    tiny_siglip, tmp_path, before, after
):
    file = tmp_path / "cache" / FILE_NAME
    if before:
        file.parent.mkdir()
        file.touch()
        file.chmod(before)
    Encoder(tiny_siglip, cache=file.parent).encode_texts(["a private caption"])
    assert file.stat().st_mode & 0o777 == after
