"""Gaussian splats: making, reducing, importing and exporting them."""

from __future__ import annotations

from typing import ClassVar

import bpy

from facemap_core.base.errors import InputError
from facemap_core.options.splats import SplatOptions

from ..anchors import anchor_positions
from ..bridge.character import Character
from ..bridge.scene import leave_mode
from ..bridge.splats import add_splats, holds_splats, read_splats
from ..jobs import Job
from ..operators import TaskOperator, Work
from ..panels import TaskPanel
from ..properties import absolute
from ..selection import selected_character, selected_meshes


class FACEMAP_OT_splats(TaskOperator):
    """Turn the selected character into Gaussian splats with a sharp face, or reduce the selected splats"""

    bl_idname = "facemap.splats"
    bl_label = "Make Splats"
    task_options = SplatOptions
    omitted = ("flip", "device")
    wording: ClassVar = {"steps": ("Refine Steps", "How long Refine works; 0 is the usual 500 steps")}
    extra: ClassVar = {
        "show_result": bpy.props.BoolProperty(
            name="Show Result", description="Afterwards hide the source, and show the splats in Material Preview"
        )
    }
    panel_defaults: ClassVar = {"show_result": True}

    def work(self, context: bpy.types.Context) -> Work:
        objects = selected_meshes(context)
        clouds = [read_splats(obj) for obj in objects if holds_splats(obj)]
        if clouds and len(clouds) < len(objects):
            raise InputError("both meshes and splats are selected; select one kind")
        options, ids = self.chosen(), {obj.session_uid for obj in objects}
        if not self.refine:
            options.pop("steps", None)
        character = Character(objects) if clouds else selected_character(context, as_seen=True)
        if not self.no_face:
            options["anchors"] = anchor_positions(character)
        name = (context.active_object if context.active_object in objects else objects[0]).name
        cards = yield Job("splats:make", clouds or character.model, **options)
        made = add_splats(f"{name}_splats", cards)
        if self.show_result:
            _show(made)
            for obj in bpy.context.view_layer.objects:
                if obj.session_uid in ids:
                    obj.hide_set(True)
        return f"Made '{made.name}' of {len(made.data.polygons):,} splats"


class _FileOperator(TaskOperator):
    """Asks for its file in the browser."""

    extra: ClassVar = {
        "filepath": bpy.props.StringProperty(
            name="File", description="NAME.ply, NAME.compressed.ply or NAME.spz", subtype="FILE_PATH"
        ),
        "flip": bpy.props.BoolProperty(
            name="Upside Down", description="For a PLY that has Y up, where most viewers and trainers have Y down"
        ),
        "filter_glob": bpy.props.StringProperty(
            description="The files that the browser lists", default="*.ply;*.spz", options={"HIDDEN"}
        ),
    }
    suggested_name = ""

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        if self.properties.filepath:
            return super().invoke(context, event)
        self.filepath = self.suggested_name
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def check_file(self) -> None:
        if not self.filepath:
            raise InputError("no file is named; choose a .ply or .spz")


class FACEMAP_OT_import_splats(_FileOperator):
    """Bring in Gaussian splats from a PLY, a compressed PLY or an SPZ file"""

    bl_idname = "facemap.import_splats"
    bl_label = "Import Splats"

    def work(self, context: bpy.types.Context) -> Work:
        self.check_file()
        path = absolute(self.filepath)
        made = add_splats(path.name.partition(".")[0], (yield Job("splats:read", path, self.flip)))
        _show(made)
        return f"Imported {len(made.data.polygons):,} splats"


class FACEMAP_OT_export_splats(_FileOperator):
    """Write the selected splats as NAME.ply, NAME.compressed.ply or NAME.spz"""

    bl_idname = "facemap.export_splats"
    bl_label = "Export Splats"
    bl_options: ClassVar = set()
    extra: ClassVar = _FileOperator.extra | {
        "check_existing": bpy.props.BoolProperty(
            description="Warn before a file is overwritten", default=True, options={"HIDDEN"}
        )
    }
    suggested_name = "splats.ply"

    def work(self, context: bpy.types.Context) -> Work:
        self.check_file()
        if not (clouds := [read_splats(obj) for obj in selected_meshes(context) if holds_splats(obj)]):
            raise InputError("no splats are selected; select an object that Make Splats or Import Splats made")
        path = absolute(self.filepath)
        count = yield Job("splats:write", clouds, path, self.flip)
        return f"Wrote {count:,} splats to {path}"


class FACEMAP_PT_splats(TaskPanel):
    bl_label = "Splats"
    bl_order = 55
    operator = FACEMAP_OT_splats
    main = ("count", "refine")
    icon = "OUTLINER_OB_POINTCLOUD"

    def draw(self, context: bpy.types.Context) -> None:
        super().draw(context)
        row = self.layout.row(align=True)
        row.enabled = not TaskOperator.running
        row.operator(FACEMAP_OT_import_splats.bl_idname, text="Import", icon="IMPORT")
        row.operator(FACEMAP_OT_export_splats.bl_idname, text="Export", icon="EXPORT")


def _show(made: bpy.types.Object) -> None:
    """Select it alone. Solid shading would draw every card opaque."""
    leave_mode()
    layer = bpy.context.view_layer
    layer.update()
    for obj in layer.objects:
        obj.select_set(obj == made)
    layer.objects.active = made
    for area in bpy.context.screen.areas if bpy.context.screen else ():
        if area.type == "VIEW_3D" and area.spaces.active.shading.type == "SOLID":
            area.spaces.active.shading.type = "MATERIAL"
            area.spaces.active.overlay.show_outline_selected = False  # it would trace every card
