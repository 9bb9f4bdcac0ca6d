"""Blender's own importers, set so that a character arrives whole."""

from __future__ import annotations

from pathlib import Path

import bpy

from facemap_core.base.errors import InputError

from .root_scale import move_scale_to_armature


def open_scene(path: Path) -> None:
    """Replace the session with a .blend, GLB, FBX or USD file. Scripts and Python drivers in it never run."""
    suffix = path.suffix.lower()
    try:
        if suffix == ".blend":
            bpy.ops.wm.open_mainfile(filepath=str(path), load_ui=False, use_scripts=False)
            return
        bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
        if suffix == ".glb":
            import_gltf(path)
            for rig in (obj for obj in bpy.data.objects if obj.type == "ARMATURE"):
                move_scale_to_armature(rig)
        elif suffix != ".fbx":
            require_usd()
            bpy.ops.wm.usd_import(filepath=str(path), validate_meshes=True)
        elif bpy.app.version >= (4, 5):
            bpy.ops.wm.fbx_import(filepath=str(path))
        else:
            bpy.ops.import_scene.fbx(filepath=str(path))
    except RuntimeError as error:
        raise InputError(
            f"Blender {bpy.app.version_string} cannot read it ({cause(error, path)}); export it again"
        ) from None


def import_gltf(path: Path) -> None:
    bpy.ops.import_scene.gltf(filepath=str(path), merge_vertices=True, disable_bone_shape=True)


def require_usd() -> None:
    if not bpy.app.build_options.usd:
        raise InputError("this Blender was built without USD; use one from blender.org")


def cause(error: RuntimeError, path: Path) -> str:
    """The last line of what an operator reported, which for a script's failure is its exception."""
    lines = [line for line in str(error).splitlines() if line.strip() and not line.startswith("Location:")]
    return lines[-1].removeprefix("Error: ").replace(str(path), path.name)[:200]
