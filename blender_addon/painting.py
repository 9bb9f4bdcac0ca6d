"""What the artist paints on top of the face map: three vertex groups, in which no paint means no change."""

from __future__ import annotations

import numpy as np

from facemap_core.mesh.types import Mesh, Model

from .bridge.groups import GROUP

GROUPS = {"MORE": "FaceMap More", "LESS": "FaceMap Less", "LOCK": "FaceMap Lock"}
_FULL_PAINT = 16.0  # how many times more, or less, a fully painted point counts
_LOCKING_WEIGHT = 0.5


def painted(mesh: Mesh, role: str) -> np.ndarray:
    weights = mesh.point_data.get(GROUP + GROUPS[role])
    return np.zeros(len(mesh.points), np.float32) if weights is None else weights[:, 0]


def painted_balance(mesh: Mesh) -> np.ndarray:
    """From -1, for all of Less, to 1, for all of More."""
    return painted(mesh, "MORE") - painted(mesh, "LESS")


def painted_importance(model: Model) -> list[np.ndarray | None]:
    """For each mesh, a multiplier per point, or None if it has no paint."""
    return [_FULL_PAINT**balance if balance.any() else None for balance in map(painted_balance, model.meshes)]


def painted_locks(model: Model) -> list[np.ndarray | None]:
    locks = (painted(mesh, "LOCK") >= _LOCKING_WEIGHT for mesh in model.meshes)
    return [lock if lock.any() else None for lock in locks]
