"""What the core asks of a headless Blender: a file's meshes, and the file again with other meshes in it."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import bpy

from facemap_core.base.errors import InputError
from facemap_core.mesh.types import Mesh

from .character import Character
from .confinement import open_confined, restore_references
from .exporting import prepare_for_export, saved
from .images import image_path
from .importing import open_scene
from .scene import leave_mode

_WITH_PATHS = ("images", "libraries", "sounds", "fonts", "movieclips", "cache_files", "volumes")


def read(path: Path) -> tuple[tuple[Mesh, ...], bytes | None, list[Path], list[str]]:
    """The meshes; the scene as a .blend file, unless the file is one; the files that it uses; those left out."""
    foreign = open_confined(path)
    imported = None if path.suffix.lower() == ".blend" else saved(path, ".blend")[path.name]
    used = [image_path(image) for image in bpy.data.images if image.filepath and not image.packed_file]
    used += [Path(bpy.path.abspath(library.filepath)) for library in bpy.data.libraries]
    return _character().model.meshes, imported, [file for file in used if file.is_file()], foreign


def write(scene: bytes | Path, meshes: Sequence[Mesh], target: Path) -> dict[str, bytes]:
    """A .blend file, with `meshes` in place of those that `read` gave, as the files that `target` needs."""
    if isinstance(scene, Path):
        open_confined(scene)
    else:
        _open_bytes(scene, ".blend")
    character = _character()
    if [mesh.name for mesh in character.model.meshes] != [mesh.name for mesh in meshes]:
        raise InputError("the meshes are no longer those of the source file; load it again")
    character.replace_meshes(meshes)
    return _finish(character.objects, target)


def convert(glb: bytes, target: Path) -> dict[str, bytes]:
    _open_bytes(glb, ".glb")
    return _finish([obj for obj in bpy.context.scene.objects if obj.type == "MESH"], target)


def _finish(objects: list[bpy.types.Object], target: Path) -> dict[str, bytes]:
    suffix = target.suffix.lower()
    if suffix == ".blend":
        restore_references()
        _rebase_paths(target.parent)
    else:
        prepare_for_export(objects)
    return saved(target, suffix)


def _open_bytes(data: bytes, suffix: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, f"scene{suffix}")
        path.write_bytes(data)
        open_scene(path)


def _character() -> Character:
    """The meshes that a render of the scene would show."""
    leave_mode()
    objects = {obj for obj in _rendered(bpy.context.view_layer.layer_collection) if obj.type == "MESH"}
    objects -= {bone.custom_shape for rig in bpy.data.objects if rig.pose for bone in rig.pose.bones}
    if not objects:
        raise InputError("its scene shows no mesh; enable one for the viewport and for renders")
    if any(obj.library or obj.data.library or obj.override_library for obj in objects):
        names = {obj.name for obj in objects}
        bpy.ops.object.make_local(type="ALL")
        objects = {obj for obj in bpy.context.view_layer.objects if obj.name in names}
    return Character(sorted(objects, key=lambda obj: obj.name))


def _rendered(layer: bpy.types.LayerCollection) -> Iterator[bpy.types.Object]:
    collection = layer.collection
    if not (layer.exclude or collection.hide_render or collection.hide_viewport):
        yield from (obj for obj in collection.objects if not (obj.hide_render or obj.hide_viewport))
        for child in layer.children:
            yield from _rendered(child)


def _rebase_paths(folder: Path) -> None:
    """Make relative paths lead from `folder`, where the file will be, to what they lead to now."""
    for block in (block for kind in _WITH_PATHS for block in getattr(bpy.data, kind)):
        if block.filepath.startswith("//") and not block.library and not getattr(block, "packed_file", None):
            path = bpy.path.abspath(block.filepath)
            with suppress(ValueError):  # another drive
                path = f"//{os.path.relpath(path, folder)}"
            setattr(block, "filepath_raw" if isinstance(block, bpy.types.Image) else "filepath", path)
