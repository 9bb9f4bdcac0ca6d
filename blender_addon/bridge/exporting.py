"""Blender's own exporters, set so that shape keys, bones and textures stay and no triangles are added."""

from __future__ import annotations

import hashlib
import re
import tempfile
from pathlib import Path

import bpy
import numpy as np

from facemap_core.base.errors import InputError

from .attributes import HEAT_MAP, read_attribute, write_attribute
from .images import image_path, packed_image, read_image
from .importing import cause, require_usd

_SALIENCY = ("saliency", "_SALIENCY")  # its name in the core, and in glTF


def saved(target: Path, suffix: str) -> dict[str, bytes]:
    """The session in the format of `suffix`: the file named like `target` and any beside it, by relative name."""
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, f"{bpy.path.clean_name(target.stem)}{suffix}")
        try:
            {".blend": _blend, ".fbx": _fbx, ".glb": _glb, ".gltf": _glb}.get(suffix, _usd)(path)
        except RuntimeError as error:
            raise InputError(f"Blender cannot write it ({cause(error, path)}); try another format") from None
        main = {target.name: (path.with_suffix(".glb") if suffix == ".gltf" else path).read_bytes()}
        return main | {f"textures/{file.name}": file.read_bytes() for file in Path(scratch).glob("textures/*")}


def prepare_for_export(meshes: list[bpy.types.Object]) -> None:
    """Leave the scene as the budget counted it: only these meshes, mirrored, and otherwise only bent by their bones."""
    for obj in [obj for obj in bpy.context.scene.objects if obj.type == "MESH" and obj not in meshes]:
        if obj.children:
            obj.data = bpy.data.meshes.new(obj.name)
        else:
            bpy.data.objects.remove(obj)
    for obj in bpy.context.view_layer.objects:
        if obj and (obj in meshes or obj.type == "ARMATURE"):
            obj.hide_viewport = obj.hide_render = False
            obj.hide_set(False)
    for obj in meshes:
        if HEAT_MAP in obj.data.attributes:
            obj.data.attributes.remove(obj.data.attributes[HEAT_MAP])
        for modifier in list(obj.modifiers):
            if modifier.type == "MIRROR" and modifier.show_viewport:
                _apply_mirror(obj, modifier)
            elif modifier.type != "ARMATURE":
                obj.modifiers.remove(modifier)
    # Exporters copy whatever an image's path names, and a model must not make us copy other files.
    bpy.data.batch_remove([i for i in bpy.data.images if i.filepath and image_path(i).exists() and not all(i.size)])


def _apply_mirror(obj: bpy.types.Object, modifier: bpy.types.Modifier) -> None:
    if obj.data.shape_keys:
        raise InputError(f"'{obj.name}' has both shape keys and a Mirror modifier, which only .blend holds; write that")
    if obj.data.users > 1:
        obj.data = obj.data.copy()
    with bpy.context.temp_override(object=obj, active_object=obj):
        bpy.ops.object.modifier_apply(modifier=modifier.name)


def _blend(path: Path) -> None:
    bpy.ops.wm.save_as_mainfile(filepath=str(path), copy=True, relative_remap=False, compress=True)


def _glb(path: Path) -> None:
    for data in bpy.data.meshes:
        if _SALIENCY[0] in data.attributes:
            if _SALIENCY[1] in data.attributes:
                data.attributes.remove(data.attributes[_SALIENCY[1]])
            data.attributes[_SALIENCY[0]].name = _SALIENCY[1]
    bpy.ops.export_scene.gltf(
        filepath=str(path.with_suffix(".glb")),
        export_format="GLB",
        use_active_scene=True,
        export_attributes=True,
        export_all_influences=True,
        export_tangents=any(
            n.type == "NORMAL_MAP" for m in bpy.data.materials if m.node_tree for n in m.node_tree.nodes
        ),
    )


def _fbx(path: Path) -> None:
    for data in bpy.data.meshes:  # FBX has no float attributes, so saliency goes as a grey colour layer
        for name in set(_SALIENCY).intersection(data.attributes.keys()):
            if (data.attributes[name].data_type, data.attributes[name].domain) == ("FLOAT", "POINT"):
                grey = read_attribute(data, name) * (1, 1, 1, 0) + np.eye(4)[3]
                write_attribute(data, _SALIENCY[0], "FLOAT_COLOR", "POINT", grey)
    _pack_under_unique_names()
    bpy.ops.export_scene.fbx(
        filepath=str(path),
        use_mesh_modifiers=False,
        add_leaf_bones=False,
        use_custom_props=True,
        bake_anim=bool(bpy.data.actions),
        path_mode="COPY",
        embed_textures=True,
    )


def _usd(path: Path) -> None:
    require_usd()
    _pack_under_unique_names()
    if ranges := [action.frame_range for action in bpy.data.actions]:
        scene = bpy.context.scene
        scene.frame_start, scene.frame_end = int(np.min(ranges)), int(np.ceil(np.max(ranges)))
    bpy.ops.wm.usd_export(filepath=str(path), export_animation=bool(ranges), convert_world_material=False)


def _pack_under_unique_names() -> None:
    """Exporters tell textures apart by file name. With a hash in it, none replaces another, here or on disk.

    All become PNG or JPEG, which is what USDZ and game engines take.
    """
    for image in list(bpy.data.images):
        if image.users and image.source in ("FILE", "GENERATED") and (encoded := read_image(image, webp=False)):
            name = Path(encoded.name)
            stem = re.sub(r"_[0-9a-f]{8}$", "", name.stem)
            made = packed_image(encoded)
            made.filepath_raw = f"//{stem}_{hashlib.sha256(encoded.data).hexdigest()[:8]}{name.suffix}"
            made.colorspace_settings.name, made.alpha_mode = image.colorspace_settings.name, image.alpha_mode
            image.user_remap(made)
            bpy.data.images.remove(image)
            made.name = made.filepath_raw[2:]
