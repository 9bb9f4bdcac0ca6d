""".blend, FBX and USD, through the add-on's bridge. What is not geometry stays in Blender's scene."""

from __future__ import annotations

import os
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

from facemap_core.base.errors import InputError
from facemap_core.formats.assets import Assets, holds
from facemap_core.formats.gltf import model as gltf
from facemap_core.formats.headless import call_blender
from facemap_core.image.codec import suffixes_of
from facemap_core.image.encoded import EncodedImage
from facemap_core.mesh.types import Mesh, Model

_PRIVATE = "blender:"  # starts the names of the attributes that only the bridge understands


@dataclass(frozen=True)
class BlenderSource:
    """A Model's `document`: the .blend file that it came from, or one that holds what Blender imported."""

    scene: Path | bytes = field(repr=False)


def read(data: bytes, assets: Assets) -> Model:
    path = assets.model
    meshes, imported, textures, foreign = call_blender("bridge.files:read", path.absolute())
    assets.used |= dict.fromkeys(textures)
    assets.foreign |= dict.fromkeys(foreign)
    pictures_only = cache(lambda old: old.with_textures(lambda texture: texture if texture.image.mime else None))
    meshes = tuple(replace(mesh, materials=tuple(map(pictures_only, mesh.materials))) for mesh in meshes)
    return Model(meshes, BlenderSource(imported or path.absolute()))


def encode(model: Model, path: Path) -> dict[Path, bytes]:
    """Also glTF, for a model that Blender read: only Blender has its skeleton and its animation."""
    source, target = model.document, path.absolute()
    if not isinstance(source, BlenderSource):
        scene = gltf.encode(model, path.with_suffix(".glb"))[path.with_suffix(".glb")]
        files = call_blender("bridge.files:convert", scene, target)
    else:
        files = call_blender("bridge.files:write", source.scene, model.meshes, target)
    if path.suffix.lower() == ".gltf":  # Blender wrote a GLB, so that its textures are placed by our rules
        return gltf.encode(gltf.read(files[path.name], Assets(path)), path)
    beside = {path.parent / name: data for name, data in files.items() if name != path.name}
    for file, data in beside.items():
        image = EncodedImage(file.name, data)
        if not image.mime or file.suffix.lower() not in suffixes_of(image.mime):
            raise InputError(f"its texture {file.name} is no picture of the kind that its name says; save it as PNG")
        if os.path.lexists(file) and not holds(file, data):
            raise InputError(f"another file has the name of its texture {file.name}; write to an empty folder")
    return beside | {path: files[path.name]}


def without_private_data(model: Model) -> Model:
    """The model for a format that Blender does not write."""

    def public(mesh: Mesh) -> Mesh:
        domains = {domain: getattr(mesh, domain).items() for domain in ("point_data", "corner_data", "face_data")}
        kept: dict[str, Any] = {
            d: {n: v for n, v in items if not n.startswith(_PRIVATE)} for d, items in domains.items()
        }
        return replace(mesh, **kept)

    return replace(model, meshes=tuple(map(public, model.meshes)))
