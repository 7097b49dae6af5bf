"""Render solids with Mitsuba 3.

A path tracer needs hundreds of samples a pixel to clear the fireflies that metal throws on the
floor. So only direct light is traced, in layers: the floor with its shadows at few samples, then
each solid alone, inside its box, at more. Boxes never overlap, so the layers need no depth order.
"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ...encoders._api import Box
from .meshes import to_ply, unit_mesh
from .stage import COLORS, EYE, FIELD_OF_VIEW, PIXELS, TARGET, Solid

_LAMP = (-4.0, -5.0, 9.0)
_GAMMA = 2.2
_FLOOR_SAMPLES, _SOLID_SAMPLES = 4, 9
_SHADOW_BLUR = 1.3  # Pixels.
# A flat mirror shows one even patch of the room and looks matte. Bowed normals show more of it.
_METAL_BULGE = 0.14


class Renderer:
    """Turns solids into a picture. Mitsuba's active variant is neither used nor changed."""

    def __init__(self) -> None:
        try:
            import mitsuba
        except ImportError as error:
            raise ImportError(
                "Rendering scenes needs Mitsuba 3. Run `pip install 'structscore[render]'`, or "
                "use load_sample_scenes(), which needs no renderer."
            ) from error
        self._mi = mitsuba.scalar_rgb
        self._parser = mitsuba.parser
        self._studio = mitsuba.Bitmap(_studio())

    def render(self, solids: Sequence[Solid]) -> Image.Image:
        """Return the RGB picture of solids whose boxes are in the frame and do not overlap."""
        from scipy.ndimage import gaussian_filter, maximum_filter

        layer = np.zeros((PIXELS, PIXELS, 4), dtype=np.float32)
        meshes = [self._mesh(solid) for solid in solids]
        for solid, mesh in zip(solids, meshes, strict=True):
            left, top, right, bottom = box = solid.box
            parts = [mesh, *self._lights(solid.material)]
            layer[top:bottom, left:right] = self._trace(parts, box, _SOLID_SAMPLES)
        cover = layer[..., 3]

        # Smooth the floor over its own pixels only, or the solids would bleed into it.
        floor = self._trace([*meshes, *self._floor()], (0, 0, PIXELS, PIXELS), _FLOOR_SAMPLES)[
            ..., 1
        ]
        bare = np.where(maximum_filter(cover, 2) > 0, np.float32(0), np.float32(1))
        weight = gaussian_filter(bare, _SHADOW_BLUR)
        floor = gaussian_filter(floor * bare, _SHADOW_BLUR) / np.maximum(weight, 1e-6)

        light = layer[..., :3] + ((1 - cover) * floor)[..., None]
        return Image.fromarray(np.rint(255 * light.clip(0, 1) ** (1 / _GAMMA)).astype(np.uint8))

    def _trace(self, parts: list[Any], box: Box, samples: int) -> NDArray[np.float32]:
        """Return the linear, premultiplied RGBA pixels of one box."""
        left, top, right, bottom = box
        film = {
            "type": "hdrfilm",
            "width": PIXELS,
            "height": PIXELS,
            "crop_offset_x": left,
            "crop_offset_y": top,
            "crop_width": right - left,
            "crop_height": bottom - top,
            "pixel_format": "rgba",
            "rfilter": {"type": "box"},
        }
        sensor = {
            "type": "perspective",
            "fov": FIELD_OF_VIEW,
            "to_world": self._facing(EYE, TARGET),
            "film": film,
            "sampler": {"type": "multijitter", "sample_count": samples},
        }
        # Blocks seed the sampler, and their default size depends on the number of cores.
        integrator = {"type": "direct", "hide_emitters": True, "block_size": 32}
        named = {f"part{i}": part for i, part in enumerate(parts)}
        scene = self._load({"type": "scene", "sensor": sensor, "integrator": integrator, **named})
        return np.array(scene.integrator().render(scene, sensor=0, seed=0))

    def _mesh(self, solid: Solid) -> Any:
        vertices, normals, faces = unit_mesh(solid.shape)
        color = (np.array(COLORS[solid.color]) / 255) ** _GAMMA
        if solid.material == "metal":
            normals = normals + _METAL_BULGE * vertices
            normals /= np.linalg.norm(normals, axis=1, keepdims=True)
            # The trace of white lets the brightest reflections burn out, as on polished metal.
            bsdf = {"type": "conductor", "specular_reflectance": _rgb(0.97 * color + 0.02)}
        else:
            bsdf = {"type": "diffuse", "reflectance": _rgb(color)}
        # Filling a mesh in memory goes through the active variant; reading a file does not.
        with TemporaryDirectory() as folder:
            path = Path(folder, "solid.ply")
            path.write_bytes(to_ply(solid.to_world(vertices), solid.rotate(normals), faces))
            return self._load({"type": "ply", "filename": str(path), "bsdf": bsdf})

    def _lights(self, material: str) -> list[dict[str, Any]]:
        if material == "metal":
            upright = self._mi.ScalarTransform4f().rotate((1, 0, 0), 90)
            return [{"type": "envmap", "bitmap": self._studio, "to_world": upright}]
        sun = {"type": "directional", "direction": [-x for x in _LAMP], "irradiance": _rgb(2.6)}
        return [sun, _sky(0.3)]

    def _floor(self) -> list[dict[str, Any]]:
        floor = {
            "type": "rectangle",
            "to_world": self._mi.ScalarTransform4f().scale(50),
            "bsdf": {"type": "diffuse", "reflectance": _rgb(0.5)},
        }
        lamp = {
            "type": "rectangle",
            "to_world": self._facing(_LAMP, (0, 0, 0)).scale(1.2),
            "emitter": {"type": "area", "radiance": _rgb(26)},
        }
        return [floor, lamp, _sky(0.26)]

    def _facing(self, origin: Sequence[float], target: Sequence[float]) -> Any:
        return self._mi.ScalarTransform4f().look_at(origin, target, (0, 0, 1))

    def _load(self, description: dict[str, Any]) -> Any:
        """Do what ``mitsuba.load_dict`` does, but in a variant of our choice."""
        config = self._parser.ParserConfig("scalar_rgb")
        config.parallel = config.merge_meshes = False
        state = self._parser.parse_dict(config, description)
        self._parser.transform_all(config, state)
        return self._parser.instantiate(config, state)


