"""The scenes as pixels."""

import sys

import numpy as np
import pytest

from structscore.datasets import load_sample_scenes, make_swap_scenes
from structscore.datasets._scenes.rendering import Renderer
from structscore.datasets._scenes.stage import COLORS, SHAPES, Solid
from structscore.datasets._scenes.swaps import _seed


@pytest.fixture(scope="module")
def scenes():
    return make_swap_scenes("colour", 2, random_state=0)


def nearest_color(image, box):
    mean = np.asarray(image.crop(box), dtype=float).mean(axis=(0, 1))
    if np.ptp(mean) < 2:
        return "gray"
    hues = {name: np.subtract(rgb, np.mean(rgb)) for name, rgb in COLORS.items() if name != "gray"}
    return max(hues, key=lambda name: mean @ hues[name] / np.linalg.norm(hues[name]))


def test_the_result_is_shaped_like_the_sample(scenes):
    assert set(vars(scenes)) == {*vars(load_sample_scenes()), "objects"}
    assert scenes.ids == ["color_000", "color_001"]
    assert scenes.tags == ["color", "color"]
    assert scenes.segments[0][0] == ["blue cube", "cyan cylinder", scenes.captions[0][0]]
    assert {(im.mode, im.size) for pair in scenes.images for im in pair} == {("RGB", (224, 224))}


def test_each_box_holds_the_color_that_the_caption_names(scenes):
    for i, k in np.ndindex(2, 2):
        image, objects = scenes.images[i][k], scenes.objects[i][k]
        seen = [f"a {nearest_color(image, o['box'])} {o['shape']}" for o in objects]
        assert " and ".join(seen) == scenes.captions[i][k]


def test_the_two_images_are_equal_outside_the_boxes(scenes):
    for (one, other), (objects, _) in zip(scenes.images, scenes.objects, strict=True):
        difference = np.abs(np.asarray(one, dtype=int) - np.asarray(other))
        for left, top, right, bottom in (o["box"] for o in objects):
            assert difference[top:bottom, left:right].max() > 30
            difference[top:bottom, left:right] = 0
        assert difference.max() <= 1


def test_an_instance_depends_neither_on_n_nor_on_the_active_variant(scenes):
    import mitsuba

    mitsuba.set_variant("scalar_spectral")
    images, captions = make_swap_scenes("color", 1, 0)
    assert mitsuba.variant() == "scalar_spectral"
    assert captions == scenes.captions[:1]
    np.testing.assert_array_equal(images[0], scenes.images[0])


def test_solids_fill_their_boxes_and_only_metal_shines():
    solids = [
        Solid(shape, "blue", "large", material, turn=40, x=x, y=y)
        for shape, x in zip(SHAPES, (-1.8, 0, 1.8), strict=True)
        for material, y in [("metal", 2.2), ("rubber", -1.5)]
    ]
    pixels = np.asarray(Renderer().render(solids), dtype=int)
    floor = np.ones((224, 224), dtype=bool)
    for solid in solids:
        left, top, right, bottom = solid.box
        floor[top:bottom, left:right] = False
        crop = pixels[top:bottom, left:right]
        blue = crop[..., 2] > crop[..., 0] + 20
        rows, columns = np.nonzero(blue)
        margins = rows.min(), columns.min(), len(blue) - rows.max(), blue.shape[1] - columns.max()
        assert max(margins) <= 4, solid
        assert (crop[blue, 2].max() == 255) == (solid.material == "metal"), solid
    assert np.ptp(pixels[floor], axis=1).max() == 0
    assert pixels[floor].max() < 180, "a firefly"


def test_a_random_state_instance_is_consumed():
    rng = np.random.RandomState(3)
    assert _seed(rng) == _seed(np.random.RandomState(3)) != _seed(rng)


def test_without_mitsuba_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "mitsuba", None)
    with pytest.raises(ImportError, match=r"structscore\[render\]"):
        make_swap_scenes("color", 1)


@pytest.mark.parametrize(
    ("name", "value"),
    [("variant", "shape"), ("n", 0), ("n", 1.5), ("random_state", -1)],
)
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises(ValueError, match=f"^{name} must be .*; got {value!r}"):
        make_swap_scenes(**{name: value})
