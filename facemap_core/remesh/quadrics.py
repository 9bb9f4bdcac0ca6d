"""How much the look changes when a point moves.

The squared error at a place is that of its normal, of its colour (through the UVs), of its other values, and of its
distance from the surface. Distance counts by the slope of the rest, because a viewer sees it as parallax. That makes
the position term importance × curvature², and its root, which is what gets summed, linear in curvature.

These are Hoppe's memoryless attribute quadrics (New Quadric Metric for Simplifying Meshes with Appearance Attributes,
1999), written around each point with the square completed. Moving a point by d, and its wedge's value k by e, costs

    dᵀ stiffness d + mass × (e - slopes[k] · d)²
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from facemap_core.base.kernels import helper, lean_kernel, over_range
from facemap_core.remesh.algebra import (
    TINY,
    Symmetric,
    Vector,
    add,
    cross,
    frame,
    matrix,
    outer,
    plus,
    put,
    put_matrix,
    row,
    scale,
    sub,
    three,
    trace,
)
from facemap_core.remesh.fabric import UV_WEIGHT, WEIGHT, Fabric
from facemap_core.remesh.topology import Topology

_SILHOUETTE = 60.0  # what a squared distance, in model radii, counts for even on flat and featureless surface
_BORDER_CONTRAST = 1.0
_SEAM_CONTRAST = 0.7


class Quadrics(NamedTuple):
    stiffness: np.ndarray  # (P, 6)
    point_masses: np.ndarray  # (P,) importance × area
    slopes: np.ndarray  # (W, 3K) the mean gradient of each value
    masses: np.ndarray  # (W,)
    distance_weights: np.ndarray  # (T,) what a squared distance from each face counts for

    @classmethod
    def of(cls, fabric: Fabric, corner_masses: np.ndarray | None = None) -> Quadrics:
        """`corner_masses` (T, 3) replace importance × area."""
        points, (wedges, width) = len(fabric.points), fabric.values.shape
        shapes = (points, 6), points, (wedges, 3 * width), wedges, len(fabric.triangles)
        quadrics = cls(*(np.zeros(shape, np.float32) for shape in shapes))
        given = np.zeros((0, 3), np.float32) if corner_masses is None else corner_masses
        over_range(_accumulate, points, fabric, given, quadrics)
        return quadrics


def add_outlines(fabric: Fabric, topology: Topology, point_masses: np.ndarray, stiffness: np.ndarray) -> None:
    """Add the cost of moving borders and seams sideways: the area that they sweep shows the wrong thing."""
    _add_outlines(fabric, topology.twins, np.flatnonzero(topology.seams), point_masses, stiffness)


@helper
def _spread(
    fabric: Fabric, wedges: tuple[int, int, int], first: int, last: int, to_b: Vector, to_c: Vector
) -> Symmetric:
    """The sum of gradient × gradientᵀ over columns `first` to `last` of a face's values."""
    bb = bc = cc = 0.0
    for k in range(np.uint32(first), np.uint32(last)):
        b = fabric.values[wedges[1], k] - fabric.values[wedges[0], k]
        c = fabric.values[wedges[2], k] - fabric.values[wedges[0], k]
        bb, bc, cc = bb + b * b, bc + b * c, cc + c * c
    total = plus((0.0, 0.0, 0.0, 0.0, 0.0, 0.0), outer(add(to_b, to_c)), bc)
    return plus(plus(total, outer(to_b), bb - bc), outer(to_c), cc - bc)


@lean_kernel
def _accumulate(start: int, stop: int, fabric: Fabric, given: np.ndarray, out: Quadrics) -> None:
    """Fill in the points from `start` to `stop`, and their wedges."""
    values, width = fabric.values, fabric.values.shape[1]
    plain = width - 2 * fabric.has_uvs
    for face in range(len(fabric.triangles)):
        points = three(fabric.triangles, face)
        if not (start <= points[0] < stop or start <= points[1] < stop or start <= points[2] < stop):
            continue
        wedges = three(fabric.corners, face)
        area, normal, to_b, to_c = frame(
            row(fabric.points, points[0]), row(fabric.points, points[1]), row(fabric.points, points[2])
        )
        spread, uv_spread = (
            _spread(fabric, wedges, 0, plain, to_b, to_c),
            _spread(fabric, wedges, plain, width, to_b, to_c),
        )
        gains = fabric.gains
        importance = (gains[wedges[0], WEIGHT] + gains[wedges[1], WEIGHT] + gains[wedges[2], WEIGHT]) / 3
        uv_weight = (gains[wedges[0], UV_WEIGHT] + gains[wedges[1], UV_WEIGHT] + gains[wedges[2], UV_WEIGHT]) / 3
        distance_weight = fabric.parallax * (trace(spread) + uv_weight * trace(uv_spread)) + _SILHOUETTE
        if start <= points[0] < stop:
            out.distance_weights[face] = distance_weight
        spread = plus(spread, outer(normal), distance_weight)
        for corner in range(3):
            point, wedge = np.uint32(fabric.triangles[face, corner]), np.uint32(fabric.corners[face, corner])
            if start <= point < stop:
                mass = given[face, corner] if len(given) else importance * area / 3
                own = plus(spread, uv_spread, gains[wedge, UV_WEIGHT])
                put_matrix(out.stiffness, point, plus(matrix(out.stiffness, point), own, mass))
                out.masses[wedge] += mass
                for k in range(width):
                    b, c = values[wedges[1], k] - values[wedges[0], k], values[wedges[2], k] - values[wedges[0], k]
                    slope = add(scale(to_b, mass * b), scale(to_c, mass * c))
                    put(out.slopes, wedge, add(row(out.slopes, wedge, 3 * k), slope), 3 * k)
    for w in range(len(values)):
        point = np.uint32(fabric.wedge_points[w])
        if start <= point < stop:
            mass, stiffness = out.masses[w] + TINY, matrix(out.stiffness, point)
            for k in range(width):
                slope = scale(row(out.slopes, w, 3 * k), 1 / mass)
                put(out.slopes, w, slope, 3 * k)
                stiffness = plus(stiffness, outer(slope), -mass * (1.0 if k < plain else fabric.gains[w, UV_WEIGHT]))
            put_matrix(out.stiffness, point, stiffness)
            out.masses[w] = mass
            out.point_masses[point] += mass


@lean_kernel
def _add_outlines(
    fabric: Fabric, twins: np.ndarray, edges: np.ndarray, masses: np.ndarray, stiffness: np.ndarray
) -> None:
    for edge in edges:
        face, k = edge // 3, edge % 3
        a, b = row(fabric.points, fabric.triangles[face, k]), row(fabric.points, fabric.triangles[face, (k + 1) % 3])
        normal = frame(a, b, row(fabric.points, fabric.triangles[face, (k + 2) % 3]))[1]
        contrast = _BORDER_CONTRAST if twins[edge] < 0 else _SEAM_CONTRAST
        sweep = plus(outer(cross(normal, sub(b, a))), outer(normal), trace(outer(sub(b, a))))
        for end in (k, (k + 1) % 3):
            point, weight = fabric.triangles[face, end], contrast * fabric.gains[fabric.corners[face, end], WEIGHT]
            put_matrix(
                stiffness, point, plus(matrix(stiffness, point), sweep, weight * weight / (masses[point] + 1e-12))
            )
