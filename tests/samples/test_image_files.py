"""Every ordinary image reads as a viewer shows it."""

import io
import struct
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps
from toys import noise

from structscore import CropSegmentScorer, GlobalScorer
from structscore.samples import _images, _pixels
from structscore.samples._images import original_size, read_image
from structscore.samples._layout import read_samples
from structscore.samples._pixels import ImageError

PICTURE = noise(0, (40, 24))
RGB = np.asarray(PICTURE)
GREY = np.asarray(PICTURE.convert("L"))


def saved(image, form, **options):
    image.save(file := io.BytesIO(), form, **options)
    return file.getvalue()


def pixels(source):
    return np.asarray(read_image(source)).astype(int)


@pytest.mark.parametrize("form", ["PNG", "WEBP", "TIFF"])
def test_exif_rotation(form):
    exif = Image.Exif()
    exif[0x0112] = 6  # A viewer turns it a quarter clockwise.
    on_its_side = Image.fromarray(np.rot90(RGB))
    assert_array_equal(pixels(saved(on_its_side, form, exif=exif, lossless=True)), RGB)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_each_orientation_is_applied_once(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    source = saved(PICTURE, "JPEG", exif=exif)
    expected = ImageOps.exif_transpose(Image.open(io.BytesIO(source)))
    assert_array_equal(pixels(read_image(source)), expected)


def test_an_odd_exif_field_does_no_harm():
    fields = struct.pack("<HHIHH", 0x0112, 3, 1, 6, 0) + struct.pack("<HHI4s", 0x011A, 2, 3, b"72")
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + fields + bytes(4)
    assert read_image(saved(PICTURE, "JPEG", exif=exif)).size == PICTURE.size[::-1]


def test_transparency_is_shown_on_white():
    rgba = np.array([[[255, 0, 0, 255], [0, 0, 0, 0], [0, 0, 0, 128]]], dtype=np.uint8)
    expected = [[[255, 0, 0], [255, 255, 255], [127, 127, 127]]]
    for source in (rgba, saved(Image.fromarray(rgba), "PNG")):
        assert_array_equal(pixels(source), expected)
    palette = Image.fromarray(np.array([[0, 1]], dtype=np.uint8))
    palette.putpalette([255, 0, 0, 0, 0, 0])
    assert_array_equal(pixels(saved(palette, "GIF", transparency=1)), [expected[0][:2]])


@pytest.mark.parametrize("form", ["PNG", "TIFF", "PPM"])
def test_16_bit_grey_is_scaled_and_not_clipped(form):
    deep = GREY.astype(np.uint16) * 257
    assert_array_equal(pixels(saved(Image.fromarray(deep), form))[..., 1], GREY)
    assert_array_equal(pixels(deep)[..., 1], GREY)


def test_other_modes_and_the_first_frame():
    assert_array_equal(pixels(saved(Image.fromarray(GREY / np.float32(255)), "TIFF"))[..., 0], GREY)
    assert_array_equal(pixels(saved(PICTURE.convert("CMYK"), "TIFF")), RGB)
    assert_allclose(pixels(saved(PICTURE.convert("CMYK"), "JPEG", quality=100)), RGB, atol=4)
    frames = {"save_all": True, "append_images": [noise(1, PICTURE.size)], "lossless": True}
    for form in ("PNG", "WEBP", "TIFF"):
        assert_array_equal(pixels(saved(PICTURE, form, **frames)), RGB)


def test_avif_and_heic(monkeypatch):
    import pillow_heif

    pillow_heif.from_pillow(PICTURE).save(heic := io.BytesIO(), quality=95, chroma=444)
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "pillow_heif", None)
        with pytest.raises(ImageError, match=r"pip install 'structscore\[heic\]'"):
            read_image(b"\0\0\0\x18ftypheic" + bytes(40))
    for source in (heic.getvalue(), saved(PICTURE, "AVIF", quality=95, subsampling="4:4:4")):
        assert np.abs(pixels(source) - RGB).mean() < 8


def test_a_large_jpeg_and_a_copy_of_its_pixels_are_one_item():
    first, second = (saved(noise(seed, (900, 900)), "JPEG") for seed in range(2))
    images = [first, second, Image.open(io.BytesIO(first)), first]
    samples = read_samples(images, ["a cat"] * 4)
    assert samples.item_ids.tolist() == [0, 1, 0, 0]
    assert [samples.pictures[0].read(reduced).width for reduced in (False, True)] == [900, 450]


def test_upper_case_suffixes_and_other_alphabets(tmp_path, bag):
    PICTURE.save(path := tmp_path / "\u732b \u00e9.PNG")
    scores = GlobalScorer(bag).similarity([str(path), PICTURE], ["red cat"])
    assert scores[0] == scores[1]


