"""The mesh as the decimator works on it: every object joined, in world space, scaled to unit size."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from facemap_core.base.kernels import lean_kernel

# What a point may do. Where two points merge, the higher one survives.
FREE = 0
ON_MIRROR = 1  # stays in the plane x = 0
PINNED = 2  # may be removed but not moved: several meshes meet here, and each must get the same source point
LOCKED = 3  # stays as it is

# The columns of Fabric.gains.
WEIGHT = 0  # importance per area
UV_WEIGHT = 1  # the squared change of colour per unit of UV
EXPOSURE = 2  # the share of the area that can be seen; hidden surface must not bulge, or it would show


class Fabric(NamedTuple):
    """A wedge is the corners around one point that have the same attributes. Seams lie between wedges."""

    points: np.ndarray  # (P, 3) float32
    kinds: np.ndarray  # (P,) uint8
    triangles: np.ndarray  # (T, 3) points
    corners: np.ndarray  # (T, 3) wedges
    origins: np.ndarray  # (T,) each face's number in the source fabric
    wedge_points: np.ndarray  # (W,)
    values: np.ndarray  # (W, K) float32: the normal, anything else that should look the same, then UVs if `has_uvs`
    gains: np.ndarray  # (W, 3) float32
    has_uvs: bool
    parallax: float  # how much a distance from the surface counts, against the slope of the values

    def copy(self) -> Fabric:
        return Fabric(*(part.copy() if isinstance(part, np.ndarray) else part for part in self))  # type: ignore[arg-type]


def compacted(fabric: Fabric, merged_into: np.ndarray | None = None) -> tuple[Fabric, np.ndarray]:
    """Drop dead faces (first point negative) and whatever only they used. This overwrites `fabric`.

    Also gives each old wedge's new number, following `merged_into`, or -1 where it is gone.
    """
    point_map, wedge_map = np.full(len(fabric.points), -1, np.int32), np.full(len(fabric.values), -1, np.int32)
    p, t, w = _compact(fabric, point_map, wedge_map)
    arrays = (part[:count] for part, count in zip(fabric[:-2], (p, p, t, t, t, w, w, w), strict=True))
    smaller = Fabric(*arrays, *fabric[-2:])  # type: ignore[call-arg, arg-type]
    return smaller, wedge_map if merged_into is None else wedge_map[merged_into]


def follow(first: np.ndarray, then: np.ndarray) -> np.ndarray:
    """Two maps from wedges to wedges, one after the other. -1 stays -1."""
    return np.append(then, np.int32(-1))[first]


@lean_kernel
def _compact(fabric: Fabric, point_map: np.ndarray, wedge_map: np.ndarray) -> tuple[int, int, int]:
    faces = points = wedges = 0
    for face in range(len(fabric.triangles)):
        if fabric.triangles[face, 0] >= 0:
            for k in range(3):
                wedge = fabric.corners[face, k]
                fabric.corners[faces, k] = wedge
                wedge_map[wedge] = point_map[fabric.triangles[face, k]] = 0
            fabric.origins[faces] = fabric.origins[face]
            faces += 1
    for point in range(len(point_map)):
        if point_map[point] == 0:
            for k in range(3):
                fabric.points[points, k] = fabric.points[point, k]
            fabric.kinds[points], point_map[point] = fabric.kinds[point], points
            points += 1
    for wedge in range(len(wedge_map)):
        if wedge_map[wedge] == 0:
            wedge_map[wedge] = wedges
            fabric.wedge_points[wedges] = point_map[fabric.wedge_points[wedge]]
            for k in range(fabric.values.shape[1]):
                fabric.values[wedges, k] = fabric.values[wedge, k]
            for k in range(3):
                fabric.gains[wedges, k] = fabric.gains[wedge, k]
            wedges += 1
    for face in range(faces):
        for k in range(3):
            wedge = wedge_map[fabric.corners[face, k]]
            fabric.corners[face, k], fabric.triangles[face, k] = wedge, fabric.wedge_points[wedge]
    return points, faces, wedges
