"""FoundBoxes on a plain background."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image, ImageDraw
from toys import draw, static

from structscore.regions._outline import edge_map, find_discs

DISCS = [("cat", 60, 60, 30), ("dog", 112, 60, 22), ("hat", 150, 170, 14)]


def with_frame(image):
    ImageDraw.Draw(image).rectangle([0, 0, 223, 223], outline="white", width=6)
    return image


def with_grain(image):
    grains = np.random.default_rng(0).integers(60, size=(112, 112, 1)).repeat(2, 0).repeat(2, 1)
    return Image.fromarray((np.asarray(image) + grains).clip(0, 255).astype(np.uint8))


@pytest.mark.parametrize("change", [lambda image: image, with_frame, with_grain])
def test_things_are_the_drawn_discs_also_where_they_touch(change):
    things = find_discs(edge_map(change(draw(*DISCS))))
    expected = np.array([disc[1:] for disc in DISCS])
    assert_allclose(things[:, :2], expected[:, :2], atol=4)
    assert_allclose(things[:, 2], expected[:, 2] + 5, atol=4)  # Edges are about a cell wide.


@pytest.mark.parametrize("image", [static(), Image.new("RGB", (300, 1), "white")])
def test_busy_and_blank_pictures_have_no_things(image):
    assert len(find_discs(edge_map(image))) == 0
