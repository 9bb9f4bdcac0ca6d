"""The anchors of a face as empties. They hang from the head's bone or mesh, and so follow it in any pose."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import bpy
import numpy as np
from mathutils import Matrix, Vector

from .bridge.character import Character
from .bridge.groups import armatures_of
from .bridge.scene import at_rest, to_blender, to_core

_NAME, _MESHES = "facemap_anchor", "facemap_meshes"  # custom properties of an empty


def anchor_empties(objects: Sequence[bpy.types.Object]) -> list[bpy.types.Object]:
    """Every anchor that belongs to these meshes."""
    holders = {*objects, *(rig for obj in objects for rig in armatures_of(obj))}
    return [
        empty
        for empty in bpy.context.scene.objects
        if _NAME in empty and (empty.parent in holders or holders.intersection(anchored_meshes(empty)))
    ]


def anchored_meshes(empty: bpy.types.Object) -> list[bpy.types.Object]:
    """The meshes that were selected when this anchor was made."""
    return [obj for name in empty.get(_MESHES, ()) if (obj := bpy.context.scene.objects.get(name))]


def anchor_positions(character: Character) -> dict[str, list[float]] | None:
    """The core's `anchors` option, in the pose that the character was read in. None when it has no anchors."""
    if not (empties := anchor_empties(character.objects)):
        return None
    with at_rest([] if character.as_seen else empties):
        return {empty[_NAME]: to_core(np.array(empty.matrix_world.translation)).tolist() for empty in empties}


def place_anchors(character: Character, anchors: Mapping[str, Sequence[float]]) -> list[bpy.types.Object]:
    """Replace the character's anchors with these, which are in the core's coordinates at rest."""
    objects = character.objects
    old = anchor_empties(objects)
    places = {name: Vector(to_blender(np.array(place))) for name, place in anchors.items()}
    size = 0.05 * (places["eye_left"] - places["eye_right"]).length
    empties = []
    with at_rest(objects):
        head, parent, bone = _carrier(character, np.array(anchors["nose_bridge"]))
        frame = parent.matrix_world
        if bone:
            frame = frame @ bone.matrix_local @ Matrix.Translation((0, bone.length, 0))
        bpy.data.batch_remove(old)
        for name, place in places.items():
            empty = bpy.data.objects.new(name, None)
            empty[_NAME], empty[_MESHES] = name, [obj.name for obj in objects]
            empty.empty_display_type, empty.empty_display_size = "SPHERE", size
            empty.show_in_front = empty.hide_render = True
            empty.parent = parent
            if bone:
                empty.parent_type, empty.parent_bone = "BONE", bone.name
            empty.matrix_parent_inverse, empty.location = frame.inverted_safe(), place
            character.collections_for(head)[0].objects.link(empty)
            empties.append(empty)
    return empties


def _carrier(
    character: Character, place: np.ndarray
) -> tuple[bpy.types.Object, bpy.types.Object, bpy.types.Bone | None]:
    """The mesh nearest to `place`, and the object and bone that move it most there."""
    nearest = []
    for mesh, objects in zip(character.model.meshes, character.users, strict=True):
        matrix = mesh.placements[0]
        distances = np.linalg.norm(mesh.points @ matrix[:3, :3].T + matrix[:3, 3] - place, axis=1)
        nearest.append((distances.min(), int(distances.argmin()), objects[0]))
    _, vertex, head = min(nearest, key=lambda entry: entry[0])
    for influence in sorted(head.data.vertices[vertex].groups, key=lambda influence: -influence.weight):
        for rig in armatures_of(head):
            if bone := rig.data.bones.get(head.vertex_groups[influence.group].name):
                return head, rig, bone
    return head, head, None
