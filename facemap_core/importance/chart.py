"""The canonical face chart: any head, moved onto the typical face and unrolled as seen from the middle of its skull.

The chart is an azimuthal equidistant projection around the direction that the face looks in. It needs no UVs, and
shows the outermost surface in each direction.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import cv2
import numpy as np

from facemap_core.face.anchors import Face
from facemap_core.image.sampling import fill_outward, sample_bilinear
from facemap_core.importance.spread import to_typical
from facemap_core.mesh.geometry import interpolate, point_normals
from facemap_core.mesh.world import Surface
from facemap_core.render.camera import Camera
from facemap_core.render.raster import Cutouts, rasterise
from facemap_core.render.shading import Renderer

SIZE = 512
MAP_SIZE = 256

_CENTRE = np.array([0.0, -0.3, -0.7])  # on the typical face
_REACH = np.radians(105)  # from the chart's middle to its sides: just behind the jaw joints
_FURTHEST = 0.7  # from the chart's middle in UV; nearer the back of the head, triangles would span the chart
_RADII = (0.2, 2.0)  # of surface that can be part of a head
_FLAT = 4.0  # the mean curvature, per outer-eye distance, above which the feature grows as a logarithm
_BURIED = (0.1, 0.3)  # depths under the charted surface between which a point stops taking its values
_LEAST_PAINTED = 0.05  # of the area: more than a head's eyes and lashes, and less than a body's head
_LUMINANCE = np.array([0.2126, 0.7152, 0.0722, 0], np.float32)
_WAVES = np.array([1, 4], np.float32) * np.float32(np.pi)


@dataclass(frozen=True, eq=False)
class Chart:
    features: np.ndarray  # (3, SIZE, SIZE): mean curvature, albedo lightness (0 without a texture), and coverage
    points: np.ndarray  # (MAP_SIZE, MAP_SIZE, 3) in the world; gaps take their nearest neighbour's
    face: Face

    @classmethod
    def of(cls, surface: Surface, face: Face) -> Chart:
        uv, radius = chart_places(surface.points, face)
        usable = (np.linalg.norm(uv - 0.5, axis=1) < _FURTHEST) & (radius > _RADII[0]) & (radius < _RADII[1])
        faces = np.flatnonzero(usable[surface.triangles].all(axis=1))
        triangles, renderer = surface.triangles[faces], Renderer(surface)
        flat = np.column_stack([(uv - 0.5) * (1, -1), radius])
        camera = Camera(np.zeros(3), np.eye(3), 0.5, SIZE, SIZE)
        seen = rasterise(flat, triangles, camera, _among(renderer.cutouts, faces))
        shown, weights = seen.hits
        rows = triangles.take(shown, axis=0)

        local = face.to_local(surface.points).astype(np.float32)
        shape = interpolate(np.hstack([local, point_normals(local, surface.triangles)]), rows, weights)
        shape = fill_outward(seen.picture(shape), seen.covered)
        features = np.zeros((3, SIZE, SIZE), np.float32)
        features[0] = np.arcsinh(_mean_curvature(shape) / _FLAT) / 2 * seen.covered
        if len(shown) and is_painted(surface):
            luminance = renderer.albedo(faces[shown], weights) @ _LUMINANCE
            features[1][seen.covered] = np.cbrt(np.clip(luminance, 1e-3, 1))
        features[2] = seen.covered
        return cls(features, face.to_world(halved(shape[..., :3])).astype(np.float32), face)

    @property
    def covered(self) -> np.ndarray:
        """(MAP_SIZE, MAP_SIZE), true where there is surface."""
        return halved(self.features[2]) > 0.99

    def read(self, maps: np.ndarray, points: np.ndarray) -> np.ndarray:
        """(N, C) values of `maps` (C, MAP_SIZE, MAP_SIZE) at world points. They fade to 0 off and under the chart."""
        uv, radius = chart_places(points, self.face)
        outermost = chart_places(self.points.reshape(-1, 3), self.face)[1].reshape(1, MAP_SIZE, MAP_SIZE)
        image = np.concatenate([maps * self.covered, outermost]).transpose(1, 2, 0)
        values = sample_bilinear(image, np.clip(uv, 0.5 / MAP_SIZE, 1 - 0.5 / MAP_SIZE))
        inside = np.interp(np.linalg.norm(uv - 0.5, axis=1), (0.47, 0.55), (1, 0))
        return values[:, :-1] * (inside * np.interp(values[:, -1] - radius, _BURIED, (1, 0)))[:, None]


def chart_places(points: np.ndarray, face: Face) -> tuple[np.ndarray, np.ndarray]:
    """The chart's UV (N, 2) of world points, and their distance from the middle of the skull."""
    x, y, z = (to_typical(points, face) - _CENTRE).astype(np.float32).T
    aside = np.hypot(x, y) + np.float32(1e-9)
    scale = np.arctan2(aside, z) / (aside * np.float32(2 * _REACH))
    uv = np.column_stack([0.5 + x * scale, 0.5 - y * scale])
    uv[(aside < 1e-6) & (z < 0)] = 2  # the back of the head has no one place
    return uv, np.hypot(aside, z)


