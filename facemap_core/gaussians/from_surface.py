"""Splats from a surface: many samples of what can be seen are grouped, and each group becomes one Gaussian."""

from __future__ import annotations

import cv2
import numpy as np

from facemap_core.base.errors import InputError
from facemap_core.base.kernels import kernel, parallel_map
from facemap_core.base.progress import Progress, silent
from facemap_core.gaussians.appearance import Appearance
from facemap_core.gaussians.clusters import cluster, group_means
from facemap_core.gaussians.shapes import COLUMNS, ROWS, group_spreads, scales_and_rotations, splats_from
from facemap_core.gaussians.views import Stage
from facemap_core.mesh.gaussians import DC, Gaussians
from facemap_core.mesh.geometry import interpolate, mean_over_corners

_SAMPLES_EACH, _FEWEST_SAMPLES, _PILOT_SAMPLES = 10, 150_000, 30_000
_COLOUR, _NORMAL = 2.0, 0.5  # how much a difference in each counts, against a distance of one splat
_OVERLAP = 2.2  # splats are this much wider than their groups' spread, so that they close up
_GLIMPSED = 0.15  # the least share of its density that surface keeps when few views see it
_VIEWS, _VIEW_SIZE = 20, 512
_OPACITY = 0.97
_AT_ONCE = 50_000


def from_surface(
    look: Appearance, stage: Stage, density: np.ndarray, count: int, adapt: bool = True, progress: Progress = silent
) -> Gaussians:
    """`count` splats, whose number per area follows the `density` given at each point of the surface.

    With `adapt`, more also go where the colour changes or the surface bends, and fewer where little is seen.
    """
    surface = look.surface
    if not surface.areas.sum() > 0:
        raise InputError("its triangles have no area; give a surface mesh")
    progress("Sampling the surface", 0.0)
    sampler = _Sampler(look, stage, density)
    triangle, weights, points, colours, exposure = sampler.seen(max(_SAMPLES_EACH * count, _FEWEST_SAMPLES), count)
    chance = sampler.chances[triangle]
    wanted = interpolate(density[:, None], surface.triangles.take(triangle, axis=0), weights)[:, 0]
    areas = sampler.area_each / chance
    densities = wanted * (np.clip(exposure / 0.2, _GLIMPSED, 1) if adapt else 1)
    densities *= count / (densities @ areas)
    normals = look.normals(triangle, weights)
    progress("Placing splats", 0.4)
    traits = np.hstack([colours * _COLOUR, normals * _NORMAL])
    groups = cluster(points, traits, densities, areas * densities, count, adapt)
    means, spreads = group_spreads(points, areas, groups, count)
    # A sample stands for a small square, which gives a group of few samples its size.
    squares = (np.equal(ROWS, COLUMNS) - normals.take(ROWS, axis=1) * normals.take(COLUMNS, axis=1)) / 12
    spreads += group_means(squares * areas[:, None], areas, groups, count)
    scales, rotations = scales_and_rotations(spreads)
    scales = np.maximum(scales * (1, _OVERLAP, _OVERLAP), scales[:, 1:2] / 20)
    colour = group_means(colours, areas, groups, count)
    return splats_from(means, scales, rotations, np.full(count, _OPACITY), (colour[:, None] - 0.5) / DC)


class _Sampler:
    """Draws evenly spread samples, as densely as asked, and keeps those that are solid and seen from outside."""

    def __init__(self, look: Appearance, stage: Stage, density: np.ndarray) -> None:
        self._look, surface = look, look.surface
        self.chances = mean_over_corners(density, surface.triangles).astype(np.float32)
        self._edges = np.cumsum(surface.areas * self.chances)
        self.area_each = 0.0  # that a sample of the last draw stands for, times its triangle's chance
        self._cutoffs = np.array([m.alpha_cutoff * (m.alpha != "OPAQUE") for m in surface.materials])
        cameras = stage.whole_views(_VIEWS, _VIEW_SIZE) + stage.close_views(_VIEWS, _VIEW_SIZE)
        # The furthest of each 2 x 2 pixels, so that a slope does not hide itself.
        depths = parallel_map(lambda c: cv2.dilate(look.renderer.fragments(c).depth, np.ones((2, 2))), cameras)
        self._depths = np.array(depths)
        self._views = np.array([[*c.axes.ravel(), *c.centre, c.pixel_size, c.distance] for c in cameras])

    def seen(self, wanted: int, least: int) -> tuple[np.ndarray, ...]:
        """For about `wanted` samples: triangle, weights, position, sRGB, and the share of views that see it."""
        share = len(self._draw(_PILOT_SAMPLES)[0]) / _PILOT_SAMPLES
        samples = self._draw(int(wanted / max(share, 0.15)))
        if len(samples[0]) < least:
            raise InputError("almost none of its surface can be seen; check its materials' alpha, or lower --count")
        return samples

    def _draw(self, count: int) -> tuple[np.ndarray, ...]:
        self.area_each = float(self._edges[-1] / count)
        triangle, weights = _scatter(self._edges, count)
        parts = [slice(start, start + _AT_ONCE) for start in range(0, count, _AT_ONCE)]
        kept = parallel_map(lambda part: self._keep(triangle[part], weights[part]), parts)
        return tuple(map(np.concatenate, zip(*kept, strict=True)))

    def _keep(self, triangle: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, ...]:
        surface = self._look.surface
        points = interpolate(surface.points, surface.triangles.take(triangle, axis=0), weights)
        exposure = _exposure(points, self._views, self._depths)
        seen = np.flatnonzero(exposure)
        colours = self._look.at(triangle[seen], weights.take(seen, axis=0))
        solid = colours[:, 3] >= self._cutoffs[surface.face_materials[triangle[seen]]]
        kept = seen[solid]
        return triangle[kept], weights.take(kept, 0), points.take(kept, 0), colours[solid, :3], exposure[kept]


@kernel
def _scatter(edges: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """A Fibonacci lattice over all triangles, each taking the stretch of it that ends at its edge."""
    triangle, weights, face = np.empty(count, np.int32), np.empty((count, 3), np.float32), 0
    for i in range(count):
        place = (i + 0.5) / count * edges[-1]
        while edges[face] < place:
            face += 1
        start = edges[face - 1] if face else 0.0
        out, along = np.sqrt((place - start) / (edges[face] - start)), i * 0.6180339887498949 % 1
        triangle[i], weights[i, 0], weights[i, 1], weights[i, 2] = face, 1 - out, out * along, out * (1 - along)
    return triangle, weights


@kernel
def _exposure(points: np.ndarray, views: np.ndarray, depths: np.ndarray) -> np.ndarray:
    """Of the views that have a point in their frame, the share that see it."""
    size, out = depths.shape[1], np.empty(len(points), np.float32)
    for i in range(len(points)):
        framed = seen = 0
        for n in range(len(views)):
            v = views[n]
            x, y, z = points[i, 0] - v[9], points[i, 1] - v[10], points[i, 2] - v[11]
            depth = -(v[6] * x + v[7] * y + v[8] * z)
            zoom = v[13] / (v[12] * (v[13] + depth))
            column = (size + 1) / 2 + (v[0] * x + v[1] * y + v[2] * z) * zoom
            row = (size + 1) / 2 - (v[3] * x + v[4] * y + v[5] * z) * zoom
            if zoom > 0 and min(column, row) >= 0 and max(column, row) < size:
                framed += 1
                seen += depth < depths[n, int(row), int(column)] + 0.5 * v[12]
        out[i] = seen / max(framed, 1)
    return out
