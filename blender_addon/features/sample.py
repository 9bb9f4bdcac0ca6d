"""A head to try everything on."""

from __future__ import annotations

import tempfile
from pathlib import Path

import bpy

from ..bridge.importing import import_gltf
from ..bridge.scene import leave_mode
from ..jobs import Job
from ..operators import TaskOperator, Work


class FACEMAP_OT_add_sample(TaskOperator):
    """Add a rigged, textured head with 52 shape keys to try FaceMap on. It is free for any use (CC0)"""

    bl_idname = "facemap.add_sample"
    bl_label = "Add Sample Head"

    def work(self, context: bpy.types.Context) -> Work:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "sample_head.glb")
            yield Job("sample:write", path)
            leave_mode()
            import_gltf(path)
        for obj in context.selected_objects:
            obj.show_in_front = False  # the bones would cover the face
        if (area := context.area) and area.type == "VIEW_3D":  # at life size, it is a dot in the default view
            with context.temp_override(region=next(region for region in area.regions if region.type == "WINDOW")):
                bpy.ops.view3d.view_selected()
        return "Added the sample head"
