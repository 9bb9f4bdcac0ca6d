"""Changing a model's images, both in its materials and in the document that it is written back into."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache

from facemap_core.formats.gltf import retexture as gltf
from facemap_core.formats.gltf.model import GltfSource
from facemap_core.formats.gltf.packing import Packer
from facemap_core.formats.mtl import MtlEntry
from facemap_core.formats.obj import ObjSource
from facemap_core.image.encoded import KTX2, EncodedImage
from facemap_core.image.texels import in_common_format
from facemap_core.mesh.material import Material, Texture
from facemap_core.mesh.tiles import one_tile_each
from facemap_core.mesh.types import Model


def with_images(model: Model, images: Mapping[EncodedImage, EncodedImage]) -> Model:
    """The model with each key of `images` replaced by its value, wherever it is used."""

    def swapped(texture: Texture) -> Texture:
        tiles = {number: images.get(image, image) for number, image in texture.tiles.items()}
        return replace(texture, image=images.get(texture.image, texture.image), tiles=tiles)

    if isinstance(model.document, GltfSource):
        model = replace(model, document=gltf.with_images(model.document, images))
    return _changed(model, lambda old: old.with_textures(swapped), lambda _, entry: entry.with_textures(swapped))


def without_ktx2(model: Model) -> Model:
    """The model with PNG in place of KTX2, which only glTF's readers take."""
    textures = [texture for mesh in model.meshes for material in mesh.materials for texture in material.textures]
    packed = {texture.image for texture in textures if texture.image.data.startswith(KTX2)}
    if not packed:
        return model
    return with_images(model, {image: in_common_format(image, True, ()) for image in packed})


def packed_for_gltf(model: Model) -> Model:
    """A model from an OBJ with the very maps that a glTF file of it would hold."""
    if not isinstance(model.document, ObjSource):
        return model
    model = replace(model, meshes=tuple(map(one_tile_each, model.meshes)), document=None)
    return _changed(model, Packer().packed, lambda _, entry: entry)


def with_normal_maps(model: Model, maps: Mapping[Material, Texture]) -> Model:
    """The model with these materials' normal maps set."""
    if isinstance(model.document, GltfSource):
        model = replace(model, document=gltf.with_normal_maps(model.document, model.meshes, maps))
    return _changed(
        model,
        lambda old: replace(old, normal_texture=maps[old]) if old in maps else old,
        lambda old, entry: entry.with_normal_map(maps[old]) if old in maps else entry,
    )


def _changed(
    model: Model, change: Callable[[Material], Material], change_entry: Callable[[Material, MtlEntry], MtlEntry]
) -> Model:
    changed = cache(change)
    meshes = tuple(replace(mesh, materials=tuple(map(changed, mesh.materials))) for mesh in model.meshes)
    document = model.document
    if isinstance(document, ObjSource):
        document = ObjSource({changed(old): change_entry(old, entry) for old, entry in document.entries.items()})
    return replace(model, meshes=meshes, document=document)
