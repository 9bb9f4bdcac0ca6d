"""Pictures of a surface under one key light."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import cv2
import numpy as np

from facemap_core.image.colour import linear_rgba, to_bytes, to_srgb
from facemap_core.image.encoded import EncodedImage
from facemap_core.image.sampling import sample_bilinear
from facemap_core.mesh.geometry import area_vectors, interpolate, unit
from facemap_core.mesh.world import Surface
from facemap_core.render.camera import Camera
from facemap_core.render.raster import Cutouts, Fragments, rasterise

CLAY = np.array([0.62, 0.47, 0.40], np.float32)
KEY_LIGHT = (0.0, 0.5, 0.866)  # 30° above the camera, in its axes
BACKGROUND = 0.05


class Renderer:
    """Draws one surface many times. Textures are decoded once, and only when colour is asked for."""

    def __init__(self, surface: Surface, texture_size: int | None = None) -> None:
        """`texture_size` limits the textures' sides; the default is their small previews."""
        self.surface, self.texture_size = surface, texture_size
        self.cutouts = Cutouts.of(surface)
        self._textures: dict[EncodedImage, np.ndarray | None] = {}

    @cached_property
    def has_colour(self) -> bool:
        materials = self.surface.materials
        varied = len({material.colour for material in materials}) > 1 or self.surface.colours is not None
        return varied or any(material.colour_texture for material in materials)

    def fragments(self, camera: Camera) -> Fragments:
        return rasterise(self.surface.points, self.surface.triangles, camera, self.cutouts)

    def normals(self, fragments: Fragments, camera: Camera) -> np.ndarray:
        """The shading normal of each covered pixel in the camera's axes, on the side that the camera sees."""
        triangle, weights = fragments.hits
        normals = unit(interpolate(self.surface.normals, self.surface.corners[triangle], weights))
        facing = area_vectors(self.surface.points, self.surface.triangles[triangle])
        to_camera = camera.axes.T.astype(np.float32)
        towards = to_camera[:, 2]
        if np.isfinite(camera.distance):
            eye = camera.centre + camera.axes[2] * camera.distance
            towards = eye - self.surface.points[self.surface.triangles[triangle, 0]]
        side = np.sign((facing * towards).sum(axis=1)) * np.sign(np.einsum("ij,ij->i", facing, normals))
        return np.where(side[:, None] < 0, -normals, normals) @ to_camera

    def albedo(self, triangle: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Linear RGBA at places on the surface. A model with no colour of its own is clay."""
        surface = self.surface
        if not self.has_colour:
            return np.tile(np.append(CLAY, np.float32(1)), (len(triangle), 1))
        slots, corners = surface.face_materials[triangle], surface.corners.take(triangle, axis=0)
        colours = np.array([material.colour for material in surface.materials], np.float32).take(slots, axis=0)
        for slot in np.flatnonzero(np.bincount(slots)):
            texture = surface.materials[slot].colour_texture
            if texture and (pixels := self._linear(texture.image)) is not None:
                mine = np.flatnonzero(slots == slot)
                uvs = interpolate(surface.uvs, corners.take(mine, axis=0), weights.take(mine, axis=0))
                colours[mine] = sample_bilinear(pixels, uvs) * np.array(surface.materials[slot].colour, np.float32)
        return colours if surface.colours is None else colours * interpolate(surface.colours, corners, weights)

    def picture(self, camera: Camera, point_colours: np.ndarray | None = None, samples: int = 2) -> np.ndarray:
        """8-bit sRGB, from `samples`² samples a pixel. `point_colours` (P, 3), linear, replace the surface's own."""
        fine = replace(camera, width=camera.width * samples, height=camera.height * samples)
        fragments = self.fragments(fine)
        triangle, weights = fragments.hits
        if point_colours is None:
            albedo = self.albedo(triangle, weights)[:, :3]
        else:
            albedo = interpolate(point_colours, self.surface.triangles[triangle], weights)
        linear = fragments.picture(lit(albedo, self.normals(fragments, fine), (-0.3, 0.48, 0.82)), BACKGROUND)
        return to_bytes(to_srgb(cv2.resize(linear, (camera.width, camera.height), interpolation=cv2.INTER_AREA)))

    def _linear(self, image: EncodedImage) -> np.ndarray | None:
        if image not in self._textures:
            pixels = image.preview
            if pixels is not None and self.texture_size:
                pixels = image.pixels(self.texture_size)
            self._textures[image] = None if pixels is None else linear_rgba(pixels)
        return self._textures[image]


def lit(albedo: np.ndarray, normals: np.ndarray, light: tuple[float, ...] | np.ndarray = KEY_LIGHT) -> np.ndarray:
    """Linear RGB of a matte surface under a key light and a little ambient."""
    return albedo * (0.12 + 0.9 * np.maximum(normals @ np.asarray(light, np.float32), 0))[:, None]
