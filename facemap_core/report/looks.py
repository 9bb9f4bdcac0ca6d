"""What `compare` needs of a thing to compare, and that for a model of triangles."""

from __future__ import annotations

import copy
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from facemap_core.image.colour import to_bytes, to_srgb
from facemap_core.mesh.expressions import key_names
from facemap_core.mesh.geometry import interpolate
from facemap_core.mesh.types import Model
from facemap_core.mesh.world import Pose, Surface
from facemap_core.render.bumps import Bumps
from facemap_core.render.camera import Camera
from facemap_core.render.raster import Fragments
from facemap_core.render.shading import BACKGROUND, Decoded, Renderer, lit
from facemap_core.render.wireframe import edge_cover

LIGHT = (-0.3, 0.48, 0.82)
_TEXTURE_SIZE = 4096
_SRGB = to_bytes(to_srgb(np.linspace(0, 1, 4096)))


@dataclass(frozen=True, eq=False)
class Shot:
    """One thing through one camera. All are (H, W, ...) images."""

    shaded: np.ndarray  # 8-bit sRGB
    structure: np.ndarray  # 8-bit sRGB that shows what it is made of: for triangles, the wireframe
    depth: np.ndarray  # as Camera.project gives it; infinite on the background
    places: np.ndarray  # (H, W, 3) where in the world each pixel's surface lies at rest
    normals: np.ndarray | None  # (H, W, 3) in the camera's axes; None for a thing that has none


class Look(Protocol):
    count: int
    unit: str  # what `count` counts, in the plural
    sphere: tuple[np.ndarray, float]  # centre and radius
    keys: list[str]  # shape keys, the one that moves most first
    materials: list[str]

    def posed(self, pose: Pose) -> Callable[[Camera], Shot]:
        """A function that several threads may call. Keys that the thing lacks are ignored."""


@dataclass(frozen=True)
class Textures:
    """For the looks of one report to share: LODs mostly have their source's textures."""

    colours: Decoded = field(default_factory=dict)
    normals: Decoded = field(default_factory=dict)


class MeshLook:
    def __init__(
        self, model: Model, surface: Surface | None = None, line_width: float = 1.0, textures: Textures | None = None
    ) -> None:
        textures = textures or Textures()
        self.model, self.line_width = model, line_width
        self.rest = Renderer(surface or Surface.of(model), _TEXTURE_SIZE, textures.colours)
        self.bumps = Bumps(model, self.rest.surface, _TEXTURE_SIZE, textures.normals)
        self.count, self.unit = model.triangle_count, "triangles"
        self.sphere = self.rest.surface.sphere
        self.keys = key_names(model)
        self.materials = list(dict.fromkeys(material.name for material in self.rest.surface.materials if material.name))

    def posed(self, pose: Pose) -> Callable[[Camera], Shot]:
        renderer = copy.copy(self.rest)  # shares the decoded textures
        if pose:
            renderer.surface = Surface.of(self.model, pose)
        frames = self.bumps.frames(renderer.surface)
        return lambda camera: self._shot(renderer, frames, camera)

    def _shot(self, renderer: Renderer, frames: np.ndarray, camera: Camera) -> Shot:
        fragments = renderer.fragments(camera)
        triangle, weights = fragments.hits
        normals = renderer.normals(fragments, camera)
        light = lit(np.ones((1, 1), np.float32), normals, LIGHT)
        normals = self.bumps.bend(normals, frames, triangle, weights, camera)
        lines = edge_cover(renderer.surface, fragments, camera, self.line_width)[:, None]
        places = interpolate(self.rest.surface.points, renderer.surface.triangles.take(triangle, axis=0), weights)
        return Shot(
            shaded=_picture(fragments, lit(renderer.albedo(triangle, weights)[:, :3], normals, LIGHT)),
            structure=_picture(fragments, (0.2 + 0.6 * light) * (1 - lines * np.array([0.97, 0.93, 0.84], "f4"))),
            depth=fragments.depth,
            places=_spread(fragments, places, 0),
            normals=_spread(fragments, normals, 0),
        )


def _picture(fragments: Fragments, linear: np.ndarray) -> np.ndarray:
    last = len(_SRGB) - 1
    return _spread(
        fragments, _SRGB.take((linear * last + 0.5).astype(np.int32), mode="clip"), _SRGB[int(BACKGROUND * last)]
    )


def _spread(fragments: Fragments, values: np.ndarray, background: float) -> np.ndarray:
    """As Fragments.picture, by a gather, which numpy does several times faster than a masked store."""
    rows = np.cumsum(fragments.covered, dtype=np.int32).reshape(fragments.covered.shape) * fragments.covered
    return np.concatenate([np.full((1, 3), background, values.dtype), values]).take(rows, axis=0)
