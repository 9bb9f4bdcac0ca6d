"""Polygons into triangles."""

from __future__ import annotations

import numpy as np

from facemap_core.base.errors import InputError
from facemap_core.base.kernels import helper, kernel
from facemap_core.base.limits import MOST_CORNERS
from facemap_core.mesh.types import check_triangle_count

_TRIES = 50  # per corner, so that no outline takes cubic time


def triangulate(positions: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Cut polygons, given as each corner's position and each polygon's number of corners.

    Gives triangles (T, 3) of corner numbers, and each triangle's polygon. Convex polygons become fans.
    """
    starts, cuts = np.cumsum(sizes) - sizes, np.maximum(sizes - 2, 0)
    check_triangle_count(int(cuts.sum()))
    first_cut = np.cumsum(cuts) - cuts
    polygon = np.repeat(np.arange(len(sizes)), cuts)
    step = np.arange(len(polygon)) - first_cut[polygon]
    triangles = starts[polygon, None] + np.c_[0 * step, step + 1, step + 2]
    if (sizes > 3).any():
        a, b, c = positions[triangles.T].astype(float)
        facing = np.cross(b - a, c - a)
        normals = np.column_stack([np.bincount(polygon, facing[:, axis], len(sizes)) for axis in range(3)])
        concave = np.unique(polygon[np.einsum("ij,ij->i", facing, normals[polygon]) < 0])
        if len(concave):
            if (most := sizes[concave].max()) > MOST_CORNERS:
                raise InputError(f"a concave face has {most:,} corners, past the limit of {MOST_CORNERS:,}; cut it up")
            polygons = np.column_stack([starts[concave], sizes[concave], first_cut[concave]]).astype(np.int64)
            _clip_ears(np.ascontiguousarray(positions, float), polygons, normals[concave], triangles)
    return triangles, polygon


def strip_triangles(length: int) -> np.ndarray:
    """The corner numbers (T, 3) of a triangle strip, all wound one way."""
    i = np.arange(length - 2)
    return np.c_[i, i + 1 + i % 2, i + 2 - i % 2]


@kernel
def _clip_ears(positions: np.ndarray, polygons: np.ndarray, normals: np.ndarray, triangles: np.ndarray) -> None:
    """`polygons` hold each one's first corner, its number of corners, and its first row of `triangles`."""
    for number in range(len(polygons)):
        start, size, cut = polygons[number, 0], polygons[number, 1], polygons[number, 2]
        axis = 0
        for other in range(1, 3):
            axis = other if abs(normals[number, other]) > abs(normals[number, axis]) else axis
        flat, after, before = np.empty((size, 2)), np.empty(size, np.int64), np.empty(size, np.int64)
        for corner in range(size):
            flat[corner, 0] = positions[start + corner, (axis + 1) % 3] * (1 if normals[number, axis] > 0 else -1)
            flat[corner, 1] = positions[start + corner, (axis + 2) % 3]
            after[corner], before[corner] = (corner + 1) % size, (corner + size - 1) % size
        tip, tries = 0, _TRIES * size
        for row in range(cut, cut + size - 2):
            for _ in range(min(size - (row - cut), tries)):  # an outline that crosses itself may have no ear
                if _is_ear(flat, after, before[tip], tip, after[tip]):
                    break
                tip, tries = after[tip], tries - 1
            a, c = before[tip], after[tip]
            triangles[row, 0], triangles[row, 1], triangles[row, 2] = start + a, start + tip, start + c
            after[a], before[c], tip = c, a, after[c]


@helper
def _is_ear(flat: np.ndarray, after: np.ndarray, a: int, b: int, c: int) -> bool:
    if not _left_of(flat, a, b, c) > 0:
        return False
    other = after[c]
    while other != a:
        if _left_of(flat, a, b, other) > 0 and _left_of(flat, b, c, other) > 0 and _left_of(flat, c, a, other) >= 0:
            return False
        other = after[other]
    return True


@helper
def _left_of(flat: np.ndarray, a: int, b: int, c: int) -> float:
    along_x, along_y = flat[b, 0] - flat[a, 0], flat[b, 1] - flat[a, 1]
    return along_x * (flat[c, 1] - flat[a, 1]) - along_y * (flat[c, 0] - flat[a, 0])
