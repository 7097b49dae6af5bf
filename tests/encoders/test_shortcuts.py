"""int8, merged tokens and reduced decoding, against the exact computation."""

import io

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from toys import noise

from structscore import Encoder
from structscore.datasets import load_sample_scenes
from structscore.encoders import _words
from structscore.encoders._hardware import Hardware, choose_hardware
from structscore.encoders._tuned import merging
from structscore.encoders._tuned.building import Builder
from structscore.encoders._tuned.linear import (
    has_int8,
    int8_linear,
    quantise_weight,
    sparse_gelu_linear,
)
from structscore.encoders._tuned.towers import Layer, _sharing_padding
from structscore.encoders._weights import Weights
from structscore.samples._images import read_image

needs_int8 = pytest.mark.skipif(
    torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"), reason="no AVX2"
)


@pytest.fixture(params=[torch.float32, torch.bfloat16])
def dtype(request):
    native = choose_hardware(torch.device("cpu"), "auto").dtype
    if request.param not in (torch.float32, native):
        pytest.skip("no native bfloat16")
    return request.param


def normal(*shape):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(sum(shape)))


def layer(weight, bias, dtype, block=64):
    return int8_linear(*quantise_weight(weight, dtype, block), bias, dtype, block)


def jpeg(image):
    image.save(file := io.BytesIO(), "JPEG", quality=95)
    return file.getvalue()


@needs_int8
@pytest.mark.parametrize("inputs", [48, 768])
def test_int8_is_close_for_tokens_of_any_size(inputs, dtype):
    assert has_int8(dtype)
    x, weight, bias = normal(2, 9, inputs), normal(40, inputs), normal(40)
    x[0, 0] *= 1000
    x[0, 1] = 0
    expected, actual = x @ weight.T + bias, layer(weight, bias, dtype)(x)
    assert ((actual - expected).norm(dim=-1) / expected.norm(dim=-1)).max() < 0.025
    assert_array_equal(actual[0, 1], bias)
    assert_array_equal(layer(weight, bias, dtype)(x[1, 3]), actual[1, 3])


@needs_int8
@pytest.mark.parametrize("rows", [1, 3, 200])
@pytest.mark.parametrize("block", [32, 64])
def test_int8_sums_do_not_overflow(rows, dtype, block):
    """A single channel turns into a block of equal size and equal signs: the largest sums."""
    x = torch.eye(64)[torch.arange(rows) % 64]
    weight = torch.cat([torch.eye(64), -torch.eye(64), torch.eye(64) + torch.eye(64).roll(1, 0)])
    assert_allclose(layer(weight, torch.zeros(192), dtype, block)(x), x @ weight.T, atol=0.02)


@pytest.mark.parametrize("shift", [-20, 0, 20])
def test_the_sparse_layer_is_right_however_many_neurons_are_active(shift):
    x, weight, bias = 10 * normal(2, 5, 96) + shift, normal(24, 96), normal(24)
    x[0, 0] = x[1, -1] = -4
    expected = torch.nn.functional.gelu(x, approximate="tanh") @ weight.T + bias
    actual = (sparse := sparse_gelu_linear(weight, bias))(x)
    assert ((actual - expected).norm(dim=-1) / expected.norm(dim=-1)).max() < 0.006
    assert_array_equal(actual[1, -1], bias)
    assert_array_equal(sparse(x[1, 3]), actual[1, 3])


@pytest.mark.parametrize(("ids", "projected"), [(["1200", "1340", "1200"], 8), (["12"] * 2, 2)])
def test_positions_that_all_texts_share_are_projected_once(ids, projected):
    states, rows = normal(5, 3)[torch.tensor([list(map(int, row)) for row in ids])], []

    def project(x):
        rows.extend(x.flatten(0, 1))
        return x.cumsum(dim=-1)

    assert_array_equal(_sharing_padding(project, states), states.cumsum(dim=-1))
    assert len(rows) == projected


@pytest.mark.parametrize("tokens", [9, 196])
def test_attention_in_bfloat16_follows_the_formula(tokens):
    query, key, value = given = normal(3, 2, 2, tokens, 16).bfloat16()
    before = given.clone()
    weights = (query.double() @ key.double().mT / 4).exp()
    expected = weights @ value.double() / weights.sum(dim=-1, keepdim=True)
    actual = Builder(Hardware(torch.device("cpu"), "bfloat16"), {}).attend(*given, None)
    assert_allclose(actual.double(), expected, atol=0.02)
    assert torch.equal(given, before)


