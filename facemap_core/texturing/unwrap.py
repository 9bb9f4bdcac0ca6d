"""New UVs for triangles that have none."""

from __future__ import annotations

import numpy as np

from facemap_core.mesh.weld import unique_rows
from facemap_core.texturing.charts import island_numbers
from facemap_core.texturing.packing import pack


def unwrap(positions: np.ndarray, size: int) -> np.ndarray | None:
    """UVs (T, 3, 2) for the corners `positions` (T, 3, 3), or None if their charts do not fit in `size` texels."""
    import xatlas

    first, triangles = unique_rows(positions.reshape(-1, 3))
    points = positions.reshape(-1, 3)[first].astype(float)
    points -= points.mean(axis=0)
    points *= 100 / max(np.abs(points).max(), 1e-30)  # xatlas leaves out triangles that are small in absolute terms
    atlas, packing = xatlas.Atlas(), xatlas.PackOptions()
    atlas.add_mesh(points.astype(np.float32), triangles.reshape(-1, 3).astype(np.uint32))
    packing.resolution, packing.padding = 512, 1
    atlas.generate(pack_options=packing)
    _, corners, places = atlas[0]
    uvs = (np.nan_to_num(places) * (atlas.width, atlas.height))[corners].astype(float)
    return pack(uvs, island_numbers(uvs), size)
