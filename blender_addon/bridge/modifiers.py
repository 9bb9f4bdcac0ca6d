"""The modifiers that remember vertices: Hook, Multires, and those that are bound."""

from __future__ import annotations

import bpy
import numpy as np

from facemap_core.mesh.types import Mesh

from .attributes import PRIVATE

_HOOK = f"{PRIVATE}hook/"
# Modifier type -> the property that says it is bound, and the operator that toggles that.
_BINDINGS = {
    "SURFACE_DEFORM": ("is_bound", "surfacedeform_bind"),
    "MESH_DEFORM": ("is_bound", "meshdeform_bind"),
    "CORRECTIVE_SMOOTH": ("is_bind", "correctivesmooth_bind"),
    "LAPLACIANDEFORM": ("is_bind", "laplaciandeform_bind"),
}


def hook_labels(obj: bpy.types.Object) -> dict[str, np.ndarray]:
    """Point attributes that mark each hook's vertices."""
    hooks = (modifier for modifier in obj.modifiers if modifier.type == "HOOK")
    return {_HOOK + hook.name: np.isin(np.arange(len(obj.data.vertices)), hook.vertex_indices[:]) for hook in hooks}


def refit_modifiers(obj: bpy.types.Object, mesh: Mesh) -> None:
    """Make the modifiers of an object that has just been given new topology work on it."""
    for modifier in list(obj.modifiers):
        if modifier.type == "MULTIRES":
            obj.modifiers.remove(modifier)  # its sculpted detail belongs to the old faces
        elif (hooked := mesh.point_data.get(_HOOK + modifier.name)) is not None:
            modifier.vertex_indices_set(np.flatnonzero(hooked).tolist())
            obj.update_tag()
        elif modifier.type in _BINDINGS and getattr(modifier, _BINDINGS[modifier.type][0]):
            with bpy.context.temp_override(object=obj, active_object=obj):
                for _ in ("unbind", "bind"):
                    getattr(bpy.ops.object, _BINDINGS[modifier.type][1])(modifier=modifier.name)
