"""Decimate and Make LODs."""

from __future__ import annotations

from typing import Any, ClassVar

import bpy

from facemap_core.base.errors import InputError
from facemap_core.options.decimate import TARGETS, DecimateOptions

from ..bridge.character import triangle_count
from ..bridge.scene import leave_mode
from ..jobs import Job
from ..lods import levels_of, show_level, split_name
from ..operators import TaskOperator, Work
from ..painting import painted_importance, painted_locks
from ..panels import TaskPanel, draw_button, draw_settings
from ..properties import as_typed, numbers_in
from ..selection import selected_character, selected_meshes

_TARGETS = {
    "triangles": (bpy.props.IntProperty, "Triangles", "Triangles to keep, over all the selected meshes together"),
    "ratio": (bpy.props.FloatProperty, "Ratio", "Share of the triangles to keep"),
    "deviation": (bpy.props.FloatProperty, "Deviation", "How far the visible surface may move from the source's"),
    "screen_size": (
        bpy.props.IntProperty,
        "Screen Size",
        "Keep what shows when the character is this many pixels large on screen",
    ),
}
_RANGES: dict[str, dict[str, Any]] = {
    "triangles": {"default": 5000, "min": 0},
    "ratio": {"default": 0.25, "min": 0, "soft_min": 0.001, "soft_max": 1, "precision": 3, "subtype": "FACTOR"},
    "deviation": {"default": 0.001, "min": 0, "step": 0.01, "precision": 4, "subtype": "DISTANCE"},
    "screen_size": {"default": 512, "min": 0, "soft_min": 8, "subtype": "PIXEL"},
}
_ADDS_FACES = {"SUBSURF", "SOLIDIFY", "BEVEL", "ARRAY", "REMESH", "SCREW", "SKIN", "WIREFRAME"}
_LEVELS = ("levels", "step", "targets")


class LodOperator(TaskOperator):
    task_options = DecimateOptions
    omitted = TARGETS
    wording: ClassVar = {
        "visibility": (
            "Thin Hidden Parts",
            "Spend few triangles on what cannot be seen from outside, such as the gums",
        ),
        "poses": ("Protect Poses", "Keep the triangles that shape keys and bones need to bend well"),
        "refit": ("Refit Vertices", "Slide the remaining vertices to match the source's shape, shading and texture"),
        "bake_normals": (
            "Bake Normals",
            "Give each LOD a normal map of the source's detail, in a copy of its material",
        ),
        "keep": (
            "Leave Alone",
            "Objects or materials to leave as they are: names with commas between; * is a wildcard",
        ),
    }
    extra: ClassVar = {
        "target": bpy.props.EnumProperty(
            name="Target",
            description="How the size of the result is given",
            items=[(name, *texts) for name, (_, *texts) in _TARGETS.items()],
            default="ratio",
        ),
        **{name: make(name=text, description=tip, **_RANGES[name]) for name, (make, text, tip) in _TARGETS.items()},
        "show_result": bpy.props.BoolProperty(
            name="Show Result", description="Afterwards hide the source, and show and select the first new LOD"
        ),
    }
    panel_defaults: ClassVar = {"show_result": True}

    def amounts(self, target: str) -> list[Any]:
        return [as_typed(getattr(self, target))]

    def take_settings(self, context: bpy.types.Context) -> None:
        named = self._named_targets()
        super().take_settings(context)
        if named:
            self.target = named[0]

    def work(self, context: bpy.types.Context) -> Work:
        target = self._target()
        options: dict[str, Any] = {target: self.amounts(target)} | self.chosen()
        DecimateOptions(**options)  # a mistake is reported before any work
        character = selected_character(context)
        model = character.model
        paint = {"importance": painted_importance(model), "locked": painted_locks(model)}
        lods = yield Job("decimate:run", model, **paint, **options | self.chosen(character))
        sources = character.objects
        first = max(levels_of(sources, bpy.data.objects)) + 1
        for level, lod in enumerate(lods, first):
            names = {obj.name: f"{split_name(obj.name)[0]}_LOD{level}" for obj in sources}
            character.add_copies(lod.meshes, f"_LOD{level}", names)
        if self.show_result:
            show_level(sources, first)
        for note in _modifier_notes(sources):
            self.report({"WARNING"}, note)
        counts = ", ".join(f"LOD{level} {lod.triangle_count:,}" for level, lod in enumerate(lods, first))
        return f"From {model.triangle_count:,} triangles: {counts}"

    def _named_targets(self) -> list[str]:
        return [name for name in TARGETS if self.properties.is_property_set(name)]

    def _target(self) -> str:
        """A script names the amount alone, as in decimate(triangles=5000); the panel sets them all, and `target`."""
        named = self._named_targets()
        if self.properties.is_property_set("target") or not named:
            return self.target
        if len(named) > 1:
            raise InputError(f"both {named[0]} and {named[1]} are given; give one of them")
        return named[0]


