"""Smaller textures that keep the face."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, ClassVar

import bpy

from facemap_core.base.errors import InputError
from facemap_core.image.encoded import EncodedImage
from facemap_core.mesh.types import Model
from facemap_core.options.texture import MODES, TextureOptions

from ..bridge.attributes import uv_names
from ..bridge.images import packed_image
from ..bridge.maps import Maps
from ..bridge.read import slot_materials
from ..jobs import Job
from ..operators import TaskOperator, Work
from ..panels import TaskPanel, draw_button, draw_settings
from ..selection import selected_character

_SETTINGS = {"size": ("size",), "quadtree": ("leaves", "split", "draw_leaves"), "max_bytes": ("max_bytes", "format")}
_SUFFIXES = {"size": "_{size}", "quadtree": "_quadtree", "max_bytes": "_small"}


class FACEMAP_OT_texture(TaskOperator):
    """Make a copy of the selected meshes with smaller textures, which keep their detail where people look"""

    bl_idname = "facemap.texture"
    bl_label = "Shrink Textures"
    task_options = TextureOptions
    wording: ClassVar = {
        "size": ("Size", "Width and height in pixels of every new map"),
        "max_bytes": ("Bytes", "Most bytes that all the images may take together"),
        "leaves": ("Squares", "Most squares in each colour map; 0 gives one for every 32 texels in use"),
        "strength": ("Face Priority", "How much the face is favoured: 0 treats all surface alike, 3 puts it first"),
        "visibility": ("Thin Hidden Parts", "Spend little on what cannot be seen from outside, such as the gums"),
    }
    extra: ClassVar = {
        "mode": bpy.props.EnumProperty(
            name="Save",
            description="What to make smaller",
            items=[
                ("size", "GPU Memory", "Move the UVs to favour the face, and rebake every map at a smaller size"),
                ("max_bytes", "File Size", "Encode the images as JPEG or WebP within a number of bytes"),
                ("quadtree", "Quadtree", "Turn each colour map into squares of one colour, small where people look"),
            ],
        ),
        "draw_leaves": bpy.props.BoolProperty(
            name="Draw Squares", description="Also store a picture of the face's squares, as the image FaceMap Quadtree"
        ),
        "show_result": bpy.props.BoolProperty(
            name="Show Result", description="Afterwards hide the source, and select the copy"
        ),
    }
    panel_defaults: ClassVar = {"size": 1024, "max_bytes": 200_000, "show_result": True}

    def take_settings(self, context: bpy.types.Context) -> None:
        named = self._named_modes()
        super().take_settings(context)
        if named:
            self.mode = named[0]

    def work(self, context: bpy.types.Context) -> Work:
        mode = self._mode()
        TextureOptions(**self._options(mode, self.chosen()))  # a mistake is reported before any work
        character, maps, meshes = selected_character(context), Maps(), []
        for (obj, *_), mesh in zip(character.users, character.model.meshes, strict=True):
            pairs = zip(slot_materials(obj), mesh.materials, strict=True)
            meshes.append(replace(mesh, materials=tuple(maps.complete(*pair, uv_names(obj.data)) for pair in pairs)))
        options, images = self._options(mode, self.chosen(character)), maps.images()
        meshes, changed, notes, leaves = yield Job(
            "texture:run", Model(tuple(meshes)), images, self.draw_leaves, **options
        )
        for note in notes:
            self.report({"WARNING"}, note[:1].upper() + note[1:])
        if not changed:
            return "No texture needed to change"
        new, suffix = {images[number]: image for number, image in changed.items()}, _SUFFIXES[mode].format(**options)
        sources = zip(meshes, character.model.meshes, strict=True)
        copies = character.add_copies([replace(mesh, materials=old.materials) for mesh, old in sources], suffix)
        for slot in (slot for copy in copies for slot in copy.material_slots if slot.material):
            slot.material = maps.rewired(slot.material, new, suffix)
        if leaves:
            packed_image(EncodedImage("FaceMap Quadtree", leaves)).use_fake_user = True
        if self.show_result:
            _show(context, copies, character.objects)
        before, after = (sum(len(image.data) for image in some) for some in (new, new.values()))
        saved = f"{options['size']} pixels wide" if mode == "size" else f"{after:,} bytes, from {before:,}"
        return f"Made '{copies[0].name}' with {len(new)} new image{'s' * (len(new) > 1)}: {saved}"

    def _named_modes(self) -> list[str]:
        return [mode for mode in MODES if self.properties.is_property_set(mode) and getattr(self, mode)]

    def _mode(self) -> str:
        """A script names the amount alone, as in texture(size=512); the panel sets them all, and `mode`."""
        if self.properties.is_property_set("mode"):
            return self.mode
        if len(named := self._named_modes()) != 1:
            raise InputError("give exactly one of size, quadtree and max_bytes")
        return named[0]

    @staticmethod
    def _options(mode: str, chosen: dict[str, Any]) -> dict[str, Any]:
        foreign = {name for other, names in _SETTINGS.items() if other != mode for name in names}
        return {name: value for name, value in chosen.items() if name not in foreign} | {"quadtree": mode == "quadtree"}


def _show(context: bpy.types.Context, copies: list[bpy.types.Object], sources: list[bpy.types.Object]) -> None:
    context.view_layer.update()
    for source, copy in zip(sources, copies, strict=True):
        source.hide_set(True)
        copy.select_set(True)
    context.view_layer.objects.active = copies[0]


class FACEMAP_PT_texture(TaskPanel):
    bl_label = "Textures"
    bl_order = 40
    operator = FACEMAP_OT_texture

    def draw(self, context: bpy.types.Context) -> None:
        settings = self.operator.settings(context)
        draw_settings(self.layout, settings, ["mode", *_SETTINGS[settings.mode], "strength"])
        draw_button(self.layout, self.operator, "TEXTURE")
        above = {"mode", "strength", *MODES, *(name for names in _SETTINGS.values() for name in names)}
        self.draw_options(settings, [name for name in self.operator.task_properties() if name not in above])
