"""Skin: sliders for melanin and blood, chromophore maps, and a tone taken from a photograph."""

from __future__ import annotations

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import bpy

from facemap_core.base.errors import InputError
from facemap_core.image.codec import EncodedImage
from facemap_core.mesh.types import Model
from facemap_core.options.skin import (
    AuditOptions,
    CorrectOptions,
    EditOptions,
    MapsOptions,
    MatchOptions,
    RegionOptions,
)

from ..bridge.attributes import uv_names
from ..bridge.images import packed_image
from ..bridge.importing import import_gltf
from ..bridge.maps import Maps
from ..bridge.materials import base_colour_socket, linked_image_node, surface_shader
from ..bridge.read import slot_materials
from ..bridge.scene import leave_mode
from ..bridge.skin_sliders import SLIDERS, follow, follows, insert_sliders, remove_sliders, slider_group, slider_nodes
from ..jobs import Job
from ..operators import TaskOperator, Work
from ..panels import TaskPanel, draw_button, draw_settings
from ..properties import absolute
from ..selection import selected_character, selected_meshes

_WORDING = {
    "protect": ("Skin Only", "Find the skin, and leave eyes, hair and cloth alone"),
    "maps": ("Painted Maps", "A folder of chromophore maps that you have painted on"),
    "free": ("Search", "Search melanin and dermal haemoglobin, or all five chromophores"),
    "cues": ("Light from Eyes", "Measure the light from the whites of the eyes and from highlights"),
    "deca": ("DECA Output", "Take geometry, light and albedo from DECA's output folder"),
}
_PHOTO = bpy.props.StringProperty(name="Photo", description="A colour photograph of a face", subtype="FILE_PATH")
_SHARED = ("mask", "protect", "photo", "free", "cues", "force")


class _Skin:
    """The selected character, with its colour maps at their full depth."""

    def __init__(self, context: bpy.types.Context) -> None:
        self.character, self.maps, meshes = selected_character(context), Maps(), []
        self.shown: dict[int, EncodedImage] = {}  # the colour map of each material
        for (obj, *_), mesh in zip(self.character.users, self.character.model.meshes, strict=True):
            materials = []
            for source, known in zip(slot_materials(obj), mesh.materials, strict=True):
                materials.append(replace(self.maps.complete(source, known, uv_names(obj.data)), other_textures=()))
                if source and (texture := materials[-1].colour_texture):
                    self.shown[source.session_uid] = texture.image
            meshes.append(replace(mesh, materials=tuple(materials), shape_keys=()))
        self.model = Model(tuple(meshes))
        textures = [m.colour_texture for mesh in meshes for m in mesh.materials if m.colour_texture]
        self.images = list(dict.fromkeys(image for t in textures for image in (t.image, *t.tiles.values())))
        self.is_tiled = any(texture.tiles for texture in textures)

    def add_copies(self, changed: dict[int, EncodedImage]) -> str:
        """Copies that show the new images, without sliders. Gives the first one's name."""
        new = {self.images[number]: image for number, image in changed.items()}
        copies = self.character.add_copies(self.character.model.meshes, "_skin")
        for slot in (slot for copy in copies for slot in copy.material_slots if slot.material):
            if (rewired := self.maps.rewired(slot.material, new, "_skin")) != slot.material:
                slot.material = rewired
                remove_sliders(rewired)
        return copies[0].name


def _materials(context: bpy.types.Context) -> list[bpy.types.Material]:
    slots = (slot for obj in selected_meshes(context) for slot in obj.material_slots)
    return list(dict.fromkeys(slot.material for slot in slots if slot.material))


def _sliders(context: bpy.types.Context) -> list[bpy.types.Node]:
    nodes = [node for material in _materials(context) for node in slider_nodes(material)]
    return [node for node in nodes if not follows(node)] or nodes


def _path(text: str, what: str) -> Path:
    if not text:
        raise InputError(f"no {what} is chosen; choose one in the Skin panel")
    return absolute(text)


def _verdict(details: dict[str, Any]) -> str:
    if details.get("reason"):
        return f"The tone was left as it is: {details['reason']}"
    return f"The tone went from ITA {details['before']['ita']:.0f}° to {details['after']['ita']:.0f}°"


