"""Setting a corner attribute from one value for each corner of each triangle."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from facemap_core.mesh.types import Mesh
from facemap_core.mesh.weld import unique_rows


def with_corner_values(mesh: Mesh, name: str, values: np.ndarray) -> Mesh:
    """The mesh with `values` (T, 3, C) as the attribute `name`. Rows are split where the values need it."""
    values = values.reshape(mesh.corners.size, -1)
    first, corners = unique_rows(mesh.corners.ravel(), values)
    rows = mesh.corners.ravel()[first]
    keys = tuple(
        replace(key, corner_offsets={other: data[rows] for other, data in key.corner_offsets.items() if other != name})
        for key in mesh.shape_keys
    )
    data = {other: data[rows] for other, data in mesh.corner_data.items()} | {name: values[first]}
    return replace(mesh, corners=corners.reshape(-1, 3), corner_data=data, shape_keys=keys)
