"""The Mirror modifier: half a mesh counts as the whole, and a LOD of it still meets its mirror image."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import bpy
import numpy as np
from mathutils.kdtree import KDTree

from facemap_core.mesh.types import Mesh

from .attributes import read_attribute

_IN_PLANE = 0.05  # the most that a custom normal leans out of the plane where the halves are meant to shade as one


def mirror_planes(obj: bpy.types.Object) -> Iterator[tuple[bpy.types.Modifier, np.ndarray, int]]:
    """For each axis of each Mirror modifier: the modifier, the matrix from the object's space to the mirror's, and
    the axis. One that bisects a whole mesh first is left out, as the whole mesh stands well for its result."""
    for modifier in obj.modifiers:
        if modifier.type == "MIRROR" and modifier.show_viewport:
            space = (modifier.mirror_object or obj).matrix_world.inverted_safe() @ obj.matrix_world
            frame = np.array(space, float) if modifier.mirror_object else np.eye(4)
            for axis in np.flatnonzero(modifier.use_axis).tolist():
                if modifier.use_bisect_axis[axis] and obj.mode != "EDIT":
                    heights = _heights(read_attribute(obj.data, "position"), frame, axis)
                    if min(heights.max(initial=0), -heights.min(initial=0)) > 0.5 * np.abs(heights).max(initial=0):
                        continue
                yield modifier, frame, axis


def mirrored_placements(obj: bpy.types.Object) -> list[np.ndarray]:
    """From the mesh's space to Blender's world, for the mesh and each mirror image of it."""
    copies = [np.eye(4)]
    for _, frame, axis in mirror_planes(obj):
        reflection = np.linalg.pinv(frame) @ np.diag(1 - 2 * np.eye(4)[axis]) @ frame
        copies += [reflection @ copy for copy in copies]
    return [np.array(obj.matrix_world) @ copy for copy in copies]


def closed_at_mirrors(obj: bpy.types.Object, original: Mesh, mesh: Mesh) -> Mesh:
    """`mesh` with the border that met its mirror image back on the plane: in every shape key that kept it there, and
    with normals that hide the join."""
    for modifier, frame, axis in mirror_planes(obj):
        merged = np.abs(_heights(original.points, frame, axis)) <= modifier.merge_threshold / 2
        if merged.any():
            mesh = _closed(obj, original, mesh, merged, frame[axis], modifier.merge_threshold / 2)
    return mesh


def _closed(
    obj: bpy.types.Object, original: Mesh, mesh: Mesh, merged: np.ndarray, plane: np.ndarray, slack: float
) -> Mesh:
    old, new = _border_edges(original), _border_edges(mesh)
    if not len(old):
        return mesh
    tree = KDTree(len(old))
    for index, middle in enumerate(original.points[old].mean(axis=1).tolist()):
        tree.insert(middle, index)
    tree.balance()
    nearest = [tree.find(middle)[1] for middle in mesh.points[new].mean(axis=1).tolist()]
    joins = np.unique(new[merged[old[nearest]].all(axis=1)])
    normal, shift = np.split(plane / np.linalg.norm(plane[:3]), [3])

    def flattened(vectors: np.ndarray, rows: np.ndarray, height: float | np.ndarray = 0.0) -> np.ndarray:
        vectors = vectors.copy()
        vectors[rows] -= np.outer(vectors[rows] @ normal + height, normal)
        return vectors

    keys = tuple(
        replace(key, offsets=flattened(key.offsets, joins))
        if np.abs(was.offsets[merged] @ plane[:3]).max() <= slack
        else key
        for key, was in zip(mesh.shape_keys, original.shape_keys, strict=True)
    )
    data = dict(mesh.corner_data)
    if "normal" in data and "normal" in original.corner_data:
        leans = np.abs(original.corner_data["normal"][original.corners[merged[original.triangles]]] @ normal)
        if not obj.data.has_custom_normals or np.median(leans) < _IN_PLANE:
            normals = flattened(data["normal"], np.unique(mesh.corners[np.isin(mesh.triangles, joins)]))
            data["normal"] = normals / np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-20)
    return replace(mesh, points=flattened(mesh.points, joins, shift), shape_keys=keys, corner_data=data)


def _heights(points: np.ndarray, frame: np.ndarray, axis: int) -> np.ndarray:
    return points @ frame[axis, :3] + frame[axis, 3]


def _border_edges(mesh: Mesh) -> np.ndarray:
    """The two points of each edge that has one face."""
    start, end = mesh.triangles.ravel().astype(np.int64), np.roll(mesh.triangles, -1, axis=1).ravel()
    edges, faces = np.unique(np.minimum(start, end) * len(mesh.points) + np.maximum(start, end), return_counts=True)
    return np.column_stack(np.divmod(edges[faces == 1], len(mesh.points)))
