"""The saliency map, and painting on top of it."""

from __future__ import annotations

from typing import ClassVar

import bpy
import numpy as np

from facemap_core.base.errors import InputError
from facemap_core.image.encoded import EncodedImage
from facemap_core.options.face import SaliencyOptions

from ..bridge.attributes import write_attribute
from ..bridge.groups import set_group
from ..bridge.images import packed_image
from ..heat_map import clear_heat, heated_meshes, paint_heat, show_heat
from ..jobs import Job
from ..operators import TaskOperator, Work
from ..painting import GROUPS, painted, painted_balance
from ..panels import TaskPanel, draw_button, draw_settings
from ..selection import selected_character

ATTRIBUTE, GROUP = "saliency", "FaceMap Saliency"
_LOCK_COLOUR = (0.0, 0.6, 0.8)
_OURS = "facemap_saliency"  # a custom property that marks our images


class FACEMAP_OT_saliency(TaskOperator):
    """Show where people notice flaws on this face, and store that as an attribute, a vertex group and an image"""

    bl_idname = "facemap.saliency"
    bl_label = "Saliency"
    task_options = SaliencyOptions
    wording: ClassVar = {
        "kind": ("Map For", "Flaws in the shape show most on the nose and lips, and flaws in the texture on the eyes"),
        "size": ("Image Size", "Width and height in pixels of the image that is stored for each UV layout"),
    }
    extra: ClassVar = {
        "heat_map": bpy.props.BoolProperty(
            name="Heat Map", description="Colour the meshes in the viewport: bright is where people look", default=True
        )
    }

    def work(self, context: bpy.types.Context) -> Work:
        character = selected_character(context)
        if linked := next((obj for obj in character.objects if not is_editable(obj)), None):
            raise InputError(f"'{linked.name}' is linked from another file, and cannot store a map; make it local")
        values, images, scale = yield Job("saliency:run", character.model, **self.chosen(character))
        users = character.ready_for_results()
        for (obj, *_), mesh, saliency in zip(users, character.model.meshes, values, strict=True):
            write_attribute(obj.data, ATTRIBUTE, "FLOAT", "POINT", saliency)
            set_group(obj, GROUP, saliency)
            if self.heat_map:
                balance = painted_balance(mesh)
                shown = saliency + balance * np.where(balance > 0, 1 - saliency, saliency)
                colours = scale[np.rint(255 * np.clip(shown, 0, 1)).astype(int)]
                paint_heat(obj.data, colours + painted(mesh, "LOCK").round()[:, None] * (_LOCK_COLOUR - colours))
        if self.heat_map:
            show_heat()
        title = f"{GROUP} {max(character.model.meshes, key=lambda mesh: len(mesh.points)).name}"
        names = [_store(f"{title} {n} {image.name}" if n else title, image) for n, image in enumerate(images)]
        return f"Stored the vertex group '{GROUP}'" + (
            f" and the image '{names[0]}'" if names else "; no UVs, no image"
        )


class FACEMAP_OT_clear_heat_map(bpy.types.Operator):
    """Take the heat map off every mesh, so that it is not exported. The attribute, vertex group and image stay"""

    bl_idname = "facemap.clear_heat_map"
    bl_label = "Clear Heat Map"
    bl_options: ClassVar = {"UNDO"}

    def execute(self, context: bpy.types.Context) -> set[str]:
        clear_heat()
        return {"FINISHED"}


_ROLES = [
    ("MORE", "More", "Paint where LODs should keep more triangles than the face map gives"),
    ("LESS", "Less", "Paint where LODs may lose more triangles"),
    ("LOCK", "Lock", "Paint vertices that LODs must keep exactly. In Edit Mode, lock the selected vertices"),
]


class FACEMAP_OT_paint(bpy.types.Operator):
    """Paint more or less importance, or lock vertices"""

    bl_idname = "facemap.paint"
    bl_label = "Paint Importance"
    bl_options: ClassVar = {"UNDO"}
    __annotations__ = {"role": bpy.props.EnumProperty(name="Paint", description="What the paint does", items=_ROLES)}

    @classmethod
    def description(cls, context: bpy.types.Context, properties: bpy.types.OperatorProperties) -> str:
        return next(text for role, _, text in _ROLES if role == properties.role)

    def execute(self, context: bpy.types.Context) -> set[str]:
        obj = context.view_layer.objects.active
        if not (obj and obj.type == "MESH" and obj.visible_get() and is_editable(obj)):
            self.report({"ERROR"}, "Click the mesh to paint on first; it must be visible, and local to this file")
            return {"CANCELLED"}
        name = GROUPS[self.role]
        obj.vertex_groups.active = obj.vertex_groups.get(name) or obj.vertex_groups.new(name=name)
        if obj.mode == "EDIT":
            bpy.ops.object.mode_set(mode="OBJECT")
            obj.vertex_groups.active.add([v.index for v in obj.data.vertices if v.select], 1.0, "REPLACE")
            bpy.ops.object.mode_set(mode="EDIT")
            self.report({"INFO"}, f"Added the selected vertices to '{name}'")
        else:
            bpy.ops.object.mode_set(mode="WEIGHT_PAINT")
        return {"FINISHED"}


class FACEMAP_PT_saliency(TaskPanel):
    bl_label = "Saliency"
    bl_options: ClassVar = set()
    bl_order = 20
    operator = FACEMAP_OT_saliency

    def draw(self, context: bpy.types.Context) -> None:
        settings = self.operator.settings(context)
        draw_settings(self.layout, settings, ["kind"])
        row = self.layout.row(align=True)
        draw_button(row, self.operator, "COLOR")
        if heated_meshes():
            clear = row.row(align=True)
            clear.scale_y = 1.3
            clear.operator(FACEMAP_OT_clear_heat_map.bl_idname, text="", icon="X")
            self.layout.label(text="Bright: noticed most. Blue: locked")
        obj = context.view_layer.objects.active
        painting = obj and obj.mode == "WEIGHT_PAINT" and obj.vertex_groups.active
        row = self.layout.row(align=True)
        row.label(text="Assign" if obj and obj.mode == "EDIT" else "Paint")
        for role, text, _ in _ROLES:
            pressed = bool(painting) and painting.name == GROUPS[role]
            row.operator(FACEMAP_OT_paint.bl_idname, text=text, depress=pressed).role = role
        self.draw_options(settings, [name for name in self.operator.task_properties() if name != "kind"])


def is_editable(obj: bpy.types.Object) -> bool:
    return not (obj.library or obj.data.library or obj.data.override_library)


def _store(name: str, image: EncodedImage) -> str:
    """A second run replaces the image of the first, wherever it is used."""
    made = packed_image(image, is_data=True)
    for old in [other for other in bpy.data.images if other.get(_OURS) == name and not other.library]:
        old.user_remap(made)
        bpy.data.images.remove(old)
    made.name, made.use_fake_user, made[_OURS] = name, True, name
    return made.name
