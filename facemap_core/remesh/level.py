"""A decimated fabric, and the correspondence between it and its source."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from facemap_core.mesh.geometry import interpolate
from facemap_core.remesh.fabric import Fabric, compacted
from facemap_core.remesh.locate import face_of_wedges, locate
from facemap_core.remesh.topology import Topology
from facemap_core.remesh.weave import Weave

KeyChanges = dict[str, np.ndarray]
"""What to add, at each point of a level, to the offsets that a shape key has on the source beneath it."""


@dataclass(frozen=True, eq=False)
class Level:
    fabric: Fabric
    owners: np.ndarray  # for each wedge of the source, the wedge that it became, or -1
    partners: np.ndarray | None = None  # for each point, its mirror image, or -1

    @classmethod
    def full(cls, weave: Weave) -> Level:
        """The source, less the faces that repeat a point."""
        a, b, c = weave.fabric.triangles.T
        if (degenerate := (a == b) | (b == c) | (a == c)).any():
            fabric = weave.fabric.copy()
            fabric.triangles[degenerate, 0] = -1
            return cls(*compacted(fabric))
        level = cls(weave.fabric, np.arange(len(weave.fabric.values), dtype=np.int32))
        vars(level)["topology"] = weave.topology
        return level

    @cached_property
    def topology(self) -> Topology:
        return Topology.of(self.fabric.triangles, self.fabric.corners, len(self.fabric.points))


class Places(NamedTuple):
    faces: np.ndarray  # (N,)
    weights: np.ndarray  # (N, 3) barycentric

    @classmethod
    def nearest(cls, fabric: Fabric, topology: Topology, points: np.ndarray, start: np.ndarray) -> Places:
        """On the faces that are nearest to `points`, found by walking from the faces `start`."""
        faces = start.astype(np.int32)
        weights = np.maximum(locate(fabric.points, fabric.triangles, topology, points, faces)[0], 0)
        return cls(faces, weights / weights.sum(axis=1, keepdims=True))

    def only(self, chosen: np.ndarray) -> Places:
        return Places(self.faces[chosen], self.weights[chosen])

    def read(self, table: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """`rows` (T, 3) are the faces' points or wedges, whichever `table` goes by."""
        return interpolate(table, rows[self.faces], self.weights)


def footprints(weave: Weave, level: Level) -> Places:
    """The place on the source under each wedge of the level, on the wedge's own side of any seam."""
    source, small, owners = weave.fabric, level.fabric, level.owners
    owned = np.flatnonzero(owners >= 0)
    places = small.points[small.wedge_points]
    offsets = source.points.take(source.wedge_points[owned], axis=0) - places.take(owners[owned], axis=0)
    distances, least = np.einsum("ij,ij->i", offsets, offsets), np.full(len(places), np.inf, np.float32)
    np.minimum.at(least, owners[owned], distances)
    closest = owned[distances == least[owners[owned]]]
    nearest = source.corners[small.origins[face_of_wedges(small)], 0]
    nearest[owners[closest]] = closest
    start = weave.wedge_faces[nearest]
    feet = Places.nearest(source, weave.topology, places, start)
    exact = least == 0
    at_corner = source.corners[start[exact]] == nearest[exact, None]
    feet.faces[exact], feet.weights[exact] = start[exact], np.eye(3)[at_corner.argmax(axis=1)]
    return feet


def point_footprints(level: Level, feet: Places) -> Places:
    """For each point, the footprint of its first wedge."""
    return feet.only(np.unique(level.fabric.wedge_points, return_index=True)[1])
