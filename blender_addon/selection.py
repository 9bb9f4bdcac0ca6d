"""Which meshes the artist means."""

from __future__ import annotations

import bpy

from facemap_core.base.errors import InputError

from .anchors import anchored_meshes
from .bridge.character import Character


def selected_meshes(context: bpy.types.Context) -> list[bpy.types.Object]:
    """By name. With no mesh selected, an anchor stands for its character, and a rig or an empty for what it carries."""
    layer = context.view_layer
    chosen = {obj for obj in layer.objects.selected if obj}
    if (active := layer.objects.active) and active.mode != "OBJECT":
        chosen.add(active)
    if not any(obj.type == "MESH" for obj in chosen):
        carried = (child for obj in chosen for child in (*obj.children_recursive, *anchored_meshes(obj)))
        chosen = {obj for obj in carried if obj.visible_get()}
    return sorted((obj for obj in chosen if obj.type == "MESH"), key=lambda obj: obj.name)


def selected_character(context: bpy.types.Context, as_seen: bool = False) -> Character:
    if objects := selected_meshes(context):
        return Character(objects, as_seen)
    if context.view_layer.objects.selected:
        raise InputError("no mesh is selected; select the character's meshes, or its armature")
    raise InputError("nothing is selected; select the character's meshes")
