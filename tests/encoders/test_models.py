"""Loaded models, other architectures, patches from CLIP and from users, and the two runtimes."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from toys import Plain, Spotter, draw, noise, save_tiny_chinese_clip, save_tiny_naflex, scene

from structscore import CropSegmentScorer, Encoder, GlobalScorer, ImageIndex, _once
from structscore.encoders import _encoder, _hardware
from structscore.encoders._api import model_identity, open_embeddings
from structscore.encoders._weights import fingerprint
from structscore.inspection import explain
from structscore.samples._identity import identify_images

IMAGES = [noise(0), noise(1, (97, 260)), noise(2, (20, 20)), noise(3)]
CAPTIONS = ["a red cat", "a blue cat and a dog", "a red dog", "a blue dog"]


def patches(encoder, images):
    return np.stack(list(open_embeddings(encoder).patch_regions(list(identify_images(images)))))


def loaded(folder, **params):
    plain = Plain(folder)
    return Encoder.from_model(plain.model, plain.processor, **params), plain


@pytest.mark.parametrize("save", [save_tiny_naflex, save_tiny_chinese_clip])
def test_other_architectures_equal_transformers_on_each_input_alone(save, tiny_siglip, tmp_path):
    from_model, plain = loaded(save(tmp_path, tiny_siglip))
    is_naflex, model = save is save_tiny_naflex, plain.model
    images, texts = [], []
    for image, text in zip(IMAGES, CAPTIONS, strict=True):
        pixels = plain.processor.image_processor([image], return_tensors="pt")
        images.append(plain.unit(model.get_image_features(**pixels))[0])
        padding = {"padding": "max_length", "max_length": 64} if is_naflex else {}
        ids = plain.processor.tokenizer([text], return_tensors="pt", **padding)["input_ids"]
        texts.append(plain.unit(model.get_text_features(input_ids=ids))[0])
    assert len(np.unique(texts, axis=0)) == len(CAPTIONS)
    for encoder in (Encoder(tmp_path, precision="float32"), from_model):
        assert_allclose(encoder.encode_images(IMAGES), images, atol=1e-4)
        assert_allclose(encoder.encode_texts(CAPTIONS), texts, atol=1e-4)
        with pytest.warns(UserWarning, match="1 text"):
            encoder.encode_texts(["dog " * 600])
    scorer = CropSegmentScorer(tmp_path, crop_sizes=[(112, 224)], foil_weight=0)
    assert scorer.fit(IMAGES).regions_ == "exact"
    assert np.isfinite(scorer.similarity([noise(0, (9, 3))], CAPTIONS)).all()


def test_clips_patches_are_the_last_layers_query_query_attention(tiny_clip):
    plain = Plain(tiny_clip)
    tower = plain.model.vision_model
    pixels = plain.processor(images=IMAGES, return_tensors="pt")["pixel_values"]
    last = tower.encoder.layers[-1]
    states = last.layer_norm1(tower(pixels, output_hidden_states=True).hidden_states[-2])
    queries, values = last.self_attn.q_proj(states), last.self_attn.v_proj(states)
    heads = [
        (query @ query.mT / 8**0.5).softmax(dim=-1) @ value
        for query, value in zip(queries.split(8, -1), values.split(8, -1), strict=True)
    ]
    tokens = tower.post_layernorm(last.self_attn.out_proj(torch.cat(heads, dim=-1)))
    actual = patches(Encoder(tiny_clip, precision="float32"), IMAGES)
    expected = plain.unit(plain.model.visual_projection(tokens[:, 1:]))
    assert_allclose(actual[:, :-1], expected, atol=1e-4)
    assert_allclose(actual[:, -1], plain.images(IMAGES), atol=1e-4)


def test_clips_boxes_lie_in_the_centre_square_of_an_oblong_picture(tiny_clip):
    square, wide = noise(0, (32, 32)), noise(1, (96, 32))
    wide.paste(square, (32, 0))
    scorer = CropSegmentScorer(Encoder(tiny_clip, precision="float32"), regions="patches")
    alone, within = (explain(scorer, image, "a cat left of a dog") for image in (square, wide))
    assert within.score == pytest.approx(alone.score, abs=1e-5)
    corners = ["left", "top", "right", "bottom"]
    assert_array_equal(within.claims[corners], alone.claims[corners] + [32, 0, 32, 0])


def test_the_notice_about_exact_crops_offers_clips_patches_as_unmeasured(tiny_clip, caplog):
    scorer = CropSegmentScorer(Encoder(tiny_clip, cache=False, batch_size=300), foil_weight=0)
    scorer.similarity(IMAGES[:2], ["cat"])
    assert "regions='patches' takes one pass; its accuracy with this model is unm" in caplog.text


class PatchSpotter(Spotter):
    def __init__(self, center_crop=False):
        self.center_crop, self.passes = center_crop, 0

    def encode_images(self, images):
        self.passes += len(images)
        return super().encode_images(images)

    def encode_patches(self, images):
        grids = []
        for image in images:
            margin = (image.width - image.height) // 2 * self.center_crop
            seen = image.crop((margin, 0, image.width - margin, image.height))
            colours = np.asarray(seen.resize((8, 8), Image.Resampling.BOX)).reshape(-1, 3) / 255
            grids.append(np.column_stack([colours, np.full(64, 0.1)]))
        return self.encode_images(images), np.stack(grids)


@pytest.mark.parametrize("center_crop", [False, True])
def test_an_own_encoders_patches_cost_one_pass_and_find_things(center_crop):
    encoder, background = PatchSpotter(center_crop), Image.new("RGB", (448, 224))
    image = draw(("cat", 160, 60, 40), ("dog", 290, 170, 40), background=background)
    scorer = CropSegmentScorer(encoder).fit([image])
    true, false = scorer.similarity([image], ["a cat left of a dog", "a dog left of a cat"])[0]
    assert (scorer.regions_, encoder.passes) == ("patches", 1)
    assert true > false
    claims = explain(scorer, image, "a cat and a dog").claims.query("kind == 'object'")
    centres = (claims[["left", "top"]].to_numpy() + claims[["right", "bottom"]].to_numpy()) / 2
    assert_allclose(centres, [[160, 60], [290, 170]], atol=15)


@pytest.mark.parametrize(
    ("output", "message"),
    [
        (np.ones((1, 4, 4)), "a tuple of two arrays"),
        ((np.ones((1, 4)), np.ones((1, 5, 4))), r"\(1, 5, 4\).*no class token"),
        ((np.ones((1, 4)), np.ones((1, 4, 7))), "space of the text vectors"),
        ((np.ones((1, 4)), np.full((1, 4, 4), np.nan)), "NaN"),
    ],
)
def test_bad_patches_are_named(output, message):
    encoder = PatchSpotter()
    encoder.encode_patches = lambda images: output
    with pytest.raises((TypeError, ValueError), match=f"PatchSpotter.*{message}"):
        CropSegmentScorer(encoder).similarity([noise(0)], ["a cat"])


@pytest.mark.parametrize(
    ("model", "regions"),
    [("tiny_siglip", "patches"), ("tiny_siglip", "pooled"), ("tiny_clip", "patches")],
)
def test_a_loaded_model_scores_as_its_folder_does_even_in_training(model, regions, request):
    folder = request.getfixturevalue(model)
    encoder, plain = loaded(folder)
    plain.model.train().requires_grad_(True).text_model.encoder.eval()
    plain.model.vision_model.encoder.layers[0].self_attn.dropout = 0.5
    modes = [module.training for module in plain.model.modules()]
    actual, expected = (
        CropSegmentScorer(each, regions=regions).similarity(IMAGES, CAPTIONS)
        for each in (encoder, Encoder(folder, precision="float32"))
    )
    assert_allclose(actual, expected, atol=1e-4)
    assert [module.training for module in plain.model.modules()] == modes


@pytest.mark.parametrize("change", ["data", "swap", "processor", "switch"])
def test_a_changed_model_shares_no_vectors_with_its_past(tiny_siglip, tmp_path, change):
    encoder, plain = loaded(tiny_siglip, cache=tmp_path)
    before = encoder.encode_images(IMAGES)
    parent = Encoder.from_model(*copy.deepcopy((plain.model, plain.processor)), cache=tmp_path)
    layer = plain.model.vision_model.encoder.layers[0]
    if change == "data":  # torch does not count this as a change.
        layer.mlp.fc1.weight.data[:, 1] *= -1
    elif change == "swap":
        layer.mlp.fc1.bias.data = layer.mlp.fc1.bias.flip(0)
    elif change == "processor":
        plain.processor.image_processor.image_mean = [0.1, 0.2, 0.3]
    else:
        layer.layer_norm1.eps = 10.0
    after = encoder.encode_images(IMAGES)
    assert_allclose(after, plain.images(IMAGES), atol=1e-4)
    assert not np.allclose(after, before, atol=1e-3)
    assert_array_equal(parent.encode_images(IMAGES), before)


def test_a_fingerprint_sees_every_bit_and_its_place():
    weight = torch.randn(64, 1024, generator=torch.Generator().manual_seed(0))
    variants = [weight, weight.flip(0), weight.roll(2, 1), -weight, weight.view(128, 512)]
    for place in [(0, 0), (30, 1), (63, 1023), (slice(None), 1)]:
        for bit in (1, -(2**31)):
            variants.append(changed := weight.clone())
            changed.view(torch.int32)[place] ^= bit
    assert len({fingerprint([("w", variant)]) for variant in variants}) == len(variants)
    shifted = torch.cat([weight.new_zeros(1), weight.flatten()])[1:].view_as(weight)
    assert fingerprint([("w", shifted)]) == fingerprint([("w", weight)])


def test_clones_share_a_loaded_model_and_a_pickle_holds_it(tiny_siglip, passes, tmp_path):
    encoder, plain = loaded(tiny_siglip)
    scorer = CropSegmentScorer(encoder, regions="patches")
    assert clone(scorer).encoder.name_or_folder.model is plain.model
    grid = {"global_weight": [0.2, 0.8], "encoder__batch_size": [1, 2]}
    best = GridSearchCV(scorer, grid, cv=2, error_score="raise").fit(IMAGES, CAPTIONS)
    assert passes["images"] == len(IMAGES)
    restored = pickle.loads(pickle.dumps(best.best_estimator_))
    _once._objects.pop("embeddings")
    expected = best.best_estimator_.similarity(IMAGES, CAPTIONS)
    assert_allclose(restored.similarity(IMAGES, CAPTIONS), expected, atol=1e-5)

    ImageIndex(scorer).fit(IMAGES).save(tmp_path)
    assert len(ImageIndex.load(tmp_path, scorer=restored).ids_) == len(IMAGES)
    plain.model.vision_model.post_layernorm.bias.data += 1
    with pytest.raises(ValueError, match="Use the same model"):
        ImageIndex.load(tmp_path, scorer=scorer)


def test_what_is_no_loaded_model_or_would_have_to_be_converted_is_refused(tiny_siglip):
    encoder, plain = loaded(tiny_siglip)
    with pytest.raises(TypeError, match="both towers; got SiglipVision"):
        Encoder.from_model(plain.model.vision_model, plain.processor)
    with pytest.raises(TypeError, match="AutoProcessor"):
        Encoder.from_model(plain.model, plain.processor.tokenizer)
    for wrong in (GlobalScorer(plain.model), Encoder(plain.model)):
        with pytest.raises(TypeError, match="from_model"):
            wrong.fit(IMAGES)
    with pytest.raises(ValueError, match=r"in float32 on cpu.*model\.to"):
        clone(encoder).set_params(precision="bfloat16").fit(IMAGES)
    expected = patches(encoder, IMAGES)
    plain.model.bfloat16()
    assert encoder.describe()["precision"] == "bfloat16"
    assert 0.95 < (patches(encoder, IMAGES) * expected).sum(axis=-1).min() < 1 - 1e-6


def test_an_encoder_is_a_transformer_of_images_or_of_texts(tiny_siglip):
    encoder = Encoder(tiny_siglip, precision="float32")
    images = [scene(thing, size=(32, 32 + i)) for i in (0, 1) for thing in ("red cat", "blue dog")]
    labels = make_pipeline(encoder, KMeans(2, random_state=0)).fit(images).predict(images)
    assert labels[0] == labels[2] != labels[1] == labels[3]
    assert_array_equal(encoder.transform(CAPTIONS), encoder.encode_texts(CAPTIONS))
    table = pd.DataFrame({"photo": images}, index=list("abcd"))
    vectors = clone(encoder).set_output(transform="pandas").fit_transform(table)
    assert (list(vectors.index), vectors.columns[-1]) == (list("abcd"), "encoder31")
    assert_array_equal(vectors, encoder.encode_images(images))
    with pytest.raises(FileNotFoundError, match="Row 1 of X"):
        encoder.transform([images[0], "absent.jpg"])
    with pytest.raises(ValueError, match="a row of its own"):
        encoder.transform([["a cat", "a dog"]])


@pytest.mark.parametrize(("probe", "precision"), [("can_pack", "float32"), ("has_int8", "auto")])
def test_without_an_operator_it_says_so_once_and_takes_transformers(
    tiny_siglip, monkeypatch, caplog, probe, precision
):
    monkeypatch.setattr(_hardware, "_cpu_features", dict)
    for name in ("can_pack", "has_int8", "is_x86"):
        monkeypatch.setattr(_hardware, name, lambda *dtype: True)
    monkeypatch.setattr(_encoder, "DEFAULT_IDENTITY", model_identity(tiny_siglip))
    monkeypatch.delitem(_once._objects, "missing operators", raising=False)
    encoder = Encoder(tiny_siglip, device="cpu", precision=precision, cache=False)
    assert encoder.describe()["runtime"] == "tuned"
    plain = {"runtime": "transformers", "device": "cpu", "precision": "float32"}
    assert plain.items() < clone(encoder).set_params(runtime="transformers").describe().items()
    monkeypatch.setattr(_hardware, probe, lambda dtype: False)
    for namespace in ("mkldnn", "onednn"):
        monkeypatch.setattr(torch.ops, namespace, None)
    assert encoder.describe() == {"model": str(tiny_siglip), **plain}
    assert_allclose(encoder.encode_images(IMAGES), Plain(tiny_siglip).images(IMAGES), atol=1e-4)
    assert_allclose(encoder.encode_texts(CAPTIONS), Plain(tiny_siglip).texts(CAPTIONS), atol=1e-4)
    assert caplog.text.count("runs through transformers") == 1


def test_the_runtimes_share_no_vectors_in_half_precision(tiny_siglip):
    tuned = Encoder(tiny_siglip, device="cpu", precision="bfloat16")
    if tuned.describe()["runtime"] != "tuned":
        pytest.skip("no oneDNN")
    plain = clone(tuned).set_params(runtime="transformers")
    tuned.encode_images(IMAGES)
    expected = clone(plain).set_params(cache=False).encode_images(IMAGES)
    assert_array_equal(plain.encode_images(IMAGES), expected)
