"""What each pixel of the undistorted views shows: the places of the patches, and of the facial sites."""

from __future__ import annotations

from functools import cached_property

import cv2
import numpy as np

from facemap_core.base.errors import InputError
from facemap_core.face.anchors import Face
from facemap_core.image.colour import to_bytes, to_linear, to_srgb
from facemap_core.image.sampling import fill_outward
from facemap_core.importance.sites import SITES
from facemap_core.importance.spread import to_typical
from facemap_core.mesh.geometry import interpolate
from facemap_core.perception.manifest import PATCH, STRIDE, Patch
from facemap_core.perception.studio import Look, from_studio
from facemap_core.render.camera import Camera
from facemap_core.render.shading import Renderer

_SITE_PLACES = np.array([site.place for site in SITES.values()])
_NEAR_A_SITE = 0.3  # in outer-eye distances
_CORE = 0.5  # the share of a site's radius in which a distortion has its full strength


class Places:
    def __init__(self, look: Look, face: Face, source_triangles: np.ndarray, cameras: dict[str, Camera]) -> None:
        self._surface, self._face, self._source_triangles, self._cameras = look.surface, face, source_triangles, cameras
        renderer = Renderer(look.surface)
        self._seen = {view: renderer.fragments(camera) for view, camera in cameras.items()}
        if not all(seen.covered.any() for seen in self._seen.values()):
            raise InputError("nothing of it shows in a view of the face; check the anchors, and its materials' alpha")
        self.patches = {view: self._patches(view) for view in cameras}
        self._masks: dict[tuple[str, str, float], np.ndarray] = {}

    def mask(self, site: str, view: str, radius: float) -> np.ndarray:
        """How much of a distortion at `site` each pixel takes: 1 near it, falling smoothly to 0 at `radius`."""
        if (site, view, radius) not in self._masks:
            distance = np.linalg.norm(self._positions[view] - self.site_point(site, view), axis=-1)
            near = np.clip((1 - distance / radius) / (1 - _CORE), 0, 1).astype(np.float32)
            self._masks[site, view, radius] = near * near * (3 - 2 * near)
        return self._masks[site, view, radius]

    def site_point(self, site: str, view: str) -> np.ndarray:
        """The visible point nearest a site: on the side that faces the camera, and from the front on the right."""
        points, typical = self._visible
        offsets = typical - np.multiply(SITES[site].place, (1 if view == "left" else -1, 1, 1)).astype(np.float32)
        return points[np.einsum("ij,ij->i", offsets, offsets).argmin()]

    def patches_at(self, site: str, view: str) -> list[int]:
        """The patches that hold a site, the best centred first."""
        pixel = self._cameras[view].project(self.site_point(site, view)[None])[0, :2]
        offsets = [np.abs(np.add((patch.x, patch.y), PATCH / 2) - pixel).max() for patch in self.patches[view]]
        return [int(number) for number in np.argsort(offsets, kind="stable") if offsets[number] < PATCH / 2]

    def _patches(self, view: str) -> list[Patch]:
        """Those whose middle, and at least half of whose area, is on the head."""
        seen, s = self._seen[view], self._surface
        corners = range(0, len(seen.covered) - PATCH + 1, STRIDE)
        kept = [
            (y, x)
            for y in corners
            for x in corners
            if seen.covered[y + PATCH // 2, x + PATCH // 2] and seen.covered[y : y + PATCH, x : x + PATCH].mean() >= 0.5
        ]
        middles = tuple(np.array(kept, int).reshape(-1, 2).T + PATCH // 2)
        triangle, weights = seen.triangle[middles], seen.weights[middles]
        points = from_studio(interpolate(s.points, s.triangles[triangle], weights), self._face)
        typical = to_typical(points, self._face)
        typical[:, 0] = np.abs(typical[:, 0])
        distances = np.linalg.norm(typical[:, None] - _SITE_PLACES, axis=-1)
        sites = [list(SITES)[row.argmin()] if row.min() < _NEAR_A_SITE else "" for row in distances]
        uvs = interpolate(s.uvs, s.corners[triangle], weights)
        places = (self._source_triangles[triangle], weights.astype(float).round(5), points, uvs.astype(float).round(6))
        rows = zip(kept, sites, *(values.tolist() for values in places), strict=True)
        return [Patch(x, y, *place) for (y, x), *place in rows]

    @cached_property
    def _positions(self) -> dict[str, np.ndarray]:
        """Of each pixel. The background takes the depth of the nearest surface, since a distortion moves outlines."""
        positions = {}
        for view, seen in self._seen.items():
            y, x = np.indices(seen.depth.shape) + 0.5
            pixels = np.dstack([x, y, fill_outward(seen.depth, seen.covered)]).reshape(-1, 3)
            positions[view] = self._cameras[view].unproject(pixels).reshape(*x.shape, 3).astype(np.float32)
        return positions

    @cached_property
    def _visible(self) -> tuple[np.ndarray, np.ndarray]:
        """Points that some view shows, in studio space and on the typical face."""
        step = max(1, len(self._seen["front"].covered) // 256)
        grid = np.s_[::step, ::step]
        points = np.concatenate([self._positions[view][grid][seen.covered[grid]] for view, seen in self._seen.items()])
        return points, to_typical(from_studio(points, self._face), self._face).astype(np.float32)


def blended(reference: np.ndarray, distorted: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Two 8-bit views mixed in linear light. Outside the mask, every pixel is the reference's."""
    x, y, width, height = cv2.boundingRect((mask > 0).view(np.uint8))
    box, result = np.s_[y : y + height, x : x + width], reference.copy()
    before, after = to_linear(reference[box] / 255), to_linear(distorted[box] / 255)
    result[box] = to_bytes(to_srgb(before + (after - before) * mask[box][..., None]))
    return result
