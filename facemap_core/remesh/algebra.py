"""Vectors and symmetric 3x3 matrices as tuples, which compiled code keeps in registers."""

from __future__ import annotations

from typing import Any

import numpy as np

from facemap_core.base.kernels import helper

Vector = tuple[Any, Any, Any]
Symmetric = tuple[float, float, float, float, float, float]  # xx, yy, zz, xy, xz, yz

TINY = 1e-30


@helper
def row(table: np.ndarray, index: int, first: int = 0) -> Vector:
    i = np.uint32(index)  # unsigned, so that no check for a negative index is compiled in
    return np.float64(table[i, first]), np.float64(table[i, first + 1]), np.float64(table[i, first + 2])


@helper
def put(table: np.ndarray, index: int, v: Vector, first: int = 0) -> None:
    i = np.uint32(index)
    table[i, first], table[i, first + 1], table[i, first + 2] = v


@helper
def three(table: np.ndarray, index: int) -> tuple[np.uint32, np.uint32, np.uint32]:
    i = np.uint32(index)
    return np.uint32(table[i, 0]), np.uint32(table[i, 1]), np.uint32(table[i, 2])


@helper
def add(a: Vector, b: Vector) -> Vector:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@helper
def sub(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@helper
def scale(a: Vector, factor: float) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@helper
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@helper
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@helper
def normalised(a: Vector) -> Vector:
    return scale(a, 1 / np.sqrt(dot(a, a) + TINY * TINY))


@helper
def at_most(a: Vector, length: float) -> Vector:
    return scale(a, length / np.sqrt(dot(a, a))) if dot(a, a) > length * length else a


@helper
def matrix(table: np.ndarray, index: int) -> Symmetric:
    return row(table, index, 0) + row(table, index, 3)


@helper
def put_matrix(table: np.ndarray, index: int, m: Symmetric) -> None:
    put(table, index, (m[0], m[1], m[2]), 0)
    put(table, index, (m[3], m[4], m[5]), 3)


@helper
def plus(a: Symmetric, b: Symmetric, w: float) -> Symmetric:
    """a + w b"""
    return a[0] + w * b[0], a[1] + w * b[1], a[2] + w * b[2], a[3] + w * b[3], a[4] + w * b[4], a[5] + w * b[5]


@helper
def outer(v: Vector) -> Symmetric:
    return v[0] * v[0], v[1] * v[1], v[2] * v[2], v[0] * v[1], v[0] * v[2], v[1] * v[2]


@helper
def apply(m: Symmetric, v: Vector) -> Vector:
    return dot((m[0], m[3], m[4]), v), dot((m[3], m[1], m[5]), v), dot((m[4], m[5], m[2]), v)


@helper
def trace(m: Symmetric) -> float:
    return m[0] + m[1] + m[2]


@helper
def solve(m: Symmetric, v: Vector, damping: float) -> Vector:
    """x with (m + damping I) x = v, or zero where there is none."""
    a, b, c = (m[0] + damping, m[3], m[4]), (m[3], m[1] + damping, m[5]), (m[4], m[5], m[2] + damping)
    bc = cross(b, c)
    determinant = dot(a, bc)
    if not determinant > 1e-200:
        return 0.0, 0.0, 0.0
    return scale((dot(bc, v), dot(cross(c, a), v), dot(cross(a, b), v)), 1 / determinant)


@helper
def frame(a: Vector, b: Vector, c: Vector) -> tuple[float, Vector, Vector, Vector]:
    """A triangle's area, its unit normal, and the gradients of the barycentric weights of b and of c."""
    ab, ac = sub(b, a), sub(c, a)
    normal = cross(ab, ac)
    square = dot(normal, normal)
    length = np.sqrt(square)
    # A sliver's gradients are noise, so they are faded out.
    inverse = 1 / (square + 1e-6 * (dot(ab, ab) + dot(ac, ac)) ** 2 + TINY * TINY)
    return (
        0.5 * length,
        scale(normal, 1 / (length + TINY)),
        scale(cross(ac, normal), inverse),
        scale(cross(normal, ab), inverse),
    )


@helper
def shape(a: Vector, b: Vector, c: Vector) -> tuple[Vector, float]:
    """A triangle's unit normal, and its fullness: 1 when equilateral, 0 when flat."""
    ab, ac, bc = sub(b, a), sub(c, a), sub(c, b)
    normal = cross(ab, ac)
    length = np.sqrt(dot(normal, normal))
    return scale(normal, 1 / (length + TINY)), 3.4641 * length / (dot(ab, ab) + dot(ac, ac) + dot(bc, bc) + TINY)


@helper
def stays_sound(old: Vector, new: Vector, b: Vector, c: Vector, shading: Vector, least_cosine: float) -> bool:
    """Whether a triangle's corner may move from `old` to `new`: it must not turn over or become a sliver."""
    before, was_full = shape(old, b, c)
    after, full = shape(new, b, c)
    if was_full < 1e-4:
        return full < 1e-4 or dot(after, shading) > 0
    if dot(before, after) < least_cosine or full < min(0.04, 0.7 * was_full):
        return False
    # Small turns add up, so the triangle is also held to the side that its shading normals face.
    return dot(after, shading) >= min(0.15 * np.sqrt(dot(shading, shading)), dot(before, shading))


@helper
def uv_area(values: np.ndarray, u: float, v: float, b: int, c: int) -> float:
    """Twice the signed UV area of a triangle with one corner at (u, v). UVs are the last two columns."""
    k = values.shape[1] - 2
    return (values[b, k] - u) * (values[c, k + 1] - v) - (values[b, k + 1] - v) * (values[c, k] - u)
