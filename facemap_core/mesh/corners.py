"""Corner attributes as (T, 3, C) arrays: one value for each corner of each triangle."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from facemap_core.mesh.types import Mesh
from facemap_core.mesh.weld import unique_rows


def corner_values(mesh: Mesh, name: str, faces: np.ndarray) -> np.ndarray:
    return mesh.corner_data[name].take(mesh.corners[faces], axis=0)


def with_corner_values(mesh: Mesh, name: str, faces: np.ndarray, values: np.ndarray) -> Mesh:
    """The mesh with the attribute `name` set on `faces`, splitting rows as needed. A new one is zero elsewhere."""
    table = np.zeros((*mesh.corners.shape, values.shape[2]), np.float32)
    if name in mesh.corner_data and mesh.corner_data[name].shape[1] == values.shape[2]:
        table = mesh.corner_data[name].take(mesh.corners, axis=0)
    table[faces] = values
    table = table.reshape(mesh.corners.size, -1)
    first, corners = unique_rows(mesh.corners.ravel(), table)
    rows = mesh.corners.ravel()[first]
    keys = tuple(
        replace(key, corner_offsets={other: data[rows] for other, data in key.corner_offsets.items() if other != name})
        for key in mesh.shape_keys
    )
    data = {other: data[rows] for other, data in mesh.corner_data.items()} | {name: table[first]}
    return replace(mesh, corners=corners.reshape(-1, 3), corner_data=data, shape_keys=keys)
