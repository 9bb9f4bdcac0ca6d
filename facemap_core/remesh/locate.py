"""Finding places on a fabric by walking over it, so that a point stays on its own shell and side of a seam."""

from __future__ import annotations

import numpy as np

from facemap_core.base.kernels import helper, lean_kernel, over_range
from facemap_core.remesh.algebra import TINY, Vector, cross, dot, put, row, scale, sub, three
from facemap_core.remesh.fabric import Fabric
from facemap_core.remesh.topology import Topology

_MOST_STEPS = 64


def locate(
    positions: np.ndarray, triangles: np.ndarray, topology: Topology, points: np.ndarray, faces: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Move each of `faces`, in place, to the nearest that its point reaches without crossing a seam.

    Gives the barycentric weights of each point's projection onto that face's plane, and its squared distance.
    """
    weights, distances = np.empty((len(points), 3), np.float32), np.empty(len(points), np.float32)
    over_range(_walk, len(points), positions, triangles, topology, points, faces, weights, distances)
    return weights, distances


def within_reach(positions: np.ndarray, triangles: np.ndarray, points: np.ndarray, reach: float) -> np.ndarray:
    """Whether each point is within `reach` of any face. This tries them all, so it is for a few points."""
    corners, found = positions.take(triangles, axis=0), np.zeros(len(points), bool)
    centres = corners.mean(axis=1)
    radii = np.linalg.norm(corners - centres[:, None], axis=2).max(axis=1) + np.float32(reach)
    _try_all(positions, triangles, centres, radii, points, reach, found)
    return found


def face_of_wedges(fabric: Fabric) -> np.ndarray:
    """A face for each wedge."""
    faces = np.zeros(len(fabric.values), np.int32)
    _list_faces(fabric.corners, faces)
    return faces


@lean_kernel
def _list_faces(corners: np.ndarray, faces: np.ndarray) -> None:
    for face in range(len(corners)):
        for wedge in three(corners, face):
            faces[wedge] = face


@helper
def _to_segment(point: Vector, a: Vector, b: Vector) -> float:
    along, offset = sub(b, a), sub(point, a)
    rest = sub(offset, scale(along, min(max(dot(offset, along) / (dot(along, along) + TINY), 0.0), 1.0)))
    return dot(rest, rest)


@helper
def _project(points: np.ndarray, triangles: np.ndarray, face: int, point: Vector) -> tuple[Vector, float]:
    i, j, k = three(triangles, face)
    a, b, c = row(points, i), row(points, j), row(points, k)
    ab, ac, offset = sub(b, a), sub(c, a), sub(point, a)
    normal = cross(ab, ac)
    inverse = 1 / (dot(normal, normal) + TINY * TINY)
    turned = cross(normal, offset)
    wb, wc = dot(turned, ac) * inverse, -dot(turned, ab) * inverse
    wa = 1 - wb - wc
    if min(wa, wb, wc) >= 0 and inverse < 1 / TINY:
        return (wa, wb, wc), dot(offset, normal) ** 2 * inverse
    return (wa, wb, wc), min(_to_segment(point, a, b), _to_segment(point, b, c), _to_segment(point, c, a))


@lean_kernel
def _walk(
    start: int,
    stop: int,
    points: np.ndarray,
    triangles: np.ndarray,
    topology: Topology,
    queries: np.ndarray,
    faces: np.ndarray,
    weights: np.ndarray,
    distances: np.ndarray,
) -> None:
    for i in range(start, stop):
        point, face, came_from = row(queries, i), np.int64(faces[i]), np.int64(-1)
        best, best_weights, best_face, misses = np.inf, (1.0, 0.0, 0.0), face, 0
        for _ in range(_MOST_STEPS):
            here, distance = _project(points, triangles, face, point)
            if distance < best * (1 - 1e-6) or (distance <= best * (1 + 1e-6) and min(here) > min(best_weights)):
                best, best_weights, best_face, misses = distance, here, face, 0
            else:
                misses += 1
            # Leave by the edge that the point is furthest beyond. A few steps that gain nothing get round a vertex.
            way, beyond = np.int64(-1), 0.0
            for k, weight in ((0, here[2]), (1, here[0]), (2, here[1])):
                edge = 3 * face + k
                if weight < beyond and not topology.seams[edge] and topology.twins[edge] // 3 != came_from:
                    way, beyond = edge, weight
            if way < 0 or misses > 3:
                break
            face, came_from = np.int64(topology.twins[way] // 3), face
        faces[i], distances[i] = best_face, best
        put(weights, i, best_weights)


@lean_kernel
def _try_all(
    positions: np.ndarray,
    triangles: np.ndarray,
    centres: np.ndarray,
    radii: np.ndarray,
    points: np.ndarray,
    reach: float,
    found: np.ndarray,
) -> None:
    for i in range(len(points)):
        point = row(points, i)
        for face in range(len(triangles)):
            offset = sub(point, row(centres, face))
            if dot(offset, offset) <= radii[face] ** 2 and _project(positions, triangles, face, point)[1] <= reach**2:
                found[i] = True
                break
