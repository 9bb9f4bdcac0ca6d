"""What a face can be looked for in: anything that can be drawn in colour and depth."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from facemap_core.image.colour import to_bytes
from facemap_core.mesh.gaussians import Gaussians
from facemap_core.mesh.world import Surface
from facemap_core.render.camera import Camera, axes_from
from facemap_core.render.raster import Cutouts
from facemap_core.render.shading import CLAY, KEY_LIGHT, Renderer, lit
from facemap_core.render.splats import SplatView, over_background

Sphere = tuple[np.ndarray, float]
_SAMPLES = 6000
_BACKGROUND = 60


class Painter(Protocol):
    def paint(self, camera: Camera, rolls: int) -> tuple[np.ndarray, list[np.ndarray]]:
        """Depth (infinite on the background), and 8-bit RGB for each quarter turn of what "above" is."""

    def bare(self) -> Painter:
        """Without see-through things that cover the skin."""


class Scene(Protocol):
    @property
    def sphere(self) -> Sphere: ...

    def cores(self) -> list[Sphere]:
        """Smaller spheres that are likely to hold the subject."""

    def sample_points(self) -> np.ndarray:
        """A few thousand points, densest where the detail is."""

    def painters(self) -> Sequence[Painter]:
        """The ways to draw it, best first."""


@dataclass(frozen=True)
class MeshScene:
    surface: Surface

    @property
    def sphere(self) -> Sphere:
        return self.surface.sphere

    def cores(self) -> list[Sphere]:
        return []

    def sample_points(self) -> np.ndarray:
        faces = np.random.default_rng(0).integers(len(self.surface.triangles), size=_SAMPLES)
        return self.surface.points[self.surface.triangles[faces, 0]].astype(float)

    def painters(self) -> Sequence[Painter]:
        renderer = Renderer(self.surface)
        looks = (True, False) if renderer.has_colour else (False,)  # paint can hide a face as well as make one
        return [_MeshPainter(renderer, in_colour) for in_colour in looks]


@dataclass(frozen=True)
class _MeshPainter:
    renderer: Renderer
    in_colour: bool

    def paint(self, camera: Camera, rolls: int) -> tuple[np.ndarray, list[np.ndarray]]:
        fragments = self.renderer.fragments(camera)
        normals = self.renderer.normals(fragments, camera)
        albedo = CLAY
        if self.in_colour and len(normals):
            albedo = self.renderer.albedo(*fragments.hits)[:, :3]
            albedo = albedo * np.clip(0.3 / (np.median(albedo.max(axis=1)) + 1e-6), 1, 6)  # expose for dark skin
        lights = [camera.axes @ (KEY_LIGHT @ rolled(camera, turns * np.pi / 2).axes) for turns in range(rolls)]
        colours = [to_bytes(np.maximum(lit(albedo, normals, light), 0) ** (1 / 2.2)) for light in lights]
        return fragments.depth, [fragments.picture(values, _BACKGROUND) for values in colours]

    def bare(self) -> Painter:
        renderer = copy(self.renderer)
        renderer.cutouts = Cutouts.of(renderer.surface, least_cutoff=0.98)
        return replace(self, renderer=renderer)


@dataclass(frozen=True)
class SplatScene:
    """A capture has its light baked in, so it has one look, and is its own painter."""

    splats: Gaussians

    @property
    def sphere(self) -> Sphere:
        return self.splats.sphere

    def cores(self) -> list[Sphere]:
        """A capture is densest at its subject, however far the room around it reaches."""
        points, cores = self._sample(), []
        for _ in range(4):
            centre = np.median(points, axis=0)
            distances = np.linalg.norm(points - centre, axis=1)
            radius = float(np.median(distances))
            points = points[distances <= radius]
            cores.append((centre, 2 * radius))
        return [core for core in cores if core[1] > 0]

    def sample_points(self) -> np.ndarray:
        points, (centre, radius) = self._sample(), self.sphere
        return points[np.linalg.norm(points - centre, axis=1) <= radius]

    def painters(self) -> Sequence[Painter]:
        return [self]

    def paint(self, camera: Camera, rolls: int) -> tuple[np.ndarray, list[np.ndarray]]:
        view = SplatView(self.splats.table, camera, reach=2 * camera.half_height)  # walls must not block the view
        return view.depth, [to_bytes(over_background(view.image, _BACKGROUND / 255))] * rolls

    def bare(self) -> Painter:
        return self

    def _sample(self) -> np.ndarray:
        return self.splats.positions[np.random.default_rng(0).integers(len(self.splats), size=_SAMPLES)].astype(float)


def rolled(camera: Camera, angle: float) -> Camera:
    """The camera turned clockwise, so that its picture turns the other way."""
    right, up, _ = camera.axes
    cos, sin = np.cos(angle), np.sin(angle)
    return replace(camera, axes=axes_from(cos * right - sin * up, sin * right + cos * up))
