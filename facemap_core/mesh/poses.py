"""A few poses that between them uncover what a rig can show: closed lids, the inside of the mouth."""

from __future__ import annotations

import numpy as np

from facemap_core.mesh.geometry import areas, transform
from facemap_core.mesh.types import Model
from facemap_core.mesh.world import Pose, to_world


def revealing_poses(model: Model, count: int = 4) -> list[Pose]:
    """Keys go by how far they stretch the surface, not by name. Those that move different regions share a pose."""
    starts = np.cumsum([0, *(len(mesh.triangles) for mesh in model.meshes)])
    stretch: dict[str, np.ndarray] = {}
    for mesh, start in zip(model.meshes, starts, strict=False):
        matrix = to_world(mesh) if mesh.shape_keys else np.eye(4)
        rest = areas(transform(matrix, mesh.points), mesh.triangles) if mesh.shape_keys else 0
        for key in mesh.shape_keys:
            gained = areas(transform(matrix, mesh.points + key.offsets), mesh.triangles) - 1.1 * rest
            whole = stretch.setdefault(key.name, np.zeros(starts[-1], np.float32))
            whole[start : start + len(gained)] = np.maximum(gained, 0)
    poses: list[dict[str, float]] = [{} for _ in range(count)]
    taken = np.zeros((count, starts[-1]), bool)
    for name in sorted(stretch, key=lambda name: -stretch[name].sum()):
        faces = np.flatnonzero(stretch[name])
        gained = stretch[name][faces]
        free = np.flatnonzero(taken[:, faces] @ gained < 0.25 * gained.sum())
        if len(free):
            poses[free[0]][name], taken[free[0], faces] = 1.0, True
    return [pose for pose in poses if pose]
