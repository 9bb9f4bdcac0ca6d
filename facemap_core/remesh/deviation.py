"""How far a level strays from its source."""

from __future__ import annotations

import numpy as np
from scipy.spatial import KDTree

from facemap_core.mesh.geometry import mean_over_corners
from facemap_core.remesh.fabric import Fabric
from facemap_core.remesh.level import Level, footprints
from facemap_core.remesh.locate import face_of_wedges, locate, within_reach
from facemap_core.remesh.topology import Topology
from facemap_core.remesh.weave import Weave

_MOST_EXACT = 2e8  # probes × faces; past this there are real strays anyway


def strays(weave: Weave, level: Level, watched: np.ndarray, limit: float) -> np.ndarray:
    """For each wedge of the source, whether the surfaces near it are more than `limit` apart, in the fabric's units.

    Measured both ways, at points and at the middles of faces and of the level's edges. Only `watched` points count.
    """
    source, small = weave.fabric, level.fabric
    wedges = np.flatnonzero(watched[source.wedge_points])
    faces = np.flatnonzero(watched[source.triangles].all(axis=1))
    middles = mean_over_corners(source.points, source.triangles[faces])
    probes = np.concatenate([source.points[source.wedge_points[wedges]], middles])
    wedges = np.concatenate([wedges, source.corners[faces, 0]])
    start = face_of_wedges(small)[level.owners[wedges]]
    outward = _beyond(small, level.topology, probes, start, limit)
    guilty = start[outward][level.owners[wedges[outward]] >= 0]

    corners = small.points[small.triangles]
    edges = (corners + np.roll(corners, 1, axis=1)) / 2
    probes = np.concatenate([corners, edges, corners.mean(axis=1, keepdims=True)], axis=1).reshape(-1, 3)
    start = footprints(weave, level).faces[small.corners[:, [0, 1, 2, 0, 1, 2, 0]]].ravel()
    seen = np.flatnonzero(watched[source.triangles[start]].all(axis=1))
    inward = seen[_beyond(source, weave.topology, probes[seen], start[seen], limit)]

    blamed = np.zeros(len(small.points), bool)
    blamed[small.triangles[np.r_[guilty, inward // 7]]] = True
    near = np.append(blamed[small.wedge_points], False)[level.owners]
    near[wedges[outward]] = near[source.corners[start[inward]]] = True
    return near


def _beyond(fabric: Fabric, topology: Topology, probes: np.ndarray, start: np.ndarray, limit: float) -> np.ndarray:
    """The probes that are further than `limit`. A walk only overestimates, so doubtful ones are tried again."""
    far = np.flatnonzero(locate(fabric.points, fabric.triangles, topology, probes, start)[1] > limit**2)
    if len(far) * len(fabric.triangles) > _MOST_EXACT:
        tree = KDTree(mean_over_corners(fabric.points, fabric.triangles), balanced_tree=False, compact_nodes=False)
        nearby = tree.query(probes[far])[1].astype(np.int32)
        far = far[locate(fabric.points, fabric.triangles, topology, probes[far], nearby)[1] > limit**2]
    if len(far) * len(fabric.triangles) > _MOST_EXACT:
        return far
    return far[~within_reach(fabric.points, fabric.triangles, probes[far], limit)]
