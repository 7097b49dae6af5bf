"""Embeddings against plain transformers."""

import random
import string

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from toys import Plain, noise, save_tiny_siglip

from structscore import Encoder
from structscore.encoders._api import open_embeddings
from structscore.encoders._tuned import linear
from structscore.samples._identity import identify_images

IMAGES = [noise(0), noise(1, (97, 260)), noise(2, (20, 20))]
TEXTS = ["a red cat.", "two dogs on a blue rug", "dog " * 100]


@pytest.fixture(
    params=[
        "tiny_siglip",
        "tiny_clip",
        pytest.param("google/siglip2-base-patch16-224", marks=pytest.mark.real_model),
        pytest.param("google/siglip-base-patch16-224", marks=pytest.mark.real_model),
    ]
)
def source(request):
    return request.param if "/" in request.param else request.getfixturevalue(request.param)


def test_float32_equals_plain_transformers(source):
    encoder, plain = Encoder(source, precision="float32"), Plain(source)
    assert_allclose(encoder.encode_images(IMAGES), plain.images(IMAGES), atol=1e-4)
    assert_allclose(encoder.encode_texts(TEXTS[:2]), plain.texts(TEXTS[:2]), atol=1e-4)
    assert_allclose(encoder.encode_texts([" A  Red CAT.\n"]), plain.texts(TEXTS[:1]), atol=1e-4)
    with pytest.warns(UserWarning, match="1 text"):
        assert_allclose(encoder.encode_texts(TEXTS[2:]), plain.texts(TEXTS[2:]), atol=1e-4)


@pytest.mark.real_model
def test_siglip_2_has_the_token_ids_of_transformers():
    from transformers import AutoTokenizer

    texts = ["a cat .", "一只黑猫", "größe 42 ½", "🐶<eos><pad> x", "", "\u200b", "dog " * 100]
    generator, letters = random.Random(0), string.printable[:95] + "aeiou " * 9
    texts += ["".join(generator.choices(letters, k=n % 90)).strip() for n in range(2000)]
    model = Encoder()._open_model()
    options = {"padding": "max_length", "truncation": True, "max_length": 64}
    expected = AutoTokenizer.from_pretrained(model.name)(texts, **options)["input_ids"]
    assert model.tokenizer.pad(model.tokenizer(texts, 64), 64) == expected


@pytest.mark.parametrize("packs", [False, True])
def test_both_kinds_of_linear_layer_equal_plain_transformers(tmp_path, monkeypatch, packs):
    """Each machine takes only one of these paths."""
    if packs and not torch.backends.mkldnn.is_available():
        pytest.skip("no oneDNN")
    monkeypatch.setattr(linear, "_gains_by_packing", lambda dtype: packs)
    folder = save_tiny_siglip(tmp_path)
    encoder, plain = Encoder(folder, precision="float32"), Plain(folder)
    assert_allclose(encoder.encode_images(IMAGES), plain.images(IMAGES), atol=1e-4)
    assert_allclose(encoder.encode_texts(TEXTS[:2]), plain.texts(TEXTS[:2]), atol=1e-4)


@pytest.mark.parametrize("model", ["tiny_siglip", "tiny_clip"])
@pytest.mark.parametrize(
    ("device", "precision"),
    [("cpu", "bfloat16"), ("cpu", "float16"), ("cuda", "auto"), ("mps", "auto")],
)
def test_other_devices_and_precisions_stay_close(model, device, precision, request):
    if not getattr(torch, device).is_available():
        pytest.skip(f"no {device} device")
    folder = request.getfixturevalue(model)
    exact = Encoder(folder, device="cpu", precision="float32")
    other = Encoder(folder, device=device, precision=precision, cache=device == "cpu")
    for method, inputs in [("encode_images", IMAGES), ("encode_texts", TEXTS[:2])]:
        expected, actual = getattr(exact, method)(inputs), getattr(other, method)(inputs)
        assert actual.dtype == np.float32
        assert (expected * actual).sum(axis=1).min() > 0.995
        assert device != "cpu" or not np.array_equal(expected, actual)


@pytest.mark.parametrize("image_size", [32, 36])
@pytest.mark.parametrize("runtime", ["auto", "transformers"])
def test_pooling_equals_the_head_under_an_attention_bias(tmp_path, image_size, runtime):
    folder = save_tiny_siglip(tmp_path, image_size)
    plain, image = Plain(folder), noise(3)
    boxes = np.array([[0, 0, 224, 224], [0, 0, 56, 112], [16, 48, 48, 80], [84, 28, 196, 84]])
    tower = plain.model.vision_model
    pixels = plain.processor(images=[image], return_tensors="pt")["pixel_values"]
    tokens = tower(pixels).last_hidden_state
    expected = []
    for left, top, right, bottom in boxes:
        # On a canvas of 224 * image_size points a side, boxes and patches both align exactly.
        across, down = np.zeros((2, 224 * image_size))
        across[left * image_size : right * image_size] = 1
        down[top * image_size : bottom * image_size] = 1
        across, down = (line[: 224 * 32].reshape(4, -1).mean(axis=1) for line in (across, down))
        bias = torch.tensor(np.outer(down, across).reshape(1, -1)).float().log()
        pooled = tower.head.attention(tower.head.probe, tokens, tokens, attn_mask=bias)[0]
        expected.append(plain.unit(pooled + tower.head.mlp(tower.head.layernorm(pooled)))[0, 0])

    embeddings = open_embeddings(Encoder(folder, precision="float32", runtime=runtime))
    [actual] = embeddings.pooled_regions(list(identify_images([image])), boxes)
    assert_allclose(actual, expected, atol=1e-4)
    assert_allclose(actual[:1], plain.images([image]), atol=1e-4)
