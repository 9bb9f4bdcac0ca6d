"""Making, dropping and recognising shading normals."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from facemap_core.mesh.geometry import area_vectors, components, unit
from facemap_core.mesh.types import Mesh
from facemap_core.mesh.weld import unique_rows

CREASE_DEGREES = 70.0


def with_normals(mesh: Mesh) -> Mesh:
    """The mesh with smooth normals, split at creases, unless it has normals already."""
    if "normal" in mesh.corner_data:
        return mesh
    return _given_normals(mesh, *creased_normals(mesh.points, mesh.triangles))


def with_flat_normals(mesh: Mesh) -> Mesh:
    normals = unit(area_vectors(mesh.points, mesh.triangles).astype(float))
    return _given_normals(mesh, normals, np.arange(mesh.triangles.size) // 3)


def without_normals(mesh: Mesh) -> Mesh:
    def rest(data: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        return {name: values for name, values in data.items() if name != "normal"}

    keys = tuple(replace(key, corner_offsets=rest(key.corner_offsets)) for key in mesh.shape_keys)
    return replace(mesh, corner_data=rest(mesh.corner_data), shape_keys=keys)


def is_flat_shaded(mesh: Mesh) -> bool:
    """Whether it has no normals, or only its faces' own, with most points on a visible facet edge."""
    normals = mesh.corner_data.get("normal")
    if normals is None:
        return True
    if len(normals) < 1.5 * len(mesh.points):
        return False
    a, b, c = normals[mesh.corners.T]
    uniform = (np.abs(a - b) + np.abs(a - c)).max(axis=1) < 1e-3
    return uniform.mean() > 0.98 and len(unique_rows(mesh.triangles[:, 0], a)[0]) > 1.2 * len(
        np.unique(mesh.triangles[:, 0])
    )


def _given_normals(mesh: Mesh, normals: np.ndarray, fan: np.ndarray) -> Mesh:
    first, corners = unique_rows(mesh.corners.ravel(), fan)
    rows = mesh.corners.ravel()[first]
    keys = tuple(
        replace(key, corner_offsets={name: values[rows] for name, values in key.corner_offsets.items()})
        for key in mesh.shape_keys
    )
    data = {name: values[rows] for name, values in mesh.corner_data.items()} | {"normal": normals[fan[first]]}
    return replace(mesh, corners=corners.reshape(-1, 3), corner_data=data, shape_keys=keys)


def creased_normals(points: np.ndarray, triangles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One normal for each fan of faces between creases, and the fan of each of the 3T corners."""
    vectors = area_vectors(points, triangles).astype(np.float64)
    facing = unit(vectors)
    start, end = triangles.ravel(), np.roll(triangles, -1, axis=1).ravel()
    # An edge is matched with the first and the last that run against it, as double-sided cards have two.
    edge = unique_rows(np.r_[start, end], np.r_[end, start])[1].reshape(2, -1)
    numbers, against = np.arange(len(start)), np.full((2, 2 * len(start)), -1)
    against[0, edge[0]], against[1, edge[0, ::-1]] = numbers, numbers[::-1]
    here, there = np.tile(numbers, 2), against[:, edge[1]].ravel()
    here, there = here[there > here], there[there > here]
    cosine = np.einsum("ij,ij->i", facing.take(here // 3, axis=0), facing.take(there // 3, axis=0))
    degenerate = ~facing.any(axis=1)
    smooth = (cosine > np.cos(np.radians(CREASE_DEGREES))) | degenerate[here // 3] | degenerate[there // 3]
    here, there = here[smooth], there[smooth]

    def following(corner: np.ndarray) -> np.ndarray:
        return corner - corner % 3 + (corner + 1) % 3

    roots = components(len(start), np.r_[here, following(here)], np.r_[following(there), there])
    fan = unique_rows(roots)[1]
    sums = np.column_stack([np.bincount(fan, np.repeat(vectors[:, axis], 3)) for axis in range(3)])
    return np.where(sums.any(axis=1)[:, None], unit(sums), (0, 0, 1)).astype(np.float32), fan
