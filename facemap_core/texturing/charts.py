"""The pieces of a UV layout. Throughout, `uvs` are (T, 3, 2): one pair for each corner of each triangle."""

from __future__ import annotations

import numpy as np

from facemap_core.mesh.geometry import components, islands
from facemap_core.mesh.weld import unique_rows
from facemap_core.render.raster import rasterise_uvs

_PROBE_SIZE = 512


def signed_areas(uvs: np.ndarray) -> np.ndarray:
    a, b = uvs[:, 1] - uvs[:, 0], uvs[:, 2] - uvs[:, 0]
    return (a[:, 0] * b[:, 1] - a[:, 1] * b[:, 0]) / 2


def centres(uvs: np.ndarray) -> np.ndarray:
    return (uvs[:, 0] + uvs[:, 1] + uvs[:, 2]) / 3


def welded(uvs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct UVs (V, 2), and the triangles (T, 3) over them."""
    first, vertex = unique_rows(uvs.reshape(-1, 2))
    return uvs.reshape(-1, 2)[first], vertex.reshape(-1, 3)


def island_numbers(uvs: np.ndarray) -> np.ndarray:
    """For each triangle, the number of its connected piece, from 0."""
    points, triangles = welded(uvs)
    return unique_rows(islands(triangles, len(points))[triangles[:, 0]])[1]


def home_shifts(uvs: np.ndarray) -> np.ndarray:
    """(T, 1, 2) whole numbers to subtract, which bring each island's middle into the unit square."""
    island, middles = island_numbers(uvs), centres(uvs)
    means = np.column_stack([np.bincount(island, middles[:, axis]) for axis in range(2)]) / np.bincount(island)[:, None]
    return np.floor(np.where(np.abs(means - 1) < 1e-6, 0, means))[island, None]


def shared_texels(uvs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of triangles that cover the same texel: the lowest and the highest numbered one."""
    corners = np.arange(3 * len(uvs)).reshape(-1, 3)
    rank = np.repeat(np.arange(len(uvs), dtype=float), 3)
    moved = uvs.reshape(-1, 2) + np.array([0.0137, 0.0291]) / _PROBE_SIZE  # so that no texel centre is on a tidy edge
    low, high = (rasterise_uvs(moved, corners, _PROBE_SIZE, _PROBE_SIZE, sign * rank) for sign in (-1, 1))
    twice = (low.triangle != high.triangle) & (np.minimum(low.weights, high.weights).min(axis=2) > 1e-4)
    return low.triangle[twice], high.triangle[twice]


def chart_numbers(uvs: np.ndarray) -> np.ndarray:
    """For each triangle, the number of its chart: islands that share texels, as mirrored ones do, make one chart."""
    island = island_numbers(uvs)
    low, high = shared_texels(uvs)
    return unique_rows(components(island.max() + 1, island[low], island[high])[island])[1]