def positional_encoding() -> np.ndarray:
    """(8, SIZE, SIZE): the sine and cosine of u and of v, at two frequencies."""
    angles = _WAVES[:, None] * ((np.arange(SIZE, dtype=np.float32) + 0.5) / SIZE - 0.5)
    across = np.broadcast_to(np.concatenate([np.sin(angles), np.cos(angles)])[:, None], (4, SIZE, SIZE))
    return np.concatenate([across, across.transpose(0, 2, 1)])


def network_inputs(features: np.ndarray) -> np.ndarray:
    """(1, 11, SIZE, SIZE) float32: a chart's features, then the encoding."""
    return np.concatenate([features, positional_encoding()])[None]


def halved(image: np.ndarray) -> np.ndarray:
    return cv2.resize(image, (MAP_SIZE, MAP_SIZE), interpolation=cv2.INTER_AREA)


def _among(cutouts: Cutouts, faces: np.ndarray) -> Cutouts:
    if not len(cutouts.face_masks):
        return cutouts
    return replace(cutouts, face_masks=cutouts.face_masks[faces], corners=cutouts.corners[faces])


def is_painted(surface: Surface) -> bool:
    """Plain colours stand in for a texture that is yet to come, and textured eyes or lashes say nothing of the skin."""
    textures = (material.colour_texture for material in surface.materials)
    textured = np.array([bool(texture and texture.image.preview is not None) for texture in textures])
    varied = surface.colours is not None and bool(np.ptp(surface.colours, axis=0).any())
    return varied or bool(surface.areas @ textured[surface.face_materials] > _LEAST_PAINTED * surface.areas.sum())


def _mean_curvature(shape: np.ndarray) -> np.ndarray:
    """From an image of positions and normals, so at one scale however fine the triangles are. Convex is positive."""
    smooth = cv2.GaussianBlur(shape, (5, 5), 1.0)
    along_u, along_v = (cv2.split(cv2.Sobel(smooth, -1, *order, ksize=1)) for order in ((1, 0), (0, 1)))
    (pu, nu), (pv, nv) = ((planes[:3], planes[3:]) for planes in (along_u, along_v))

    def dot(a: list[np.ndarray], b: list[np.ndarray]) -> np.ndarray:
        return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]

    e, f, g = dot(pu, pu), dot(pu, pv), dot(pv, pv)
    trace = (g * dot(nu, pu) - f * (dot(nu, pv) + dot(nv, pu)) + e * dot(nv, pv)) / np.maximum(e * g - f * f, 1e-10)
    outward = [pv[i] * pu[j] - pv[j] * pu[i] for i, j in ((1, 2), (2, 0), (0, 1))]
    return np.clip(trace / 2, -200, 200) * np.sign(dot(outward, cv2.split(smooth)[3:]))  # either winding will do