class _SkinOperator(TaskOperator):
    wording: ClassVar = _WORDING

    @classmethod
    def settings_for(cls, context: bpy.types.Context, name: str) -> Any:
        return context.scene.facemap.skin_match if name in _SHARED else cls.settings(context)


class FACEMAP_OT_skin(_SkinOperator):
    """Add Melanin and Blood sliders to the skin materials of the selected head. They can be animated"""

    bl_idname = "facemap.skin"
    bl_label = "Add Skin Sliders"
    task_options = RegionOptions
    extra: ClassVar = {
        name.lower(): bpy.props.FloatProperty(name=name, description="Where this slider starts", min=-3, max=3)
        for name in SLIDERS
    }

    def work(self, context: bpy.types.Context) -> Work:
        skin = _Skin(context)
        if skin.is_tiled:
            raise InputError("sliders cannot follow UDIM tiles; use Edit a Copy instead")
        made, names, reach, span = yield Job("skin:sliders", skin.model, skin.images, **self.chosen(skin.character))
        found: dict[bpy.types.Material, tuple[bpy.types.Node, int]] = {
            material: (linked_image_node(base_colour_socket(surface_shader(material)), False), skin.images.index(image))
            for material in bpy.data.materials
            if (image := skin.shown.get(material.session_uid))
            and skin.images.index(image) in made
            and material.name in names
        }
        if linked := [material.name for material in found if material.library]:
            raise InputError(f"the material '{linked[0]}' is linked from another file; make it local first")
        groups: dict[int, bpy.types.NodeTree] = {}
        for material, (image, number) in found.items():
            if number not in groups:
                maps = [packed_image(EncodedImage("FaceMap Skin.png", data), True) for data in made[number]]
                groups[number] = slider_group(maps, reach, span, image.extension)
            remove_sliders(material)
            sliders = insert_sliders(material, image, groups[number])
            for name in SLIDERS:
                sliders.inputs[name].default_value = getattr(self, name.lower())
            if material != (leader := next(iter(found))):
                follow(sliders, leader)
        return f"Added sliders to {', '.join(material.name for material in found)}"


class FACEMAP_OT_skin_remove(bpy.types.Operator):
    """Take the skin sliders out of the selected meshes' materials"""

    bl_idname = "facemap.skin_remove"
    bl_label = "Remove Sliders"
    bl_options: ClassVar = {"UNDO"}

    def execute(self, context: bpy.types.Context) -> set[str]:
        for material in _materials(context):
            if any(slider_nodes(material)):
                remove_sliders(material)
        return {"FINISHED"}


class FACEMAP_OT_skin_edit(_SkinOperator):
    """Make a copy of the selected meshes with the edit and the sliders baked into new colour maps, ready to export"""

    bl_idname = "facemap.skin_edit"
    bl_label = "Edit a Copy"
    task_options = EditOptions

    def work(self, context: bpy.types.Context) -> Work:
        skin = _Skin(context)
        options = self.chosen(skin.character)
        for node in _sliders(context)[:1]:
            options |= {name.lower(): options[name.lower()] + node.inputs[name].default_value for name in SLIDERS}
        changed, details = yield Job("skin:recoloured", "edit", skin.model, skin.images, **options)
        return f"Made '{skin.add_copies(changed)}'. {_verdict(details)}" if changed else "Nothing needed to change"


class FACEMAP_OT_skin_match(_SkinOperator):
    """Make a copy of the selected meshes whose skin has the tone of the face in a photograph"""

    bl_idname = "facemap.skin_match"
    bl_label = "Match Photo"
    task_options = MatchOptions
    extra: ClassVar = {"photo": _PHOTO}

    def work(self, context: bpy.types.Context) -> Work:
        photo, skin = _path(self.photo, "photo"), _Skin(context)
        options = self.chosen(skin.character)
        changed, details = yield Job("skin:recoloured", "match", skin.model, skin.images, photo, **options)
        if not changed:
            self.report({"WARNING"}, _verdict(details))
        return f"Made '{skin.add_copies(changed)}'. {_verdict(details)}" if changed else _verdict(details)


