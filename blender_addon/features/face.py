"""Find Face, and placing its anchors by hand."""

from __future__ import annotations

from typing import ClassVar

import bpy

from ..anchors import anchor_empties, place_anchors
from ..jobs import Job
from ..operators import TaskOperator, Work
from ..panels import SidebarPanel, draw_button
from ..selection import selected_character, selected_meshes


class FACEMAP_OT_landmarks(TaskOperator):
    """Find the face on the selected meshes, and mark its eyes, nose, mouth, chin and forehead with movable empties"""

    bl_idname = "facemap.landmarks"
    bl_label = "Find Face"

    def work(self, context: bpy.types.Context) -> Work:
        character = selected_character(context)
        anchors = yield Job("face:find", character.model)
        character.ready_for_results()
        place_anchors(character, anchors)
        return "Found the face; move any anchor that is off"


class FACEMAP_OT_place_anchors(TaskOperator):
    """Add the eight anchors for you to move onto the face. Use this for creatures and very stylised heads"""

    bl_idname = "facemap.place_anchors"
    bl_label = "Place by Hand"

    def work(self, context: bpy.types.Context) -> Work:
        character = selected_character(context)
        anchors = yield Job("face:guess", character.model)
        character.ready_for_results()
        for empty in place_anchors(character, anchors):
            empty.show_name = True
        return "Move each anchor onto the face; left is the character's left"


class FACEMAP_OT_remove_anchors(bpy.types.Operator):
    """Delete the anchors of the selected meshes. The face is then looked for afresh each time"""

    bl_idname = "facemap.remove_anchors"
    bl_label = "Remove Anchors"
    bl_options: ClassVar = {"UNDO"}

    def execute(self, context: bpy.types.Context) -> set[str]:
        if not (empties := anchor_empties(selected_meshes(context))):
            self.report({"WARNING"}, "The selection has no anchors")
            return {"CANCELLED"}
        bpy.data.batch_remove(empties)
        return {"FINISHED"}


class FACEMAP_PT_face(SidebarPanel):
    bl_label = "Face"
    bl_order = 10

    def draw(self, context: bpy.types.Context) -> None:
        draw_button(self.layout, FACEMAP_OT_landmarks, "VIEWZOOM")
        row = self.layout.row(align=True)
        row.operator(FACEMAP_OT_place_anchors.bl_idname, icon="EMPTY_AXIS")
        if anchor_empties(selected_meshes(context)):
            row.operator(FACEMAP_OT_remove_anchors.bl_idname, text="", icon="X")
