"""Triangle meshes of the three shapes, with rounded edges that catch the light."""

from __future__ import annotations

from functools import cache

import numpy as np
from numpy.typing import NDArray

_BEVEL = 0.1


@cache
def unit_mesh(shape: str) -> tuple[NDArray, NDArray, NDArray]:
    """Return the vertices, their normals and the faces of a shape that fills [-1, 1] on each axis.

    A cube or a cylinder is a small globe, cut into eighths and pulled apart.
    """
    # Each cut has its angle twice, once for either side.
    steps = 3 if shape == "cube" else 10
    quarter = np.linspace(0, np.pi / 2, steps + 1)
    longitudes = np.concatenate([quarter + k * np.pi / 2 for k in range(4)])
    latitudes = np.concatenate([[-np.pi / 2], quarter - np.pi / 2, quarter, [np.pi / 2]])
    lat, lon = np.meshgrid(latitudes, longitudes, indexing="ij")
    normals = np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], -1)

    core = np.zeros_like(normals)
    core[..., 2] = np.repeat([-1, 1], steps + 2)[:, None]
    if shape == "cube":
        core[1:-1, :, :2] = np.repeat([(1, 1), (-1, 1), (-1, -1), (1, -1)], steps + 1, axis=0)
    else:
        core[1:-1, :, :2] = np.stack([np.cos(longitudes), np.sin(longitudes)], -1)
    vertices = normals if shape == "sphere" else (1 - _BEVEL) * core + _BEVEL * normals

    grid = np.arange(lat.size).reshape(lat.shape)
    east = np.roll(grid, -1, axis=1)
    triangles = [(grid[:-1], east[:-1], east[1:]), (grid[:-1], east[1:], grid[1:])]
    faces = np.concatenate([np.stack(corners, -1).reshape(-1, 3) for corners in triangles])
    return vertices.reshape(-1, 3), normals.reshape(-1, 3), faces


def to_ply(vertices: NDArray, normals: NDArray, faces: NDArray) -> bytes:
    """Return a mesh as a binary PLY file."""
    header = [
        "ply",
        "format binary_little_endian 1.0",
        f"element vertex {len(vertices)}",
        *(f"property float {name}" for name in ("x", "y", "z", "nx", "ny", "nz")),
        f"element face {len(faces)}",
        "property list int int vertex_indices",
        "end_header\n",
    ]
    points = np.hstack([vertices, normals]).astype("<f4")
    triangles = np.insert(faces, 0, 3, axis=1).astype("<i4")
    return "\n".join(header).encode() + points.tobytes() + triangles.tobytes()
