"""From any mode of a PIL image, and from arrays, to the RGB picture that a viewer shows."""

from __future__ import annotations

import io
import struct
import sys
from typing import Any

import numpy as np
from PIL import ExifTags, Image

MAX_PIXELS = 300_000_000

_CHANNELS = (1, 3, 4)
# A bicubic resize overshoots 0..1 at sharp edges: by this much at most, and on average.
_OVERSHOOT, _MEAN_OVERSHOOT = 0.3, 0.01
_APPEARANCE = ("icc_profile", "transparency")
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class ImageError(ValueError):
    """An image cannot be read."""


def is_array(value: Any) -> bool:
    """Tell whether ``value`` is a numeric array or a tensor, without importing torch."""
    if isinstance(value, np.ndarray):
        return value.dtype.kind in "biuf"
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def check_size(width: int, height: int) -> None:
    """Refuse an image with no pixels or too many."""
    if width * height == 0:
        raise ImageError("The image has no pixels. Replace or drop it.")
    if width * height > MAX_PIXELS:
        raise ImageError(
            f"The image has {width:,} x {height:,} pixels, and the limit is {MAX_PIXELS:,}. "
            "Scale it down first."
        )


def as_viewed(image: Image.Image) -> Image.Image:
    """Return the image upright, on white, in 8-bit RGB."""
    check_size(*image.size)
    image = _upright(image)
    if image.mode.startswith(("I", "F")):
        image = _from_deep_grey(image)
    elif image.mode == "CMYK" and "icc_profile" in image.info:
        image = _from_cmyk(image)
    if image.has_transparency_data:
        image = image.convert("LA") if image.mode == "La" else image
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def from_array(source: Any) -> Image.Image:
    """Return an array or a tensor as a PIL image."""
    array, is_tensor = source, not isinstance(source, np.ndarray)
    if is_tensor:
        array = source.detach().cpu()
        array = (array.float() if array.is_floating_point() else array).numpy()
    # If the channels could be first or last, they are first in a tensor and last in an array.
    if array.ndim == 3 and len(array) in _CHANNELS:
        is_row = len(array) == 1 and array.shape[2] in _CHANNELS
        if array.shape[2] not in _CHANNELS or (is_tensor and not is_row):
            array = np.moveaxis(array, 0, -1)
    if array.size == 0 or not (
        array.ndim == 2 or (array.ndim == 3 and array.shape[2] in _CHANNELS)
    ):
        raise ImageError(
            f"An array of shape {tuple(source.shape)} is no image. Pass (height, width), "
            "(height, width, channels) or (channels, height, width), with 1, 3 or 4 channels."
        )
    check_size(array.shape[1], array.shape[0])
    pixels = _to_bytes(array)
    return Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)


def lies_sideways(image: Image.Image) -> bool:
    """Tell whether ``as_viewed`` exchanges the image's width and height."""
    return _orientation(image) in (5, 6, 7, 8)


def _orientation(image: Image.Image) -> Any:
    try:
        return image.getexif().get(ExifTags.Base.Orientation)
    except (SyntaxError, ValueError, TypeError, OSError, struct.error, UserWarning):
        return None  # A viewer, too, ignores an EXIF block that it cannot read.


def _upright(image: Image.Image) -> Image.Image:
    """Return a turned copy. Pillow's own rewrites the EXIF block, and fails on any odd field."""
    if getattr(image, "tile", None) and (stored_size := getattr(image, "_tile_size", None)):
        # Pillow applies its own pixel limit to a TIFF unless the memory is there already.
        image.im = Image.new(image.mode, stored_size).im
    image.load()
    turn = _TURNS.get(_orientation(image))
    upright = image.copy() if turn is None else image.transpose(turn)
    upright.info = {key: value for key, value in image.info.items() if key in _APPEARANCE}
    return upright


def _to_bytes(array: np.ndarray) -> np.ndarray:
    if array.dtype == np.uint8:
        return array
    low, high, is_float = float(array.min()), float(array.max()), array.dtype.kind == "f"
    is_16_bit = array.dtype.kind == "u" and array.dtype.itemsize == 2
    top = 1 if array.dtype.kind in "bf" else 65535 if is_16_bit else 255
    if is_float and low >= -_OVERSHOOT and high <= 1 + _OVERSHOOT:
        clipped = array.astype(np.float32).clip(0, 1)
        if np.abs(clipped - array).mean() <= _MEAN_OVERSHOOT:
            return np.rint(clipped * 255).astype(np.uint8)
    if not np.isfinite([low, high]).all():
        advice = "Replace its NaN and infinite values."
    elif low < 0:
        advice = "It looks normalised for a model. Pass the image from before that step."
    elif high > top and is_float:
        advice = "Floats must lie in 0..1. If these are in 0..255, divide by 255."
    elif high > top:
        advice = "Integers must lie in 0..255. If it has 16 bits, convert it to uint16."
    elif is_16_bit and 0 < high <= 255:
        advice = "As 16 bits it would be black. If it has 8 bits, convert it to uint8."
    else:
        return np.rint(array.astype(np.float32) * (255 / top)).astype(np.uint8)
    raise ImageError(f"The {array.dtype} image runs from {low:.3g} to {high:.3g}. {advice}")


def _from_deep_grey(image: Image.Image) -> Image.Image:
    """Scale 16-bit and floating-point grey, which Pillow's own conversion would clip."""
    values = np.asarray(image)
    # Pillow widens some 16-bit files to the 32-bit mode "I".
    if image.mode.startswith("I;16") or (image.mode == "I" and 255 < values.max() < 2**16):
        grey = np.rint(values.clip(0) / np.float32(257)).astype(np.uint8)
    else:
        grey = _to_bytes(values)
    if "transparency" in image.info:
        grey = np.where(values == image.info["transparency"], np.uint8(255), grey)
    return Image.fromarray(grey)


def _from_cmyk(image: Image.Image) -> Image.Image:
    """Convert to RGB through the image's colour profile."""
    from PIL import ImageCms

    profiles = io.BytesIO(image.info["icc_profile"]), ImageCms.createProfile("sRGB")
    try:
        return ImageCms.profileToProfile(image, *profiles, outputMode="RGB") or image
    except ImageCms.PyCMSError:
        return image  # A viewer, too, ignores a profile that it cannot use.
