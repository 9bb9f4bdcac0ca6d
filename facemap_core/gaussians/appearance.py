"""How a surface is to look as splats, which no viewer lights."""

from __future__ import annotations

from dataclasses import replace

import cv2
import numpy as np

from facemap_core.image.colour import to_srgb
from facemap_core.importance.chart import is_painted
from facemap_core.mesh.geometry import interpolate, unit
from facemap_core.mesh.world import Surface
from facemap_core.render.camera import Camera
from facemap_core.render.shading import Renderer

_TEXTURE_SIZE = 2048
# Directions, each times its strength: a key from above +Z, a fill, and one from behind.
_LIGHTS = np.array([[-0.27, 0.36, 0.6], [0.22, 0.0, 0.1], [0.1, 0.3, -0.4]], np.float32)
_AMBIENT = 0.25


class Appearance:
    """The surface's base colour, which is the same from every side, with or without a light baked in."""

    def __init__(self, surface: Surface, light: str = "auto") -> None:
        """`light` is "none", "studio", or "auto": studio for a surface without texture or vertex colours."""
        self.surface, self.renderer = surface, Renderer(surface, _TEXTURE_SIZE)
        self._lit = light == "studio" or (light == "auto" and not is_painted(surface))
        firsts = np.unique(surface.face_materials, return_index=True)[1]
        self.at(firsts, np.full((len(firsts), 3), 1 / 3))  # decodes each texture before threads can race to

    def normals(self, triangle: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return unit(interpolate(self.surface.normals, self.surface.corners.take(triangle, axis=0), weights))

    def at(self, triangle: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """(N, 4) sRGB and the material's alpha, at places on the surface."""
        colours = self._linear(triangle, weights)
        return np.column_stack([to_srgb(colours[:, :3]), colours[:, 3]])

    def image(self, camera: Camera, samples: int = 2) -> np.ndarray:
        """(4, H, W) premultiplied sRGB and alpha, from `samples`² samples a pixel."""
        fine = replace(camera, width=camera.width * samples, height=camera.height * samples)
        fragments = self.renderer.fragments(fine)
        colours = self._linear(*fragments.hits)
        colours[:, 3] = 1
        fine_image = np.zeros((fine.height, fine.width, 4), np.float32)
        fine_image.view("V16")[..., 0][fragments.covered] = colours.view("V16")[:, 0]  # whole pixels copy faster
        image = cv2.resize(fine_image, (camera.width, camera.height), interpolation=cv2.INTER_AREA)
        planes = np.ascontiguousarray(np.moveaxis(image, -1, 0))
        planes[:3] = to_srgb(planes[:3] / np.maximum(planes[3], 1e-6)) * planes[3]
        return planes

    def _linear(self, triangle: np.ndarray, weights: np.ndarray) -> np.ndarray:
        colours = self.renderer.albedo(triangle, weights)
        if self._lit:
            strength = np.maximum(self.normals(triangle, weights) @ _LIGHTS.T, 0) @ np.ones(3, np.float32)
            colours[:, :3] *= (_AMBIENT + strength)[:, None]
        return colours
