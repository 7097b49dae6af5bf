"""Patches against plain transformers, and maps against sums done by hand."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from toys import Plain, noise

from structscore import CropSegmentScorer, Encoder, Segments
from structscore.evidence._reference import NOUNS
from structscore.heads._api import find_head
from structscore.regions._api import encode_images
from structscore.regions._view import View, patch_boxes
from structscore.samples._identity import identify_images


def plain_patches(plain, image):
    pixels = plain.processor(images=[image], return_tensors="pt")["pixel_values"]
    tower = plain.model.vision_model
    attention, tokens = tower.head.attention, tower(pixels).last_hidden_state[0]
    weight, bias = attention.in_proj_weight.chunk(3)[2], attention.in_proj_bias.chunk(3)[2]
    return plain.unit(attention.out_proj(torch.nn.functional.linear(tokens, weight, bias)))


def grid_view(side, crops=((0, 0, 224, 224),)):
    return View(patch_boxes(side**2), None, np.array(crops), None, None)


def test_patches_are_the_heads_value_and_output_projections(tiny_siglip):
    scorer = CropSegmentScorer(Encoder(tiny_siglip, precision="float32"), regions="patches")
    [(_, view)] = scorer._open().regions.each(list(identify_images([noise(0)])))
    plain = Plain(tiny_siglip)
    assert_allclose(view.vectors, plain_patches(plain, noise(0)), atol=1e-5)
    assert_allclose(view.whole, plain.images([noise(0)])[0], atol=1e-5)
    assert view.boxes[5].tolist() == [56, 56, 112, 112]


def test_a_segment_is_a_phrase_and_gains_what_its_best_crop_adds_to_the_whole_image(tiny_siglip):
    plain, caption = Plain(tiny_siglip), Segments.from_graph("pets", {"cat": ["red"]})
    centre = plain.texts([f"a photo of a {noun}" for noun in NOUNS.split()]).mean(axis=0)
    phrases, patches = plain.texts(["red cat", "pets"]), plain_patches(plain, noise(0))
    halves = patches.reshape(2, 8, -1).mean(axis=1) - patches.mean(axis=0)
    weights, cosines = find_head("tiny", "patches").weights, phrases @ plain.images([noise(0)])[0]
    added = weights["crop_gain"] * (halves @ (phrases - centre).T).max(axis=0)
    expected = (cosines[-1] + added).mean()
    scorer = CropSegmentScorer(
        Encoder(tiny_siglip, precision="float32"),
        regions="patches",
        crop_sizes=[(224, 112)],
        overlap=False,
        global_weight=0,
        foil_weight=0,
    )
    assert scorer.similarity([noise(0)], [caption]).item() == pytest.approx(expected, abs=1e-5)


def test_a_crops_similarity_weighs_the_patches_by_its_share_of_them():
    view = View(patch_boxes(4), np.ones((4, 1)), np.array([(0, 0, 168, 112)]), np.ones(1), None)
    a_map, pooling = torch.tensor([3.0, 6, 100, 100]), encode_images([view], "cpu", [()]).pooling
    assert (a_map @ pooling + a_map.mean()).item() == pytest.approx(4)


def test_the_box_frames_the_heaviest_area_and_not_a_lone_spike():
    grid = np.zeros((14, 14), dtype=np.float32)
    grid[4:10, 2:6], grid[12, 12] = 1, 2
    assert_allclose(grid_view(14).box_of(grid.ravel()), [32, 64, 96, 160], atol=4)
    assert grid_view(14).box_of(np.zeros(196, dtype=np.float32)).tolist() == [0, 0, 224, 224]
