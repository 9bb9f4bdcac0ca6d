"""Vertex groups. Those of deforming bones travel as the Skin; each of the others is a point attribute."""

from __future__ import annotations

from collections.abc import Sequence

import bmesh
import bpy
import numpy as np

from facemap_core.mesh.types import Mesh, Skin

from .attributes import PRIVATE

GROUP = f"{PRIVATE}group/"


def armatures_of(obj: bpy.types.Object) -> list[bpy.types.Object]:
    rigs = [modifier.object for modifier in obj.modifiers if modifier.type == "ARMATURE" and modifier.object]
    return [*rigs, obj.parent] if obj.parent and obj.parent_type == "ARMATURE" else rigs


def read_groups(objects: Sequence[bpy.types.Object]) -> tuple[Skin | None, dict[str, np.ndarray]]:
    """Of the mesh that `objects` share. A joint's number is its vertex group's."""
    names, count = objects[0].vertex_groups.keys(), len(objects[0].data.vertices)
    if not names:
        return None, {}
    bones = {bone.name for obj in objects for rig in armatures_of(obj) for bone in rig.data.bones if bone.use_deform}
    vertex, group, weight = _memberships(objects[0].data)
    others = {}
    for index, name in enumerate(names):
        if name not in bones:
            members = group == index
            others[GROUP + name] = np.bincount(vertex[members], weight[members], count).astype(np.float32)
    moving = np.isin(group, [index for index, name in enumerate(names) if name in bones]) & (weight > 0)
    if not moving.any():
        return None, others
    vertex = vertex[moving]
    column = np.arange(len(vertex)) - np.searchsorted(vertex, vertex)
    skin = Skin(np.zeros((count, column.max() + 1), np.int32), np.zeros((count, column.max() + 1), np.float32))
    skin.joints[vertex, column], skin.weights[vertex, column] = group[moving], weight[moving]
    return skin, others


def write_groups(vertices: bmesh.types.BMesh, names: Sequence[str], mesh: Mesh) -> None:
    """Into a BMesh with the points of `mesh`: no other way takes different weights in bulk."""
    columns = (
        [(mesh.skin.joints[:, i], mesh.skin.weights[:, i]) for i in range(mesh.skin.joints.shape[1])]
        if mesh.skin
        else []
    )
    for index, name in enumerate(names):
        if GROUP + name in mesh.point_data:
            columns.append((np.full(len(mesh.points), index), mesh.point_data[GROUP + name][:, 0]))
    if not columns:
        return
    layer = vertices.verts.layers.deform.verify()
    members = [vertex[layer] for vertex in vertices.verts]
    for groups, weights in columns:
        rows = np.flatnonzero(weights > 0)
        for row, group, weight in zip(rows.tolist(), groups[rows].tolist(), weights[rows].tolist(), strict=True):
            members[row][group] = weight


def set_group(obj: bpy.types.Object, name: str, weights: np.ndarray) -> None:
    """Make or refill one group, with its weights rounded to 1/1024."""
    active = obj.vertex_groups.active_index
    group = obj.vertex_groups.get(name) or obj.vertex_groups.new(name=name)
    levels = np.rint(np.clip(weights, 0, 1) * 1024).astype(np.int16)
    order = np.argsort(levels, kind="stable")
    for members in np.split(order, np.flatnonzero(np.diff(levels[order])) + 1):
        group.add(members.tolist(), levels[members[0]] / 1024, "REPLACE")
    obj.vertex_groups.active_index = max(active, 0)


def _memberships(data: bpy.types.Mesh) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each membership's vertex, group and weight, in the order of the vertices."""
    whole, groups, weights, ends = bmesh.new(), [], [], [0]
    whole.from_mesh(data, face_normals=False, vertex_normals=False)  # twice as fast as going through `data.vertices`
    layer = whole.verts.layers.deform.verify()
    for vertex in whole.verts:
        members = vertex[layer]
        groups += members.keys()
        weights += members.values()
        ends.append(len(groups))
    whole.free()
    return np.repeat(np.arange(len(ends) - 1), np.diff(ends)), np.array(groups, np.int32), np.array(weights, np.float32)