def test_merging_equal_tokens_changes_nothing(tiny_siglip):
    model = Encoder(tiny_siglip, device="cpu", precision="float32")._open_model()
    weights = Weights(model.checkpoint) / "text_model" / "encoder" / "layers"
    first, second = (Layer(weights / i, Builder(model.hardware, model.text_config)) for i in "01")
    states = normal(6, 32)[torch.tensor([[0, 1, 1, 2, 1, 1], [3, 3, 4, 5, 0, 2]])]
    merged, biases = merging.merge_alike(states)
    assert [sorted(b.exp().round().tolist()) for b in biases] == [[1, 1, 1, 3], [1, 1, 1, 1, 2]]
    actual = second(first(merged, biases), biases, last_token=True)
    assert_allclose(actual, second(first(states))[:, -1], atol=1e-5)


@pytest.mark.parametrize(("cosine", "groups"), [(0.95, 2), (0.93, 3)])
def test_only_like_tokens_are_merged(cosine, groups):
    along, across = torch.tensor([[1.0, -1, 0, 0], [0, 0, 1, -1]])
    turned = cosine * along + (1 - cosine**2) ** 0.5 * across
    assert merging.merge_alike(torch.stack([along, turned, along])[None])[0].shape[1] == groups


def test_a_large_jpeg_is_decoded_smaller_and_looks_the_same():
    image = noise(0, (12, 6)).resize((2400, 1200), Image.Resampling.BICUBIC)
    small, expected = read_image(jpeg(image), 300), image.reduce(4)
    assert small.size == (600, 300)
    assert np.abs(np.asarray(small, int) - np.asarray(expected)).mean() < 2
    assert read_image(jpeg(image), 301).size == (1200, 600)
    assert read_image(Image.open(io.BytesIO(jpeg(image))), 300).size == (2400, 1200)


@pytest.mark.real_model
@pytest.mark.parametrize("precision", ["auto", pytest.param("int8", marks=needs_int8)])
def test_the_default_model_stays_close_to_float32(precision):
    images, captions = ([row[0] for row in rows[::3]] for rows in load_sample_scenes())
    images.append(jpeg(read_image(images[0]).resize((1800, 1800))))
    captions += ["dog", "Two children in red coats run along a beach while a man looks on."]
    exact, quick = Encoder(precision="float32"), Encoder(precision=precision, device="cpu")
    for method, inputs in [("encode_images", images), ("encode_texts", captions)]:
        expected, actual = getattr(exact, method)(inputs), getattr(quick, method)(inputs)
        assert (expected * actual).sum(axis=1).min() > 0.995
        assert not np.array_equal(expected, actual)


@needs_int8
@pytest.mark.real_model
def test_int8_does_not_depend_on_the_batch():
    images, captions = ([row[0] for row in rows[:3]] for rows in load_sample_scenes())
    together, alone = (
        Encoder(device="cpu", precision="int8", cache=False, batch_size=size) for size in (3, 1)
    )
    assert_allclose(together.encode_texts(captions), alone.encode_texts(captions), atol=1e-5)
    assert (together.encode_images(images) * alone.encode_images(images)).sum(1).min() > 0.998


@pytest.mark.real_model
def test_merged_texts_are_rounded_up_to_few_lengths_and_keep_their_vectors(monkeypatch):
    captions = [row[0] for row in load_sample_scenes()[1][:4]]
    alone = Encoder(device="cpu", cache=False, batch_size=1).encode_texts(captions)
    lengths, call = set(), Layer.__call__

    def record(layer, states, *args, **options):
        lengths.add(states.shape[1])
        return call(layer, states, *args, **options)

    monkeypatch.setattr(Layer, "__call__", record)
    together = Encoder(device="cpu", cache=False).encode_texts(captions)
    assert {length % 8 for length in lengths} == {0}
    assert (together * alone).sum(axis=1).min() > 0.999


@pytest.mark.real_model
def test_the_shipped_words_are_the_models_own(passes):
    with np.load(_words.file_of(Encoder().name_or_folder)) as file:
        texts = [_words.WORD_PROMPT + word for word in file["words"][::400]]
    shipped = Encoder(device="cpu").encode_texts(texts)
    assert passes["texts"] == 0
    assert (shipped * Encoder(precision="float32").encode_texts(texts)).sum(axis=1).min() > 0.9998
