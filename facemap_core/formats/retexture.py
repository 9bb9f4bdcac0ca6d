"""Changing a model's images, both in its materials and in the document that it is written back into."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache

from facemap_core.formats.gltf import retexture as gltf
from facemap_core.formats.gltf.model import GltfSource
from facemap_core.formats.mtl import MtlEntry
from facemap_core.formats.obj import ObjSource
from facemap_core.image.encoded import EncodedImage
from facemap_core.mesh.material import Material, Texture
from facemap_core.mesh.types import Model


def with_images(model: Model, images: Mapping[EncodedImage, EncodedImage]) -> Model:
    """The model with each key of `images` replaced by its value, wherever it is used."""

    def swapped(texture: Texture) -> Texture:
        tiles = {number: images.get(image, image) for number, image in texture.tiles.items()}
        return replace(texture, image=images.get(texture.image, texture.image), tiles=tiles)

    if isinstance(model.document, GltfSource):
        model = replace(model, document=gltf.with_images(model.document, images))
    return _changed(model, lambda old: old.with_textures(swapped), lambda _, entry: entry.with_textures(swapped))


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