def test_arrays_and_tensors_in_every_layout():
    import torch

    first = np.moveaxis(RGB, -1, 0)
    for array in (RGB, first, RGB / 255, first / np.float32(255), RGB.astype(int)):
        assert_array_equal(pixels(array), RGB)
        assert_array_equal(pixels(torch.tensor(array)), RGB)
    assert_array_equal(pixels(RGB[:1]), RGB[:1])
    assert_array_equal(pixels(torch.tensor(first[:, :5, :4])), RGB[:5, :4])


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (RGB / 127.5 - 1, "normalised"),
        (RGB.astype(float), "divide by 255"),
        (np.full((4, 5), np.nan), "NaN"),
        (RGB.astype(np.uint16), "convert it to uint8"),
        (RGB.astype(int) * 257, "convert it to uint16"),
        (RGB[None], "shape"),
    ],
)
def test_ambiguous_arrays_name_the_cause(array, cause):
    with pytest.raises(ImageError, match=cause):
        read_image(array)


@pytest.mark.parametrize("model", ["tiny_siglip", "tiny_clip"])
@pytest.mark.parametrize("size", [(1, 1), (200_000, 1), (3, 9000)])
def test_strips_score_like_a_square_of_their_colour(model, size, request):
    images = [Image.new("RGB", s, "orange") for s in (size, (50, 50))]
    folder = request.getfixturevalue(model)
    for scorer in (CropSegmentScorer, CropSegmentScorer.as_published):
        scores = scorer(folder, crop_sizes=[112]).similarity(images, ["a red cat and a blue dog"])
        assert scores[0] == pytest.approx(scores[1], abs=2e-3)


@pytest.mark.parametrize("side", [18_000, 30_000, 60_000])
def test_too_many_pixels_are_refused_from_the_header(side):
    limit = Image.MAX_IMAGE_PIXELS
    with pytest.raises(ImageError, match=f"{_pixels.MAX_PIXELS:,}.* Scale it down"):
        read_image(f"P5 {side} {side} 255 ".encode())
    assert limit == Image.MAX_IMAGE_PIXELS


@pytest.mark.parametrize("form", ["PNG", "JPEG", "TIFF", "BMP", "AVIF"])
def test_an_image_past_pillows_own_limit_is_read_and_the_limit_stands(monkeypatch, form):
    source, limits = saved(PICTURE, form), []
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 300)
    monkeypatch.setattr(_images, "_WORKING_PIXELS", 300)
    monkeypatch.setattr(_pixels, "check_size", lambda *size: limits.append(Image.MAX_IMAGE_PIXELS))
    image = read_image(source)
    assert (image.size, original_size(image), limits) == ((20, 12), (40, 24), [300])


@pytest.mark.parametrize("form", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize("junk", [b"junk", b"II*\0", b"MM\0*\0\0\0\x08\xff"])
def test_a_broken_exif_block_is_ignored(form, junk):
    source = saved(PICTURE, form, dpi=(72, 72), exif=b"Exif\0\0" + junk)
    assert_array_equal(pixels(source), pixels(saved(PICTURE, form)))


@pytest.mark.parametrize("form", ["JPEG", "PNG"])
def test_a_file_that_is_cut_short_is_refused(form):
    with pytest.raises(ImageError, match="cannot be read"):
        read_image(saved(PICTURE, form)[:-100])


def test_the_overshoot_of_a_bicubic_resize_is_clipped():
    import torch

    tensor = torch.tensor(np.moveaxis(RGB, -1, 0) / 255)[None]
    tensor[..., :2], tensor[..., 2:4] = 0, 1
    [resized] = torch.nn.functional.interpolate(tensor, scale_factor=3, mode="bicubic")
    assert resized.min() < -0.05 and resized.max() > 1.05
    assert_array_equal(pixels(resized), pixels(resized.clamp(0, 1)))
    with pytest.raises(ImageError, match="normalised"):
        read_image((tensor[0] - 0.45) / 0.23)


@pytest.mark.parametrize("stage", ["copy", "tobytes"])
def test_too_little_memory_is_not_the_images_fault(monkeypatch, tmp_path, bag, stage):
    def refuse(*args):
        raise MemoryError

    PICTURE.save(path := tmp_path / "large.png")
    monkeypatch.setattr(Image.Image, stage, refuse)
    with pytest.raises(MemoryError, match=r"large\.png.* does not fit in the memory"):
        GlobalScorer(bag, on_error="nan").similarity([path], ["red cat"])
