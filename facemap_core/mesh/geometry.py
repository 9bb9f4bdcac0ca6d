"""Plain geometry on arrays of points (P, 3) and triangles (T, 3)."""

from __future__ import annotations

import numpy as np

from facemap_core.base.kernels import kernel


def unit(vectors: np.ndarray) -> np.ndarray:
    lengths = np.sqrt(np.einsum("...i,...i->...", vectors, vectors))
    return vectors / np.maximum(lengths, 1e-30)[..., None]


def transform(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Points through one (4, 4) matrix, or through one each, (P, 4, 4)."""
    return turn(matrix, points) + matrix[..., :3, 3].astype(points.dtype)


def turn(matrix: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Vectors through the linear part of one matrix, or of one each."""
    linear = matrix[..., :3, :3].astype(vectors.dtype)
    return vectors @ linear.T if matrix.ndim == 2 else np.einsum("pij,pj->pi", linear, vectors)


def normal_matrix(matrix: np.ndarray) -> np.ndarray:
    """What carries normals where `matrix` carries points, up to their length. Defined for flattened objects too."""
    x, y, z = (matrix[..., :3, axis] for axis in range(3))
    cofactors = np.stack([np.cross(y, z), np.cross(z, x), np.cross(x, y)], axis=-1)
    mirrored = np.einsum("...i,...i->...", x, cofactors[..., 0]) < 0
    size = np.maximum(np.abs(cofactors).max(axis=(-2, -1)), 1e-300)
    return cofactors / np.where(mirrored, -size, size)[..., None, None]


def bounds(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    columns = np.ascontiguousarray(points.T)  # numpy reduces along rows many times faster
    return columns.min(axis=1).astype(np.float64), columns.max(axis=1).astype(np.float64)


def bounding_sphere(points: np.ndarray) -> tuple[np.ndarray, float]:
    centre = np.mean(bounds(points), axis=0)
    offsets = points - centre.astype(points.dtype)
    return centre, float(np.sqrt(np.einsum("ij,ij->i", offsets, offsets, dtype=np.float64).max()))


def area_vectors(points: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """Each triangle's normal times its area."""
    return _area_vectors(np.ascontiguousarray(points, np.float32), np.ascontiguousarray(triangles, np.int32))


def areas(points: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    vectors = area_vectors(points, triangles)
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64))


def sum_around(values: np.ndarray, triangles: np.ndarray, rows: int) -> np.ndarray:
    """For each of `rows` points, the sum of a per-triangle value, (T,) or (T, C), over its triangles."""
    table = np.ascontiguousarray(values, np.float32).reshape(len(triangles), -1)
    return _sum_around(table, np.ascontiguousarray(triangles, np.int32), rows).reshape(rows, *values.shape[1:])


def mean_over_corners(values: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    a, b, c = (values.take(column, axis=0) for column in triangles.T)
    return (a + b + c) / 3


def point_normals(points: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    return unit(sum_around(area_vectors(points, triangles), triangles, len(points)).astype(np.float64)).astype("f4")


def interpolate(values: np.ndarray, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Blend `values` (R, C) at N places, each given by three `rows` (N, 3) and their `weights` (N, 3)."""
    return _interpolate(
        np.ascontiguousarray(values, np.float32),
        np.ascontiguousarray(rows, np.int32),
        np.ascontiguousarray(weights, np.float32),
    )


def components(count: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """For each of `count` items, the lowest item that the pairs (first[i], second[i]) connect it to."""
    return _components(count, np.column_stack([first, second]).astype(np.int32))


def islands(triangles: np.ndarray, rows: int) -> np.ndarray:
    """For each of `rows` points, the lowest point of its connected piece."""
    return _components(rows, np.ascontiguousarray(triangles, np.int32))


@kernel
def _area_vectors(points: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    out = np.empty((len(triangles), 3), np.float32)
    for face in range(len(triangles)):
        a, b, c = triangles[face, 0], triangles[face, 1], triangles[face, 2]
        for axis in range(3):
            i, j = (axis + 1) % 3, (axis + 2) % 3
            out[face, axis] = 0.5 * (
                (points[b, i] - points[a, i]) * (points[c, j] - points[a, j])
                - (points[b, j] - points[a, j]) * (points[c, i] - points[a, i])
            )
    return out


@kernel
def _sum_around(values: np.ndarray, triangles: np.ndarray, rows: int) -> np.ndarray:
    out = np.zeros((rows, values.shape[1]), np.float32)
    for face in range(len(triangles)):
        for corner in range(3):
            for column in range(values.shape[1]):
                out[triangles[face, corner], column] += values[face, column]
    return out


@kernel
def _interpolate(values: np.ndarray, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    out = np.empty((len(rows), values.shape[1]), np.float32)
    for i in range(len(rows)):
        a, b, c = rows[i, 0], rows[i, 1], rows[i, 2]
        for k in range(values.shape[1]):
            out[i, k] = values[a, k] * weights[i, 0] + values[b, k] * weights[i, 1] + values[c, k] * weights[i, 2]
    return out


@kernel
def _components(count: int, groups: np.ndarray) -> np.ndarray:
    parent = np.empty(count, np.int32)
    for start in range(count):
        parent[start] = start
    for group in range(len(groups)):
        root = -1
        for member in range(groups.shape[1]):
            item = groups[group, member]
            while parent[item] != item:
                parent[item] = parent[parent[item]]
                item = parent[item]
            if root >= 0 and root != item:
                parent[max(root, item)] = min(root, item)
            root = item if root < 0 else min(root, item)
    for start in range(count):
        parent[start] = parent[parent[start]]
    return parent
