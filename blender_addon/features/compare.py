"""Compare: the HTML report of a character's LODs."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import ClassVar

import bpy

from facemap_core.base.errors import InputError
from facemap_core.options.compare import CompareOptions

from ..bridge.character import Character
from ..jobs import Job
from ..lods import levels_of
from ..operators import TaskOperator, Work
from ..panels import TaskPanel
from ..properties import absolute
from ..selection import selected_meshes

Versions = list[tuple[str, list[bpy.types.Object]]]
"""Names and objects, the source first."""


class FACEMAP_OT_compare(TaskOperator):
    """Write a web page that shows where the LODs differ from their source, by view, pose and facial region"""

    bl_idname = "facemap.compare"
    bl_label = "Compare"
    bl_options: ClassVar = set()  # it changes nothing that could be undone
    task_options = CompareOptions
    wording: ClassVar = {
        "pose": (
            "Poses",
            "Shape keys to show instead of a blink, a smile and an open jaw, such as: jawOpen, browUp+pucker=0.5",
        )
    }
    extra: ClassVar = {
        "against": bpy.props.EnumProperty(
            name="Against",
            description="What to compare",
            items=[
                ("LODS", "Its LODs", "The selected character, and its copies named _LOD1, _LOD2..."),
                ("SELECTED", "Selected", "The active object as the source, and each other selected object"),
            ],
        ),
        "filepath": bpy.props.StringProperty(
            name="Report", description="The HTML file to write. If empty, a temporary one", subtype="FILE_PATH"
        ),
        "as_seen": bpy.props.BoolProperty(
            name="As Seen", description="Compare what the viewport shows, with modifiers and the present pose"
        ),
        "open_report": bpy.props.BoolProperty(name="Open in Browser", description="Show the report when it is done"),
    }
    panel_defaults: ClassVar = {"open_report": True}

    def work(self, context: bpy.types.Context) -> Work:
        (name, objects), *versions = _levels(context) if self.against == "LODS" else _selected_to_active(context)
        source = Character(objects, self.as_seen)
        others = {title: Character(members, self.as_seen).model for title, members in versions}
        path = absolute(self.filepath) if self.filepath else Path(tempfile.mkdtemp(dir=bpy.app.tempdir))
        if path.is_dir():
            path /= "compare.html"
        path = path if path.suffix else path.with_suffix(".html")
        errors = yield Job("compare:run", source.model, others, path, name=name, **self.chosen(source))
        if self.open_report and not bpy.app.background:
            bpy.ops.wm.url_open(url=path.as_uri())
        region = "whole" if self.no_face else "face"
        figures = ", ".join(f"{title} {regions[region]['colour'] or 0:.2f}" for title, regions in errors.items())
        return f"Wrote {path}. Mean colour error ({region}): {figures}"


class FACEMAP_PT_compare(TaskPanel):
    bl_label = "Compare"
    bl_order = 35
    operator = FACEMAP_OT_compare
    main = ("against", "filepath")
    icon = "ARROW_LEFTRIGHT"


def _levels(context: bpy.types.Context) -> Versions:
    if not (selected := selected_meshes(context)):
        raise InputError("no mesh is selected; select the character, or one of its LODs")
    levels = levels_of(selected, context.view_layer.objects)
    if 0 not in levels or len(levels) < 2:
        raise InputError("the selection needs both a source and its _LOD copies; use Make LODs, or Against: Selected")
    return [(f"LOD{level}" if level else "Source", objects) for level, objects in levels.items()]


def _selected_to_active(context: bpy.types.Context) -> Versions:
    selected, active = selected_meshes(context), context.view_layer.objects.active
    if active not in selected or len(selected) < 2:
        raise InputError("fewer than two meshes are selected, or none is active; select the others, then the source")
    return [(obj.name, [obj]) for obj in sorted(selected, key=lambda obj: obj != active)]
