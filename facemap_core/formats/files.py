"""Loading and saving models by file name."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from types import ModuleType

from facemap_core.base.errors import InputError, naming
from facemap_core.base.files import PathLike, check_output, read_bytes, write_files
from facemap_core.base.notices import warn
from facemap_core.base.suffixes import BLENDER_SUFFIXES, GLTF_SUFFIXES, MODEL_SUFFIXES
from facemap_core.formats import blender
from facemap_core.formats.assets import Assets, listed
from facemap_core.formats.reading import check_edges, reading
from facemap_core.formats.retexture import without_ktx2
from facemap_core.mesh.types import Model, check_triangle_count

# Suffix -> the module with its read(data, assets) and encode(model, path).
_FORMATS = {
    **dict.fromkeys(GLTF_SUFFIXES, "gltf.model"),
    ".obj": "obj",
    ".ply": "ply",
    ".stl": "stl",
    **dict.fromkeys(BLENDER_SUFFIXES, "blender"),
}


def load(path: PathLike) -> Model:
    """Read a glTF, GLB, VRM, OBJ, PLY or STL file, or through Blender a .blend, FBX or USD file."""
    path = Path(path)
    with naming(path):
        if path.suffix.lower() not in _FORMATS:
            raise InputError(f"cannot read this kind of file; give one of {', '.join(MODEL_SUFFIXES)}")
        assets = Assets(path)
        with reading(path):
            model: Model = _format(path).read(read_bytes(path), assets)
        check_triangle_count(model.triangle_count)
        for mesh in model.meshes:
            check_edges(mesh)
        if not model.triangle_count:
            raise InputError("it holds no triangles; give a surface mesh")
        if not any((mesh.triangles[:, 0] != mesh.triangles[:, 1]).any() for mesh in model.meshes):
            raise InputError("its triangles have no area; check the scale, and export it again")
    assets.report_foreign()
    return replace(model, files=assets.files)


def companions(path: PathLike) -> list[Path]:
    """The outside files that loading this model would read: buffers, material libraries and textures.

    No geometry is decoded. Other kinds of file have none, and nor has a damaged one, which `load` will report.
    """
    assets = Assets(Path(path))
    if _FORMATS.get(assets.model.suffix.lower()) in ("gltf.model", "obj", "ply"):
        with suppress(InputError), reading(assets.model), assets.model.open("rb") as stream:
            _format(assets.model).find_companions(stream, assets)
    return list(assets.files[1:])


def encode(model: Model, path: Path) -> dict[Path, bytes]:
    """The files that saving would write: `path`, and any beside it that it needs."""
    check_output(path, model.files, MODEL_SUFFIXES)
    with naming(path):
        if isinstance(model.document, blender.BlenderSource):
            if path.suffix.lower() in (".glb", ".gltf") or _format(path) is blender:
                return blender.encode(model, path)
            model = blender.without_private_data(model)
        if _FORMATS[path.suffix.lower()] != "gltf.model":
            model = without_ktx2(model)
        files: dict[Path, bytes] = _format(path).encode(model, path)
    if missing := {name for mesh in model.meshes for material in mesh.materials for name in material.missing}:
        warn(f"{path}: written without {listed(sorted(missing))}; put what is missing beside the source")
    return files


def save(model: Model, path: PathLike) -> None:
    """Write a model in the format that its name says. The files that it was read from are never overwritten."""
    write_files(encode(model, Path(path)), model.files)


def _format(path: Path) -> ModuleType:
    return import_module(f"facemap_core.formats.{_FORMATS[path.suffix.lower()]}")