class FACEMAP_OT_skin_maps(_SkinOperator):
    """Store the melanin, blood and oxygen of the selected head's colour map as five images"""

    bl_idname = "facemap.skin_maps"
    bl_label = "Chromophore Maps"
    task_options = MapsOptions

    def work(self, context: bpy.types.Context) -> Work:
        skin = _Skin(context)
        files = yield Job("skin:maps", skin.model, **self.chosen(skin.character))
        images = [packed_image(EncodedImage(f"{name}.png", data), True) for name, data in files.items()]
        for image in images:
            image.use_fake_user = True
        return f"Made the images {', '.join(image.name for image in images)}"


class FACEMAP_OT_skin_correct(_SkinOperator):
    """Add the face in a photograph as a mesh, with its light taken out and its tone corrected"""

    bl_idname = "facemap.skin_correct"
    bl_label = "Face from Photo"
    task_options = CorrectOptions
    omitted = ("deca",)
    extra: ClassVar = {"photo": _PHOTO}

    def work(self, context: bpy.types.Context) -> Work:
        with tempfile.TemporaryDirectory() as folder:
            details = yield Job("skin:correct", _path(self.photo, "photo"), Path(folder), **self.chosen())
            leave_mode()
            import_gltf(Path(folder, "face.glb"))
        return f"Added the face. {_verdict(details)}"


class FACEMAP_OT_skin_audit(_SkinOperator):
    """Measure tone errors over a folder of photographs by skin-tone group, and write the tables"""

    bl_idname = "facemap.skin_audit"
    bl_label = "Audit Photos"
    task_options = AuditOptions
    omitted = ("plot",)
    extra: ClassVar = {
        "photos": bpy.props.StringProperty(name="Photos", description="A folder of photographs", subtype="DIR_PATH"),
        "output": bpy.props.StringProperty(name="Output", description="The folder for the tables", subtype="DIR_PATH"),
    }

    def work(self, context: bpy.types.Context) -> Work:
        photos, output = _path(self.photos, "folder of photos"), _path(self.output, "output folder")
        document = yield Job("skin:audit", photos, output, plot=False, **self.chosen())
        return f"Audited {len(document['faces'])} faces into {output}; {len(document['skipped'])} pictures were skipped"


class FACEMAP_PT_skin(TaskPanel):
    bl_label = "Skin"
    bl_order = 70
    operator = FACEMAP_OT_skin

    def draw(self, context: bpy.types.Context) -> None:
        layout, settings = self.layout, context.scene.facemap
        if nodes := _sliders(context):
            for node in nodes:
                column = layout.column(align=True)
                if len(nodes) > 1:
                    column.label(text=next(m.name for m in _materials(context) if m.node_tree == node.id_data))
                for name in SLIDERS:
                    column.prop(node.inputs[name], "default_value", text=name, slider=True)
            layout.operator(FACEMAP_OT_skin_remove.bl_idname, icon="X")
        else:
            draw_button(layout, FACEMAP_OT_skin, "MATERIAL")
        draw_settings(layout, settings.skin_edit, ("tan", "pallor", "flush"))
        draw_button(layout, FACEMAP_OT_skin_edit, "DUPLICATE")
        draw_settings(layout, settings.skin_match, ("photo",))
        draw_button(layout, FACEMAP_OT_skin_match, "IMAGE_DATA")
        header, body = layout.panel("FACEMAP_PT_skin_more", default_closed=True)
        header.label(text="More")
        if body:
            draw_settings(body, settings.skin_match, ("mask", "protect"))
            body.label(text="For Edit a Copy")
            draw_settings(body, settings.skin_edit, ("melanin", "blood", "eumelanin", "oxygen", "maps"))
            draw_button(body, FACEMAP_OT_skin_maps, "TEXTURE")
            body.label(text="For Photos")
            draw_settings(body, settings.skin_match, ("free", "cues", "force"))
            draw_button(body, FACEMAP_OT_skin_correct, "USER")
            draw_settings(body, settings.skin_audit, ("photos", "output", "deca"))
            draw_button(body, FACEMAP_OT_skin_audit, "VIEWZOOM")
