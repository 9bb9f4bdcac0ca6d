"""How far a level strays from its source."""

from __future__ import annotations

import numpy as np
from scipy.spatial import KDTree

from facemap_core.mesh.geometry import mean_over_corners
from facemap_core.remesh.fabric import Fabric
from facemap_core.remesh.level import Level, footprints
from facemap_core.remesh.locate import face_of_wedges, locate
from facemap_core.remesh.topology import Topology
from facemap_core.remesh.weave import Weave


def strays(weave: Weave, level: Level, watched: np.ndarray, limit: float) -> np.ndarray:
    """The wedges of the source near which the two surfaces are more than `limit` apart, in the fabric's units.

    Measured both ways, at points and at the middles of faces and of the level's edges. Only `watched` points count.
    """
    source, small = weave.fabric, level.fabric
    wedges = np.flatnonzero(watched[source.wedge_points])
    faces = np.flatnonzero(watched[source.triangles].all(axis=1))
    probes = np.concatenate(
        [source.points[source.wedge_points[wedges]], mean_over_corners(source.points, source.triangles[faces])]
    )
    wedges = np.concatenate([wedges, source.corners[faces, 0]])
    outward = _beyond(small, level.topology, probes, face_of_wedges(small)[level.owners[wedges]], limit)

    corners = small.points[small.triangles]
    probes = np.concatenate(
        [corners, (corners + np.roll(corners, 1, axis=1)) / 2, corners.mean(axis=1, keepdims=True)], axis=1
    )
    start = footprints(weave, level).faces[small.corners[:, [0, 1, 2, 0, 1, 2, 0]]].ravel()
    seen = watched[source.triangles[start]].all(axis=1)
    inward = _beyond(source, weave.topology, probes.reshape(-1, 3)[seen], start[seen], limit)
    return np.concatenate([wedges[outward], source.corners[start[seen][inward], 0]])


def _beyond(fabric: Fabric, topology: Topology, probes: np.ndarray, start: np.ndarray, limit: float) -> np.ndarray:
    """The probes that are further than `limit`. A walk only overestimates, so doubtful ones try from other faces."""
    far = np.flatnonzero(locate(fabric.points, fabric.triangles, topology, probes, start.copy())[1] > limit**2)
    if len(far):
        tree = KDTree(mean_over_corners(fabric.points, fabric.triangles), balanced_tree=False, compact_nodes=False)
        starts = tree.query(probes[far], k=[1, 2, 4, 8])[1].clip(max=len(fabric.triangles) - 1).astype(np.int32)
        distances = locate(
            fabric.points, fabric.triangles, topology, np.repeat(probes[far], 4, axis=0), starts.ravel()
        )[1]
        far = far[distances.reshape(-1, 4).min(axis=1) > limit**2]
    return far
