"""A loaded model that its user has adapted gives its own vectors."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from toys import Plain, noise

from structscore import CropSegmentScorer, Encoder
from structscore.encoders._api import open_embeddings

IMAGES = [noise(0), noise(1, (97, 260))]
TEXTS = ["a red cat", "a blue dog"]


def encoder_of(plain):
    return Encoder.from_model(plain.model, plain.processor)


class Adapter(torch.nn.Module):
    """Like peft's for an attention: it shows the base's weights, and adds its own to run."""

    def __init__(self, base):
        super().__init__()
        self.base = base
        self.change = torch.randn(96, 32, generator=torch.Generator().manual_seed(0)) * 0.2

    def __getattr__(self, name):
        base = self._modules["base"]
        return base if name == "base" else getattr(base, name)

    def add(self, sign):
        weight = self.base.in_proj_weight.data.add_(sign * self.change).clone()
        self.base.in_proj_weight = torch.nn.Parameter(weight, requires_grad=False)

    def forward(self, *inputs, **options):
        self.add(1)
        output = self.base(*inputs, **options)
        self.add(-1)
        return output


@pytest.mark.parametrize("regions", ["patches", "pooled"])
def test_an_adapter_on_the_pooling_attention_scores_as_its_merged_model(tiny_siglip, regions):
    adapted, merged = Plain(tiny_siglip), Plain(tiny_siglip)
    head = adapted.model.vision_model.head
    weight, head.attention = head.attention.in_proj_weight, Adapter(head.attention)
    Adapter(merged.model.vision_model.head.attention).add(1)
    actual, expected, base = (
        CropSegmentScorer(encoder_of(each), regions=regions).similarity(IMAGES, TEXTS)
        for each in (adapted, merged, Plain(tiny_siglip))
    )
    assert_allclose(actual, expected, atol=1e-4)
    assert not np.allclose(actual, base, atol=1e-2)
    assert head.attention.in_proj_weight is weight
    assert torch.equal(weight, Plain(tiny_siglip).model.vision_model.head.attention.in_proj_weight)


@pytest.mark.parametrize("model", ["tiny_siglip", "tiny_clip"])
@pytest.mark.parametrize("where", ["last layer", "tower", "methods"])
def test_code_around_the_towers_counts(model, where, request):
    plain = Plain(request.getfixturevalue(model))
    network, before = plain.model, (plain.images(IMAGES), plain.texts(TEXTS))

    def turned(output):
        if isinstance(output, torch.Tensor):
            return output.roll(1, -1)
        output.pooler_output = turned(output.pooler_output)
        return output

    if where == "methods":
        for name in ("get_image_features", "get_text_features"):
            own = getattr(network, name)
            setattr(network, name, lambda *args, own=own, **more: turned(own(*args, **more)))
    else:
        parts = network.vision_model, network.text_model
        if where == "last layer":
            parts = [list(part.children())[-1] for part in parts]
        for part in parts:
            part.register_forward_hook(lambda module, inputs, output: turned(output))
    actual = encoder_of(plain).encode_images(IMAGES), encoder_of(plain).encode_texts(TEXTS)
    assert_allclose(actual, [plain.images(IMAGES), plain.texts(TEXTS)], atol=1e-4)
    assert np.abs(np.subtract(actual, before)).max(axis=-1).min() > 0.01


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_hook_that_only_watches_leaves_the_word_maps(tiny_siglip, dtype):
    plain = Plain(tiny_siglip)
    plain.model.to(dtype).vision_model.head.register_forward_hook(lambda *args: None)
    assert open_embeddings(encoder_of(plain)).can_pool


@pytest.mark.parametrize("model", ["tiny_siglip", "tiny_clip"])
@pytest.mark.parametrize("part", ["post_layernorm", "embeddings", "encoder"])
def test_weights_of_mixed_precisions_run_and_stay_as_they_are(model, part, request):
    plain = Plain(request.getfixturevalue(model))
    expected = plain.images(IMAGES)
    getattr(plain.model.bfloat16().vision_model, part).float()
    dtypes = [weight.dtype for weight in plain.model.parameters()]
    assert (encoder_of(plain).encode_images(IMAGES) * expected).sum(axis=1).min() > 0.99
    assert [weight.dtype for weight in plain.model.parameters()] == dtypes
