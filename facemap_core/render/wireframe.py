"""The edges of the visible triangles."""

from __future__ import annotations

import numpy as np

from facemap_core.base.kernels import kernel
from facemap_core.mesh.world import Surface
from facemap_core.render.camera import Camera
from facemap_core.render.raster import Fragments


def edge_cover(surface: Surface, fragments: Fragments, camera: Camera, width: float = 1.0) -> np.ndarray:
    """For each covered pixel, the share of it that lines of `width` pixels along the edges cover."""
    screen = np.ascontiguousarray(camera.project(surface.points)[:, :2], np.float32)
    return _cover(screen, surface.triangles, *fragments.hits, width)


@kernel
def _cover(
    screen: np.ndarray, triangles: np.ndarray, shown: np.ndarray, weights: np.ndarray, width: float
) -> np.ndarray:
    cover = np.empty(len(shown), np.float32)
    for pixel in range(len(shown)):
        nearest = np.inf
        for corner in range(3):
            face = shown[pixel]
            a, b, c = triangles[face, corner], triangles[face, (corner + 1) % 3], triangles[face, (corner + 2) % 3]
            x, y = screen[c, 0] - screen[b, 0], screen[c, 1] - screen[b, 1]
            height = abs(x * (screen[a, 1] - screen[b, 1]) - y * (screen[a, 0] - screen[b, 0]))
            nearest = min(nearest, weights[pixel, corner] * height / np.sqrt(x * x + y * y + 1e-12))
        cover[pixel] = min(max(width / 2 + 0.5 - nearest, 0.0), 1.0)
    return cover
