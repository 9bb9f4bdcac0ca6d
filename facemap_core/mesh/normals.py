"""Shading normals for meshes that have none."""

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
    normals, fan = creased_normals(mesh.points, mesh.triangles)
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
    first, edge = unique_rows(np.minimum(start, end), np.maximum(start, end))
    here = np.flatnonzero(first[edge] != np.arange(len(edge)))
    there = first[edge[here]]
    smooth = np.einsum("ij,ij->i", facing[here // 3], facing[there // 3]) > np.cos(np.radians(CREASE_DEGREES))
    smooth |= ~facing.any(axis=1)[here // 3] | ~facing.any(axis=1)[there // 3]
    smooth &= start[here] == end[there]
    here, there = here[smooth], there[smooth]

    def following(corner: np.ndarray) -> np.ndarray:
        return corner - corner % 3 + (corner + 1) % 3

    roots = components(len(start), np.r_[here, following(here)], np.r_[following(there), there])
    fan = unique_rows(roots)[1]
    sums = np.column_stack([np.bincount(fan, np.repeat(vectors[:, axis], 3)) for axis in range(3)])
    return np.where(sums.any(axis=1)[:, None], unit(sums), (0, 0, 1)).astype(np.float32), fan
