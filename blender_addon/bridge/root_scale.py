"""Rigs whose unit is a scale on the root bone, as glTF made from FBX has it.

A bone has no scale at rest, so Blender keeps it in the pose, and an export at rest comes out 100 times as large.
"""

from __future__ import annotations

from collections.abc import Iterator

import bpy
from mathutils import Matrix


def move_scale_to_armature(rig: bpy.types.Object) -> None:
    """The pose and every action look as before, and the rest pose gets their size."""
    roots = [bone for bone in rig.pose.bones if not bone.parent]
    if len(roots) != 1:
        return
    root, scale, offset = roots[0], roots[0].scale.x, roots[0].location.copy()
    if scale <= 0 or 0.5 < scale < 2 or any(abs(axis / scale - 1) > 1e-3 for axis in root.scale):
        return
    change = Matrix.Translation(root.head) @ Matrix.Scale(scale, 4) @ Matrix.Translation(-root.bone.head_local)
    rig.matrix_basis = rig.matrix_basis @ change
    for child in rig.children:
        if child.parent_type == "OBJECT" and not any(modifier.type == "ARMATURE" for modifier in child.modifiers):
            child.matrix_parent_inverse = change.inverted() @ child.matrix_parent_inverse
    root.location, root.scale = (0, 0, 0), root.scale / scale
    starts = {root.path_from_id("location"): offset, root.path_from_id("scale"): (0, 0, 0)}
    for curve in _curves(rig):
        for key in curve.keyframe_points if curve.data_path in starts else ():
            for point in (key.co, key.handle_left, key.handle_right):
                point.y = (point.y - starts[curve.data_path][curve.array_index]) / scale
    bpy.context.view_layer.update()


def _curves(rig: bpy.types.Object) -> Iterator[bpy.types.FCurve]:
    """The importer puts each of the rig's actions on a track. From Blender 4.4, several objects share an action."""
    for strip in (s for track in (rig.animation_data.nla_tracks if rig.animation_data else ()) for s in track.strips):
        if bpy.app.version < (4, 4):
            yield from strip.action.fcurves
        elif bag := strip.action.layers[0].strips[0].channelbag(strip.action_slot):
            yield from bag.fcurves
