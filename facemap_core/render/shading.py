"""Pictures of a surface under one key light."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import cv2
import numpy as np

from facemap_core.base.kernels import kernel
from facemap_core.image.colour import linear_rgba, to_bytes, to_srgb
from facemap_core.image.encoded import EncodedImage
from facemap_core.image.sampling import sample_bilinear
from facemap_core.mesh.geometry import interpolate
from facemap_core.mesh.world import Surface
from facemap_core.render.camera import Camera
from facemap_core.render.raster import Cutouts, Fragments, rasterise

CLAY = np.array([0.62, 0.47, 0.40], np.float32)
KEY_LIGHT = (0.0, 0.5, 0.866)  # 30° above the camera, in its axes
BACKGROUND = 0.05

Decoded = dict[bytes, np.ndarray | None]
"""Textures by the bytes of their files. Versions of one model, drawn at one size, can share them."""


class Renderer:
    """Draws one surface many times. Textures are decoded once, and only when colour is asked for."""

    def __init__(self, surface: Surface, texture_size: int | None = None, decoded: Decoded | None = None) -> None:
        """`texture_size` limits the textures' sides; the default is their small previews."""
        self.surface, self.texture_size = surface, texture_size
        self.cutouts = Cutouts.of(surface)
        self.decoded = {} if decoded is None else decoded

    @cached_property
    def has_colour(self) -> bool:
        materials = self.surface.materials
        varied = len({material.colour for material in materials}) > 1 or self.surface.colours is not None
        return varied or any(material.colour_texture for material in materials)

    def fragments(self, camera: Camera) -> Fragments:
        return rasterise(self.surface.points, self.surface.triangles, camera, self.cutouts)

    def normals(self, fragments: Fragments, camera: Camera) -> np.ndarray:
        """The shading normal of each covered pixel in the camera's axes, on the side that the camera sees."""
        surface, is_near = self.surface, bool(np.isfinite(camera.distance))
        eye = camera.centre + camera.axes[2] * camera.distance if is_near else camera.axes[2]
        arrays = [*fragments.hits, *(np.ascontiguousarray(a, np.int32) for a in (surface.triangles, surface.corners))]
        arrays += [np.ascontiguousarray(a, np.float32) for a in (surface.points, surface.normals, camera.axes, eye)]
        return _seen_normals(float(is_near), *arrays)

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
        if image.data not in self.decoded:
            pixels = image.pixels_if_sound(self.texture_size) if self.texture_size else image.preview
            self.decoded[image.data] = None if pixels is None else linear_rgba(pixels)
        return self.decoded[image.data]


def lit(albedo: np.ndarray, normals: np.ndarray, light: tuple[float, ...] | np.ndarray = KEY_LIGHT) -> np.ndarray:
    """Linear RGB of a matte surface under a key light and a little ambient."""
    return albedo * (0.12 + 0.9 * np.maximum(normals @ np.asarray(light, np.float32), 0))[:, None]


@kernel
def _seen_normals(
    nearness: float,
    triangle: np.ndarray,
    weights: np.ndarray,
    triangles: np.ndarray,
    corners: np.ndarray,
    points: np.ndarray,
    normals: np.ndarray,
    axes: np.ndarray,
    eye: np.ndarray,
) -> np.ndarray:
    """`eye` is a place where `nearness` is 1, and a direction where it is 0."""
    seen, normal = np.empty((len(triangle), 3), np.float32), np.empty(3, np.float32)
    for i in range(len(triangle)):
        face = triangle[i]
        a, b, c = triangles[face, 0], triangles[face, 1], triangles[face, 2]
        length = front = agreement = 0.0
        for k in range(3):
            u, v = (k + 1) % 3, (k + 2) % 3
            facing = (points[b, u] - points[a, u]) * np.float64(points[c, v] - points[a, v])
            facing -= (points[b, v] - points[a, v]) * np.float64(points[c, u] - points[a, u])
            value = 0.0
            for corner in range(3):
                value += weights[i, corner] * normals[corners[face, corner], k]
            normal[k] = value
            length += float(np.float64(normal[k]) ** 2)
            front += facing * (eye[k] - nearness * points[a, k])
            agreement += facing * value
        scale = (-1 if front * agreement < 0 else 1) / max(np.sqrt(length), 1e-30)
        for k in range(3):
            seen[i, k] = scale * (axes[k, 0] * normal[0] + axes[k, 1] * normal[1] + axes[k, 2] * normal[2])
    return seen