class FACEMAP_OT_decimate(LodOperator):
    """Make a lighter copy of the selected meshes that keeps the face, the shape keys and the rig"""

    bl_idname = "facemap.decimate"
    bl_label = "Decimate"


class FACEMAP_OT_make_lods(LodOperator):
    """Make a chain of ever lighter copies of the selected meshes, named _LOD1, _LOD2..."""

    bl_idname = "facemap.make_lods"
    bl_label = "Make LODs"
    extra: ClassVar = LodOperator.extra | {
        "levels": bpy.props.IntProperty(name="Levels", description="How many LODs to make", default=3, min=1, max=16),
        "step": bpy.props.FloatProperty(
            name="Step",
            description="Each LOD's triangles or screen size, as a share of the one before. Deviations grow instead",
            default=0.5,
            min=0.01,
            max=0.99,
            subtype="FACTOR",
        ),
        "targets": bpy.props.StringProperty(
            name="Custom",
            description="Each LOD's target, with spaces between, such as 8000 3000 1200. Replaces Levels and Step",
        ),
    }

    @classmethod
    def settings_for(cls, context: bpy.types.Context, name: str) -> Any:
        return (cls if name in _LEVELS else FACEMAP_OT_decimate).settings(context)

    def amounts(self, target: str) -> list[Any]:
        (first,) = super().amounts(target)
        if self.targets.strip():
            return list(numbers_in(self.targets, type(first), "the list of targets"))
        step = as_typed(self.step) ** (-1 if target == "deviation" else 1)
        amounts = [first * step**level for level in range(self.levels)]
        return [round(amount) for amount in amounts] if isinstance(first, int) else amounts

    def _target(self) -> str:
        """In a script, make_lods(targets="8000 3000") plainly means triangles."""
        told = self.properties.is_property_set("target") or self._named_targets()
        whole = not told and self.targets.strip() and "." not in self.targets
        return "triangles" if whole else super()._target()


class FACEMAP_OT_show_lod(bpy.types.Operator):
    """Show this level of the selected character, and hide its other levels, in the viewport and in renders"""

    bl_idname = "facemap.show_lod"
    bl_label = "Show LOD"
    bl_options: ClassVar = {"UNDO"}
    __annotations__ = {"level": bpy.props.IntProperty(name="Level", description="0 is the source", min=0)}

    def execute(self, context: bpy.types.Context) -> set[str]:
        objects = selected_meshes(context)
        if self.level not in levels_of(objects, context.view_layer.objects):
            self.report({"ERROR"}, f"The selection has no LOD{self.level}")
            return {"CANCELLED"}
        leave_mode()
        show_level(objects, self.level)
        return {"FINISHED"}


class FACEMAP_PT_decimate(TaskPanel):
    bl_label = "Levels of Detail"
    bl_options: ClassVar = set()
    bl_order = 30
    operator = FACEMAP_OT_decimate

    def draw(self, context: bpy.types.Context) -> None:
        settings, chain = self.operator.settings(context), FACEMAP_OT_make_lods.settings(context)
        draw_settings(self.layout, settings, ["target", settings.target, "strength"])
        draw_button(self.layout, self.operator, "MOD_DECIM")
        draw_settings(self.layout, chain, _LEVELS[2:] if chain.targets.strip() else _LEVELS)
        draw_button(self.layout, FACEMAP_OT_make_lods, "DUPLICATE")
        if len(levels := levels_of(selected_meshes(context), context.view_layer.objects)) > 1:
            column = self.layout.column(align=True)
            for level, objects in levels.items():
                text = f"{f'LOD{level}' if level else 'Source'}: {triangle_count(objects):,} triangles"
                shown = any(obj.visible_get() for obj in objects)
                icon = "HIDE_OFF" if shown else "HIDE_ON"
                column.operator(FACEMAP_OT_show_lod.bl_idname, text=text, icon=icon, depress=shown).level = level
        shown_above = ("target", "strength", *TARGETS)
        self.draw_options(settings, [name for name in self.operator.task_properties() if name not in shown_above])


def _modifier_notes(sources: list[bpy.types.Object]) -> list[str]:
    notes = {}
    for obj in sources:
        for modifier in obj.modifiers:
            if modifier.type == "MULTIRES":
                notes["MULTIRES"] = f"The Multires detail of '{obj.name}' is not in its LODs; apply it first to keep it"
            elif modifier.type == "PARTICLE_SYSTEM" and modifier.particle_system.is_edited:
                notes["hair"] = f"The combed particle hair of '{obj.name}' does not fit its LODs; convert it to curves"
            elif modifier.type in _ADDS_FACES and modifier.show_render:
                notes["adds"] = f"The modifier '{modifier.name}' of '{obj.name}' adds triangles on top of the target"
    return list(notes.values())
