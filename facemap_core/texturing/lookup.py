"""Reading a texture at places on triangles, and carrying normals in and out of tangent space."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from facemap_core.base.kernels import helper, kernel
from facemap_core.mesh.geometry import unit
from facemap_core.mesh.material import CLAMP, MIRROR
from facemap_core.texturing.coverage import paint

_MOST_TAPS = 8  # along each side of a footprint


@dataclass(frozen=True, eq=False)
class Lookup:
    """An image on triangles, averaged over the footprint of each sample."""

    image: np.ndarray  # (H, W, C) float32
    corners: np.ndarray  # (T, 3, 2) in texels
    footprints: np.ndarray  # (T, 2, 2): the two sides of a sample, in texels
    wrap: tuple[int, int]
    charts: np.ndarray  # (T,) from 1
    owners: np.ndarray  # (H, W) the chart of each texel, so that a footprint leaves out its neighbours'; or empty

    @classmethod
    def of(cls, image: np.ndarray, uvs: np.ndarray, wrap: tuple[int, int]) -> Lookup:
        """With one bilinear tap for each sample."""
        corners, nothing = np.ascontiguousarray(uvs * np.array(image.shape[1::-1], float)), np.zeros((0, 0), np.int32)
        image = np.ascontiguousarray(image, np.float32)
        return cls(image, corners, np.zeros((len(uvs), 2, 2)), wrap, np.ones(len(uvs), np.int32), nothing)

    def filtered(self, samples: np.ndarray, chart: np.ndarray) -> Lookup:
        """`samples` (T, 3, 2) are the same corners on a grid with one sample a cell."""
        sides = self.corners[:, 1:] - self.corners[:, :1]
        footprints = inverses(samples[:, 1:] - samples[:, :1]) @ sides
        reach = np.abs(sides).max(axis=(1, 2)) + 1  # slivers have wild footprints
        footprints *= np.minimum(1, reach / np.maximum(np.abs(footprints).max(axis=(1, 2)), 1e-30))[:, None, None]
        owners = paint(np.zeros(self.image.shape[:2], np.int32), self.corners / self.image.shape[1::-1], chart + 1)
        return replace(self, footprints=footprints, charts=(chart + 1).astype(np.int32), owners=owners)

    def __call__(self, triangle: np.ndarray, weights: np.ndarray) -> np.ndarray:
        geometry = self.corners, self.footprints, self.charts, self.owners
        return _look_up(self.image, *geometry, *self.wrap, triangle, weights)


def inverses(matrices: np.ndarray) -> np.ndarray:
    """Of (N, 2, 2) matrices; zero for singular ones."""
    a, b, c, d = matrices.reshape(-1, 4).T
    determinant = a * d - b * c
    scale = np.divide(1, determinant, out=np.zeros(len(a)), where=np.abs(determinant) > 1e-30)
    return (np.column_stack([d, -b, -c, a]) * scale[:, None]).reshape(-1, 2, 2)


@dataclass(frozen=True, eq=False)
class Frames:
    """Tangent frames as a MikkTSpace shader builds them: interpolated, and not made orthonormal again."""

    table: np.ndarray  # (T, 3, 7): each corner's normal, tangent and sign

    @classmethod
    def of(cls, normals: np.ndarray, tangents: np.ndarray) -> Frames:
        """From the corners' normals (T, 3, 3) and tangents (T, 3, 4)."""
        return cls(np.concatenate([unit(normals), tangents], axis=2).astype(np.float32))

    @classmethod
    def joined(cls, parts: list[Frames]) -> Frames:
        return cls(np.concatenate([part.table for part in parts]))

    def decode(self, texels: np.ndarray, triangle: np.ndarray, weights: np.ndarray, strength: float = 1) -> np.ndarray:
        """Normals in the mesh's space from the values (N, 3) of a normal map."""
        return _decode(self.table, np.ascontiguousarray(texels), triangle, weights, float(strength))

    def encode(self, normals: np.ndarray, triangle: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The reverse of `decode`."""
        return _encode(self.table, normals, triangle, weights)


@helper
def _wrapped(index: int, size: int, mode: int) -> int:
    if 0 <= index < size:
        return index
    if mode == CLAMP:
        return 0 if index < 0 else size - 1
    if mode == MIRROR:
        return min(index % (2 * size), 2 * size - 1 - index % (2 * size))
    return index % size


@kernel
def _look_up(
    image: np.ndarray,
    corners: np.ndarray,
    footprints: np.ndarray,
    charts: np.ndarray,
    owners: np.ndarray,
    wrap_u: int,
    wrap_v: int,
    triangle: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    height, width, channels = image.shape
    out = np.zeros((len(triangle), channels), np.float32)
    for i in range(len(triangle)):
        t, wa, wb, wc = triangle[i], weights[i, 0], weights[i, 1], weights[i, 2]
        middle_x = wa * corners[t, 0, 0] + wb * corners[t, 1, 0] + wc * corners[t, 2, 0] - 0.5
        middle_y = wa * corners[t, 0, 1] + wb * corners[t, 1, 1] + wc * corners[t, 2, 1] - 0.5
        ax, ay, bx, by = footprints[t, 0, 0], footprints[t, 0, 1], footprints[t, 1, 0], footprints[t, 1, 1]
        across = min(int(max(abs(ax), abs(ay)) + 0.7), _MOST_TAPS) or 1
        down = min(int(max(abs(bx), abs(by)) + 0.7), _MOST_TAPS) or 1
        total = 0.0
        for j in range(down):
            for k in range(across):
                a, b = (k + 0.5) / across - 0.5, (j + 0.5) / down - 0.5
                x, y = middle_x + a * ax + b * bx, middle_y + a * ay + b * by
                left, top = int(np.floor(x)), int(np.floor(y))
                fx, fy = x - left, y - top
                x0, x1 = _wrapped(left, width, wrap_u), _wrapped(left + 1, width, wrap_u)
                y0, y1 = _wrapped(top, height, wrap_v), _wrapped(top + 1, height, wrap_v)
                is_foreign = across * down > 1 and owners[y1 if fy > 0.5 else y0, x1 if fx > 0.5 else x0] != charts[t]
                share = 1e-4 if is_foreign else 1.0
                total += share
                for c in range(channels):
                    upper = image[y0, x0, c] + (image[y0, x1, c] - image[y0, x0, c]) * fx
                    lower = image[y1, x0, c] + (image[y1, x1, c] - image[y1, x0, c]) * fx
                    out[i, c] += (upper + (lower - upper) * fy) * share
        for c in range(channels):
            out[i, c] /= total
    return out


Vector = tuple[float, float, float]


@helper
def _cross(a: Vector, b: Vector, scale: float) -> Vector:
    return (a[1] * b[2] - a[2] * b[1]) * scale, (a[2] * b[0] - a[0] * b[2]) * scale, (a[0] * b[1] - a[1] * b[0]) * scale


@helper
def _dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@helper
def _blend(table: np.ndarray, t: int, column: int, a: float, b: float, c: float) -> float:
    return table[t, 0, column] * a + table[t, 1, column] * b + table[t, 2, column] * c


@helper
def _frame(table: np.ndarray, t: int, a: float, b: float, c: float) -> tuple[Vector, Vector, Vector]:
    normal = _blend(table, t, 0, a, b, c), _blend(table, t, 1, a, b, c), _blend(table, t, 2, a, b, c)
    tangent = _blend(table, t, 3, a, b, c), _blend(table, t, 4, a, b, c), _blend(table, t, 5, a, b, c)
    return tangent, _cross(normal, tangent, -1.0 if _blend(table, t, 6, a, b, c) < 0 else 1.0), normal


@kernel
def _decode(
    table: np.ndarray, texels: np.ndarray, triangle: np.ndarray, weights: np.ndarray, strength: float
) -> np.ndarray:
    out = np.empty((len(triangle), 3), np.float32)
    for i in range(len(triangle)):
        tangent, bitangent, normal = _frame(table, triangle[i], weights[i, 0], weights[i, 1], weights[i, 2])
        x, y, z = (2 * texels[i, 0] - 1) * strength, (2 * texels[i, 1] - 1) * strength, 2 * texels[i, 2] - 1
        for axis in range(3):
            out[i, axis] = x * tangent[axis] + y * bitangent[axis] + z * normal[axis]
    return out


@kernel
def _encode(table: np.ndarray, normals: np.ndarray, triangle: np.ndarray, weights: np.ndarray) -> np.ndarray:
    out = np.empty((len(triangle), 3), np.float32)
    for i in range(len(triangle)):
        tangent, bitangent, normal = _frame(table, triangle[i], weights[i, 0], weights[i, 1], weights[i, 2])
        wanted = normals[i, 0], normals[i, 1], normals[i, 2]
        sign = -1.0 if _dot(_cross(tangent, bitangent, 1.0), normal) < 0 else 1.0
        x = _dot(wanted, _cross(bitangent, normal, sign))
        y = _dot(wanted, _cross(normal, tangent, sign))
        z = max(_dot(wanted, _cross(tangent, bitangent, sign)), 1e-9)  # two-channel formats assume that z is positive
        half = 0.5 / np.sqrt(x * x + y * y + z * z)
        out[i, 0], out[i, 1], out[i, 2] = 0.5 + x * half, 0.5 + y * half, 0.5 + z * half
    return out
