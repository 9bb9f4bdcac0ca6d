"""The FaceMap tab of the sidebar, and the base of each task's panel in it."""

from __future__ import annotations

from typing import Any, ClassVar

import bpy

from .bridge.character import triangle_count
from .operators import TaskOperator
from .selection import selected_meshes


class SidebarPanel(bpy.types.Panel):
    bl_space_type = "VIEW_3D"
    bl_region_type = "UI"
    bl_category = "FaceMap"


class FACEMAP_PT_main(SidebarPanel):
    bl_label = "FaceMap"
    bl_options: ClassVar = {"HIDE_HEADER"}

    def draw(self, context: bpy.types.Context) -> None:
        column = self.layout.column()
        if running := TaskOperator.running:
            column.progress(factor=running.done, text=running.stage)  # one row, so that nothing below it jumps
        elif objects := selected_meshes(context):
            what = objects[0].name if len(objects) == 1 else f"{len(objects)} meshes"
            column.label(text=f"{what}: {triangle_count(objects):,} triangles", icon="MESH_DATA", translate=False)
        else:
            column.label(text="Select a character's meshes", icon="INFO")
            column.operator("facemap.add_sample", icon="ADD")


class TaskPanel(SidebarPanel):
    """The settings in `main`, the operator's button, and every other setting folded away under Options."""

    bl_options: ClassVar = {"DEFAULT_CLOSED"}
    bl_order = 100
    operator: ClassVar[type[TaskOperator]]
    main: ClassVar[tuple[str, ...]] = ()
    icon = "PLAY"

    def draw(self, context: bpy.types.Context) -> None:
        settings = self.operator.settings(context)
        draw_settings(self.layout, settings, self.main)
        draw_button(self.layout, self.operator, self.icon)
        self.draw_options(settings, [name for name in self.operator.task_properties() if name not in self.main])

    def draw_options(self, settings: Any, names: list[str]) -> None:
        if names:
            header, body = self.layout.panel(f"{type(self).__name__}_options", default_closed=True)
            header.label(text="Options")
            if body:
                draw_settings(body, settings, sorted(names, key=lambda name: name == "scores"))  # rarely wanted


def draw_settings(layout: bpy.types.UILayout, settings: Any, names: Any) -> None:
    column = layout.column()
    column.use_property_split, column.use_property_decorate = True, False
    for name in names:
        column.prop(settings, name)


def draw_button(layout: bpy.types.UILayout, operator: type[TaskOperator], icon: str) -> None:
    row = layout.row(align=True)
    row.scale_y, row.enabled = 1.3, not TaskOperator.running
    row.operator(operator.bl_idname, icon=icon)