def _rgb(value: Any) -> dict[str, Any]:
    return {"type": "rgb", "value": np.broadcast_to(value, 3).astype(float).tolist()}


def _sky(radiance: float) -> dict[str, Any]:
    # Found by the surface's own cosine-weighted rays alone, an even sky adds no noise in the open.
    return {"type": "constant", "radiance": _rgb(radiance), "sampling_weight": 0.0}


def _studio() -> NDArray[np.float32]:
    """Return the room that metal reflects, by latitude and longitude: dim, with bright panels."""
    lat, lon = np.meshgrid(np.linspace(90, -90, 48), np.linspace(0, 360, 96), indexing="ij")

    def panel(latitude: float, longitude: float, height: float, width: float) -> Any:
        away = (lon - longitude + 180) % 360 - 180
        return np.exp(-(((lat - latitude) / height) ** 4) - (away / width) ** 4)

    floor = 0.4 + 0.3 * np.cos(np.radians(lat)) * np.cos(np.radians(2 * lon - 20))
    walls = 0.1 + 0.7 * np.sin(np.radians(lat)) ** 2
    room = np.where(lat < -4, floor, walls)
    room += 22 * panel(48, 40, 12, 20) + 10 * panel(35, 300, 9, 12) + 2 * panel(38, 195, 7, 25)
    room += 7 * panel(-28, 65, 18, 7)
    return np.repeat(room[..., None], 3, axis=2).astype(np.float32)
