"""The modifiers that care about topology: Mirror, Hook, and those that are bound."""

from __future__ import annotations

from collections.abc import Iterator

import bpy
import numpy as np

from facemap_core.mesh.types import Mesh

from .attributes import PRIVATE, read_attribute

_HOOK, _ON_PLANE = f"{PRIVATE}hook/", f"{PRIVATE}mirror/"
# Modifier type -> the property that says it is bound, and the operator that toggles that.
_BINDINGS = {
    "SURFACE_DEFORM": ("is_bound", "surfacedeform_bind"),
    "MESH_DEFORM": ("is_bound", "meshdeform_bind"),
    "CORRECTIVE_SMOOTH": ("is_bind", "correctivesmooth_bind"),
    "LAPLACIANDEFORM": ("is_bind", "laplaciandeform_bind"),
}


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


def modifier_labels(obj: bpy.types.Object, points: np.ndarray) -> dict[str, np.ndarray]:
    """Point attributes that mark each hook's vertices, and those that each mirror merges."""
    labels = {}
    for hook in (modifier for modifier in obj.modifiers if modifier.type == "HOOK"):
        labels[_HOOK + hook.name] = np.isin(np.arange(len(points)), hook.vertex_indices[:])
    for number, (modifier, frame, axis) in enumerate(mirror_planes(obj)):
        labels[f"{_ON_PLANE}{number}"] = np.abs(_heights(points, frame, axis)) <= modifier.merge_threshold / 2
    return labels


def points_on_mirrors(obj: bpy.types.Object, mesh: Mesh) -> np.ndarray:
    """The mesh's points, with the border that met its mirror image put back exactly on the plane."""
    points = mesh.points
    for number, (_, frame, axis) in enumerate(mirror_planes(obj)):
        if (label := mesh.point_data.get(f"{_ON_PLANE}{number}")) is not None:
            heights, normal = _heights(points, frame, axis) * (label[:, 0] & _on_border(mesh)), frame[axis, :3]
            points = (points - np.outer(heights, normal / (normal @ normal))).astype(np.float32)
    return points


def refit_modifiers(obj: bpy.types.Object, mesh: Mesh) -> None:
    """Make the modifiers of an object that has just been given new topology work on it."""
    for modifier in list(obj.modifiers):
        if modifier.type == "MULTIRES":
            obj.modifiers.remove(modifier)  # its sculpted detail belongs to the old faces
        elif (hooked := mesh.point_data.get(_HOOK + modifier.name)) is not None:
            modifier.vertex_indices_set(np.flatnonzero(hooked).tolist())
        elif modifier.type in _BINDINGS and getattr(modifier, _BINDINGS[modifier.type][0]):
            with bpy.context.temp_override(object=obj, active_object=obj):
                for _ in ("unbind", "bind"):
                    getattr(bpy.ops.object, _BINDINGS[modifier.type][1])(modifier=modifier.name)


def _heights(points: np.ndarray, frame: np.ndarray, axis: int) -> np.ndarray:
    return points @ frame[axis, :3] + frame[axis, 3]


def _on_border(mesh: Mesh) -> np.ndarray:
    """Around an inner point, the corners that follow it and those that precede it are the same set."""
    balance = np.roll(mesh.triangles, 1, axis=1) - np.roll(mesh.triangles, -1, axis=1)
    return np.bincount(mesh.triangles.ravel(), balance.ravel(), len(mesh.points)) != 0
