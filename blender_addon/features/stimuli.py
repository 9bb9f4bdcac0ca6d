"""Render Stimuli: the selected head, distorted, for a perception study."""

from __future__ import annotations

from typing import ClassVar, get_args

import bpy

from facemap_core.base.errors import InputError
from facemap_core.options.stimuli import PAPER, Distortion, StimuliOptions

from ..jobs import Job
from ..operators import TaskOperator, Work
from ..panels import TaskPanel
from ..properties import absolute
from ..selection import selected_character, selected_meshes


class FACEMAP_OT_stimuli(TaskOperator):
    """Distort the selected head, and render it from three sides into a folder. The scene is not changed"""

    bl_idname = "facemap.stimuli"
    bl_label = "Render Stimuli"
    bl_options: ClassVar = set()
    task_options = StimuliOptions
    extra: ClassVar = {
        "directory": bpy.props.StringProperty(
            name="Folder",
            description="Where the pictures go. Those that it already holds are not rendered again",
            default="//stimuli",
            subtype="DIR_PATH",
            options={"PATH_SUPPORTS_BLEND_RELATIVE"} if bpy.app.version >= (4, 5) else set(),
        ),
        "distortions": bpy.props.EnumProperty(
            name="Distortions",
            description="What to do to the head. Shift-click to choose several",
            items=[(name, "JPEG" if name == "jpeg" else name.title(), "") for name in get_args(Distortion)],
            default=set(PAPER),
            options={"ENUM_FLAG"},
        ),
    }
    wording: ClassVar = {
        "levels": ("Levels", "From 1, the faintest, to 6, with spaces between. Leave it empty for all six"),
        "sites": ("Sites", "Distort one place at a time, such as: nose_tip, eye. Or: all. Empty is the whole head"),
        "renderer": ("Renderer", "Fast needs a fraction of a second for a picture. All three use the same studio"),
        "hdri": ("HDRI", "Light the head with this panorama instead of the studio's softboxes"),
    }
    omitted = ("distortions",)

    def work(self, context: bpy.types.Context) -> Work:
        character = selected_character(context, as_seen=True)
        if not (self.distortions and self.directory):
            raise InputError("choose a folder and at least one distortion")
        name = max(selected_meshes(context), key=lambda obj: len(obj.data.polygons)).name
        # Left as the default, the choice gives way to a head without a texture.
        kinds = () if self.distortions == set(PAPER) else [k for k in get_args(Distortion) if k in self.distortions]
        folder, options = absolute(self.directory), self.chosen(character) | {"distortions": kinds}
        return (yield Job("stimuli:render", {name: character.model}, folder, **options))


class FACEMAP_PT_stimuli(TaskPanel):
    bl_label = "Study Stimuli"
    bl_order = 90
    operator = FACEMAP_OT_stimuli
    main = ("directory", "distortions", "levels", "sites", "renderer")
    icon = "RENDER_STILL"
